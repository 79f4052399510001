"""The site's folders: their indexes, and the files that answers cite."""

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from ferry.errors import NotFoundError
from ferry.i18n import t
from ferry.service.indexes import FolderIndex
from ferry.service.site_files import may_read, open_site_file
from ferry.turns import in_thread
from ferry.web.api.downloads import BYTES, download
from ferry.web.auth import Admin, Reading, Serving, Who

router = APIRouter(tags=["Folders"])


@router.get("/index")
async def list_indexes(admin: Admin, service: Serving, reader: Reading) -> list[FolderIndex]:
    """Each folder with `index = true`."""
    return reader.worded(service.indexes.status())


@router.post("/index")
async def update_indexes(admin: Admin, service: Serving, reader: Reading) -> list[FolderIndex]:
    """Looks for changes now, and tries again the files that could not be read. Returns at once."""
    service.indexes.look_now()
    return reader.worded(service.indexes.status())


@router.get("/folders/{name}/{path:path}", response_class=StreamingResponse, responses={200: {"content": BYTES}})
async def download_site_file(name: str, path: str, who: Who, service: Serving) -> StreamingResponse:
    """For a user whom the documents server lets read it."""
    if not may_read(service, who, name):
        raise NotFoundError(t("There is no folder {name!r} that you may download from.", name=name[:80]))
    file = await in_thread(who.name, lambda: open_site_file(service, name, path))
    service.audit.record(who.name, "download", "ok", detail={"file": f"/folders/{name}/{path}"})
    return download(file, path)
