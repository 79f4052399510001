"""The change that a call would make to a text file, for the person who is asked about it."""

import difflib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from ferry.errors import FerryError, NotFoundError
from ferry.folders import open_under
from ferry.i18n import t
from ferry.sandbox.spec import FOLDERS, WORKSPACE
from ferry.store.workspaces import Workspace

LARGEST_FILE = 500_000
# difflib's time grows with the square of this, at worst.
MOST_COMPARED_LINES = 3000
MOST_SHOWN_LINES, LONGEST_SHOWN_LINE = 300, 2000


def content_of(path: str, workspace: Workspace, folders: Mapping[str, Path]) -> bytes | None:
    """Its first bytes, or None where there is no such file. Raises: FerryError or OSError where that is not known."""
    whole = PurePosixPath(os.path.normpath(PurePosixPath(WORKSPACE, path)))
    if whole.is_relative_to(WORKSPACE):
        inside = str(whole.relative_to(WORKSPACE))
        try:
            with workspace.open(inside) as file:
                return file.read(LARGEST_FILE + 1)
        except NotFoundError:
            # A link is not followed here, but the tool would write through it.
            if (workspace.folder / inside).resolve() != workspace.folder.resolve() / inside:
                raise
            return None
    for name, folder in folders.items():
        if whole.is_relative_to(f"{FOLDERS}/{name}"):
            try:
                with os.fdopen(open_under(folder, str(whole.relative_to(f"{FOLDERS}/{name}"))), "rb") as file:
                    return file.read(LARGEST_FILE + 1)
            except FileNotFoundError:
                return None
    raise FerryError(t("{path} is in no folder that can be shown.", path=path))


def edited(text: str, edits: Sequence[Mapping[str, Any]]) -> str | None:
    """None where an edit's text is not there as written, which leaves it to the tool what happens."""
    text = text.replace("\r\n", "\n")
    for edit in edits:
        old, new = (str(edit.get(key, "")).replace("\r\n", "\n") for key in ("oldText", "newText"))
        if old not in text:
            return None
        text = text.replace(old, new, 1)
    return text


def diff(before: str, after: str) -> str:
    """Unified, without the two lines that name the files. What is left out is said."""
    old, new = before.splitlines(), after.splitlines()
    same_start = _in_common(old, new)
    same_end = _in_common(old[same_start:][::-1], new[same_start:][::-1])
    start, end = max(same_start - 3, 0), max(same_end - 3, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > MOST_COMPARED_LINES:
        groups = [[("replace", 0, len(old), 0, len(new))]]
    else:
        groups = [[*group] for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes()]
    lines = []
    for group in groups:
        lines.append(f"@@ -{start + group[0][1] + 1} +{start + group[0][3] + 1} @@")
        for kind, old_from, old_to, new_from, new_to in group:
            lines += [f"{' ' if kind == 'equal' else '-'}{line}" for line in old[old_from:old_to]]
            lines += [] if kind == "equal" else [f"+{line}" for line in new[new_from:new_to]]
    shown = [
        f"{line[:LONGEST_SHOWN_LINE]}{'…' * (len(line) > LONGEST_SHOWN_LINE)}" for line in lines[:MOST_SHOWN_LINES]
    ]
    if rest := [line[0] for line in lines[MOST_SHOWN_LINES:]]:
        shown.append(f"… +{rest.count('+'):,} -{rest.count('-'):,}")
    return "\n".join(shown)


def _in_common(old: Sequence[str], new: Sequence[str]) -> int:
    """How many lines both start with."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((number for number, (one, other) in pairs if one != other), min(len(old), len(new)))
