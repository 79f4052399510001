"""The service's log: one line for each entry, on stderr, with its priority where the journal reads it."""

import asyncio
import logging
import os
import traceback
from typing import Any

from ferry.settings.secrets import Secrets

_SYSLOG_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class LogFormat(logging.Formatter):
    def __init__(self, secrets: Secrets, *, journal: bool) -> None:
        super().__init__(datefmt="%Y-%m-%d %H:%M:%S")
        self._secrets = secrets
        self._journal = journal

    def formatException(self, ei: Any) -> str:
        """Most kinds of exception quote the data that they tripped over, which may be what a user wrote."""
        kind, error, frames = ei
        said = f": {error}" if isinstance(error, AttributeError | ImportError | NameError | OSError | TypeError) else ""
        return f"{''.join(traceback.format_tb(frames))}{kind.__name__}{said}"

    def format(self, record: logging.LogRecord) -> str:
        # Further lines are indented, so that no text can pass for an entry of its own.
        first, *rest = self._secrets.mask(super().format(record)).splitlines() or [""]
        lines = [first, *(f"    {line}" for line in rest)]
        if self._journal:
            return "\n".join(f"<{_SYSLOG_PRIORITIES.get(record.levelno, 7)}>{line}" for line in lines)
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return f"{self.formatTime(record, self.datefmt)} {level}" + "\n".join(lines)


def _is_news(record: logging.LogRecord) -> bool:
    """The web server logs each request that a stop cuts off as a crash."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def start_logging(secrets: Secrets) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_is_news)
    handler.setFormatter(LogFormat(secrets, journal="JOURNAL_STREAM" in os.environ))
    # Libraries are heard only when something is wrong: below that they log addresses and message bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("ferry").setLevel(logging.INFO)
