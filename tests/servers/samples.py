"""Documents for tests, and the server's tools called without a transport."""

from pathlib import Path

import openpyxl
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Spacer, Table

SAVED_BY_LIBREOFFICE = Path(__file__).with_name("libreoffice")
CHINESE = "STSong-Light"
pdfmetrics.registerFont(UnicodeCIDFont(CHINESE))


def answer(result):
    assert not result.is_error, result.content[0].text
    return result.content[0].text


def refusal(result):
    assert result.is_error, result.content[0].text
    return result.content[0].text


def write_pdf(path, pages, password=None):
    """Each page is a list of paragraphs and of ruled tables, given as (rows, spans)."""
    story = []
    for page in pages:
        for block in page:
            if isinstance(block, str):
                font = {} if block.isascii() else {"fontName": CHINESE, "wordWrap": "CJK"}
                story.append(Paragraph(block, ParagraphStyle("text", **font)))
            else:
                rows, spans = block
                everywhere = ((0, 0), (-1, -1))
                style = [("GRID", *everywhere, 1, "black"), ("FONT", *everywhere, CHINESE)]
                story.append(Table(rows, style=[*style, *(("SPAN", *span) for span in spans)]))
        story += [Spacer(1, 1), PageBreak()]
    SimpleDocTemplate(str(path), encrypt=password and StandardEncryption(password)).build(story)


def write_xlsx(path, merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for area in merged:
        book.worksheets[0].merge_cells(area)
    book.save(path)
