"""The settings in force on the target: the bundle's, overridden by `site.toml`, filled from `secrets.env`."""

import json
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from ferry.errors import UsageError
from ferry.i18n import t
from ferry.settings.bundle import Bundle
from ferry.settings.layout import Layout
from ferry.settings.parsing import Read, parse, read_if_there, read_text, read_toml
from ferry.settings.secrets import PLACEHOLDER, Secrets, UnsetError

Data = dict[str, Any]

_NEEDS_REBUILD = (
    *("bundle", "system", "mirrors", "skills.paths", "funcs.paths", "engine.backends", "model.projector"),
    "engine.cuda_architectures",
    *(f"{table}.{key}" for table in ("model", "embedding") for key in ("source", "quantize")),
    *(f"funcs.{key}" for key in ("pypi", "requirements", "wheels")),
    *(f"servers.*.{key}" for key in ("pypi", "requirements", "wheels", "npm", "path", "preset", "lends")),
    *("servers.*.indexer", "servers.*.decoder"),
)
_FILES = (
    ("model", "path"),
    ("model", "projector_path"),
    ("embedding", "path"),
    ("service", "tls_certificate"),
    ("service", "tls_key"),
)


class Settings(Bundle):
    """A server, a skill or the funcs that name an unset secret have `enabled = false`; such an upstream is left out."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    instructions: str = ""
    warnings: tuple[str, ...] = ()
    # Why each of "servers.NAME", "skills.NAME", "funcs" and "upstreams.N" is off for want of a secret.
    unset: dict[str, str] = Field(default_factory=dict)
    secrets: Secrets = Field(default_factory=Secrets, exclude=True, repr=False)


def load_settings(layout: Layout, read: Read = read_if_there) -> Settings:
    """`read` gives the site's own files. Raises: UsageError naming the file, the key and the fix."""
    built = json.loads(read_text(layout.bundle_file))
    site = read_toml(layout.site_file, read)
    warnings = _drop_absent_servers(site, built, layout.site_file)
    _refuse_build_keys(site, layout.site_file)
    data = _merge(built, site)
    # Before filling, so that no message quotes a secret.
    bundle = parse(Bundle, data, layout.site_file)
    warnings += [
        t(
            "servers.{name}.args names a secret, which the process list will show. Pass it through env if you can.",
            name=name,
        )
        for name, server in bundle.servers.items()
        if any(found["default"] is None for argument in server.args for found in PLACEHOLDER.finditer(argument))
    ]

    secrets = Secrets.parse(read(layout.secrets_file) or "")
    warnings += unreadable(secrets, layout.secrets_file)
    unset = _fill(data, secrets, layout.secrets_file)
    for table, key in _FILES:
        if key in data.get(table, {}):
            data[table][key] = str(layout.etc / data[table][key])
    if "instructions" in site.get("agent", {}):
        name = data["agent"]["instructions"]
        if (instructions := read(layout.etc / name) if name else "") is None:
            raise UsageError(t("agent.instructions: {path} is missing.", path=layout.etc / name))
    else:
        instructions = read_text(layout.content / "instructions.md") if bundle.agent.instructions else ""
    extra = {"instructions": instructions.strip(), "warnings": warnings, "unset": unset, "secrets": secrets}
    return parse(Settings, data | extra, layout.site_file)


def unreadable(secrets: Secrets, origin: Path) -> list[str]:
    return [
        t("{origin}: line {line} is not NAME=value. Look for a quote that is not closed.", origin=origin, line=line)
        for line in secrets.unreadable_lines
    ]


def _drop_absent_servers(site: Data, built: Data, origin: Path) -> list[str]:
    servers = site.get("servers")
    if not isinstance(servers, dict):
        return []
    # A remote server needs nothing from the image, so the site may add one.
    absent = [
        name
        for name, server in servers.items()
        if name not in built.get("servers", {}) and not (isinstance(server, dict) and "url" in server)
    ]
    for name in absent:
        del servers[name]
    return [
        t("{origin}: this release has no server {name!r}, so [servers.{name}] is ignored.", origin=origin, name=name)
        for name in absent
    ]


def _refuse_build_keys(site: Data, origin: Path, within: str = "") -> None:
    for name, value in site.items():
        key = within + name
        if any(fnmatchcase(key, pattern) and key.count(".") == pattern.count(".") for pattern in _NEEDS_REBUILD):
            raise UsageError(
                t(
                    "{origin}: {key} changes what the image holds. Set it in bundle.toml and build again.",
                    origin=origin,
                    key=key,
                )
            )
        if isinstance(value, dict):
            _refuse_build_keys(value, origin, f"{key}.")


def _merge(base: Data, over: Data) -> Data:
    merged = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _fill(data: Data, secrets: Secrets, origin: Path) -> dict[str, str]:
    """Fill `data` in place, and return what had to be switched off."""
    missing: dict[str, str] = {}

    def fill(owner: str, table: Data) -> bool:
        try:
            table.update(secrets.fill(table))
        except UnsetError as error:
            missing[owner] = str(error)
        return owner not in missing

    switchable = {
        "funcs": data.get("funcs", {}),
        **{f"servers.{name}": table for name, table in data.get("servers", {}).items()},
        **{f"skills.{name}": table for name, table in data.get("skills", {}).get("settings", {}).items()},
    }
    for owner, table in switchable.items():
        if table.get("enabled", True) and not fill(owner, table):
            table["enabled"] = False
    data["upstreams"] = [each for n, each in enumerate(data.get("upstreams", []), 1) if fill(f"upstreams.{n}", each)]
    data["folders"] = {name: each for name, each in data.get("folders", {}).items() if fill(f"folders.{name}", each)}
    data["notify"] = {name: each for name, each in data.get("notify", {}).items() if fill(f"notify.{name}", each)}
    data["checks"] = [each for n, each in enumerate(data.get("checks", []), 1) if fill(f"checks.{n}", each)]
    for name in ("ldap", "oidc"):
        if data.get(name) and not fill(name, data[name]):
            del data[name]
    for name in ("agent", "service", "model", "embedding"):
        if not fill(name, data.get(name, {})):
            raise UsageError(_not_set(name, t("cannot be used"), missing[name], origin))
    return {owner: _not_set(owner, t("is off"), name, origin) for owner, name in missing.items()}


def _not_set(owner: str, state: str, name: str, origin: Path) -> str:
    facts = {"owner": owner, "state": state, "name": name, "origin": origin}
    return t(
        "{owner} {state} because ${{{name}}} is not set. Add {name}=… to {origin} and run `ferry reload`.", **facts
    )
