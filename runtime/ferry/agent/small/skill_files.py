"""Told to read a skill's template, a small model takes the reader that it knows, which sees only the user's files."""

from collections.abc import Collection, Mapping

from ferry.agent.prompt import active_skills
from ferry.agent.small.work import Work
from ferry.store.events import Call
from ferry.tools.skills.declared_tools import READ_TOOL
from ferry.tools.skills.skill import Skill
from ferry.tools.tool import tool_name

_PATH_ARGUMENT = {"read": "file", "read_text_file": "path"}


def redirected(call: Call, work: Work, skills: Mapping[str, Skill], own_files: Collection[str]) -> Call:
    """The call of the skill's reader, for a file that an active skill has and the user has not."""
    if not (key := _PATH_ARGUMENT.get(work.role(call))):
        return call
    path = str(call.arguments.get(key)).removeprefix("/workspace/")
    for event in active_skills(work.events):
        if (skill := skills.get(event.name)) and path in skill.resources and path not in own_files:
            reader = tool_name("skill", skill.name, READ_TOOL)
            return call.model_copy(update={"tool": reader, "arguments": {"path": path}})
    return call
