"""Where the results of schedules go, besides the console."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from ferry.i18n import t
from ferry.settings.table import Table

MailAddress = Annotated[str, StringConstraints(pattern=r"^([!#-'*+\-./-9=?A-Z^-~]+@[A-Za-z0-9.-]+|\$\{.*\})$")]


class MailSettings(Table):
    host: str
    port: int | None = Field(default=None, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] = "starttls"
    user: str | None = None
    password: str | None = None
    sender: MailAddress
    domain: str | None = None  # Of the users who have no `email`.

    @model_validator(mode="after")
    def _whole_pair(self) -> Self:
        if (self.user is None) != (self.password is None):
            raise ValueError(t("give both user and password, or neither"))
        return self


class WebhookSettings(Table):
    url: str = Field(pattern=r"^(\$\{|https?://[^/\s])")
    headers: dict[str, str] = Field(default_factory=dict)
    format: Literal["json", "wecom", "dingtalk", "feishu"] = "json"


class NotifySettings(Table):
    mail: MailSettings | None = None
    webhook: WebhookSettings | None = None
