"""The errors that a person is shown. Each says what happened, where, and what to do."""

from ferry.i18n import for_admins, sentences, t

SEE_THE_LOG = for_admins("See the service's log.")


def unexpected(error: Exception) -> str:
    """What a person is told of a fault in Ferry itself."""
    return sentences(
        t("Ferry failed ({kind}). Try again, and tell an admin if it goes on.", kind=type(error).__name__), SEE_THE_LOG
    )


class FerryError(Exception):
    """Something failed for a reason that its message explains."""

    exit_status = 1


class UsageError(FerryError):
    """A command, a request or a setting is wrong."""

    exit_status = 2


class NotFoundError(FerryError):
    """It does not exist, or the caller may not know that it does."""


class ForbiddenError(FerryError):
    """The caller is known, and may not do this."""


class ConflictError(FerryError):
    """It cannot be done in the present state: a name is taken, or a task is still running."""


class LimitError(FerryError):
    """Input is past a stated limit."""


class DiskFullError(FerryError):
    """Nothing can be stored until something is deleted."""
