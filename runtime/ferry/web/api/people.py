"""Users and their keys."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from ferry.service.groups import groups_in
from ferry.store.accounts import Token, User
from ferry.web.auth import Admin, Operator, Serving, Who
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


class Group(BaseModel):
    name: str
    given: list[str] = Field(description="The tables of the settings that are limited to it.")


class Key(BaseModel):
    id: str
    user: str
    label: str
    created: float
    last_used: float | None


class IssuedKey(Key):
    key: str


class NewKey(Body, frozen=True):
    user: str | None = Field(None, description="Default: the caller.")
    label: str = Field("", max_length=200)


@router.get("/users")
async def list_users(admin: Admin, service: Serving) -> list[Person]:
    return [_person(user) for user in service.accounts.users()]


@router.get("/groups")
async def list_groups(admin: Admin, service: Serving) -> list[Group]:
    """Those that the settings name, and those that someone is in."""
    given = groups_in(service.settings)
    names = {*given, *(group for user in service.accounts.users() for group in user.groups)}
    return [Group(name=name, given=given.get(name, [])) for name in sorted(names)]


@router.post("/users", status_code=201)
async def add_user(body: NewUser, admin: Admin, service: Serving, request: Request) -> Invited:
    """The new user has no password until they follow the link."""
    user = service.accounts.add(admin.name, body.name, admin=body.admin, groups=body.groups)
    link = setup_link(request, service.accounts.new_link(admin.name, user.name))
    return Invited(**_person(user).model_dump(), link=link)


@router.patch("/users/{name}")
async def change_user(name: str, body: UserChange, admin: Admin, service: Serving) -> Person:
    return _person(service.accounts.change(admin.name, name, **dict(body)))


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
async def add_key(body: NewKey, who: Who, service: Serving) -> IssuedKey:
    """The key itself is shown this once."""
    token, secret = service.accounts.add_key(who, who.name if body.user is None else body.user, body.label)
    return IssuedKey(**_key(token).model_dump(), key=secret)


@router.delete("/keys/{key}", status_code=204)
async def remove_key(key: str, who: Who, service: Serving) -> None:
    service.accounts.remove_key(who, key)


def _person(user: User) -> Person:
    return Person.model_validate(asdict(user) | {"has_password": user.password_hash is not None})


def _key(token: Token) -> Key:
    return Key.model_validate(asdict(token) | {"last_used": token.used})
