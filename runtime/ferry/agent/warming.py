"""Doing at start what the first task would otherwise wait for."""

import asyncio
import logging

from ferry.agent import wording
from ferry.agent.budget import Budget
from ferry.agent.choosing import Choice, tool_candidate
from ferry.agent.loop import Agent
from ferry.errors import FerryError
from ferry.gateway.chat import Message
from ferry.tools.tool import Caller

log = logging.getLogger(__name__)

_AGAIN_SECONDS = 900


async def keep_warm(agent: Agent, caller: Caller) -> None:
    """A template may put the date into the prefix, and the day's first task would then wait for all of it."""
    while True:
        await warm(agent, caller)
        await asyncio.sleep(_AGAIN_SECONDS)


async def warm(agent: Agent, caller: Caller) -> None:
    """Embed the skills and tools, and have the engine read the prefix that most prompts share."""
    try:
        await agent.gateway.loaded()
        if not (routes := agent.gateway.routes()):
            return
        choice = Choice(agent.chooser, caller, Budget.of(routes[0]))
        await agent.chooser.matcher.rank("hello", [skill.candidate for skill in choice.skills().values()])
        await agent.chooser.matcher.rank("hello", [tool_candidate(tool) for tool in choice.general()])

        messages = (Message("system", choice.system_prompt()), Message("user", wording.today("today")))
        await agent.gateway.warm(choice.request(messages, choice.opening()))
    except FerryError as error:
        log.warning("The model could not be warmed: %s", error)
