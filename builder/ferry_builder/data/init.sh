#!/bin/busybox sh
# shellcheck shell=sh
# The virtual machine's first process. It runs /job as an ordinary user, and leaves what that says on the disk.
set -eu
export PATH=/bin
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev

# Bubblewrap cannot work from the initial file system, so this script starts again from the disk.
if [ -d /modules ]; then
    for module in /modules/*; do [ ! -f "$module" ] || insmod "$module"; done
    mount -t ext4 /dev/vda /disk
    exec switch_root /disk /init
fi

mount -t proc proc /proc
mount -t sysfs sys /sys
ln -s /proc/self/fd /dev/fd
ip link set lo up
chown -R 1000:1000 /media /rehearsal /tmp
chmod -R a+rX /bin /etc /job
chmod a+rx /
su operator -c 'sh /job' </dev/null >/stdout 2>/stderr || true
sync
poweroff -f
