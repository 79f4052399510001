"""What users and groups may be called, and the forms in which people type a company's name."""

import re
import unicodedata

from ferry.errors import UsageError
from ferry.i18n import t

_NAME = re.compile(r"[^\W_][\w.@-]{0,59}")


def valid_name(kind: str, name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(
            t(
                "{name!r} cannot name a {kind}. Start with a letter or a digit, and go on with up to 59 letters, "
                "digits and . _ @ -",
                name=name[:80],
                kind=kind,
            )
        )
    return name


def user_name_for(directory_name: str) -> str:
    """The nearest valid name, with room for a number."""
    return re.sub(r"[^\w.@-]+", ".", directory_name.rpartition("\\")[2]).lstrip("._@-")[:55] or "user"


def split_domain(typed: str) -> tuple[str, str]:
    """The name and the domain of DOMAIN\\name or name@domain. A plain name has the domain ""."""
    if "\\" in typed:
        domain, _, name = typed.partition("\\")
    elif "@" in typed:
        name, _, domain = typed.rpartition("@")
    else:
        name, domain = typed, ""
    return name, domain


def folded(name: str) -> str:
    """The same for all the spellings that a directory takes for one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
