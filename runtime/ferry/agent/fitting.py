"""The next request to one model, compacted first if it would not fit."""

import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ferry.agent import wording
from ferry.agent.budget import Budget
from ferry.agent.choosing import Choice
from ferry.agent.compaction import latest_step, without_leftovers, without_the_past, without_the_present
from ferry.agent.prompt import Images, add_turn, latest_compaction, render
from ferry.errors import LimitError
from ferry.gateway.chat import ChatRequest, Completion, Message
from ferry.gateway.faults import ModelError, PromptTooLongError, UnavailableError
from ferry.i18n import joined, t
from ferry.store.events import Compacted, Event
from ferry.store.journal import Journal
from ferry.tools.results import excerpt

log = logging.getLogger(__name__)

# Compacting well below the limit pays for one cache miss instead of one at every step.
COMPACT_TO = 0.6


_PARTS = {each: each for each in (t("instructions"), t("tools"), t("skills"), t("messages"), t("results"))}


@dataclass(frozen=True)
class Closing:
    """Ferry's own last words in a prompt. The tools stay, so that the prompt's prefix does."""

    text: str
    tool_choice: Literal["auto", "none", "required"] = "none"
    barred: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Fitted:
    request: ChatRequest
    spent: Counter[str]  # As estimated.
    size: int
    cuts: Compacted
    read_to: int


@dataclass(frozen=True)
class Fitter:
    journal: Journal
    choice: Choice
    budget: Budget
    images: Images
    temperature: float | None
    # Asks the model, and shows the user none of its words.
    ask_aside: Callable[[Fitted], Awaitable[Completion]]

    async def fit(self, closing: Closing | None = None) -> Fitted:
        """Raises: LimitError where no compaction is enough."""
        # The user may add a message meanwhile.
        events, profile, limit = list(self.journal.events), self.budget.profile, self.budget.prompt_tokens
        before = latest_compaction(events, profile)
        fitted = await self._request(events, before, closing)
        if fitted.size <= limit:
            return fitted
        if profile.writes_summaries:
            # Another model may have written the latest, before this one took over.
            latest = next((e.notes for e in reversed(events) if e.type == "compaction" and e.notes), "")
            before = before.model_copy(update={"notes": self._shortened(latest)})
        goal, fresh = limit * COMPACT_TO, before.model_copy(update={"prompt_tokens": 0, "completion_tokens": 0})
        fitted = await self._until(goal, fitted, without_leftovers(events, fresh), events, closing)
        cuts = fitted.cuts
        if fitted.size > goal and profile.writes_summaries and any(without_the_past(events, cuts, profile, noted=True)):
            cuts = await self._with_notes(events, before, cuts)
        past = without_the_past(events, cuts, profile, noted=cuts.notes != before.notes)
        fitted = await self._until(goal, fitted, past, events, closing)
        fitted = await self._until(limit, fitted, without_the_present(events, fitted.cuts, profile), events, closing)
        if fitted.size > limit:
            shares = joined(
                ", ", (_PARTS.get(part, part) + f" {tokens:,}" for part, tokens in fitted.spent.most_common() if tokens)
            )
            raise LimitError(
                t(
                    "This needs {size:,} tokens ({shares}), and the model's context of {context:,} leaves {limit:,}. "
                    "Attach long text as a file, or use a model with a larger context.",
                    size=fitted.size,
                    shares=shares,
                    context=profile.context,
                    limit=limit,
                )
            )
        self.journal.append(fitted.cuts)
        return fitted

    async def _until(
        self, goal: float, fitted: Fitted, ladder: Iterable[Compacted], events: Sequence[Event], closing: Closing | None
    ) -> Fitted:
        for cuts in ladder:
            if fitted.size <= goal:
                break
            fitted = await self._request(events, cuts, closing)
        return fitted

    async def _with_notes(self, events: Sequence[Event], before: Compacted, cuts: Compacted) -> Compacted:
        """The model sums up the prompt that it read last, which its server still has in its cache."""
        step = latest_step(events)
        seen, profile = [event for event in events if event.seq < step or event.type == "offer"], self.budget.profile
        # That prompt was taken, whatever the server has said of a longer one since.
        fitter = replace(self, budget=Budget.of(self.budget.route, seen))
        asking = Closing(wording.sum_up(min(profile.context // 30, 1500)))
        fitted, room = await fitter._request(seen, before, asking), (fitter.budget.prompt_tokens + profile.context) / 2
        # Unless it was a larger model that read it.
        fitted = await fitter._until(room, fitted, without_the_past(seen, before, profile, noted=False), seen, asking)
        began = time.monotonic()
        try:
            said = await self.ask_aside(fitted)
        except UnavailableError:
            raise
        except (ModelError, PromptTooLongError) as error:
            log.warning("No summary was written: %s", error)
            return cuts
        return cuts.model_copy(
            update={
                "notes": self._shortened("" if said.stopped else said.text.strip()) or cuts.notes,
                "prompt_tokens": said.usage.prompt,
                "completion_tokens": said.usage.completion,
                "seconds": time.monotonic() - began,
            }
        )

    def _shortened(self, notes: str) -> str:
        start = excerpt(notes, self.budget.profile.context // 3)
        return start if start == notes else f"{start} […cut short]"

    async def _request(self, events: Sequence[Event], cuts: Compacted, closing: Closing | None) -> Fitted:
        profile = self.budget.profile
        client = next(event.instructions for event in reversed(events) if event.type == "user")
        prompt = render(events, cuts, profile, self.choice.system_prompt(client), self.images, self.budget.route.model)
        if closing and profile.steered:
            # It joins the turn before. A filler between the two would stand as the model's own answer.
            prompt.messages += [Message("user", closing.text)] if closing.text else []
        elif closing:
            add_turn(prompt.messages, Message("user", closing.text))
        request = replace(
            self.choice.request(prompt.messages, prompt.tools),
            tool_choice=closing.tool_choice if closing and prompt.tools else "none" if closing else "auto",
            barred=closing.barred if closing else frozenset(),
            temperature=profile.temperature if self.temperature is None else self.temperature,
            user=self.journal.user,
            conversation=self.journal.id,
        )
        spent = await self.budget.estimate(request, prompt.skills)
        size = self.budget.size(spent.total())
        return Fitted(replace(request, size=size), spent, size, cuts, events[-1].seq)
