"""Users and their keys."""

from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from ferry.i18n.fields import MessageText
from ferry.service.groups import groups_in
from ferry.service.wiring import Service
from ferry.store.accounts import Bar, Source, Token, User
from ferry.web.auth import Admin, Identified, Operator, Reading, Serving, Who
from ferry.web.bodies import Body
from ferry.web.links import setup_link

router = APIRouter(tags=["People"])
Everyones = Annotated[bool, Query(alias="all", description="For an admin: everyone's, not only their own.")]


class Person(BaseModel):
    name: str
    admin: bool
    groups: tuple[str, ...]
    has_password: bool
    created: float
    source: Source
    display_name: str | None
    directory_name: str | None = Field(
        description="Their name in the directory. A rename there leaves `name` as it is."
    )
    barred: Bar | None = Field(description="Why the directory keeps them out, if it does.")
    suspended: bool = Field(description="Whether an admin keeps them out.")
    from_directory: list[Literal["groups", "admin"]] = Field(description="What cannot be changed here.")


class Link(BaseModel):
    link: str | None


class Invited(Person):
    link: str


class NewUser(Body, frozen=True):
    name: str
    admin: bool = False
    groups: list[str] = Field([], max_length=200)


class UserChange(Body, frozen=True):
    admin: bool | None = None
    groups: list[str] | None = Field(None, max_length=200, description="In place of all that they are in.")
    join: list[str] = Field([], max_length=200)
    leave: list[str] = Field([], max_length=200)
    suspended: bool | None = Field(None, description="Shuts them out, and deletes nothing.")


class HandOver(Body, frozen=True):
    source: Source
    directory_name: str | None = Field(None, max_length=256, description="Their name there, if it is another.")


class SyncWish(Body, frozen=True):
    force: bool = Field(False, description="Also take away the access of those who would be held.")


class Synced(BaseModel):
    checked: int
    changed: list[str]
    held: list[str] = Field(description="Those who keep their access, since its loss looks like a wrong setting.")
    warnings: list[MessageText]


class Group(BaseModel):
    name: str
    given: list[str] = Field(description="The tables of the settings that are limited to it.")


class Key(BaseModel):
    id: str
    user: str
    label: str
    created: float
    last_used: float | None
    expires: float | None
    gateway_only: bool


class IssuedKey(Key):
    key: str


class NewKey(Body, frozen=True):
    user: str | None = Field(None, description="Default: the caller.")
    label: str = Field("", max_length=200)
    expires: float | None = Field(None, allow_inf_nan=False, description="Default: never.")
    gateway_only: bool = Field(False, description="Only the models under /v1: not the agent, the tools or /api.")


@router.get("/users")
async def list_users(admin: Admin, service: Serving) -> list[Person]:
    return [_person(service, user) for user in service.accounts.users()]


@router.get("/groups")
async def list_groups(admin: Admin, service: Serving) -> list[Group]:
    """Those that the settings name, and those that an admin has put someone in."""
    given = groups_in(service.settings)
    own = (user for user in service.accounts.users() if not service.accounts.admission(user.source).gives_groups)
    names = {*given, *(group for user in own for group in user.groups)}
    return [Group(name=name, given=given.get(name, [])) for name in sorted(names)]


@router.post("/users", status_code=201)
async def add_user(body: NewUser, admin: Admin, service: Serving, request: Request) -> Invited:
    """The new user has no password until they follow the link."""
    user = service.accounts.add(admin.name, body.name, admin=body.admin, groups=body.groups)
    link = setup_link(request, service.accounts.new_link(admin.name, user.name))
    return Invited(**_person(service, user).model_dump(), link=link)


@router.patch("/users/{name}")
async def change_user(name: str, body: UserChange, admin: Admin, service: Serving) -> Person:
    return _person(service, service.accounts.change(admin.name, name, **dict(body)))


@router.put("/users/{name}/source")
async def hand_over_user(name: str, body: HandOver, admin: Admin, service: Serving) -> Person:
    """Changes who signs the user in. Their work and keys stay; their sessions and their password here end."""
    return _person(service, await service.directory.hand_over(admin.name, name, body.source, body.directory_name))


@router.post("/directory/sync")
async def sync_users(admin: Admin, service: Serving, reader: Reading, body: SyncWish | None = None) -> Synced:
    """Runs the periodic check against the directory now."""
    done = await service.directory.sync(admin.name, force=bool(body and body.force))
    return reader.worded(Synced(**asdict(done), warnings=service.directory.warnings))


@router.delete("/users/{name}", status_code=204)
async def remove_user(name: str, admin: Admin, service: Serving) -> None:
    """Their keys, conversations and workspace go too, so that no later holder of the name inherits them."""
    with service.accounts.removing(admin.name, name) as user:
        await service.forget(user.name)


@router.post("/users/{name}/link")
async def make_link(name: str, admin: Admin, service: Serving, request: Request) -> Link:
    """A one-time link with which the user sets a new password."""
    return Link(link=setup_link(request, service.accounts.new_link(admin.name, name)))


@router.post("/setup-link", include_in_schema=False)
async def make_first_link(operator: Operator, service: Serving, request: Request) -> Link:
    token = service.accounts.first_link()
    return Link(link=setup_link(request, token) if token else None)


@router.get("/keys")
async def list_keys(who: Who, service: Serving, everyones: Everyones = False) -> list[Key]:
    return [_key(token) for token in service.accounts.keys(who, everyones=everyones)]


@router.post("/keys", status_code=201)
async def add_key(body: NewKey, who: Who, identity: Identified, service: Serving) -> IssuedKey:
    """The key itself is shown this once."""
    token, secret = service.accounts.add_key(
        who,
        who.name if body.user is None else body.user,
        body.label,
        expires=body.expires,
        gateway_only=body.gateway_only,
        asking_with=identity.key if identity else None,
    )
    return IssuedKey(**_key(token).model_dump(), key=secret)


@router.delete("/keys/{key}", status_code=204)
async def remove_key(key: str, who: Who, service: Serving) -> None:
    service.accounts.remove_key(who, key)


def _person(service: Service, user: User) -> Person:
    admission = service.accounts.admission(user.source)
    fixed = [key for key, given in (("groups", admission.gives_groups), ("admin", admission.admin_groups)) if given]
    return Person.model_validate(vars(user) | {"has_password": user.password_hash is not None, "from_directory": fixed})


def _key(token: Token) -> Key:
    return Key.model_validate(asdict(token) | {"last_used": token.used, "gateway_only": token.kind == "gateway"})
