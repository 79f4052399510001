"""The few facts that the gateway needs from a GGUF file's header.

The `gguf` package would take seconds and hundreds of megabytes to read the same vocabulary.
"""

import mmap
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ferry.gateway.faults import ModelError
from ferry.i18n import t

_SCALARS = {kind: struct.Struct(f"<{code}") for kind, code in enumerate("BbHhIif?__Qqd") if code != "_"}
_UINT32, _STRING, _ARRAY, _UINT64 = 4, 8, 9, 10
_CONTROL_TOKEN = 3


@dataclass(frozen=True)
class Header:
    name: str
    size: str  # Such as "2.5B".
    template: str
    trained_context: int
    layers: int  # As the engine counts them, with the output's.
    cache_bytes_per_token: int
    state_bytes: int  # Of one conversation, in the recurrent layers. An ordinary model has none.
    control_tokens: tuple[str, ...]


def read_header(path: Path) -> Header:
    """Raises: ModelError."""
    try:
        return header_of(read_fields(path), path.stem)
    except OSError as error:
        raise ModelError(
            t(
                "The model {path} cannot be read: {strerror}. Check path in site.toml.",
                path=path,
                strerror=error.strerror,
            )
        ) from None
    except (ValueError, KeyError, OverflowError, struct.error):
        raise ModelError(
            t("The model {path} is not a whole GGUF file. Copy it again, or check path.", path=path)
        ) from None


def read_fields(path: Path) -> dict[str, Any]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.read(4) != b"GGUF":
            raise ValueError
        _, _, count = struct.unpack("<IQQ", data.read(20))
        return {_read(data, _STRING): _read(data, _read(data, _UINT32)) for _ in range(count)}


def _read(data: mmap.mmap, kind: int) -> Any:
    if kind == _STRING:
        return data.read(_read(data, _UINT64)).decode(errors="replace")
    if kind == _ARRAY:
        inner = _read(data, _UINT32)
        return [_read(data, inner) for _ in range(_read(data, _UINT64))]
    return _SCALARS[kind].unpack(data.read(_SCALARS[kind].size))[0]


def header_of(fields: dict[str, Any], file_name: str) -> Header:
    own = {key.removeprefix(f"{fields['general.architecture']}."): value for key, value in fields.items()}

    def number(key: str, default: int = 0) -> int:
        value = own.get(key, default)
        return int(max(value) if isinstance(value, list) else value) or default

    heads = number("attention.head_count", 1)
    width = number("attention.key_length", number("embedding_length") // heads)
    blocks, state = number("block_count", 1), _state_numbers(number)
    layers = blocks // number("full_attention_interval", 1)
    if state and isinstance(marks := own.get("attention.recurrent_layers"), list):
        layers = marks.count(False)
    elif state and isinstance(counts := own.get("attention.head_count_kv"), list):
        layers = len(counts) - counts.count(0)
    elif state and not number("attention.head_count"):
        layers = 0
    kinds = zip(fields.get("tokenizer.ggml.tokens", []), fields.get("tokenizer.ggml.token_type", []), strict=False)
    return Header(
        name=fields.get("general.name") or file_name,
        size=str(fields.get("general.size_label", "")),
        template=fields.get("tokenizer.chat_template", ""),
        trained_context=number("context_length", 2048),
        layers=blocks + 1,
        # A key and a value, of two bytes a number.
        cache_bytes_per_token=layers * number("attention.head_count_kv", heads) * width * 4,
        # Four bytes a number. Where every layer attends, each has a state as well.
        state_bytes=(blocks - layers or blocks) * state * 4,
        control_tokens=tuple(token for token, kind in kinds if kind == _CONTROL_TOKEN and len(token) > 2),
    )


def _state_numbers(number: Callable[[str], int]) -> int:
    """In one recurrent layer, for each kind that the engine knows."""
    if head := number("wkv.head_size"):
        return number("embedding_length") * (head + 2)
    if length := number("shortconv.l_cache"):
        return number("embedding_length") * (length - 1)
    earlier = max(number("ssm.conv_kernel") - 1, 0)
    if head := number("kda.head_dim"):
        return number("attention.head_count") * head * (head + 3 * earlier)
    inner, state = number("ssm.inner_size"), number("ssm.state_size")
    return inner * state + earlier * (inner + 2 * number("ssm.group_count") * state)
