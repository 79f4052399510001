"""What clients of OpenAI's Responses API send, such as Codex. Fields that Ferry has no use for are ignored."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ferry.errors import UsageError
from ferry.gateway.calls.written_calls import parse_arguments
from ferry.gateway.chat import ChatRequest, Message, Thought, ToolCall, ToolSpec
from ferry.i18n import t
from ferry.web.v1.asking import INLINE_IMAGE, MOST_MESSAGES, MOST_TOOLS, TOOL_NAME, as_turns, offered
from ferry.web.v1.sealing import unsealed

# A custom tool takes free text, which no other protocol has. The model is shown it as this one argument.
FREE_TEXT = "input"
_FREE_TEXT_SCHEMA = {"type": "object", "properties": {FREE_TEXT: {"type": "string"}}, "required": [FREE_TEXT]}


def flat_name(namespace: str | None, name: str) -> str:
    return f"{namespace.removesuffix('__')}__{name}" if namespace else name


class InputPart(BaseModel):
    type: Literal["input_text", "output_text", "text", "input_image", "refusal", "reasoning_text", "summary_text"]
    text: str = ""
    image_url: str | None = Field(default=None, pattern=INLINE_IMAGE)


Content = str | Annotated[list[InputPart], Field(fail_fast=True)] | None


def _said(content: Content) -> tuple[str, tuple[str, ...]]:
    if not isinstance(content, list):
        return content or "", ()
    if any(part.type == "input_image" and not part.image_url for part in content):
        raise UsageError(t("input: Ferry stores no files for clients. Send each image as a data: URL."))
    images = tuple(part.image_url for part in content if part.image_url)
    return "\n".join(part.text for part in content if part.text), images


class InputItem(BaseModel):
    type: str = "message"
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: Content = None
    summary: Content = None
    encrypted_content: str | None = None
    call_id: str | None = None
    name: str = ""
    namespace: str | None = None
    arguments: str | dict[str, Any] | None = None
    input: str = ""
    output: Content = None

    def to_message(self) -> Message | None:
        """None for the calls of OpenAI's own hosted tools."""
        match self.type:
            case "message":
                text, images = _said(self.content)
                return Message("system" if self.role == "developer" else self.role, text, images=images)
            case "reasoning":
                text = _said(self.content or self.summary)[0]
                return Message("assistant", thought=unsealed(self.encrypted_content or "") or Thought(text))
            case "function_call" | "custom_tool_call":
                given = parse_arguments(self.arguments) if self.type == "function_call" else {FREE_TEXT: self.input}
                call = ToolCall(self.call_id or "", flat_name(self.namespace, self.name), given or {})
                return Message("assistant", calls=(call,))
            case "function_call_output" | "custom_tool_call_output":
                text, images = _said(self.output)
                return Message("tool", text, call_id=self.call_id, images=images)
            case "item_reference" | "compaction":
                raise UsageError(
                    t("input: Ferry keeps no responses, so it cannot read a {type}. Send each item.", type=self.type)
                )
        return None


class Grammar(BaseModel):
    definition: str = ""


class ResponseTool(BaseModel):
    type: str
    name: str = Field(default="", pattern=TOOL_NAME)
    description: str | None = None
    parameters: dict[str, Any] | None = None
    format: Grammar | None = None
    tools: list["ResponseTool"] = Field(default=[], max_length=MOST_TOOLS)

    def to_spec(self, name: str) -> ToolSpec:
        if self.type == "function":
            return ToolSpec(name, self.description or "", self.parameters or {"type": "object"})
        grammar = (
            f" It follows this grammar:\n{self.format.definition}" if self.format and self.format.definition else ""
        )
        return ToolSpec(name, f"{self.description or ''}\nPut the text in {FREE_TEXT}.{grammar}", _FREE_TEXT_SCHEMA)


class NamedTool(BaseModel):
    type: Literal["function", "custom"]
    name: str


class TextFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    definition: dict[str, Any] = Field(default={"type": "object"}, alias="schema")


class TextOptions(BaseModel):
    format: TextFormat | None = None


class ReasoningOptions(BaseModel):
    effort: str | None = None


class ResponseBody(BaseModel):
    model: str = Field(description="`default`, or a name from /v1/models.")
    input: str | Annotated[list[InputItem], Field(min_length=1, max_length=MOST_MESSAGES, fail_fast=True)]
    instructions: str | None = None
    stream: bool | None = None
    tools: list[ResponseTool] | None = Field(default=None, max_length=MOST_TOOLS)
    tool_choice: Literal["auto", "none", "required"] | NamedTool | None = None
    parallel_tool_calls: bool | None = None
    text: TextOptions | None = None
    reasoning: ReasoningOptions | None = None
    max_output_tokens: int | None = Field(default=None, ge=1, lt=2**31)
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    previous_response_id: str | None = Field(default=None, description="Refused: send the whole `input`.")
    conversation: Any = Field(default=None, description="Refused: send the whole `input`.")

    @cached_property
    def origins(self) -> dict[str, tuple[str | None, ResponseTool]]:
        """Each tool's namespace and definition, by the name that the model knows it by."""
        return {flat_name(namespace, tool.name): (namespace, tool) for namespace, tool in self._own_tools()}

    def to_request(self, user: str) -> ChatRequest:
        """Raises: UsageError."""
        if self.previous_response_id or self.conversation:
            raise UsageError(t("Ferry keeps no responses. Send the whole conversation in input, with store = false."))
        items = [InputItem(content=self.input)] if isinstance(self.input, str) else self.input
        messages = [Message("system", self.instructions or ""), *filter(None, (item.to_message() for item in items))]
        forced = self.tool_choice.name if isinstance(self.tool_choice, NamedTool) else None
        choice = "required" if isinstance(self.tool_choice, NamedTool) else self.tool_choice or "auto"
        specs = (tool.to_spec(flat_name(namespace, tool.name)) for namespace, tool in self._own_tools())
        form = self.text.format if self.text else None
        sampling = {"top_p": self.top_p, "reasoning_effort": self.reasoning and self.reasoning.effort}
        return ChatRequest(
            as_turns(messages),
            offered(specs, forced, required=choice == "required"),
            choice,
            parallel_calls=self.parallel_tool_calls is not False and not forced,
            strict_calls=True,
            response_schema=form.definition if form and form.type != "text" else None,
            max_tokens=self.max_output_tokens,
            temperature=self.temperature,
            sampling={key: value for key, value in sampling.items() if value is not None},
            user=user,
        )

    def _own_tools(self) -> Iterator[tuple[str | None, ResponseTool]]:
        """Hosted tools, such as web search, are left out: nothing here could run them."""
        for outer in self.tools or ():
            namespace, members = (outer.name, outer.tools) if outer.type == "namespace" else (None, [outer])
            yield from ((namespace, tool) for tool in members if tool.name and tool.type in ("function", "custom"))
