"""A sheet's columns as SQL values: however a number or a date was spelled, it compares and adds up the same."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from tables.amounts import is_number, read_numbers, unit_of
from tables.dates import Order, is_date, read_dates
from tables.grids import Cell, Duration, Measure, NoValue, show
from tables.labels import fold, is_missing, label_key, same_form, unify
from tables.layout import DataTable

Value = str | int | float | None

SAMPLE = 500
# Digits that a number would change: a leading zero, or more than a float holds.
_CODE = re.compile(r"0\d+|\d{16,}|\+\d{7,}")
_CLOCK = re.compile(r"(-?)(\d{1,9}):([0-5]\d)(?::([0-5]\d))?")


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "date", "text"]
    values: Sequence[Value]
    note: str = ""  # For every query that reads it.
    doubt: str = ""  # Why a query may not name it. Its values are then the cells as they were written.
    tidied: str = ""  # How its values differ from the cells.
    percent: bool = False  # Each value is a percentage: 5 is 5%.
    unit: str = ""  # As the cells have it, such as a currency.


def read_column(table: DataTable, index: int, date_order: Order | None) -> Column:
    name, cells = table.columns[index], table.column(index)
    present = [
        cell for cell in cells if not (isinstance(cell, NoValue) or (isinstance(cell, str) and is_missing(cell)))
    ]
    if not present and (formula := next((cell for cell in cells if isinstance(cell, NoValue)), None)):
        doubt = f"its cells have no values, as in {formula}. Compute it in SQL, or save the file in Excel."
        return Column(name, "text", _as_written(cells), doubt=doubt)
    sample = present[:: len(present) // SAMPLE + 1]
    if _are_durations(present):
        hours = [_hours(cell) for cell in cells]
        note = f"Its values are hours: 26.5 is 26:30:00. {_lost(table, index, hours, 'duration')}"
        return Column(name, "number", hours, note.strip())
    bare = bool(re.search(r"(?<![a-z])date(?![a-z])|日期", fold(re.sub(r"(?<=[a-z])D", " D", name))))
    dated = sum(map(bool, read_dates(sample, bare_numbers=True).values)) if bare else sum(map(is_date, sample))
    if dated > len(sample) / 2:
        dates = read_dates(cells, date_order, bare_numbers=bare)
        if dates.doubt:
            return Column(name, "text", _as_written(cells), doubt=dates.doubt)
        days = [show(moment) if moment else None for moment in dates.values]
        return Column(name, "date", days, f"{dates.assumed} {_lost(table, index, days, 'date')}".strip())
    if sum(map(is_number, sample)) > len(sample) / 2 and not any(
        isinstance(c, str) and _CODE.fullmatch(c) for c in cells
    ):
        return _numbers(table, index)
    texts = [show(cell) for cell in cells]
    # In a column of categories, one spelling stands for the others. Names and codes keep their case.
    is_categories = len(set(map(label_key, texts))) <= len(texts) / 2
    unified = unify(texts, label_key if is_categories else same_form)
    merged = [f'"{old}" as "{new}"' for old, new in dict(zip(texts, unified, strict=True)).items() if old != new]
    tidied = f"Spellings are merged, such as {', '.join(merged[:3])[:200]}." if merged else ""
    return Column(name, "text", [text or None for text in unified], tidied=tidied)


def _numbers(table: DataTable, index: int) -> Column:
    name, cells = table.columns[index], table.column(index)
    numbers = read_numbers(cells, table.separator)
    units, formatted = " and ".join(numbers.units), any(isinstance(cell, Measure) for cell in cells)
    # Formats differ down a column of key figures, which is worth selecting from.
    mixed = f"its values are in {units}. Convert them to one." if numbers.units[1:] and not formatted else ""
    if doubt := numbers.doubt or mixed:
        return Column(name, "text", _as_written(cells), doubt=doubt)
    values = [_plain(value) for value in numbers.values]
    notes = [f"Its values are in {units}, which do not add up." if numbers.units[1:] else ""]
    percent = False
    if "%" in numbers.units:
        rows = [str(row.number) for row in table.rows if unit_of(row.cells[index]) == "%"]
        some = f"Only those of rows {', '.join(rows[:8])}{' and more' if rows[8:] else ''}"
        percent = len(rows) == len(values) - values.count(None)
        notes.append(f"{'Its values' if percent else some} are percentages: 5 is 5%. Divide by 100 to multiply by one.")
    elif formatted and re.search("[千万亿]", units):
        notes.append(f"Its values are in {units}.")
    notes.append(_lost(table, index, values, "number"))
    tidied = f"The cells have {units} beside the number." if units else ""
    return Column(name, "number", values, " ".join(filter(None, notes)), tidied=tidied, percent=percent, unit=units)


def _are_durations(cells: Sequence[Cell]) -> bool:
    """Times of day stay text. Only a cell's format, or more hours than a day has, tells a duration from one."""
    mostly = sum(_hours(cell) is not None for cell in cells[:SAMPLE]) > len(cells[:SAMPLE]) / 2
    return mostly and any(isinstance(cell, Duration) or (_hours(cell) or 0) > 24 for cell in cells)


def _hours(cell: Cell) -> float | None:
    if not (found := _CLOCK.fullmatch(show(cell))):
        return None
    return (int(found[2]) + int(found[3]) / 60 + int(found[4] or 0) / 3600) * (-1 if found[1] else 1)


def _as_written(cells: Sequence[Cell]) -> list[Value]:
    return [show(cell) or None for cell in cells]


def _plain(number: Decimal | None) -> Value:
    if number is None:
        return None
    return int(number) if number == number.to_integral_value() and abs(number) < 2**63 else float(number)


def _lost(table: DataTable, index: int, values: Sequence[Value], kind: str) -> str:
    lost = [row for row, value in zip(table.rows, values, strict=True) if value is None]
    named = sorted(lost, key=lambda row: row.cells[index] == "")[:5]
    rows = ", ".join(f'row {row.number} ("{show(row.cells[index])[:40]}")' for row in named).replace('("")', "(empty)")
    return f"No {kind}, so NULL: {rows}{f' and {len(lost) - 5} more' if lost[5:] else ''}." if lost else ""
