"""Times as people write them in an option."""

import re
from datetime import datetime, timedelta

from ferry.errors import UsageError
from ferry.i18n import t

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def moment(option: str, text: str | None) -> str | None:
    """In ISO 8601, with the host's time zone."""
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"(\d+)\s*([smhdw])", text):
            return (datetime.now().astimezone() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})).isoformat()
        return datetime.fromisoformat(text).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise UsageError(
            t(
                "{option}: {text!r} is not a time. Write 2026-05-01, '2026-05-01 14:00', or an age such as 30m, 2h or "
                "7d.",
                option=option,
                text=text,
            )
        ) from None


def day(option: str, text: str | None) -> str | None:
    """A bare date is left as it is: the site's time zone may not be the host's."""
    checked = moment(option, text)
    return text if text and re.fullmatch(r"\d{4}-\d\d-\d\d", text) else checked
