"""The command line of a .run file. Its shell header starts this on the bootstrap's Python."""

import argparse
import json
import os
import sys
from pathlib import Path

from ferry.errors import FerryError
from ferry.i18n import Reader, joined, t
from ferry.release.format.archive import ReleaseFile, open_release
from ferry.release.format.signatures import fingerprint
from ferry.release.host.installation import Installation
from ferry.release.host.lifecycle import is_running
from ferry.release.host.seccomp import adapt_to_old_filter
from ferry.release.install.container import unpack_root
from ferry.release.install.installing import InstallOptions, InstallResult, check_host, install
from ferry.release.wording import check_lines, failures
from ferry.settings.checks import CheckResult


def _parser(file: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"sh {file}", description="Installs a Ferry agent.", allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True)
    check = commands.add_parser("check", help="say whether this host will do; change nothing", allow_abbrev=False)
    setup = commands.add_parser("install", help="check the host, install, start, run the checks", allow_abbrev=False)
    for command in (check, setup):
        command.add_argument("--prefix", type=Path, metavar="DIR", help="keep everything under DIR")
        command.add_argument("--no-service", action="store_true", help="no account and no systemd unit: needs no root")
        command.add_argument("--site", type=Path, metavar="FILE", help="use FILE as site.toml")
        command.add_argument("--secrets", type=Path, metavar="FILE", help="use FILE as secrets.env")
        command.add_argument("--json", action="store_true", help="print the results of the checks as JSON")
    setup.add_argument("--no-checks", action="store_true", help="do not run the bundle's checks")
    setup.add_argument("--rehearsal", action="store_true", help=argparse.SUPPRESS)
    check.set_defaults(no_checks=True, rehearsal=False)
    unpack = commands.add_parser("unpack", help="write the image as a container's root file system")
    unpack.add_argument("root", type=Path, metavar="DIR")
    return parser


def _note(text: str) -> None:
    print(Reader.at_terminal().text(text), file=sys.stderr, flush=True)


def _report(results: list[CheckResult], as_json: bool) -> int:
    if as_json:
        print(json.dumps([result.model_dump() for result in Reader.at_terminal().worded(results)], indent=2))
    elif results:
        print(check_lines(results))
    return 1 if failures(results) else 0


def _how_to_go_on(file: ReleaseFile, installation: Installation, done: InstallResult) -> str:
    service, has_unit = done.settings.service, installation.has_unit
    ferry = f"sudo {installation.command}" if has_unit else installation.command
    lines = [
        t(
            "\nInstalled {manifest} {version}, signed by {fingerprint}",
            manifest=file.manifest.name,
            version=file.manifest.version,
            fingerprint=fingerprint(file.signer.key),
        )
    ]
    if failed := failures(done.checks):
        lines.append(
            t(
                "  {count} of its checks FAILED. Mend the cause, then run: {ferry} doctor",
                count=len(failed),
                ferry=ferry,
            )
        )
    if not has_unit and not is_running(installation.layout):
        lines.append(t("  Start it:  {ferry} serve", ferry=ferry))
    lines.append(t('  Ask:       {ferry} ask "What time is it in Tokyo?"', ferry=ferry))
    host = f"[{service.host}]" if ":" in service.host else service.host
    address = service.public_url or f"{'https' if service.tls_key else 'http'}://{host}:{service.port}"
    lines.append(t("  Console:   {address}", address=address))
    if done.setup_link:
        lines.append(t("  Set the admin's password, once, at {setup_link}", setup_link=done.setup_link))
    lines.append(t("  Settings:  {file}", file=installation.layout.site_file))
    return Reader.at_terminal().text(joined("\n", lines))


def _run(tools: Path, path: Path, given: argparse.Namespace) -> int:
    with open_release(path) as file:
        if given.command == "unpack":
            unpack_root(file, given.root)
            return 0
        installation = Installation(Path(os.path.abspath(given.prefix)) if given.prefix else None)  # noqa: PTH100
        options = InstallOptions(
            installation, tools, not given.no_service, not given.no_checks, given.rehearsal, given.site, given.secrets
        )
        if given.command == "check":
            file.check_all()
            whole = CheckResult(
                name="file",
                status="ok",
                detail=t("{manifest} {release}, undamaged", manifest=file.manifest.name, release=file.release),
            )
            return _report([whole, *check_host(file, options)[1]], given.json)
        done = install(file, options, _note)
        status = _report(done.checks, given.json)
        print(_how_to_go_on(file, installation, done), file=sys.stderr if given.json else sys.stdout)
        return status


def main() -> None:
    adapt_to_old_filter()
    tools, file, *words = sys.argv[1:]
    try:
        sys.exit(_run(Path(tools), Path(file), _parser(file).parse_args(words or ["--help"])))
    except FerryError as error:
        _note("ferry: " + str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        _note(f"ferry: {error.filename or file}: {error.strerror}")
        sys.exit(1)
    except KeyboardInterrupt:
        _note(t("ferry: interrupted. Run the same command again to finish."))
        sys.exit(130)
