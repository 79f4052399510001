"""All the routes, as one application."""

from fastapi import FastAPI
from fastapi.responses import RedirectResponse

from ferry.service.client_calls import ClientCalls
from ferry.service.status import Contacts
from ferry.service.wiring import Service
from ferry.web import anthropic, console, mcp, openai
from ferry.web.api import (
    approvals,
    audit,
    catalogue,
    conversations,
    files,
    folders,
    health,
    people,
    personal,
    ratings,
    schedules,
    session,
    skills,
    usage,
)
from ferry.web.errors import DOCUMENTED, handle_errors
from ferry.web.metrics import MeasureRequests, registry_of

_DESCRIPTION = """\
Send `Authorization: Bearer KEY`, with a key from `ferry key add USER`.
A request that changes something and has no key must carry `X-Requested-With: ferry`.
Errors, reasons and notices follow `Accept-Language`: Chinese or English.
Times are seconds since 1970, but for the audit log's, which are ISO 8601.
"""


def create_app(service: Service, address: str, operator_token: str) -> FastAPI:
    """`address` is the console's, for links that are asked for over the socket."""
    app = FastAPI(
        title="Ferry",
        description=_DESCRIPTION,
        version=service.settings.bundle.version,
        openapi_url="/api/openapi.json",
        # FastAPI's own pages load their scripts from the internet. The console draws ours.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    app.state.address = address
    app.state.token = operator_token.encode()
    app.state.client_calls = ClientCalls(service.conversations, service.tasks, service.store, service.toolbox)
    app.state.contacts = Contacts(service)
    app.state.metrics = registry_of(service)
    app.add_middleware(MeasureRequests, registry=app.state.metrics)
    handle_errors(app)

    for routes in (
        conversations,
        approvals,
        ratings,
        files,
        folders,
        catalogue,
        skills,
        schedules,
        personal,
        session,
        people,
        audit,
        usage,
    ):
        app.include_router(routes.router, prefix="/api")
    app.include_router(health.router)
    app.include_router(openai.router)
    app.include_router(anthropic.router)
    app.include_router(mcp.router)

    @app.get("/api/docs", include_in_schema=False)
    async def documentation() -> RedirectResponse:
        return RedirectResponse("../#/api")

    console.mount(app, service.layout)
    return app
