"""When a task has to stop short: it is over its budget, or it is going round in circles."""

from collections.abc import Sequence

from ferry.errors import LimitError
from ferry.gateway.profiles import Profile
from ferry.i18n import for_admins, sentences, t
from ferry.store.events import AssistantSaid, CallEnded
from ferry.store.journal import Journal
from ferry.store.tasks import Allowance

MOST_FAILURES = 3


class StoppedShortError(LimitError):
    """The work so far stands, and a later message can take it up."""


def at_limit(amount: str, setting: str) -> StoppedShortError:
    return StoppedShortError(
        sentences(
            t('Stopped at the limit of {amount}. Say "continue" to go on.', amount=amount),
            for_admins("To raise it, set [agent] {setting} in site.toml.", setting=setting),
        )
    )


def check_limits(journal: Journal, allowance: Allowance, profile: Profile) -> None:
    """Raises: StoppedShortError."""
    replies = [reply for reply in journal.of_task(AssistantSaid) if not reply.direct]
    if replies and replies[-1].calls:
        _check_progress(journal, replies[-1])
    if len(replies) >= (steps := allowance.steps or profile.max_steps):
        raise at_limit(t("{steps} steps", steps=steps), "max_steps")
    if new_tokens(replies) >= allowance.tokens:
        raise at_limit(t("{tokens:,} tokens", tokens=allowance.tokens), "max_tokens")


def new_tokens(replies: Sequence[AssistantSaid]) -> int:
    """What a prompt repeats of the one before is not counted again, even if the server reports no cache."""
    total = before = 0
    for reply in replies:
        grown = reply.prompt_tokens - before if reply.prompt_tokens >= before else reply.prompt_tokens
        total += min(grown, reply.prompt_tokens - reply.cached_tokens) + reply.completion_tokens
        before = reply.prompt_tokens
    return total


def _check_progress(journal: Journal, reply: AssistantSaid) -> None:
    """A call that fails again after another has worked, as tests do between edits, is progress."""
    results = journal.of_task(CallEnded)
    worked = max((result.seq for result in results if result.status == "ok" and result.seq < reply.seq), default=0)
    if sum(result.seq > worked and result.status != "ok" for result in results) < MOST_FAILURES:
        return
    for call in reply.calls:
        failed = [
            each for each in journal.outcomes_of(call, journal.task()) if each.seq > worked and each.status != "ok"
        ]
        if len(failed) >= MOST_FAILURES:
            raise StoppedShortError(
                t(
                    "Stopped: the model repeated the same failing call of {tool} {most_failures} times. Its last "
                    "result: {text}",
                    tool=call.tool,
                    most_failures=MOST_FAILURES,
                    text=failed[-1].text[:500],
                )
            )
