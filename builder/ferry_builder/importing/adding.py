"""Appends the servers to `bundle.toml`. What is already there stays byte for byte."""

import hashlib
import re
import shutil
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import tomlkit

from ferry.errors import FerryError, UsageError
from ferry.files import write_atomically
from ferry.settings.bundle import Bundle, load_bundle
from ferry.settings.parsing import parse
from ferry.settings.secrets import CALLER, PLACEHOLDER
from ferry_builder.importing.entries import CannotCrossError, parse_entry, read_servers
from ferry_builder.importing.projects import Places
from ferry_builder.importing.redacting import Redactor
from ferry_builder.importing.translating import Translation, translate


@dataclass(frozen=True)
class Result:
    name: str
    status: Literal["added", "unchanged", "refused"]
    notes: list[str]
    secrets: list[str] = field(default_factory=list)


def import_servers(file: Path, bundle_file: Path) -> list[Result]:
    """Raises: UsageError, where either file as a whole is wrong. Then nothing is written."""
    if not bundle_file.is_file():
        raise UsageError(f"There is no {bundle_file}. Run `ferry init` first, or name the bundle's folder.")
    bundle_file = bundle_file.resolve()
    present = dict.fromkeys(load_bundle(bundle_file).servers, "")
    servers = read_servers(file)
    before = bundle_file.read_bytes().decode()
    project, beside = bundle_file.parent, file.resolve().parent
    places = Places((beside.parent if beside.name in (".vscode", ".cursor") else beside, Path.cwd(), project))
    taken: dict[str, str | None] = dict.fromkeys(found["name"] for found in PLACEHOLDER.finditer(before))
    results, added = [], ""
    for written, raw in servers:
        name = _name(written, present)
        if name in present:
            results.append(
                Result(name, "unchanged", [f"bundle.toml has [servers.{name}]. To replace it, remove it first."])
            )
            continue
        try:
            done = translate(parse_entry(raw), places, Redactor(name, taken), project)
        except (CannotCrossError, FerryError) as error:
            results.append(Result(written, "refused", [str(error)]))
            continue
        _copy_loose_code(done, name, project)
        text = _as_toml(name, done.table)
        present[name], added = written, f"{added}\n{text}"
        secrets = {found["name"] for found in PLACEHOLDER.finditer(text) if found["default"] is None} - {CALLER}
        results.append(
            Result(name, "added", [f'It was named "{written}".'] * (name != written) + done.notes, sorted(secrets))
        )
    if added:
        added = added if before.endswith("\n") else "\n" + added
        after = before + (added.replace("\n", "\r\n") if "\r\n" in before else added)
        try:
            parse(Bundle, tomllib.loads(after.removeprefix("\ufeff")), bundle_file)
        except tomllib.TOMLDecodeError:
            raise UsageError(f"{bundle_file} has `servers` as an inline table. Write each as [servers.NAME].") from None
        write_atomically(bundle_file, after, bundle_file.stat().st_mode & 0o777)
    return results


def _name(written: str, present: dict[str, str]) -> str:
    """A valid name, the same at every import, and not that of another server in this one."""
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", written).strip("-_")[:48]
    if written.isascii() and name and present.get(name, "") in ("", written):
        return name
    return f"{name or 'server'}-{hashlib.sha256(written.encode(errors='replace')).hexdigest()[:4]}"


def _copy_loose_code(done: Translation, name: str, project: Path) -> None:
    """A script that lies in the bundle's folder, or above it, or at home, must not take all of that with it."""
    if "path" not in done.table:
        return
    folder = (project / done.table["path"]).resolve()
    if not project.is_relative_to(folder) and folder != Path.home():
        return
    copy = project / "servers" / name
    copy.mkdir(parents=True, exist_ok=True)
    first = {part for word in done.table.get("args", ())[:2] for part in re.findall(r"^[\w-]+", word)}
    for each in folder.iterdir():
        if each.is_file() and (each.suffix in (".py", ".js", ".mjs", ".cjs") or each.name == "package.json"):
            if not (copy / each.name).exists():
                shutil.copy(each, copy)
        elif each.is_dir() and each.name in first | {"src"} and not copy.is_relative_to(each):
            shutil.copytree(each, copy / each.name, dirs_exist_ok=True)
    done.table["path"] = f"servers/{name}"
    done.notes[:] = [note for note in done.notes if not note.startswith("All of")]
    done.notes.append(f"The scripts in {folder} were copied to servers/{name}. Add any other file that it needs.")


def _as_toml(name: str, table: dict[str, Any]) -> str:
    lines = [f"[servers.{name}]"]
    for key, value in table.items():
        if isinstance(value, dict):
            pairs = (
                f"{tomlkit.key(each).as_string()} = {tomlkit.item(text).as_string()}" for each, text in value.items()
            )
            lines.append(f"{key} = {{ {', '.join(pairs)} }}")
        else:
            lines.append(f"{key} = {tomlkit.item(value).as_string()}")
    return "\n".join(lines) + "\n"
