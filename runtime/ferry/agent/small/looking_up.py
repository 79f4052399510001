"""Searching for a model that would not think of it, and would answer from nothing."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ferry.agent.choosing import Choice, Chooser, tool_candidate
from ferry.errors import FerryError
from ferry.sandbox.spec import FOLDERS
from ferry.settings.load import Settings
from ferry.store.events import UserSaid
from ferry.store.journal import Journal
from ferry.tools.tool import CallContext, Caller, Passage, Tool

# The score of a passage that is worth looking at, which few greetings or general questions reach.
NEAR_ENOUGH = 0.4
LONGEST_QUERY = 500
_TOOLS_LEAD = 0.1  # A tool that matches better by more than this is what the request is for.
_HINT = 0.2  # Added where the request has a word of the file's name.
_SECONDS = 20
_TRIAL_BYTES = 16_000


@dataclass(frozen=True, order=True)
class Lead:
    score: float
    file: str
    place: str  # What was searched.
    search: str  # The tool.


def indexed_folders(settings: Settings, caller: Caller) -> list[str]:
    return [
        f"{FOLDERS}/{name}" for name, each in settings.folders.items() if each.index and caller.belongs(each.groups)
    ]


async def leads(
    chooser: Chooser,
    journal: Journal,
    choice: Choice,
    context: CallContext,
    places: Sequence[str],
    hinted: Sequence[str] = (),
) -> list[Lead]:
    """The files in those places that are about as near to the request as any tool, best first.

    Only scores are taken from the trial searches. What the model reads comes from calls, through the gate.
    """
    query, tools = journal.of_task(UserSaid)[0].text[:LONGEST_QUERY], choice.general()
    searches = [tool for tool in tools if tool.local_name == "search" and getattr(tool.grants, "indexer", False)]
    found = [
        Lead(each.score + _HINT * (file in hinted), file, place, tool.name)
        for tool in filter(choice.runs_freely, searches)
        for place in places
        for each in await _passages(tool, query, place, context)
        if (file := each.file.removeprefix("/workspace/"))
    ]
    if not found:
        return []
    best = sorted({lead.file: lead for lead in sorted(found)}.values(), reverse=True)
    matches = await chooser.matcher.rank(query, [tool_candidate(tool) for tool in tools])
    rival = max((each.score for each in matches if each.key != best[0].search), default=0)
    journal.trace("folders", {"scores": {lead.file: round(lead.score, 3) for lead in best}, "tool": rival})
    return [lead for lead in best if lead.score >= max(NEAR_ENOUGH, rival - _TOOLS_LEAD)]


async def _passages(tool: Tool, query: str, place: str, context: CallContext) -> Sequence[Passage]:
    try:
        async with asyncio.timeout(_SECONDS):
            if tool.start:
                await tool.start(context)
            outcome = await tool.run({"query": query, "file": place}, replace(context, read_bytes=_TRIAL_BYTES))
    except (FerryError, TimeoutError):
        return ()
    return outcome.passages
