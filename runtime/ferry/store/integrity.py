"""Whether a database file is whole."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ferry.i18n import t

EMPTY = t("it is empty")
# SQLite keeps no checksums, and its own check does not read a long value's last page. Zeros there are not JSON.
_JSON_COLUMNS = {"events": "data", "traces": "detail", "audit": "detail"}


def damage_of(path: Path) -> str | None:
    """The first fault that reading all of it finds."""
    if not path.stat().st_size:
        return EMPTY
    try:
        with closing(sqlite3.connect(path)) as database:
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'format_versions'").fetchone():
                return EMPTY
            [verdict] = database.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                return str(verdict).splitlines()[-1]
            for table, column in _JSON_COLUMNS.items():
                if database.execute(f"SELECT 1 FROM {table} WHERE instr(CAST({column} AS BLOB), x'00')").fetchone():
                    return t("a row of its table {table} is partly zeroed", table=table)
    except sqlite3.DatabaseError as error:
        return str(error)
    return None
