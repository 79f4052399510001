"""An approval that has been decided, and what is told to whoever comes after."""

from ferry.i18n import sentences, t
from ferry.store.events import Decided
from ferry.store.journal import Journal


def decision_on(journal: Journal, approval: str) -> Decided | None:
    return next((each for each in journal.history if isinstance(each, Decided) and each.approval == approval), None)


def too_late(decision: Decided) -> str:
    if decision.verdict == "approved":
        return t("This call has been approved already, by {name}.", name=decision.by)
    if decision.verdict == "expired":
        return t("This approval has expired. Ask again if the call is still wanted.")
    name = decision.by or "Ferry"
    rejected = t("This call has been rejected already, by {name}. Ask again if it is still wanted.", name=name)
    return sentences(rejected, decision.reason and t("The reason: {reason}", reason=decision.reason))
