"""The calls that open what a request is about, before the model is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ferry.agent import wording
from ferry.agent.choosing import Choice, Chooser
from ferry.agent.small.everyday import everyday_tools
from ferry.agent.small.looking_up import LONGEST_QUERY, indexed_folders, leads
from ferry.agent.small.naming import hinted_files, named_files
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
        return await self._near([], [], {})

    async def calls(self, files: Sequence[WorkspaceFile]) -> list[Call]:
        """For those of the workspace's files that the request names, or else for what seems to answer it."""
        named = await in_thread(self.journal.user, lambda: named_files(self._asked, files))
        skills = self.choice.skills()
        if active := [skills[each.name] for each in self.journal.of_task(SkillActivated) if each.name in skills]:
            # A skill's own script opens the file.
            return [] if any(skill.script_tools for skill in active) else await self._open(named, whole=True)
        hinted = await in_thread(self.journal.user, lambda: hinted_files(self._asked.text, files, named))
        near = await self._near(named, hinted, {file.path: file for file in files}) if hinted or not named else []
        return [*await self._open(named), *near][:MOST_OPENED]

    @property
    def _asked(self) -> UserSaid:
        return self.journal.of_task(UserSaid)[0]

    async def _near(
        self, named: Sequence[WorkspaceFile], hinted: Sequence[str], files: dict[str, WorkspaceFile]
    ) -> list[Call]:
        places = [str(WORKSPACE)] if files else []
        places += [] if named else indexed_folders(self.chooser.settings, self.context.caller)
        found = await leads(self.chooser, self.journal, self.choice, self.context, places, hinted)
        if found and found[0].place != str(WORKSPACE):
            self.journal.append(Offered(tools=(found[0].search,), reason=t("a file is near the request")))
            arguments = {"query": self._asked.text[:LONGEST_QUERY], "file": found[0].place}
            return [Call(id=new_call_id(), tool=found[0].search, arguments=arguments)]
        wanted = [lead.file for lead in found if lead.file in hinted or (lead is found[0] and not named)]
        calls = await self._open([files[path] for path in wanted[:2] if path in files])
        # A follow-up is near what the conversation holds already.
        made = [(call.tool, call.arguments) for e in self.journal.events if e.type == "assistant" for call in e.calls]
        return [call for call in calls if (call.tool, call.arguments) not in made]

    async def _open(self, files: Sequence[WorkspaceFile], *, whole: bool = False) -> list[Call]:
        tools, calls = everyday_tools(filter(self.choice.runs_freely, self.choice.general())), []
        for file in files[:MOST_OPENED]:
            kind = wording.kind_of(file.path)
            ways: dict[str, dict[str, Any]] = {}
            if kind in ("spreadsheet", "CSV table"):
                ways["query"] = {"file": file.path}
            if file.size > _READ_WHOLE and not whole and await self._asks_for_a_fact():
                ways["search"] = {"query": self._asked.text[:LONGEST_QUERY], "file": file.path}
            if kind != "archive":
                ways["read"] = {"file": file.path}
            if kind in ("text file", "CSV table", "diff"):
                ways["read_text_file"] = {"path": file.path}
            if way := next(filter(tools.__contains__, ways), None):
                calls.append(Call(id=new_call_id(), tool=tools[way].name, arguments=ways[way]))
        return calls

    async def _asks_for_a_fact(self) -> bool:
        return (await self.chooser.matcher.rank(self._asked.text, _NEEDS))[0].key == "fact"
