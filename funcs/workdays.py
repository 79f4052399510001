"""Counting working days. No calendar of public holidays is built in: it would go stale behind an air gap."""

from datetime import date
from typing import Literal

import ferry

_WEEKENDS = {"sat-sun": {5, 6}, "fri-sat": {4, 5}, "sun": {6}}


@ferry.func
def working_days(
    start: date,
    end: date,
    holidays: tuple[date, ...] = (),
    extra_workdays: tuple[date, ...] = (),
    weekend: Literal["sat-sun", "fri-sat", "sun"] = "sat-sun",
) -> int:
    """Count the working days between two dates, both included. 计算两个日期之间的工作日天数。

    Args:
        start: The first day, as YYYY-MM-DD.
        end: The last day, as YYYY-MM-DD.
        holidays: Days off that the user named. Public holidays are not known.
        extra_workdays: Weekend days that are worked (调休).
        weekend: The days off in each week.
    """
    if end < start:
        raise ValueError(f"end ({end}) is before start ({start}). Swap them.")
    off = _WEEKENDS[weekend]
    weeks, rest = divmod((end - start).days + 1, 7)
    usual = weeks * (7 - len(off)) + sum((start.weekday() + day) % 7 not in off for day in range(rest))
    lost = {day for day in holidays if start <= day <= end and day.weekday() not in off} - set(extra_workdays)
    gained = {day for day in extra_workdays if start <= day <= end and day.weekday() in off}
    return usual - len(lost) + len(gained)
