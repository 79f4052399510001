"""What OpenAI's clients send. Fields that Ferry has no use for are ignored, as other servers ignore them."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ferry.errors import UsageError
from ferry.gateway.calls.written_calls import parse_arguments
from ferry.gateway.chat import ChatRequest, Message, Thought, ToolCall, ToolSpec
from ferry.gateway.upstreams.openai_wire import SAMPLING
from ferry.i18n import t
from ferry.schemas.checking import problems_of_schema
from ferry.web.v1.asking import INLINE_IMAGE, MOST_MESSAGES, MOST_TOOLS, TOOL_NAME, offered

MOST_INPUTS = 2048
# vLLM would take these for arguments of its own, and render a template that the caller wrote.
_NOT_FOR_A_TEMPLATE = {"chat_template", "tokenize"}
# The protocol gives a result no status.
_FAILURE = re.compile(r"error\W*[:!]|failed", re.IGNORECASE)
Penalty = Annotated[float, Field(ge=-2, le=2)]


class ImageAddress(BaseModel):
    url: str = Field(pattern=INLINE_IMAGE)


class ContentPart(BaseModel):
    type: Literal["text", "image_url", "refusal"]
    text: str = ""
    image_url: ImageAddress | None = None


class CalledFunction(BaseModel):
    name: str
    arguments: str | dict[str, Any] | None = None


class PastCall(BaseModel):
    id: str = ""
    function: CalledFunction


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | Annotated[list[ContentPart], Field(fail_fast=True)] | None = None
    tool_calls: Annotated[list[PastCall], Field(fail_fast=True)] | None = None
    tool_call_id: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None

    def to_message(self) -> Message:
        parts = self.content if isinstance(self.content, list) else [ContentPart(type="text", text=self.content or "")]
        # Arguments that another server cut off would otherwise spoil every later request.
        calls = tuple(
            ToolCall(call.id, call.function.name, parse_arguments(call.function.arguments) or {})
            for call in self.tool_calls or ()
        )
        text = "\n".join(part.text for part in parts if part.text)
        return Message(
            "system" if self.role == "developer" else self.role,
            text,
            calls if self.role == "assistant" else (),
            self.tool_call_id,
            failed=self.role == "tool" and bool(_FAILURE.search(text[:30])),
            images=tuple(part.image_url.url for part in parts if part.image_url),
            thought=self._thought() if self.role == "assistant" else None,
        )

    def _thought(self) -> Thought | None:
        if isinstance(self.reasoning_content, str) and self.reasoning_content:
            return Thought(self.reasoning_content)
        return Thought(self.reasoning, "reasoning") if isinstance(self.reasoning, str) and self.reasoning else None


class Function(BaseModel):
    name: str = Field(pattern=TOOL_NAME)
    description: str | None = None
    parameters: dict[str, Any] | None = None


class FunctionTool(BaseModel):
    type: Literal["function"] = "function"
    function: Function


class NamedSchema(BaseModel):
    definition: dict[str, Any] = Field(default={"type": "object"}, alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatBody(BaseModel):
    model: str = Field(description="`default` or a name for the model alone, or `agent` for the whole agent.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=MOST_MESSAGES, fail_fast=True)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    tools: list[FunctionTool] | None = Field(default=None, max_length=MOST_TOOLS)
    tool_choice: Literal["auto", "none", "required"] | FunctionTool | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    max_tokens: int | None = Field(default=None, ge=1, lt=2**31)
    max_completion_tokens: int | None = Field(default=None, ge=1, lt=2**31)
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    stop: str | Annotated[list[str], Field(fail_fast=True)] | None = None
    seed: int | None = None
    reasoning_effort: str | None = None
    # Other servers' own, which are passed on for them to judge.
    top_k: Any = None
    min_p: Any = None
    repetition_penalty: Any = None
    enable_thinking: Any = None
    thinking: Any = None
    chat_template_kwargs: Any = None
    n: Literal[1] | None = None
    functions: None = Field(default=None, description="Refused: send `tools`.")

    def to_request(self, user: str) -> ChatRequest:
        """Raises: UsageError."""
        forced = self.tool_choice.function.name if isinstance(self.tool_choice, FunctionTool) else None
        functions = (tool.function for tool in self.tools or ())
        specs = (
            ToolSpec(each.name, each.description or "", each.parameters or {"type": "object"}) for each in functions
        )
        return ChatRequest(
            tuple(message.to_message() for message in self.messages),
            offered(specs, forced, required=self.tool_choice == "required"),
            "required" if isinstance(self.tool_choice, FunctionTool) else self.tool_choice or "auto",
            parallel_calls=self.parallel_tool_calls is not False and not forced,
            strict_calls=True,
            response_schema=self.response_schema(),
            max_tokens=self.max_completion_tokens or self.max_tokens,
            temperature=self.temperature,
            sampling=self._sampling(),
            thinking=self._thinking(),
            user=user,
        )

    async def check_schemas(self, user: str) -> None:
        """Raises: UsageError."""
        schemas = {f"The parameters of {each.function.name}": each.function.parameters for each in self.tools or ()}
        for place, schema in (schemas | {"response_format": self.response_schema()}).items():
            if schema and (problems := await problems_of_schema(schema, user)):
                raise UsageError(t("{place}: not a valid JSON Schema: {problems}", place=place, problems=problems[0]))

    def response_schema(self) -> dict[str, Any] | None:
        if self.response_format is None or self.response_format.type == "text":
            return None
        return (self.response_format.json_schema or NamedSchema()).definition

    def _thinking(self) -> dict[str, Any] | None:
        """For an upstream of Anthropic's API, where it has that API's shape."""
        return self.thinking if isinstance(self.thinking, dict) and "type" in self.thinking else None

    def _sampling(self) -> dict[str, Any]:
        sampling = self.model_dump(include=set(SAMPLING), exclude_none=True)
        if isinstance(given := sampling.pop("chat_template_kwargs", None), dict):
            sampling["chat_template_kwargs"] = {key: given[key] for key in given if key not in _NOT_FOR_A_TEMPLATE}
        return sampling


class EmbeddingsBody(BaseModel):
    model: str = Field(default="", description="Any name: there is one embedding model.")
    input: str | Annotated[list[str | int | list[int]], Field(fail_fast=True)]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = None

    def texts(self) -> list[str]:
        """Raises: UsageError."""
        inputs = [self.input] if isinstance(self.input, str) else self.input
        texts = [text for text in inputs if isinstance(text, str)]
        if len(texts) < len(inputs):
            raise UsageError(
                t(
                    "input holds token numbers, which belong to another model. Send text (in LangChain: "
                    "check_embedding_ctx_length=False)."
                )
            )
        if not (0 < len(texts) <= MOST_INPUTS and all(texts)):
            raise UsageError(
                t("input must hold 1 to {most_inputs} texts, none of them empty.", most_inputs=MOST_INPUTS)
            )
        return texts
