#!/bin/sh
# A Ferry agent. On the server:  sh THIS.run check, then  sudo sh THIS.run install
# After this script's 8192 bytes comes a plain tar:  tail -c +8193 THIS.run | tar -tv
# The next lines end in # so that they still work after a transfer in text mode has changed the line ends.
fail() { printf 'ferry: %s\n' "$*" >&2; exit 1; } #
[ -f "$0" ] || fail "Run the file by its name, not through a pipe: sh FILE.run install" #
[ "$(head -n 1 <"$0" | wc -c)" -eq 10 ] || fail "$0 is damaged: it was copied as text. Copy it again, in binary mode." #
[ "$(wc -c <"$0")" -gt 8192 ] || fail "$0 is cut short. Copy it again."
set -eu
umask 022
unset LD_PRELOAD

[ "$(uname -sm)" = "Linux @architecture@" ] ||
    fail "$0 is for the architecture Linux @architecture@, and this host is $(uname -sm). For this host, build it with --arch $(uname -m). To look at it here, use ferry inspect or ferry verify."

prefix=/opt/ferry
before=
for word; do
    case $word in --prefix=*) prefix=${word#*=} ;; esac
    [ "$before" != --prefix ] || prefix=$word
    before=$word
done
case $prefix in
'') fail "--prefix needs a folder." ;;
*[:\;]*) fail "The prefix cannot hold a colon or a semicolon. Choose another." ;;
/*) ;;
*) prefix=$PWD/$prefix ;;
esac

# cut_out OFFSET SIZE SHA256 NAME
cut_out() {
    case $0 in
    *.001) cat -- "${0%.001}".[0-9][0-9][0-9] | tail -c "+$(($1 + 1))" ;;
    *) tail -c "+$(($1 + 1))" <"$0" ;;
    esac 2>/dev/null | head -c "$2" >"$scratch/$4" || fail "The disk that holds $place is full. Free some space."
    [ "$(sha256sum <"$scratch/$4")" != "$3  -" ] || return 0
    case $0 in *.001) blame_volume "$(($1 + $2))" ;; esac
    fail "$0 is cut short or damaged. Copy it again."
}

# blame_volume END: one of the volumes that hold the first END bytes is at fault.
blame_volume() {
    last=$((($1 - 1) / $(wc -c <"$0") + 1))
    number=2
    while [ "$number" -le "$last" ]; do
        volume=$(printf '%s.%03d' "${0%.001}" "$number")
        [ -f "$volume" ] || fail "The volume $volume is missing, or $0 is cut short. Copy it beside the others."
        number=$((number + 1))
    done
    [ "$last" = 1 ] || fail "One of the volumes from $0 to $volume is cut short or damaged. Copy them again."
}

clean_up() {
    rm -rf "$scratch"
    # Folders that were made only to hold it go too.
    while [ "$place" != "$existing" ] && rmdir "$place" 2>/dev/null; do place=${place%/*}; done
}

# Only `install` must work on the prefix's file system. The rest should get far enough to say what is wrong with it.
for place in "${prefix%/}" "${TMPDIR:-/tmp}" "${HOME:-/}" ""; do
    [ -n "$place" ] || fail "There is nowhere to run from: $prefix, ${TMPDIR:-/tmp} and your home are closed or noexec."
    existing=$place
    while [ -n "$existing" ] && [ ! -e "$existing" ]; do existing=$(dirname "$existing"); done
    scratch=$place/.unpack.$$
    trap clean_up EXIT
    trap 'exit 130' HUP INT TERM
    if why=$(mkdir -p "$scratch" 2>&1); then
        cut_out @busybox@ busybox
        chmod 755 "$scratch/busybox"
        "$scratch/busybox" true 2>/dev/null && break
        why="$prefix is on a file system mounted noexec. Choose another with --prefix DIR, or remount it with exec."
    else
        why="Cannot write to $prefix: ${why##*: }. Use sudo, or --prefix DIR --no-service on a disk with room."
    fi
    [ "${1:-}" != install ] || fail "$why"
    clean_up
done

cut_out @bootstrap@ bootstrap.tar.gz
"$scratch/busybox" tar -xzof "$scratch/bootstrap.tar.gz" -C "$scratch" ||
    fail "The disk that holds $place is full. Free some space."
rm "$scratch/bootstrap.tar.gz"

OPENSSL_CONF=/dev/null PYTHONTZPATH=$scratch/usr/share/zoneinfo \
    "$scratch/@loader@" --inhibit-cache --library-path "$scratch/@libraries@" "$scratch/@python@" -I -S -B -X utf8 \
    -c 'import sys; sys.path.append(sys.argv.pop(1)); from ferry.release.installer import main; main()' \
    "$scratch/@packages@" "$scratch" "$0" "$@"
exit
