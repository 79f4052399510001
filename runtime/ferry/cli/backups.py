"""`ferry backup` and `ferry restore`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ferry.cli.output import AsJson, harmless, local_time, note, print_json
from ferry.errors import FerryError
from ferry.i18n import t
from ferry.release.host.installation import Installation
from ferry.release.host.socket import is_listening

MOST_NAMED = 20


def register(app: typer.Typer) -> None:
    app.command()(backup)
    app.command()(restore)


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .tar.gz to write.")], as_json: AsJson = False
) -> None:
    """Save all the data and settings in one file. The service may go on running."""
    from ferry.release.host.admin_api import record
    from ferry.release.wording import size
    from ferry.service.backup import write_backup

    layout = Installation.of_host().layout
    made = write_backup(layout, file)
    if is_listening(layout):
        record(layout, "backup", {"file": str(file.absolute())})
    length = file.stat().st_size
    if as_json:
        print_json({"file": str(file), "size": length, "files": made.files, **_left_out_json(made.left_out)})
        return
    database = "the database and " if made.has_database else ""
    print(harmless(f"Wrote {file}: {database}{made.files:,} files, in {size(length)}."))
    _name_left_out(made.left_out)
    note("It holds secrets.env and every conversation, unencrypted: keep it as safe as the server.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="From `ferry backup`.")],
    as_json: AsJson = False,
) -> None:
    """Bring a backup back, restarting the service if it runs. What it replaces is kept in a folder."""
    from ferry.release.host.lifecycle import stand_by, wait_for_return
    from ferry.release.install.storing import exclusively
    from ferry.service.restore import stage_backup

    installation = Installation.of_host()
    with (
        exclusively(installation, note),
        stage_backup(installation.layout, file) as staged,
        _unit_stopped(installation),
    ):
        # A service in the foreground comes back by itself, once the lock above is released.
        paused = stand_by(installation.layout)
        kept = staged.apply()
        note(f"What was here before is in {kept}. Delete that when you no longer need it.")
    if paused and not wait_for_return(installation.layout):
        raise FerryError(
            t("The backup is restored, but the service did not come back. See what `ferry serve` printed.")
        )
    if as_json:
        facts = {"bundle": staged.bundle, "version": staged.version, "made": staged.made, "replaced": str(kept)}
        print_json(facts | _left_out_json(staged.left_out))
    else:
        print(harmless(f"Restored the backup of {staged.bundle} {staged.version} from {local_time(staged.made)}."))
        _name_left_out(staged.left_out)


def _left_out_json(left_out: Mapping[str, str]) -> dict[str, object]:
    return {"left_out": list(left_out), "reasons": dict(left_out)}


def _name_left_out(left_out: Mapping[str, str]) -> None:
    from ferry.service.backup import A_LINK

    # Links last: a venv has many, and they hold no one's work.
    for path in sorted(left_out, key=lambda path: left_out[path] == A_LINK)[:MOST_NAMED]:
        shown = path if len(path) <= 200 else f"{path[:120]}…{path[-80:]}"
        note(f"Left out {shown}: {left_out[path]}.")
    if len(left_out) > MOST_NAMED:
        note(f"Left out {len(left_out) - MOST_NAMED:,} more. --json lists them all.")


@contextmanager
def _unit_stopped(installation: Installation) -> Iterator[None]:
    from ferry.release.host import systemd
    from ferry.release.install.configuring import configure

    if not installation.has_unit:
        yield
        return
    running = not systemd.was_stopped()
    systemd.stop()
    try:
        yield
        systemd.relabel(installation.layout.etc, installation.layout.var)
        # The unit depends on the settings, which have just been replaced.
        configure(installation, unit=True)
    finally:
        if running:
            systemd.start(again=False)
