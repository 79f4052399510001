"""The report in Markdown."""

import re
from collections import Counter, defaultdict
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext

from orders import Order, Orders
from words import either

PERIODS = ("day", "week", "month")
NAMED_ROWS = 50


def report(found: Orders, period: str) -> str:
    gmv = _by_city(found.orders)
    counts = Counter(order.city for order in found.orders)
    cities = sorted(gmv, key=lambda city: (-gmv[city], city))
    table = [
        either("| City | Orders | GMV", "| 城市 | 订单数 | 销售额") + (f" ({found.scale}) |" if found.scale else " |"),
        "| --- | ---: | ---: |",
        *(f"| {markdown_text(city)} | {counts[city]} | {_rounded(gmv[city], 2)} |" for city in cities),
    ]
    top = markdown_text(", ".join(city for city in cities if gmv[city] == gmv[cities[0]]))
    days = [order.day for order in found.orders]
    total = _rounded(sum(gmv.values(), Decimal(0)), 2)
    summary = either(
        f"{top} sold the most, of {len(days)} orders worth {total} from {min(days)} to {max(days)}.",
        f"{min(days)} 至 {max(days)} 共 {len(days)} 单，合计 {total}，{top}销售额最高。",
    )
    parts = ["\n".join(table), _growth(found.orders, period), summary, _unread(found.unread)]
    return "\n\n".join(filter(None, [*parts, *map(markdown_text, found.notes[:NAMED_ROWS])]))


def markdown_text(text: str) -> str:
    """A cell's text, kept from becoming a link, an image or a tag."""
    return re.sub(r"([\\|*`<\[\]]|(?<!\w)_|&(?=#?\w+;))", r"\\\1", " ".join(text.split()))


def _by_city(orders: list[Order]) -> dict[str, Decimal]:
    gmv: dict[str, Decimal] = defaultdict(Decimal)
    for order in orders:
        gmv[order.city] += order.amount
    return gmv


def _rounded(value: Decimal, places: int) -> str:
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{value:z.{places}f}"


def _period_of(day: date, period: str) -> str:
    if period == "week":
        monday = day - timedelta(days=day.weekday())
        return f"{monday} – {monday + timedelta(days=6):%m-%d}"
    return day.isoformat() if period == "day" else day.isoformat()[:7]


def _growth(orders: list[Order], period: str) -> str:
    """The last period that has orders, against the one before it that has some."""
    periods = defaultdict(list)
    for order in orders:
        periods[_period_of(order.day, period)].append(order)
    if len(periods) < 2:
        return either(f"No growth to show: all orders are in one {period}.", "只有一期数据，无法计算增长。")
    earlier, last = sorted(periods)[-2:]
    before, after = _by_city(periods[earlier]), _by_city(periods[last])
    rates = {city: (after.get(city, 0) - base) / base * 100 for city, base in before.items() if base > 0}
    lines = [either(f"Fastest growth ({earlier} → {last}):", f"增长最快（{earlier} → {last}）："), ""]
    for rank, city in enumerate(sorted(rates, key=lambda city: (-rates[city], city))[:3], 1):
        lines.append(f"{rank}. {markdown_text(city)} {'+' * (rates[city] > 0)}{_rounded(rates[city], 1)}%")
    if new := sorted(after.keys() - rates.keys()):
        lines += ["", either("No sales before to compare with: ", "上期无销售：") + markdown_text(", ".join(new))]
    return "\n".join(lines)


def _unread(rows: list[tuple[int, str]]) -> str:
    if not rows:
        return ""
    count = f"{len(rows)} rows" if len(rows) > 1 else "1 row"
    lines = [either(f"**Not counted: {count} could not be read.**", f"**以下 {len(rows)} 行无法读取，未计入。**"), ""]
    lines += [
        either(f"- Row {number}: ", f"- 第 {number} 行：") + markdown_text(why) for number, why in rows[:NAMED_ROWS]
    ]
    if rest := rows[NAMED_ROWS:]:
        more, first, last = len(rest), rest[0][0], rest[-1][0]
        lines.append(
            either(
                f"- and {more} more, from row {first} to row {last}", f"- 另有 {more} 行，在第 {first} 至 {last} 行之间"
            )
        )
    return "\n".join(lines)
