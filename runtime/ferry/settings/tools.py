"""Settings of the three layers of tools, and of the site's folders."""

import re
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from ferry.i18n import t
from ferry.settings.table import Table

Permission = Literal["allow", "guard", "ask", "deny"]

_HOST = r"[\w*-]{1,63}(\.[\w*-]{1,63})*\.?(/\d{1,2})?"
_IPV6 = r"[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*(/\d{1,3})?"
_NETWORK_ENTRY = re.compile(rf"({_HOST}|\[{_IPV6}\])(:(?P<port>\d{{1,5}}))?|{_IPV6}")


class Grants(Table):
    """What one server, one skill's scripts or the funcs may reach, and when a person is asked."""

    enabled: bool = True
    env: dict[str, str] = Field(default_factory=dict)
    workspace: Literal["none", "read", "write"] = "none"
    undoable: bool = False  # It can destroy nothing: no site folder is writable, and no file's content is lost.
    network: tuple[str, ...] = ()
    timeout: PositiveFloat = 60
    memory_mb: PositiveInt = 2048
    processes: PositiveInt = 512
    allow: tuple[str, ...] = ()
    guard: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    repeatable: tuple[str, ...] = ()
    trusted: bool = False
    groups: tuple[str, ...] = ()

    @field_validator("network")
    @classmethod
    def _hosts(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        for entry in entries:
            found = _NETWORK_ENTRY.fullmatch(entry)
            if "${" not in entry and not (found and 0 < int(found["port"] or 1) < 65536):
                raise ValueError(
                    t(
                        '"{entry}" is not a host with an optional port. Write it like "wiki.corp.example", '
                        '"*.corp.example", "10.1.2.3:3306" or "10.1.0.0/16"',
                        entry=entry,
                    )
                )
        return entries

    def with_place_to_write(self) -> Self:
        """For a skill's scripts: unless `workspace` was set, they may write what can be undone."""
        is_set = "workspace" in self.model_fields_set
        return self if is_set else self.model_copy(update={"workspace": "write", "undoable": True})

    @model_validator(mode="after")
    def _nothing_leaves(self) -> Self:
        if self.undoable and self.network:
            raise ValueError(t("what is sent cannot be undone. Remove network, or set undoable = false and let it ask"))
        return self


class SkillGrants(Grants):
    workspace: Literal["none", "read", "write"] = "read"


class Program(Grants):
    """Code with an environment of its own."""

    pypi: tuple[str, ...] = ()
    requirements: str | None = None
    wheels: tuple[str, ...] = ()
    start_timeout: PositiveFloat = 60
    idle_timeout: PositiveFloat = 600
    needs_site: bool = False


class FuncsSettings(Program):
    paths: tuple[str, ...] = ("funcs",)


class Server(Program):
    preset: Literal["playwright"] | None = None
    npm: tuple[str, ...] = ()
    path: str | None = None
    command: str | None = None
    args: tuple[str, ...] = ()
    url: str | None = None
    transport: Literal["auto", "http", "sse"] = "auto"
    headers: dict[str, str] = Field(default_factory=dict)
    shared: bool = False
    skills: bool = False  # Reads the skills' folders, at /skills/NAME.
    indexer: tuple[str, ...] = ()  # The command that keeps a folder's index for this server.
    decoder: tuple[str, ...] = ()  # The command that turns text on its stdin into UTF-8, as its tools would read it.
    lends: tuple[str, ...] = ()  # The servers and skills that can import its Python packages too.

    def lends_to(self, owner: str) -> bool:
        return _is_named(owner, self.lends)

    @field_validator("lends")
    @classmethod
    def _names_borrowers(cls, owners: tuple[str, ...]) -> tuple[str, ...]:
        for owner in owners:
            if owner != "skills" and not owner.startswith("servers."):
                raise ValueError(t('"{owner}" is neither "servers.NAME" nor "skills"', owner=owner))
        return owners

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is not None and not re.match(r"\$\{|https?://[^/\s]", url):
            raise ValueError(t("give the whole address, starting with http:// or https://"))
        return url

    @model_validator(mode="after")
    def _starts_one_way(self) -> Self:
        if [self.command, self.url, self.preset].count(None) != 2:
            raise ValueError(t("give exactly one of command, url and preset"))
        if self.shared and (self.workspace != "none" or self.preset):
            raise ValueError(t("one process for everyone cannot have a user's workspace. Remove shared or workspace"))
        if self.shared and any("${FERRY_USER}" in text for text in (*self.headers.values(), *self.env.values())):
            raise ValueError(t("one process for everyone has no ${{FERRY_USER}}. Remove shared"))
        return self


class SkillsSettings(Table):
    paths: tuple[str, ...] = ("skills",)
    settings: dict[str, SkillGrants] = Field(default_factory=dict)


class Folder(Table):
    path: str
    access: Literal["read", "write"] = "read"
    to: tuple[str, ...]
    description: str = Field("", max_length=1000)
    groups: tuple[str, ...] = ()
    index: bool = False
    trusted: bool = False

    @model_validator(mode="after")
    def _trusted_is_read_only(self) -> Self:
        if self.trusted and self.access == "write":
            raise ValueError(
                t('a tool could plant instructions in a trusted folder. Set access = "read", or drop trusted')
            )
        return self

    @field_validator("path")
    @classmethod
    def _absolute(cls, path: str) -> str:
        if not path.startswith("/"):
            raise ValueError(t("give the whole path, starting with /"))
        return path

    @field_validator("to")
    @classmethod
    def _names_owners(cls, owners: tuple[str, ...]) -> tuple[str, ...]:
        for owner in owners:
            if owner.partition(".")[0] not in {"servers", "skills", "funcs"}:
                raise ValueError(
                    t('"{owner}" is none of "servers.NAME", "skills", "skills.NAME" and "funcs"', owner=owner)
                )
        return owners

    def given_to(self, owner: str) -> bool:
        """Whether `owner` ("servers.files", "skills.weekly-report" or "funcs") sees this folder."""
        return _is_named(owner, self.to)


def _is_named(owner: str, names: tuple[str, ...]) -> bool:
    return owner in names or owner.partition(".")[0] in names
