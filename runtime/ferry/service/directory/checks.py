"""What `ferry doctor` says of the directories. Each check needs the one before, so the first to fail is the cause."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from ferry.i18n import sentences, t
from ferry.service.directory.directory import Directory
from ferry.service.directory.ldap.client import LdapClient
from ferry.service.directory.oidc import Provider
from ferry.service.directory.person import DirectoryError
from ferry.settings.checks import CheckResult
from ferry.settings.directory import LdapSettings
from ferry.settings.load import Settings

if TYPE_CHECKING:
    from ferry.service.directory.ldap.people import LdapPeople

_COUNTED = 100


async def check_directory(directory: Directory) -> list[CheckResult]:
    results = await _check_ldap(directory.ldap) if directory.ldap else []
    if directory.warnings and all(result.status == "ok" for result in results):
        results.append(await _result("ldap sync", _sync(directory)))
    if directory.provider:
        results.append(await _result("oidc", _provider(directory.provider, directory.settings)))
    return results


async def _check_ldap(ldap: LdapClient) -> list[CheckResult]:
    urls = ldap.settings.url
    results = list(await asyncio.gather(*(_result(f"ldap {url}", ldap.ask_at(url, _server)) for url in urls)))
    working = [url for url, result in zip(urls, results, strict=True) if result.status == "ok"]
    steps: dict[str, Callable[[LdapPeople], str]] = {
        "base": lambda people: people.base,
        "filter": _people,
        "groups": partial(_groups, ldap.settings),
    }
    for name, step in steps.items() if working else ():
        results.append(await _result(f"ldap {name}", ldap.ask_at(working[0], step)))
        if results[-1].status == "failed":
            break
    return results


def _server(people: "LdapPeople") -> str:
    kind = "Active Directory" if people.active_directory else "LDAP"
    return t("{kind}. Its certificate is trusted, and it takes the service account.", kind=kind)


def _people(people: "LdapPeople") -> str:
    found = people.some(_COUNTED)
    people.subject_of(found[0])
    if people.active_directory and not all(entry.raw("userAccountControl") for entry in found):
        raise DirectoryError(
            t("The service account may not read userAccountControl, so Ferry cannot see who is disabled. Allow that.")
        )
    count = f"{len(found)}+" if len(found) == _COUNTED else len(found)
    return t("People found: {count}, such as {name}.", count=count, name=found[-1].text(people.name_attribute))


def _groups(settings: LdapSettings, people: "LdapPeople") -> str:
    groups = people.membership
    if missing := [name for name in (*settings.user_groups, *settings.admin_groups) if not groups.exists(name)]:
        raise DirectoryError(
            t(
                "There is no group {names} under {base}. In [ldap] user_groups and admin_groups, write each group's "
                "cn alone, and check group_base.",
                names=", ".join(missing),
                base=groups.base,
            )
        )
    return groups.base


async def _sync(directory: Directory) -> str:
    """The last check's trouble may be over by now."""
    await directory.sync()
    if directory.warnings:
        raise DirectoryError(sentences(*directory.warnings))
    return ""


async def _provider(provider: Provider, settings: Settings) -> str:
    if provider.settings.in_ldap and not settings.ldap:
        raise DirectoryError(t("[oidc] in_ldap needs [ldap], which is missing or off."))
    public = settings.service.public_url
    address = f"{public.rstrip('/')}/" if public else f"http://localhost:{settings.service.port}/"
    await provider.check(address)
    if not public:
        return t("It knows the client. Set [service] public_url, so that people always return to one address.")
    return t("It knows the client. Its redirect URI there must be {address}", address=address)


async def _result(name: str, finding: Awaitable[str]) -> CheckResult:
    try:
        return CheckResult(name=name, status="ok", detail=await finding, local=False)
    except DirectoryError as error:
        return CheckResult(name=name, status="failed", detail=str(error), local=False)
