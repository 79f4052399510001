"""Which tools a model under test may use with no one watching: those that can change only its own workspace."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ferry.cli.client import Client
from ferry.errors import UsageError
from ferry.i18n import t
from ferry.settings.load import Settings, load_settings
from ferry.settings.tools import Grants, Server, SkillGrants

# A tool's name that is too long keeps this much of its start.
_KEPT_OF_A_NAME = 55


@dataclass(frozen=True)
class Confinement:
    settings: Settings
    allowed: Sequence[str]  # The operator's globs.
    skills: Sequence[str]

    @classmethod
    def of(cls, client: Client, settings: Settings, allowed: Sequence[str]) -> "Confinement":
        """For the user whom `client` acts as.

        Raises:
            UsageError: A tool that reaches outside would run without asking, so that no rejection could stop it.
        """
        skills = [skill["name"] for skill in client.get("/api/skills")]
        confinement = cls(settings, allowed, skills)
        unasked = [tool["name"] for tool in client.get("/api/tools") if tool["permission"] not in ("ask", "deny")]
        if reaching := {name: reason for name in unasked if (reason := confinement.objection(name))}:
            globs = dict.fromkeys(re.sub("(?<=__).*", "*", name) for name in reaching)
            raise UsageError(
                f"The model could use tools without asking that reach past its workspace: "
                f"{'; '.join(dict.fromkeys(reaching.values()))}. Put them under `ask` or `deny` in site.toml, or limit "
                f"them to `groups`, and run `ferry reload`. To let it use them, also those that ask, add: "
                + " ".join(f"--allow {shlex.quote(glob)}" for glob in globs)
            )
        return confinement

    def objection(self, tool: str) -> str | None:
        """Why the tool must not run, or None where it may."""
        if any(fnmatchcase(tool, pattern) for pattern in self.allowed):
            return None
        if not self.settings.service.sandbox:
            return "sandboxes are off"
        return next((reason for owner, grants in self._owners(tool) for reason in self._reach(owner, grants)), None)

    def _owners(self, tool: str) -> list[tuple[str, Grants]]:
        """Every program whose tool it could be. The API names only the tool."""
        of_skills = self.settings.skills.settings
        programs: list[tuple[str, str, Grants]] = [
            *((f"mcp_{name}__", f"servers.{name}", server) for name, server in self.settings.servers.items()),
            *(
                (f"skill_{name}__", f"skills.{name}", of_skills.get(name, SkillGrants()))
                for name in (*self.skills, *of_skills)
            ),
        ]
        owners = [
            (owner, grants)
            for start, owner, grants in programs
            if tool.startswith(re.sub(r"[^A-Za-z0-9_-]", "_", start)[:_KEPT_OF_A_NAME])
        ]
        if not owners and tool.startswith("skill_"):
            # One that was added a moment ago.
            owners.append(("skills", SkillGrants()))
        return owners or [("funcs", self.settings.funcs)]

    def _reach(self, owner: str, grants: Grants) -> Iterator[str]:
        if isinstance(grants, Server) and grants.url:
            yield f"{owner} is a remote server"
        if isinstance(grants, Server) and grants.shared:
            yield f"{owner} is shared with the site's users"
        if grants.network:
            yield f"{owner} has a network"
        for name, folder in self.settings.folders.items():
            # A task's user is in no group.
            if folder.access == "write" and not folder.groups and folder.given_to(owner):
                yield f"{owner} can write in folders.{name}"


def settings_in_force(admin: Client) -> Settings:
    """Raises: UsageError where the service may be running on others than those on the disk."""
    file = admin.layout.site_file
    settings = load_settings(admin.layout)
    in_force = admin.get("/api/status")["settings"]
    if (file if file.exists() else file.parent).stat().st_ctime > in_force["read_at"] or in_force["needs_restart"]:
        raise UsageError(
            t(
                "{file} has changes that Ferry has not applied, so what its tools can reach is not known. Run `ferry "
                "reload`, and restart if it says so.",
                file=file,
            )
        )
    return settings
