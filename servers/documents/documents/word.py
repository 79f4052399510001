"""docx files. They store no pages, only breaks: where those do not add up to the pages, parts are cited instead."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.parser import parse_xml

from documents.model import Document, Line, Section, cut_long, table_lines, take
from documents.numbering import Numbering, W, value_at
from tables.amounts import is_number

PART_BYTES = 2400
# Characters. A longer stretch between two breaks has run over several pages.
LONGEST_PAGE = 6000

_FORCED, _RENDERED = "\f", "\v"
# The second copy of a text box, text that a tracked change took away, and properties.
_NOT_TEXT = ("Fallback", "del", "moveFrom", "pPr", "rPr")
_MARKS = {"tab": "\t", "cr": "\n", "noBreakHyphen": "-", "lastRenderedPageBreak": _RENDERED}


def read_word(path: Path) -> Document:
    pages = _Reader(path).pages()
    with zipfile.ZipFile(path) as archive:
        about = archive.read("docProps/app.xml") if "docProps/app.xml" in archive.namelist() else b""
    stated = re.search(rb"<Pages>(\d+)", about)
    longest = max(sum(len(line.text) for line in page) for page in pages)
    if len(pages) >= (int(stated[1]) if stated else 0) and longest <= LONGEST_PAGE:
        sections = [Section(str(n), [replace(line, heading="") for line in page]) for n, page in enumerate(pages, 1)]
        return Document("page", sections)
    lines = [line for page in pages for line in page]
    sections, start = [], 0
    while start < len(lines):
        sections.append(Section(str(len(sections) + 1), take(lines, start, PART_BYTES)))
        start += len(sections[-1].lines)
    return Document("part", sections)


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _children(element: Any, *wanted: str) -> Iterator[Any]:
    """Also those inside content controls and tracked insertions."""
    for child in element:
        if _tag(child) in wanted:
            yield child
        elif _tag(child) in ("sdt", "sdtContent", "customXml", "ins"):
            yield from _children(child, *wanted)


class _Reader:
    def __init__(self, path: Path) -> None:
        self._document = docx.Document(str(path))
        self._numbering = Numbering(self._document)
        self._styles = {style.get(W + "styleId"): style for style in self._document.styles.element}
        self._notes = {
            (f"{_tag(note)}Reference", note.get(W + "id")): note
            for root in self._parts(RELATIONSHIP_TYPE.FOOTNOTES, RELATIONSHIP_TYPE.ENDNOTES)
            for note in root
        }
        self._pages: list[list[Line]] = [[]]
        self._heading = ""

    def _parts(self, *kinds: str) -> list[Any]:
        return [parse_xml(link.target_part.blob) for link in self._document.part.rels.values() if link.reltype in kinds]

    def pages(self) -> list[list[Line]]:
        body = self._document.element.body
        # A section's type says how it starts, but is stored at its end.
        starts = iter([value_at(section, "type") for section in body.iter(W + "sectPr")][1:])
        for block in _children(body, "p", "tbl"):
            if _tag(block) == "tbl":
                self._table(block)
                continue
            self._paragraph(block)
            if block.find(f"{W}pPr/{W}sectPr") is not None and next(starts, None) != "continuous":
                self._turn(_FORCED)
        if len(self._pages) > 1 and not self._pages[-1]:
            self._pages.pop()
        margins = self._parts(RELATIONSHIP_TYPE.HEADER, RELATIONSHIP_TYPE.FOOTER)
        texts = dict.fromkeys(" ".join(self._text(margin).split()) for margin in margins)
        self._pages[0][:0] = [Line(f"(Header or footer: {text})") for text in texts if re.search(r"[^\W\d]", text)]
        return [cut_long(page) for page in self._pages]

    def _turn(self, kind: str) -> None:
        # Word also marks the top of a page that a forced break has begun.
        if kind == _FORCED or self._pages[-1]:
            self._pages.append([])

    def _property(self, paragraph: Any, *path: str) -> str | None:
        """From the paragraph, or the nearest of its styles."""
        holder, style = paragraph, value_at(paragraph, "pPr", "pStyle")
        for _ in range(10):
            if (value := value_at(holder, "pPr", *path)) is not None or style not in self._styles:
                return value
            holder = self._styles[style]
            style = value_at(holder, "basedOn")
        return None

    def _numbered(self, paragraph: Any) -> str:
        list_id = self._property(paragraph, "numPr", "numId")
        label = self._numbering.next(list_id, int(self._property(paragraph, "numPr", "ilvl") or 0)) if list_id else ""
        return re.sub(r"^[\f\v]*", lambda breaks: f"{breaks[0]}{label} ", self._text(paragraph), count=1)

    def _paragraph(self, paragraph: Any) -> None:
        if self._property(paragraph, "pageBreakBefore") not in (None, "0", "false"):
            self._turn(_RENDERED)
        text = self._numbered(paragraph)
        level = int(self._property(paragraph, "outlineLvl") or 9)
        if level < 9 and text.strip():
            self._heading = " ".join(text.split())[:60]
        for part in re.findall(r"[\f\v]|[^\f\v]+", text):
            if part in (_FORCED, _RENDERED):
                self._turn(part)
            elif part.strip():
                marks = "#" * (level + 1) + " " if level < 9 else ""
                self._pages[-1].append(Line(marks + part.strip(), heading=self._heading))

    def _table(self, table: Any) -> None:
        rows: list[list[str]] = []
        turns = set()
        for row in _children(table, "tr"):
            cells = [""] * int(value_at(row, "trPr", "gridBefore") or 0)
            for cell in _children(row, "tc"):
                text = " ".join(
                    self._numbered(p) if _tag(p) == "p" else self._text(p) for p in _children(cell, "p", "tbl")
                )
                if value_at(cell, "tcPr", "vMerge") in ("", "continue") and rows and len(cells) < len(rows[-1]):
                    # A label merged down belongs to each row, but a number counts once.
                    above = " ".join(rows[-1][len(cells)].split())
                    text = "" if is_number(above) else above
                cells += [text, *[""] * (min(int(value_at(cell, "tcPr", "gridSpan") or 1), 63) - 1)]
            if any(cell.strip() for cell in cells):
                rows.append(cells)
                if re.search(r"[\f\v]", "".join(cells)):
                    turns.add(len(rows) - 1)
        for index, line in enumerate(table_lines(rows)):
            if index in turns:
                self._turn(_RENDERED)
            self._pages[-1].append(replace(line, heading=self._heading))

    def _text(self, element: Any) -> str:
        parts = []
        for child in element:
            tag = _tag(child)
            if tag == "t":
                parts.append(child.text or "")
            elif tag == "br":
                parts.append(_FORCED if child.get(W + "type") == "page" else "\n")
            elif tag in _MARKS:
                parts.append(_MARKS[tag])
            elif (note := self._notes.pop((tag, child.get(W + "id")), None)) is not None:
                parts.append(f" (Note: {' '.join(self._text(note).split())})")
            elif tag not in _NOT_TEXT:
                parts.append(self._text(child) + ("\n" if tag == "p" else ""))
        return "".join(parts)
