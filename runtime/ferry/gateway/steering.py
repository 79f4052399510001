"""Guided calls for a small model on llama.cpp."""

from ferry.gateway.chat import ChatRequest
from ferry.gateway.connection import Connection
from ferry.gateway.dialects import Dialect
from ferry.gateway.wire import Pieces, Wire


class Steered:
    def __init__(self, connection: Connection, dialect: Dialect, plain: Wire) -> None:
        self._plain = plain

    def stream(self, request: ChatRequest, *, probe: bool = False) -> Pieces:
        return self._plain.stream(request)
