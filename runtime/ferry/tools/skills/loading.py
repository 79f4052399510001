"""Loading one skill from its folder."""

import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from ferry.i18n import Language, t
from ferry.tools.skills.allowed_tools import tool_globs
from ferry.tools.skills.declared_tools import declared_tools
from ferry.tools.skills.front_matter import KNOWN_KEYS, FrontMatter, parse_front_matter
from ferry.tools.skills.programs import interpreter_of
from ferry.tools.skills.skill import Problem, Skill, SkillError
from ferry.tools.skills.text import read_text

MAX_NAME = 64
MAX_DESCRIPTION = 1024

_SPECIFIED_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_LITTER = ("__MACOSX", "__pycache__", "node_modules", "Thumbs.db", "desktop.ini")
_GARBLED = t("is left out, because its name is not UTF-8. Rename it, or add the ZIP that it came from instead.")
_NOT_FOR_THE_MODEL = re.compile(
    r"skill\.md|tools\.ya?ml|evals/.*|(.*/)?requirements\.txt|package(-lock)?\.json|licen[cs]e(\.\w+)?", re.IGNORECASE
)


def is_litter(name: str) -> bool:
    """Whether a file or folder was left by a tool rather than written for the skill."""
    return name.startswith(".") or name in _LITTER


def skill_file(folder: Path) -> Path | None:
    """The folder's SKILL.md, in any letter case."""
    return min((file for file in folder.iterdir() if file.name.lower() == "skill.md" and file.is_file()), default=None)


def files_of(folder: Path) -> list[str]:
    """A skill's files, relative to its folder."""
    found: list[str] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_litter(name)]
        files = (Path(parent, name) for name in names if not is_litter(name))
        found += (str(file.relative_to(folder)) for file in files if file.is_file())
    return sorted(found)


def load_skill(file: Path) -> Skill:
    """Load the skill whose SKILL.md this is.

    Raises:
        SkillError: The skill cannot be used. Lesser faults are in `Skill.problems`.
    """
    head = parse_front_matter(read_text(file), file)
    description = _text(head.values.get("description"))
    if not description:
        message = t("has no `description`. Say what the skill does and when to use it: it is chosen by that.")
        raise SkillError(file, head.lines.get("description", 1), message)
    name = _usable_name(_text(head.values.get("name"))) or _usable_name(file.parent.name) or "skill"
    metadata = _table(head.values.get("metadata"))
    script_tools = declared_tools(file.parent)
    typed = {tool.script for tool in script_tools}
    files = [path for path in files_of(file.parent) if not _NOT_FOR_THE_MODEL.fullmatch(path)]
    garbled = [path for path in files if path != path.encode(errors="replace").decode()]
    files = sorted(set(files) - set(garbled))
    problems = sorted([*head.problems, *_departures(head, file, name)], key=lambda each: each.line or 0)
    problems += (Problem(file.parent / path, None, _GARBLED) for path in garbled)
    programs = {path for path in files if _is_program(file.parent, path)}
    # Beside typed tools, a program that the instructions never mention is a module that those tools import.
    scripts = [path for path in sorted(programs - typed) if not typed or Path(path).name in head.body]
    return Skill(
        name=name,
        description=description,
        body=head.body,
        file=file,
        titles=_by_language(metadata, "title"),
        descriptions=_by_language(metadata, "description"),
        version=_text(head.values.get("version") or metadata.get("version")) or None,
        triggers=_phrases(head.values.get("triggers") or metadata.get("triggers")),
        allowed_tools=tool_globs(_phrases(head.values.get("allowed-tools"))),
        commands=_commands(metadata),
        script_tools=script_tools,
        scripts=tuple(scripts),
        resources=tuple(path for path in files if path not in programs),
        problems=tuple(problems),
    )


def _is_program(folder: Path, path: str) -> bool:
    return not path.startswith(("assets/", "references/", "templates/")) and bool(interpreter_of(folder / path))


def _usable_name(written: str) -> str:
    """The name as written, as far as it can be a folder's name and follow a `/` in a message."""
    name = re.sub(r"[^\w.-]+", "-", written).strip(".-")
    return name.encode()[:200].decode(errors="ignore")


def _text(value: object) -> str:
    # A YAML escape can make half a surrogate pair, which nothing further on could store.
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip() if isinstance(value, str) else ""


def _table(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _by_language(metadata: dict[str, object], key: str) -> dict[str, str]:
    """From keys such as `title-zh`, since the specification allows only text under `metadata`."""
    texts = {language: _text(metadata.get(f"{key}-{language}")) for language in get_args(Language)}
    return {language: text[:MAX_DESCRIPTION] for language, text in texts.items() if text}


def _phrases(value: object) -> tuple[str, ...]:
    """A list, or one line with commas."""
    items = value if isinstance(value, list) else re.split(r"[,，、;；\n](?![^()]*\))", _text(value))
    return tuple(dict.fromkeys(filter(None, map(_text, items))))


def _commands(metadata: dict[str, object]) -> tuple[str, ...]:
    """`requires.bins`, which agents put directly under `metadata` or under their own name."""
    tables = [metadata, *map(_table, metadata.values())]
    return tuple(command for table in tables for command in _phrases(_table(table.get("requires")).get("bins")))


def _departures(head: FrontMatter, file: Path, name: str) -> Iterator[Problem]:
    """Where a skill that loads departs from the Agent Skills specification."""

    def at(key: str, message: str) -> Problem:
        return Problem(file, head.lines.get(key, 1), message)

    if file.name != "SKILL.md":
        yield Problem(file, 1, t("other agents only find this file if it is named SKILL.md."))
    written = _text(head.values.get("name"))
    if not written:
        yield at("name", t("has no `name`, so it is called `{name}`, after its folder.", name=name))
    elif not _SPECIFIED_NAME.fullmatch(written) or len(written) > MAX_NAME:
        called = "" if written == name else t(" It is called `{name}` here.", name=name)
        yield at(
            "name",
            t(
                "a name should be up to {max_name} lower-case letters, digits and single hyphens.{called}",
                max_name=MAX_NAME,
                called=called,
            ),
        )
    elif name != file.parent.name:
        yield at(
            "name",
            t("the name `{name}` should be the same as the folder's, `{parent}`.", name=name, parent=file.parent.name),
        )
    if (length := len(_text(head.values["description"]))) > MAX_DESCRIPTION:
        yield at(
            "description", t("the description has {length:,} characters; it should have at most 1,024.", length=length)
        )
    for key in head.values:
        if key not in KNOWN_KEYS:
            nearest = difflib.get_close_matches(key, KNOWN_KEYS, n=1, cutoff=0.75)
            advice = (
                t("Did you mean `{nearest}`?", nearest=nearest[0])
                if nearest
                else t("Keys of your own belong under `metadata`.")
            )
            yield at(key, t("the unknown key `{key}` is ignored. {advice}", key=key, advice=advice))
    if not head.body:
        yield Problem(file, head.body_line - 1, t("has no instructions after the front matter."))
