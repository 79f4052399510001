"""What every call passes: validate, apply the policy, record the intent, run with a time limit, record the outcome."""

import asyncio
import difflib
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ferry.errors import SEE_THE_LOG, FerryError
from ferry.i18n import for_admins, joined, sentences, t
from ferry.schemas.checking import problems_with
from ferry.settings.load import Settings
from ferry.store.audit import Audit
from ferry.store.events import ApprovalAsked, AssistantSaid, Call, CallEnded, CallStarted, Retrieved, UserSaid
from ferry.store.journal import Journal
from ferry.store.site_passwords import SitePasswords
from ferry.store.workspaces import Workspaces
from ferry.tools.changes import watching_files
from ferry.tools.consent import Cleared, Consent
from ferry.tools.policy import is_independent
from ferry.tools.results import Room, set_aside
from ferry.tools.sources import from_trusted_folders, retrieved
from ferry.tools.tool import CallContext, Outcome, Tool
from ferry.tools.toolbox import Toolbox

log = logging.getLogger(__name__)

MAY_HAVE_RUN = t("It may or may not have taken effect.")

# The tools and the context as they are at this moment: a user's groups, or a tool, can change while a task runs.
Circumstances = Callable[[], tuple[Mapping[str, Tool], CallContext]]


def no_such_tool(name: str, tools: Mapping[str, Tool]) -> str:
    nearest = difflib.get_close_matches(name[:100], tools, n=1, cutoff=0.5)
    guess = t("Did you mean {nearest!r}?", nearest=nearest[0]) if nearest else ""
    return sentences(t("There is no tool {name!r}.", name=name[:100]), guess)


class Gate:
    def __init__(
        self, settings: Settings, toolbox: Toolbox, workspaces: Workspaces, audit: Audit, passwords: SitePasswords
    ) -> None:
        self._toolbox = toolbox
        self._workspaces = workspaces
        self._audit = audit
        self._passwords = passwords
        self.apply(settings)

    def apply(self, settings: Settings) -> None:
        self._settings = settings
        self._consent = Consent(settings, self._toolbox, self._workspaces)

    async def settle(self, journal: Journal, now: Circumstances, room: Room) -> None:
        """Take the open calls to their results in their order, as far as the first that waits for approval."""
        valid: set[tuple[str, str]] = set()
        while calls := journal.open_calls():
            (tools, context), judged_by = now(), self._settings
            # All are judged before any runs, so that a person is asked about them together.
            waiting = {approval.call.id for approval in journal.undecided()}
            cleared = {
                call.id: clearance
                for call in calls
                if call.id not in waiting and (clearance := await self._clear(journal, call, tools, context, valid))
            }
            # Judging takes time, in which a decision may have come.
            if waiting - {approval.call.id for approval in journal.undecided()}:
                continue
            batch = self._next_batch(journal.open_calls(), set(cleared), tools)
            if not batch:
                return
            since = partial(self._unless_reloaded, judged_by, now)
            runs = [
                self._run(journal, call, tools[call.tool], cleared[call.id], context, since, room) for call in batch
            ]
            for failure in await asyncio.gather(*runs, return_exceptions=True):
                if failure is not None:
                    raise failure

    def refuse(self, journal: Journal, call: Call, why: str) -> None:
        self._end(journal, call, Outcome(why, "error"))

    def abandon(self, journal: Journal, why: str) -> None:
        """End every open call without running it."""
        for call in journal.open_calls():
            if journal.started(call):
                cut_off = sentences(t("The call was cut off: {why}", why=why), MAY_HAVE_RUN)
                self._end(journal, call, Outcome(cut_off, "unknown"))
            else:
                self._end(journal, call, Outcome(t("The call was not run: {why}", why=why), "denied"))

    def _unless_reloaded(self, judged_by: Settings, now: Circumstances) -> tuple[Mapping[str, Tool], CallContext]:
        """No tool is the same one under other settings, so a call that has not begun is judged again."""
        tools, context = now()
        return tools if self._settings is judged_by else {}, context

    def _is_independent(self, tool: Tool) -> bool:
        return is_independent(tool, self._settings.folders.values())

    def _next_batch(self, calls: Sequence[Call], cleared: set[str], tools: Mapping[str, Tool]) -> list[Call]:
        """The first call, and those right after it that are safe beside it."""
        batch: list[Call] = []
        for call in calls:
            if call.id not in cleared:
                break
            if not self._is_independent(tools[call.tool]):
                return batch or [call]
            batch.append(call)
        return batch

    async def _clear(
        self, journal: Journal, call: Call, tools: Mapping[str, Tool], context: CallContext, valid: set[tuple[str, str]]
    ) -> Cleared | None:
        """`valid` remembers each call and revision whose arguments fit."""
        if refusal := self._refusal(call, tools, context):
            self._end(journal, call, refusal)
            return None
        tool, context = tools[call.tool], self._context_of(journal, call, context)
        if (call.id, tool.revision) not in valid and (misfit := await _misfit(call, tool, context.caller.name)):
            self._end(journal, call, misfit)
            return None
        valid.add((call.id, tool.revision))
        try:
            verdict = await self._consent.judge(journal, call, tools, context)
        except FerryError as error:
            verdict = Outcome(t("{tool} was not run. {error}", tool=tool.name, error=error), "error")
        if isinstance(verdict, Outcome):
            self._end(journal, call, verdict)
        elif isinstance(verdict, ApprovalAsked):
            journal.append(verdict)
            self._record(journal, call, "waiting")
        return verdict if isinstance(verdict, Cleared) else None

    def _context_of(self, journal: Journal, call: Call, context: CallContext) -> CallContext:
        return replace(
            context,
            outside=journal.holds_outside_content(call),
            model=journal.of_task(UserSaid)[0].model,
            language=journal.of_task(UserSaid)[0].language,
            login=partial(self._passwords.login, journal.user),
        )

    def _refusal(self, call: Call, tools: Mapping[str, Tool], context: CallContext) -> Outcome | None:
        tool = tools.get(call.tool)
        if tool is None:
            usable = {
                name: each
                for name, each in tools.items()
                if self._toolbox.ruling(each, context.caller).permission != "deny"
            }
            return Outcome(no_such_tool(call.tool, usable), "error")
        ruling = self._toolbox.ruling(tool, context.caller)
        if ruling.permission == "deny":
            setting = for_admins(" ({setting})", setting=ruling.setting)
            return Outcome(
                t("{tool} is denied by the settings{setting}, and was not run.", tool=tool.name, setting=setting),
                "denied",
            )
        return None

    async def _run(
        self,
        journal: Journal,
        call: Call,
        tool: Tool,
        cleared: Cleared,
        context: CallContext,
        now: Circumstances,
        room: Room,
    ) -> None:
        began = time.monotonic()
        context = replace(self._context_of(journal, call, context), read_bytes=room.piece_within(_share(journal, room)))
        workspace = self._workspaces.of(context.caller.name)
        try:
            async with watching_files(workspace, tool, call, self._settings) as with_files:
                outcome = await self._attempt(journal, call, tool, cleared, context, now)
                if outcome is None:
                    return
                outcome = await with_files(outcome)
        except FerryError as error:
            outcome = Outcome(str(error), "unknown" if journal.started(call) else "error")
        outcome = replace(outcome, text=self._settings.secrets.mask(outcome.text))
        outcome = await set_aside(outcome, workspace, call.id, _share(journal, room))
        outside = not (tool.grants.trusted or from_trusted_folders(outcome, self._settings.folders))
        mask = self._settings.secrets.mask
        passages = await asyncio.to_thread(retrieved, outcome, workspace, mask) if outcome.passages else ()
        self._end(journal, call, outcome, outside=outside, seconds=time.monotonic() - began, passages=passages)

    async def _attempt(
        self, journal: Journal, call: Call, tool: Tool, cleared: Cleared, context: CallContext, now: Circumstances
    ) -> Outcome | None:
        """None where it must be judged again."""
        try:
            if tool.start:
                await tool.start(context)
            # It may have waited long for its turn, and a server shows that it has changed only once it runs.
            tools, present = now()
            same = tools.get(tool.name)
            if not same or (same.revision, same.changed) != (tool.revision, tool.changed):
                return None
            if present.caller != context.caller:
                return None
            journal.append(CallStarted(call=call.id, covered_by=cleared.covered_by))
            async with asyncio.timeout(tool.grants.timeout):
                return await tool.run(call.arguments, context)
        except TimeoutError:
            limit = t("{seconds:g} s", seconds=tool.grants.timeout) + for_admins(
                " ({table}, timeout)", table=tool.source
            )
            return Outcome(
                sentences(t("The call timed out after {limit}, and was stopped.", limit=limit), MAY_HAVE_RUN), "unknown"
            )
        except FerryError as error:
            return Outcome(str(error), "error")
        except Exception as error:
            log.exception("%s failed", tool.name)
            text = sentences(t("The call failed inside Ferry ({kind}).", kind=type(error).__name__), SEE_THE_LOG)
            return Outcome(text, "unknown" if journal.started(call) else "error")

    def _end(
        self,
        journal: Journal,
        call: Call,
        outcome: Outcome,
        *,
        outside: bool = False,
        seconds: float = 0,
        passages: tuple[Retrieved, ...] = (),
    ) -> None:
        journal.append(
            CallEnded(
                call=call.id,
                status=outcome.status,
                text=outcome.text,
                outside=outside,
                direct=outcome.direct and outcome.status == "ok",
                files=tuple(outcome.files),
                versions={path: version for path, version in outcome.files.items() if version},
                passages=passages,
                seconds=seconds,
            )
        )
        self._record(journal, call, outcome.status)

    def _record(self, journal: Journal, call: Call, outcome: str) -> None:
        by = next((each.covered_by for each in journal.of_task(CallStarted) if each.call == call.id), "")
        detail = {"arguments": call.arguments, **({"covered_by": by} if by else {})}
        self._audit.record(journal.user, "call", outcome, tool=call.tool, conversation=journal.id, detail=detail)


async def _misfit(call: Call, tool: Tool, user: str) -> Outcome | None:
    try:
        problems = await problems_with(call.arguments, tool.parameters, user)
    except FerryError as error:
        return Outcome(t("{tool} was not run. {error}", tool=tool.name, error=error), "error")
    if problems:
        return Outcome(
            joined("\n", [t("Wrong arguments for {tool}, so it was not run:", tool=tool.name), *problems]), "error"
        )
    return None


def _share(journal: Journal, room: Room) -> int:
    """What a call that has ended did not need goes to those that have not."""
    step = next(reply for reply in reversed(journal.of_task(AssistantSaid)) if reply.calls)
    ended = [result for result in journal.of_task(CallEnded) if result.seq > step.seq]
    return room.share(sum(len(result.text.encode()) for result in ended), max(len(step.calls) - len(ended), 1))
