"""One task, from the request to the answer: ask the model, pass its calls through the gate, and repeat."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

from ferry.agent import wording
from ferry.agent.asking import Asker
from ferry.agent.budget import Budget
from ferry.agent.choosing import Choice, Chooser
from ferry.agent.citing import citations
from ferry.agent.fallback import Fallback
from ferry.agent.fitting import Closing
from ferry.agent.images import data_urls
from ferry.agent.limits import StoppedShortError, at_limit, check_limits
from ferry.agent.prompt import active_skills, has_pictures
from ferry.agent.small.stepping import Stepper
from ferry.errors import FerryError
from ferry.gateway.choice import ModelChoice
from ferry.gateway.gateway import Gateway
from ferry.gateway.tokens import compact_json
from ferry.i18n import t
from ferry.settings.gateway import DEFAULT_MODEL
from ferry.settings.load import Settings
from ferry.store.events import AssistantSaid, CallEnded, Delta, Noticed, TaskEnded, UserSaid
from ferry.store.journal import Journal
from ferry.store.tasks import Allowance
from ferry.store.workspaces import Workspaces
from ferry.tools.gate import Gate
from ferry.tools.results import Room
from ferry.tools.tool import CallContext, Caller, Tool

log = logging.getLogger(__name__)

LAST_TURN_SECONDS = 300
# No model of this site reads the result of `ferry call` or of a call on /mcp.
SINGLE_CALLS_ROOM = Room(50_000, 50_000)


@dataclass
class Agent:
    settings: Settings
    gateway: Gateway
    gate: Gate
    chooser: Chooser
    workspaces: Workspaces


class Task:
    """Holds nothing that the journal does not, so it can go on from any event, also in a later process."""

    def __init__(self, agent: Agent, journal: Journal, caller: Callable[[], Caller], allowance: Allowance) -> None:
        """`caller` gives the user as they are now: their groups may change while the task runs."""
        self._agent = agent
        self._journal = journal
        self._caller = caller
        self._allowance = allowance
        self._workspace = agent.workspaces.of(journal.user)

    async def run(self) -> TaskEnded:
        """Raises: FerryError with the plain reason why the task failed."""
        try:
            async with asyncio.timeout(self._allowance.seconds):
                return await self._work()
        except TimeoutError:
            stop = at_limit(t("{seconds:g} seconds", seconds=self._allowance.seconds), "max_seconds")
        except StoppedShortError as error:
            stop = error
        await self._last_turn(str(stop))
        raise stop

    @cached_property
    def _asker(self) -> Asker:
        # Every step's prompt holds the same pictures again.
        urls = cache(partial(data_urls, self._workspace))
        temperature = self._agent.settings.agent.temperature
        gateway, journal = self._agent.gateway, self._journal
        fallback = Fallback(gateway, self._model_choice, journal)
        return Asker(gateway, fallback, journal, self._choice, lambda paths: urls(*paths), temperature)

    @cached_property
    def _stepper(self) -> Stepper:
        asker = self._asker
        return Stepper(
            self._agent.chooser,
            self._journal,
            asker,
            lambda: self._choice(asker.budget),
            lambda: self._circumstances(asker.budget)[1],
        )

    def _model_choice(self) -> ModelChoice:
        journal = self._journal
        asked = journal.of_task(UserSaid)[0]
        opening = asked is journal.events[0]
        return ModelChoice(asked.model or DEFAULT_MODEL, self._caller().belongs, journal.id, self._pictures, opening)

    @cached_property
    def _pictures(self) -> bool:
        return any(map(has_pictures, self._journal.events))

    async def _work(self) -> TaskEnded:
        journal = self._journal
        while True:
            if journal.open_calls():
                await self._settle()
            if journal.undecided():
                return TaskEnded(status="waiting")
            if self._journal.is_single_call():
                return TaskEnded(status="done")
            last = next((reply for reply in reversed(journal.of_task(AssistantSaid)) if not reply.direct), None)
            shown = self._show_direct_results(last) if last else []
            profile = self._asker.budget.profile
            # A steered model never goes on from a result that it need not put into words.
            if last and (not (last.calls or last.at_limit) or (shown and profile.steered)) and not journal.unread():
                return TaskEnded(status="done")
            check_limits(journal, self._allowance, profile)
            if last is None and not profile.decides_to_search and (calls := await self._stepper.first_calls()):
                journal.append(AssistantSaid(calls=tuple(calls), model=self._asker.budget.route.model))
                continue
            reply = await (self._stepper if profile.steered else self._asker).reply(shown)
            if shown and self._only_repeats(reply):
                reply = reply.model_copy(update={"calls": ()})
            if not reply.calls and (sources := await citations(journal, reply.text, self._agent.gateway)):
                reply = reply.model_copy(update={"sources": sources})
            journal.append(reply)

    async def _settle(self) -> None:
        budget = None if self._journal.is_single_call() else self._asker.budget
        for call in self._journal.open_calls():
            if wording.LEFT_OUT_ARGUMENT.search(compact_json(call.arguments)) and not self._journal.is_single_call():
                self._agent.gate.refuse(self._journal, call, wording.COPIED_A_POINTER)
        room = Room(budget.result_bytes, budget.profile.read_bytes) if budget else SINGLE_CALLS_ROOM
        await self._agent.gate.settle(self._journal, partial(self._circumstances, budget), room)

    async def _last_turn(self, why: str) -> None:
        """The model says what is done and what is left."""
        journal = self._journal
        if self._journal.is_single_call() or journal.undecided() or not journal.of_task(AssistantSaid):
            return
        if not self._asker.budget.profile.writes_summaries:
            return
        if draft := journal.draft():
            journal.append(AssistantSaid(text=draft, at_limit=True))
        self._agent.gate.abandon(journal, why)
        try:
            async with asyncio.timeout(min(self._allowance.seconds, LAST_TURN_SECONDS)):
                account = await self._asker.reply(closing=Closing(wording.LAST_TURN))
            journal.append(account.model_copy(update={"at_limit": True}))
        except (FerryError, TimeoutError) as error:
            log.warning("The model gave no account of conversation %s at its limit: %r", journal.id, error)
            journal.append(Noticed(text=t("The model did not say what is done and what is left.")))

    def _choice(self, budget: Budget) -> Choice:
        return Choice(self._agent.chooser, self._caller(), budget, self._journal)

    def _circumstances(self, budget: Budget | None) -> tuple[dict[str, Tool], CallContext]:
        journal, caller = self._journal, self._caller()
        tools, folders = self._agent.chooser.toolbox.visible(caller), {}
        if budget:
            choice = self._choice(budget)
            tools, skills = choice.tools(), choice.skills()
            folders = {
                each.name: skills[each.name].folder for each in active_skills(journal.events) if each.name in skills
            }
        return tools, CallContext(caller, self._workspace.folder, folders, journal.trace)

    def _show_direct_results(self, last: AssistantSaid) -> Sequence[str]:
        journal = self._journal
        direct = {result.call: result.text for result in journal.of_task(CallEnded) if result.direct}
        texts = [direct[call.id] for call in last.calls if call.id in direct]
        already = sum(reply.seq > last.seq for reply in journal.of_task(AssistantSaid))
        for text in texts[already:]:
            journal.show(Delta(text=text))
            journal.append(AssistantSaid(text=text, direct=True))
        return texts

    def _only_repeats(self, reply: AssistantSaid) -> bool:
        task = self._journal.task()
        return all(any(result.direct for result in self._journal.outcomes_of(call, task)) for call in reply.calls)
