"""Bytes to text. Among legacy encodings a few bytes prove nothing, so the site says which one it uses."""

import os
import re
import sys
from pathlib import Path

import chardet
from chardet.registry import lookup_encoding

from tables.grids import UnreadableError

_CHINESE, _WESTERN = "gb18030", "windows-1252"
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What files that are labelled with these names really hold.
_SUPERSETS = {
    "gb2312": _CHINESE,
    "gbk": _CHINESE,
    "shift_jis": "cp932",
    "euc-kr": "cp949",
    "ks_c_5601-1987": "cp949",
    "iso-8859-1": _WESTERN,
}
# Left in, long runs of ASCII drown the few bytes that tell encodings apart.
_PLAIN_RUN = re.compile(rb"(?<=[\t-~]{4})[\t-~]+(?=[\t-~]{4}|\Z)")
_SLAVIC_AS_WESTERN = re.compile("[À-ÿ]{5}|[a-z][³¹¿Ÿ][a-z]")
_BIG5_AS_CHINESE = re.compile("[\u3041-\u30f6\ue000-\uf8ff]")


def read_text(path: Path) -> str:
    return decode(path.read_bytes(), path.name)


def decode(data: bytes, name: str, declared: str | None = None) -> str:
    """`declared` is the encoding that the file itself names. UTF-8 is known whatever it says.

    Raises: UnreadableError.
    """
    if not data:
        return ""
    site = os.environ.get("FERRY_LEGACY_ENCODING", _CHINESE)
    declared = _legacy(declared) if declared else None
    legacy = declared or _legacy(site) or site
    allowed = [*_UNICODE, legacy, *([_WESTERN] if legacy == _CHINESE and not declared else [])]
    found = chardet.detect(_PLAIN_RUN.sub(b"", data), include_encodings=allowed, no_match_encoding=legacy)
    if found["encoding"] is None:
        raise not_text(name)
    advice = "Save it as UTF-8, or have the operator name its encoding in [service] legacy_encoding."
    try:
        text = data.decode(found["encoding"]).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise UnreadableError(
            f"{name} is not UTF-8 or {declared or site} text (byte {error.start}). {advice}"
        ) from error
    if not declared and legacy == _CHINESE and _is_garbled(text, found["encoding"].lower()):
        raise UnreadableError(f"{name} is not UTF-8, and makes no sense as {site} text. {advice}")
    return text


def could_be_text(start: bytes) -> bool:
    return b"\0" not in start or chardet.detect(start)["encoding"] is not None


def not_text(name: str) -> UnreadableError:
    return UnreadableError(
        f"{name} is not text or a document of a known kind, or is damaged. Save it as PDF, docx, xlsx or UTF-8 text."
    )


def _legacy(label: str) -> str | None:
    """None for a label that names no legacy encoding that is known here."""
    label = _SUPERSETS.get(label.lower(), label.lower())
    return label if (codec := lookup_encoding(label)) and not codec.startswith(("utf", "ascii")) else None


def _is_garbled(text: str, encoding: str) -> bool:
    """Nearly any bytes are valid in the default's encodings, but those of another come out as rare characters."""
    if encoding not in (_CHINESE, _WESTERN):
        return False
    foreign = re.sub(r"[\0-\x7f]+", "", text)
    if encoding == _WESTERN:
        return len(_SLAVIC_AS_WESTERN.findall(text)) * 30 > len(foreign)
    # Shift JIS gives hardly one character of GB2312, and traditional Chinese about half.
    usual = len(foreign.encode("gb2312", "ignore")) // 2
    return len(_BIG5_AS_CHINESE.findall(foreign)) > len(foreign) / 10 or (usual + 1) * 10 <= len(foreign)


if __name__ == "__main__":
    # The documents server's `decoder`, by which a preview shows what the tools read.
    try:
        sys.stdout.buffer.write(decode(sys.stdin.buffer.read(), "It").encode())
    except UnreadableError as error:
        sys.exit(str(error))
