"""`bundle.lock`: every file that the build takes from outside, by version and hash, and never by address."""

import json
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from ferry.errors import UsageError
from ferry.files import write_atomically
from ferry.settings.parsing import parse, read_toml

FORMAT = 1
KINDS = ("debian", "pypi", "npm", "models")


class SectionKey(NamedTuple):
    """Names a section. Each is resolved alone, which is why changing one moves no pin in another."""

    kind: str
    owner: str

    @property
    def is_tool(self) -> bool:
        """Whether only the build uses it."""
        return self.owner.startswith("tools.")

    def __str__(self) -> str:
        return f"{self.owner} ({self.kind})"


class Pin(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    version: str
    # Debian: the path in the archive. PyPI: the file's name. npm: where it is installed. A model: the path in it.
    file: str
    hash: Annotated[str, StringConstraints(pattern=r"^(sha1|sha256|sha512):[0-9a-f]+$")]
    size: int | None = None
    license: str | None = None
    # An npm package that runs a script when it is installed.
    scripts: bool = False

    @field_validator("file")
    @classmethod
    def _stays_inside(cls, file: str) -> str:
        if file.startswith("/") or ".." in file.split("/"):
            raise ValueError("must be a relative path without `..`")
        return file


class LockSection(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    wants: tuple[str, ...]
    pins: tuple[Pin, ...]


Lock = dict[SectionKey, LockSection]


class _Sections(BaseModel):
    debian: dict[str, LockSection] = Field(default_factory=dict)
    pypi: dict[str, LockSection] = Field(default_factory=dict)
    npm: dict[str, LockSection] = Field(default_factory=dict)
    models: dict[str, LockSection] = Field(default_factory=dict)

    def as_lock(self) -> Lock:
        return {SectionKey(kind, owner): section for kind in KINDS for owner, section in getattr(self, kind).items()}


class _LockFile(_Sections):
    format: int
    architecture: str
    # Further architectures, by name. They share the models.
    also: dict[Annotated[str, StringConstraints(pattern=r"^\w+$")], _Sections] = Field(default_factory=dict)


def read_lock(path: Path, architecture: str) -> Lock:
    """The sections that hold for `architecture`: its own, and the models."""
    locks = _read_all(path)
    return locks.get(architecture, {}) | _models(next(iter(locks.values()), {}))


def architectures_in(path: Path) -> list[str]:
    return list(_read_all(path))


def write_lock(path: Path, lock: Lock, architecture: str) -> None:
    """Replace that architecture's sections and the models, and leave every other's as they are."""
    (first, sections), *others = (
        (name, {key: section for key, section in each.items() if key.kind != "models"})
        for name, each in (_read_all(path) | {architecture: lock}).items()
    )
    further = "".join(_render_sections(each, f"also.{name}.") for name, each in others)
    write_atomically(path, render_lock(sections | _models(lock), first) + further)


def render_lock(lock: Lock, architecture: str) -> str:
    lines = ["# Written by `ferry lock`. Keep it with bundle.toml.", f"format = {FORMAT}"]
    return "\n".join([*lines, f"architecture = {_value(architecture)}", _render_sections(lock, "")])


def _models(lock: Lock) -> Lock:
    return {key: section for key, section in lock.items() if key.kind == "models"}


def _read_all(path: Path) -> dict[str, Lock]:
    """By architecture. The first has the models."""
    if not path.exists():
        return {}
    try:
        data = read_toml(path)
        newer = isinstance(data.get("format"), int) and data["format"] > FORMAT
        file = None if newer else parse(_LockFile, data, path)
    except UsageError as error:
        raise UsageError(f"{error}\nRestore the file, or delete it and run `ferry lock`.") from None
    if file is None:
        raise UsageError(f"{path} was written by a newer Ferry. Upgrade Ferry, or delete it and run `ferry lock`.")
    return {file.architecture: file.as_lock()} | {name: each.as_lock() for name, each in file.also.items()}


def _render_sections(lock: Lock, prefix: str) -> str:
    """One pin to a line, so that a diff reads well."""
    lines = []
    for key in sorted(lock, key=lambda key: (KINDS.index(key.kind), key.owner)):
        lines += ["", f"[{prefix}{key.kind}.{_value(key.owner)}]", f"wants = {_value(lock[key].wants)}", "pins = ["]
        for pin in lock[key].pins:
            fields = pin.model_dump(exclude_defaults=True)
            lines.append("  { " + ", ".join(f"{name} = {_value(data)}" for name, data in fields.items()) + " },")
        lines.append("]")
    return "".join(f"{line}\n" for line in lines)


def _value(data: object) -> str:
    """JSON's strings, numbers and arrays are TOML's too."""
    return json.dumps(data, ensure_ascii=False)


def changes(old: Lock, new: Lock) -> list[str]:
    """What moved, a line for each package."""
    lines = []
    for key in sorted({*old, *new}):
        if key not in new:
            lines.append(f"{key}: removed")
        elif key not in old:
            lines.append(f"{key}: added, {len(new[key].pins)} pinned")
        else:
            before, after = _by_name(old[key]), _by_name(new[key])
            for name in sorted({*before, *after}):
                if before.get(name) != after.get(name):
                    lines.append(f"{key}: {name} {_movement(before.get(name), after.get(name))}")
    return lines


def _by_name(section: LockSection) -> dict[str, set[tuple[str, str]]]:
    found: dict[str, set[tuple[str, str]]] = {}
    for pin in section.pins:
        found.setdefault(pin.name, set()).add((pin.version, pin.hash))
    return found


def _movement(before: set[tuple[str, str]] | None, after: set[tuple[str, str]] | None) -> str:
    was, now = (", ".join(sorted({version for version, _ in side or ()})) for side in (before, after))
    if before is None:
        return f"{now} added"
    if after is None:
        return f"{was} removed"
    return f"{was} -> {now}" if was != now else f"{now} has other content"
