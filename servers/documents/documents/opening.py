"""Tells a file's kind by its content, and says plainly why some kinds cannot be read."""

import re
import zipfile
from functools import lru_cache
from pathlib import Path

from documents.model import Document, Line, Section, cut_long
from tables.grids import (
    OLD_OFFICE,
    ZIP,
    UnreadableError,
    check_size,
    damaged,
    encrypted,
    first_bytes,
    is_encrypted_office,
    read_text,
)

_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|RIFF....WEBP", re.DOTALL)
_OLD = {".doc": "docx", ".wps": "docx", ".rtf": "docx", ".ppt": "pptx", ".dps": "pptx"}
_CACHED_MB = 5


def open_document(path: Path) -> Document:
    """Raises: UnreadableError."""
    status = path.stat()
    opener = _small if status.st_size < _CACHED_MB * 1_000_000 else _large
    return opener(path, status.st_mtime_ns, status.st_size)


def _open(path: Path, *_version: int) -> Document:
    # Each reader's library takes a while to import, and most conversations need one.
    check_size(path)
    start, suffix = first_bytes(path), path.suffix.lower()
    if start.lstrip().startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in start):
        from documents.pdf import read_pdf

        return read_pdf(path)
    if start.startswith(ZIP):
        return _zipped(path)
    if is_encrypted_office(path):
        raise encrypted(path)
    if suffix in _OLD or start.startswith(b"{\\rtf") or (start.startswith(OLD_OFFICE) and suffix in (".docx", ".pptx")):
        newer = _OLD.get(suffix.removesuffix("x"), "docx")
        raise UnreadableError(
            f"{path.name} is in an old Office format (.doc, .rtf or .ppt) that cannot be read. "
            f"Open it in Word, PowerPoint, WPS or LibreOffice and save it as .{newer} or PDF."
        )
    if _PICTURE.match(start):
        raise UnreadableError(f"{path.name} is an image, and there is no OCR here. Attach a version that has text.")
    if start.startswith(OLD_OFFICE) or suffix in (".csv", ".tsv", ".xls"):
        from documents.sheets import read_sheets

        return read_sheets(path)
    if suffix in (".pdf", ".docx", ".xlsx", ".pptx"):
        raise damaged(path, f"it does not start as a {suffix} file does")
    lines = [
        Line(text.rstrip(), number) for number, text in enumerate(re.split(r"\r\n?|\n", read_text(path).rstrip()), 1)
    ]
    if not any(line.text for line in lines):
        raise UnreadableError(f"{path.name} is empty: it has only blank lines.")
    return Document("line", [Section("", cut_long(lines))])


_small = lru_cache(maxsize=32)(_open)
_large = lru_cache(maxsize=1)(_open)


def _zipped(path: Path) -> Document:
    with zipfile.ZipFile(path) as archive:
        folders = {name.partition("/")[0] for name in archive.namelist()}
    if "xl" in folders or path.suffix.lower() == ".ods":
        from documents.sheets import read_sheets as reader
    elif "word" in folders:
        from documents.word import read_word as reader
    elif "ppt" in folders:
        from documents.slides import read_slides as reader
    else:
        raise UnreadableError(
            f"{path.name} is an archive, or a document of an unknown kind. Unpack it, or save it as docx or PDF."
        )
    try:
        document = reader(path)
    except UnreadableError:
        raise
    except Exception as error:  # The libraries have no common error for a broken file.
        raise damaged(path, f"{type(error).__name__}: {str(error)[:100]}") from error
    if not any(line.text.strip() for section in document.sections for line in section.lines):
        raise UnreadableError(
            f"{path.name} has no text: it is empty, or holds only scanned pictures. There is no OCR here."
        )
    return document
