"""Keeping a result small: what a prompt cannot hold goes to the workspace."""

import re
from dataclasses import dataclass, replace

from ferry.errors import FerryError
from ferry.i18n import joined, t
from ferry.store.conversations import results_prefix
from ferry.store.workspaces import Workspace
from ferry.tools.tool import Attachment, Outcome

# A person reads a direct result, so it need not fit a context.
LONGEST_DIRECT = 200_000
_LEAST_SHARE = 1000
# No hidden file and no program: other tools would take those for settings or code.
_WORK = re.compile(r"([^./][^/]*/)*[^./][^/]*\.(xlsx|docx|pptx|pdf|png)", re.IGNORECASE)


@dataclass(frozen=True)
class NewFile(Attachment):
    """Finished work. It is saved under its own name, or the next free one, and outlasts its conversation."""


@dataclass(frozen=True)
class Room:
    """What the prompt has for one step's results, in bytes."""

    shared: int
    piece: int  # The most that a tool is asked for, where it reads something long piece by piece.

    def share(self, used: int, calls: int) -> int:
        """For each of the `calls` that are still to end."""
        return max((self.shared - used) // calls, _LEAST_SHARE)

    def piece_within(self, share: int) -> int:
        """A piece comes with a heading, and with where the next one begins."""
        return min(self.piece, share * 19 // 20 - _LEAST_SHARE // 2)


def excerpt(text: str, limit: int) -> str:
    """The start of `text`, within `limit` bytes, which follow tokens more closely than characters do."""
    return text[:limit].encode()[:limit].decode(errors="ignore")


async def set_aside(outcome: Outcome, workspace: Workspace, call: str, limit: int) -> Outcome:
    """Save attachments and an overlong text under `results/`, and say where in the text."""
    whole = outcome.text.encode(errors="replace")
    limit = LONGEST_DIRECT if outcome.direct else limit
    start, files = excerpt(whole[: limit + 4].decode(errors="ignore"), limit), dict(outcome.files)
    # The text itself where nothing was cut, since a message of Ferry's own keeps its code so.
    lines = [outcome.text if start == outcome.text else start]

    async def save(what: str, name: str, content: bytes, *, as_named: bool = False) -> None:
        nonlocal outcome
        path = results_prefix(call) + re.sub(r"[^\w.-]", "_", name)[-60:]
        try:
            if as_named:
                path = await workspace.run(workspace.save_new, name, content)
            else:
                await workspace.run(workspace.save, path, content)
        except FerryError as error:
            lines.append(t("[{what} could not be saved. {error}]", what=what, error=error))
            if as_named and outcome.status == "ok":
                outcome = replace(outcome, status="error")
        else:
            lines.append(t("[{what} is saved as /workspace/{path}]", what=what, path=path))
            files[path] = workspace.version_of(path)

    if len(whole) > limit:
        await save(
            t(
                "Cut short after {lines} whole lines. The whole result of {size:,} bytes",
                lines=start.count("\n"),
                size=len(whole),
            ),
            "result.txt",
            whole,
        )
    for number, attachment in enumerate(outcome.attachments, 1):
        if isinstance(attachment, NewFile) and _WORK.fullmatch(attachment.name):
            await save(t("The file"), attachment.name, attachment.data, as_named=True)
        else:
            await save(t("A file that came with the result"), f"{number}-{attachment.name}", attachment.data)
    text = joined("\n", [*lines, *outcome.notes])
    return replace(outcome, text=text, attachments=(), files=files, notes=())
