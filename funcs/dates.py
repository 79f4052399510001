"""Dates and time zones, which a model gets wrong in its head."""

import calendar
import re
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import ferry

_WHEN = re.compile(r"(?:(\d{4}-\d\d-\d\d)[t ])?(\d{1,2}):(\d\d)(?::00)? ?([ap]m)?")


@ferry.func
def date_after(start: date, days: int = 0, weeks: int = 0, months: int = 0) -> str:
    """The date and weekday so long after start. Negative is before. 推算日期。"""
    try:
        year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
        day = min(start.day, calendar.monthrange(year, month + 1)[1])
        return f"{date(year, month + 1, day) + timedelta(days=days, weeks=weeks):%A %F}"
    except (ValueError, OverflowError):
        raise ValueError("That is outside the years 1 to 9999. Give a shorter time.") from None


@ferry.func
def days_between(start: date, end: date) -> int:
    """Calendar days from start until end. 相隔天数。"""
    return (end - start).days


@ferry.func
def time_in_zone(when: str, source_timezone: str, target_timezone: str) -> str:
    """Convert "16:15" (today) or "2024-02-05 16:15" between IANA time zones. 时区换算。"""
    if not (found := _WHEN.fullmatch(when.strip().lower())):
        raise ValueError(f'{when!r} is no time. Write it as "16:15" or "2024-02-05 16:15".')
    day, hour, minute, half = found.groups()
    source = _zone(source_timezone)
    clock = time(int(hour) % 12 + 12 * (half == "pm") if half else int(hour), int(minute))
    moment = datetime.combine(date.fromisoformat(day) if day else datetime.now(source).date(), clock, source)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError(f"The clocks change then in {source}, so that time comes twice or never. Give it in {UTC}.")
    return f"{moment.astimezone(_zone(target_timezone)):%H:%M on %A %F}"


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name.strip().replace(" ", "_"))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(
            f"There is no time zone {name!r}. Name that of a larger city which keeps the same time, "
            "such as Asia/Shanghai, Asia/Kolkata, Europe/Berlin or America/Los_Angeles."
        ) from None
