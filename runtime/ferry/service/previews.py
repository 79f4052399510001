"""Pictures of the pages of an Office file or a PDF. The sandbox that draws them sees that file and no other."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from pydantic import BaseModel, Field, ValidationError

from ferry.errors import FerryError, LimitError, UsageError
from ferry.i18n import for_admins, sentences, t
from ferry.sandbox.sandboxes import Sandboxes
from ferry.sandbox.spec import SandboxSpec
from ferry.service import preview_worker
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.settings.tools import Grants
from ferry.store.workspaces import MB
from ferry.tools.mcp.pool import PoolKey
from ferry.tools.mcp.program import sandbox_for
from ferry.turns import Turns

LARGEST = 50 * MB
LONGEST_TEXT = 256 * 1024
SECONDS = 60

TOO_LARGE = t("This file is too large to preview. Download it instead.")
NO_CONVERTER = t("This bundle cannot preview this kind of file. Download it instead.")
DAMAGED = t("This file is damaged or has a password, so it cannot be previewed.")
TOO_SLOW = t("This file takes too long to preview. Download it instead.")

_WORKER = "/ferry/preview.py"


class Page(BaseModel, frozen=True):
    picture: str = Field(pattern=r"^data:image/(png|jpeg);base64,", description="A data: address.")
    cut: bool = Field(description="It is a sheet, and only its top left corner.")


class Preview(BaseModel, frozen=True):
    total: int = Field(description="How many pages, slides or sheets the file has.")
    pages: list[Page] = Field(max_length=preview_worker.AT_ONCE)


class Text(BaseModel, frozen=True):
    text: str
    cut: bool = Field(description="It is only the start of the file.")


class Previews:
    def __init__(self, layout: Layout, settings: Settings, sandboxes: Sandboxes) -> None:
        self._layout, self._settings, self._sandboxes = layout, settings, sandboxes
        self._turns = Turns(2, share=1)

    def apply(self, settings: Settings) -> None:
        self._settings = settings

    async def of(self, user: str, file: BinaryIO, path: str, start: int) -> Preview:
        """Some pages, from `start` on.

        Raises: UsageError for a file that cannot be shown, LimitError for one that is too large or too slow.
        """
        ending = PurePosixPath(path).suffix.lower()
        if ending not in preview_worker.FILTERS:
            raise UsageError(t("Only Word, Excel, PowerPoint and PDF files have a preview. Download it instead."))
        spec = SandboxSpec(
            owner="previews",
            grants=Grants(),
            user=user,
            command=["python3", "-I", _WORKER, ending, str(start)],
            binds={_WORKER: Path(preview_worker.__file__)},
        )
        async with self._turns.slot(user):
            content = await asyncio.to_thread(file.read, LARGEST + 1)
            if len(content) > LARGEST:
                raise LimitError(TOO_LARGE)
            try:
                async with asyncio.timeout(SECONDS):
                    finished = await self._sandboxes.run(spec, content)
            except TimeoutError:
                raise LimitError(TOO_SLOW) from None
        if finished.status == preview_worker.NO_CONVERTER:
            raise UsageError(NO_CONVERTER)
        if finished.status == preview_worker.DAMAGED:
            raise UsageError(DAMAGED)
        try:
            return await asyncio.to_thread(Preview.model_validate_json, finished.stdout)
        except ValidationError:
            cause = finished.stderr.strip().rpartition("\n")[2][:300]
            raise FerryError(sentences(t("The preview failed. Download the file instead."), cause)) from None

    async def text(self, user: str, file: BinaryIO) -> Text:
        """The start of a file in a legacy encoding. Raises: UsageError where that is not the site's."""
        start = await asyncio.to_thread(file.read, LONGEST_TEXT + 1)
        if cut := len(start) > LONGEST_TEXT:
            # In every legacy encoding a character ends before a line does.
            start = start.rpartition(b"\n")[0] or start
        async with self._turns.slot(user):
            text = await self._decoded(user, start)
        if text is None:
            advice = t("This text is in an encoding that cannot be read here. Save it as UTF-8.")
            raise UsageError(sentences(advice, for_admins("[service] legacy_encoding names the site's other one.")))
        return Text(text=text, cut=cut)

    async def _decoded(self, user: str, data: bytes) -> str | None:
        for name, server in self._settings.servers.items():
            if server.enabled and server.decoder:
                spec = sandbox_for(name, server, PoolKey(user), self._layout)
                finished = await self._sandboxes.run(replace(spec, command=server.decoder, grants=Grants()), data)
                return None if finished.status else finished.stdout
        with suppress(UnicodeDecodeError):
            return data.decode(self._settings.service.legacy_encoding)
        return None
