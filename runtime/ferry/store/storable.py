"""JSON data as every reader takes it back. Python's own reader lets through what pydantic's then refuses."""

from typing import Any

from ferry.i18n import changed

# Well above what a request or a model's call may have, and below the 200 levels at which pydantic stops.
DEEPEST = 128


def storable(data: Any, levels: int = DEEPEST) -> Any:
    if isinstance(data, str):
        return changed(data, lambda text: text.encode(errors="replace").decode())
    if not isinstance(data, dict | list | tuple):
        return data
    if not levels:
        return "[nested too deep]"
    if isinstance(data, dict):
        return {storable(key): storable(value, levels - 1) for key, value in data.items()}
    return [storable(value, levels - 1) for value in data]
