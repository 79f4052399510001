"""Users, and the tokens that stand for them: keys, console sessions and one-time links. No token is stored in clear."""

import hashlib
import json
import secrets
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Row, bindparam, delete, insert, select, update

from ferry.errors import DiskFullError
from ferry.store.database import Database
from ferry.store.schema import tokens, users

# A key for the gateway alone is a kind of its own, which a release that knows no such limit does not accept.
TokenKind = Literal["key", "gateway", "session", "link"]
KEY_KINDS: tuple[TokenKind, ...] = ("key", "gateway")
Source = Literal["local", "proxy", "ldap", "oidc"]
# Why the company's word keeps someone out: disabled, no longer found, in none of user_groups, or not seen for long.
Bar = Literal["disabled", "gone", "groups", "absent"]
# Noting every use would make each request a write.
_USE_NOTED_EVERY = 60
_NOTE_USE = update(tokens).where(tokens.c.id == bindparam("token"))


@dataclass(frozen=True)
class User:
    name: str
    admin: bool
    groups: tuple[str, ...]
    password_hash: str | None
    created: float
    source: Source = "local"
    subject: str | None = None  # The directory's lasting id for them.
    directory_name: str | None = None
    display_name: str | None = None
    found_with: str | None = None  # The settings with which LDAP last found them.
    confirmed: float | None = None  # When their source last signed them in.
    barred: Bar | None = None
    suspended: bool = False  # By an admin, whatever the directory says.

    @property
    def shut_out(self) -> bool:
        return self.suspended or self.barred is not None


@dataclass(frozen=True)
class Token:
    id: str
    user: str
    label: str
    created: float
    used: float | None
    expires: float | None
    kind: TokenKind

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()


class AccountStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[str, User] = {}  # A task asks for its user's groups several times in each step.
        self._tokens: dict[str, Token] = {}  # By digest. Every open console shows its own every few seconds.

    def user(self, name: str) -> User | None:
        """Letter case is ignored, as company directories ignore it."""
        if known := self._known.get(name):
            return known
        with self._database.read() as connection:
            row = connection.execute(select(users).where(users.c.name.collate("NOCASE") == name)).first()
        return self._known.setdefault(row.name, _user(row)) if row else None

    def users(self) -> list[User]:
        with self._database.read() as connection:
            return [_user(row) for row in connection.execute(select(users).order_by(users.c.name))]

    def with_subject(self, source: Source, subject: str) -> User | None:
        return self._latest((users.c.source == source) & (users.c.subject == subject))

    def with_directory_name(self, source: Source, name: str) -> User | None:
        return self._latest((users.c.source == source) & (users.c.directory_name.collate("NOCASE") == name))

    def _latest(self, which: ColumnElement[bool]) -> User | None:
        with self._database.read() as connection:
            name = connection.scalar(select(users.c.name).where(which).order_by(users.c.confirmed.desc()))
        return self.user(name) if name else None

    def add(self, user: User) -> None:
        with self._database.begin() as connection:
            connection.execute(insert(users).values(_columns(user)))

    def save(self, user: User) -> None:
        with self._database.begin_even_if_full() as connection:
            connection.execute(update(users).where(users.c.name == user.name).values(_columns(user)))
        self._known.pop(user.name, None)

    def remove(self, name: str) -> None:
        with self._database.begin_even_if_full() as connection:
            connection.execute(delete(users).where(users.c.name == name))
        self._tokens.clear()
        self._known.pop(name, None)

    def issue(self, kind: TokenKind, user: str, *, label: str = "", expires: float | None = None) -> tuple[Token, str]:
        """Returns the token's record, and its secret, which cannot be had again."""
        now = time.time()
        token = Token(secrets.token_hex(6), user, label, now, None, expires, kind)
        secret = f"ferry_{secrets.token_hex(24)}"
        with self._database.begin_even_if_full() as connection:
            # A key stays, so that its owner can be told why it is refused.
            connection.execute(delete(tokens).where(tokens.c.expires < now, tokens.c.kind.not_in(KEY_KINDS)))
            connection.execute(insert(tokens).values(asdict(token) | {"digest": _digest(secret)}))
        return token, secret

    def token(self, secret: str, *kinds: TokenKind) -> Token | None:
        """Also one that has expired."""
        if (token := self._tokens.get(digest := _digest(secret))) is None:
            with self._database.read() as connection:
                row = connection.execute(select(tokens).where(tokens.c.digest == digest)).first()
            token = self._tokens.setdefault(digest, Token(**_values(Token, row))) if row else None
        if token is None or token.kind not in kinds:
            return None
        if not token.expired and (now := time.time()) - (token.used or 0) > _USE_NOTED_EVERY:
            self._tokens[digest] = replace(token, used=now)
            with suppress(DiskFullError), self._database.begin(durable=False) as connection:
                connection.execute(_NOTE_USE, {"token": token.id, "used": now})
        return token

    def holder(self, token: Token | None) -> User | None:
        """None once it has expired."""
        return self.user(token.user) if token and not token.expired else None

    def all_keys(self) -> list[Token]:
        query = select(tokens).where(tokens.c.kind.in_(KEY_KINDS)).order_by(tokens.c.created)
        with self._database.read() as connection:
            return [Token(**_values(Token, row)) for row in connection.execute(query)]

    def revoke_key(self, key_id: str) -> None:
        self._revoke(tokens.c.kind.in_(KEY_KINDS) & (tokens.c.id == key_id))

    def revoke_session(self, secret: str) -> None:
        self._revoke((tokens.c.kind == "session") & (tokens.c.digest == _digest(secret)))

    def revoke_all(self, user: str, *kinds: TokenKind) -> None:
        self._revoke((tokens.c.user == user) & tokens.c.kind.in_(kinds))

    def _revoke(self, which: ColumnElement[bool]) -> None:
        with self._database.begin_even_if_full() as connection:
            connection.execute(delete(tokens).where(which))
        self._tokens.clear()


def _digest(secret: str) -> str:
    # 192 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def _user(row: Row[Any]) -> User:
    return replace(User(**_values(User, row)), groups=tuple(json.loads(row.groups)))


def _values(kind: type[User | Token], row: Row[Any]) -> dict[str, Any]:
    return {field.name: getattr(row, field.name) for field in fields(kind)}


def _columns(user: User) -> dict[str, Any]:
    return asdict(user) | {"groups": json.dumps(user.groups)}
