"""The YAML files beside SKILL.md, read into typed models with errors that name the line."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from ferry.i18n import t
from ferry.tools.skills.skill import SkillError
from ferry.tools.skills.text import MAX_TEXT_BYTES, read_text


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


Model = TypeVar("Model", bound=Strict)


def read_yaml(file: Path, model: type[Model]) -> tuple[Model, Callable[..., int]]:
    """Read a file, and give with it a function from a path of keys to its line.

    Raises:
        SkillError: It is not YAML, or does not fit the model.
    """
    text = read_text(file)
    try:
        line_of = partial(_line, yaml.compose(text, yaml.SafeLoader))
        source = _as_json(yaml.safe_load(text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise SkillError(
            file, line, t("is not valid YAML: {problem}. Quote any text with a colon.", problem=error.problem)
        ) from None
    except Exception as error:  # On a value that does not fit its tag, PyYAML raises whatever it happens to.
        raise SkillError(file, None, t("is not usable YAML: {error}", error=error)) from None
    try:
        return model.model_validate_json(source), line_of
    except ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        where = ".".join(str(key) for key in first["loc"] if isinstance(key, str)) or t("the file")
        what = t("unknown key") if first["type"] == "extra_forbidden" else first["msg"]
        raise SkillError(file, line_of(*first["loc"]), f"{where}: {what}.") from None


def _as_json(value: object) -> str:
    # Piece by piece, because a few YAML aliases can stand for gigabytes.
    pieces, size = [], 0
    for piece in json.JSONEncoder(default=str, ensure_ascii=False, allow_nan=False).iterencode(value):
        size += len(piece)
        if size > MAX_TEXT_BYTES:
            raise ValueError(t("its aliases expand past {max_text_bytes:,} characters.", max_text_bytes=MAX_TEXT_BYTES))
        pieces.append(piece)
    return "".join(pieces)


def _line(node: yaml.Node | None, *path: str | int) -> int:
    line = 0
    for step in path:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            marked = node = node.value[step]
        elif isinstance(node, yaml.MappingNode) and (pairs := [pair for pair in node.value if pair[0].value == step]):
            marked, node = pairs[-1]
        else:
            break
        line = marked.start_mark.line
    return line + 1
