"""Searching and rereading a conversation, for a model whose prompt no longer holds all of it."""

import math
import unicodedata
from collections.abc import Sequence

from ferry.agent import wording
from ferry.errors import NotFoundError, UsageError
from ferry.gateway.tokens import compact_json
from ferry.i18n import t
from ferry.matching.words import terms
from ferry.store.events import AssistantSaid, CallEnded, Compacted, Event, UserAdded, UserSaid
from ferry.tools.results import excerpt

SEARCH_HISTORY = "search_history"
DESCRIPTION = (
    "Search all that was said and read in this conversation, also what your prompt no longer holds. "
    "Give query to find passages, or entry to read one entry."
)
PARAMETERS = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "description": "Words to look for."},
        "entry": {"type": "integer", "description": "An entry's number, from a pointer or a search."},
        "start": {"type": "integer", "minimum": 0, "description": "The character of that entry to start at."},
    },
}
_PASSAGE, _STRIDE = 500, 400  # Characters.
_MOST_PASSAGES = 8
_MOST_WORDS = 60


def look_up(events: Sequence[Event], limit: int, query: str = "", entry: int | None = None, start: int = 0) -> str:
    """`limit` is in bytes."""
    entries = _entries(events)
    if entry is not None and entry not in entries and not query.strip():
        raise NotFoundError(t("There is no entry {entry}. Give a query instead.", entry=entry))
    if query.strip():
        return _search({entry: entries[entry]} if entry is not None and entry in entries else entries, query, limit)
    if entry is None:
        raise UsageError(t("Give a query, or an entry's number."))
    label, text = entries[entry]
    piece = excerpt(text[start:], max(limit - 300, 300))
    end = start + len(piece)
    more = f"\n[More follows: entry={entry}, start={end}]" if end < len(text) else ""
    return f"[Entry {entry}: {label}]\n{piece}{more}"


def _entries(events: Sequence[Event]) -> dict[int, tuple[str, str]]:
    entries: dict[int, tuple[str, str]] = {}
    tools: dict[str, str] = {}
    for event in events:
        if isinstance(event, UserSaid | UserAdded):
            entries[event.seq] = "the user", f"{event.text}\n{wording.attachments(event.files)}".strip()
        elif isinstance(event, AssistantSaid) and not event.direct:
            tools |= {call.id: call.tool for call in event.calls}
            calls = [
                f"{each.tool} {compact_json(each.arguments)}" for each in event.calls if each.tool != SEARCH_HISTORY
            ]
            entries[event.seq] = "you", "\n".join([event.text, *calls]).strip()
        elif isinstance(event, CallEnded) and tools[event.call] != SEARCH_HISTORY:
            entries[event.seq] = f"the result of {tools[event.call]}", event.text
        elif isinstance(event, Compacted) and event.notes and ("your notes", event.notes) not in entries.values():
            entries[event.seq] = "your notes", event.notes
    return entries


def _search(entries: dict[int, tuple[str, str]], query: str, limit: int) -> str:
    # Stems are found within words, but for the "i" that the stemmer makes of a last "y".
    words = [*_folded(query).split(), *(term.removesuffix("i") for term in terms(query))]
    wanted = list(dict.fromkeys(filter(None, words)))[:_MOST_WORDS]
    passages = {
        (seq, start): _folded(text[start : start + _PASSAGE])
        for seq, (_, text) in entries.items()
        for start in range(0, max(len(text) - _PASSAGE + _STRIDE, 1), _STRIDE)
    }
    scores: dict[tuple[int, int], float] = {}
    for word in wanted:
        holders = [place for place, text in passages.items() if word in text]
        for place in holders:
            scores[place] = scores.get(place, 0) + min(len(word), 3) * math.log(1 + len(passages) / len(holders))
    if not scores:
        return f"Nothing in this conversation has the words {query[:100]!r}. Try others, in the language that was used."
    found: list[str] = []
    for seq, start in sorted(scores, key=lambda place: -scores[place])[:_MOST_PASSAGES]:
        label, text = entries[seq]
        passage = f"[Entry {seq}, start={start}: {label}]\n{text[start : start + _PASSAGE]}"
        if (limit := limit - len(passage.encode()) - 2) < 0 and found:
            break
        found.append(passage)
    return "\n\n".join(found)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()
