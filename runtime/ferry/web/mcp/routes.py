"""The route. It keeps no session: each request is served for the user as they are then, and a restart loses nothing."""

from typing import Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from mcp.extensions.skills.server import Skills
from mcp.server import Server, apply_extensions
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message, Receive, Scope, Send

from ferry.errors import ForbiddenError
from ferry.i18n import t
from ferry.service.client_calls import ClientCalls
from ferry.service.wiring import Service
from ferry.tools.tool import Caller
from ferry.web.auth import Serving, Who
from ferry.web.mcp.skills import OfferedSkills
from ferry.web.mcp.tools import OfferedTools

router = APIRouter()

_INSTRUCTIONS = (
    "These tools run on the site's Ferry server, as the user, and not on this machine. /workspace in their arguments "
    "and results is the user's workspace there. A call that needs approval returns a link: give it to the user, and "
    "once they have decided, make exactly the same call again to get its result."
)


@router.post("/mcp", include_in_schema=False)
async def serve_mcp(request: Request, who: Who, service: Serving) -> Response:
    _refuse_other_sites(request, service)
    # Read here, so that a body past the limits is refused as on any other route.
    return _Exchange(_server(request, service, who), request, await request.body())


def _server(request: Request, service: Service, caller: Caller) -> Server[Any]:
    calls: ClientCalls = request.app.state.client_calls
    tools, skills = OfferedTools(service, calls, caller, request), OfferedSkills(service, caller)
    server: Server[Any] = Server(
        "ferry",
        version=service.settings.bundle.version,
        instructions=_INSTRUCTIONS,
        get_tool_input_schema=tools.schema_of,
        on_list_tools=tools.list_tools,
        on_call_tool=tools.call_tool,
        on_list_prompts=skills.list_prompts,
        on_get_prompt=skills.get_prompt,
    )
    apply_extensions(server, [Skills(get_catalog=skills.catalog)])
    return server


def _refuse_other_sites(request: Request, service: Service) -> None:
    """MCP asks this of every server. `Host` is no guide: a page that rebinds its own name sets that too."""
    origin = request.headers.get("origin", "").lower()
    own = (service.settings.service.public_url or "", request.app.state.address)
    hosts = {"localhost", "127.0.0.1", "::1", *(urlsplit(address).hostname for address in own if address)}
    try:
        foreign = origin.startswith("http") and urlsplit(origin).hostname not in hosts
    except ValueError:
        foreign = True
    if foreign:
        raise ForbiddenError(t("/mcp does not answer a page of another site. Use a client that sends no Origin."))


class _Exchange(Response):
    def __init__(self, server: Server[Any], request: Request, body: bytes) -> None:
        super().__init__()
        # A stream has pings, which keep a proxy from giving up on a long call.
        streamed = "text/event-stream" in request.headers.get("accept", "")
        announced = int(request.headers.get("content-length", 0))
        self._sessions = StreamableHTTPSessionManager(
            server, stateless=True, json_response=not streamed, max_request_body_size=max(len(body), announced) + 1
        )
        self._unread: list[Message] = [{"type": "http.request", "body": body}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_again() -> Message:
            return self._unread.pop() if self._unread else await receive()

        async with self._sessions.run():
            await self._sessions.handle_request(scope, receive_again, send)
