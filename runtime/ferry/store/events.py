"""A conversation is an append-only list of these events. They are stored as JSON: add fields, never change one."""

import secrets
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from ferry.i18n.fields import MessageText

CallStatus = Literal["ok", "error", "denied", "unknown"]


class _Event(BaseModel, frozen=True):
    # The store sets both.
    seq: int = 0
    at: float = 0


class File(BaseModel, frozen=True):
    name: str
    size: int
    version: str = ""


class Call(BaseModel, frozen=True):
    id: str
    tool: str
    arguments: dict[str, Any]
    model_id: str = ""  # The id that the model gave it. Models reuse theirs, and some need them back.


def new_call_id() -> str:
    # Nine letters and digits suit even Mistral's template, should such a model take over.
    return secrets.token_hex(5)[:9]


class Retrieved(BaseModel, frozen=True):
    """A stretch of a result's text that quotes a file."""

    file: str  # A path in the workspace, or one under /folders.
    place: str
    version: str = ""
    start: int
    end: int


class Citation(BaseModel, frozen=True):
    file: str
    place: str
    version: str = ""
    text: str


class StandingApproval(BaseModel, frozen=True):
    """Covers every call of one tool, or all that a browser does on one site."""

    tool: str = ""
    revision: str = ""  # Of that tool.
    site: str = ""  # An origin, such as https://oa.corp.example.


class Effect(BaseModel, frozen=True):
    """What a call will do, for the person who is asked. `kind` and `values` let a client word it in their language."""

    kind: str
    values: dict[str, Any] = Field(default_factory=dict)
    text: str
    diff: str = ""


class UserSaid(_Event, frozen=True):
    """Starts a task."""

    type: Literal["user"] = "user"
    text: str
    files: tuple[File, ...] = ()
    date: str = ""
    instructions: str = ""  # An API client's own system message.
    without_skills: tuple[str, ...] = ()  # Hidden for this task, to measure what a skill adds.
    model: str = ""  # The name that the user chose. Empty for the default.
    memory: str = ""  # The user's, as it was then.
    schedule: str = ""  # The id of the schedule that started it, with what that may do unattended:
    standing: tuple[StandingApproval, ...] = ()
    outside: bool = False  # That schedule was written in a conversation that held outside content.
    language: str = "en"  # The user's, which scripts are told.
    key: str = ""  # The client's own name for it, by which a repeated send is known.
    replaces: int = 0  # The number of an earlier request. The model reads nothing from that one up to this.


class UserAdded(_Event, frozen=True):
    """Written while a task ran. The model reads it at its next step."""

    type: Literal["addition"] = "addition"
    text: str
    files: tuple[File, ...] = ()
    key: str = ""


class SkillActivated(_Event, frozen=True):
    type: Literal["skill"] = "skill"
    name: str
    body: str
    reason: MessageText
    outside: bool = False
    guessed: bool = False  # From the request's words, with neither the user nor the model asked.


class SkillLeft(_Event, frozen=True):
    """No skill is active from here on."""

    type: Literal["skill_left"] = "skill_left"


class Offered(_Event, frozen=True):
    """From here on the model knows these tools too, and may activate these skills (name: description)."""

    type: Literal["offer"] = "offer"
    tools: tuple[str, ...] = ()
    skills: dict[str, str] = Field(default_factory=dict)
    reason: MessageText = ""
    view: str = ""  # The profile whose opening offer this is. Empty where it holds for any model.
    in_system_prompt: bool = False  # Where the skills are listed, if not with the request.


class AssistantSaid(_Event, frozen=True):
    type: Literal["assistant"] = "assistant"
    text: str = ""
    reasoning: str = ""
    reasoning_key: Literal["", "reasoning_content", "reasoning"] = (
        ""  # The field that its server sent that in, and wants it back in.
    )
    signed: tuple[dict[str, Any], ...] = ()  # Anthropic's blocks of reasoning.
    calls: tuple[Call, ...] = ()
    sources: tuple[Citation, ...] = ()
    model: str = ""  # Empty where no model wrote it: a tool's direct output, or `ferry call`.
    direct: bool = False  # A tool's output, which the user gets verbatim.
    outside: bool = False  # A client supplied it as history, so what it was drawn from is not known.
    at_limit: bool = False  # Written as its task was stopped short, and so no finished answer.
    route: str = ""  # Tells models of one name apart.
    read_to: int = 0  # The number of the last event that its prompt held.
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    # Of its one prompt, by Ferry and by the model's server. Later estimates learn from the difference.
    estimated_tokens: int = 0
    counted_tokens: int = 0
    seconds: float = 0


class ApprovalAsked(_Event, frozen=True):
    type: Literal["approval"] = "approval"
    id: str
    call: Call
    reason: MessageText
    expires: float
    revision: str = ""  # Of the tool, as the person was asked about it.
    effect: Effect | None = None
    site: str = ""  # That a browser's call acts on.
    can_cover: StandingApproval | None = None  # What approving it for the task would cover.


class Decided(_Event, frozen=True):
    type: Literal["decision"] = "decision"
    approval: str
    verdict: Literal["approved", "rejected", "expired"]
    by: str = ""
    reason: MessageText = ""
    covers: StandingApproval | None = None  # For the rest of the task.


class CallStarted(_Event, frozen=True):
    """On disk before the call runs. With no result after it, the call was cut off."""

    type: Literal["intent"] = "intent"
    call: str
    covered_by: str = ""  # "approval ID" or "schedule ID", where it would otherwise have asked.


class CallEnded(_Event, frozen=True):
    type: Literal["result"] = "result"
    call: str
    status: CallStatus
    text: MessageText
    outside: bool = False
    direct: bool = False
    files: tuple[str, ...] = ()
    versions: dict[str, str] = Field(default_factory=dict)  # Of those files, by path.
    passages: tuple[Retrieved, ...] = ()
    seconds: float = 0


class Compacted(_Event, frozen=True):
    """How the prompt is shortened from here on, for one profile. The events themselves all stay."""

    type: Literal["compaction"] = "compaction"
    view: str = ""
    skills_before: int = 0  # Before this event number, skills that are no longer active are dropped;
    results_before: int = 0  # results give way to a pointer;
    arguments_before: int = 0  # so do long arguments;
    turns_before: int = 0  # tasks give way to the summary;
    steps_before: int = 0  # the steps of the first task that is left are dropped;
    shortened_before: int = 0  # and results are cut to `shortened_bytes`.
    shortened_bytes: int = 0
    summary: str = ""  # Quotes from the dropped tasks.
    notes: str = ""  # The model's own, with what it took to write them.
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0


class Noticed(_Event, frozen=True):
    """Something that the user should know, and the model need not."""

    type: Literal["notice"] = "notice"
    text: MessageText
    broken_off: str = ""  # What the user had been shown of a reply that was never finished.


class TaskEnded(_Event, frozen=True):
    """A task that is `waiting` goes on after the decision, and ends again."""

    type: Literal["end"] = "end"
    status: Literal["done", "waiting", "failed"]
    error: MessageText = ""
    stopped: bool = False  # By a person:
    by: str = ""  # its user, or an admin.


Event = Annotated[
    UserSaid
    | UserAdded
    | SkillActivated
    | SkillLeft
    | Offered
    | AssistantSaid
    | ApprovalAsked
    | Decided
    | CallStarted
    | CallEnded
    | Compacted
    | Noticed
    | TaskEnded,
    Field(discriminator="type"),
]
EVENT: TypeAdapter[Event] = TypeAdapter(Event)


class Delta(BaseModel, frozen=True):
    """A piece of the reply that is being written. Sent to those who follow; the next `assistant` event holds it all."""

    type: Literal["delta"] = "delta"
    text: str = ""
    reasoning: str = ""


class Busy(BaseModel, frozen=True):
    """Why nothing is being written yet. Sent to those who follow, and not stored."""

    type: Literal["progress"] = "progress"
    stage: Literal["loading", "queued", "reading"]
    position: int = 0
    done: int = 0
    total: int = 0


Update = Event | Delta | Busy
