"""Turning a TOML file into a typed table, with errors that a person can act on."""

import difflib
import os
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ferry.errors import UsageError
from ferry.i18n import joined, t
from ferry.i18n.fields import complaint

T = TypeVar("T", bound=BaseModel)
# A file's text, or None where there is none.
Read = Callable[[Path], str | None]

# pydantic words these in Python's terms.
_IN_TOML_TERMS = {
    "tuple_type": t('should be an array, such as ["a", "b"], or a table under [[double brackets]]'),
    "dict_type": t("should be a table"),
    "model_type": t("should be a table"),
    "missing": t("is required"),
    "string_type": t("should be text in quotes"),
    "bool_type": t("should be true or false"),
    "bool_parsing": t("should be true or false"),
    "int_type": t("should be a whole number"),
    "int_parsing": t("should be a whole number"),
    "float_type": t("should be a number"),
    "float_parsing": t("should be a number"),
}


def read_text(path: Path, encoding: str = "utf-8-sig") -> str:
    try:
        return path.read_text(encoding=encoding)
    except UnicodeDecodeError:
        raise UsageError(t("{path} is not UTF-8. Save it as UTF-8.", path=path)) from None
    except OSError as error:
        raise UsageError(t("{path} cannot be read: {strerror}.", path=path, strerror=error.strerror)) from None


def read_if_there(path: Path) -> str | None:
    return read_text(path) if path.exists() else None


def read_pem(path: Path) -> str | None:
    """Byte for byte: the notes between its blocks may be in any encoding."""
    return read_text(path, "latin-1") if os.access(path, os.F_OK, effective_ids=True) else None


def read_toml(path: Path, read: Read = read_text) -> dict[str, Any]:
    try:
        return tomllib.loads(read(path) or "")
    except tomllib.TOMLDecodeError as error:
        raise UsageError(t("{path} is not valid TOML: {error}.", path=path, error=error)) from None


def parse(table: type[T], data: dict[str, Any], origin: Path) -> T:
    try:
        return table.model_validate(data)
    except ValidationError as invalid:
        raise UsageError(joined("\n", (f"{origin}: " + _explain(table, each) for each in invalid.errors()))) from None


def _explain(table: type[BaseModel], error: ErrorDetails) -> str:
    steps = [step for step in error["loc"] if step != "[key]"]
    key = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    if error["type"] == "extra_forbidden":
        known = list(_table_at(table, steps[:-1]).model_fields)
        nearest = difflib.get_close_matches(str(steps[-1]).lower(), known, n=1, cutoff=0.5)
        advice = (
            t('Did you mean "{nearest}"?', nearest=nearest[0])
            if nearest
            else t("The keys here are: {known}.", known=", ".join(known))
        )
        return t('unknown key "{key}". {advice}', key=key, advice=advice)
    if error["type"] in _IN_TOML_TERMS:
        return t("{key} {fault}.", key=key, fault=_IN_TOML_TERMS[error["type"]])
    return t("{key}: {fault}.", key=key, fault=complaint(error))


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
