"""SKILL.md's front matter, as people write it: YAML, or close enough that only one reading makes sense."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ferry.i18n import t
from ferry.tools.skills.skill import Problem, SkillError

SPECIFIED_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
KNOWN_KEYS = (*SPECIFIED_KEYS, "triggers", "version")
MAX_CHARACTERS = 32_768

_KEY = re.compile(r"""["']?([^\W\d][\w.-]*)["']?[ \t]*[:：](.*)""", re.DOTALL)
_HEADING = re.compile(r"#{1,6} \S")
_UNCLOSED = t("the front matter that opens here has no closing `---`. Add that line before the instructions")


@dataclass(frozen=True)
class FrontMatter:
    values: dict[str, Any]
    """Every scalar is a string: `version: 1.10` and `name: no` stay as written."""
    lines: dict[str, int]
    body: str
    body_line: int
    problems: list[Problem]


def parse_front_matter(text: str, file: Path) -> FrontMatter:
    """Split a SKILL.md into its keys and its instructions.

    Raises:
        SkillError: There is no front matter, or it is not closed.
    """
    lines = text.split("\n")
    start = next((number for number, line in enumerate(lines) if line.strip()), 0)
    if lines[start].strip() != "---":
        raise SkillError(
            file, start + 1, t("has no front matter. Start with `---`, `name: …`, `description: …`, `---`.")
        )
    end = next((number for number in range(start + 1, len(lines)) if lines[number].rstrip() == "---"), None)
    if end is None:
        raise SkillError(file, start + 1, f"{_UNCLOSED}.")
    head = textwrap.dedent("\n".join(lines[start + 1 : end])).split("\n")
    if (stray := _start_of_instructions(head)) is not None:
        # The `---` that was found is a rule in the Markdown.
        raise SkillError(
            file,
            start + 1,
            t("{unclosed}, which seem to start at line {start}.", unclosed=_UNCLOSED, start=start + 2 + stray),
        )
    if sum(map(len, head)) > MAX_CHARACTERS:
        raise SkillError(
            file,
            start + 1,
            t("the front matter is over {max_characters:,} characters. Shorten it.", max_characters=MAX_CHARACTERS),
        )

    whole = _mapping("\n".join(head))
    values: dict[str, Any] = {}
    key_lines: dict[str, int] = {}
    problems = []
    for offset, written, source in _entries(head):
        key, line = written.lower(), start + 2 + offset
        value = (whole or _mapping(f"{written}:{source}")).get(written)
        if value is None or (key in ("name", "description") and not isinstance(value, str)):
            value = " ".join(source.split())
            problems.append(
                Problem(
                    file, line, t("`{written}` is not valid YAML, and was read as text. Quote it.", written=written)
                )
            )
        elif key == "description" and source.strip().startswith(f"{value} #"):
            problems.append(
                Problem(file, line, t("what follows ` #` is a comment in YAML. Quote the text to keep it."))
            )
        if key in values:
            problems.append(
                Problem(file, line, t("`{written}` is given twice, and this one is used.", written=written))
            )
        elif key != written and key in KNOWN_KEYS:
            problems.append(Problem(file, line, t("`{written}` was read as `{key}`.", written=written, key=key)))
        values[key], key_lines[key] = value, line
    body = "\n".join(lines[end + 1 :])
    blank_lines = len(body) - len(body.lstrip("\n"))
    return FrontMatter(values, key_lines, body.strip("\n").rstrip(), end + 2 + blank_lines, problems)


def _mapping(source: str) -> dict[str, Any]:
    try:
        value = yaml.load(source + "\n", yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return {}
    return value if isinstance(value, dict) else {}


def _entries(head: list[str]) -> Iterator[tuple[int, str, str]]:
    """Each top-level key: its line in `head`, its name, and the source of its value."""
    starts = [number for number, line in enumerate(head) if _KEY.match(line)]
    for start, end in zip(starts, [*starts[1:], len(head)], strict=False):
        if match := _KEY.match("\n".join(line for line in head[start:end] if not line.startswith("#"))):
            yield start, match[1], match[2] if match[2][:1].isspace() else f" {match[2]}"


def _start_of_instructions(head: list[str]) -> int | None:
    """Where Markdown begins among what should be keys, if it does."""
    known = [number for number, line in enumerate(head) if (key := _KEY.match(line)) and key[1].lower() in KNOWN_KEYS]
    heading = None
    for number in range(known[-1] + 1 if known else len(head), len(head)):
        line, after_gap = head[number], not head[number - 1].strip()
        if _HEADING.match(line):
            heading = number if heading is None else heading
        elif line[:1].strip() and not line.startswith("#"):
            key = _KEY.match(line)
            if key and key[1].isascii() and key[1].islower():
                heading = None  # it was a comment on this key
            elif heading is not None:
                return heading
            elif after_gap and not key:
                return number
    return None
