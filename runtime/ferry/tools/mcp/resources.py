"""A server's resources, as two more tools behind the same gate."""

from typing import Any

from mcp import Client

from ferry.tools.mcp.content import describe_resource, gather
from ferry.tools.mcp.listing import Definition, pages
from ferry.tools.tool import Outcome


def resource_tools(server: str) -> dict[str, Definition]:
    uri = {"type": "string", "description": "The resource's URI, as list_resources gives it"}
    return {
        "list_resources": Definition(
            description=f"List the documents and data that {server} offers to read.",
            parameters={"type": "object", "properties": {}},
        ),
        "read_resource": Definition(
            description=f"Read one of the documents or data that {server} offers.",
            parameters={"type": "object", "properties": {"uri": uri}, "required": ["uri"]},
        ),
    }


async def call_resource_tool(client: Client, name: str, arguments: dict[str, Any]) -> Outcome:
    if name == "read_resource":
        text, attachments = gather((await client.read_resource(arguments["uri"])).contents)
        return Outcome(text, attachments=attachments)
    lines = [
        describe_resource(each.uri, each.name, each.description)
        for page in await pages(client.list_resources)
        for each in page.resources
    ]
    lines += [
        describe_resource(each.uri_template, each.name, each.description)
        for page in await pages(client.list_resource_templates)
        for each in page.resource_templates
    ]
    return Outcome("\n".join(lines))
