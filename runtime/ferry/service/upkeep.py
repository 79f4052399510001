"""What the service does by itself every few minutes: store what a full disk held up, and prune what is past its age."""

import asyncio
import logging
import time
from typing import TYPE_CHECKING

from ferry.errors import FerryError
from ferry.store.clock import DAY

if TYPE_CHECKING:
    from ferry.service.wiring import Service

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 600
# No real user's name starts like this.
THROWAWAY = "_check-"


async def keep_up(service: "Service") -> None:
    chores = [_tidy_after_last_run, _catch_up, prune]
    while True:
        for chore in chores:
            # One that fails must not stop the others, nor itself the next time.
            try:
                await chore(service)
            except FerryError as error:
                log.error("%s", error)
            except Exception:
                log.exception("The upkeep failed")
        chores = [_catch_up, prune]
        await asyncio.sleep(UPKEEP_SECONDS)


async def prune(service: "Service") -> None:
    keep, now = service.settings.service, service.clock.tick()
    if days := keep.keep_conversations_days:
        await service.conversations.prune(now - days * DAY)
    if days := keep.keep_traces_days:
        while await asyncio.to_thread(service.store.prune_traces, now - days * DAY):
            pass
    if days := keep.keep_audit_days:
        # By whole days, since each pruning is an entry too.
        await asyncio.to_thread(service.audit.prune, (now // DAY - days) * DAY)
    for user in await asyncio.to_thread(service.workspaces.with_old_versions):
        workspace = service.workspaces.of(user)
        await workspace.run(workspace.prune, now - keep.keep_versions_days * DAY if keep.keep_versions_days else 0)
    await service.conversations.give_room_back()


async def _catch_up(service: "Service") -> None:
    service.database.disk.replenish()
    service.audit.save()
    service.audit.log_seal()
    service.usage.store.save()


async def _tidy_after_last_run(service: "Service") -> None:
    for leftover in service.layout.workspaces.glob(f"{THROWAWAY}*"):
        if leftover.stat().st_mtime < time.time() - DAY:
            await service.forget(leftover.name)
    await asyncio.to_thread(service.workspaces.contents.sweep)
