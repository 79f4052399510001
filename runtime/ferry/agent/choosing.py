"""Which skills and tools one task is given, at its start and when the model asks for more."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ferry.agent import history, own_tools, wording
from ferry.agent.budget import Budget
from ferry.agent.offering import DESCRIPTION_CHARACTERS, standing_skills, standing_tools
from ferry.agent.own_tools import FIND_TOOLS, NO_SKILL, USE_SKILL
from ferry.agent.prompt import active_skills
from ferry.agent.small import narrowing
from ferry.agent.small.everyday import brief_spec, everyday_tools
from ferry.agent.small.examples import examples_for
from ferry.agent.system_prompt import system_prompt
from ferry.errors import LimitError, NotFoundError
from ferry.gateway.chat import ChatRequest, Message, ToolSpec
from ferry.i18n import t
from ferry.matching import Candidate, Match, Matcher
from ferry.settings.load import Settings
from ferry.store.events import AssistantSaid, Noticed, Offered, SkillActivated, SkillLeft, UserSaid
from ferry.store.journal import Journal
from ferry.store.workspaces import Workspaces
from ferry.tools.policy import matching
from ferry.tools.skills.skill import Skill, named_in
from ferry.tools.skills.source import Skills
from ferry.tools.tool import CallContext, Caller, Outcome, Tool
from ferry.tools.toolbox import Toolbox
from ferry.turns import in_thread

SHORT_LIST = 8
FOUND_AT_ONCE = 5
_MOST_ALLOWED_TOOLS = 16
_FILE_NAME = re.compile(r"\w\.[A-Za-z]{2}")


def tool_candidate(tool: Tool) -> Candidate:
    return Candidate(tool.name, (f"{tool.source.rpartition('.')[2]} {tool.local_name}: {tool.description}",))


@dataclass
class Chooser:
    """What the choices of all tasks share."""

    settings: Settings
    toolbox: Toolbox
    skills: Skills
    matcher: Matcher
    workspaces: Workspaces
    personal_tools: Sequence[Tool] = ()  # For a user's memory and schedules.


class Choice:
    """For one user and one model, as things stand now. With no journal it only tells what there is."""

    def __init__(self, chooser: Chooser, caller: Caller, budget: Budget, journal: Journal | None = None) -> None:
        self._shared, self._caller, self._budget, self._profile = chooser, caller, budget, budget.profile
        self._hidden = journal.of_task(UserSaid)[0].without_skills if journal else ()
        if journal:
            self._journal = journal

    def skills(self) -> dict[str, Skill]:
        return {each.name: each for each in self._shared.skills.visible(self._caller) if each.name not in self._hidden}

    def tools(self) -> dict[str, Tool]:
        """All that the gate knows for this task, denied ones too, with the agent's own."""
        return self._tools

    def usable(self) -> dict[str, Tool]:
        return self._usable

    def general(self) -> list[Tool]:
        """The tools that need no skill."""
        return [tool for tool in self.usable().values() if not tool.skill and tool.source != "agent"]

    def runs_freely(self, tool: Tool) -> bool:
        return self._shared.toolbox.ruling(tool, self._caller).permission == "allow"

    def request(self, messages: Sequence[Message], names: Sequence[str]) -> ChatRequest:
        """With those of the named tools that the user has."""
        tools = [self._usable[name] for name in names if name in self._usable]
        if not self._profile.steered:
            return ChatRequest(tuple(messages), tuple(ToolSpec(t.name, t.description, t.parameters) for t in tools))
        # What this request alone has follows the examples, which are then read only once.
        shared = {*self.opening(), *(name for message in messages for name in message.offers)}
        system, first, *rest = messages
        first = replace(first, offers=tuple(tool.name for tool in tools if tool.name not in shared))
        examples = examples_for(everyday_tools(tools), self._profile.context)
        return ChatRequest(
            (system, first, *rest), tuple(map(brief_spec, tools)), examples=examples, parallel_calls=False
        )

    def system_prompt(self, client_instructions: str = "") -> str:
        settings, parts = self._shared.settings, [wording.ROLE, wording.STEP_BY_STEP if self._profile.steered else ""]
        if self._profile.full_prompt:
            tools, listed = list(self.usable().values()), self._standing_skills
            parts += system_prompt(self._caller, tools, settings.folders, listed or {}, more_skills=listed is None)
        own = "\n\n".join(filter(None, [settings.instructions, client_instructions]))
        parts.append(f"# The company's instructions\n{own}" if own and self._profile.full_prompt else own)
        return "\n\n".join(filter(None, parts))

    def opening(self, wanted: Sequence[str] = ()) -> list[str]:
        """The tools that a task starts with. `wanted`, best first, counts where the model is shown only a few."""
        general, profile, most = self.general(), self._profile, self._shared.settings.agent.tools
        if profile.tool_tokens is None:
            names = narrowing.few(general, wanted, most, profile)
            return [FIND_TOOLS, *names] if len(names) < len(general) or len(self.skills()) > SHORT_LIST else names
        names = standing_tools(general, profile.tool_tokens, profile.context, most)
        names += [FIND_TOOLS] if len(names) < len(general) or self._standing_skills is None else []
        personal = [tool.name for tool in self._shared.personal_tools if self._tools[tool.name] is tool]
        return [*names, *personal, *([USE_SKILL] if self.skills() else []), history.SEARCH_HISTORY]

    async def begin(self) -> None:
        """Activate the skill that the request names or clearly means, and make this model's first offer, once."""
        journal, offers = self._journal, self._journal.of_task(Offered)
        if any(offer.view == self._profile.view for offer in offers):
            return
        asked = journal.of_task(UserSaid)[0]
        files = await self._files_meant(asked)
        begun = any([offers, journal.of_task(AssistantSaid), journal.of_task(SkillActivated)])
        listed = [] if begun else await self._choose_skill(asked, files)
        skills = self.skills()
        fresh = [skills[event.name] for event in journal.of_task(SkillActivated) if event.name in skills]
        if self._profile.tool_tokens is not None:
            tools = self.opening()
            reason = t("the everyday tools") if FIND_TOOLS in tools else t("all the tools")
        elif not self._profile.steered and any(skill.allowed_tools or skill.script_tools for skill in fresh):
            tools, reason = [FIND_TOOLS], t("the skill brings its own tools")
        else:
            scarce = FIND_TOOLS in self.opening()
            unopened = [] if self._profile.steered else files
            matches = await narrowing.wanted(asked.text, unopened, self._match_offered) if scarce else []
            tools, reason = self.opening([match.key for match in matches]), narrowing.because(matches)
        carried = [skills[event.name] for event in active_skills(journal.events) if event.name in skills]
        tools += [name for skill in carried for name in self._tools_of(skill)]
        self._record_offer(tools, listed, reason, self._profile.view)

    @cached_property
    def _tools(self) -> dict[str, Tool]:
        visible = self._shared.toolbox.visible(self._caller)
        tools = {name: tool for name, tool in visible.items() if tool.skill not in self._hidden}
        find = own_tools.find_tools(filter(self._is_usable, tools.values()), self._find)
        use = own_tools.use_skill(self._use, can_leave=self._profile.full_prompt)
        # A site may have had a func of such a name first.
        for tool in (own_tools.search_history(self._look_up), *self._shared.personal_tools):
            tools.setdefault(tool.name, tool)
        return tools | {FIND_TOOLS: find, USE_SKILL: use}

    @cached_property
    def _usable(self) -> dict[str, Tool]:
        return {name: tool for name, tool in self._tools.items() if self._is_usable(tool)}

    @cached_property
    def _standing_skills(self) -> dict[str, str] | None:
        return (
            standing_skills(list(self.skills().values()), self._profile.context) if self._profile.full_prompt else None
        )

    def _is_usable(self, tool: Tool) -> bool:
        return self._shared.toolbox.ruling(tool, self._caller).permission != "deny"

    async def _files_meant(self, asked: UserSaid) -> list[str]:
        """Those that are attached, and those of the workspace that the request names."""
        workspace = self._shared.workspaces.of(self._caller.name)
        present = await workspace.run(workspace.files) if _FILE_NAME.search(asked.text) else []
        named = [file.path for file in present if file.path.rpartition("/")[2] in asked.text[:2000]]
        return [*(file.name for file in asked.files), *named]

    async def _choose_skill(self, asked: UserSaid, files: Sequence[str]) -> list[Skill]:
        """Returns the short list for the model, where no skill was activated and it is not told of all."""
        skills = self.skills()
        if named := named_in(asked.text, skills.values()):
            await self._activate(named, t("named by the user"))
            return []
        matches = await self._match_skills(asked.text)
        if files and matches and not matches[0].clear:
            # A file's name may settle what the words leave open, but never outvotes them.
            with_names = await self._match_skills(f"{asked.text} {' '.join(dict.fromkeys(files))}")
            matches = with_names if with_names[0].clear and with_names[0].key == matches[0].key else matches
        self._journal.trace("skills", {"scores": {match.key: round(match.score, 3) for match in matches[:SHORT_LIST]}})
        if matches and matches[0].clear:
            try:
                await self._activate(
                    skills[matches[0].key], t("a clear match ({score:.2f})", score=matches[0].score), guessed=True
                )
            except LimitError as error:
                self._journal.append(Noticed(text=str(error)))
            return []
        if self._standing_skills is not None:
            return []
        if self._profile.steered:
            return [skills[match.key] for match in matches[:1] if match.score >= narrowing.NEARLY_CLEAR]
        # Words alone cannot cross languages, but the model can, so a few skills are all shown.
        show_all = not self._shared.matcher.knows_meaning and len(matches) <= SHORT_LIST
        return [skills[match.key] for match in matches[:SHORT_LIST] if match.related or show_all]

    async def _match_skills(self, text: str) -> list[Match]:
        return await self._shared.matcher.rank(text, [skill.candidate for skill in self.skills().values()])

    async def _match_tools(self, text: str) -> list[Match]:
        matches = await self._shared.matcher.rank(text, [tool_candidate(tool) for tool in self.general()])
        return [match for match in matches if match.related]

    async def _match_offered(self, text: str) -> list[Match]:
        return [match for match in await self._match_tools(text) if self._tools[match.key].offered]

    async def _activate(self, skill: Skill, reason: str, *, guessed: bool = False) -> None:
        body, budget = self._shared.skills.instructions(skill), self._budget
        if (tokens := await budget.count(body)) > budget.skill_tokens:
            raise LimitError(
                t(
                    "The skill {skill} was not loaded: it has {tokens:,} tokens, and a context of {context:,} leaves a "
                    "skill {skill_tokens:,}. Move part of it to references/, or raise the model's context.",
                    skill=skill.name,
                    tokens=tokens,
                    context=budget.profile.context,
                    skill_tokens=budget.skill_tokens,
                )
            )
        self._journal.append(
            SkillActivated(name=skill.name, body=body, reason=reason, outside=skill.outside, guessed=guessed)
        )

    def _tools_of(self, skill: Skill) -> list[str]:
        allowed = [tool.name for tool in self.general() if matching(tool.name, skill.allowed_tools)]
        return [*skill.tool_names, *allowed[: max(2 * (self._shared.settings.agent.tools or 0), _MOST_ALLOWED_TOOLS)]]

    def _record_offer(self, tools: Sequence[str], skills: Sequence[Skill], reason: str, view: str = "") -> None:
        usable = self.usable()
        names = [name for name in dict.fromkeys([*tools, *([USE_SKILL] if skills else [])]) if name in usable]
        listed = {skill.name: skill.description[:DESCRIPTION_CHARACTERS] for skill in skills}
        offer = Offered(tools=tuple(names), skills=listed, reason=reason, view=view)
        if view and self._standing_skills:
            offer = offer.model_copy(update={"skills": self._standing_skills, "in_system_prompt": True})
        self._journal.append(offer)

    async def _find(self, arguments: dict[str, Any], _: CallContext) -> Outcome:
        found = [match.key for match in await self._match_tools(arguments["query"])]
        # What the model has already must not crowd out what it has not.
        had = set(self.opening()) if self._profile.tool_tokens is not None else set()
        new = [name for name in found if name not in had][:FOUND_AT_ONCE]
        skills, ranked = self.skills(), await self._match_skills(arguments["query"])
        listed = [skills[match.key] for match in ranked[:FOUND_AT_ONCE] if match.related]
        self._record_offer(new, listed if self._standing_skills is None else [], t("the model searched"))
        named = [name for place, name in enumerate(found) if name in new or (place < FOUND_AT_ONCE and name in had)]
        doubt = (
            t(" These are only the nearest. If none does the job, tell the user.") if self._profile.full_prompt else ""
        )
        return Outcome(
            t("You can now call: {named}.{doubt}", named=", ".join(named), doubt=doubt)
            if named
            else t("No tool fits. Try English words.")
        )

    async def _use(self, arguments: dict[str, Any], _: CallContext) -> Outcome:
        skills, name = self.skills(), arguments["name"].lstrip("/")
        if name == NO_SKILL and name not in skills:
            self._journal.append(SkillLeft())
            return Outcome(t("No skill applies now. Disregard the instructions of those that were loaded."))
        if name not in skills:
            nearest = difflib.get_close_matches(name, skills, cutoff=0)
            raise NotFoundError(
                t(
                    "There is no skill {name!r}. The nearest are: {nearest}.",
                    name=name,
                    nearest=", ".join(nearest) or t("none"),
                )
            )
        await self._activate(skills[name], t("chosen by the model"))
        self._record_offer(self._tools_of(skills[name]), [], t("the tools of {name}", name=name))
        return Outcome(t("The skill is loaded. Follow it to answer the user."))

    async def _look_up(self, arguments: dict[str, Any], context: CallContext) -> Outcome:
        events = list(self._journal.events)
        query, entry, start = arguments.get("query", ""), arguments.get("entry"), int(arguments.get("start", 0))
        found = await in_thread(
            self._caller.name, lambda: history.look_up(events, context.read_bytes, query, entry, start)
        )
        return Outcome(found)
