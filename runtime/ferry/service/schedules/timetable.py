"""When a schedule is due, also where the clock has been changed."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, tzinfo
from itertools import islice
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from ferry.errors import UsageError
from ferry.i18n import t
from ferry.store.clock import LONGEST_GAP

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def clock_went_back(marks: Sequence[float], now: float) -> bool:
    """So far that either the last mark or the present is wrong. Nothing is due then, and the present is marked."""
    return marks[-1] > now + LONGEST_GAP


# cronsim's own words.
_FAULTS = {
    each: each for each in (t("Bad minute"), t("Bad hour"), t("Bad day-of-month"), t("Bad month"), t("Bad day-of-week"))
}


class Timetable:
    def __init__(self, zone: str) -> None:
        self.zone: tzinfo | None
        try:
            self.zone = ZoneInfo(zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            # A host's TZ may be a rule, such as CST-8.
            self.zone = datetime.now().astimezone().tzinfo

    def valid(self, cron: str, now: float) -> str:
        """The usual spelling of it. Raises: UsageError."""
        written = " ".join(unicodedata.normalize("NFKC", cron[:200]).split())
        written = _NICKNAMES.get(written.lower(), written)
        # Sunday is both 0 and 7, and ends a range only as 7.
        written = re.sub(r"(?<=-)(sun|0)(?=(,\S*)?$)", "7", written, flags=re.IGNORECASE)
        try:
            if len(written.split()) != 5 or len(cron) > 200:
                raise CronSimError(t("It needs five fields"))
            if not self.upcoming(written, now, 1):
                raise CronSimError(t("That day never comes"))
        except CronSimError as error:
            raise UsageError(
                t(
                    "{cron!r} is no timetable. {error}. Write minute, hour, day of the month, month and day of the "
                    "week, such as '0 9 * * MON' for Mondays at nine.",
                    cron=cron[:60],
                    error=_FAULTS.get(str(error), error),
                )
            ) from None
        return written

    def in_words(self, cron: str) -> str:
        return CronSim(cron, datetime.now()).explain()

    def local(self, moment: float) -> str:
        return f"{datetime.fromtimestamp(moment, self.zone):%Y-%m-%d %H:%M}"

    def upcoming(self, cron: str, after: float, count: int) -> list[float]:
        times = (each.timestamp() for each in CronSim(cron, datetime.fromtimestamp(after, self.zone)))
        # In the hour that the end of summer time repeats, the first may have passed.
        return list(islice((each for each in times if each > after), count))

    def dealt_with(self, marks: Sequence[float], now: float) -> float:
        """Up to when. Marks that a wrong clock left in the far future do not count."""
        return max((mark for mark in marks if mark <= now + LONGEST_GAP), default=now)

    def due(self, cron: str, marks: Sequence[float], now: float) -> float | None:
        """The latest of its times that has come, unless that has been dealt with."""
        # Going back, cronsim counts the present second only once a part of it has passed.
        latest = next(CronSim(cron, datetime.fromtimestamp(int(now) + 0.5, self.zone), reverse=True), None)
        return latest.timestamp() if latest and self.dealt_with(marks, now) < latest.timestamp() <= now else None
