"""Asking a server what it offers, page by page."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from mcp import Client, MCPError
from mcp.types import METHOD_NOT_FOUND, PaginatedResult
from pydantic import BaseModel

from ferry.errors import LimitError

MAX_PAGES = 200
Page = TypeVar("Page", bound=PaginatedResult)


class Definition(BaseModel, frozen=True):
    """What the model reads of a tool."""

    description: str
    parameters: dict[str, Any]


class PromptArgument(BaseModel, frozen=True):
    name: str
    description: str
    required: bool


class Prompt(BaseModel, frozen=True):
    server: str
    name: str
    description: str
    arguments: list[PromptArgument]


class Listing(BaseModel, frozen=True):
    tools: dict[str, Definition]
    prompts: list[Prompt]
    has_resources: bool


async def pages(fetch: Callable[..., Awaitable[Page]]) -> list[Page]:
    found: list[Page] = []
    while len(found) < MAX_PAGES:
        try:
            found.append(await fetch(cursor=found[-1].next_cursor if found else None))
        except MCPError as error:
            # Many servers announce resources or prompts and have no list of them.
            if error.code == METHOD_NOT_FOUND:
                return found
            raise
        if not found[-1].next_cursor:
            return found
    raise LimitError(f"its list has more than {MAX_PAGES} pages")


async def take_listing(client: Client, server: str) -> Listing:
    offers = client.server_capabilities
    tools = {
        tool.name: Definition(description=tool.description or tool.title or "", parameters=tool.input_schema)
        for page in await pages(client.list_tools)
        for tool in page.tools
    }
    prompts = [
        Prompt(
            server=server,
            name=prompt.name,
            description=prompt.description or "",
            arguments=[
                PromptArgument(name=each.name, description=each.description or "", required=bool(each.required))
                for each in prompt.arguments or ()
            ],
        )
        for page in (await pages(client.list_prompts) if offers.prompts else ())
        for prompt in page.prompts
    ]
    has_resources = offers.resources is not None and (
        any(page.resources for page in await pages(client.list_resources))
        or any(page.resource_templates for page in await pages(client.list_resource_templates))
    )
    return Listing(tools=tools, prompts=prompts, has_resources=has_resources)
