"""Addresses in the console, as the person who is asking can reach them."""

from fastapi import Request

from ferry.web.edge import over_socket


def console_address(request: Request) -> str:
    public: str | None = request.app.state.service.settings.service.public_url
    address = public or (request.app.state.address if over_socket(request.scope) else str(request.base_url))
    return f"{address.rstrip('/')}/"


def conversation_link(request: Request, conversation: str) -> str:
    return f"{console_address(request)}#/c/{conversation}"


def setup_link(request: Request, token: str) -> str:
    """The token is in the fragment, which a browser never sends, so no proxy logs it."""
    return f"{console_address(request)}#/setup/{token}"
