"""The groups that someone is in, at any depth."""

from ferry.service.directory.ldap.connection import LdapConnection, LdapEntry, equals

ATTRIBUTES = ("objectSid", "primaryGroupID", "gidNumber", "uid")


class Membership:
    """Remembers what it has read of groups, so it is for one sign-in or one check."""

    def __init__(self, connection: LdapConnection, root: str, group_base: str, attribute: str) -> None:
        self._connection, self._root, self.base, self._attribute = connection, root, group_base, attribute
        self._wanted = ("cn", attribute)
        self._read: dict[str, LdapEntry | None] = {}
        self._parents: dict[str, list[LdapEntry]] = {}

    def groups_of(self, person: LdapEntry) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Those under the base, and the others."""
        reached: dict[str, LdapEntry] = {}
        ahead = self._holding(person, _other_ties(person))
        while ahead:
            group = ahead.pop()
            if group.dn not in reached:
                reached[group.dn] = group
                if group.dn not in self._parents:
                    self._parents[group.dn] = self._holding(group)
                ahead += self._parents[group.dn]
        names = {group.text("cn") for group in reached.values() if is_under(group.dn, self.base)}
        # The attribute may hold plain names, as `department` does.
        names |= {value for value in person.texts(self._attribute) if "=" not in value}
        return tuple(sorted(names - {""})), tuple({group.text("cn") for group in reached.values()} - names)

    def exists(self, name: str) -> bool:
        if self._connection.search(self.base, equals("cn", name), (), limit=1):
            return True
        return "=" not in name and bool(self._connection.search(self._root, equals(self._attribute, name), (), limit=1))

    def _holding(self, member: LdapEntry, other_ties: str = "") -> list[LdapEntry]:
        """Asked from both ends: OpenLDAP has no memberOf unless it is set up, and a dynamic group lists no members."""
        ties = f"(|{equals('member', member.dn)}{equals('uniqueMember', member.dn)}{other_ties})"
        found = self._connection.search(self._root, ties, self._wanted)
        self._read |= {group.dn: group for group in found}
        named = [value for value in member.texts(self._attribute) if "=" in value]
        self._read |= {dn: self._connection.read(dn, self._wanted) for dn in named if dn not in self._read}
        return found + [group for dn in named if (group := self._read[dn])]


def is_under(dn: str, base: str) -> bool:
    """Both as the server spells them."""
    dn, base = dn.casefold(), base.casefold()
    return dn == base or (dn.endswith(f",{base}") and not dn.endswith(f"\\,{base}"))


def _other_ties(person: LdapEntry) -> str:
    """Neither Active Directory's primary group nor a POSIX group names its members by their DN."""
    sid, rid = person.raw("objectSid"), person.text("primaryGroupID")
    if sid and rid.isdecimal():
        return equals("objectSid", sid[:-4] + int(rid).to_bytes(4, "little"))
    ties = [equals("memberUid", person.raw("uid"))] if person.raw("uid") else []
    if number := person.raw("gidNumber"):
        ties.append(f"(&(objectClass=posixGroup){equals('gidNumber', number)})")
    return "".join(ties)
