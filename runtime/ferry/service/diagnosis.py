"""The file that `ferry doctor --report` writes, to be carried out for help. It holds no secret and no conversation.

It is made on the host, so that there is one even when the service does not start.
"""

import json
import os
import platform
import re
import shutil
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from ferry.errors import FerryError
from ferry.process import run
from ferry.release.host import systemd
from ferry.release.host.installation import Installation
from ferry.settings.layout import Layout
from ferry.settings.parsing import read_text, read_toml
from ferry.settings.secrets import PLACEHOLDER, Secrets

# People write secrets straight into these, although they could use ${NAME}.
_MAY_BE_SECRET = {"api_key", "env", "headers", "args", "extra_body", "password", "client_secret", "webhook"}
# What a server or a model last said when it failed may quote a conversation. The checks show such faults afresh.
_MAY_QUOTE = {"last_error", "error"}
_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]+(?=@)|(?<=[?&])[\w.-]+=[^\s\"&]+")
_LOG_LINES = 200


def diagnosis(layout: Layout, status: dict[str, Any] | None, checks: str) -> str:
    """`status` is None, and `checks` the reason, where no service could be asked."""
    hidden: list[str] = []
    sections = {
        "Host": _attempt(lambda: _host(layout)),
        "Checks": checks,
        "Status": _json(_without_quotes(status)) if status else "No service answered.",
        "The bundle's settings": _attempt(lambda: _json(_redacted(json.loads(read_text(layout.bundle_file)), hidden))),
        "site.toml": _attempt(lambda: _json(_redacted(read_toml(layout.site_file), hidden))),
        "Names in secrets.env": _attempt(
            lambda: ", ".join(dotenv_values(layout.secrets_file, encoding="utf-8-sig")) or "none"
        ),
        "Warnings and errors in the journal": _attempt(lambda: _journal(layout)),
    }
    title = (
        f"Ferry's report of {datetime.now().astimezone():%Y-%m-%d %H:%M %z}. It leaves out secrets and conversations."
    )
    text = "\n\n".join([title, *(f"## {name}\n{content.strip()}" for name, content in sections.items())]) + "\n"
    written_out = Secrets({f"setting {number}": value for number, value in enumerate(hidden, 1)})
    return _IN_ADDRESS.sub("[hidden]", written_out.mask(Secrets.read(layout.secrets_file).mask(text)))


def _attempt(section: Callable[[], str]) -> str:
    try:
        return section()
    except (FerryError, OSError, ValueError) as error:
        return f"Could not be read: {error}"


def _json(data: object) -> str:
    return json.dumps(data, indent=1, ensure_ascii=False, default=str)


def _redacted(data: Any, hidden: list[str], secret: bool = False) -> Any:
    if isinstance(data, dict):
        return {key: _redacted(value, hidden, secret or key in _MAY_BE_SECRET) for key, value in data.items()}
    if isinstance(data, list):
        return [_redacted(value, hidden, secret) for value in data]
    if not isinstance(data, str):
        return data
    if not secret:
        return PLACEHOLDER.sub(lambda found: f"${{{found['name']}{':-[hidden]' if found['default'] else ''}}}", data)
    # Elsewhere a part of it may show, such as the token without its "Bearer". Words and paths stay legible there.
    hidden += [word for word in re.split(r"[\s=]+|:-|}", data) if len(word) >= 16 or re.search(r"\d", word)]
    return " ".join(f"${{{found['name']}}}" for found in PLACEHOLDER.finditer(data)) or "[hidden]"


def _without_quotes(data: Any) -> Any:
    if isinstance(data, dict):
        return {
            key: "[left out]" if key in _MAY_QUOTE and value else _without_quotes(value) for key, value in data.items()
        }
    return [_without_quotes(value) for value in data] if isinstance(data, list) else data


def _host(layout: Layout) -> str:
    installation, system = Installation.of(layout), os.uname()
    facts = {
        "release": _attempt(lambda: f"{installation.current()} in {installation.home}"),
        "system": _attempt(lambda: platform.freedesktop_os_release()["PRETTY_NAME"]),
        "kernel": f"{system.release} {system.machine}",
        "systemd": f"{systemd.version() or 'absent'}, {'with' if installation.has_unit else 'without'} Ferry's unit",
        "cores": len(os.sched_getaffinity(0)),
        **dict(_first_values("/proc/cpuinfo", "model name", "flags", "Features")),
        **dict(_first_values("/proc/meminfo", "MemTotal", "MemAvailable", "SwapTotal")),
        "free disk": f"{shutil.disk_usage(layout.var).free / 1e9:.1f} GB in {layout.var}",
    }
    return "\n".join(f"{name}: {value}" for name, value in facts.items())


def _first_values(file: str, *names: str) -> Iterator[tuple[str, str]]:
    text = Path(file).read_text(encoding="ascii", errors="replace")
    for name in names:
        if found := re.search(rf"^{name}\s*:\s*(.*)", text, re.MULTILINE):
            yield name, found[1]


def _journal(layout: Layout) -> str:
    if not Installation.of(layout).has_unit:
        return "There is no unit: the service logs to where `ferry serve` runs."
    options = ["--priority=warning", f"--lines={_LOG_LINES}", "--output=short-iso", "--no-pager", "--quiet"]
    lines = run(["journalctl", "--unit", systemd.UNIT, *options]).stdout.splitlines()
    # An entry's further lines, which are indented, are where a server's own output goes. Those of a traceback may stay.
    return "\n".join(line for line in lines if not re.search(r"\]: {5}(?! +File )", line)) or "none"
