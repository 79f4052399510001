"""Ferry's runtime. Its only public name is `func`.

This file imports nothing: every command passes it, and the funcs' venv has none of the runtime's libraries.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    _Function = TypeVar("_Function", bound=Callable[..., object])

__all__ = ["func"]


def func(function: "_Function") -> "_Function":
    """Offer a typed function, plain or async, to the model. It stays an ordinary function.

    Parameters named `ferry_user`, `ferry_groups` and `ferry_workspace` are filled by Ferry and hidden from the model.
    """
    function.__dict__["__ferry_func__"] = True
    return function
