"""Every refusal has one shape, which OpenAI's clients read too."""

import math
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ferry.errors import ConflictError, FerryError, ForbiddenError, LimitError, NotFoundError, UsageError, unexpected
from ferry.gateway.faults import BusyError
from ferry.i18n import joined, t
from ferry.i18n.fields import complaint
from ferry.service.accounts import UnauthorizedError
from ferry.service.throttle import SlowDownError
from ferry.web.auth import reader_of

_KINDS = {
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    409: "conflict",
    413: "limit",
    429: "slow_down",
}
_FRAMEWORKS: dict[str, str] = {each: each for each in (t("Not Found"), t("Method Not Allowed"))}
_STATUSES = {
    UsageError: 400,
    UnauthorizedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    LimitError: 413,
    SlowDownError: 429,
    BusyError: 429,
    FerryError: 503,
}


class Problem(BaseModel):
    type: str = Field(description=f"usage, {', '.join(_KINDS.values())} or failed. Under /v1, also OpenAI's own.")
    message: str


class Refusal(BaseModel):
    error: Problem


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "Refused. The message says why, and what to do."},
    503: {"model": Refusal, "description": "Something that the request needs has failed."},
}


def refusal(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    message = reader_of(request).text(message).encode(errors="replace").decode()
    kind = _KINDS.get(status, "usage" if status < 500 else "failed")
    return JSONResponse(Refusal(error=Problem(type=kind, message=message)).model_dump(), status, headers)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(FerryError)
    async def expected(request: Request, error: FerryError) -> JSONResponse:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        if isinstance(error, SlowDownError | BusyError):
            headers["Retry-After"] = str(math.ceil(error.retry_after))
        return refusal(request, status, app.state.service.settings.secrets.mask(str(error)), headers)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        # The input itself is left out: it may be a password.
        faults = (
            f"{'.'.join(map(str, each['loc'][1:] or each['loc']))}: " + complaint(each) for each in error.errors()[:5]
        )
        return refusal(request, 422, joined("; ", faults))

    @app.exception_handler(HTTPException)
    async def from_framework(request: Request, error: HTTPException) -> JSONResponse:
        return refusal(request, error.status_code, _FRAMEWORKS.get(error.detail, error.detail), error.headers)

    @app.exception_handler(ClientDisconnect)
    async def hung_up(request: Request, error: ClientDisconnect) -> JSONResponse:
        return refusal(request, 400, t("The request was cut short."))

    @app.exception_handler(Exception)
    async def crashed(request: Request, error: Exception) -> JSONResponse:
        return refusal(request, 500, unexpected(error))
