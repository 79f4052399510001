"""The best passages for a query, and what could not be searched."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from documents import embedding
from documents.answer import Answer, Quote
from documents.index.ranking import HIT_COLUMNS, Hit, hit_of, rank
from documents.index.scanning import stamp_of
from documents.index.shelves import Shelves, make_room, own_home
from documents.index.store import discard, is_damage
from documents.opening import open_document
from documents.passages import Passage, passages_of
from documents.reading import PIECE_BYTES, read
from documents.words import Terms, terms_of, words_of
from tables.grids import UnreadableError
from tables.places import name_of

LEAST_PASSAGES, MOST_PASSAGES = 5, 12
FEW_PASSAGES = 3  # For a model with less than the usual room, which takes seconds to read each.
MOST_REFERRING = 4
MOST_NAMED = 3
_CLAUSE = re.compile(r"(?m)^[#* ]*(\d{1,3}(?:\.\d{1,3})+(?![\d%])|第[\d一二三四五六七八九十百零]{1,8}条)")
# A passage that scores less than this share of the best only distracts a small model.
WEAKEST = 0.5
LAYOUT_SECONDS = 30

Notes = list[tuple[Path | None, str]]


def search(places: Sequence[Path], query: str, room: int = PIECE_BYTES) -> Answer:
    try:
        return _search(places, query, room)
    except sqlite3.Error as error:
        if is_damage(error) and (home := own_home()):
            discard(home)
        raise UnreadableError(f"The search index could not be used: {error}. Try again, or use read.") from error


def _search(places: Sequence[Path], query: str, room: int) -> Answer:
    terms = terms_of(query)
    if not terms.words:
        raise UnreadableError("The query has no words. Give the question, or the words to look for.")
    notes: Notes = []
    shelves = Shelves(_meaning_of(query, notes))
    make_room()
    for place in places:
        shelves.add(place)
    most = min(max(room // 2000, LEAST_PASSAGES), MOST_PASSAGES) if room >= PIECE_BYTES else FEW_PASSAGES
    hits = _current_hits(shelves, terms, most * 2)
    single = places[0] if len(places) == 1 and places[0].is_file() else None
    notes += [*shelves.notes, *_unread(shelves, terms, single)]
    if not hits and not any(shelf.index.one(shelf.scope.texts, shelf.scope.values) for shelf in shelves.found):
        said = " ".join(note for place, note in notes if place)
        raise UnreadableError(said or "There are no files to search. Ask the user to attach one.")
    if most > LEAST_PASSAGES:
        hits[3:3] = _referring_to(hits[:3])
    quotes = _fitting(hits, terms, most, room - sum(len(note.encode()) for _, note in notes), notes)
    parts = [*map(str, quotes)]
    if not quotes:
        parts = [f'No passage has the words "{query[:100]}". Try other words, in the language of the document.']
        if single:
            # The start shows the language and the subject, and is all of a short document.
            start = read(single, "1", min(room, PIECE_BYTES))
            parts, quotes = [*parts, "It begins:", start.text], [*start.quotes]
    text = "\n\n".join([*parts, *dict.fromkeys(f"[{note}]" for _, note in notes)])
    return Answer(text, quotes, [place for place, _ in notes if place])


def _meaning_of(query: str, notes: Notes) -> embedding.Embedded | None:
    try:
        return embedding.embed([query[:1000]]) if embedding.available() else None
    except embedding.EmbeddingError as error:
        notes.append((None, f"Only words were searched. {error}"))
        return None


def _current_hits(shelves: Shelves, terms: Terms, count: int) -> list[Hit]:
    """A file that is gone gives none, and one that has changed since it was indexed is read anew."""
    changed: set[Path] = set()
    hits = [*islice(_unchanged(rank(shelves.found, terms, shelves.query), changed), count)]
    if changed:
        for path in sorted(changed):
            shelves.add_afresh(path)
        hits = [*islice(_unchanged(rank(shelves.found, terms, shelves.query), set()), count)]
    return [hit for hit in hits if hit.score >= WEAKEST * hits[0].score]


def _unchanged(hits: Sequence[Hit], changed: set[Path]) -> Iterator[Hit]:
    copies: dict[str, int] = {}
    for hit in hits:
        # Many copies of one clause must not crowd out the rest.
        if copies.get(hit.text, 0) < 2:
            with suppress(OSError):
                if stamp_of(hit.path.lstat()) == hit.stamp:
                    copies[hit.text] = copies.get(hit.text, 0) + 1
                    yield hit
                elif hit.path.is_file() and not hit.path.is_symlink():
                    changed.add(hit.path)


def _unread(shelves: Shelves, terms: Terms, single: Path | None) -> Notes:
    """Of many such files, only those are named whose names have the query's words."""
    unread = [each for shelf in shelves.found for each in shelf.index.not_whole(shelf.scope)]
    if single and unread and unread[0][1] == "failed":
        raise UnreadableError(unread[0][2])
    named = unread
    if len(unread) > MOST_NAMED:
        named = [each for each in unread if not set(terms.words).isdisjoint(words_of(each[0].stem))]
    notes: Notes = [
        (path, f"Not searched: {why}" if state == "failed" else f"{name_of(path)}: {why}")
        for path, state, why in named[:MOST_NAMED]
        if os.access(path, os.F_OK)
    ]
    if others := len(unread) - len(named[:MOST_NAMED]):
        notes.append((None, f"{others:,} {'more ' if notes else ''}files could not be read, or only in part."))
    return notes


def _fitting(hits: Sequence[Hit], terms: Terms, most: int, room: int, notes: Notes) -> list[Quote]:
    """Adds to `notes` what each quoted file says of itself."""
    quotes: list[Quote] = []
    deadline = time.monotonic() + LAYOUT_SECONDS
    for hit in hits:
        # Plain text has no marks for what is struck out or hidden, so it is never shown.
        if hit.rough and quotes and time.monotonic() > deadline:
            continue
        hit = _laid_out(hit, terms) if hit.rough else hit
        if (quote := Quote(hit.path, hit.place, hit.text, hit.score)) in quotes:
            continue
        note = (hit.path, f"{name_of(hit.path)}: {hit.notes}")
        is_new = hit.notes and note not in notes
        room -= len(f"{quote}{note[1] if is_new else ''}".encode())
        if quotes and room < 0:
            break
        quotes.append(quote)
        notes += [note] if is_new else []
        if len(quotes) == most:
            break
    return quotes


def _referring_to(hits: Sequence[Hit]) -> list[Hit]:
    """An amendment often shares only its number with the clause that it changes. The last come first."""
    found: list[Hit] = []
    for hit in hits:
        if numbers := set(_CLAUSE.findall(hit.text)):
            mention = re.compile(rf"[^\n\d.]({'|'.join(map(re.escape, numbers))})(?![\d%]|\.\d)")
            rows = hit.index.rows(
                f"SELECT {HIT_COLUMNS} FROM files JOIN passages ON file = files.id "
                "JOIN texts ON texts.id = passages.text WHERE path = ? ORDER BY number DESC",
                (os.fsencode(hit.path),),
            )
            found += (hit_of(hit.index, row) for row in rows if mention.search(row[3]))
    return found[:MOST_REFERRING]


def _laid_out(plain: Hit, terms: Terms) -> Hit:
    """The passage that says the same as `plain`, read with its columns and tables."""
    words = set(words_of(plain.text))

    def likeness(passage: Passage) -> tuple[int, int]:
        shared = words.intersection(words_of(passage.text))
        return len(shared.intersection(terms.words)), len(shared)

    best = max(passages_of(open_document(plain.path), plain.section), key=likeness, default=None)
    return replace(plain, text=best.text, place=best.place) if best else plain
