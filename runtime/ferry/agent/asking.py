"""One reply from a task's model: fitted, streamed to those who follow, tried again where it fails, and traced."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from ferry.agent import wording
from ferry.agent.budget import Budget
from ferry.agent.choosing import Choice
from ferry.agent.fallback import Fallback
from ferry.agent.fitting import Closing, Fitted, Fitter
from ferry.agent.prompt import Images, has_pictures
from ferry.errors import FerryError, LimitError
from ferry.gateway.chat import ChatRequest, Completion, Progress, Reasoning, Text
from ferry.gateway.faults import BusyError, PromptTooLongError, UnavailableError
from ferry.gateway.gateway import Gateway
from ferry.gateway.route import without_images
from ferry.i18n import for_admins, sentences, t
from ferry.store.events import AssistantSaid, Busy, Call, Delta, Noticed, UserSaid, new_call_id
from ferry.store.journal import Journal

# How often a prompt is compacted further after the model's server has called it too long.
MOST_REFUSALS = 4
# So much of a steered model's answer is held back, to be checked and perhaps asked for again.
CHECKED_BYTES = 400
ASKED_AGAIN = t("The model's reply broke off, so it was asked again.")

# Whether a reply's text so far may yet prove to say nothing or be taken back, and so is not shown.
Empty = Callable[[str], bool]


def _is_short(text: str) -> bool:
    return len(text.encode()) <= CHECKED_BYTES


class EmptyReplyError(FerryError):
    """The model said nothing, and made no call."""


class Asker:
    def __init__(
        self,
        gateway: Gateway,
        fallback: Fallback,
        journal: Journal,
        choice: Callable[[Budget], Choice],
        images: Images,
        temperature: float | None,
    ) -> None:
        self._gateway, self._journal, self._choice = gateway, journal, choice
        self._images, self._temperature = images, temperature
        self._fallback = fallback

    @property
    def budget(self) -> Budget:
        return Budget.of(self._fallback.route, self._journal.events)

    async def reply(self, shown: Sequence[str] = (), closing: Closing | None = None) -> AssistantSaid:
        """`shown` are the direct results that it follows. Raises: FerryError once no model is left to try."""
        # Work that is under way is worth a second try.
        again = bool(self._journal.of_task(AssistantSaid))
        while True:
            try:
                reply = await self._try_once(shown, closing)
            except (UnavailableError, BusyError) as error:
                if notice := await self._fallback.recover(error):
                    self._journal.append(Noticed(text=notice, broken_off=self._journal.draft()))
            except EmptyReplyError:
                if not again:
                    raise
                again = False
            else:
                self._fallback.answered()
                return reply

    async def _try_once(self, shown: Sequence[str], closing: Closing | None) -> AssistantSaid:
        empty: Empty | None = partial(wording.says_nothing_after, shown, whole=False) if shown else None
        budget, began = self.budget, time.monotonic()
        if budget.profile.steered:
            empty = _is_short
        choice = self._choice(budget)
        await choice.begin()
        if not budget.profile.vision and has_pictures(self._journal.of_task(UserSaid)[0]):
            self._notice_once(
                t("The model {model} cannot see pictures, so it was given only their names.", model=budget.route.model)
            )
        images = self._images if budget.profile.vision else lambda paths: ()
        refusals: list[PromptTooLongError] = []
        while True:
            aside = partial(self._stream, budget=budget, empty=lambda text: True)
            try:
                fitted = await Fitter(self._journal, choice, budget, images, self._temperature, aside).fit(closing)
            except LimitError as error:
                # After a refusal the sizes are guesses, and the server's own words say more.
                raise (refusals[-1] if refusals else error) from None
            try:
                said = await self._stream(fitted, budget, empty)
            except PromptTooLongError as error:
                refusals.append(error)
                if len(refusals) > MOST_REFUSALS:
                    raise
                budget = budget.after_refusal(fitted.spent.total())
            else:
                return self._as_event(said, fitted, time.monotonic() - began, shown)

    async def _stream(self, fitted: Fitted, budget: Budget, empty: Empty | None) -> Completion:
        """A prompt is traced however its reply ends."""
        began, sent = time.monotonic(), deque([""], maxlen=1)
        try:
            said = await self._relay(replace(fitted.request, on_sent=sent.append), budget, empty)
        except (FerryError, asyncio.CancelledError) as error:
            if sent[0]:
                why = for_admins("{error}", error=error) if isinstance(error, FerryError) else ""
                notes = (sentences(t("No whole reply came."), why),)
                unanswered = Completion("", (), budget.route.model, sent=without_images(sent[0]), notes=notes)
                self._trace(unanswered, fitted, budget, time.monotonic() - began)
            raise
        self._trace(said, fitted, budget, time.monotonic() - began)
        return said

    async def _relay(self, request: ChatRequest, budget: Budget, empty: Empty | None) -> Completion:
        journal, held = self._journal, ""
        broken_off = journal.draft()
        async with aclosing(self._gateway.ask(budget.route, request, self._fallback.choice())) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Progress):
                    journal.show(Busy(**vars(chunk)))
                    continue
                if broken_off:
                    journal.append(Noticed(text=ASKED_AGAIN, broken_off=broken_off))
                    broken_off = ""
                if isinstance(chunk, Reasoning):
                    journal.show(Delta(reasoning=chunk.text))
                elif isinstance(chunk, Text):
                    held += chunk.text
                    if not (empty and empty(held)):
                        journal.show(Delta(text=held))
                        held, empty = "", None
                else:
                    return chunk
        raise FerryError(t("The model's reply broke off. Ask again."))

    def _notice_once(self, text: str) -> None:
        if all(notice.text != text for notice in self._journal.of_task(Noticed)):
            self._journal.append(Noticed(text=text))

    def _trace(self, said: Completion, fitted: Fitted, budget: Budget, seconds: float) -> None:
        self._journal.trace(
            "prompt",
            {
                "model": said.model,
                "profile": budget.profile.name,
                "sent": said.sent,
                "tools": [tool.name for tool in fitted.request.tools],
                "parts": {
                    part: fitted.spent[part] for part in ("tools", "messages", "instructions", "skills", "results")
                },
                "context": budget.profile.context,
                "usage": vars(said.usage),
                "seconds": seconds,
                "notes": said.notes,
            },
        )

    def _as_event(self, said: Completion, fitted: Fitted, seconds: float, shown: Sequence[str]) -> AssistantSaid:
        calls = said.calls if fitted.request.tool_choice != "none" else ()
        if said.warning:
            self._notice_once(said.warning)
        if said.stopped:
            raise FerryError(t("{stopped} Ask again, perhaps in other words.", stopped=said.stopped))
        if not (said.text.strip() or calls or shown):
            raise EmptyReplyError(
                t("The model {model} gave an empty reply. Ask again, perhaps in other words.", model=said.model)
            )
        text = "" if shown and wording.says_nothing_after(shown, said.text, whole=True) else said.text
        if said.finish == "length" and text:
            self._journal.append(Noticed(text=t("The answer reached the model's limit, and may be cut short.")))
        return AssistantSaid(
            text=text,
            reasoning=said.thought.text if said.thought else said.reasoning,
            reasoning_key=said.thought.key if said.thought else "",
            signed=said.thought.signed if said.thought else (),
            calls=tuple(
                Call(id=new_call_id(), tool=each.name, arguments=each.arguments, model_id=each.id) for each in calls
            ),
            model=said.model,
            route=self._fallback.route.key,
            read_to=fitted.read_to,
            prompt_tokens=said.usage.prompt,
            cached_tokens=said.usage.cached,
            completion_tokens=said.usage.completion,
            estimated_tokens=fitted.spent.total(),
            counted_tokens=said.prompt_size,
            seconds=seconds,
        )
