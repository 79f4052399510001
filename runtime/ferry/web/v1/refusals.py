"""Errors in OpenAI's shape or another, with the statuses by which clients decide whether to try again."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from ferry.errors import ConflictError, FerryError, ForbiddenError, LimitError, NotFoundError, UsageError
from ferry.gateway.faults import (
    BusyError,
    ModelError,
    PromptTooLongError,
    RejectedError,
    TokensUsedUpError,
    UnavailableError,
)
from ferry.gateway.wire import Json
from ferry.i18n import Reader, t
from ferry.i18n.fields import complaint
from ferry.service.accounts import UnauthorizedError
from ferry.service.throttle import SlowDownError
from ferry.web.auth import reader_of


class TaskFailedError(FerryError):
    """The agent's task failed, perhaps after some of its calls had run."""


class DeadlineError(FerryError):
    """The request took longer than the settings allow."""


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    """Raises: DeadlineError."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise DeadlineError(
            t(
                "The request was stopped after {seconds:g} s. Ask for less, or raise max_seconds under [gateway].",
                seconds=seconds,
            )
        ) from None


_INVALID = "invalid_request_error"
_SHAPES: dict[type[FerryError], tuple[int, str, str | None]] = {
    UnauthorizedError: (401, _INVALID, "invalid_api_key"),
    ForbiddenError: (403, _INVALID, None),
    NotFoundError: (404, _INVALID, "model_not_found"),
    ConflictError: (409, _INVALID, None),
    PromptTooLongError: (400, _INVALID, "context_length_exceeded"),
    UsageError: (400, _INVALID, None),
    LimitError: (400, _INVALID, None),
    RejectedError: (400, _INVALID, None),
    BusyError: (429, "rate_limit_error", "rate_limit_exceeded"),
    SlowDownError: (429, "rate_limit_error", "rate_limit_exceeded"),
    TokensUsedUpError: (429, "insufficient_quota", "insufficient_quota"),
    UnavailableError: (503, "server_error", "model_unavailable"),
    ModelError: (502, "server_error", "model_error"),
    TaskFailedError: (502, "server_error", "task_failed"),
    DeadlineError: (504, "server_error", "timeout"),
    FerryError: (503, "server_error", None),
}


def described(error: FerryError, param: str | None = None) -> tuple[int, Json]:
    status, kind, code = next(shape for family, shape in _SHAPES.items() if isinstance(error, family))
    message = str(error).encode(errors="replace").decode()
    return status, {"error": {"message": message, "type": kind, "param": param, "code": code}}


Describe = Callable[[FerryError, str | None], tuple[int, Json]]


def worded(error: FerryError, request: Request) -> FerryError:
    """With all its detail, which a client's developer needs as much as an admin."""
    error.args = (Reader(reader_of(request).language).text(str(error)),)
    return error


def refusal(error: FerryError, param: str | None = None, describe: Describe = described) -> JSONResponse:
    status, body = describe(error, param)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if isinstance(error, BusyError | SlowDownError | TokensUsedUpError):
        headers["Retry-After"] = str(max(math.ceil(error.retry_after), 1))
    if status in (502, 504) or isinstance(error, TokensUsedUpError):
        # The official clients repeat any 429, and any 5xx, which would run a task's calls again.
        headers["X-Should-Retry"] = "false"
    return JSONResponse(body, status, headers)


def refusing(describe: Describe) -> type[APIRoute]:
    class RefusingRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def handle_or_refuse(request: Request) -> Response:
                try:
                    return await handle(request)
                except FerryError as error:
                    return refusal(worded(error, request), None, describe)
                except RequestValidationError as invalid:
                    wrong, param = _complaint(invalid)
                    return refusal(worded(wrong, request), param, describe)

            return handle_or_refuse

    return RefusingRoute


def _complaint(invalid: RequestValidationError) -> tuple[UsageError, str | None]:
    # Of a union's complaints, the deepest is about the form that the caller meant.
    fault = max(invalid.errors(), key=lambda each: len(each["loc"]))
    steps = [str(step) for step in fault["loc"][1:] if "[" not in str(step)]
    param = ".".join(steps) if fault["type"] != "json_invalid" else ""
    return UsageError(t("{param}: {msg}.", param=param or t("The body"), msg=complaint(fault))), param or None
