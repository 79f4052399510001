"""A file of a site folder, for a person whose tools may read it."""

import os
from pathlib import Path
from typing import BinaryIO

from ferry.errors import NotFoundError
from ferry.folders import open_under
from ferry.i18n import t
from ferry.service.wiring import Service
from ferry.store.workspaces.folder import on_disk
from ferry.tools.tool import Caller


def may_read(service: Service, caller: Caller, name: str) -> bool:
    """Whether one of the caller's tools would quote from it with no one asked."""
    folder, toolbox = service.settings.folders.get(name), service.toolbox
    if folder is None or not caller.belongs(folder.groups):
        return False
    # A func or a skill may be given a folder so as to hand out only some of it.
    readers = {f"servers.{owner}" for owner, server in service.settings.servers.items() if server.indexer}
    return any(
        tool.source in readers and tool.local_name == "read" and toolbox.ruling(tool, caller).permission == "allow"
        for tool in toolbox.visible(caller).values()
        if folder.given_to(tool.source)
    )


def open_site_file(service: Service, name: str, path: str) -> BinaryIO:
    """Blocks for as long as the folder's mount does."""
    try:
        return os.fdopen(open_under(Path(service.settings.folders[name].path), on_disk(path)), "rb")
    except OSError as error:
        raise NotFoundError(
            t("/folders/{name}/{path} cannot be opened: {strerror}.", name=name, path=path, strerror=error.strerror)
        ) from None
