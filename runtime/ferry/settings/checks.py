"""A check as it is written down, and its result."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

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
            raise ValueError("give exactly one of call and ask")
        if self.call and self.expect_calls:
            raise ValueError("expect_calls goes with ask, not with call")
        return self


class CheckResult(BaseModel, frozen=True):
    name: str
    status: Literal["ok", "failed", "skipped"]
    detail: str = ""
    # False where it asks a model or needs the site: such a check never undoes an upgrade.
    local: bool = True
