"""Messages and pydantic: a field that may hold one, and its complaints as messages."""

from typing import Annotated, Any

from pydantic import ValidatorFunctionWrapHandler, WrapValidator
from pydantic_core import ErrorDetails

from ferry.i18n.translatable import Translatable, t


def _keep_code(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    return value if isinstance(value, Translatable) else validate(value)


# pydantic would make a plain string of it.
MessageText = Annotated[str, WrapValidator(_keep_code)]


def complaint(error: ErrorDetails) -> str:
    """Those that a person's typing can cause are translatable. The rest are about a program's mistakes."""
    match error["type"], error.get("ctx", {}):
        case "value_error", {"error": cause}:
            return str(cause)
        case "string_too_long", {"max_length": most}:
            return t("String should have at most {most} characters", most=most)
        case "too_long", {"max_length": most}:
            return t("List should have at most {most} items", most=most)
        case "greater_than", {"gt": limit}:
            return t("Input should be greater than {limit}", limit=limit)
        case "greater_than_equal", {"ge": limit}:
            return t("Input should be greater than or equal to {limit}", limit=limit)
        case "less_than_equal", {"le": limit}:
            return t("Input should be less than or equal to {limit}", limit=limit)
        case "literal_error", {"expected": choices}:
            return t("Input should be {choices}", choices=choices)
    return error["msg"]
