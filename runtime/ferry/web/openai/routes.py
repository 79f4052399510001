"""The routes: the model `agent` is the whole agent, and any other is the gateway alone."""

import base64
import struct
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, Request, Response

from ferry.errors import ForbiddenError, UsageError
from ferry.gateway.chat import Chunk, Usage
from ferry.gateway.choice import ModelChoice, no_such_model
from ferry.gateway.gateway import Gateway
from ferry.i18n import t
from ferry.settings.gateway import AGENT_MODEL
from ferry.tools.tool import Caller
from ferry.web.auth import Serving, Who
from ferry.web.links import conversation_link
from ferry.web.openai.agent import follow_task, start_task
from ferry.web.openai.bodies import ChatBody, EmbeddingsBody
from ferry.web.openai.chat_replies import ChatEncoder
from ferry.web.openai.response_bodies import ResponseBody
from ferry.web.openai.response_replies import ResponseEncoder
from ferry.web.v1.asking import ask, require_model
from ferry.web.v1.refusals import deadline, described, refusing
from ferry.web.v1.streaming import ModelResponse

router = APIRouter(prefix="/v1", tags=["OpenAI"], route_class=refusing(described))


@router.get("/models")
async def list_models(request: Request, who: Who, service: Serving) -> dict[str, Any]:
    return {"object": "list", "data": [_model(name, request) for name in _names(service.gateway, who)]}


@router.get("/models/{name}")
async def get_model(name: str, request: Request, who: Who, service: Serving) -> dict[str, Any]:
    if name not in (names := _names(service.gateway, who)):
        raise no_such_model(name, names)
    return _model(name, request)


@router.post("/chat/completions")
async def create_chat_completion(body: ChatBody, request: Request, who: Who, service: Serving) -> Response:
    """As OpenAI's, streamed or not. `model` in the reply names the model that spoke."""
    if body.model == AGENT_MODEL and who.gateway_only:
        raise ForbiddenError(t("This key is for the models only, and not for the agent. Use the model default."))
    if body.model not in (names := _chat_names(service.gateway, who)):
        raise no_such_model(body.model, names)
    if body.model != AGENT_MODEL:
        chunks, extra = _chat(service.gateway, body, who), {}
    elif body.response_schema() is not None or body.tool_choice not in (None, "auto", "none"):
        raise UsageError(t("The model agent has its own tools, and answers in prose. Use the model default for this."))
    else:
        conversation, after = await start_task(service, who, [message.to_message() for message in body.messages])
        chunks = follow_task(service, who, conversation, after, conversation_link(request, conversation))
        extra = {"conversation": conversation}
    encoder = ChatEncoder(with_usage=bool(body.stream_options and body.stream_options.include_usage), extra=extra)
    return ModelResponse(chunks, encoder, service.settings.gateway.max_seconds, stream=bool(body.stream))


@router.post("/responses")
async def create_response(body: ResponseBody, who: Who, service: Serving) -> Response:
    """As OpenAI's with `store` off, streamed or not, whichever model is behind it."""
    require_model(service.gateway, who, body.model)
    chunks = ask(service.gateway, who, body.model, body.to_request)
    return ModelResponse(chunks, ResponseEncoder(body), service.settings.gateway.max_seconds, stream=bool(body.stream))


@router.post("/embeddings")
async def create_embeddings(body: EmbeddingsBody, who: Who, service: Serving) -> dict[str, Any]:
    embedder = service.gateway.require_embedder()
    service.usage.admit(who.name)
    async with deadline(service.settings.gateway.max_seconds):
        vectors, tokens = await embedder.embed(body.texts(), truncate=False, user=who.name)
    service.usage.count(who.name, embedder.name, Usage(prompt=tokens))
    if body.dimensions not in (None, len(vectors[0])):
        raise UsageError(
            t("dimensions: this model's vectors always have {count}. Leave it out.", count=len(vectors[0]))
        )
    data = [
        {
            "object": "embedding",
            "index": n,
            "embedding": _packed(vector) if body.encoding_format == "base64" else vector,
        }
        for n, vector in enumerate(vectors)
    ]
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "model": embedder.name, "data": data, "usage": usage}


async def _chat(gateway: Gateway, body: ChatBody, caller: Caller) -> AsyncGenerator[Chunk, None]:
    await body.check_schemas(caller.name)
    async with aclosing(ask(gateway, caller, body.model, body.to_request)) as chunks:
        async for chunk in chunks:
            yield chunk


def _chat_names(gateway: Gateway, caller: Caller) -> list[str]:
    default, *named = gateway.names(ModelChoice(belongs=caller.belongs))
    return [default, *named] if caller.gateway_only else [default, AGENT_MODEL, *named]


def _names(gateway: Gateway, caller: Caller) -> list[str]:
    return [*_chat_names(gateway, caller), *([gateway.require_embedder().name] if gateway.can_embed else [])]


def _model(name: str, request: Request) -> dict[str, Any]:
    """Anthropic's clients ask at the same address, and need fields of their own."""
    model = {"id": name, "object": "model", "created": 0, "owned_by": "ferry"}
    anthropics = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z", "lifecycle": "active"}
    return model | anthropics if "anthropic-version" in request.headers else model


def _packed(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
