"""What makes a func hard for a small model to use. The build shows these as warnings."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import combinations
from typing import Any, Protocol

from ferry.i18n import t

DEEPEST = 2
TOO_ALIKE = 0.85


class Described(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def description(self) -> str: ...
    @property
    def parameters(self) -> dict[str, Any]: ...


def warnings_for(tools: Sequence[Described]) -> list[str]:
    warnings = []
    for tool in tools:
        if not tool.description:
            warnings.append(
                t("{tool} has no description. Give it a docstring that says when to call it.", tool=tool.name)
            )
        for name, schema in tool.parameters.get("properties", {}).items():
            if _depth(schema) > DEEPEST:
                warnings.append(
                    t(
                        "{tool}: {name} is nested too deeply for a small model. Use flat parameters.",
                        tool=tool.name,
                        name=name,
                    )
                )
            elif not schema.keys() - {"description", "default"}:
                warnings.append(
                    t("{tool}: {name} has no type, so the model must guess. Annotate it.", tool=tool.name, name=name)
                )
    words = {tool.name: re.findall(r"[a-z0-9]+|\w", tool.description.casefold()) for tool in tools}
    warnings += [
        t(
            "{one} and {other} are too alike to tell apart. Say in each description when to use it, or merge them.",
            one=one,
            other=other,
        )
        for one, other in combinations(words, 2)
        if words[one] and SequenceMatcher(None, words[one], words[other]).ratio() >= TOO_ALIKE
    ]
    return warnings


def _depth(schema: Any) -> int:
    """How many objects and lists lie inside each other. A list of flat objects is 2."""
    if not isinstance(schema, dict):
        return 0
    if "$ref" in schema:
        # Only a type that holds itself is still a reference.
        return DEEPEST + 1
    choices = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    if choices or schema.get("type") not in ("object", "array"):
        return max(map(_depth, choices), default=0)
    inner = [*schema.get("properties", {}).values(), *schema.get("prefixItems", ())]
    return 1 + max(map(_depth, [*inner, schema.get("items"), schema.get("additionalProperties")]))
