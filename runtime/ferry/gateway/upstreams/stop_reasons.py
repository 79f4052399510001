"""What each server's word for the end of a reply means."""

from ferry.gateway.faults import UnavailableError
from ferry.gateway.wire import Ending
from ferry.i18n import t

_WHOLE = {"stop", "tool_calls", "tool_call", "function_call", "end_turn", "tool_use", "stop_sequence", "stop_word"}
_WHOLE |= {"eos", "eos_token", "end", "normal", "complete", "completed", "finished", "success", "null", "none", ""}
_LENGTH = {"length", "max_tokens", "max_length", "model_length", "model_context_window_exceeded"}
_FILTERED = {"content_filter", "content_filtered", "sensitive", "refusal", "safety", "recitation"}
_FILTERED |= {"prohibited_content", "blocklist", "guardrail_intervened"}


def conclude(ending: Ending, reason: str | None, server: str, *, looped: bool) -> Ending:
    """`reason` is None where the reply broke off. Raises: UnavailableError, where asking again may help."""
    if looped:
        ending.cut_off, ending.stopped = True, t("The model kept repeating itself, and was stopped.")
    elif reason is None:
        raise UnavailableError(t("{server} ended its reply before it was complete.", server=server))
    elif reason.lower() in _FILTERED:
        ending.filtered, ending.stopped = (
            True,
            t("The content filter of the model's server stopped the reply ({reason}).", reason=reason),
        )
    elif reason.lower() in _LENGTH:
        ending.cut_off = True
    elif reason.lower() not in _WHOLE:
        raise UnavailableError(
            t(
                "{server} ended its reply before it was complete, with the reason {reason!r}.",
                server=server,
                reason=reason[:60],
            )
        )
    return ending
