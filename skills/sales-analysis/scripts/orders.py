"""The orders in a file, and the rows that could not be counted."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

from columns import MissingColumnError, find_column, is_named_as
from tables.amounts import read_numbers
from tables.dates import Order as DateOrder
from tables.dates import read_dates
from tables.grids import Cell, Grid, NoValue, UnreadableError, show
from tables.labels import fold, is_missing, label_key, unify
from tables.layout import DataTable, find_table
from tables.loading import read_grids
from words import either, note_for_user


@dataclass(frozen=True)
class Order:
    city: str
    amount: Decimal
    day: date


@dataclass(frozen=True)
class Orders:
    orders: list[Order]
    scale: str  # Such as 万元, where the header or the title says that amounts are in it.
    unread: list[tuple[int, str]]  # A row's number, and what is wrong with it.
    notes: list[str]


def read_orders(path: Path, given: Mapping[str, str], sheet: str, date_order: DateOrder | None) -> Orders:
    grids = read_grids(path)
    table, (city, amount, day) = _choose(path, grids, given, sheet)
    amounts = read_numbers(table.column(amount), table.separator)
    dates = read_dates(table.column(day), date_order, bare_numbers=True)
    for index, doubt in ((amount, amounts.doubt), (day, dates.doubt)):
        if doubt:
            raise UnreadableError(f'{path.name}, column "{table.columns[index]}": {doubt}')
    if len(amounts.units) > 1 or "%" in amounts.units:
        raise UnreadableError(
            f'{path.name}: column "{table.columns[amount]}" has amounts in {" and ".join(amounts.units)}. '
            "Convert them to one currency."
        )
    cities = unify([show(cell) for cell in table.column(city)], lambda name: label_key(name).removesuffix("市"))

    orders = []
    unread = [
        (row.number, either(f"it has {why}", "字段比表头多"))
        for row, why in table.asides
        if why == "more fields than the header"
    ]
    for row, name, value, moment in zip(table.rows, cities, amounts.values, dates.values, strict=True):
        nameless = is_missing(name) or isinstance(row.cells[city], NoValue)
        if not nameless and value is not None and moment:
            orders.append(Order(name, value, moment.date()))
            continue
        faults = {city: nameless, amount: value is None, day: moment is None}
        words = (_fault(table.columns[index], row.cells[index]) for index, is_bad in faults.items() if is_bad)
        unread.append((row.number, ", ".join(words)))
    unread.sort()
    if not orders:
        rows = "; ".join(f"row {number}: {why}" for number, why in unread[:3])
        raise UnreadableError(
            f"{path.name}: none of its {len(unread)} rows can be read ({rows}). "
            + " ".join([*table.notes, "Correct them, or name other columns."])
            if unread
            else f"{path.name} has a header but no orders."
        )
    notes = [dates.assumed] if dates.assumed else []
    notes = [*_stand_ins(table.columns[city], table.columns[amount]), *map(note_for_user, (*notes, *table.notes))]
    if hidden := [grid.name for grid in grids if grid.hidden and grid.name != table.name]:
        notes.append(either("Hidden sheets are not counted: ", "隐藏的工作表未计入：") + ", ".join(hidden))
    if any(grid.hidden and grid.name == table.name for grid in grids):
        notes.append(either(f'The sheet "{table.name}" is hidden.', f"工作表“{table.name}”是隐藏的。"))
    scale = _scale(table, amount, amounts.units)
    return Orders(orders, scale, unread, notes + _asides(table, amount, amounts.values))


def _stand_ins(city: str, amount: str) -> list[str]:
    """A model may name any columns, and expenses by department would then pass for sales by city."""
    if is_named_as("city", city) and is_named_as("amount", amount):
        return []
    return [
        either(
            f'Here "City" is the column "{city}", an order is a row, and "GMV" is the sum of "{amount}".',
            f"此处“城市”指“{city}”列，一行算一单，“销售额”是“{amount}”列的合计。",
        )
    ]


def _choose(path: Path, grids: list[Grid], given: Mapping[str, str], sheet: str) -> tuple[DataTable, list[int]]:
    """The one sheet that holds orders, and its three columns."""
    names = ", ".join(grid.name for grid in grids)
    if sheet and not grids[0].separator:
        grids = [grid for grid in grids if fold(grid.name) == fold(sheet)]
        if not grids:
            raise UnreadableError(f'{path.name} has no sheet "{sheet}". Its sheets are: {names}.')
    found: list[tuple[DataTable, list[int]]] = []
    missing = []
    for table in map(find_table, [grid for grid in grids if not grid.hidden] or grids):
        where = path.name if table.separator else f'{path.name}, sheet "{table.name}"'
        try:
            found.append((table, [find_column(table, role, name) for role, name in given.items()]))
        except MissingColumnError as error:
            missing.append(f"{where}: {error}")
        except UnreadableError as error:
            raise UnreadableError(f"{where}: {error}") from None
    if not found:
        raise UnreadableError("\n".join(missing))
    found = [each for each in found if each[0].rows] or found[:1]
    if len(found) > 1:
        options = ", ".join(f'"{table.name}"' for table, _ in found)
        raise UnreadableError(f"{path.name} has orders on several sheets: {options}. Ask which, and give it as sheet.")
    return found[0]


def _fault(column: str, cell: Cell) -> str:
    if cell == "":
        return either(f"{column} is empty", f"{column}为空")
    return either(f'{column} is "{show(cell)[:40]}"', f"{column}为“{show(cell)[:40]}”")


def _scale(table: DataTable, amount: int, in_cells: list[str]) -> str:
    units = [show(row.cells[amount]) for row, why in table.asides if why == "units"]
    title = [show(cell) for row in table.above for cell in row.filled if "单位" in show(cell)]
    found = re.search(r"百?[千万亿]元|thousands|millions", " ".join([table.columns[amount], *in_cells, *units, *title]))
    return found[0] if found else ""


def _asides(table: DataTable, amount: int, values: list[Decimal | None]) -> list[str]:
    """Rows of totals are checked against the orders. Those that agree need no word."""
    totals = [row for row, why in table.asides if why == "totals"]
    if not totals:
        return []
    stated = read_numbers([*table.column(amount), *(row.cells[amount] for row in totals)], table.separator).values
    events = sorted(zip([row.number for row in [*table.rows, *totals]], stated, strict=True))
    numbers = {row.number for row in totals}
    whole = sum(value or 0 for value in values)
    notes, since = [], Decimal(0)
    for number, value in events:
        if number not in numbers:
            since += value or 0
            continue
        if value is not None and min(abs(value - since), abs(value - whole)) >= Decimal("0.01"):
            notes.append(
                either(
                    f"Row {number} is a total of {value:.2f}, which differs from the orders.",
                    f"第 {number} 行的合计 {value:.2f} 与明细不符，未计入。",
                )
            )
        since = Decimal(0)
    return notes
