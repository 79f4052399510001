"""Finding people in the directory, on a connection that is bound as the service account. Everything here blocks."""

import re
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from ferry.errors import ForbiddenError
from ferry.i18n import t
from ferry.service.directory.ldap import membership, standing
from ferry.service.directory.ldap.connection import LdapConnection, LdapEntry, equals
from ferry.service.directory.person import DirectoryError, Person
from ferry.service.names import folded, split_domain
from ferry.settings.directory import LdapSettings

_ACTIVE_DIRECTORY = "1.2.840.113556.1.4.800"
_ROOT_DSE = ("namingContexts", "defaultNamingContext", "configurationNamingContext", "supportedCapabilities")
# Active Directory says these only to someone who gave the right password.
_PASSWORD_TOO_OLD = re.compile(r"data (532|773)\b")


class LdapPeople:
    def __init__(self, connection: LdapConnection, settings: LdapSettings, found_with: str) -> None:
        self._connection, self._settings, self._found_with = connection, settings, found_with
        self._server = connection.read("", _ROOT_DSE) or LdapEntry("", {})
        self.active_directory = _ACTIVE_DIRECTORY in self._server.texts("supportedCapabilities")
        usual = (
            ("sAMAccountName", "objectGUID", "(&(objectCategory=person)(objectClass=user))")
            if self.active_directory
            else ("uid", "entryUUID", "(|(objectClass=person)(objectClass=posixAccount))")
        )
        self.name_attribute = settings.name_attribute or usual[0]
        self.id_attribute = settings.id_attribute or usual[1]
        self.filter = settings.filter or usual[2]

    @cached_property
    def base(self) -> str:
        usual = self._server.text("defaultNamingContext") or self._server.text("namingContexts")
        return self._existing("base", self._settings.base or usual)

    @cached_property
    def membership(self) -> membership.Membership:
        wanted = self._settings.group_base
        base = self._existing("group_base", wanted) if wanted else self._root
        return membership.Membership(self._connection, self._root_of(base), base, self._settings.group_attribute)

    def some(self, limit: int) -> list[LdapEntry]:
        """Raises: DirectoryError where the settings find no one who could sign in."""
        if found := self._search(f"({self.name_attribute}=*)", limit):
            return found
        if self._search("", 1):
            raise self._lacking("name_attribute", self.name_attribute)
        raise DirectoryError(
            t(
                "The filter {filter} finds no one under {base}. Check [ldap] filter, that people are under that base, "
                "and that the service account may read them.",
                filter=self.filter,
                base=self.base,
            )
        )

    def authenticate(self, typed: str, password: str) -> Person | None:
        """Leaves the connection bound as that person, so nothing more can be asked on it."""
        if (entry := self._named(typed)) is None:
            return None
        person = self.person(entry)
        if (refusal := self._connection.refusal_of(entry.dn, password)) and _PASSWORD_TOO_OLD.search(refusal):
            raise ForbiddenError(t("Your company password has expired or must be changed. Change it, then sign in."))
        return None if refusal else person

    def find(self, typed: str) -> Person | None:
        entry = self._named(typed)
        return self.person(entry) if entry else None

    def by_subject(self, subjects: Iterable[str]) -> dict[str, Person]:
        """Also those who are outside the base or the filter."""
        people = {}
        for subject in subjects:
            condition = equals(self.id_attribute, bytes.fromhex(subject))
            if inside := self._search(condition, 1):
                people[subject] = self.person(inside[0])
            elif outside := self._connection.search(self._root, condition, self._attributes, 1):
                people[subject] = replace(self.person(outside[0]), outside=True)
        return people

    def subject_of(self, entry: LdapEntry) -> str:
        if subject := entry.raw(self.id_attribute):
            return subject.hex()
        raise self._lacking("id_attribute", self.id_attribute)

    def person(self, entry: LdapEntry) -> Person:
        groups, groups_outside = self.membership.groups_of(entry)
        return Person(
            source="ldap",
            subject=self.subject_of(entry),
            name=entry.text(self.name_attribute),
            display_name=entry.text(self._settings.display_attribute) or entry.text("cn") or None,
            groups=groups,
            groups_outside=groups_outside,
            disabled=standing.is_disabled(entry, time.time()),
            found_with=self._found_with,
        )

    def _named(self, typed: str) -> LdapEntry | None:
        tries = [(self.name_attribute, typed)]
        name, domain = split_domain(typed)
        if self.active_directory and "@" in typed:
            tries.append(("userPrincipalName", typed))
        if name and domain and folded(domain) in self._domains:
            tries.append((self.name_attribute, name))
        for attribute, value in tries:
            found = self._search(equals(attribute, value), 2) if value else []
            # A server also takes spellings that the throttle would count apart, such as one with a soft hyphen.
            if len(found) == 1 and folded(value) in map(folded, found[0].texts(attribute)):
                return found[0]
        return None

    def _search(self, condition: str, limit: int) -> list[LdapEntry]:
        return self._connection.search(self.base, f"(&{self.filter}{condition})", self._attributes, limit)

    @cached_property
    def _attributes(self) -> list[str]:
        names = (self.name_attribute, self._settings.display_attribute, "cn", "userPrincipalName")
        others = (self.id_attribute, self._settings.group_attribute, *standing.ATTRIBUTES, *membership.ATTRIBUTES)
        return sorted({*names, *others})

    @cached_property
    def _root(self) -> str:
        return self._root_of(self.base)

    def _root_of(self, dn: str) -> str:
        above = [each for each in self._server.texts("namingContexts") if membership.is_under(dn, each)]
        return max(above, key=len, default=dn)

    @cached_property
    def _domains(self) -> set[str]:
        labels = re.findall(r"(?:^|,)dc=([^,]+)", self._root, re.IGNORECASE)
        names = [*self._settings.domains, ".".join(labels), *labels[:1]]
        if self.active_directory:
            partitions = f"CN=Partitions,{self._server.text('configurationNamingContext')}"
            found = self._connection.search(partitions, equals("nCName", self._root), ["nETBIOSName"])
            names += [each.text("nETBIOSName") for each in found]
        return set(map(folded, names))

    def _existing(self, key: str, dn: str) -> str:
        """As the server spells it."""
        if dn and (entry := self._connection.read(dn)):
            return entry.dn
        raise DirectoryError(
            t(
                "[ldap] {key}: the directory has no {dn}, or hides it from the service account. It holds {roots}.",
                key=key,
                dn=dn,
                roots=self._server.text("defaultNamingContext") or "; ".join(self._server.texts("namingContexts")),
            )
        )

    def _lacking(self, key: str, attribute: str) -> DirectoryError:
        return DirectoryError(
            t(
                "People under {base} have no {attribute} that the service account may read. Check [ldap] {key}.",
                base=self.base,
                attribute=attribute,
                key=key,
            )
        )
