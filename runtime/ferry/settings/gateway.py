"""Settings of the models and of the gateway in front of them."""

import re
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from ferry.i18n import t
from ferry.settings.table import Table

ToolCalls = Literal["auto", "native", "guided"]
ProfileName = Literal["capable", "small"]
# What a client names to get the models in their order, and the whole agent.
DEFAULT_MODEL, AGENT_MODEL = "default", "agent"
OLDEST_NVIDIA_DRIVER = 580  # For CUDA 13.
# CUDA 13 knows nothing before 7.5.
_CUDA_ARCHITECTURE = re.compile(r"(75|8[06789]|90|1\d\d)a?(-real|-virtual)?")


class EngineSettings(Table):
    backends: tuple[Literal["cuda", "vulkan"], ...] = ()  # Built beside the CPU's. CUDA is tried first.
    # As CMake names them: machine code for each common card, and PTX, which a driver compiles for any later one.
    cuda_architectures: tuple[str, ...] = Field(
        default=("75-real", "80", "86-real", "89-real", "90", "120a-real"), min_length=1
    )
    devices: tuple[NonNegativeInt, ...] | None = None  # The driver's numbers. Unset, every GPU is used.

    @field_validator("cuda_architectures")
    @classmethod
    def _known_to_nvcc(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not all(map(_CUDA_ARCHITECTURE.fullmatch, names)):
            raise ValueError(
                t('write a compute capability of 7.5 or more without its point, such as "86" or "86-real"')
            )
        return names

    @property
    def uses_gpu(self) -> bool:
        return bool(self.backends) and self.devices != ()


class Weights(Table):
    source: str | None = None
    quantize: str | None = None
    # A GGUF that was carried in separately. Once loaded, the path is absolute.
    path: str | None = None


class Model(Weights):
    # The vision projector, as `source` and as `path` are.
    projector: str | None = None
    projector_path: str | None = None
    context: int = Field(8192, ge=512)
    tool_calls: ToolCalls = "auto"
    profile: ProfileName | None = None
    threads: PositiveInt | None = None
    parallel: PositiveInt | None = None
    reasoning: bool = False  # On a CPU, thinking before each reply costs minutes.
    # For requests that set none. Unset, each is the GGUF's own or the engine's.
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    top_k: int | None = Field(default=None, ge=0, le=1_000_000)
    min_p: float | None = Field(default=None, ge=0, le=1)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)


class Upstream(Table):
    url: str
    model: str
    name: str | None = None
    groups: tuple[str, ...] = ()
    api: Literal["openai", "anthropic"] = "openai"
    api_key: str = ""
    tool_calls: ToolCalls = "auto"
    context: int = Field(32768, ge=512)
    profile: ProfileName | None = None
    vision: bool = False
    headers: dict[str, str] = Field(default_factory=dict)
    extra_body: dict[str, Any] = Field(default_factory=dict)
    concurrency: PositiveInt = 16
    timeout: PositiveFloat = 120
    proxy: str | None = None

    @field_validator("url", "proxy")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is not None and "${" not in url:
            parts = urlsplit(url.strip())
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError(t('give a whole address, such as "http://llm.corp.example:8000/v1"'))
        return url and url.strip()

    @field_validator("name")
    @classmethod
    def _can_be_chosen(cls, name: str | None) -> str | None:
        if name in (DEFAULT_MODEL, AGENT_MODEL):
            raise ValueError(t('"{name}" has its own meaning on /v1. Choose another name', name=name))
        if name is not None and not re.fullmatch(r"\w[\w.:@-]{0,79}", name):
            raise ValueError(t('use up to 80 letters, digits and any of ".:@_-", such as "qwen"'))
        return name

    @field_validator("api_key", "headers")
    @classmethod
    def _fits_a_header(cls, value: str | dict[str, str]) -> str | dict[str, str]:
        texts = [value] if isinstance(value, str) else [*value, *value.values()]
        if not all(text.strip().isascii() and text.strip().isprintable() for text in texts):
            raise ValueError(t("an HTTP header can hold only printable ASCII. Look for a pasted quote or line break"))
        return value.strip() if isinstance(value, str) else {name: text.strip() for name, text in value.items()}


class GatewaySettings(Table):
    local_fallback: bool = True
    queue: NonNegativeInt = 64
    max_seconds: PositiveFloat = 1800
