"""PDF files. PDFium gives every page's text quickly; pdfplumber finds the tables of the pages that are shown."""

import re
import unicodedata
from contextlib import closing
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import pdfplumber
import pypdfium2 as pdfium
from pdfplumber.page import Page
from pdfplumber.table import Table
from pdfplumber.utils.exceptions import MalformedPDFException, PdfminerException

from documents.model import Document, Line, Section, cut_long, table_lines
from tables.amounts import is_number
from tables.grids import UnreadableError, damaged, encrypted

MAX_PAGES = 10_000
# Finding tables takes quadratic time in a page's strokes, and a page with more is a drawing.
MAX_STROKES = 3000

# Ligatures, and the look-alike radicals that some fonts give for common Chinese characters.
_GLYPH_FORMS = re.compile("[\ufb00-\ufb06\u2f00-\u2fdf]")
_WRAPPED_CHINESE = re.compile(r"(?<=[\u4e00-\u9fff，、])\n(?=[\u4e00-\u9fff])")


def read_pdf(path: Path) -> Document:
    try:
        with closing(pdfium.PdfDocument(path)) as pdf:
            if len(pdf) > MAX_PAGES:
                raise UnreadableError(f"{path.name} has more than the limit of {MAX_PAGES:,} pages. Split it.")
            texts = [_page_text(page) for page in pdf]
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise encrypted(path) from error
        raise damaged(path, "its pages cannot be found") from error
    if not any(texts):
        raise UnreadableError(
            f"{path.name} has no text: its pages are scanned images, and there is no OCR here. "
            "Attach the original document, or a PDF that has been through OCR."
        )
    sections = []
    for number, text in enumerate(texts, 1):
        lines = cut_long(_unwrapped([Line(line.strip()) for line in text.splitlines()]))
        sections.append(Section(str(number), lines, cache(partial(_laid_out, path, number, lines)) if lines else None))
    return Document("page", sections)


def _page_text(page: pdfium.PdfPage) -> str:
    with closing(page), closing(page.get_textpage()) as text:
        # PDFium marks the hyphen of a word that it has joined across two lines.
        return _plain(re.sub("[\x02\ufffe]", "", text.get_text_range())).strip()


def _plain(text: str) -> str:
    return _GLYPH_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


def _unwrapped(lines: list[Line]) -> list[Line]:
    """Join the lines of a sentence that ran past the margin, so that a passage holds whole sentences."""
    full = 0.8 * max((len(line.text.encode()) for line in lines if "|" not in line.text), default=0)
    joined = lines[:1]
    for above, line in pairwise(lines):
        seam = f"{above.text[-1:]}\n{line.text[:1]}"
        is_full = len(above.text.encode()) >= max(full, 40)
        # Spaces in Chinese, like digits at the margin, are more often the cells of a table without rules.
        if is_full and _WRAPPED_CHINESE.search(seam) and not re.search(r"[\u4e00-\u9fff] [\u4e00-\u9fff]", above.text):
            joined[-1] = Line(joined[-1].text + line.text)
        elif is_full and re.fullmatch(r"[A-Za-z,]\n[a-z\d$]", seam):
            joined[-1] = Line(f"{joined[-1].text} {line.text}")
        else:
            joined.append(line)
    return joined


def _laid_out(path: Path, number: int, plain: list[Line]) -> list[Line]:
    """A page with no ruled table keeps PDFium's text, which follows columns."""
    try:
        with pdfplumber.open(path, pages=[number]) as pdf:
            lines = [line for page in pdf.pages for line in _with_tables(page)]
    except (PdfminerException, MalformedPDFException):
        return plain
    return cut_long(_unwrapped(lines)) if lines and not any("(cid:" in line.text for line in lines) else plain


def _with_tables(page: Page) -> list[Line]:
    if len(page.edges) > MAX_STROKES:
        return []
    tables = [table for table in page.find_tables() if len(table.rows) > 1 and len(table.columns) > 1]
    if not tables:
        return []
    blocks = [(table.bbox[1], table_lines(_cells(table))) for table in tables]
    rest = page.filter(
        lambda item: (
            not any(
                _inside((item["x0"] + item["x1"]) / 2, (item["top"] + item["bottom"]) / 2, cell)
                for table in tables
                for cell in table.cells
            )
        )
    )
    blocks += [(line["top"], [Line(_plain(line["text"]))]) for line in rest.extract_text_lines(return_chars=False)]
    return [line for _, lines in sorted(blocks, key=lambda block: block[0]) for line in lines]


def _inside(x: float, y: float, box: tuple[float, float, float, float]) -> bool:
    return box[0] <= x < box[2] and box[1] <= y < box[3]


def _cells(table: Table) -> list[list[str]]:
    """A label merged down is repeated in each of its rows."""
    rows = [[_plain(_WRAPPED_CHINESE.sub("", text or "")) for text in row] for row in table.extract()]
    boxes = [row.cells for row in table.rows]
    tops = [row.bbox[1] for row in table.rows]
    for y, row in enumerate(boxes):
        for x, box in enumerate(row):
            if box and not is_number(rows[y][x]):
                for below in range(y + 1, sum(top < box[3] for top in tops)):
                    rows[below][x] = rows[y][x]
    return rows
