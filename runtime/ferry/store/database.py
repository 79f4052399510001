"""The SQLite database: opening it at any format version, and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, inspect, select
from sqlalchemy.exc import DatabaseError, IntegrityError, ProgrammingError

from ferry.errors import FerryError
from ferry.store.schema import format_versions

FORMAT_VERSION = 1


class Database:
    """Every statement here is brief, so callers run them on the event loop."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The driver's own transactions leave out DDL, so `begin` starts them itself.
        self._engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"isolation_level": None})
        event.listen(self._engine, "connect", _configure)
        self._bring_up_to_date()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (IntegrityError, ProgrammingError):  # These say nothing of the file.
            raise
        except DatabaseError as error:
            advice = "Free some space on its disk or, if it is damaged, run `ferry restore`."
            raise FerryError(f"The database {self.path} cannot be used: {error.orig}. {advice}") from None

    @contextmanager
    def begin(self, *, durable: bool = True) -> Iterator[Connection]:
        """A transaction. One that is not `durable` outlives a crash of the service, but maybe not a power cut."""
        with self.read() as connection:
            connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def close(self) -> None:
        self._engine.dispose()

    def _bring_up_to_date(self) -> None:
        with self.read() as connection:
            found = inspect(connection).has_table(format_versions.name)
            version, oldest_reader = connection.execute(select(format_versions)).one() if found else (0, 0)
        if oldest_reader > FORMAT_VERSION:
            raise FerryError(
                f"{self.path} has format {version}, which needs a newer Ferry than this one (format {FORMAT_VERSION}). "
                "Upgrade to the release that wrote it, or restore a backup made by this release."
            )
        # A later release's database is used as it is: Alembic would not know its revision.
        if version < FORMAT_VERSION:
            from ferry.store.migrations import migrate

            with self.begin() as connection:
                migrate(connection)


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
