"""Taking new settings while tasks run on."""

import asyncio
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from ferry.errors import FerryError, UsageError
from ferry.i18n import t
from ferry.i18n.fields import MessageText
from ferry.sandbox.plan import merged_authorities
from ferry.settings.changes import differences, reloadable, unchanged
from ferry.settings.load import load_settings, unreadable
from ferry.settings.parsing import Read
from ferry.settings.service import ServiceSettings

if TYPE_CHECKING:
    from ferry.service.wiring import Service

AUTHORITIES, CERTIFICATE = "ca/", "TLS certificate"
# Checks a certificate, and returns what puts it to use and says whether it was a new one.
CheckCertificate = Callable[[ServiceSettings, Read], Callable[[], list[str]]]


class Reloaded(BaseModel):
    changed: list[str]
    needs_restart: list[str]
    warnings: list[MessageText] = Field(description="Such as what is off for want of a secret.")


class Reloader:
    def __init__(self, service: "Service") -> None:
        self.check_certificate: CheckCertificate = lambda wanted, read: list
        self.needs_restart: tuple[str, ...] = ()
        self.read_at = time.time()  # When the settings in force were read.
        self._service, self._started = service, service.settings
        self._one_at_a_time = asyncio.Lock()

    def warning(self) -> str:
        if not self.needs_restart:
            return ""
        return t("These keep their old values until Ferry is restarted: {keys}", keys=", ".join(self.needs_restart))

    async def reload(self, by: str, files: Mapping[str, str | None], authorities: str) -> Reloaded:
        """`files` are as the host has them: the service's own view of one that was replaced can be the old one.

        Raises: UsageError, and then nothing has changed.
        """
        async with self._one_at_a_time:
            try:
                reloaded = await self._reload(lambda path: files.get(str(path)), authorities)
            except FerryError as error:
                self._service.audit.record(by, "reload", "failed")
                raise unchanged(error) from None
        self._service.audit.record(by, "reload", "ok", detail=reloaded.model_dump(exclude={"warnings"}))
        return reloaded

    async def _reload(self, read: Read, authorities: str) -> Reloaded:
        service, began = self._service, time.time()
        wanted = await asyncio.to_thread(load_settings, service.layout, read)
        # A start goes on without such a line, since the alternative is no service at all.
        if faults := unreadable(wanted.secrets, service.layout.secrets_file):
            raise UsageError(faults[0])
        taken = reloadable(self._started, wanted)
        # The one that everything already masks with.
        settings = taken.settings.model_copy(update={"secrets": service.settings.secrets})
        use_certificate = self.check_certificate(wanted.service, read)
        changed = list(differences(service.settings, settings))
        if new_trust := _replace(merged_authorities(service.layout), authorities):
            changed.append(AUTHORITIES)

        # Nothing is awaited from here to the end of the swap, so no task sees half of it.
        settings.secrets.take(wanted.secrets)
        service.apply(settings, new_trust=new_trust)
        changed += use_certificate()
        self.needs_restart, self.read_at = taken.held_back, began

        await service.funcs.catch_up()
        warnings = list(filter(None, [*settings.warnings, *settings.unset.values(), self.warning()]))
        warnings += service.usage.idle_limits()
        return Reloaded(changed=changed, needs_restart=list(taken.held_back), warnings=warnings)


def _replace(file: Path, text: str) -> bool:
    """Whether it differed. Written in place, since the file is mounted in the service's image."""
    try:
        if not file.exists() or file.read_text(encoding="ascii") == text:
            return False
        with file.open("r+", encoding="ascii") as opened:
            opened.write(text)
            opened.truncate()
    except OSError as error:
        raise UsageError(t("{path} cannot be written: {strerror}.", path=file, strerror=error.strerror)) from None
    return True
