"""Settings of the agent's loop, and of single users and groups."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from ferry.i18n import t
from ferry.settings.notify import MailAddress
from ferry.settings.table import Table


class AgentSettings(Table):
    instructions: str | None = None
    timezone: str | None = None
    # Where these three are not set, the model's profile decides.
    tools: PositiveInt | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_steps: PositiveInt | None = None
    max_seconds: PositiveFloat = 3600
    max_tokens: PositiveInt = 5_000_000
    approval_seconds: PositiveFloat = 86_400
    schedules: bool = True
    memory: bool = True

    @field_validator("timezone")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        if name is not None and "${" not in name:
            try:
                ZoneInfo(name)
            except (ZoneInfoNotFoundError, ValueError, OSError):
                raise ValueError(
                    t('"{name}" is not a time zone. Use a name such as "Asia/Shanghai"', name=name)
                ) from None
        return name


class UserSettings(Table):
    # Globs on whole tool names, such as "mcp_files__write_*".
    allow: tuple[str, ...] = ()
    email: MailAddress | None = None
    tokens_per_day: PositiveInt | None = None


class GroupSettings(Table):
    tokens_per_day: PositiveInt | None = None  # For each member.
