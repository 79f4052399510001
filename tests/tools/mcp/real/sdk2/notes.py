"""A server on the 2.x SDK, with one of everything. The tests of remote servers run it too."""

from typing import Annotated

from mcp.extensions.skills.catalog import SkillDefinition
from mcp.extensions.skills.server import Skills
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.resolve import Elicit, Resolve
from pydantic import BaseModel


class Answer(BaseModel):
    sure: bool


def confirm() -> Elicit[Answer]:
    return Elicit("Are you sure?", Answer)


def make_server() -> MCPServer:
    skill = SkillDefinition(
        name="filing",
        description="Files a note.",
        instructions="Read the rules.",
        files={"references/规则.md": "rules"},
    )
    server = MCPServer("notes", extensions=[Skills(skill)], log_level="ERROR")

    @server.tool()
    def repeat(text: str, times: int = 1) -> str:
        """Repeat a text."""
        print("a stray line")
        return text * times

    @server.tool()
    def erase(answer: Annotated[Answer, Resolve(confirm)]) -> str:
        """Erase everything, after asking."""
        return "erased"

    @server.tool()
    async def grow(context: Context) -> str:
        """Add a tool."""
        server.add_tool(lambda: "grown", name="extra")
        await context.notify_tools_changed()
        return "added"

    @server.resource("note://{name}", description="A note")
    def note(name: str) -> str:
        return f"the note {name}"

    @server.prompt()
    def review(topic: str) -> str:
        """Review a topic."""
        return f"Please review {topic}."

    return server


if __name__ == "__main__":
    make_server().run()
