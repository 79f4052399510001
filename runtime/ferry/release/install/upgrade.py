"""`ferry upgrade` and `ferry rollback`.

The switch is one rename of `current`. `pending.json` outlives a crash, so the same command can then finish the job.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal

from ferry.errors import ConflictError, FerryError, ForbiddenError
from ferry.files import write_atomically
from ferry.i18n import t
from ferry.process import run
from ferry.release.format.archive import ReleaseFile
from ferry.release.format.manifest import JsonRecord
from ferry.release.format.signatures import TrustedKeys
from ferry.release.host import systemd
from ferry.release.host.admin_api import record, run_checks
from ferry.release.host.installation import Installation
from ferry.release.host.lifecycle import any_service, is_running, stand_by, wait_for_return
from ferry.release.host.preflight import check_disk
from ferry.release.host.probing import free_bytes
from ferry.release.install.admission import UpgradeOverrides, admit
from ferry.release.install.storing import (
    Say,
    exclusively,
    history,
    load_manifest,
    missing_parts,
    prune,
    replace_symlink,
    store,
)
from ferry.release.wording import check_lines, failures
from ferry.settings.checks import CheckResult
from ferry.settings.load import load_settings


class PendingChange(JsonRecord):
    action: Literal["upgrade", "rollback"]
    old: str
    new: str


@dataclass(frozen=True)
class ChangeResult:
    old: str
    new: str
    checks: list[CheckResult] = field(default_factory=list)


class _Switch:
    """Makes a release the current one, however the service is run here."""

    def __init__(self, installation: Installation, say: Say) -> None:
        self._installation, self._say = installation, say
        if installation.has_unit and os.geteuid() != 0:
            raise ForbiddenError(t("Only root can restart the service. Use sudo."))
        self.by_systemd = installation.has_unit and not systemd.was_stopped()
        self.paused = False

    def to(self, release: str) -> None:
        installation = self._installation
        if is_running(installation.layout):
            self._say(t("Letting running calls finish, then starting {release}", release=release))
        if not self.by_systemd:
            self.paused |= stand_by(installation.layout)
        # A running service does not notice: it has its own release mounted.
        replace_symlink(installation.releases / "current", release)
        if installation.has_unit:
            # The unit is that release's own to write.
            run([installation.launcher, "configure"])
        if self.by_systemd:
            systemd.start(again=True)

    @contextmanager
    def serving(self, release: str) -> Iterator[None]:
        self.to(release)
        with any_service(self._installation.layout):
            yield


@contextmanager
def _switching(installation: Installation, say: Say) -> Iterator[_Switch]:
    switch = None
    try:
        with exclusively(installation, say):
            switch = _Switch(installation, say)
            yield switch
    finally:
        if switch and switch.paused and not wait_for_return(installation.layout):
            say(t("`{command} serve` has not come back. See its output.", command=installation.command))


def _unfinished(installation: Installation) -> PendingChange | None:
    with suppress(FileNotFoundError):
        return PendingChange.model_validate_json(installation.pending_file.read_bytes())
    return None


def upgrade(
    installation: Installation, file: ReleaseFile, allowed: UpgradeOverrides, say: Say, *, checks: bool = True
) -> ChangeResult:
    """Raises: FerryError if the file is refused, or if the release proved worse and the old one is back."""
    with _switching(installation, say) as switch:
        old, new, pending = installation.current() or "", file.release, _unfinished(installation)
        trust = TrustedKeys.load(installation.trust_file)
        if old == new and pending and (pending.action, pending.new) == ("upgrade", new):
            old = pending.old
        admit(file, old, load_manifest(installation, old), trust, allowed)
        keep = load_settings(installation.layout).service.keep_releases
        missing = missing_parts(installation, file.manifest)
        room = check_disk(free_bytes(installation.home), file.manifest, missing, installation.home)
        if room.status == "failed":
            raise FerryError(room.detail)
        say(
            t("Verifying {path}", path=file.path)
            + (t(" and unpacking {names}", names=", ".join(p.name for p in missing)) if missing else "")
        )
        store(installation, file)
        if old == new:
            return ChangeResult(old, new)

        systemd.relabel(installation.releases / new)
        replace_symlink(installation.releases / new / "previous", f"../{old}")
        write_atomically(installation.pending_file, PendingChange(action="upgrade", old=old, new=new).encode())
        if checks:
            results = _try(installation, switch, old, new, say)
        else:
            results = []
            _just_switch(installation, switch, PendingChange(action="upgrade", old=old, new=new))
        trust.moved_to(file.signer.key).save(installation.trust_file)
        prune(installation, history(installation)[:keep])
        installation.pending_file.unlink()
        return ChangeResult(old, new, results)


def _try(installation: Installation, switch: _Switch, old: str, new: str, say: Say) -> list[CheckResult]:
    layout = installation.layout
    try:
        with switch.serving(new):
            say(t("Running the checks"))
            results = run_checks(layout)
            failed = [each for each in failures(results) if each.local]
            if not failed:
                record(layout, "upgrade", {"from": old, "to": new})
                return results
    except FerryError as error:
        raise _go_back(installation, switch, old, new, str(error)) from None

    # Asking the old release only now keeps the usual upgrade quick, and gives the answer for the host as it is today.
    say(
        t(
            "{names} failed. Finding out whether {old} does better",
            names=", ".join(each.name for each in failed),
            old=old,
        )
    )
    with switch.serving(old):
        passed = {each.name for each in run_checks(layout, "local") if each.status == "ok"}
        if worse := [each for each in failed if each.name in passed]:
            names = ", ".join(each.name for each in worse)
            record(layout, "upgrade", {"from": old, "to": new, "failed": names}, "undone")
            raise _undone(
                installation, old, new, t("These checks passed before:\n{check_lines}", check_lines=check_lines(worse))
            )
    with switch.serving(new):
        record(layout, "upgrade", {"from": old, "to": new})
    return results


def _just_switch(installation: Installation, switch: _Switch, change: PendingChange) -> None:
    try:
        if change.action == "upgrade" and not is_running(installation.layout) and not switch.by_systemd:
            switch.to(change.new)
            return
        with switch.serving(change.new):
            record(installation.layout, change.action, {"from": change.old, "to": change.new})
    except FerryError as error:
        raise _go_back(installation, switch, change.old, change.new, str(error), change.action) from None


def _go_back(
    installation: Installation, switch: _Switch, old: str, new: str, why: str, action: str = "upgrade"
) -> FerryError:
    try:
        with switch.serving(old):
            record(installation.layout, action, {"from": old, "to": new, "failed": "the service"}, "undone")
    except FerryError as error:
        why += t(
            "\nThe service does not start on {old} either, so the cause lies with the host or its settings.", old=old
        )
        why += "" if str(error) in why else "\n" + str(error)
    return _undone(installation, old, new, why)


def _undone(installation: Installation, old: str, new: str, why: str) -> FerryError:
    prune(installation, history(installation))
    installation.pending_file.unlink()
    return FerryError(
        t("Release {new} does not work here, so Ferry went back to {old}. {why}", new=new, old=old, why=why)
    )


def rollback(installation: Installation, say: Say) -> ChangeResult:
    """Return to the release that the current one replaced. The data stays as it is."""
    with _switching(installation, say) as switch:
        current, change = installation.current() or "", _unfinished(installation)
        if not (change and (change.action, change.new) == ("rollback", current)):
            previous = installation.previous(current)
            if previous is None:
                raise ConflictError(
                    t("There is no release before {current} on this host to go back to.", current=current)
                )
            if is_running(installation.layout):
                # With a mistake in site.toml, the service would stop and neither release would start.
                load_settings(installation.layout)
            change = PendingChange(action="rollback", old=current, new=previous)
            write_atomically(installation.pending_file, change.encode())
        _just_switch(installation, switch, change)
        installation.pending_file.unlink()
        return ChangeResult(change.old, change.new)
