"""The models, tools and MCP prompts that the caller has."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from ferry.gateway.choice import ModelChoice
from ferry.settings.tools import Permission
from ferry.tools.tool import CallContext
from ferry.web.auth import Admin, Reading, Serving, Who
from ferry.web.bodies import Body

router = APIRouter(tags=["Tools and skills"])
OfAllGroups = Annotated[bool, Query(alias="all", description="For an admin: also those that they cannot use.")]


class ListedTool(BaseModel):
    name: str
    description: str
    parameters: dict[str, Any]
    permission: Permission
    source: str = Field(description="The setting that the permission comes from.")
    changed: bool = Field(description="It differs from its server's catalogue, and asks until that is accepted.")
    groups: tuple[str, ...] = Field(description="That it is limited to.")


class PromptArgument(BaseModel, from_attributes=True):
    name: str
    description: str | None = None
    required: bool | None = None


class ListedPrompt(BaseModel, from_attributes=True):
    server: str
    name: str
    description: str | None
    arguments: list[PromptArgument]


class PromptArguments(Body, frozen=True):
    arguments: dict[str, str] = Field(default_factory=dict)


class PromptText(BaseModel):
    text: str


class Accepted(BaseModel):
    tools: list[str]


@router.get("/models")
async def list_chosen_models(who: Who, service: Serving) -> list[str]:
    """The names that the caller may choose from. The first is `default`."""
    return service.gateway.names(ModelChoice(belongs=who.belongs))


@router.get("/tools")
async def list_tools(
    who: Who, service: Serving, reader: Reading, of_all_groups: OfAllGroups = False
) -> list[ListedTool]:
    """With the permission that each has for the caller. Denied tools are listed too."""
    tools = service.toolbox.visible(replace(who, every_group=True) if of_all_groups and who.admin else who)
    rulings = ((tool, service.toolbox.ruling(tool, who)) for tool in tools.values())
    return [
        ListedTool(
            name=tool.name,
            description=tool.description,
            parameters=tool.parameters,
            permission=ruling.permission,
            source=reader.text(ruling.setting),
            changed=tool.changed,
            groups=tool.grants.groups,
        )
        for tool, ruling in rulings
    ]


@router.post("/servers/{server}/accept")
async def accept_changed_tools(server: str, admin: Admin, service: Serving) -> Accepted:
    """Takes the server's tools, as they now are, for its catalogue."""
    tools = await service.servers.accept(server)
    service.audit.record(admin.name, "tools.accept", "ok", detail={"server": server, "tools": tools})
    return Accepted(tools=tools)


@router.get("/prompts")
async def list_prompts(who: Who, service: Serving) -> list[ListedPrompt]:
    return [ListedPrompt.model_validate(prompt) for prompt in service.servers.prompts(who)]


@router.post("/prompts/{server}/{name:path}")
async def fill_prompt(server: str, name: str, body: PromptArguments, who: Who, service: Serving) -> PromptText:
    """The text of an MCP prompt, for the user to read and send."""
    context = CallContext(who, service.workspaces.of(who.name).folder)
    text = await service.servers.get_prompt(server, name, body.arguments, context)
    return PromptText(text=service.settings.secrets.mask(text))
