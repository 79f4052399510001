"""Whether an account is disabled or has expired, as each kind of directory says it.

A lock-out after wrong passwords does not count: anyone could bring that on a colleague.
"""

import time

from ferry.service.directory.ldap.connection import LdapEntry

ATTRIBUTES = (
    *("userAccountControl", "accountExpires"),  # Active Directory.
    *("pwdAccountLockedTime", "pwdEndTime", "shadowExpire"),  # OpenLDAP.
    "nsAccountLock",  # 389 Directory Server and FreeIPA.
)
_ACCOUNTDISABLE = 2
_LOCKED_FOR_GOOD = "000001010000Z"
_FROM_1601_TO_1970 = 11_644_473_600


def is_disabled(entry: LdapEntry, now: float) -> bool:
    ended = entry.text("pwdEndTime")[:14]
    return (
        bool(_number(entry, "userAccountControl") & _ACCOUNTDISABLE)
        # In tenths of a microsecond since 1601. Both 0 and the largest number mean never.
        or 0 < _number(entry, "accountExpires") / 10**7 <= now + _FROM_1601_TO_1970
        or entry.text("pwdAccountLockedTime") == _LOCKED_FOR_GOOD
        or "" < ended <= time.strftime("%Y%m%d%H%M%S", time.gmtime(now))
        or 0 < _number(entry, "shadowExpire") * 86_400 <= now
        or entry.text("nsAccountLock").lower() == "true"
    )


def _number(entry: LdapEntry, attribute: str) -> int:
    text = entry.text(attribute)
    return int(text) if text.removeprefix("-").isdecimal() else 0
