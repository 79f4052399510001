"""Serves the console: the page and modules in `static/`, and the npm packages that the image holds for them."""

import hashlib
import mimetypes
import os
from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.datastructures import Headers
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from ferry.settings.layout import Layout

_STATIC = Path(__file__).parent / "static"
# Python's own table, without the host's mime.types: browsers refuse a module that has the wrong type.
_TYPES = mimetypes.MimeTypes()


def mount(app: FastAPI, layout: Layout) -> None:
    @app.get("/", include_in_schema=False)
    def page(request: Request) -> Response:
        return _respond(_STATIC / "index.html", request.headers)

    app.mount("/console/node_modules", _Assets(directory=layout.content / "console/node_modules", check_dir=False))
    app.mount("/console", _Assets(directory=_STATIC))


class _Assets(StaticFiles):
    def file_response(
        self, full_path: str | os.PathLike[str], stat_result: os.stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        return _respond(Path(full_path), Headers(scope=scope))


def _respond(path: Path, request_headers: Headers) -> Response:
    """Tags a file by its content: every release gives its files the same time, so an upgrade would look unchanged."""
    body = path.read_bytes()
    headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()[:32]}"', "Cache-Control": "no-cache"}
    if headers["ETag"] in request_headers.get("If-None-Match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=_TYPES.guess_type(path.name)[0] or "application/octet-stream")
