"""A steered model's task. Ferry does what is mechanical, asks for one step at a time, and checks each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ferry.agent.asking import Asker
from ferry.agent.choosing import Choice, Chooser
from ferry.agent.fitting import Closing
from ferry.agent.small.checking import Doubt, Kind, Work
from ferry.agent.small.everyday import everyday_tools
from ferry.agent.small.naming import absent_files
from ferry.agent.small.opening import Opener
from ferry.i18n import Reader, language_of_text, sentences
from ferry.store.events import AssistantSaid, Call, CallEnded, Delta, UserSaid
from ferry.store.journal import Journal
from ferry.store.workspaces.workspace import WorkspaceFile
from ferry.tools.tool import CallContext
from ferry.turns import in_thread

_MOST_FAILURES = 3
_GIVE_UP = Closing("Make no more calls. In the user's language, say what you have found, and what you could not do.")
_SPENT = ("prompt_tokens", "cached_tokens", "completion_tokens", "seconds")


@dataclass
class Stepper:
    chooser: Chooser
    journal: Journal
    asker: Asker
    choice: Callable[[], Choice]
    context: Callable[[], CallContext]
    _tried: set[Kind] = field(default_factory=set)  # Each kind of doubt is worth one more try.

    async def first_calls(self) -> list[Call]:
        """Those that Ferry makes before the model is asked."""
        await self.choice().begin()
        opener, steered = self._opener(), self.asker.budget.profile.steered
        return await (opener.calls(await self._files()) if steered else opener.search_of_folders())

    async def reply(self, shown: Sequence[str]) -> AssistantSaid:
        journal, work = self.journal, await self._work()
        pointless = await in_thread(journal.user, work.pointless)
        given_up = sum(result.status != "ok" for _, result in work.steps[-_MOST_FAILURES:]) == _MOST_FAILURES
        reply = await self.asker.reply(shown, _GIVE_UP if given_up else Closing("", "auto", pointless))
        guessed = not (work.steps or journal.draft()) and work.is_guess(reply)
        if guessed and (calls := await self._opener().late_calls(await self._files())):
            return reply.model_copy(update={"text": "", "calls": tuple(calls)})
        doubts = await self._doubts(work, reply)
        # What the user has begun to read is not taken back.
        while not (given_up or journal.draft()) and (closing := self._closing_for(doubts, pointless)):
            journal.trace("doubt", {"told": closing.text})
            again = await self.asker.reply(shown, closing)
            reply = again.model_copy(update={key: getattr(reply, key) + getattr(again, key) for key in _SPENT})
            doubts, given_up = await self._doubts(work, reply), closing is _GIVE_UP
        if caveats := sentences(*(doubt.said for doubt in doubts)):
            reader = Reader(language_of_text(journal.of_task(UserSaid)[0].text))
            reply = reply.model_copy(update={"text": f"{reply.text}\n\n{reader.text(caveats)}"})
        if rest := reply.text.removeprefix(journal.draft()):
            journal.show(Delta(text=rest))
        return reply

    def _closing_for(self, doubts: Sequence[Doubt], pointless: frozenset[str]) -> Closing | None:
        for doubt in doubts:
            if doubt.told and doubt.kind not in self._tried:
                self._tried.add(doubt.kind)
                return Closing(doubt.told, doubt.then, doubt.barred | pointless)
        return _GIVE_UP if any(doubt.kind == "repeat" for doubt in doubts) else None

    def _opener(self) -> Opener:
        return Opener(self.chooser, self.journal, self.choice(), self.context())

    async def _doubts(self, work: Work, reply: AssistantSaid) -> list[Doubt]:
        return await in_thread(self.journal.user, lambda: work.doubts(reply))

    async def _work(self) -> Work:
        journal, files = self.journal, await self._files()
        results = {result.call: result for result in journal.of_task(CallEnded)}
        calls = [call for reply in journal.of_task(AssistantSaid) for call in reply.calls if call.id in results]
        steps = [(call, results[call.id]) for call in calls]
        # A file that the task has moved, or read in a site's folder, was there.
        touched = [
            str(call.arguments) for call, result in steps if result.status == "ok" and "query" not in call.arguments
        ]
        request = journal.of_task(UserSaid)[0].text
        absent = await in_thread(journal.user, lambda: absent_files(request, files))
        absent = [name for name in absent if not any(name.rpartition("/")[2] in each for each in touched)]
        everyday = everyday_tools(self.choice().general())
        return Work(list(journal.events), steps, everyday, self.chooser.settings.instructions, absent)

    async def _files(self) -> list[WorkspaceFile]:
        workspace = self.chooser.workspaces.of(self.journal.user)
        return await workspace.run(workspace.files)
