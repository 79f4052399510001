"""Which columns hold the city, the amount and the date."""

import re

from tables.amounts import is_number
from tables.dates import is_date
from tables.grids import UnreadableError
from tables.labels import fold
from tables.layout import DataTable

# For each role, a name that says so, then one that only hints. Several of the first kind found make it ambiguous.
_NAMES = {
    "city": (
        r"\b(city|cities|town|stadt|ville|ciudad)\b|城市|地市|^市$",
        r"\b(location|region|area|ort)\b|地区|区域|地点|所在地",
    ),
    "amount": (
        r"\b(amount|amt|gmv|sales?|revenue|turnover|umsatz|betrag|montant)\b"
        r"|金[额額]|[销銷]售[额額]|成交额|交易额|营业额|营收|收入|实付|实收",
        r"\b(total|value|paid|price)\b|总价|总额|合计|价格|业绩",
    ),
    "date": (r"\b(date|datum|fecha)\b|日期|时间|時間", r"\b(day|time|datetime|timestamp|created|ordered|dt)\b"),
}
_NOT_A_SALE = re.compile(
    r"\b(tax|vat|discount|refund(ed)?|shipping|fee|cost|unit|qty|quantity|count|id|rep|person)\b|退款|折扣|优惠|税额|运费|成本"
)
_CODE = re.compile(r"\b(id|code)\b|编码|代码|编号|等级")


class MissingColumnError(UnreadableError):
    """The table is not one of orders, or its names are unusual."""


def find_column(table: DataTable, role: str, given: str) -> int:
    """Raises: UnreadableError, naming the columns to choose from."""
    listed = ", ".join(table.columns)
    if given:
        found = [index for index, name in enumerate(table.columns) if fold(name) == fold(given)]
        found = found or [index for index, name in enumerate(table.columns) if _words(name) == _words(given)]
        # The role's own name says nothing, so it is no mistake.
        if not found and fold(given) == role:
            return find_column(table, role, "")
        if not found:
            raise MissingColumnError(f'there is no column "{given}" for {role}_column. The columns are: {listed}.')
    else:
        found = _candidates(table, role)
    if not found:
        raise MissingColumnError(
            f"the {role} column is missing. The columns are: {listed}. Name it with {role}_column."
        )
    if len(found) > 1:
        options = " or ".join(f'"{table.columns[index]}"' for index in found)
        raise UnreadableError(f"the {role} column is ambiguous: {options}. Ask which, and give it as {role}_column.")
    return found[0]


def is_named_as(role: str, name: str) -> bool:
    return any(re.search(pattern, _words(name)) for pattern in _NAMES[role])


def _words(name: str) -> str:
    """`orderDate`, `ORDER_DATE` and `Order date (UTC)` are the same words."""
    spaced = fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return " ".join(re.findall(r"[a-z]+|[^\W_a-z]+", re.sub(r"\(.*\)", "", spaced) or spaced))


def _candidates(table: DataTable, role: str) -> list[int]:
    for pattern in _NAMES[role]:
        found = [index for index, name in enumerate(table.columns) if re.search(pattern, _words(name))]
        if role != "date":
            unfit = _NOT_A_SALE if role == "amount" else _CODE
            found = [index for index in found if not unfit.search(_words(table.columns[index]))]
        if role != "city":
            # "Sales region" is no amount, and a time of day no date.
            fits = is_number if role == "amount" else is_date
            found = [index for index in found if any(fits(row.cells[index]) for row in table.rows[:200])] or found[:1]
        if found:
            return found
    return []
