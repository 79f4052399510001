"""Checking a call's arguments against the tool's whole schema, in words that a model can act on."""

import json
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry

MOST_PROBLEMS = 5
LONGEST_QUOTE = 300


def problems_with(arguments: dict[str, Any], schema: dict[str, Any]) -> list[str]:
    kind = validator_for(schema, default=Draft202012Validator)
    # An empty registry, because jsonschema would otherwise fetch a `$ref` that a server points anywhere.
    errors = kind(schema, registry=Registry()).iter_errors(arguments)
    return list(dict.fromkeys(_explain(best_match([error])) for error in islice(errors, MOST_PROBLEMS)))


def _explain(error: ValidationError) -> str:
    field = ".".join(map(str, error.absolute_path))
    problem = f"{field + ': ' if field else ''}{error.message[:LONGEST_QUOTE]}"
    fields = error.schema.get("properties", {}) if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties":
        return f"{problem}. The fields are: {', '.join(fields) or 'none'}."
    if error.validator == "required":
        missing = {name: fields[name] for name in fields if error.message.startswith(repr(name))}
        return " ".join([f"{problem}.", *(f"It accepts {_quote(accepted)}." for accepted in missing.values())])
    return f"{problem}. It accepts {_quote((error.parent or error).schema)}."


def _quote(schema: Any) -> str:
    return json.dumps(schema, ensure_ascii=False)[:LONGEST_QUOTE]
