"""Which of a skill's files are programs, and what runs them."""

import re
from pathlib import Path

INTERPRETERS = {".py": "python3", ".sh": "bash", ".bash": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}

_SHEBANG = re.compile(rb"#![^\n]*\b(python|bash|sh|node)[\d.]*\b")
_BY_SHEBANG = {b"python": "python3", b"bash": "bash", b"sh": "bash", b"node": "node"}


def interpreter_of(file: Path) -> str | None:
    """The command that runs a file. Its mode is no guide: ZIPs and Windows lose it."""
    if file.suffix:
        return INTERPRETERS.get(file.suffix.lower())
    with file.open("rb") as stream:
        match = _SHEBANG.match(stream.readline(200))
    return _BY_SHEBANG[match[1]] if match else None
