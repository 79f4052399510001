"""Settings of the models and of the gateway in front of them."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from ferry.settings.table import Table

ToolCalls = Literal["auto", "native", "guided"]


class Weights(Table):
    source: str | None = None
    quantize: str | None = None
    # A GGUF that was carried in separately. Once loaded, the path is absolute.
    path: str | None = None


class Model(Weights):
    context: int = Field(8192, ge=512)
    tool_calls: ToolCalls = "auto"
    threads: PositiveInt | None = None
    parallel: PositiveInt | None = None


class Upstream(Table):
    url: str
    model: str
    api: Literal["openai", "anthropic"] = "openai"
    api_key: str = ""
    tool_calls: ToolCalls = "auto"
    context: int = Field(32768, ge=512)
    vision: bool = False
    headers: dict[str, str] = Field(default_factory=dict)
    extra_body: dict[str, Any] = Field(default_factory=dict)
    concurrency: PositiveInt = 16
    timeout: PositiveFloat = 120
    proxy: str | None = None


class Gateway(Table):
    local_fallback: bool = True
    queue: NonNegativeInt = 64
