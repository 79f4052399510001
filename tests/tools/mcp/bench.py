"""`McpServers` on its own, with real sandboxes."""

import json
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

from ferry.errors import FerryError
from ferry.sandbox.sandboxes import Sandboxes
from ferry.settings.layout import Layout
from ferry.settings.load import load_settings
from ferry.tools.mcp.servers import McpServers
from ferry.tools.tool import CallContext, Caller, Outcome


def puppet(setup="", **keys):
    return {"command": "python3", "args": ["puppet.py", setup], **keys}


def install_puppets(content: Path, servers):
    for name, server in servers.items():
        if "puppet.py" in server.get("args", ()):
            (content / "servers" / name / "src").mkdir(parents=True, exist_ok=True)
            shutil.copy(Path(__file__).with_name("puppet.py"), content / "servers" / name / "src")


def install_in(site, **servers):
    """Make these the only servers of a whole installation."""
    site.built["servers"] = servers
    site.only(*servers)
    install_puppets(site.layout.content, servers)


class Bench:
    def __init__(self, root: Path, folder: Path):
        self.layout = Layout(root, folder / "content", folder / "etc", folder / "var")
        for made in (self.layout.content / "servers", self.layout.etc):
            made.mkdir(parents=True)
        for server in (root / "ferry/servers").glob("*"):
            (self.layout.content / "servers" / server.name).symlink_to(server)
        self.traces, self.skills = [], {}

    @asynccontextmanager
    async def running(self, tables=None, **servers):
        install_puppets(self.layout.content, servers)
        bundle = {"bundle": {"name": "test", "version": "1.0.0"}, "servers": servers, **(tables or {})}
        self.layout.bundle_file.write_text(json.dumps(bundle))
        settings = load_settings(self.layout)
        self.sandboxes = Sandboxes(self.layout, settings)
        self.servers = McpServers(self.layout, settings, self.sandboxes, self._take_skills)
        try:
            await self.servers.start()
            yield self.servers
        finally:
            await self.servers.close()
        assert self.live == 0

    def _take_skills(self, server, folder, groups):
        self.skills[server] = folder

    @property
    def live(self):
        return self.sandboxes.status()["live"]

    @property
    def tools(self):
        return {tool.name: tool for tool in self.servers.tools()}

    def context(self, user="ann", skills=None, **caller):
        (self.layout.workspaces / user).mkdir(parents=True, exist_ok=True)

        def trace(kind, detail):
            self.traces.append({"user": user, "kind": kind, **detail})

        return CallContext(Caller(user, **caller), self.layout.workspaces / user, skills or {}, trace)

    async def call(self, name, arguments=None, **who) -> Outcome:
        assert name in self.tools, self.servers.status()
        tool, context = self.tools[name], self.context(**who)
        try:
            await tool.start(context)
            return await tool.run(arguments or {}, context)
        except FerryError as error:
            return Outcome(str(error), "error")

    async def run(self, code, server="p", **who) -> Outcome:
        """Have a puppet run some Python."""
        return await self.call(f"mcp_{server}__run", {"code": code}, **who)

    async def checks(self, **options):
        return {each.name: each for each in await self.servers.checks(self.context("_check", admin=True), **options)}
