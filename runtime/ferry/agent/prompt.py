"""From a conversation's events to the model's messages. Between compactions the result only grows at its end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ferry.agent import wording
from ferry.gateway.chat import Message, ToolCall
from ferry.store.events import AssistantSaid, CallEnded, Compacted, Event, Offered, SkillActivated, UserSaid
from ferry.tools.results import excerpt

Part = Literal["instructions", "tools", "skills", "messages", "results"]

SHORTENED_BYTES = 300


@dataclass
class Prompt:
    messages: list[Message] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    # The same text again, by what it is there for, to be counted.
    parts: list[tuple[Part, str]] = field(default_factory=list)


def latest_compaction(events: Sequence[Event]) -> Compacted:
    return next((event for event in reversed(events) if isinstance(event, Compacted)), Compacted())


def active_skills(events: Sequence[Event]) -> list[SkillActivated]:
    """A skill stays active for follow-up questions, until a later task activates another."""
    active: list[SkillActivated] = []
    for event in reversed(events):
        if isinstance(event, SkillActivated):
            active.insert(0, event)
        elif isinstance(event, UserSaid) and active:
            break
    return active


def system_message(instructions: str, client_instructions: str = "") -> Message:
    return Message("system", _join(wording.ROLE, instructions, client_instructions))


def render(
    events: Sequence[Event],
    cuts: Compacted,
    instructions: str,
    result_bytes: int,
    images: Callable[[Sequence[str]], tuple[str, ...]],
    *,
    bare_skills: bool = False,
) -> Prompt:
    """`images` turns workspace paths into what a model with vision is sent."""
    last_asked = next(event for event in reversed(events) if isinstance(event, UserSaid))
    draft = _Draft(system_message(instructions, last_asked.instructions), wording.summary(cuts.summary), bare_skills)
    active = {skill.seq for skill in active_skills(events)}
    for event in events:
        current = event.seq >= last_asked.seq
        if isinstance(event, SkillActivated | Offered):
            if event.seq in active or event.seq >= max(cuts.skills_before, cuts.turns_before):
                draft.learn(event)
        elif event.seq < cuts.turns_before:
            continue
        elif isinstance(event, UserSaid):
            draft.ask(event, images([file.name for file in event.files]) if current else ())
        elif isinstance(event, AssistantSaid):
            draft.reply(event)
        elif isinstance(event, CallEnded):
            limit = SHORTENED_BYTES if event.seq < cuts.results_before else result_bytes
            draft.result(event, limit, images(event.files) if current else ())
    return draft.finish()


class _Draft:
    """Skills and offers are events of their own, but a template knows only turns: each joins the turn it came with."""

    def __init__(self, system: Message, summary: str, bare_skills: bool) -> None:
        self._bare_skills = bare_skills
        self._prompt = Prompt([system], parts=[("instructions", system.content), ("messages", summary)])
        self._notes = [summary]
        self._offers: list[str] = []
        self._seen: set[str] = set()
        self._asked: Message | None = None
        self._first_turn = True

    def learn(self, event: SkillActivated | Offered) -> None:
        if isinstance(event, SkillActivated):
            text = wording.skill(event, bare=self._bare_skills)
            note = text if self._is_new(text) else ""
            self._asked = self._asked and replace(self._asked, instructed=True)
            if self._first_turn and self._asked and note and not any(self._notes):
                self._asked = replace(self._asked, shared=f"{note}\n\n")
        else:
            note = wording.short_list({name: text for name, text in event.skills.items() if self._is_new(f"/{name}")})
            self._offers += [name for name in event.tools if self._is_new(name)]
        self._notes.append(note)
        self._prompt.parts.append(("skills", note))

    def ask(self, event: UserSaid, images: tuple[str, ...]) -> None:
        self._close_question()
        attached = wording.attachments(event.files)
        text = _join(wording.today(event.date), attached, event.text)
        self._asked = Message("user", text, images=images, own_words=_join(attached, event.text), attached=attached)
        self._prompt.parts.append(("messages", text))

    def reply(self, event: AssistantSaid) -> None:
        self._close_question()
        calls = tuple(ToolCall(call.id, call.tool, call.arguments) for call in event.calls)
        self._prompt.parts += [("messages", f"{call.name} {call.arguments}") for call in calls]
        if not event.direct and (event.text or calls):
            self._add(Message("assistant", event.text, calls))
            self._prompt.parts.append(("messages", event.text))

    def result(self, event: CallEnded, limit: int, images: tuple[str, ...]) -> None:
        text = excerpt(event.text, limit)
        text = wording.result(event, text if text == event.text else f"{text}\n[…cut short]")
        message = Message("tool", text, call_id=event.call, failed=event.status != "ok", images=images)
        self._add(self._with_notes(message))
        self._prompt.parts.append(("results", text))

    def finish(self) -> Prompt:
        self._close_question()
        return self._prompt

    def _is_new(self, key: str) -> bool:
        new = key not in self._seen
        self._seen.add(key)
        return new

    def _close_question(self) -> None:
        if self._asked is not None:
            message = self._with_notes(self._asked)
            # The first turn's tools belong at the top, where other conversations share them.
            self._add(replace(message, offers=()) if self._first_turn else message)
            self._asked, self._first_turn = None, False

    def _with_notes(self, message: Message) -> Message:
        message = replace(message, content=_join(*self._notes, message.content), offers=tuple(self._offers))
        self._prompt.tools += self._offers
        self._notes, self._offers = [], []
        return message

    def _add(self, message: Message) -> None:
        messages = self._prompt.messages
        # A task that failed, or ended on a direct result, has no answer, and many templates insist on one.
        if message.role == "user" and messages[-1].role in ("user", "tool"):
            messages.append(Message("assistant", "Done." if wording.SHOWN_TO_USER in messages[-1].content else "…"))
        messages.append(message)


def _join(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
