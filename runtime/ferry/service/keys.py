"""The keys with which programs act as a user."""

import time
from datetime import datetime

from ferry.errors import ForbiddenError, UsageError
from ferry.i18n import t
from ferry.store.accounts import Token

LONGEST_YEARS = 100


def require_valid_expiry(expires: float | None, asking_with: Token | None) -> None:
    """`asking_with` is the key with which a new one is asked for. It must not get round its own end."""
    if expires is not None and not 0 < expires - time.time() < LONGEST_YEARS * 365 * 86_400:
        raise UsageError(t("A key must expire in the future, and within {years} years.", years=LONGEST_YEARS))
    if asking_with and asking_with.expires and (expires is None or expires > asking_with.expires):
        raise ForbiddenError(
            t(
                "This key expires at {time}, and cannot make one that lasts longer.",
                time=local_time(asking_with.expires),
            )
        )


def local_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%Y-%m-%d %H:%M %z}"
