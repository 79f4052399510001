"""The calls that open what a request is about, before the model is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ferry.agent import wording
from ferry.agent.choosing import Choice, Chooser
from ferry.agent.small import cues
from ferry.agent.small.everyday import everyday_tools
from ferry.agent.small.figures import figures_in
from ferry.agent.small.looking_up import LONGEST_QUERY, indexed_folders, leads
from ferry.agent.small.naming import absent_files, hinted_files, named_files, without_name
from ferry.i18n import t
from ferry.matching import Candidate
from ferry.sandbox.spec import WORKSPACE
from ferry.store.events import Call, Offered, SkillActivated, UserSaid, new_call_id
from ferry.store.journal import Journal
from ferry.store.workspaces.workspace import WorkspaceFile
from ferry.tools.tool import CallContext
from ferry.turns import in_thread

MOST_OPENED = 3
_READ_WHOLE = 2000  # Bytes. Of a longer file, a question needs only some passages.
_NEEDS = (
    Candidate("whole", ("Summarise this document.", "Translate the file.", "What is it about?", "总结一下这份文件")),
    Candidate("fact", ("How much does it cost?", "Who is responsible?", "When is it due?", "规定是多少天？")),
)


def _essence(call: Call) -> tuple[str, dict[str, Any]]:
    return call.tool, call.arguments | {"about": ""}


@dataclass(frozen=True)
class Opener:
    chooser: Chooser
    journal: Journal
    choice: Choice
    context: CallContext

    async def search_of_folders(self) -> list[Call]:
        """For a model that opens files by itself, but would not search an indexed folder."""
        if self._asked.files or self.journal.of_task(SkillActivated):
            return []
        return await self._near([], [], [])

    async def calls(self, files: Sequence[WorkspaceFile]) -> list[Call]:
        """For those of the workspace's files that the request names, or else for what seems to answer it."""
        named = await in_thread(self.journal.user, lambda: named_files(self._asked, files))
        skills = self.choice.skills()
        if active := [skills[each.name] for each in self.journal.of_task(SkillActivated) if each.name in skills]:
            # A skill's own script opens the file.
            return [] if any(skill.script_tools for skill in active) else await self._open(named, whole=True)
        hinted = await in_thread(self.journal.user, lambda: hinted_files(self._asked.text, files, named))
        wanted = hinted or not (named or self._has_own_figures or self._brings_its_text or self._names_others(files))
        near = await self._near(named, hinted, files) if wanted else []
        return [*await self._open(named), *near][:MOST_OPENED]

    async def late_calls(self, files: Sequence[WorkspaceFile]) -> list[Call]:
        """For a request that seemed to hold all that it needs, once the model has shown that it does not."""
        if not self._has_own_figures or self.journal.of_task(SkillActivated) or self._brings_its_text:
            return []
        return await self._near([], [], files)

    def _names_others(self, files: Sequence[WorkspaceFile]) -> bool:
        """Whether it names a file that is not there, for which a near one must not stand in."""
        return bool(absent_files(self._asked.text, [file.path for file in files]))

    @property
    def _has_own_figures(self) -> bool:
        return len(figures_in(self._asked.text[:LONGEST_QUERY])) > 1

    @property
    def _brings_its_text(self) -> bool:
        return bool(cues.REWORDING.search(self._asked.text[:LONGEST_QUERY]))

    @property
    def _asked(self) -> UserSaid:
        return self.journal.of_task(UserSaid)[0]

    async def _near(
        self, named: Sequence[WorkspaceFile], hinted: Sequence[str], files: Sequence[WorkspaceFile]
    ) -> list[Call]:
        places = [str(WORKSPACE)] if files else []
        places += [] if named else indexed_folders(self.chooser.settings, self.context.caller)
        found = await leads(self.chooser, self.journal, self.choice, self.context, places, hinted)
        if found and found[0].place != str(WORKSPACE):
            self.journal.append(Offered(tools=(found[0].search,), reason=t("a file is near the request")))
            arguments = {"query": self._asked.text[:LONGEST_QUERY], "file": found[0].place}
            return [Call(id=new_call_id(), tool=found[0].search, arguments=arguments)]
        wanted = [lead.file for lead in found if lead.file in hinted or (lead is found[0] and not named)]
        calls = await self._open([file for path in wanted[:2] for file in files if file.path == path])
        # A follow-up is near what the conversation holds already.
        made = [_essence(call) for event in self.journal.events if event.type == "assistant" for call in event.calls]
        return [call for call in calls if _essence(call) not in made]

    async def _open(self, files: Sequence[WorkspaceFile], *, whole: bool = False) -> list[Call]:
        tools, calls = everyday_tools(filter(self.choice.runs_freely, self.choice.general())), []
        for file in files[:MOST_OPENED]:
            kind = wording.kind_of(file.path)
            ways: dict[str, dict[str, Any]] = {}
            about = without_name(self._asked.text[:LONGEST_QUERY], file)
            if kind in ("spreadsheet", "CSV table") and "query" in tools:
                # A bundle has its own copy of the server, which may be older.
                finds_rows = "about" in tools["query"].parameters["properties"]
                ways["query"] = {"file": file.path} | ({"about": about} if finds_rows else {})
            if file.size > _READ_WHOLE and not whole and await self._asks_for_a_fact():
                ways["search"] = {"query": about, "file": file.path}
            if kind != "archive":
                ways["read"] = {"file": file.path}
            if kind in ("text file", "CSV table", "diff"):
                ways["read_text_file"] = {"path": file.path}
            if way := next(filter(tools.__contains__, ways), None):
                calls.append(Call(id=new_call_id(), tool=tools[way].name, arguments=ways[way]))
        return calls

    async def _asks_for_a_fact(self) -> bool:
        return (await self.chooser.matcher.rank(self._asked.text, _NEEDS))[0].key == "fact"
