"""The checks: the same ones in the rehearsal, in `install` and `upgrade`, and in `ferry doctor`."""

import asyncio
import json
import os
import shutil
from pathlib import Path

from ferry.errors import FerryError
from ferry.i18n import Translatable, sentences, t
from ferry.service.directory.checks import check_directory
from ferry.service.wiring import Service
from ferry.settings.checks import Check, CheckResult
from ferry.settings.load import Settings
from ferry.settings.tools import Folder
from ferry.store.integrity import damage_of
from ferry.tools.results import excerpt
from ferry.tools.tool import CallContext, Caller, tool_name

QUOTED_BYTES = 400
MOUNT_SECONDS = 10


async def run_checks(service: Service, *, local_only: bool = False, rehearsal: bool = False) -> list[CheckResult]:
    """A rehearsal leaves out what needs the site. `local_only` leaves out what asks a model as well."""
    settings, site = service.settings, not (local_only or rehearsal)
    results = [CheckResult(name="settings", status="ok", detail=sentences(*settings.warnings))]
    results.append(await _storage(service, thorough=site))
    if service.faults():
        return results
    results += [
        CheckResult(name=owner, status="skipped", detail=why, local=False)
        for owner, why in settings.unset.items()
        if owner.startswith(("upstreams.", "folders.", "notify.", "checks.", "ldap", "oidc"))
    ]
    for name, folder in settings.folders.items():
        results.append(await _folder(name, folder) if site else _needs_site(f"folder {name}"))
    if settings.notify.mail:
        results.append(await service.notifier.check(settings.notify.mail) if site else _needs_site("mail"))
    if settings.ldap or settings.oidc:
        results += await check_directory(service.directory) if site else [_needs_site("directory")]
    async with service.throwaway_user() as caller:
        context = CallContext(caller, service.workspaces.of(caller.name).folder)
        results += await service.funcs.checks(context, local_only=not site)
        results += await service.skills.checks(context, rehearsal=rehearsal)
        results += await service.servers.checks(context, local_only=not site)
        results += await service.gateway.checks(local_only=not site)
        for check in settings.checks:
            if check.call:
                results.append(await _call(service, caller, check, site))
            elif local_only or not (service.gateway.has_local_model if rehearsal else service.gateway.can_chat):
                results.append(_needs_site(f"ask {check.ask}", t("it needs a model")))
            else:
                results.append(await _ask(service, caller, check))
    return [result.model_copy(update={"detail": settings.secrets.mask(result.detail)}) for result in results]


async def _storage(service: Service, *, thorough: bool) -> CheckResult:
    faults = service.faults()
    if thorough and not faults and (damage := await asyncio.to_thread(damage_of, service.database.path)):
        faults = [t("The database is damaged: {damage}. Bring a backup back with `ferry restore`.", damage=damage)]
    free = t("{free:.1f} GB free", free=shutil.disk_usage(service.layout.var).free / 1000000000.0)
    # No fault of a release, so it undoes no upgrade.
    return _result("storage", sentences(*faults), free, local=False)


def _needs_site(name: str, why: str = t("it needs the site")) -> CheckResult:
    return CheckResult(name=name, status="skipped", detail=t("not rehearsed: {why}", why=why), local=False)


def _result(name: str, fault: str | None, shown: str, *, local: bool) -> CheckResult:
    short = isinstance(shown, Translatable) and len(shown) <= QUOTED_BYTES
    detail = sentences(fault, shown if short else excerpt(shown.strip(), QUOTED_BYTES))
    return CheckResult(name=name, status="failed" if fault else "ok", detail=detail, local=local)


def _owner(settings: Settings, tool: str) -> tuple[str, bool, bool]:
    """The table that a tool's name points to, whether that is switched on, and whether it needs the site."""
    for name, server in settings.servers.items():
        if tool.startswith(tool_name("mcp", name.replace(".", "_"), "")):
            return f"servers.{name}", server.enabled, server.needs_site or server.url is not None
    for name, grants in settings.skills.settings.items():
        if tool.startswith(tool_name("skill", name, "")):
            return f"skills.{name}", grants.enabled, bool(grants.network)
    if tool.startswith(("mcp_", "skill_")):
        return "", True, False
    return "funcs", settings.funcs.enabled, settings.funcs.needs_site


async def _call(service: Service, caller: Caller, check: Check, site: bool) -> CheckResult:
    assert check.call
    name = f"call {check.call}"
    owner, enabled, needs_site = _owner(service.settings, check.call)
    if not enabled:
        why = service.settings.unset.get(owner, t("{owner} is switched off.", owner=owner))
        return CheckResult(name=name, status="skipped", detail=why, local=False)
    if needs_site and not site:
        return _needs_site(name)
    try:
        call = await service.conversations.call(caller, check.call, check.arguments, approved=True)
    except FerryError as error:
        return _result(name, str(error), "", local=not needs_site)
    fault = (
        t("The call's status is {status}:", status=call.status)
        if call.status != "ok"
        else _unexpected(check, call.result)
    )
    shown = call.result if isinstance(call.result, Translatable) else " ".join(call.result.split())
    return _result(name, fault, shown, local=not needs_site)


async def _ask(service: Service, caller: Caller, check: Check) -> CheckResult:
    assert check.ask
    conversation = service.conversations.create(caller).id
    service.conversations.ask(caller, conversation, check.ask)
    report = await service.conversations.outcome(caller, conversation)
    made = [call.tool for call in report.calls if call.status == "ok"]
    if report.approvals:
        fault: str | None = t(
            "It waits for approval of {tool}, and a check approves nothing.", tool=report.approvals[0].tool
        )
    elif missing := [tool for tool in check.expect_calls if tool not in made]:
        tried = ", ".join(f"{call.tool} ({call.status})" for call in report.calls) or t("nothing")
        fault = report.error or t(
            "Expected a call of {missing}, but the model called {tried}.", missing=", ".join(missing), tried=tried
        )
    else:
        fault = report.error or _unexpected(check, report.answer)
    return _result(f"ask {check.ask}", fault, report.answer, local=False)


def _unexpected(check: Check, text: str) -> str | None:
    if check.expect is None or check.expect in text:
        return None
    return t("Expected {dumps} in:", dumps=json.dumps(check.expect, ensure_ascii=False))


async def _folder(name: str, folder: Folder) -> CheckResult:
    try:
        # A dead network mount blocks whoever touches it.
        fault = await asyncio.wait_for(asyncio.to_thread(_folder_fault, folder), MOUNT_SECONDS)
    except TimeoutError:
        fault = t(
            "{path} did not answer in {mount_seconds} s. Check its mount.",
            path=folder.path,
            mount_seconds=MOUNT_SECONDS,
        )
    return _result(f"folder {name}", fault, "" if fault else f"{folder.path} ({folder.access})", local=False)


def _folder_fault(folder: Folder) -> str | None:
    who = t("the service's user (uid {getuid})", getuid=os.getuid())
    try:
        entries = [entry for entry, _ in zip(Path(folder.path).iterdir(), range(1000), strict=False)]
    except (FileNotFoundError, NotADirectoryError):
        return t(
            "{path} is missing, or {who} may not enter a folder above it. Mend that, and restart the service.",
            path=folder.path,
            who=who,
        )
    except OSError as error:
        return t(
            "{path}: {strerror} for {who}. Give it permission to read, such as with setfacl.",
            path=folder.path,
            strerror=error.strerror,
            who=who,
        )
    if locked := next((entry for entry in entries if not os.access(entry, os.R_OK, follow_symlinks=False)), None):
        return t(
            "{locked}: Permission denied for {who}. Give it permission to read, such as with setfacl.",
            locked=locked,
            who=who,
        )
    if folder.access == "write" and not os.access(folder.path, os.W_OK):
        return t(
            '{path}: no permission to write for {who}. Give it that, or set access = "read".', path=folder.path, who=who
        )
    return None
