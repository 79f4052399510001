"""Sending a notification by SMTP. All of this blocks."""

import mimetypes
import re
import smtplib
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate
from pathlib import PurePosixPath

from ferry.errors import FerryError
from ferry.i18n import t
from ferry.service.notify import wording
from ferry.settings.agent import UserSettings
from ferry.settings.notify import MailSettings
from ferry.store.outbox import Notification
from ferry.store.workspaces import MB, Workspace

TIMEOUT_SECONDS = 30
# In base64 this stays under Postfix's usual limit of 10 MB.
MOST_ATTACHED_BYTES = 7 * MB
MOST_ATTACHMENTS = 10
# A long result that was set aside, and the parts of an Office file that was unpacked.
_WORKING_PAPER = re.compile(r"results/.*-result\.txt|.+/.*\.(xml|rels)")
_PORTS = {"starttls": 587, "tls": 465, "none": 25}


class UndeliverableError(FerryError):
    """Trying this one again would not help."""


def recipient(user: str, settings: MailSettings, users: Mapping[str, UserSettings]) -> str:
    if (own := users.get(user)) and own.email:
        return own.email
    address = user if "@" in user else f"{user}@{settings.domain or ''}"
    if not re.fullmatch(r"[\w.-]+@[\w.-]+", address, re.ASCII):
        raise UndeliverableError(
            t("{user} has no mail address. Set [notify.mail] domain, or [users.NAME] email.", user=user)
        )
    return address


def attachments(notification: Notification, workspace: Workspace) -> dict[str, bytes]:
    """The files of a finished run, as it left them, the latest first, as far as there is room."""
    found: dict[str, bytes] = {}
    room = MOST_ATTACHED_BYTES
    for path, version in reversed(notification.files.items()) if notification.status == "done" else ():
        if len(found) == MOST_ATTACHMENTS or _WORKING_PAPER.fullmatch(path):
            continue
        with suppress(FerryError), workspace.open_version(path, version) if version else workspace.open(path) as file:
            if len(content := file.read(room + 1)) <= room:
                found[path], room = content, room - len(content)
    return found


def compose(notification: Notification, link: str, sender: str, to: str, files: Mapping[str, bytes]) -> EmailMessage:
    # Not every relay takes 8 bits.
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    # "=?" would be read as the start of an encoded word.
    message["Subject"] = f"[Ferry] {wording.subject(notification)}".replace("=?", "= ?")
    message["From"], message["To"], message["Date"] = sender, to, formatdate(notification.time, localtime=True)
    # The same for each attempt, so that a mail that did arrive is not shown twice.
    message["Message-ID"] = f"<{notification.conversation}.{notification.time}@{sender.rpartition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(wording.body(notification, link, list(files)))
    for path, content in files.items():
        kind, _, subtype = (mimetypes.guess_type(path)[0] or "").partition("/")
        if kind in ("", "message", "multipart"):
            kind, subtype = "application", "octet-stream"
        message.add_attachment(content, kind, subtype, filename=PurePosixPath(path).name.replace("=?", "=_"))
    return message


@contextmanager
def session(settings: MailSettings, trust: ssl.SSLContext) -> Iterator[smtplib.SMTP]:
    """Connected and signed in. Raises: FerryError."""
    host, port = settings.host, settings.port or _PORTS[settings.security]
    try:
        # Without a name of its own it asks the name server for one, which an intranet may not answer.
        name = settings.sender.rpartition("@")[2]
        if settings.security == "tls":
            server: smtplib.SMTP = smtplib.SMTP_SSL(host, port, name, timeout=TIMEOUT_SECONDS, context=trust)
        else:
            server = smtplib.SMTP(host, port, name, timeout=TIMEOUT_SECONDS)
        with closing(server):
            if settings.security == "starttls":
                server.starttls(context=trust)
            if settings.user and settings.password:
                server.login(settings.user, settings.password)
            yield server
            with suppress(OSError):
                server.quit()
    except (OSError, UnicodeError) as error:
        raise _explained(error, t("The mail server {host}:{port}", host=host, port=port)) from None


def _explained(error: Exception, server: str) -> FerryError:
    match error:
        case smtplib.SMTPAuthenticationError() | UnicodeError():
            return FerryError(
                t("{server} did not take the login. Check [notify.mail] user and password.", server=server)
            )
        case smtplib.SMTPNotSupportedError():
            return FerryError(
                t("{server}: {error} Check [notify.mail] security, port and user.", server=server, error=error)
            )
        case ssl.SSLCertVerificationError():
            return FerryError(
                t(
                    "{server} is not trusted: {verify_message}. Put its authority in the ca folder.",
                    server=server,
                    verify_message=error.verify_message,
                )
            )
        case smtplib.SMTPRecipientsRefused():
            [(address, (code, said))] = error.recipients.items()
            kind = UndeliverableError if code >= 500 else FerryError
            return kind(
                t(
                    "{server} refused {address}: {code} {said}",
                    server=server,
                    address=address,
                    code=code,
                    said=said.decode(errors="replace"),
                )
            )
        case smtplib.SMTPDataError() if error.smtp_code >= 500:
            return UndeliverableError(t("{server} refused the message: {error}", server=server, error=error))
    return FerryError(
        t("{server} cannot be used: {error}. Check [notify.mail] host, port and security.", server=server, error=error)
    )
