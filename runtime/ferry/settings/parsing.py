"""Turning a TOML file into a typed table, with errors that a person can act on."""

import difflib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ferry.errors import UsageError

T = TypeVar("T", bound=BaseModel)

# pydantic words these in Python's terms.
_IN_TOML_TERMS = {
    "tuple_type": 'should be an array, such as ["a", "b"], or a table under [[double brackets]]',
    "dict_type": "should be a table",
    "model_type": "should be a table",
    "missing": "is required",
}


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def parse(table: type[T], data: dict[str, Any], origin: Path) -> T:
    try:
        return table.model_validate(data)
    except ValidationError as invalid:
        raise UsageError("\n".join(f"{origin}: {_explain(table, error)}" for error in invalid.errors())) from None


def _explain(table: type[BaseModel], error: ErrorDetails) -> str:
    steps = [step for step in error["loc"] if step != "[key]"]
    key = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    if error["type"] == "extra_forbidden":
        known = list(_table_at(table, steps[:-1]).model_fields)
        nearest = difflib.get_close_matches(str(steps[-1]).lower(), known, n=1, cutoff=0.5)
        advice = f'Did you mean "{nearest[0]}"?' if nearest else f"The keys here are: {', '.join(known)}."
        return f'unknown key "{key}". {advice}'
    if error["type"] in _IN_TOML_TERMS:
        return f"{key} {_IN_TOML_TERMS[error['type']]}."
    return f"{key}: {error['msg'].removeprefix('Value error, ')}."


def _table_at(table: type[BaseModel], steps: list[int | str]) -> type[BaseModel]:
    if not steps:
        return table
    annotation = table.model_fields[str(steps[0])].annotation
    # An array's index or a named table's name takes one more step.
    taken = 2 if get_origin(annotation) in (tuple, dict) else 1
    return _table_at(next(_tables_in(annotation)), steps[taken:])


def _tables_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _tables_in(argument)
