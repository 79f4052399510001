"""Asking the directory without holding up the service: in threads of its own, and of whichever server answers."""

import asyncio
import hashlib
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from ferry.i18n import sentences, t
from ferry.sandbox.plan import authorities_file
from ferry.service.directory.caution import Search
from ferry.service.directory.person import DirectoryError, UnreachableError
from ferry.settings.directory import LdapSettings
from ferry.settings.layout import Layout
from ferry.trust import trusting

if TYPE_CHECKING:
    from ferry.service.directory.ldap.people import LdapPeople

T = TypeVar("T")

# Not the loop's own threads, which a server that hangs would take from everyone's work. None starts before its use.
_THREADS = ThreadPoolExecutor(8, "ldap")


class LdapClient:
    def __init__(self, layout: Layout, settings: LdapSettings) -> None:
        self._layout, self.settings = layout, settings
        self._answered = settings.url[0]

    @cached_property
    def search(self) -> Search:
        settings = self.settings
        scope = settings.model_dump_json(include={"base", "filter", "group_base"}, exclude_defaults=True)
        digest = hashlib.sha256(scope.encode()).hexdigest()[:16]
        return Search(settings.id_attribute or "", settings.group_attribute, digest)

    async def ask(self, question: Callable[["LdapPeople"], T]) -> T:
        """The server that answered last is tried first. Raises: DirectoryError."""
        faults = []
        for url in sorted(self.settings.url, key=lambda each: each != self._answered):
            try:
                answer = await self.ask_at(url, question)
            except UnreachableError as error:
                faults.append(str(error))
            else:
                self._answered = url
                return answer
        raise UnreachableError(sentences(*faults))

    async def ask_at(self, url: str, question: Callable[["LdapPeople"], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(_THREADS, self._ask, url, question)

    def _ask(self, url: str, question: Callable[["LdapPeople"], T]) -> T:
        from ferry.service.directory.ldap.connection import LdapConnection
        from ferry.service.directory.ldap.people import LdapPeople

        settings = self.settings
        with closing(LdapConnection(url, self._trust, settings.timeout_seconds)) as connection:
            connection.open()
            if refusal := connection.refusal_of(settings.user, settings.password):
                raise DirectoryError(
                    t(
                        "{url} refused the service account {user}: {said}. Check [ldap] user and password, and that "
                        "the account is neither disabled nor expired.",
                        url=url,
                        user=settings.user,
                        said=refusal,
                    )
                )
            return question(LdapPeople(connection, settings, str(self.search)))

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        return trusting(authorities_file(self._layout))
