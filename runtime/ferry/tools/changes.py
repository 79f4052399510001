"""What a call did to its user's files: listed as its own, and said where it cannot be undone or cannot be told."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial

from ferry.i18n import t
from ferry.settings.load import Settings
from ferry.store.events import Call
from ferry.store.workspaces import Workspace
from ferry.store.workspaces.writers import Writer
from ferry.tools.policy import matching
from ferry.tools.tool import Outcome, Tool

MOST_NAMED = 10

# True around an undoable call that must not write, since that could not be undone. Its sandbox heeds this.
READ_ONLY: ContextVar[bool] = ContextVar("read_only", default=False)


@asynccontextmanager
async def watching_files(
    workspace: Workspace, tool: Tool, call: Call, settings: Settings
) -> AsyncIterator[Callable[[Outcome], Awaitable[Outcome]]]:
    """Around a call. Gives the way to add its files to its outcome."""
    if tool.grants.workspace != "write":
        yield _as_it_is
        return
    repeatable = matching(tool.local_name, tool.grants.repeatable) is not None
    writer = Writer(json.dumps(call.arguments, ensure_ascii=False), repeatable)
    async with workspace.writers.turn(writer):
        try:
            begin: Callable[[Writer], str | None] = (
                workspace.begin_undoable if tool.grants.undoable else workspace.begin
            )
            if obstacle := await workspace.run(begin, writer):
                with _reading_only():
                    yield partial(
                        _noted,
                        t(
                            "[The workspace was read-only, so that nothing could be lost. {obstacle}]",
                            obstacle=obstacle,
                        ),
                    )
            else:
                yield lambda outcome: workspace.run(_with_files, outcome, workspace, writer, tool, settings)
        finally:
            # Not waited for: a call that is stopped ends at once, and what it did is still recorded.
            workspace.run(workspace.end, writer)


async def _as_it_is(outcome: Outcome) -> Outcome:
    return outcome


async def _noted(note: str, outcome: Outcome) -> Outcome:
    return replace(outcome, notes=(*outcome.notes, note))


@contextmanager
def _reading_only() -> Iterator[None]:
    token = READ_ONLY.set(True)
    try:
        yield
    finally:
        READ_ONLY.reset(token)


def _with_files(outcome: Outcome, workspace: Workspace, writer: Writer, tool: Tool, settings: Settings) -> Outcome:
    # One that was cut off may still be writing.
    moved = workspace.keep_undoable(writer) if writer.hold and outcome.status != "unknown" else {}
    workspace.end(writer)
    notes = []
    if moved is None:
        notes.append(t("[What this call replaced or deleted may be kept for only a day. Tell the user to restore it.]"))
    elif moved:
        notes.append(
            t("[No earlier version can be kept, so these are as they were before: {some}]", some=_some(list(moved)))
        )
    if names := [name for name in (moved or {}).values() if name]:
        notes.append(t("[What this call wrote to them is saved as: {some}]", some=_some(names)))
    if unclear := writer.claim(outcome.text):
        notes.append(t("[Changed meanwhile, by this call or by another of the user's: {some}]", some=_some(unclear)))
    if grown := workspace.overgrown(writer):
        # What it moved out of a site folder is the site's only copy, which must not end as a version that expires.
        moves = any(folder.access == "write" and folder.given_to(tool.source) for folder in settings.folders.values())
        if not moves and (undone := workspace.undo_growth(writer)):
            notes.append(
                t("[What this call wrote was taken back: {some}. {full}]", some=_some(undone), full=workspace.full())
            )
            outcome = replace(outcome, status="error" if outcome.status == "ok" else outcome.status)
        if stayed := [path for path in grown if path in writer.own]:
            notes.append(
                t("[This may be the only copy, so it stays: {some}. {full}]", some=_some(stayed), full=workspace.full())
            )
    if settings.service.max_versions_mb and (lost := workspace.lost_by(writer)):
        notes.append(t("[There was no room to keep a copy, so this cannot be undone for: {some}]", some=_some(lost)))
    made = sorted((change.after for change in writer.own.values() if change.after), key=lambda each: -each.made)
    files = {version.path: version.id if version.digest else "" for version in made}
    # Code, unlike other tools, need not say what it wrote.
    if tool.grants.undoable and tool.source.startswith("servers."):
        deleted = [path for path, change in writer.own.items() if change.before and not change.after]
        notes += [t("[Written in /workspace: {some}]", some=_some(list(files)))] if files else []
        notes += [t("[Deleted, and the user can restore: {some}]", some=_some(deleted))] if deleted else []
    return replace(outcome, notes=(*outcome.notes, *notes), files=files)


def _some(paths: Sequence[str]) -> str:
    more = t(" and {count:,} more", count=len(paths) - MOST_NAMED) if len(paths) > MOST_NAMED else ""
    return ", ".join(paths[:MOST_NAMED]) + more
