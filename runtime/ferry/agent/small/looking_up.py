"""Searching for a model that would not think of it, and would answer from nothing."""

import asyncio
from collections.abc import Sequence

from ferry.agent.choosing import Choice, Chooser, tool_candidate
from ferry.errors import FerryError
from ferry.sandbox.spec import FOLDERS
from ferry.settings.load import Settings
from ferry.store.events import Call, UserSaid, new_call_id
from ferry.store.journal import Journal
from ferry.tools.tool import CallContext, Caller, Tool

# The score of a passage that is worth looking at, which few greetings or general questions reach.
NEAR_ENOUGH = 0.4
_TOOLS_LEAD = 0.1  # A tool that matches better by more than this is what the request is for.
_SECONDS = 20
_LONGEST_QUERY = 500


def indexed_folders(settings: Settings, caller: Caller) -> list[str]:
    return [
        f"{FOLDERS}/{name}" for name, each in settings.folders.items() if each.index and caller.belongs(each.groups)
    ]


async def search_if_near(
    chooser: Chooser, journal: Journal, choice: Choice, context: CallContext, places: Sequence[str]
) -> Call | None:
    """The call to make, where a passage in one of the places is about as near to the request as any tool.

    Only scores are taken from the trial searches. What the model reads comes from the call, through the gate.
    """
    query, tools = journal.of_task(UserSaid)[0].text[:_LONGEST_QUERY], choice.general()
    searches = [tool for tool in tools if tool.local_name == "search" and getattr(tool.grants, "indexer", ())]
    trials = [
        (await _best_score(tool, query, place, context), place, tool.name)
        for tool in filter(choice.runs_freely, searches)
        for place in places
    ]
    if not trials:
        return None
    score, place, search = max(trials)
    matches = await chooser.matcher.rank(query, [tool_candidate(tool) for tool in tools])
    rival = max((each.score for each in matches if each.key != search), default=0)
    journal.trace("folders", {"scores": {each[1]: round(each[0], 3) for each in sorted(trials)}, "tool": rival})
    if score < max(NEAR_ENOUGH, rival - _TOOLS_LEAD):
        return None
    return Call(id=new_call_id(), tool=search, arguments={"query": query, "file": place})


async def _best_score(tool: Tool, query: str, place: str, context: CallContext) -> float:
    try:
        async with asyncio.timeout(_SECONDS):
            if tool.start:
                await tool.start(context)
            outcome = await tool.run({"query": query, "file": place}, context)
    except (FerryError, TimeoutError):
        return 0
    return max((passage.score for passage in outcome.passages), default=0)
