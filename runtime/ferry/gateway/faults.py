"""How asking a model fails. The kind decides whether the next model is tried."""

from ferry.errors import FerryError, LimitError


class _Refusal(Exception):
    reason = ""  # The server's own words, where it gave any.


class ModelError(FerryError, _Refusal):
    """A model gave no usable reply, and trying another would hide something that needs mending."""


class RejectedError(ModelError):
    """The server understood who is asking, and refused the request itself."""


class UnavailableError(ModelError):
    """A model cannot be reached, is overloaded or fell silent, so the next one may answer."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NoModelAllowedError(UnavailableError):
    """Every model is for other groups."""


class BusyError(FerryError):
    """There is no room for the request now."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class PromptTooLongError(LimitError, _Refusal):
    """The prompt does not fit the context of the model whose turn it was."""


class TokensUsedUpError(FerryError):
    """The user has had their tokens for the day."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after
