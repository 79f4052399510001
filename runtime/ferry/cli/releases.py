"""The commands that run the service and handle releases. None of them needs a running service."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ferry.cli.output import AsJson, harmless, note, print_json
from ferry.errors import FerryError
from ferry.i18n import joined, t

if TYPE_CHECKING:
    from ferry.settings.checks import CheckResult

ReleasePath = Annotated[Path, typer.Argument(metavar="FILE", help="A .run or .update file, or its first volume.")]
_FAULTS_SHOWN = 50


def print_checks(results: "Sequence[CheckResult]") -> None:
    from ferry.release.wording import check_lines

    if results:
        print(check_lines(results))


def serve(no_tcp: Annotated[bool, typer.Option("--no-tcp", hidden=True)] = False) -> None:
    """Run the service in the foreground."""
    from ferry.release.host import foreground
    from ferry.release.host.installation import Installation

    foreground.serve(Installation.of_host(), note, tcp=not no_tcp)


def inspect(path: ReleasePath, as_json: AsJson = False) -> None:
    """Show what a file holds and what it permits; for an update, what changes."""
    from ferry.cli.inspection import describe, print_description
    from ferry.release.format.archive import open_release

    with open_release(path) as file:
        (print_json if as_json else print_description)(describe(file))


def verify(
    path: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: the installed release.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check every byte of a file without running it, or every file of the installed release."""
    if path is None:
        _verify_installed(as_json)
    else:
        _verify_file(path, as_json)


def _verify_file(path: Path, as_json: bool) -> None:
    from ferry.release.format.archive import open_release
    from ferry.release.format.signatures import TrustedKeys, fingerprint
    from ferry.release.host.installation import Installation
    from ferry.settings.layout import Layout

    with open_release(path) as file:
        file.check_all()
    installation, key = Installation.of(Layout.of_host()), fingerprint(file.signer.key)
    pinned = TrustedKeys.load(installation.trust_file) if installation.trust_file.exists() else None
    trusted = pinned.accepts(file.signer) if pinned else None
    if as_json:
        print_json({"name": file.manifest.name, "release": file.release, "key": key, "trusted": trusted})
    elif trusted is not False:
        whose = t("which this host trusts") if trusted else t("which you should compare with the builder's")
        print(
            harmless(
                t(
                    "{path} is whole: {manifest} {release}\nSigned by {key}, {whose}.",
                    path=file.path,
                    manifest=file.manifest.name,
                    release=file.release,
                    key=key,
                    whose=whose,
                )
            )
        )
    if pinned and not trusted:
        raise FerryError(
            t(
                "{path} is signed by another key, {key}. This host trusts {fingerprint}.",
                path=file.path,
                key=key,
                fingerprint=fingerprint(pinned.key),
            )
        )


def _verify_installed(as_json: bool) -> None:
    from ferry.release.host.installation import Installation
    from ferry.release.install.verifying import verify_installed

    installation = Installation.with_releases()
    release = installation.current() or ""
    faults = verify_installed(installation, release)
    if as_json:
        print_json({"release": release, "faults": [{"path": str(each.path), "what": each.what} for each in faults]})
    else:
        lines = [f"{each.path}: " + each.what for each in faults[:_FAULTS_SHOWN]]
        print(
            harmless(joined("\n", lines) or t("Every file of release {release} is as it was signed.", release=release))
        )
    if faults:
        raise FerryError(
            t(
                "Release {release} is not as it was signed (files at fault: {count}). Run `sh FILE.run install` with "
                "that release's file to repair it.",
                release=release,
                count=len(faults),
            )
        )


def upgrade(
    path: ReleasePath,
    allow_older: Annotated[bool, typer.Option("--allow-older", help="Accept an older version.")] = False,
    allow_other_bundle: Annotated[
        bool, typer.Option("--allow-other-bundle", help="Accept a bundle of another name.")
    ] = False,
    trust_key: Annotated[
        str | None, typer.Option(metavar="FINGERPRINT", help="Trust this key from now on, in place of the pinned one.")
    ] = None,
    no_checks: Annotated[bool, typer.Option("--no-checks", help="Do not run the checks.")] = False,
    as_json: AsJson = False,
) -> None:
    """Change to the release in a file. If it proves worse, go back."""
    from ferry.release.format.archive import open_release
    from ferry.release.host.installation import Installation
    from ferry.release.install import upgrade as changing
    from ferry.release.install.admission import UpgradeOverrides
    from ferry.release.wording import failures

    installation, allowed = Installation.with_releases(), UpgradeOverrides(trust_key, allow_other_bundle, allow_older)
    with open_release(path) as file:
        done = changing.upgrade(installation, file, allowed, note, checks=not no_checks)
    if as_json:
        print_json({"from": done.old, "to": done.new, "checks": [dict(each) for each in done.checks]})
    elif done.old == done.new:
        print(harmless(t("Release {new} is already installed.", new=done.new)))
    else:
        print_checks(done.checks)
        facts = {"old": done.old, "new": done.new, "command": installation.command}
        print(harmless(t("Upgraded from {old} to {new}. `{command} rollback` goes back.", **facts)))
    if failed := failures(done.checks):
        raise FerryError(
            t(
                "These checks failed: {names}. The upgrade stays, because they ask a model, need the site, or did not "
                "pass before either.",
                names=", ".join(each.name for each in failed),
            )
        )


def rollback(as_json: AsJson = False) -> None:
    """Return to the release before this one, keeping all the data."""
    from ferry.release.host.installation import Installation
    from ferry.release.install import upgrade as changing

    done = changing.rollback(Installation.with_releases(), note)
    if as_json:
        print_json({"from": done.old, "to": done.new})
    else:
        print(harmless(t("Went back from {old} to {new}.", old=done.old, new=done.new)))


def uninstall() -> None:
    """Remove the service and every release. The settings and the data stay."""
    from ferry.release.host.installation import SERVICE_USER, Installation
    from ferry.release.install import configuring

    installation = Installation.with_releases()
    account = (
        t("The account {name} stays too, as the data's owner.", name=SERVICE_USER) if installation.has_unit else ""
    )
    settings, data = configuring.uninstall(installation, note)
    done = t(
        "Ferry is uninstalled. Its settings are still in {settings}, and its data in {data}.",
        settings=settings,
        data=data,
    )
    print(harmless(joined("\n", [done, account])))


def configure() -> None:
    """Write the launcher and the unit. An upgrade runs this from the release that it has switched to."""
    from ferry.release.host.installation import Installation
    from ferry.release.install import configuring

    installation = Installation.of_host()
    configuring.configure(installation, unit=installation.has_unit)


def register(app: typer.Typer) -> None:
    for command in (serve, inspect, verify, upgrade, rollback, uninstall):
        app.command()(command)
    app.command(hidden=True)(configure)
