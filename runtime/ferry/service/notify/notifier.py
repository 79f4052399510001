"""Emptying the outbox. What does not go out is tried again for about a day."""

import asyncio
import logging
import ssl
import time
from contextlib import suppress

from ferry.errors import FerryError, unexpected
from ferry.i18n import t
from ferry.sandbox.plan import authorities_file
from ferry.service.notify import mail, webhook
from ferry.settings.checks import CheckResult
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.settings.notify import MailSettings
from ferry.store.outbox import Channel, Notification, Outbox, Pending
from ferry.store.workspaces import Workspaces
from ferry.trust import trusting

log = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE, MOST_ATTEMPTS = 5, 3600, 34


class Notifier:
    def __init__(self, layout: Layout, settings: Settings, outbox: Outbox, workspaces: Workspaces) -> None:
        self._layout, self._outbox, self._workspaces = layout, outbox, workspaces
        self.failing: dict[Channel, str] = {}  # The latest error of each, until something goes out.
        self._woken: dict[Channel, asyncio.Event] = {"mail": asyncio.Event(), "webhook": asyncio.Event()}
        self._address = ""
        self._listening = asyncio.Event()
        self.apply(settings)

    def apply(self, settings: Settings) -> None:
        self._settings = settings
        self.channels = [channel for channel in self._woken if getattr(settings.notify, channel)]
        self.failing = {channel: why for channel, why in self.failing.items() if channel in self.channels}
        self.wake()

    def link_to(self, address: str) -> None:
        """Nothing goes out before the console's address is known."""
        self._address = address
        self._listening.set()

    def wake(self) -> None:
        for event in self._woken.values():
            event.set()

    async def keep_up(self) -> None:
        await self._listening.wait()
        await asyncio.gather(*map(self._keep_sending, self._woken))

    async def check(self, settings: MailSettings) -> CheckResult:
        """Nothing is sent, so a webhook has no check."""

        def connect() -> None:
            with mail.session(settings, self._trust) as server:
                server.ehlo_or_helo_if_needed()

        try:
            await asyncio.to_thread(connect)
        except FerryError as error:
            return CheckResult(name="mail", status="failed", detail=str(error), local=False)
        return CheckResult(name="mail", status="ok", detail=t("{host} answers.", host=settings.host), local=False)

    @property
    def _trust(self) -> ssl.SSLContext:
        return trusting(authorities_file(self._layout))

    async def _keep_sending(self, channel: Channel) -> None:
        not_before: dict[int, float] = {}
        tried_with = self._settings.notify
        while True:
            # New settings may be the cure, so nothing waits out its pause.
            if tried_with != self._settings.notify:
                not_before, tried_with = {}, self._settings.notify
            self._woken[channel].clear()
            try:
                not_before = await self._send_what_is_due(channel, not_before)
                pause = min(not_before.values(), default=float("inf")) - time.monotonic()
            except Exception:
                log.exception("The outbox could not be emptied")
                pause = 60
            with suppress(TimeoutError):
                async with asyncio.timeout(min(pause, LONGEST_PAUSE)):
                    await self._woken[channel].wait()

    async def _send_what_is_due(self, channel: Channel, not_before: dict[int, float]) -> dict[int, float]:
        """Takes and returns the time of each one's next attempt."""
        later = {}
        for pending in await asyncio.to_thread(self._outbox.pending, channel, MOST_ATTEMPTS):
            if channel not in self.channels:
                break
            if not_before.get(pending.id, 0) > time.monotonic():
                later[pending.id] = not_before[pending.id]
            elif not await self._attempt(pending):
                later[pending.id] = time.monotonic() + min(FIRST_PAUSE << pending.attempts, LONGEST_PAUSE)
        return later

    async def _attempt(self, pending: Pending) -> bool:
        try:
            await self._send(pending.channel, pending.notification)
        except FerryError as error:
            why, hopeless = self._settings.secrets.mask(str(error)), isinstance(error, mail.UndeliverableError)
        except Exception as error:
            log.exception("A notification failed")
            why, hopeless = unexpected(error), True
        else:
            self._outbox.sent(pending)
            self.failing.pop(pending.channel, None)
            return True
        self.failing[pending.channel] = f"notify.{pending.channel}: " + why
        log.warning("%s", self.failing[pending.channel])
        self._outbox.failed(pending, why, MOST_ATTEMPTS if hopeless else pending.attempts + 1)
        return False

    async def _send(self, channel: Channel, notification: Notification) -> None:
        console = (self._settings.service.public_url or self._address).rstrip("/")
        notify, link = self._settings.notify, f"{console}/#/c/{notification.conversation}"
        notification = Notification.model_validate(self._settings.secrets.mask(notification.model_dump()))
        if channel == "webhook" and notify.webhook:
            await webhook.post(notification, link, notify.webhook, await asyncio.to_thread(lambda: self._trust))
        elif settings := notify.mail:
            to, workspace = (
                mail.recipient(notification.user, settings, self._settings.users),
                self._workspaces.of(notification.user),
            )
            files = await workspace.run(mail.attachments, notification, workspace)

            def send() -> None:
                with mail.session(settings, self._trust) as server:
                    server.send_message(mail.compose(notification, link, settings.sender, to, files))

            await asyncio.to_thread(send)
