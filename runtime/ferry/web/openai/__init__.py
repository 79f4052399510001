"""OpenAI's API under /v1, for other programs on the intranet."""

from ferry.web.openai.routes import router

__all__ = ["router"]
