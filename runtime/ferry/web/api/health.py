"""How the service is doing."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from ferry.i18n.fields import MessageText
from ferry.service.checks import run_checks
from ferry.service.reloading import Reloaded
from ferry.service.status import status_of
from ferry.settings.checks import CheckResult
from ferry.web.auth import Admin, Operator, Reading, Serving, Who
from ferry.web.bodies import Body
from ferry.web.links import console_address
from ferry.web.metrics import UsageFigures

router = APIRouter(tags=["Health"])


class Alive(BaseModel):
    alive: bool = True


class Ready(BaseModel):
    ready: bool


class Status(Ready, extra="allow"):
    """An admin also gets `uptime`, `tasks`, `gateway`, `servers`, `sandbox`, `settings` and `warnings`."""

    bundle: str
    version: str
    console: str
    faults: list[str] = Field(description="A full disk, or a damaged database.")


class TitledResult(CheckResult, frozen=True):
    label: MessageText = Field(description="Its name in the reader's language.")


class Checks(Body, frozen=True):
    local_only: bool = Field(default=False, description="Skip what asks a model or needs the site.")
    rehearsal: bool = Field(default=False, description="Skip what needs the site.")


class SiteFiles(Body, frozen=True):
    files: dict[str, str | None]
    authorities: str


@router.get("/healthz")
async def alive() -> Alive:
    return Alive()


@router.get("/readyz", responses={503: {"model": Ready, "description": "The model is loading, or storing fails."}})
async def ready(service: Serving, response: Response) -> Ready:
    response.status_code = 200 if service.ready else 503
    return Ready(ready=service.ready)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(who: Who, service: Serving, request: Request) -> Response:
    """In Prometheus's text format. An admin also gets the usage of each user, group and model."""
    text = generate_latest(request.app.state.metrics)
    if who.admin:
        text += generate_latest(UsageFigures(service.usage))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/api/status")
async def status(
    who: Who,
    service: Serving,
    request: Request,
    reader: Reading,
    contact: Annotated[bool, Query(description="For an admin: first try the upstreams and servers at a URL.")] = False,
) -> Status:
    if contact and who.admin:
        await request.app.state.contacts.renew(who)
    facts: dict[str, Any] = reader.worded(status_of(service)) | {"console": console_address(request)}
    return Status.model_validate(facts if who.admin else {name: facts[name] for name in Status.model_fields})


@router.post("/api/checks")
async def check(admin: Admin, service: Serving, reader: Reading, body: Checks | None = None) -> list[TitledResult]:
    """Runs the checks, as `ferry doctor` does."""
    results = await run_checks(service, **dict(body or Checks()))
    return [reader.worded(TitledResult(**dict(each), label=each.title)) for each in results]


@router.post("/api/reload", include_in_schema=False)
async def reload(body: SiteFiles, operator: Operator, service: Serving, reader: Reading) -> Reloaded:
    # A command that is interrupted must not leave the funcs half started.
    return reader.worded(await asyncio.shield(service.reloader.reload(operator.name, body.files, body.authorities)))


@router.post("/api/drain", status_code=204, include_in_schema=False)
async def drain(operator: Operator, service: Serving) -> None:
    await service.drain()
