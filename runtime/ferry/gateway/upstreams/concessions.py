"""Sending a request again without what a server's error has named, and remembering what helped."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import aclosing

from ferry.gateway.faults import ModelError, PromptTooLongError
from ferry.gateway.wire import Ending, Json, Pieces
from ferry.i18n import t

_MOST_KEPT = 256
# An error about what one request holds says nothing of the server, and must change no one else's requests.
_OF_ONE_REQUEST = re.compile(r"signature|redacted_thinking|invalid schema", re.IGNORECASE)

# Builds the body, given whether each concession is made.
Build = Callable[[Callable[[str], bool]], Json]


def setting(name: str, value: object) -> str:
    """Names the concession of leaving this out. It has the value, so that one caller's bad one costs no one else."""
    return f"{name}={json.dumps(value)[:100]}"


def named_settings(error: str, body: Json, optional: Iterable[str]) -> list[str]:
    names = [name for name in optional if name in body and re.search(rf"(?<![a-z_]){name}(?![a-z_])", error, re.I)]
    return [setting(name, body[name]) for name in names]


def without_settings(body: Json, optional: Collection[str], made: Callable[[str], bool]) -> Json:
    return {name: value for name, value in body.items() if name not in optional or not made(setting(name, value))}


class Concessions:
    def __init__(self, wanted: Callable[[str, Json], list[str]]) -> None:
        """`wanted` gives the concessions that an error about a body may be asking for, in the order of trying."""
        self._wanted = wanted
        self._kept: dict[str, None] = {}

    def made(self, name: str) -> bool:
        return name in self._kept

    async def sending(self, build: Build, send: Callable[[Json], Pieces]) -> Pieces:
        trying: list[str] = []
        lasting: list[str] = []

        def built(*more: str) -> Json:
            return build(lambda name: name in self._kept or name in trying or name in more)

        while True:
            body, begun = built(), False
            try:
                async with aclosing(send(body)) as pieces:
                    async for piece in pieces:
                        if not begun:
                            # Only now is it known that they help: an error may merely quote the request.
                            begun, self._kept = True, dict.fromkeys([*self._kept, *lasting][-_MOST_KEPT:])
                        if isinstance(piece, Ending) and trying:
                            piece.notes += (
                                t("The server refused this, so it was changed: {trying}", trying=", ".join(trying)),
                            )
                        yield piece
                return
            except (ModelError, PromptTooLongError) as error:
                wanted = [] if begun else self._wanted(error.reason, body)
                if isinstance(error, PromptTooLongError):
                    wanted = [name for name in wanted if name.startswith("max_")]
                name = next((name for name in wanted if name not in trying and built(name) != body), None)
                if name is None:
                    raise
                trying.append(name)
                # What did not fit beside one prompt may beside the next.
                if not (isinstance(error, PromptTooLongError) or _OF_ONE_REQUEST.search(error.reason)):
                    lasting.append(name)
