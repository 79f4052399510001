"""Asking a server what it offers, page by page."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from mcp import Client, MCPError
from mcp.types import METHOD_NOT_FOUND, PaginatedResult
from pydantic import BaseModel, ValidationError

from ferry.errors import LimitError
from ferry.i18n import t

MAX_PAGES = 200
LONGEST_INSTRUCTIONS = 4000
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
    instructions: str | None = None  # None in a catalogue of format 1.


async def pages(fetch: Callable[..., Awaitable[Page]]) -> list[Page]:
    found: list[Page] = []
    while len(found) < MAX_PAGES:
        try:
            found.append(await fetch(cursor=found[-1].next_cursor if found else None))
        except MCPError as error:
            # Many servers announce a kind of thing and have no list of it.
            if error.code == METHOD_NOT_FOUND:
                return found
            raise
        if not found[-1].next_cursor:
            return found
    raise LimitError(t("its list has more than {max_pages} pages", max_pages=MAX_PAGES))


async def take_listing(client: Client, server: str, before: Listing | None = None) -> Listing:
    """With `before`, only the tools are asked for again."""
    tools = {
        tool.name: Definition(description=tool.description or tool.title or "", parameters=tool.input_schema)
        for page in await pages(client.list_tools)
        for tool in page.tools
    }
    if before:
        return before.model_copy(update={"tools": tools})
    said = (client.instructions or "").strip()
    return Listing(
        tools=tools,
        prompts=await _prompts(client, server),
        has_resources=await _has_resources(client),
        instructions=said if len(said) <= LONGEST_INSTRUCTIONS else f"{said[:LONGEST_INSTRUCTIONS]} […cut short]",
    )


async def _prompts(client: Client, server: str) -> list[Prompt]:
    found = []
    # A fault in these lists must not cost a server its tools.
    with suppress(MCPError, ValidationError, LimitError):
        for page in await pages(client.list_prompts) if client.server_capabilities.prompts else ():
            for prompt in page.prompts:
                arguments = [
                    PromptArgument(name=each.name, description=each.description or "", required=bool(each.required))
                    for each in prompt.arguments or ()
                ]
                description = prompt.description or ""
                found.append(Prompt(server=server, name=prompt.name, description=description, arguments=arguments))
    return found


async def _has_resources(client: Client) -> bool:
    if client.server_capabilities.resources is not None:
        with suppress(MCPError, ValidationError):
            if (await client.list_resources()).resources:
                return True
        with suppress(MCPError, ValidationError):
            return bool((await client.list_resource_templates()).resource_templates)
    return False
