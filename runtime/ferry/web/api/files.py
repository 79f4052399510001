"""The caller's workspace. A model or a tool may have written any of it, so none of it is served as active content."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from ferry.store.workspaces import MB, WorkspaceFile
from ferry.web.auth import Serving, Who

router = APIRouter(tags=["Workspace"])

_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
RAW_BODY: dict[str, Any] = {"requestBody": {"required": True, "content": _BYTES}}
# SVG is missing on purpose: it can hold scripts.
_SHOWN = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp"}


@router.get("/files")
def list_files(who: Who, service: Serving) -> list[WorkspaceFile]:
    """Newest first."""
    return service.workspaces.of(who.name).files()


@router.put("/files/{path:path}", openapi_extra=RAW_BODY)
async def upload_file(path: str, who: Who, service: Serving, request: Request) -> WorkspaceFile:
    """The body is the file's bytes. A file of that name is replaced."""
    announced = int(request.headers.get("Content-Length", 0))
    return await service.workspaces.of(who.name).upload(path, request.stream(), announced)


@router.get("/files/{path:path}", response_class=StreamingResponse, responses={200: {"content": _BYTES}})
async def download_file(path: str, who: Who, service: Serving) -> StreamingResponse:
    """PNG, JPEG, GIF and WebP come with their type. Anything else is an attachment of plain bytes."""
    file = service.workspaces.of(who.name).open(path)
    name = PurePosixPath(path)
    shown = _SHOWN.get(name.suffix.lower())
    headers = {
        "Content-Disposition": f"{'inline' if shown else 'attachment'}; filename*=UTF-8''{quote(name.name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox; frame-ancestors 'none'",
    }
    return StreamingResponse(_chunks(file), headers=headers, media_type=shown or "application/octet-stream")


@router.delete("/files/{path:path}", status_code=204)
async def delete_file(path: str, who: Who, service: Serving) -> None:
    service.workspaces.of(who.name).delete(path)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(MB):
            yield chunk
