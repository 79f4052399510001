"""The tools. Their descriptions are short, since a small model reads them with every question."""

import base64
import logging
import re
import threading
from collections.abc import Callable
from pathlib import PurePath
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import (
    BlobResourceContents,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ImageContent,
    TextContent,
    ToolAnnotations,
)
from pydantic import Field

from documents import querying, reading, searching
from documents.answer import Answer, Quote
from tables.dates import Order
from tables.grids import UnreadableError
from tables.handing import SAVE_AS, Made, name_to_save
from tables.places import find_file, find_path, name_of, printable, roots

INSTRUCTIONS = """\
Use these for PDF, Word, PowerPoint, Excel, CSV, HTML, e-mail, scans and long text files, in the workspace or the \
company's folders.
- search finds passages by their words and their meaning, in one file, a folder or everywhere. Start with it for a \
single fact. It returns the nearest passages even where none answers, and can miss some, so also search for what may \
amend or except a rule.
- read returns a document in large pieces, each ending with where the next starts. Use it when all of it matters.
- query runs one SQLite SELECT, and reads encodings, amounts and dates however they were saved. Call it without sql \
first, to see a file's tables and columns. To join other files, name them: JOIN "costs.csv", JOIN "book.xlsx/Sheet2". \
With save_as, the user gets the whole result as a formatted workbook.
- view shows a picture, or a page of a PDF or an Office file, if you can see pictures. Use it for a chart, a stamp, \
doubtful OCR, or the look of a file that you made.
In results, ~~this~~ is struck out, and square brackets say what is hidden, doubtful or was not read."""

server = MCPServer("documents", instructions=INSTRUCTIONS, log_level="WARNING")
READS = ToolAnnotations(read_only_hint=True)
# PDFium is not safe to call from two threads, and the SDK gives each call its own.
_one_at_a_time = threading.Lock()
_OF = re.compile(r"(?<=\d) of \d+(?=,|$)")

File = Annotated[str, Field(description="The file's name.")]


def _room(context: Context | None) -> int:
    """How many bytes the model can take now, as Ferry says with each call."""
    meta: dict[str, Any] = dict(context.request_context.meta or {}) if context else {}
    return int(meta.get("ferry/read-bytes", reading.PIECE_BYTES))


def _answer(work: Callable[[], Answer]) -> CallToolResult:
    try:
        with _one_at_a_time:
            answer = work()
        made = BlobResourceContents.model_validate(answer.made.resource()) if answer.made else None
    except (UnreadableError, OSError) as error:
        return CallToolResult(content=[TextContent(type="text", text=printable(str(error)))], is_error=True)
    content: list[ContentBlock] = [TextContent(type="text", text=printable(answer.text))]
    if answer.picture:
        kind = "image/png" if answer.picture.startswith(b"\x89PNG") else "image/jpeg"
        content.append(ImageContent(type="image", data=base64.b64encode(answer.picture).decode(), mime_type=kind))
    if made:
        content.append(EmbeddedResource(type="resource", resource=made))
    passages = [
        {
            "file": name_of(quote.path),
            "place": printable(_OF.sub("", quote.place)),
            "text": printable(quote.text),
            "score": quote.score,
        }
        for quote in answer.quotes
    ]
    paths = {*answer.named, *(quote.path for quote in answer.quotes)}
    drawn_from = sorted(printable(str(path)) for path in paths)
    meta = {"ferry/passages": passages, "ferry/drawn-from": drawn_from}
    return CallToolResult(content=content, _meta={**meta, SAVE_AS: answer.made.name} if answer.made else meta)


@server.tool(annotations=READS)
def search(
    query: Annotated[str, Field(description="The question, or words to look for.")],
    file: Annotated[str, Field(description="A file or a folder. Default: all files.")] = "",
    context: Context | None = None,
) -> CallToolResult:
    """Answer a question about an attached document (PDF, Word, PowerPoint, Excel, text), with its page. 搜索文档。"""
    return _answer(lambda: searching.search([find_path(file)] if file else roots(), query, _room(context)))


@server.tool(annotations=READS)
def read(
    file: File,
    start: Annotated[int | str, Field(description="The page, slide, sheet or row to start at.")] = 1,
    context: Context | None = None,
) -> CallToolResult:
    """Show a document's first pages to summarise it, or list a folder. For a question, use search. 阅读文档。"""
    return _answer(lambda: reading.read(find_path(file), str(start), _room(context)))


@server.tool(annotations=READS)
def query(
    file: File,
    sql: Annotated[str, Field(description="Such as SELECT count(*) FROM data")] = "",
    date_order: Order | None = None,
    save_as: Annotated[str, Field(description="Only if a file is wanted: NAME.xlsx")] = "",
    about: Annotated[str, Field(description="Without sql: words whose rows to show")] = "",
    context: Context | None = None,
) -> CallToolResult:
    """Count, sum or filter the rows of an Excel or CSV file with SQLite. Without sql, list its columns. 查询表格。"""

    def work() -> Answer:
        path, made = find_file(file), None
        if save_as:
            name = name_to_save(save_as, [".xlsx"])
            text, content = querying.query_to_workbook(path, sql, date_order, _room(context), PurePath(name).stem)
            made = Made(name, content)
        else:
            text = querying.query(path, sql, date_order, _room(context), about)
        files = [path, *querying.joined_files(sql)]
        return Answer(text, [Quote(each, "a query", text) for each in files if sql], files, made=made)

    return _answer(work)


@server.tool(annotations=READS)
def view(file: File, page: int = 1) -> CallToolResult:
    """Render one page of a PDF or an Office file as an image, for a model with vision."""

    def work() -> Answer:
        from documents.pictures import page_picture

        path = find_file(file)
        return Answer(f"[{name_of(path)}, page {page}]", named=[path], picture=page_picture(path, page))

    return _answer(work)


if __name__ == "__main__":
    logging.getLogger("pdfminer").setLevel(logging.ERROR)
    server.run()
