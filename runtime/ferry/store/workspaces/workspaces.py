"""Everyone's workspaces."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote
from weakref import WeakValueDictionary

from sqlalchemy import select

from ferry.folders import remove_folder
from ferry.settings.service import ServiceSettings
from ferry.store.database import Database
from ferry.store.schema import file_versions
from ferry.store.workspaces.contents import Contents
from ferry.store.workspaces.folder import Folder
from ferry.store.workspaces.history import History
from ferry.store.workspaces.undoing import Holds
from ferry.store.workspaces.workspace import Workspace

# No user's folder starts with a dot.
SCRATCH, HOLDS = ".scratch", ".holds"


class Workspaces:
    def __init__(self, folder: Path, versions: Path, database: Database, limits: ServiceSettings) -> None:
        self._folder, self._database, self._limits = folder, database, limits
        self._open: WeakValueDictionary[str, Workspace] = WeakValueDictionary()
        self.contents = Contents(versions, database)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        remove_folder(folder / SCRATCH)
        (folder / SCRATCH).mkdir()

    def apply(self, limits: ServiceSettings) -> None:
        self._limits = limits

    def of(self, user: str) -> Workspace:
        workspace = self._open.get(user)
        if workspace is None or workspace.removed:
            folder = Folder(self._folder_of(user))
            holds = Holds(self._folder / HOLDS / folder.path.name)
            history = History(user, folder, self.contents, self._database, lambda: self._limits, holds.any)
            workspace = Workspace(
                folder, history, holds, self._folder / SCRATCH, self._database.disk, lambda: self._limits
            )
            self._open[user] = workspace
        # On a full disk it is missing, and so reads as empty.
        with suppress(OSError):
            workspace.folder.mkdir()
        return workspace

    def with_old_versions(self) -> list[str]:
        query = select(file_versions.c.user).where(file_versions.c.replaced.is_not(None)).distinct()
        with self._database.read() as connection:
            return list(connection.scalars(query))

    async def remove(self, user: str) -> None:
        """Raises: FerryError if anything of it is left."""
        workspace = self.of(user)
        await workspace.run(workspace.erase)

    def _folder_of(self, user: str) -> Path:
        name = "".join(each if each.isalnum() else quote(each, safe="@") for each in user)
        return self._folder / (f"%2E{name[1:]}" if name.startswith(".") else name)
