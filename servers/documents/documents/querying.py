"""Read-only SQL over a file's sheets, in a database that lives in memory for one query."""

import re
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from documents.mentions import mentioned_rows
from documents.model import markdown_header, markdown_row
from documents.reading import PIECE_BYTES
from documents.spelling import QUOTED, near_misses, quoted, with_names_quoted
from tables.columns import Column, read_column
from tables.dates import Order
from tables.grids import UnreadableError, show
from tables.labels import fold, same_form
from tables.layout import DataTable, find_table
from tables.loading import read_grids
from tables.places import find_file
from tables.writing import most_rows, workbook

SECONDS = 20
LONGEST_VALUE = 1_000_000
MOST_BYTES = 20_000  # More rows than this holds are better counted or filtered than read.
COUNTED_ROWS = 1_000_000
MOST_FILES = 8
MOST_NOTES = 12
MOST_LABELS = 16

_OTHER_FILE = re.compile(
    r'''(?:\bFROM|\bJOIN|,)\s*"(([^"]+?\.(?:[ct]sv|xls[xmb]?|ods|et))(?:/([^"]+))?)"''', re.IGNORECASE
)
_ALLOWED = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


@dataclass(frozen=True)
class Sheet:
    table: DataTable
    columns: list[Column]
    hidden: bool


def query(path: Path, sql: str, date_order: Order | None, room: int = PIECE_BYTES, about: str = "") -> str:
    if not _unfenced(sql):
        status = path.stat()
        sheets = _named(_sheets(path, status.st_ctime_ns, status.st_size, date_order))
        return "\n\n".join(_describe(name, sheet, room, about) for name, sheet in sheets.items())
    return _query(path, sql, date_order, room, None)[0]


def query_to_workbook(path: Path, sql: str, date_order: Order | None, room: int, sheet: str) -> tuple[str, bytes]:
    """The text has the first rows, and the workbook all."""
    if not sql.strip():
        raise UnreadableError("save_as needs sql, such as SELECT * FROM data.")
    return _query(path, sql, date_order, room, sheet)


def _query(path: Path, sql: str, date_order: Order | None, room: int, to_sheet: str | None) -> tuple[str, bytes]:
    status = path.stat()
    sheets = _sheets(path, status.st_ctime_ns, status.st_size, date_order)
    sql = _unfenced(sql)
    with closing(sqlite3.connect(":memory:")) as database:
        names = _named(sheets) | _aliases(sheets, path, sql)
        names |= _of_other_files(sql, names, date_order)
        _fill(database, names, sql)
        used: set[tuple[str, str]] = set()
        _confine(database, used)
        try:
            cursor, sql = _execute(database, sql, names)
            notes = list(dict.fromkeys(_notes(names, used, sql)))
            if len(notes) > MOST_NOTES:
                notes[MOST_NOTES:] = [f"{len(notes) - MOST_NOTES} more notes. Select fewer columns to see them."]
            if cursor.description is None:
                raise UnreadableError("sql holds no statement. Give one, such as SELECT count(*) FROM data.")
            header, content = [column[0] for column in cursor.description], b""
            rows: Iterable[tuple[object, ...]] = cursor
            if to_sheet is not None:
                rows = list(islice(cursor, most_rows(len(header)) + 1))
                content = workbook(
                    to_sheet, header, rows, percent=list(_percentages(names.values(), used, header, rows))
                )
                notes.append(f"The workbook has every row: {len(rows):,}.")
            text = _result(header, rows, min(room, MOST_BYTES))
            return "\n\n".join([text, *(f"[{note}]" for note in notes)]), content
        except (sqlite3.Error, MemoryError) as error:
            raise UnreadableError(_explain(error, sheets)) from error


def _unfenced(sql: str) -> str:
    return re.sub(r"^```\w*\s|```$", "", sql.strip()).strip()


def _execute(database: sqlite3.Connection, sql: str, names: dict[str, Sheet]) -> tuple[sqlite3.Cursor, str]:
    """With the statement as it ran. One that runs as it was written is never changed."""
    try:
        return database.execute(sql), sql
    except sqlite3.OperationalError:
        mended = with_names_quoted(sql, [*names, *(each.name for sheet in names.values() for each in sheet.columns)])
        if mended != sql:
            with suppress(sqlite3.OperationalError):
                return database.execute(mended), mended
        raise


@lru_cache(maxsize=1)
def _sheets(path: Path, _changed: int, _size: int, date_order: Order | None) -> list[Sheet]:
    tables = ((find_table(grid), grid.hidden) for grid in sorted(read_grids(path), key=lambda grid: grid.hidden))
    return [
        Sheet(table, [read_column(table, i, date_order) for i in range(len(table.columns))], hidden)
        for table, hidden in tables
    ]


def _named(sheets: list[Sheet]) -> dict[str, Sheet]:
    return {"data" if sheet.table.separator else sheet.table.name: sheet for sheet in sheets}


def _aliases(sheets: list[Sheet], path: Path, sql: str) -> dict[str, Sheet]:
    """A file with one table also answers to `data` and to its own name."""
    if len(tables := _tables(sheets)) > 1:
        return {}
    taken = set(map(fold, _named(sheets)))
    wanted = {fold(name): name for name in ("data", path.stem, path.name) if fold(name) in fold(sql)}
    return {name: tables[0] for key, name in wanted.items() if key not in taken}


def joined_files(sql: str) -> Iterator[Path]:
    for _, file, _ in _OTHER_FILE.findall(sql):
        with suppress(UnreadableError):  # A column's name, in a query that has run.
            yield find_file(file)


def _of_other_files(sql: str, own: dict[str, Sheet], date_order: Order | None) -> dict[str, Sheet]:
    """The tables that it names as "FILE" or "FILE/SHEET"."""
    taken = {fold(name) for name in own} | {fold(column.name) for sheet in own.values() for column in sheet.columns}
    wanted = {fold(each[0]): each for each in _OTHER_FILE.findall(sql) if fold(each[0]) not in taken}
    if len(wanted) > MOST_FILES:
        raise UnreadableError(f"A query can name at most {MOST_FILES} tables of other files.")
    found = {}
    for name, file, sheet_name in wanted.values():
        status = (path := find_file(file)).stat()
        # Past the cache, which holds one file to keep memory low.
        sheets = _sheets.__wrapped__(path, status.st_ctime_ns, status.st_size, date_order)
        named = [sheet for sheet in sheets if fold(sheet.table.name) == fold(sheet_name)]
        if len(fitting := named if sheet_name else _tables(sheets)) != 1:
            choices = ", ".join(quoted(f"{file}/{sheet.table.name}") for sheet in sheets)
            raise UnreadableError(f"{quoted(name)} is not one table. Name one of: {choices}.")
        found[name] = fitting[0]
    return found


def _tables(sheets: list[Sheet]) -> list[Sheet]:
    """A sheet of notes is no table."""
    return [sheet for sheet in sheets if len(sheet.columns) > 1] or sheets


def _fill(database: sqlite3.Connection, names: dict[str, Sheet], sql: str) -> None:
    # Labels that differ only in width or Unicode form are equal. Comparing in Python is slow, so only if there are any.
    database.create_collation("label", _compare)
    named = (each for sheet in names.values() for each in sheet.columns if fold(each.name) in fold(sql))
    texts = chain([sql], (str(value) for each in named if each.kind == "text" for value in set(each.values)))
    collation = "label" if any(not text.isascii() and same_form(text) != text for text in texts) else "NOCASE"
    for name, sheet in names.items():
        if fold(name.replace('"', "")) not in fold(sql.replace('"', "").replace("''", "'")):
            continue
        kinds = {"number": "NUMERIC", "date": "TEXT", "text": f"TEXT COLLATE {collation}"}
        columns = ", ".join(f"{quoted(column.name)} {kinds[column.kind]}" for column in sheet.columns)
        try:
            database.execute(f"CREATE TABLE {quoted(name)} ({columns})")
            rows = zip(*(column.values for column in sheet.columns), strict=True)
            database.executemany(f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * len(sheet.columns))})", rows)
        except sqlite3.Error as error:
            raise UnreadableError(f'The sheet "{name}" cannot be a table: {error}. Use read for it.') from error
    database.commit()


def _compare(one: str, other: str) -> int:
    one, other = _label(one), _label(other)
    return (one > other) - (one < other)


@lru_cache(maxsize=4096)
def _label(text: str) -> str:
    return (text if text.isascii() else same_form(text)).lower()


def _confine(database: sqlite3.Connection, used: set[tuple[str, str]]) -> None:
    """From here on it can only select, for a limited time. `used` gathers the tables and columns that are read."""

    def authorize(action: int, table: str | None, column: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ:
            used.add((fold(table or ""), column or ""))
        return sqlite3.SQLITE_OK if action in _ALLOWED else sqlite3.SQLITE_DENY

    database.execute("PRAGMA hard_heap_limit = 1000000000")
    database.execute("PRAGMA temp_store = MEMORY")
    if sys.version_info >= (3, 12):
        # Or a misspelled "column" would be taken for a string, and add up to 0.
        database.setconfig(sqlite3.SQLITE_DBCONFIG_DQS_DML, False)
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
    database.set_authorizer(authorize)
    deadline = time.monotonic() + SECONDS
    database.set_progress_handler(lambda: time.monotonic() > deadline, 1000)


def _notes(names: dict[str, Sheet], used: set[tuple[str, str]], sql: str) -> Iterator[str]:
    """What the reader of this result must know about the cells behind it."""
    bare = QUOTED.sub("x", sql)
    if "/" in bare and not re.search(r"\d\.|\b(real|float|double|avg|total)\b", bare, re.IGNORECASE):
        yield "In SQLite, whole numbers divide to a whole number: 7 / 2 is 3. For the fraction, write 1.0 * a / b."
    yield from near_misses(
        sql, [each for name, sheet in names.items() for each in sheet.columns if (fold(name), each.name) in used]
    )
    for name, sheet in names.items():
        read = {column for table, column in used if table == fold(name)}
        if read:
            yield from _cautions(sheet)
        for column in sheet.columns:
            if column.name in read and column.doubt and fold(column.name) in fold(sql):
                raise UnreadableError(f'Column "{column.name}" is ambiguous: {column.doubt}')
            if column.name in read and (column.note or column.doubt):
                yield f'Column "{column.name}": {column.note or column.doubt}'
            elif column.name in read and column.kind == "text" and _is_added_up(column, sql):
                yield f'Column "{column.name}" is text: a sum takes only the digits that each value starts with.'


def _percentages(
    sheets: Iterable[Sheet], used: set[tuple[str, str]], header: list[str], rows: Sequence[tuple[object, ...]]
) -> Iterator[int]:
    """The columns of a result that are a table's percentages, as they were. SQLite does not say where one came from."""
    read = {name for _, name in used}
    sources = [each for sheet in sheets for each in sheet.columns if each.percent and each.name in read]
    for index, name in enumerate(header):
        values = {row[index] for row in rows} - {None} if sources else set()
        # Under another name, one or two values may agree by chance.
        if any(values <= set(each.values) and (fold(each.name) == fold(name) or len(values) > 2) for each in sources):
            yield index


def _is_added_up(column: Column, sql: str) -> bool:
    return bool(re.search(rf"\b(sum|avg|total) ?\( ?(\w+\.)?\W?{re.escape(fold(column.name))}\W? ?\)", fold(sql)))


def _cautions(sheet: Sheet) -> list[str]:
    hidden = f'The sheet "{sheet.table.name}" is hidden.' if sheet.hidden else ""
    return list(filter(None, [hidden, *sheet.table.notes, _left_out(sheet.table)]))


def _left_out(table: DataTable) -> str:
    rows = ", ".join(f"row {row.number} ({why})" for row, why in table.asides[:5])
    return f"Left out: {rows}{f' and {len(table.asides) - 5} more' if table.asides[5:] else ''}." if rows else ""


def _result(header: list[str], rows: Iterable[tuple[object, ...]], room: int) -> str:
    lines = [markdown_header(header)]
    room, count = room - 400 - len(lines[0].encode()), 0
    for count, row in enumerate(rows, 1):
        if room >= 0 or count == 1:
            line = markdown_row(map(_shown, row))
            room -= len(line.encode()) + 1
            if room >= 0 or count == 1:
                lines.append(line)
        elif count > COUNTED_ROWS:
            break
    if count == 0:
        lines.append("\n[No row matches.]")
    elif count >= len(lines):
        total = f"over {COUNTED_ROWS}" if count > COUNTED_ROWS else count
        lines.append(f"\n[The first {len(lines) - 1} of {total} rows. Use WHERE, GROUP BY, or LIMIT with OFFSET.]")
    return "\n".join(lines)


def _shown(value: object) -> str:
    if isinstance(value, float):
        # A sum of cents is not exact in binary; 14 digits hide that.
        return f"{round(value, 9):z.14g}" if abs(value) < 1e12 else f"{value:.2f}".removesuffix(".00")
    text = "NULL" if value is None else str(value)
    return text if len(text) <= 500 else text[:500] + "…"


def _schema(name: str, sheet: Sheet) -> str:
    columns = ", ".join(f"{quoted(column.name)} {column.kind}{_labels(column)}" for column in sheet.columns)
    return f"Table {quoted(name)}, {len(sheet.table.rows)} rows: {columns}."


def _labels(column: Column) -> str:
    """What a filter must spell as the file does."""
    values = [str(each) for each in dict.fromkeys(column.values) if each is not None] if column.kind != "number" else []
    if not values:
        return ""
    if column.kind == "date":
        return f" ({min(values)} to {max(values)})"
    if len(values) <= MOST_LABELS and len(text := ", ".join(values)) <= 20 * MOST_LABELS:
        return f" ({text})"
    return f" (such as {values[0][:40]})"


def _describe(name: str, sheet: Sheet, room: int, about: str) -> str:
    above = " ".join(show(cell) for row in sheet.table.above for cell in row.filled)[:200]
    labels, rows = mentioned_rows(sheet.columns, about)
    # With little room it is a small model. Told what was tidied, that tries to do it again in SQL.
    brief = room < PIECE_BYTES
    remarks = [(each, each.doubt or each.note or ("" if brief else each.tidied)) for each in sheet.columns]
    notes = [f'Column "{each.name}": {said}' for each, said in remarks if said]
    notes += [f"{quoted(each.name)} is in {each.unit}." for each, said in remarks if each.unit and not said]
    # A query's result has them again.
    cautions = [each for each in _cautions(sheet) if rows or not brief or each != _left_out(sheet.table)]
    lines = [_schema(name, sheet), f"Above it: {above}" if above else "", *notes, *cautions]
    if rows:
        which = " and ".join(f"{quoted(column)} {' or '.join(each)}" for column, each in labels.items())
        lead = f"Only the rows with {which}:"
    elif not brief:  # A small model would take the first rows for all.
        lead, rows = "", list(range(min(2, len(sheet.table.rows))))
    else:
        return "\n".join(filter(None, lines))
    shown = (
        markdown_row(_shown(column.values[row])[: 200 if lead else 40] for column in sheet.columns) for row in rows
    )
    return "\n".join([*filter(None, lines), lead, markdown_header(sheet.table.columns), *shown])


def _explain(error: Exception, sheets: list[Sheet]) -> str:
    if isinstance(error, MemoryError) or str(error) == "interrupted":
        return f"The query was stopped: it took over {SECONDS} s or 1 GB. Simplify it."
    if re.search("not authorized|authorization denied|one statement|may not be modified", str(error)):
        return "query is read-only: it runs one SELECT statement, and nothing else."
    tables = " ".join(_schema(name, sheet) for name, sheet in _named(sheets).items())
    return f"{str(error).rstrip('?.')}. {tables} Dates are text such as '2026-01-31'."
