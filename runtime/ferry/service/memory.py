"""A short text for each user, which comes with their every conversation."""

from collections.abc import Iterator
from typing import Any

from ferry.errors import ConflictError, ForbiddenError, LimitError, UsageError
from ferry.i18n import for_admins, sentences, t
from ferry.settings.tools import Grants
from ferry.store.audit import Audit
from ferry.store.events import Effect
from ferry.store.memories import Memories
from ferry.tools.diffs import diff
from ferry.tools.tool import CallContext, Outcome, Tool

LONGEST_MEMORY = 2000


class Memory:
    def __init__(self, store: Memories, audit: Audit, *, enabled: bool) -> None:
        self.enabled = enabled
        self._store, self._audit = store, audit

    def of(self, user: str) -> str:
        return self._store.of(user)

    def for_prompt(self, user: str) -> str:
        return self.of(user) if self.enabled else ""

    def save(self, user: str, text: str, previous: str | None = None) -> None:
        """With `previous`, only if that is what it still holds."""
        text = text.replace("\r\n", "\n").strip()
        if text and not self.enabled:
            raise ForbiddenError(
                sentences(t("Memory is switched off on this site."), for_admins("See [agent] memory."))
            )
        if text == self.of(user):
            return
        if previous is not None and previous != self.of(user):
            raise ConflictError(t("The memory has changed since you opened it. Copy your text, and open it again."))
        self._store.save(user, _within_limit(text))
        self._audit.record(user, "memory.set", "ok", detail={"characters": len(text)})


def memory_tools(memory: Memory) -> Iterator[Tool]:
    def rewritten(arguments: dict[str, Any], context: CallContext) -> tuple[str, str]:
        if context.caller.every_group:
            raise ForbiddenError(t("A check has no memory."))
        before, new, old = memory.of(context.caller.name), arguments["text"].strip(), arguments.get("replaces", "")
        if not (old or new):
            raise UsageError(t("Give the text to remember, or in `replaces` the text to forget."))
        if old and before.count(old) != 1:
            raise UsageError(
                t("`replaces` must be found exactly once in the memory, which is:\n{before}", before=before)
            )
        if not old:
            return before, before if new in before.splitlines() else _within_limit(f"{before}\n{new}".strip())
        start, _, rest = before.partition(old)
        whole_line = not new and start[-1:] in ("", "\n")
        return before, _within_limit(f"{start}{new}{rest.removeprefix(chr(10)) if whole_line else rest}".strip())

    def effect(arguments: dict[str, Any], context: CallContext) -> Effect:
        text = "Change your memory, which comes with your every conversation."
        return Effect(kind="remember", text=text, diff=diff(*rewritten(arguments, context)))

    async def remember(arguments: dict[str, Any], context: CallContext) -> Outcome:
        _, after = rewritten(arguments, context)
        memory.save(context.caller.name, after)
        return Outcome(t("The memory is now:\n{after}", after=after) if after else t("The memory is empty now."))

    if memory.enabled:
        replaces = {"type": "string", "description": "Text in the memory that this replaces. With no text, forgets it"}
        yield Tool(
            name="remember",
            description="Keep a lasting fact or wish of this user's for their later conversations, in one short line. "
            "Only when they ask for that, and never a password.",
            parameters={
                "type": "object",
                "properties": {"text": {"type": "string"}, "replaces": replaces},
                "required": ["text"],
            },
            source="agent",
            local_name="remember",
            grants=Grants(trusted=True),
            run=remember,
            default_permission="guard",
            effect=effect,
        )


def _within_limit(text: str) -> str:
    if len(text) > LONGEST_MEMORY:
        raise LimitError(
            t(
                "A memory has at most {longest_memory:,} characters, and this has {count:,}. Shorten it.",
                longest_memory=LONGEST_MEMORY,
                count=len(text),
            )
        )
    return text
