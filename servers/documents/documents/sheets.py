"""Workbooks and CSV files, row by row."""

from pathlib import Path

from documents.model import Document, Line, Section, cut_long, markdown_header, markdown_row
from tables.grids import Grid, read_grids, show
from tables.layout import find_table


def read_sheets(path: Path) -> Document:
    grids = read_grids(path)
    return Document("row" if grids[0].separator else "sheet", [Section(grid.name, _lines(grid)) for grid in grids])


def _lines(grid: Grid) -> list[Line]:
    table = find_table(grid)
    header = markdown_header(table.columns)
    body = sorted([*table.rows, *(row for row, _ in table.asides)], key=lambda row: row.number)
    top = grid.rows[len(table.above)].number
    lines = [Line(" ".join(map(show, row.filled)), row.number) for row in table.above]
    lines.append(Line(f"\n{header}" if lines else header, top))
    for row in body:
        cells = [show(cell) for cell in row.cells]
        while len(cells) > len(table.columns) and not cells[-1]:
            cells.pop()
        lines.append(Line(markdown_row(cells), row.number, header))
    return cut_long(lines)
