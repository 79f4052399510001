"""A steered model's task. Ferry does what is mechanical, asks for one step at a time, and checks each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ferry.agent.asking import Asker
from ferry.agent.choosing import Choice, Chooser
from ferry.agent.fitting import Closing
from ferry.agent.prompt import active_skills
from ferry.agent.small.barring import pointless
from ferry.agent.small.checking import Doubt, doubts_about, is_guess
from ferry.agent.small.currencies import without_made_up_currency
from ferry.agent.small.everyday import everyday_tools
from ferry.agent.small.naming import absent_files, named_files
from ferry.agent.small.opening import MOST_OPENED, Opener
from ferry.agent.small.skill_files import PATH_ARGUMENT, redirected
from ferry.agent.small.work import Work, files_met, steps_of
from ferry.gateway.faults import ModelError
from ferry.i18n import Reader, language_of_text, sentences
from ferry.store.events import AssistantSaid, Call, Delta, SkillActivated, UserSaid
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
    _tried: set[str] = field(default_factory=set)  # Kinds of doubt.

    async def first_calls(self) -> list[Call]:
        """Those that Ferry makes before the model is asked."""
        await self.choice().begin()
        opener, steered = self._opener(), self.asker.budget.profile.steered
        return await (opener.calls(await self._files()) if steered else opener.search_of_folders())

    async def reply(self, shown: Sequence[str]) -> AssistantSaid:
        journal, work = self.journal, await self._work()
        barred = await in_thread(journal.user, lambda: pointless(work))
        given_up = sum(result.status != "ok" for _, result in work.steps[-_MOST_FAILURES:]) == _MOST_FAILURES
        reply = await self._ask(work, shown, _GIVE_UP if given_up else Closing("", "auto", barred))
        guessed = not (work.steps or journal.draft()) and is_guess(work, reply)
        if guessed and (calls := await self._opener().late_calls(await self._files())):
            return reply.model_copy(update={"text": "", "calls": tuple(calls)})
        doubts = await self._doubts(work, reply)
        # What the user has begun to read is not taken back.
        while not (given_up or journal.draft()) and (closing := self._closing_for(doubts, barred)):
            journal.trace("doubt", {"told": closing.text})
            try:
                again = await self._ask(work, shown, closing)
            except ModelError:
                # A server that takes no schema cannot make the model call. Its answer stands, with the doubts.
                if reply.calls:
                    raise
                break
            reply = again.model_copy(update={key: getattr(reply, key) + getattr(again, key) for key in _SPENT})
            doubts, given_up = await self._doubts(work, reply), closing is _GIVE_UP
        if work.has_figures and not journal.draft():
            reply = reply.model_copy(update={"text": without_made_up_currency(reply.text, work.sources)})
        if caveats := sentences(*(doubt.said for doubt in doubts)):
            reader = Reader(language_of_text(journal.of_task(UserSaid)[0].text))
            reply = reply.model_copy(update={"text": f"{reply.text}\n\n{reader.text(caveats)}"})
        if rest := reply.text.removeprefix(journal.draft()):
            journal.show(Delta(text=rest))
        return reply

    async def _ask(self, work: Work, shown: Sequence[str], closing: Closing) -> AssistantSaid:
        reply = await self.asker.reply(shown, closing)
        if not (any(work.role(call) in PATH_ARGUMENT for call in reply.calls) and active_skills(work.events)):
            return reply
        skills, own = self.choice().skills(), {file.path for file in await self._files()}
        return reply.model_copy(update={"calls": tuple(redirected(call, work, skills, own) for call in reply.calls)})

    def _closing_for(self, doubts: Sequence[Doubt], barred: frozenset[str]) -> Closing | None:
        for doubt in doubts:
            if doubt.told and doubt.kind not in self._tried:
                self._tried.add(doubt.kind)
                return Closing(doubt.told, doubt.then, doubt.barred | barred)
        return _GIVE_UP if any(doubt.kind == "repeat" for doubt in doubts) else None

    def _opener(self) -> Opener:
        return Opener(self.chooser, self.journal, self.choice(), self.context())

    async def _doubts(self, work: Work, reply: AssistantSaid) -> list[Doubt]:
        return await in_thread(self.journal.user, lambda: doubts_about(work, reply))

    async def _work(self) -> Work:
        journal, files = self.journal, await self._files()
        asked, steps = journal.of_task(UserSaid)[0], steps_of(journal.task())
        met = files_met(steps)

        def missed() -> tuple[list[str], list[str]]:
            # A file that the task has moved, or found in a site's folder, was there.
            absent = absent_files(asked.text, [*(file.path for file in files), *met])
            left = [file.path for file in named_files(asked, files)[MOST_OPENED:]]
            touched = "\n".join(str(call.arguments) for call, _ in steps)
            return absent, [path for path in left if path not in touched and not journal.of_task(SkillActivated)]

        absent, unopened = await in_thread(journal.user, missed)
        everyday = everyday_tools(self.choice().general())
        return Work(list(journal.events), steps, everyday, self.chooser.settings.instructions, absent, unopened)

    async def _files(self) -> list[WorkspaceFile]:
        workspace = self.chooser.workspaces.of(self.journal.user)
        return await workspace.run(workspace.files)
