"""What `ferry inspect` shows. All of it is read from the signed manifest."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from ferry.cli.output import harmless, table
from ferry.errors import FerryError
from ferry.i18n import t
from ferry.release.format.archive import ReleaseFile, UpdateBase
from ferry.release.format.manifest import Manifest
from ferry.release.format.signatures import fingerprint
from ferry.release.wording import size
from ferry.settings.bundle import Bundle
from ferry.settings.tools import Grants, Server, SkillGrants
from ferry.tools.mcp import browser

_LISTS = ("allow", "guard", "ask", "deny")


def describe(file: ReleaseFile) -> dict[str, Any]:
    manifest = file.manifest
    try:
        bundle = Bundle.model_validate(manifest.bundle)
    except ValidationError:
        raise FerryError(
            t(
                "{path} has settings that this Ferry does not know. Inspect it with the Ferry that built it, or read "
                "its manifest.json.",
                path=file.path,
            )
        ) from None
    weights = {"chat": bundle.model, "embedding": bundle.embedding}
    models = {role: each.source or each.path for role, each in weights.items() if each}
    if bundle.model and bundle.model.projector:
        models["projector"] = bundle.model.projector
    return {
        "name": manifest.name,
        "version": manifest.version,
        "architecture": manifest.architecture,
        "release": file.release,
        "format": manifest.format,
        "key": fingerprint(file.signer.key),
        "parts": [
            {"name": part.name, "size": part.size, "unpacked": part.unpacked, "carried": part in file.parts}
            for part in manifest.parts
        ],
        "models": models,
        "upstreams": [{"url": each.url, "model": each.model} for each in bundle.upstreams],
        "listens": f"{bundle.service.host}:{bundle.service.port}",
        "sandbox": bundle.service.sandbox,
        "servers": {name: _server(server) for name, server in bundle.servers.items()},
        "skills": {name: _skill(bundle.skills.settings.get(name, SkillGrants())) for name in manifest.skills},
        "funcs": _grants(bundle.funcs, "ask"),
        "folders": {name: folder.model_dump() for name, folder in bundle.folders.items()},
        "users": {name: user.model_dump() for name, user in bundle.users.items()},
        "update": _update(file.base, manifest) if file.base else None,
    }


def _grants(grants: Grants, otherwise: str) -> dict[str, Any]:
    shown = grants.model_dump(include={*_LISTS, "enabled", "network", "workspace", "undoable", "trusted", "groups"})
    return {**shown, "otherwise": otherwise}


def _server(server: Server) -> dict[str, Any]:
    origin = server.url or server.preset or " ".join([server.command or "", *server.args])
    if server.preset:
        return {"runs": origin, **_grants(browser.expand(server, confined=True), "guard, or allow if it only reads")}
    return {"runs": origin, **_grants(server, "ask")}


def _skill(grants: Grants) -> dict[str, Any]:
    if grants.network or (grants.workspace == "write" and not grants.undoable):
        return _grants(grants, "ask" if grants.network else "guard")
    return _grants(grants.with_place_to_write(), "allow")


def _update(base: UpdateBase, manifest: Manifest) -> dict[str, Any]:
    names = {part.name for part in manifest.parts}
    new = {part.name for part in manifest.parts if part.id in base.carried}
    before, after = dict(_flat(base.bundle)), dict(_flat(manifest.bundle))
    return {
        "needs": base.release,
        "needs_version": base.version,
        "added": sorted(new - set(base.replaced)),
        "changed": sorted(names & set(base.replaced)),
        "removed": sorted(set(base.replaced) - names),
        "settings": [
            {"key": key, "old": before.get(key), "new": after.get(key)}
            for key in sorted(before | after)
            if before.get(key) != after.get(key)
        ],
    }


def _flat(settings: dict[str, Any], within: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        yield from _flat(value, f"{within}{key}.") if isinstance(value, dict) else [(within + key, value)]


def print_description(about: dict[str, Any]) -> None:
    print(f"{about['name']} {about['version']} for {about['architecture']} (release {about['release']})")
    print(f"Signed by {about['key']}\n")
    update = about["update"]
    if update:
        print(harmless("\n".join(_update_lines(update))) + "\n")
    rows = [(p["name"], size(p["size"]), size(p["unpacked"]), "yes" if p["carried"] else "no") for p in about["parts"]]
    table(("PART", "PACKED", "UNPACKED", "IN THIS FILE"), rows)
    print(harmless("\n".join(["", *_content_lines(about)])))


def _update_lines(update: dict[str, Any]) -> Iterator[str]:
    yield f"An update of version {update['needs_version']} (release {update['needs']})"
    for kind in ("added", "changed", "removed"):
        if update[kind]:
            yield f"  parts {kind}: {', '.join(update[kind])}"
    for change in update["settings"]:
        old, new = (json.dumps(change[side], ensure_ascii=False).replace("null", "unset") for side in ("old", "new"))
        yield f"  {change['key']}: {old} -> {new}"


def _content_lines(about: dict[str, Any]) -> Iterator[str]:
    yield f"listens on {about['listens']}, sandboxes {'on' if about['sandbox'] else 'OFF'}"
    yield from (f"{role} model: {source}" for role, source in about["models"].items())
    yield from (f"upstream: {each['model']} at {each['url']}" for each in about["upstreams"])
    for name, folder in about["folders"].items():
        yield f"folder {name}: {folder['path']} ({folder['access']}) to {', '.join(folder['to'])}"
    yield from (
        f"user {name} is never asked about: {', '.join(user['allow'])}" for name, user in about["users"].items()
    )
    owners = {f"server {name} ({each['runs']})": each for name, each in about["servers"].items()}
    owners |= {f"skill {name}": each for name, each in about["skills"].items()} | {"funcs": about["funcs"]}
    for owner, grants in owners.items():
        yield f"\n{owner}" + ("" if grants["enabled"] else ", switched off")
        workspace = grants["workspace"] + ", undoable" * grants["undoable"]
        yield f"  network: {', '.join(grants['network']) or 'none'}; workspace: {workspace}"
        yield from (f"  {name}: {', '.join(grants[name])}" for name in (*_LISTS, "groups") if grants[name])
        yield f"  tools on no list: {grants['otherwise']}" + ("; results are trusted" if grants["trusted"] else "")
