"""Told to read a skill's template, a small model takes the reader that it knows, which sees only the user's files."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from ferry.agent.prompt import active_skills
from ferry.agent.small.work import Work
from ferry.errors import NotFoundError
from ferry.store.events import Call
from ferry.tools.skills.declared_tools import READ_TOOL
from ferry.tools.skills.skill import Skill
from ferry.tools.tool import tool_name

PATH_ARGUMENT = {"read": "file", "read_text_file": "path"}


def redirected(call: Call, work: Work, skills: Mapping[str, Skill], own_files: Collection[str]) -> Call:
    """The call of the skill's reader, for a file that an active skill has and the user has not."""
    if not (key := PATH_ARGUMENT.get(work.role(call))):
        return call
    given = str(call.arguments.get(key)).removeprefix("/workspace/").removeprefix("./")
    for event in active_skills(work.events):
        if (skill := skills.get(event.name)) and given not in own_files:
            with suppress(NotFoundError):
                path, reader = skill.own_path(given, skill.resources), tool_name("skill", skill.name, READ_TOOL)
                return call.model_copy(update={"tool": reader, "arguments": {"path": path}})
    return call
