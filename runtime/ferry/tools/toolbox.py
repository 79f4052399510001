"""Every source's tools, as one user sees them."""

from collections.abc import Sequence

from ferry.settings.load import Settings
from ferry.tools.policy import Ruling, rule
from ferry.tools.tool import Caller, Tool, ToolSource


class Toolbox:
    def __init__(self, settings: Settings, sources: Sequence[ToolSource]) -> None:
        self.sources = sources
        self.apply(settings)

    def apply(self, settings: Settings) -> None:
        self._users = settings.users

    def visible(self, caller: Caller) -> dict[str, Tool]:
        """By name, in a fixed order. Denied tools are among them; those of other groups are not."""
        tools = (tool for source in self.sources for tool in source.tools())
        return {tool.name: tool for tool in tools if caller.belongs(tool.grants.groups)}

    def ruling(self, tool: Tool, caller: Caller) -> Ruling:
        user = self._users.get(caller.name)
        return rule(tool, caller.name, user.allow if user else ())
