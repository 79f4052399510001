"""A notification in words, in the language that its schedule was written in."""

from collections.abc import Sequence

from ferry.i18n import language_of_text
from ferry.store.outbox import Notification

_ENGLISH = {
    "done": "Finished: {}",
    "failed": "Failed: {}",
    "waiting": "Needs your approval: {}",
    "why": "It could not finish: {}",
    "waits": "It waits until you approve or reject this:\n{}",
    "attached": "Attached: {}",
    "files": "In your workspace: {}",
    "cut": "(Cut short here.)",
    "link": "Open it: {}",
}
_CHINESE = {
    "done": "已完成：{}",
    "failed": "未完成：{}",
    "waiting": "等待你批准：{}",
    "why": "未能完成的原因：{}",
    "waits": "以下操作正在等待你批准或拒绝：\n{}",
    "attached": "附件：{}",
    "files": "工作区中的文件：{}",
    "cut": "（后文已省略。）",
    "link": "查看详情：{}",
}


def subject(notification: Notification) -> str:
    request = " ".join(notification.request[:500].split())
    return _words(notification)[notification.status].format(request[:60] + "…" * (len(request) > 60))


def body(notification: Notification, link: str, attached: Sequence[str] = (), most_bytes: int = 200_000) -> str:
    """`most_bytes` bounds all but the link."""
    words, left = _words(notification), [path for path in notification.files if path not in attached]
    parts = [
        notification.error and words["why"].format(notification.error),
        notification.waiting_for and words["waits"].format("\n".join(f"- {each}" for each in notification.waiting_for)),
        *notification.notices,
        notification.answer,
        attached and words["attached"].format(", ".join(attached)),
        left and words["files"].format(", ".join(left)),
    ]
    whole = "\n\n".join(str(part) for part in parts if part)
    start = whole.encode()[:most_bytes].decode(errors="ignore")
    return "\n\n".join(filter(None, [start, words["cut"] * (start != whole), words["link"].format(link)]))


def _words(notification: Notification) -> dict[str, str]:
    return _CHINESE if language_of_text(notification.request) == "zh" else _ENGLISH
