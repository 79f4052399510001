"""`bundle.toml` as a whole."""

from pathlib import Path

from pydantic import Field

from ferry.settings.agent import AgentSettings, GroupSettings, UserSettings
from ferry.settings.build import Identity, Mirrors, System
from ferry.settings.checks import Check
from ferry.settings.directory import LdapSettings, OidcSettings
from ferry.settings.gateway import EngineSettings, GatewaySettings, Model, Upstream, Weights
from ferry.settings.notify import NotifySettings
from ferry.settings.parsing import parse, read_toml
from ferry.settings.service import ServiceSettings
from ferry.settings.table import Name, Table
from ferry.settings.tools import Folder, FuncsSettings, Server, SkillsSettings


class Bundle(Table):
    bundle: Identity
    agent: AgentSettings = Field(default_factory=AgentSettings)
    system: System = Field(default_factory=System)
    mirrors: Mirrors = Field(default_factory=Mirrors)
    engine: EngineSettings = Field(default_factory=EngineSettings)
    model: Model | None = None
    embedding: Weights | None = None
    upstreams: tuple[Upstream, ...] = ()
    gateway: GatewaySettings = Field(default_factory=GatewaySettings)
    service: ServiceSettings = Field(default_factory=ServiceSettings)
    skills: SkillsSettings = Field(default_factory=SkillsSettings)
    funcs: FuncsSettings = Field(default_factory=FuncsSettings)
    servers: dict[Name, Server] = Field(default_factory=dict)
    folders: dict[Name, Folder] = Field(default_factory=dict)
    users: dict[str, UserSettings] = Field(default_factory=dict)
    groups: dict[str, GroupSettings] = Field(default_factory=dict)
    ldap: LdapSettings | None = None
    oidc: OidcSettings | None = None
    notify: NotifySettings = Field(default_factory=NotifySettings)
    checks: tuple[Check, ...] = ()

    def for_image(self) -> str:
        """The text of the image's `bundle.json`. Mirrors stay behind: their addresses may hold passwords."""
        return self.model_dump_json(exclude={"mirrors"}, exclude_unset=True, indent=1)


def load_bundle(path: Path) -> Bundle:
    """Raises: UsageError naming the file, the key and the fix."""
    return parse(Bundle, read_toml(path), path)
