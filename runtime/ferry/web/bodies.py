"""The formats of bodies, and what every JSON request must be."""

import json
from typing import Any

from pydantic import BaseModel, model_validator

from ferry.i18n import t

JSON_LINES = "application/jsonl"


class Body(BaseModel, frozen=True, extra="forbid"):
    @model_validator(mode="before")
    @classmethod
    def _can_be_stored(cls, data: Any) -> Any:
        """Python's JSON reader lets through what no other reader takes back. The edge has bounded its depth."""
        if not isinstance(data, dict):
            raise ValueError(t("send a JSON object, with Content-Type: application/json"))
        try:
            json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            raise ValueError(t("it holds NaN, an infinity, or text that is not Unicode")) from None
        return data
