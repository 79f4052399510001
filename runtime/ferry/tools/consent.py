"""Whether a valid call may run now: by the settings, by a person's decision, or by an approval that covers it."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass

from ferry.i18n import sentences, t
from ferry.settings.load import Settings
from ferry.store.events import ApprovalAsked, AssistantSaid, Call, Effect
from ferry.store.journal import Journal
from ferry.store.workspaces import Workspaces
from ferry.tools.effects import effect_of
from ferry.tools.policy import (
    CHANGED_MEANWHILE,
    CUT_OFF_BEFORE,
    OTHER_SITE,
    changed_since,
    cover_for,
    is_independent,
    reason_to_ask,
)
from ferry.tools.tool import CallContext, Outcome, Tool
from ferry.tools.toolbox import Toolbox

USER_WROTE = t("The call was not run, since the user has written meanwhile. Call it again if it is still right.")


@dataclass(frozen=True)
class Cleared:
    covered_by: str = ""


# How a call ends without running, why it must wait, or that it may run.
_Verdict = Outcome | str | Cleared


class Consent:
    def __init__(self, settings: Settings, toolbox: Toolbox, workspaces: Workspaces) -> None:
        self._settings, self._toolbox, self._workspaces = settings, toolbox, workspaces

    async def judge(
        self, journal: Journal, call: Call, tools: Mapping[str, Tool], context: CallContext
    ) -> Outcome | Cleared | ApprovalAsked | None:
        """None where that depends on the calls before it. Raises: FerryError where it is not worth asking."""
        tool, site = tools[call.tool], ""
        verdict = self._verdict(journal, call, tool, context, site)
        if tool.site and (isinstance(verdict, str) or journal.decision(call)):
            # Which site it acts on depends on the calls before it.
            if call != journal.open_calls()[0]:
                return None
            site = await tool.site(call.arguments, context)
            verdict = self._verdict(journal, call, tool, context, site)
        if not isinstance(verdict, str):
            return verdict
        effect = await self._effect(journal, call, tools, context, site)
        # An approval for the task may have come meanwhile.
        if not isinstance(verdict := self._verdict(journal, call, tool, context, site), str):
            return verdict
        if journal.unread():
            return Outcome(USER_WROTE, "denied")
        return ApprovalAsked(
            id=secrets.token_hex(6),
            call=call,
            reason=verdict,
            expires=time.time() + self._settings.agent.approval_seconds,
            revision=tool.revision,
            effect=effect.model_validate(self._settings.secrets.mask(effect.model_dump())),
            site=site,
            can_cover=None if verdict == CUT_OFF_BEFORE or journal.is_single_call() else cover_for(tool, site),
        )

    async def _effect(
        self, journal: Journal, call: Call, tools: Mapping[str, Tool], context: CallContext, site: str
    ) -> Effect:
        tool, caller = tools[call.tool], context.caller
        if tool.effect:
            return tool.effect(call.arguments, context)
        # A diff quotes the file, so the server that would change it must also be one that shows it unasked.
        readers = (each for each in tools.values() if (each.source, each.local_name) == (tool.source, "read_text_file"))
        shown = any(self._toolbox.ruling(reader, caller).permission == "allow" for reader in readers)
        folders = {
            name: folder
            for name, folder in self._settings.folders.items()
            if shown and folder.given_to(tool.source) and caller.belongs(folder.groups)
        }
        workspace = self._workspaces.of(caller.name)
        return await effect_of(
            tool, call, user=caller.name, site=site, events=journal.events, workspace=workspace, folders=folders
        )

    def _verdict(self, journal: Journal, call: Call, tool: Tool, context: CallContext, site: str) -> _Verdict:
        if decided := journal.decision(call):
            asked, decision = decided
            if decision.verdict == "approved":
                if changed_since(asked, tool):
                    return CHANGED_MEANWHILE
                return OTHER_SITE if asked.site and site and site != asked.site else Cleared()
            reason = t("The reason: {reason}", reason=decision.reason) if decision.reason else ""
            who = t("The user") if decision.by == journal.user else t("The admin")
            rejection = t("{who} {name} rejected this call, so it was not run.", who=who, name=decision.by)
            return Outcome(sentences(rejection, reason), "denied")
        if not is_independent(tool, self._settings.folders.values()) and (rejected := _rejected_before(journal, call)):
            advice = t("Call it again if it is still right without that.")
            return Outcome(
                t(
                    "This call was not run, since {tool} before it was rejected. {advice}",
                    tool=rejected.tool,
                    advice=advice,
                ),
                "denied",
            )
        ran = [each.status for each in journal.outcomes_of(call, journal.history) if each.status in ("ok", "unknown")]
        ruling = self._toolbox.ruling(tool, context.caller)
        why = reason_to_ask(tool, ruling, outside_content=context.outside, cut_off_before=ran[-1:] == ["unknown"])
        if why is None:
            return Cleared()
        cover = cover_for(tool, site) if why != CUT_OFF_BEFORE else None
        given = journal.standing_approvals().get(cover) if cover else None
        return Cleared(given) if given else why


def _rejected_before(journal: Journal, call: Call) -> Call | None:
    calls = next(reply.calls for reply in reversed(journal.of_task(AssistantSaid)) if call in reply.calls)
    for earlier in calls[: calls.index(call)]:
        if (decided := journal.decision(earlier)) and decided[1].verdict != "approved":
            return earlier
    return None
