"""The company's own accounts: an LDAP directory, and an OpenID Connect provider."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveInt, StringConstraints, field_validator

from ferry.i18n import t
from ferry.settings.secrets import PLACEHOLDER
from ferry.settings.table import Table

# These go into filters as they are.
Attribute = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9-]*$")]
Filled = Annotated[str, StringConstraints(min_length=1)]


class LdapSettings(Table):
    """What is None follows from whether the server is Active Directory."""

    url: tuple[str, ...] = Field(min_length=1)
    user: Filled
    password: Filled = Field(repr=False)
    base: Filled | None = None
    filter: str | None = None
    domains: tuple[str, ...] = ()
    name_attribute: Attribute | None = None
    id_attribute: Attribute | None = None
    display_attribute: Attribute = "displayName"
    group_attribute: Attribute = "memberOf"
    group_base: Filled | None = None
    user_groups: tuple[str, ...] = ()
    admin_groups: tuple[str, ...] = ()
    check_seconds: PositiveInt = 300
    timeout_seconds: PositiveInt = 5

    @field_validator("url", mode="before")
    @classmethod
    def _one_or_several(cls, urls: object) -> object:
        return [urls] if isinstance(urls, str) else urls

    @field_validator("url")
    @classmethod
    def _servers_only(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        if not all(PLACEHOLDER.search(url) or _names_a_server(url) for url in urls):
            raise ValueError(t("write ldaps://HOST, or ldap://HOST for StartTLS, with :PORT if need be"))
        return urls

    @field_validator("filter")
    @classmethod
    def _whole_filter(cls, text: str | None) -> str | None:
        if text is None or PLACEHOLDER.search(text):
            return text
        balanced = text.startswith("(") and text.endswith(")") and text.count("(") == text.count(")")
        if not balanced or any(blank in text for blank in ("{", "%s")):
            raise ValueError(t("write a filter in brackets, such as (objectClass=person). Ferry adds the name itself"))
        return text


class OidcSettings(Table):
    issuer: str
    client_id: Filled
    client_secret: Filled | None = Field(default=None, repr=False)
    label: str = ""
    scopes: tuple[str, ...] = ("profile", "email")
    name_claim: str = "preferred_username"
    groups_claim: str = "groups"
    in_ldap: bool = False
    user_groups: tuple[str, ...] = ()
    admin_groups: tuple[str, ...] = ()
    session_hours: PositiveInt = 12
    absent_days: NonNegativeInt = 7

    @field_validator("issuer")
    @classmethod
    def _over_tls(cls, issuer: str) -> str:
        if not PLACEHOLDER.search(issuer) and not is_private(issuer):
            raise ValueError(t("write the provider's address, which starts with https://"))
        return issuer


def is_private(url: str) -> bool:
    """Whether what is sent there is hidden from the network."""
    parts = urlsplit(url)
    on_this_host = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    return on_this_host or (parts.scheme == "https" and bool(parts.hostname))


def _names_a_server(url: str) -> bool:
    try:
        parts = urlsplit(url)
        plain = parts.port != 0 and parts.path in ("", "/") and parts.username is None
    except ValueError:
        return False
    return plain and parts.scheme in ("ldap", "ldaps") and bool(parts.hostname)
