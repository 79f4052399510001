"""The tool that reads a skill's own files, and nothing else."""

from functools import partial
from typing import Any

from ferry.errors import NotFoundError, UsageError
from ferry.i18n import t
from ferry.settings.tools import Grants
from ferry.tools.skills.declared_tools import READ_TOOL, one_of
from ferry.tools.skills.skill import Skill, SkillError
from ferry.tools.skills.text import read_text
from ferry.tools.tool import CallContext, Outcome, Tool, tool_name

PAGE_BYTES = 3900  # With its last line, a page fits the smallest result that the agent takes whole.


def read_tool(skill: Skill, grants: Grants) -> Tool:
    # What it returns is as much the skill's own text as SKILL.md is, whatever the scripts may reach.
    own_text = {"trusted": not skill.outside, "workspace": "none", "network": (), "repeatable": ("*",)}
    return Tool(
        name=tool_name("skill", skill.name, READ_TOOL),
        description=f"Read a reference or template of the {skill.name} skill. It cannot read the user's files.",
        parameters={
            "type": "object",
            "properties": {"path": one_of(skill.resources), "page": {"type": "integer", "minimum": 1}},
            "required": ["path"],
            "additionalProperties": False,
        },
        source=f"skills.{skill.name}",
        local_name=READ_TOOL,
        grants=grants.model_copy(update=own_text),
        run=partial(_read, skill),
        default_permission="allow",
        skill=skill.name,
    )


async def _read(skill: Skill, arguments: dict[str, Any], _: CallContext) -> Outcome:
    path = skill.own_path(arguments["path"], skill.resources)
    file = (skill.folder / path).resolve()
    if not file.is_relative_to(skill.folder.resolve()):
        raise NotFoundError(
            t("{path} is a link to a place outside the {skill} skill, so it is not read.", path=path, skill=skill.name)
        )
    try:
        pages = _pages(read_text(file))
    except SkillError as error:
        raise UsageError(
            t(
                "{path} {message} A script finds it at {mount}/{path}.",
                path=path,
                message=error.problem.message,
                mount=skill.mount,
            )
        ) from None
    page = int(arguments.get("page", 1))
    if page > len(pages):
        raise UsageError(t("{path} ends at page {count}.", path=path, count=len(pages)))
    more = f"\n[Page {page} of {len(pages)}. Read page {page + 1} for more.]" if page < len(pages) else ""
    return Outcome((pages[page - 1] or "[The file is empty.]") + more)


def _pages(text: str) -> list[str]:
    pages, rest = [], text.encode()
    while len(rest) > PAGE_BYTES:
        page = rest[: rest.rfind(b"\n", PAGE_BYTES // 2, PAGE_BYTES) + 1 or PAGE_BYTES].decode(errors="ignore")
        pages.append(page)
        rest = rest[len(page.encode()) :]
    return [*pages, rest.decode()]
