"""From a conversation's events to the model's messages. Between compactions the result only grows at its end."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ferry.agent import wording
from ferry.agent.small import cues
from ferry.gateway.chat import Message, Thought, ToolCall
from ferry.gateway.profiles import Profile
from ferry.settings.secrets import map_text
from ferry.store.events import (
    AssistantSaid,
    CallEnded,
    Compacted,
    Event,
    Offered,
    SkillActivated,
    SkillLeft,
    UserAdded,
    UserSaid,
)
from ferry.tools.results import excerpt

SHORTENED_BYTES = 300
# What the gate adds to a result that it has cut.
_ROOM_FOR_NOTES = 2000

# Turns workspace paths into what a model with vision is sent.
Images = Callable[[Sequence[str]], tuple[str, ...]]


@dataclass
class Prompt:
    messages: list[Message] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)  # Those parts of the messages again, to be counted.


def latest_compaction(events: Sequence[Event], profile: Profile) -> Compacted:
    own = (event for event in reversed(events) if event.type == "compaction" and event.view == profile.view)
    return next(own, Compacted(view=profile.view))


def active_skills(events: Sequence[Event]) -> list[SkillActivated]:
    """A skill stays active for follow-up questions, until it is left or a later task activates another."""
    active: list[SkillActivated] = []
    for event in reversed(events):
        if event.type == "skill":
            active.insert(0, event)
        elif event.type == "skill_left" or (event.type == "user" and active):
            break
    return active


def render(
    events: Sequence[Event], cuts: Compacted, profile: Profile, system: str, images: Images, model: str = ""
) -> Prompt:
    """Only `model` gets its own reasoning and ids back: another's server may refuse them."""
    draft = _Draft(Message("system", system), cuts, profile, model)
    last_asked = next(event.seq for event in reversed(events) if event.type == "user")
    # A follow-up question is often about the latest pictures.
    pictured = max((event.seq for event in events if has_pictures(event)), default=0)
    active = {skill.seq for skill in active_skills(events)}
    # A model that is shown a few tools for each request can do without those of the earlier ones.
    offers_from = max(cuts.turns_before, cuts.skills_before if profile.tool_tokens is None else 0)
    for event in _as_read(events, cuts, profile):
        current = event.seq >= last_asked
        if isinstance(event, SkillActivated):
            if event.seq in active or event.seq >= max(cuts.skills_before, cuts.turns_before):
                draft.learn(event)
        elif isinstance(event, Offered):
            if event.seq >= offers_from:
                draft.offer(event)
        elif isinstance(event, UserSaid | UserAdded):
            shown = current or event.seq == pictured
            draft.ask(event, images([file.name for file in event.files]) if shown else ())
        elif isinstance(event, AssistantSaid):
            draft.reply(event)
        elif isinstance(event, CallEnded):
            draft.result(event, images(event.files) if current and event.seq >= cuts.results_before else ())
        elif isinstance(event, SkillLeft):
            draft.forget_skills()
    return draft.finish()


def has_pictures(event: Event) -> bool:
    return isinstance(event, UserSaid | UserAdded) and any(wording.kind_of(f.name) == "image" for f in event.files)


def _as_read(events: Sequence[Event], cuts: Compacted, profile: Profile) -> Iterator[Event]:
    """What is not cut, in the order in which a model reads it.

    Results follow the order of their calls. A message that came while the model was at work stands before the first
    reply that had read it. A task's opening offer stands with its request, also where a model took over later.
    """
    openings: dict[int, list[Offered]] = {}
    for event in events:
        if event.type == "user":
            opening = openings[event.seq] = []
        elif event.type == "offer" and event.view == profile.view:
            opening.append(event)
    unread: list[UserAdded] = []
    results: list[CallEnded] = []
    order: dict[str, int] = {}
    due: list[Offered] = []

    def before(read_to: float) -> Iterator[Event]:
        yield from due
        yield from sorted(results, key=lambda result: order.get(result.call, 0))
        due.clear()
        results.clear()
        while unread and unread[0].seq <= read_to:
            yield unread.pop(0)

    for event in events:
        if event.type in ("skill", "skill_left") or (event.type == "offer" and not event.view):
            yield event
        elif event.seq < cuts.turns_before:
            continue
        elif event.type == "user":
            yield from before(event.seq)
            yield event
            due += openings[event.seq]
        elif event.type == "addition":
            unread.append(event)
        elif event.seq < cuts.steps_before and not (event.type == "assistant" and event.at_limit):
            continue
        elif event.type == "assistant":
            yield from before(event.read_to)
            yield event
            order = {call.id: place for place, call in enumerate(event.calls)}
        elif event.type == "result":
            results.append(event)
    yield from before(float("inf"))


class _Draft:
    """Skills and offers are events of their own, but a template knows only turns: each joins the turn it came with."""

    def __init__(self, system: Message, cuts: Compacted, profile: Profile, model: str) -> None:
        self._cuts, self._profile, self._model = cuts, profile, model
        self._ids: dict[str, str] = {}
        self._prompt = Prompt([system])
        self._within_task = cuts.steps_before > cuts.turns_before
        self._notes = [wording.summary(cuts.summary), "" if self._within_task else wording.own_notes(cuts.notes)]
        self._offers: list[str] = []
        self._seen: set[str] = set()
        self._asked: Message | None = None
        self._first_turn = True
        self._memory = ""

    def learn(self, event: SkillActivated) -> None:
        text = wording.skill(event, self._profile)
        note = text if self._is_new(text) else ""

        if self._first_turn and self._asked and note and not any(self._notes):
            self._asked = replace(self._asked, shared=f"{note}\n\n")
        self._note_on_skills(note)

    def forget_skills(self) -> None:
        self._seen = {key for key in self._seen if not key.startswith("<skill")}

    def offer(self, event: Offered) -> None:
        self._offers += [name for name in event.tools if self._is_new(name)]
        if not event.in_system_prompt:
            skills = {name: text for name, text in event.skills.items() if self._is_new(f"/{name}")}
            self._note_on_skills(wording.short_list(skills))

    def ask(self, event: UserSaid | UserAdded, images: tuple[str, ...]) -> None:
        self._close_question()
        attached = wording.attachments(event.files)
        lead = self._lead(event) if isinstance(event, UserSaid) else wording.WHILE_AT_WORK
        words = self._within_room(event) if isinstance(event, UserAdded) else event.text
        text = _join(lead, attached, words)
        if self._first_turn and self._within_task:
            text = _join(text, wording.steps_left_out(self._cuts.notes, self._profile))
        self._asked = Message("user", text, images=images, own_words=_join(attached, words), attached=attached)

    def _lead(self, asked: UserSaid) -> str:
        memory = wording.memory(asked.memory) if asked.memory != self._memory else ""
        self._memory = asked.memory
        # A steered model works the date into whatever it is asked.
        today = "" if self._profile.steered and not cues.FROM_TODAY.search(asked.text) else wording.today(asked.date)
        return _join(memory, today, wording.SCHEDULED if asked.schedule else "")

    def _within_room(self, added: UserAdded) -> str:
        """A request that is too long is refused, but one that is added must not end the task that it joins."""
        cuts = self._cuts
        limit = max(cuts.shortened_bytes, _ROOM_FOR_NOTES) if added.seq < cuts.shortened_before else 0
        start = excerpt(added.text, limit or self._profile.result_bytes)
        return start if start == added.text else f"{start}\n{wording.rest_of(added.seq, len(start), self._profile)}"

    def reply(self, event: AssistantSaid) -> None:
        self._close_question()

        def shortened(text: str) -> str:
            if len(text.encode()) <= 2 * SHORTENED_BYTES:
                return text
            return wording.argument_left_out(excerpt(text, SHORTENED_BYTES // 2), text, event.seq)

        old, own = event.seq < self._cuts.arguments_before, event.model == self._model
        self._ids |= {call.id: (own and call.model_id) or call.id for call in event.calls}
        calls = tuple(
            ToolCall(self._ids[call.id], call.tool, map_text(call.arguments, shortened) if old else call.arguments)
            for call in event.calls
        )
        thought = None
        if own and event.reasoning_key:
            text = excerpt(event.reasoning, SHORTENED_BYTES) if old else event.reasoning
            thought = Thought(text, event.reasoning_key, () if old else event.signed)
        if not event.direct and (event.text or calls):
            self._add(Message("assistant", event.text, calls, thought=thought))

    def result(self, event: CallEnded, images: tuple[str, ...]) -> None:
        self._close_question()
        limit = self._profile.result_bytes + _ROOM_FOR_NOTES
        if event.seq < self._cuts.results_before:
            limit = SHORTENED_BYTES
        elif event.seq < self._cuts.shortened_before:
            limit = self._cuts.shortened_bytes
        text = wording.result(event, excerpt(event.text, limit), self._profile)
        message = Message("tool", text, call_id=self._ids.get(event.call), failed=event.status != "ok", images=images)
        self._add(self._with_notes(message))

    def finish(self) -> Prompt:
        self._close_question()
        return self._prompt

    def _note_on_skills(self, note: str) -> None:
        self._notes.append(note)
        self._prompt.skills.append(note)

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
        if self._offers or any(self._notes):
            message = replace(message, content=_join(*self._notes, message.content), offers=tuple(self._offers))
        self._prompt.tools += self._offers
        self._notes, self._offers = [], []
        return message

    def _add(self, message: Message) -> None:
        add_turn(self._prompt.messages, message)


def add_turn(messages: list[Message], message: Message) -> None:
    # A task that failed, or ended on a direct result, has no answer, and many templates insist on one.
    if message.role == "user" and messages[-1].role in ("user", "tool"):
        messages.append(Message("assistant", wording.DONE if wording.SHOWN_TO_USER in messages[-1].content else "…"))
    messages.append(message)


def _join(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
