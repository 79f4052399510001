"""Settings of the running service."""

import codecs
from contextlib import suppress
from typing import Self

from pydantic import Field, IPvAnyNetwork, NonNegativeInt, PositiveInt, field_validator, model_validator

from ferry.i18n import t
from ferry.settings.table import Table

# Under names that both Python and browsers know.
_LEGACY_ENCODINGS = ("gb18030", "big5", "shift_jis", "euc-jp", "euc-kr", *(f"windows-{n}" for n in range(1250, 1259)))
_BY_CODEC = {codecs.lookup(name).name: name for name in _LEGACY_ENCODINGS} | {
    "gbk": "gb18030",
    "gb2312": "gb18030",
    "cp950": "big5",
    "cp932": "shift_jis",
    "cp949": "euc-kr",
    "iso8859-1": "windows-1252",
}


class ServiceSettings(Table):
    host: str = "127.0.0.1"
    port: int = Field(default=8600, ge=0, le=65535)
    public_url: str | None = None
    root_path: str = Field(default="", pattern=r"^(/[A-Za-z0-9._~-]+)*/?$")
    # Once loaded, these two paths are absolute.
    tls_certificate: str | None = None
    tls_key: str | None = None
    user_header: str | None = None
    groups_header: str | None = None
    admin_groups: tuple[str, ...] = ()  # Of those in `groups_header`.
    absent_days: NonNegativeInt = 0  # After which someone whom the proxy has not named is shut out. 0: never.
    trusted_proxies: tuple[IPvAnyNetwork, ...] = ()
    sandbox: bool = True
    max_sandboxes: PositiveInt = 32
    max_request_mb: PositiveInt = 8
    max_upload_mb: PositiveInt = 100
    max_workspace_mb: PositiveInt = 2048
    max_versions_mb: NonNegativeInt = 2048
    keep_releases: int = Field(default=3, ge=2)
    # 0 keeps them for ever.
    keep_conversations_days: NonNegativeInt = 0
    keep_traces_days: NonNegativeInt = 30
    keep_versions_days: NonNegativeInt = 90
    keep_audit_days: NonNegativeInt = 0
    # Of text files that are not in UTF-8 or UTF-16.
    legacy_encoding: str = "gb18030"

    @field_validator("legacy_encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        with suppress(LookupError):
            return _BY_CODEC[codecs.lookup(name).name]
        raise ValueError(
            t(
                "give one of {legacy_encodings}. UTF-8 and UTF-16 are always read",
                legacy_encodings=", ".join(_LEGACY_ENCODINGS),
            )
        )

    @model_validator(mode="after")
    def _whole_pairs(self) -> Self:
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise ValueError(t("give both tls_certificate and tls_key"))
        if self.user_header and not self.trusted_proxies:
            raise ValueError(t("user_header is believed only from trusted_proxies: list the proxy's address there"))
        if self.groups_header and not self.user_header:
            raise ValueError(t("groups_header goes with user_header: give that too"))
        if self.admin_groups and not self.groups_header:
            raise ValueError(t("admin_groups here goes with groups_header. A directory's go under [ldap] or [oidc]"))
        return self
