"""pptx files: each slide's text, tables, chart data and speaker's notes."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pptx
from pptx.shapes.group import GroupShape

from documents.model import Document, Line, Section, cut_long, table_lines
from tables.amounts import is_number


def read_slides(path: Path) -> Document:
    sections = []
    for number, slide in enumerate(pptx.Presentation(str(path)).slides, 1):
        lines = list(_shapes(slide.shapes))
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes is not None and notes.text.strip():
            lines.append(Line(f"Speaker's notes: {notes.text.strip()}"))
        sections.append(Section(str(number), cut_long(lines)))
    return Document("slide", sections)


def _shapes(shapes: Iterable[Any]) -> Iterator[Line]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif shape.has_text_frame:
            yield from (Line(text.strip()) for text in shape.text_frame.text.splitlines() if text.strip())
        elif getattr(shape, "has_table", False):
            yield from table_lines(_cells(shape.table))
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)


def _cells(table: Any) -> list[list[str]]:
    """A label merged down is repeated in each of its rows."""
    rows = [["" if cell.is_spanned else cell.text for cell in row.cells] for row in table.rows]
    for y, row in enumerate(table.rows):
        for x, cell in enumerate(row.cells):
            if cell.is_merge_origin and not is_number(cell.text):
                for below in rows[y + 1 : y + cell.span_height]:
                    below[x] = cell.text
    return rows


def _chart(chart: Any) -> Iterator[Line]:
    try:
        plots = [[(series.name, series.values) for series in plot.series] for plot in chart.plots]
    except (ValueError, NotImplementedError):  # python-pptx does not know every kind, such as 3-D pies.
        yield Line("(A chart whose values cannot be read.)")
        return
    for plot, columns in zip(chart.plots, plots, strict=True):
        rows = zip(plot.categories, *(values for _, values in columns), strict=False)
        cells = [[label, *("" if value is None else f"{value:.15g}" for value in values)] for label, *values in rows]
        yield from table_lines([["Chart", *(name for name, _ in columns)], *cells])
