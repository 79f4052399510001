"""Counting what each request to a model takes, however it ends."""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace

from ferry.gateway.chat import ChatRequest, Reasoning, Text, Usage
from ferry.gateway.faults import ModelError, PromptTooLongError
from ferry.gateway.tokens import estimate_request, estimate_tokens
from ferry.gateway.wire import Ending, Pieces


class Meter:
    """Counts nothing and refuses no one. The service has its own. An empty user is Ferry itself."""

    def admit(self, user: str) -> None:
        """Raises: TokensUsedUpError."""

    def count(self, user: str, model: str, usage: Usage, *, estimated: bool = False, failed: bool = False) -> None:
        """One request."""


async def metered(send: Callable[[ChatRequest], Pieces], request: ChatRequest, model: str, meter: Meter) -> Pieces:
    """The reply to `request`. Tokens are estimated where the server gives no count, as when a client hangs up."""
    written: list[str] = []
    ended = failed = False

    def estimate() -> Usage:
        return Usage(estimate_request(request), 0, estimate_tokens("".join(written)))

    try:
        async with aclosing(send(replace(request, on_arguments=written.append))) as pieces:
            async for piece in pieces:
                if isinstance(piece, Text | Reasoning):
                    written.append(piece.text)
                elif isinstance(piece, Ending):
                    ended, given = True, bool(piece.usage.prompt)

                    meter.count(request.user, model, piece.usage if given else estimate(), estimated=not given)
                yield piece
    except (ModelError, PromptTooLongError):
        failed = True
        raise
    finally:
        if not ended:
            # A request that the server turned away cost nothing.
            worked = bool(written) or not failed
            meter.count(request.user, model, estimate() if worked else Usage(), estimated=worked, failed=failed)
