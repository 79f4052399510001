"""Who is asking: a key, the console's cookie, the company's single sign-on, or the host's root over the socket."""

import hmac
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ferry.errors import ForbiddenError, NotFoundError, UsageError
from ferry.i18n import Language, Reader, preferred_language, t
from ferry.service.accounts import BUILT_IN_ADMIN, UnauthorizedError
from ferry.service.wiring import Service
from ferry.store.accounts import Token
from ferry.tools.tool import Caller
from ferry.web.edge import from_trusted_proxy, over_socket

COOKIE = "ferry_session"
Via = Literal["password", "key", "sso", "socket"]

_bearer = HTTPBearer(auto_error=False, scheme_name="key", description="A key from `ferry key add USER`.")


@dataclass(frozen=True)
class Identity:
    caller: Caller
    via: Via
    key: Token | None = None


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Serving = Annotated[Service, Depends(_service)]


async def refuse_cross_site(request: Request) -> None:
    """Another site can make a browser send our cookie, but not a header of its choice: Ferry allows no CORS."""
    if request.method not in {"GET", "HEAD"} and request.headers.get("X-Requested-With") != "ferry":
        raise ForbiddenError(t("A request without a key must carry the header X-Requested-With: ferry."))


async def _identify(
    request: Request, service: Serving, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Identity | None:
    request.state.identity = identity = await _identity_of(request, service, bearer)
    return identity


async def _identity_of(
    request: Request, service: Service, bearer: HTTPAuthorizationCredentials | None
) -> Identity | None:
    accounts = service.accounts
    acting_as = unquote(request.headers.get("X-Ferry-User", ""))
    headers = service.settings.service
    signed_on = _from_proxy(request, headers.user_header)

    # Anthropic's clients send their key in this header.
    if not bearer and (key := request.headers.get("x-api-key", "")).startswith("ferry_"):
        bearer = HTTPAuthorizationCredentials(scheme="Bearer", credentials=key)
    # A sign-on proxy may pass its own bearer token along, which means nothing here.
    if bearer and (bearer.credentials.startswith("ferry_") or not any(signed_on)):
        if over_socket(request.scope) and hmac.compare_digest(bearer.credentials.encode(), request.app.state.token):
            try:
                return Identity(accounts.caller(acting_as or BUILT_IN_ADMIN, even_shut_out=True), "socket")
            except NotFoundError as error:
                raise UsageError(t("--user: {error}", error=error)) from None
        caller, token = accounts.by_key(bearer.credentials)
        if caller.gateway_only and not request.scope["path"].removeprefix(request.scope["root_path"]).startswith(
            "/v1/"
        ):
            raise ForbiddenError(t("This key is for the models under /v1 only. Make another without that limit."))
        if acting_as and acting_as.lower() != caller.name.lower():
            raise ForbiddenError(
                t("This key is {caller}'s. Only root and the service's user may act as another.", caller=caller.name)
            )
        return Identity(caller, "key", token)

    name = _only(signed_on, headers.user_header)
    if name:
        await refuse_cross_site(request)
        listed = _only(_from_proxy(request, headers.groups_header), headers.groups_header)
        groups = tuple(filter(None, map(str.strip, listed.split(","))))
        return Identity(await service.sign_ins.by_proxy(name, groups), "sso")
    if in_session := accounts.by_session(request.cookies.get(COOKIE, "")):
        await refuse_cross_site(request)
        return Identity(in_session, "password")
    return None


def _from_proxy(request: Request, header: str | None) -> list[str]:
    return request.headers.getlist(header) if header and from_trusted_proxy(request.scope) else []


def _only(values: list[str], header: str | None) -> str:
    if len(values) > 1:
        raise UnauthorizedError(
            t("The header {header} came twice. The proxy must replace it, not add to it.", header=header)
        )
    return "".join(values).encode("latin-1").decode(errors="replace")


Identified = Annotated[Identity | None, Depends(_identify)]


def named_language(request: Request) -> Language | None:
    wish = request.headers.get("Accept-Language", "*")
    return None if wish == "*" else preferred_language(wish)


def reader_of(request: Request) -> Reader:
    """A program, which names no language, gets the whole message. So does root, whomever it acts as."""
    identity: Identity | None = getattr(request.state, "identity", None)
    admin = identity is not None and (identity.caller.admin or identity.via == "socket")
    return Reader(language, admin) if (language := named_language(request)) else Reader()


async def _reader(request: Request, identity: Identified) -> Reader:
    return reader_of(request)


Reading = Annotated[Reader, Depends(_reader)]


async def _who(request: Request, identity: Identified) -> Caller:
    if identity:
        return identity.caller
    if over_socket(request.scope):
        raise UnauthorizedError(t("Run this with sudo, or set FERRY_KEY to a key from `sudo ferry key add USER`."))
    raise UnauthorizedError(t("Sign in, or send `Authorization: Bearer KEY` with a key from `ferry key add USER`."))


Who = Annotated[Caller, Depends(_who)]


async def _admin(who: Who) -> Caller:
    if not who.admin:
        raise ForbiddenError(t("Only an admin may do this, and {who} is not one.", who=who.name))
    return who


Admin = Annotated[Caller, Depends(_admin)]


async def _operator(who: Admin, identity: Identified) -> Caller:
    if identity is None or identity.via != "socket":
        raise ForbiddenError(
            t("Only root and the service's user may do this, on the server itself and with no FERRY_KEY.")
        )
    return who


Operator = Annotated[Caller, Depends(_operator)]
