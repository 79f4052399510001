"""Signing in and out of the console."""

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from ferry.service.accounts import SESSION_SECONDS
from ferry.service.directory.oidc import Attempt
from ferry.service.wiring import Service
from ferry.store.accounts import Source
from ferry.store.workspaces import MB
from ferry.web.auth import COOKIE, Identified, Identity, Serving, Via, Who, refuse_cross_site
from ferry.web.bodies import Body
from ferry.web.links import console_address

router = APIRouter(tags=["Session"])
_SAME_SITE = [Depends(refuse_cross_site)]
_ATTEMPT_COOKIE = "ferry_oidc"
_ATTEMPT_SECONDS = 900


class Me(BaseModel):
    name: str
    admin: bool
    groups: list[str]
    via: Via = Field(description="`password` stands for any session of the console.")
    source: Source
    display_name: str | None
    bundle: str
    version: str
    upload_bytes: int
    legacy_encoding: str
    revision: str = Field(description="Differs once the caller's list of conversations has changed.")


class SignIn(Body, frozen=True):
    name: str = Field(max_length=256)
    password: str = Field(max_length=1024)


class Ways(BaseModel):
    ldap: bool = Field(description="Whether the company's names and passwords work.")
    oidc: str | None = Field(description="The provider's label, which may be empty. Null where there is no provider.")


class Departure(BaseModel):
    url: str = Field(description="The provider's page.")
    returns_to: str = Field(description="The console, to which the provider adds `code` and `state`.")


class Arrival(Body, frozen=True):
    code: str = Field(max_length=8192)
    state: str = Field(max_length=256)


class SetupLink(Body, frozen=True):
    token: str


class Account(BaseModel):
    name: str


class Setup(SetupLink, frozen=True):
    password: str


class PasswordChange(Body, frozen=True):
    current: str = Field(max_length=1024)
    password: str


@router.get("/session")
async def who_am_i(identity: Identified, service: Serving) -> Me | None:
    """The caller, or null for someone who is not signed in."""
    return _me(identity, service) if identity else None


@router.post("/session", dependencies=_SAME_SITE)
async def sign_in(body: SignIn, service: Serving, request: Request, response: Response) -> Me:
    """Sets the session cookie. Repeated failures get 429, with Retry-After."""
    caller, secret = await service.sign_ins.by_password(body.name.strip(), body.password, _address(request))
    _set_cookie(request, response, secret)
    return _me(Identity(caller, "password"), service)


@router.get("/sign-in")
async def ways_to_sign_in(service: Serving) -> Ways:
    settings = service.settings
    return Ways(ldap=settings.ldap is not None, oidc=settings.oidc.label if settings.oidc else None)


@router.post("/oidc", dependencies=_SAME_SITE)
async def leave_for_provider(service: Serving, request: Request, response: Response) -> Departure:
    """Sets a cookie that ties the sign-in to this browser."""
    returns_to = console_address(request)
    attempt, url = await service.sign_ins.start_at_provider(returns_to)
    _set_cookie(request, response, attempt.secret, _ATTEMPT_COOKIE, _ATTEMPT_SECONDS)
    return Departure(url=url, returns_to=returns_to)


@router.post("/oidc-session", dependencies=_SAME_SITE)
async def return_from_provider(body: Arrival, service: Serving, request: Request, response: Response) -> Me:
    """Sets the session cookie. The console makes this request, so the cookies need never come with another site's."""
    attempt = Attempt(request.cookies.get(_ATTEMPT_COOKIE, ""))
    caller, secret = await service.sign_ins.by_provider(
        attempt, body.state, body.code, console_address(request), _address(request)
    )
    _set_cookie(request, response, "", _ATTEMPT_COOKIE)
    _set_cookie(request, response, secret)
    return _me(Identity(caller, "password"), service)


@router.delete("/session", status_code=204, dependencies=_SAME_SITE)
async def sign_out(service: Serving, request: Request, response: Response) -> None:
    service.accounts.sign_out(request.cookies.get(COOKIE, ""))
    _set_cookie(request, response, "")


@router.post("/setup/account", dependencies=_SAME_SITE)
async def check_link(body: SetupLink, service: Serving) -> Account:
    """Whose one-time link this is. It is not used up."""
    return Account(name=service.accounts.link_holder(body.token).name)


@router.post("/setup", dependencies=_SAME_SITE)
async def set_password_by_link(body: Setup, service: Serving, request: Request, response: Response) -> Me:
    """Uses up the token of a one-time link, and signs its user in."""
    caller, secret = await service.accounts.follow_link(body.token, body.password, _address(request))
    _set_cookie(request, response, secret)
    return _me(Identity(caller, "password"), service)


@router.put("/password", status_code=204)
async def change_password(
    body: PasswordChange, who: Who, service: Serving, request: Request, response: Response
) -> None:
    """Ends the user's other sessions."""
    secret = await service.accounts.change_password(who.name, body.current, body.password, _address(request))
    _set_cookie(request, response, secret)


def _me(identity: Identity, service: Service) -> Me:
    caller, settings = identity.caller, service.settings
    user = service.accounts.user(caller.name)
    return Me(
        name=caller.name,
        admin=caller.admin,
        groups=sorted(caller.groups),
        via=identity.via,
        source=user.source,
        display_name=user.display_name,
        bundle=settings.bundle.name,
        version=settings.bundle.version,
        upload_bytes=settings.service.max_upload_mb * MB,
        legacy_encoding=settings.service.legacy_encoding,
        revision=service.store.revision(caller.name),
    )


def _address(request: Request) -> str:
    return request.client.host if request.client else "socket"


def _set_cookie(
    request: Request, response: Response, secret: str, name: str = COOKIE, seconds: int = SESSION_SECONDS
) -> None:
    # With no path, a browser keeps it for the folder of this route: /api, under whatever sub-path it came by.
    response.set_cookie(
        name,
        secret,
        max_age=seconds if secret else 0,
        path=None,
        httponly=True,
        samesite="strict",
        secure=request.scope["scheme"] == "https",
    )
