"""The passwords that users store for other sites. They are sealed, so that a copy of the database alone has none."""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from pydantic import BaseModel
from sqlalchemy import delete, select
from sqlalchemy.dialects.sqlite import insert

from ferry.errors import FerryError, LimitError, NotFoundError, UsageError
from ferry.files import write_atomically
from ferry.i18n import t
from ferry.store.database import Database
from ferry.store.schema import site_passwords

MOST_SITES = 100
# Narrower than a browser's own parser, so that the two cannot disagree about the host.
_ORIGIN = re.compile(r"(https?)://([a-z0-9._-]{1,253}|\[[0-9a-f:]{2,39}\])(?::([0-9]{1,5}))?(?=[/?#]|\Z)", re.I | re.A)
_USUAL_PORTS = {"http": 80, "https": 443}


def origin_of(address: str) -> str:
    """The scheme, host and port as a browser writes them, or "" where the address has none that is certain."""
    if not (found := _ORIGIN.match(address)):
        return ""
    scheme, port = found[1].lower(), int(found[3] or 0)
    return f"{scheme}://{found[2].lower()}" + (f":{port}" if found[3] and port != _USUAL_PORTS[scheme] else "")


def require_origin(address: str) -> str:
    if site := origin_of(address.strip()):
        return site
    raise UsageError(t("Give the site's address as the browser shows it, starting with http:// or https://."))


@dataclass(frozen=True)
class Login:
    username: str
    password: str = field(repr=False)


class StoredPassword(BaseModel, frozen=True):
    site: str
    username: str
    saved: float


class SitePasswords:
    def __init__(self, database: Database, key_file: Path) -> None:
        self._database, self._key_file = database, key_file

    def of(self, user: str) -> list[StoredPassword]:
        query = select(site_passwords).where(site_passwords.c.user == user).order_by(site_passwords.c.site)
        with self._database.read() as connection:
            return [StoredPassword.model_validate(row._mapping) for row in connection.execute(query)]

    def save(self, user: str, address: str, login: Login) -> StoredPassword:
        stored = StoredPassword(site=require_origin(address), username=login.username, saved=time.time())
        if sum(each.site != stored.site for each in self.of(user)) >= MOST_SITES:
            raise LimitError(
                t("A user can store passwords for {most_sites} sites. Remove one first.", most_sites=MOST_SITES)
            )
        if not self._key_file.exists():
            write_atomically(self._key_file, Fernet.generate_key(), 0o600)
        row = stored.model_dump() | {"sealed": self._cipher().encrypt(login.password.encode()).decode()}
        upsert = insert(site_passwords).values(user=user, **row).on_conflict_do_update(["user", "site"], set_=row)
        with self._database.begin() as connection:
            connection.execute(upsert)
        return stored

    def remove(self, user: str, address: str) -> str:
        """Returns the site."""
        site = require_origin(address)
        which = delete(site_passwords).where(site_passwords.c.user == user, site_passwords.c.site == site)
        with self._database.begin_even_if_full() as connection:
            if not connection.execute(which).rowcount:
                raise NotFoundError(t("No password is stored for {site}.", site=site))
        return site

    def login(self, user: str, site: str) -> Login | None:
        query = select(site_passwords).where(site_passwords.c.user == user, site_passwords.c.site == site)
        with self._database.read() as connection:
            row = connection.execute(query).first()
        try:
            return Login(row.username, self._cipher().decrypt(row.sealed).decode()) if row else None
        except (InvalidToken, FileNotFoundError):
            raise FerryError(
                t("The password for {site} can no longer be read. Store it again in Settings.", site=site)
            ) from None

    def _cipher(self) -> Fernet:
        return Fernet(self._key_file.read_bytes())
