"""The caller's workspace. A model or a tool may have written any of it, so none of it is served as active content."""

from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from ferry.service.previews import Preview, Text
from ferry.store.workspaces import FileVersion, Workspace, WorkspaceFile
from ferry.web.api.downloads import BYTES, download
from ferry.web.auth import Serving, Who
from ferry.web.bodies import Body

router = APIRouter(tags=["Workspace"])

RAW_BODY: dict[str, Any] = {"requestBody": {"required": True, "content": BYTES}}

OfVersion = Annotated[str | None, Query(description="From the file's history, a message or a result.")]
AtTime = Annotated[float | None, Query(description="The file as it was at this time.")]


class Restoring(Body, frozen=True):
    version: str


@router.get("/files")
async def list_files(
    who: Who,
    service: Serving,
    deleted: Annotated[bool, Query(description="Instead, those that are deleted and can be had back.")] = False,
) -> list[WorkspaceFile]:
    """Newest first."""
    workspace = service.workspaces.of(who.name)
    return await workspace.run(workspace.deleted_files if deleted else workspace.files)


@router.put("/files/{path:path}", openapi_extra=RAW_BODY)
async def upload_file(path: str, who: Who, service: Serving, request: Request) -> WorkspaceFile:
    """The body is the file's bytes. A file of that name is replaced, and stays in its history."""
    announced = int(request.headers.get("Content-Length", 0))
    return await service.workspaces.of(who.name).upload(path, request.stream(), announced)


@router.get("/files/{path:path}", response_class=StreamingResponse, responses={200: {"content": BYTES}})
async def download_file(
    path: str,
    who: Who,
    service: Serving,
    version: OfVersion = None,
    at: AtTime = None,
) -> StreamingResponse:
    """PNG, JPEG, GIF and WebP come with their type. Anything else is an attachment of plain bytes."""
    return download(await _open(service.workspaces.of(who.name), path, version, at), path)


@router.get("/previews/{path:path}")
async def preview_file(
    path: str,
    who: Who,
    service: Serving,
    version: OfVersion = None,
    at: AtTime = None,
    start: Annotated[int, Query(ge=1, le=1_000_000, description="The first page that is wanted.")] = 1,
) -> Preview:
    """Pictures of up to 8 pages of a Word, Excel, PowerPoint or PDF file. Each sheet is one page."""
    with await _open(service.workspaces.of(who.name), path, version, at) as file:
        return await service.previews.of(who.name, file, path, start)


@router.get("/texts/{path:path}")
async def preview_text(path: str, who: Who, service: Serving, version: OfVersion = None, at: AtTime = None) -> Text:
    """The first 256 KB of a text file that is not Unicode, as the documents server reads it."""
    with await _open(service.workspaces.of(who.name), path, version, at) as file:
        return await service.previews.text(who.name, file)


async def _open(workspace: Workspace, path: str, version: str | None, at: float | None) -> BinaryIO:
    if version or at is not None:
        return await workspace.run(workspace.open_version, path, version or None, at)
    return workspace.open(path)


@router.delete("/files/{path:path}", status_code=204)
async def delete_file(
    path: str,
    who: Who,
    service: Serving,
    response: Response,
    for_good: Annotated[bool, Query(description="Also delete every version, even of a file that is gone.")] = False,
) -> None:
    """A file, or a folder with all in it. The header `X-Ferry-Not-Kept` counts the files that cannot be had back."""
    workspace = service.workspaces.of(who.name)
    response.headers["X-Ferry-Not-Kept"] = str(await workspace.run(workspace.delete, path, for_good=for_good))


@router.get("/versions/{path:path}")
async def list_versions(path: str, who: Who, service: Serving) -> list[FileVersion]:
    """A file's history, newest first. A deleted file has one too."""
    workspace = service.workspaces.of(who.name)
    return await workspace.run(workspace.history, path)


@router.post("/versions/{path:path}")
async def restore_version(path: str, body: Restoring, who: Who, service: Serving) -> WorkspaceFile:
    """Gives the file that content again. What it holds now stays in its history."""
    workspace = service.workspaces.of(who.name)
    return await workspace.run(workspace.restore, path, body.version)


@router.delete("/versions/{path:path}", status_code=204)
async def delete_versions(path: str, who: Who, service: Serving) -> None:
    """Drops the versions of exactly this deleted file. Refused if the file is there again."""
    workspace = service.workspaces.of(who.name)
    await workspace.run(workspace.forget_deleted, path)
