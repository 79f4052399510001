"""A function as a tool: the schema of its arguments, and a call from JSON to text."""

import asyncio
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic_core import ErrorDetails, to_json, to_jsonable_python

FILLED_BY_FERRY = ("ferry_user", "ferry_groups", "ferry_workspace")


class WrongArgumentsError(Exception):
    """Its message is for the model."""


class Func:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = function.__name__
        self._function = function
        self._parameters = inspect.signature(function).parameters
        hints = typing.get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {}
        for name, parameter in self._parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise TypeError(f"{parameter} has no schema. Name each parameter, or take a list or a dict")
            if name not in FILLED_BY_FERRY:
                default = ... if parameter.default is parameter.empty else parameter.default
                # Under another name, since pydantic reserves some: `json`, `copy`, `_x`.
                fields[f"argument_{name}"] = (Annotated[hints.get(name, Any), Field(alias=name)], default)
        self._arguments = create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
        self.entry = {
            "name": self.name,
            "docstring": inspect.getdoc(function) or "",
            "schema": self._arguments.model_json_schema(),
            "takes_workspace": "ferry_workspace" in self._parameters,
        }

    def call(self, arguments: Mapping[str, Any], filled: Mapping[str, Any]) -> str:
        """Raises: WrongArgumentsError, or whatever the function does."""
        try:
            valid = self._arguments.model_validate_json(to_json(arguments))
        except ValidationError as invalid:
            raise WrongArgumentsError(" ".join(map(_explain, invalid.errors()))) from None
        positional, named = [], {}
        for name, parameter in self._parameters.items():
            value = filled[name] if name in FILLED_BY_FERRY else getattr(valid, f"argument_{name}")
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                named[name] = value
        result = self._function(*positional, **named)
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
        if result is None:
            return "Done."
        data = to_jsonable_python(result, fallback=str)
        return data if isinstance(data, str) else to_json(data).decode()


def _explain(error: ErrorDetails) -> str:
    field = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{field} is required."
    accepted = "Input should be a date such as 2026-01-31" if error["type"].startswith("date_") else error["msg"]
    if error["type"] in ("date_past", "date_future"):
        accepted = error["msg"]
    return f"{field}: {accepted}, not {to_json(error['input'], fallback=str).decode()[:100]}."
