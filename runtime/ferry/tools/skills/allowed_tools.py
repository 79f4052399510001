"""`allowed-tools`, written for other agents, in Ferry's tool names."""

import re
from collections.abc import Iterable

_EQUIVALENTS = {
    "Bash": ("mcp_shell__*",),
    "Read": ("mcp_documents__read", "mcp_files__read_text_file"),
    "Write": ("mcp_files__write_file",),
    "Edit": ("mcp_files__edit_file",),
    "Glob": ("mcp_files__search_files",),
    "Grep": ("mcp_documents__search",),
    "WebFetch": ("mcp_browser__browser_navigate", "mcp_browser__browser_snapshot"),
}


def tool_globs(written: Iterable[str]) -> tuple[str, ...]:
    """Globs on full tool names. What is in brackets, as in `Bash(git log:*)`, is a permission, and is dropped."""
    globs: list[str] = []
    for name in re.sub(r"\([^()]*\)", " ", " ".join(written)).split():
        if name.startswith("mcp__"):
            server, _, tool = name.removeprefix("mcp__").partition("__")
            globs.append(f"mcp_{server}__{tool or '*'}")
        else:
            globs += _EQUIVALENTS.get(name, (name,))
    return tuple(dict.fromkeys(globs))
