"""The sandbox in which a local server runs."""

import os
from pathlib import Path

from ferry.errors import FerryError
from ferry.i18n import t
from ferry.sandbox.spec import SERVERS, SandboxSpec
from ferry.settings.layout import Layout
from ferry.settings.tools import Server
from ferry.tools.mcp.pool import PoolKey

_OWN_PROGRAMS = ("venv/bin", "node_modules/.bin")
_IMAGE_PROGRAMS = ("usr/local/bin", "usr/bin", "usr/sbin")


def sandbox_for(name: str, server: Server, key: PoolKey, layout: Layout) -> SandboxSpec:
    """Raises: FerryError if the server has no such command."""
    assert server.command
    folder, inside = layout.content / "servers" / name, f"{SERVERS}/{name}"
    _require_command(name, server.command, folder, layout.system)
    binds = {f"/skills/{skill}": source for skill, source in key.skills}
    return SandboxSpec(
        owner=f"servers.{name}",
        grants=server,
        user=key.user,
        groups=key.groups,
        every_group=key.every_group,
        workspace=key.workspace,
        read_only=key.read_only,
        command=(server.command, *(word.replace("${FERRY_USER}", key.user) for word in server.args)),
        cwd=f"{inside}/src" if (folder / "src").is_dir() else None,
        binds={inside: folder, **binds} if folder.is_dir() else binds,
        path=[f"{inside}/{programs}" for programs in _OWN_PROGRAMS if (folder / programs).is_dir()],
        env={"FASTMCP_CHECK_FOR_UPDATES": "off"} if (folder / "venv/bin/fastmcp").exists() else {},
    )


def _require_command(name: str, command: str, folder: Path, system: Path) -> None:
    places = [*(folder / each for each in _OWN_PROGRAMS), *(system / each for each in _IMAGE_PROGRAMS)]
    # A link leads somewhere only inside the image.
    if "/" in command or any(os.path.lexists(place / command) for place in places):
        return
    own = sorted(
        program.name
        for programs in _OWN_PROGRAMS
        for program in (folder / programs).glob("*")
        if not program.name.lower().startswith(("activate", "deactivate", "python3", "pydoc"))
    )
    has = t(" It has: {own}.", own=", ".join(own)) if own else ""
    raise FerryError(
        t(
            'servers.{name}: no command "{command}" in its venv or in the image.{has}',
            name=name,
            command=command,
            has=has,
        )
    )
