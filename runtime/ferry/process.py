"""Running another program to its end."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from ferry.errors import FerryError
from ferry.i18n import joined, sentences, t

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def describe_exit(status: int) -> str:
    """Word a return code of `subprocess` or `asyncio` to follow a program's name."""
    if status >= 0:
        return t("exited with status {status}", status=status)
    return t("was ended by signal {number} ({name})", number=-status, name=signal.strsignal(-status))


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(text.strip().splitlines()[-count:])


def run(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
    timeout: float = 600,
    check: bool = True,
    hint: str = "",
) -> subprocess.CompletedProcess[str]:
    """Run `command` in a fresh environment, to which `env` adds, and capture its output.

    Raises:
        FerryError: it could not start, ran out of time or, with `check`, failed. `hint` ends the message.
    """
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            [str(word) for word in command],
            env={"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", **(env or {})},
            cwd=cwd,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise FerryError(
            sentences(t("{name} did not finish in {timeout:g} s.", name=name, timeout=timeout), hint)
        ) from None
    except OSError as error:
        raise FerryError(
            sentences(t("{name} could not start: {reason}.", name=name, reason=error.strerror), hint)
        ) from None
    if check and done.returncode:
        output = last_lines(done.stderr or done.stdout)
        raise FerryError(joined("\n", [f"{name} " + describe_exit(done.returncode) + ":", output, hint]))
    return done
