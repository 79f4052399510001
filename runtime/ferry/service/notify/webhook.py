"""Posting a notification, as JSON or in the form that a chat's bot takes."""

import ssl
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx

from ferry.errors import FerryError
from ferry.i18n import t
from ferry.service.notify import wording
from ferry.settings.notify import WebhookSettings
from ferry.settings.secrets import CALLER
from ferry.store.outbox import Notification

TIMEOUT_SECONDS = 30
# With the subject and the link, within the 2,048 bytes of a WeCom text.
CHAT_BYTES = 1400


def payload(notification: Notification, link: str, form: str) -> dict[str, Any]:
    subject = wording.subject(notification)
    if form == "json":
        return notification.model_dump() | {"files": list(notification.files), "title": subject, "link": link}
    # Bots read "<at …>" and "<@…>" as calling on people.
    text = f"{notification.user}: {subject}\n\n{wording.body(notification, link, (), CHAT_BYTES)}"
    text = text.replace("<at", "< at").replace("<@", "< @")
    if form == "feishu":
        return {"msg_type": "text", "content": {"text": text}}
    return {"msgtype": "text", "text": {"content": text}}


async def post(notification: Notification, link: str, settings: WebhookSettings, trust: ssl.SSLContext) -> None:
    """Raises: FerryError, which does not quote the address: a bot's key is in it."""
    url = settings.url.replace(f"${{{CALLER}}}", quote(notification.user, safe=""))
    try:
        async with httpx.AsyncClient(verify=trust, trust_env=False, timeout=TIMEOUT_SECONDS) as client:
            body = payload(notification, link, settings.format)
            response = await client.post(url, json=body, headers=settings.headers)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        why = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
        raise FerryError(t("The webhook cannot be reached: {why}. Check [notify.webhook] url.", why=why)) from None
    if not response.is_success:
        raise FerryError(
            t(
                "The webhook answered {status_code}. Check [notify.webhook] url and headers.",
                status_code=response.status_code,
            )
        )
    # Bots refuse with 200 and a code.
    with suppress(ValueError, AttributeError):
        said = response.json() if settings.format != "json" else {}
        if code := said.get("errcode") or said.get("code"):
            raise FerryError(
                t(
                    "The webhook refused the message: {code} {get}",
                    code=code,
                    get=str(said.get("errmsg") or said.get("msg"))[:200],
                )
            )
