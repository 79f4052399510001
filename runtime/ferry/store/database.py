"""The SQLite database: opening it at any format version, its transactions, and giving its room back."""

import logging
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, select
from sqlalchemy.exc import DatabaseError, IntegrityError, ProgrammingError

from ferry.errors import DiskFullError, FerryError
from ferry.i18n import t
from ferry.store.disk import MB, Disk, disk_full
from ferry.store.integrity import EMPTY
from ferry.store.schema import format_versions

log = logging.getLogger(__name__)

FORMAT_VERSION = 5
# What one transaction of a long job may touch, so that the log stays small and no other writer waits.
BATCH_BYTES = MB // 2
# Rewriting a larger database could outlast the time that systemd gives a start.
LARGEST_REWRITE = 2048 * MB
_INCREMENTAL = 2


class Database:
    """A statement on the event loop must be brief. Those that grow with the data run in a thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.disk = Disk(path.parent)
        # SQLite's own wait is a sleep that backs off, in which a busy thread could starve the event loop.
        self._writing = threading.Lock()
        with self.disk.spare():
            if not path.exists():
                self._create()
            elif not path.stat().st_size:
                raise self._refusal(EMPTY)
            self._engine = _engine(path)
            self._bring_up_to_date()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (IntegrityError, ProgrammingError):  # These say nothing of the file.
            raise
        except DatabaseError as error:
            code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_FULL or (code == sqlite3.SQLITE_IOERR and self.disk.full):
                raise disk_full() from None
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self.damage = str(self._refusal(str(error.orig)))
                raise FerryError(self.damage) from None
            raise FerryError(
                t("The database {path} cannot be used: {orig}. Check its disk.", path=self.path, orig=error.orig)
            ) from None

    @contextmanager
    def begin(self, *, durable: bool = True) -> Iterator[Connection]:
        """A transaction. One that is not `durable` outlives a crash of the service, but maybe not a power cut."""
        with self._writing, self.read() as connection:
            connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def begin_even_if_full(self, *, durable: bool = True) -> Iterator[Connection]:
        """For deleting, and for signing in to delete."""
        full = self.disk.full
        with self.disk.spare():
            try:
                with self.begin(durable=durable) as connection:
                    yield connection
            finally:
                if full:
                    # The log would otherwise keep what was lent.
                    self._run("PRAGMA wal_checkpoint(TRUNCATE)")

    def shrink(self) -> bool:
        """Give one batch of unused pages back to the disk, and say whether there were any."""
        unused = self._pragma("freelist_count")
        if not unused or self._pragma("auto_vacuum") != _INCREMENTAL:
            return False
        with self.disk.spare():
            self._run(f"PRAGMA incremental_vacuum({BATCH_BYTES // self._pragma('page_size')})")
            if not (left := self._pragma("freelist_count")) or self.disk.full:
                self._run("PRAGMA wal_checkpoint(TRUNCATE)")
        return left < unused

    def close(self) -> None:
        self._engine.dispose()

    def _pragma(self, name: str) -> int:
        with self.read() as connection:
            return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())

    def _run(self, script: str) -> None:
        """Housekeeping, which gives up rather than wait for a reader or for room."""
        with self._writing, self.read() as connection:
            driver = connection.connection.driver_connection
            assert driver is not None
            try:
                # Only a script is stepped to its end where it returns no rows.
                driver.executescript(f"PRAGMA busy_timeout = 0; {script}")
            except sqlite3.OperationalError as error:
                log.info("The database was not tidied: %s", error)
            finally:
                driver.executescript("PRAGMA busy_timeout = 5000")

    def _refusal(self, cause: str) -> FerryError:
        return FerryError(
            t(
                "The database {path} is damaged: {cause}. Bring a backup back with `ferry restore`.",
                path=self.path,
                cause=cause,
            )
        )

    def _create(self) -> None:
        """Whole or not at all, so that an empty database is always a damaged one."""
        scratch = self.path.with_name(f".new-{self.path.name}")
        for leftover in self.path.parent.glob(f"{scratch.name}*"):
            leftover.unlink()
        self._engine = _engine(scratch)
        self._migrate()
        self.close()
        for suffix in ("-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        scratch.rename(self.path)

    def _bring_up_to_date(self) -> None:
        with self.read() as connection:
            if not inspect(connection).has_table(format_versions.name):
                raise self._refusal(EMPTY)
            version, oldest_reader = connection.execute(select(format_versions)).one()
        if oldest_reader > FORMAT_VERSION:
            raise FerryError(
                t(
                    "{path} has format {version}, which needs a newer Ferry than this one (format {format_version}). "
                    "Upgrade to the release that wrote it, or restore a backup made by this release.",
                    path=self.path,
                    version=version,
                    format_version=FORMAT_VERSION,
                )
            )
        # A later release's database is used as it is: Alembic would not know its revision.
        if version < FORMAT_VERSION:
            self._migrate()
        with suppress(DiskFullError):
            self._make_shrinkable()

    def _migrate(self) -> None:
        from ferry.store.migrations import migrate

        with self.begin() as connection:
            migrate(connection)

    def _make_shrinkable(self) -> None:
        """A file of format 1 can give pages back only once it has been rewritten."""
        if self._pragma("auto_vacuum") == _INCREMENTAL:
            return
        used = (self._pragma("page_count") - self._pragma("freelist_count")) * self._pragma("page_size")
        if used < min(LARGEST_REWRITE, shutil.disk_usage(self.path.parent).free // 3):
            # The service's /tmp is memory.
            folder = os.fspath(self.path.parent).replace("'", "''")
            self._run(f"PRAGMA temp_store_directory = '{folder}'; PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
            self._run("PRAGMA temp_store_directory = ''; PRAGMA wal_checkpoint(TRUNCATE)")


def _engine(path: Path) -> Engine:
    # The driver's own transactions leave out DDL, so `begin` starts them itself.
    address = URL.create("sqlite", database=str(path))
    engine = create_engine(address, connect_args={"isolation_level": None}, max_overflow=-1)
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    if connection.execute("PRAGMA page_count").fetchone() == (0,):
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute(f"PRAGMA journal_size_limit = {8 * MB}")
    connection.execute("PRAGMA foreign_keys = ON")
