"""How the service is doing."""

import asyncio
import time
from typing import Any

from ferry.service.wiring import Service
from ferry.tools.tool import CallContext, Caller

# A contact is not repeated within so many seconds, and not waited for longer.
FRESH_SECONDS = 5
WAIT_SECONDS = 3


class Contacts:
    """Finds out whether the upstreams and the servers at a URL still answer, while an admin is looking."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._under_way: dict[str, asyncio.Task[None]] = {}

    async def renew(self, admin: Caller) -> None:
        service, since = self._service, time.time() - FRESH_SECONDS
        context = CallContext(admin, service.workspaces.of(admin.name).folder)
        for name, contact in (service.gateway.contacts(since) | service.servers.contacts(context, since)).items():
            if name not in self._under_way or self._under_way[name].done():
                self._under_way[name] = asyncio.create_task(contact())
        if self._under_way:
            await asyncio.wait(self._under_way.values(), timeout=WAIT_SECONDS)

    async def close(self) -> None:
        for task in self._under_way.values():
            task.cancel()
        await asyncio.gather(*self._under_way.values(), return_exceptions=True)


def status_of(service: Service) -> dict[str, Any]:
    settings = service.settings
    warnings = [*settings.warnings, *settings.unset.values(), *map(str, service.skills.refused())]
    warnings += [service.reloader.warning(), service.clock.doubt() or "", *service.notifier.failing.values()]
    warnings += [*service.directory.warnings, *service.usage.idle_limits()]
    return settings.secrets.mask(
        {
            "bundle": settings.bundle.name,
            "version": settings.bundle.version,
            "ready": service.ready,
            "faults": service.faults(),
            "uptime": round(time.monotonic() - service.started),
            "tasks": len(service.tasks),
            "gateway": service.gateway.status(),
            "servers": service.servers.status(),
            "sandbox": service.sandboxes.status(),
            "settings": {"read_at": service.reloader.read_at, "needs_restart": service.reloader.needs_restart},
            "warnings": [warning for warning in warnings if warning],
        }
    )
