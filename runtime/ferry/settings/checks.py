"""A check as it is written down, and its result."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from ferry.i18n import t
from ferry.i18n.fields import MessageText
from ferry.settings.table import Table


class Check(Table):
    call: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    ask: str | None = None
    expect: str | None = None
    expect_calls: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.call is None) == (self.ask is None):
            raise ValueError(t("give exactly one of call and ask"))
        if self.call and self.expect_calls:
            raise ValueError(t("expect_calls goes with ask, not with call"))
        return self


RENDERS = " renders a page"
_KINDS: dict[str, str] = {each: each for each in (t("ask"), t("call"), t("folder"), t("server"), t("upstream"))}
_TITLES: dict[str, str] = {
    each: each
    for each in (
        *(t("file"), t("architecture"), t("kernel"), t("prefix"), t("disk"), t("memory"), t("user namespaces")),
        *(t("port"), t("settings"), t("storage"), t("mail"), t("funcs"), t("skills"), t("model"), t("embedding")),
        t("gpu"),
    )
}


class CheckResult(BaseModel, frozen=True):
    name: str
    status: Literal["ok", "failed", "skipped"]
    detail: MessageText = ""
    # False where it asks a model or needs the site: such a check never undoes an upgrade.
    local: bool = True

    @property
    def title(self) -> str:
        """For a person. The `name` is the same in every language, since programs and upgrades go by it."""
        if self.name in _TITLES:
            return _TITLES[self.name]
        kind, _, subject = self.name.partition(" ")
        if kind == "server" and subject.endswith(RENDERS):
            return t("server {name} renders a page", name=subject.removesuffix(RENDERS))
        return _KINDS[kind] + f" {subject}" if kind in _KINDS else self.name
