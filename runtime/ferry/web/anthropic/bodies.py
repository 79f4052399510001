"""What Anthropic's clients send. Fields that Ferry has no use for are ignored."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ferry.errors import UsageError
from ferry.gateway.chat import ChatRequest, Message, Thought, ToolCall, ToolSpec
from ferry.i18n import t
from ferry.web.v1.asking import MOST_MESSAGES, MOST_TOOLS, TOOL_NAME, as_turns, offered
from ferry.web.v1.sealing import unsealed

# Claude Code starts with this line, whose value changes and would defeat every prefix cache.
_ATTRIBUTION = "x-anthropic-billing-header:"
_NO_PDF = "[A document is left out: this model takes only text and pictures. Extract its text with a tool.]"


class BlockSource(BaseModel):
    type: str
    media_type: str = ""
    data: str = ""


class Block(BaseModel):
    type: str
    text: str = ""
    source: BlockSource | str | None = None
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    tool_name: str = ""
    content: "str | Annotated[list[Block], Field(fail_fast=True)] | dict[str, Any] | None" = None
    is_error: bool | None = None
    thinking: str = ""
    data: str = ""


Content = str | Annotated[list[Block], Field(fail_fast=True)]


def _blocks(content: Content | dict[str, Any] | None) -> Sequence[Block]:
    return (
        [Block(type="text", text=content)] if isinstance(content, str) else content if isinstance(content, list) else []
    )


def _said(blocks: Sequence[Block]) -> tuple[str, tuple[str, ...]]:
    texts, images = [], []
    for block in blocks:
        source = block.source if isinstance(block.source, BlockSource) else BlockSource(type="")
        if block.type == "image":
            if source.type != "base64" or not source.media_type.startswith("image/"):
                raise UsageError(
                    t("messages: Ferry fetches no addresses and stores no files. Send each image as base64.")
                )
            images.append(f"data:{source.media_type};base64,{source.data}")
        elif block.type == "document":
            # Refusing it would spoil every later request of the conversation, which holds it again.
            texts.append(source.data if source.type == "text" else _NO_PDF)
        elif block.type == "tool_reference":
            # What a client's tool search found. Its definition is among the request's tools.
            texts.append(f"The tool {block.tool_name} is loaded, and can be called now.")
        elif block.type == "search_result":
            texts.append(_said(_blocks(block.content))[0])
        elif block.text:
            texts.append(block.text.partition("\n")[2] if block.text.startswith(_ATTRIBUTION) else block.text)
    return "\n\n".join(filter(None, texts)), tuple(images)


class Turn(BaseModel):
    role: Literal["user", "assistant", "system"]
    content: Content

    def to_messages(self) -> Iterator[Message]:
        blocks = _blocks(self.content)
        for result in (block for block in blocks if block.type == "tool_result"):
            text, images = _said(_blocks(result.content))
            # The other protocols give a result no status.
            text = f"The call failed: {text}" if result.is_error else text
            yield Message("tool", text, call_id=result.tool_use_id, failed=bool(result.is_error), images=images)
        text, images = _said(blocks)
        if self.role == "assistant":
            uses = [block for block in blocks if block.type == "tool_use"]
            calls = tuple(ToolCall(use.id, use.name, use.input if isinstance(use.input, dict) else {}) for use in uses)
            yield Message("assistant", text, calls, thought=_thought(blocks))
        elif text or images:
            yield Message(self.role, text, images=images)


def _thought(blocks: Sequence[Block]) -> Thought | None:
    text = "".join(block.thinking for block in blocks)
    return next(filter(None, (unsealed(block.data) for block in blocks)), Thought(text) if text else None)


class ClientTool(BaseModel):
    name: str = Field(default="", pattern=TOOL_NAME)
    description: str | None = None
    input_schema: dict[str, Any] | None = None  # Anthropic's own tools have none, and nothing here could run them.


class ToolChoice(BaseModel):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class Thinking(BaseModel):
    type: str
    budget_tokens: int | None = Field(default=None, ge=0, lt=2**31)


class OutputFormat(BaseModel):
    definition: dict[str, Any] = Field(alias="schema")


class OutputConfig(BaseModel):
    format: OutputFormat | None = None


class MessagesBody(BaseModel):
    model: str = Field(description="`default`, or a name from /v1/models.")
    messages: list[Turn] = Field(min_length=1, max_length=MOST_MESSAGES, fail_fast=True)
    system: Content | None = None
    stream: bool | None = None
    tools: list[ClientTool] | None = Field(default=None, max_length=MOST_TOOLS)
    tool_choice: ToolChoice | None = None
    thinking: Thinking | None = None
    output_config: OutputConfig | None = None
    max_tokens: int | None = Field(default=None, ge=1, lt=2**31)
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = None
    stop_sequences: Annotated[list[str], Field(fail_fast=True)] | None = None

    def to_request(self, user: str) -> ChatRequest:
        """Raises: UsageError."""
        rules = Message("system", _said(_blocks(self.system))[0])
        choice = self.tool_choice or ToolChoice()
        specs = (
            ToolSpec(tool.name, tool.description or "", tool.input_schema)
            for tool in self.tools or ()
            if tool.name and tool.input_schema is not None
        )
        forced = choice.name if choice.type == "tool" else None
        form = self.output_config.format if self.output_config else None
        sampling = {"top_p": self.top_p, "top_k": self.top_k, "stop": self.stop_sequences or None}
        return ChatRequest(
            as_turns([rules, *(message for turn in self.messages for message in turn.to_messages())]),
            offered(specs, forced, required=choice.type == "any"),
            "required" if choice.type == "any" or choice.type == "tool" else choice.type,
            parallel_calls=not (choice.disable_parallel_tool_use or forced),
            strict_calls=True,
            response_schema=form.definition if form else None,
            max_tokens=self.max_tokens,
            temperature=self.temperature,
            sampling={key: value for key, value in sampling.items() if value is not None},
            thinking=self.thinking.model_dump(exclude_none=True) if self.thinking else None,
            user=user,
        )
