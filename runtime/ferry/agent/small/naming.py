"""The files that a request names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from ferry.agent import wording
from ferry.matching.words import terms
from ferry.store.events import UserSaid
from ferry.store.workspaces.workspace import WorkspaceFile

_LONGEST_REQUEST = 2000
_ADDRESS = re.compile(r"\w+://\S+|\S+@\S+")
_FILE_NAME = re.compile(r"([\w./-]*\w\.[A-Za-z]{2,5})(?![A-Za-z\d])")
_GAP = re.compile(r"[\s_-]+")
_SHORTEST_STEM = 4  # In bytes, so two Chinese characters.


def named_files(asked: UserSaid, files: Iterable[WorkspaceFile]) -> list[WorkspaceFile]:
    """Those that are attached or named, and then those whose name is there without its extension."""
    text, attached = _plain(asked.text[:_LONGEST_REQUEST]), {file.name for file in asked.files}
    near = [file for file in files if file.path in attached or _plain(PurePosixPath(file.path).stem) in text]
    found = [file for file in near if file.path in attached]
    # Each mention stands for one name: "sales 2025.csv" does not also name "sales.csv".
    for spelling in (_whole_path, lambda path: path.name, _stem_if_readable):
        bearers: dict[str, list[WorkspaceFile]] = {}
        for file in near:
            bearers.setdefault(_plain(spelling(PurePosixPath(file.path))), []).append(file)
        for name in sorted(bearers, key=len, reverse=True):
            if len(name.encode()) >= _SHORTEST_STEM:
                text, count = re.subn(rf"(?<![a-z\d]){re.escape(name)}(?![a-z\d]|\.[a-z])", " ", text)
                found += [file for file in _likeliest(bearers[name], text) if count and file not in found]
    return found


def _whole_path(path: PurePosixPath) -> str:
    return str(path) if path.parent.name else ""


def _stem_if_readable(path: PurePosixPath) -> str:
    return "" if wording.kind_of(path.name) in ("file", "archive", "image") else path.stem


def _likeliest(namesakes: list[WorkspaceFile], text: str) -> list[WorkspaceFile]:
    """Those in a folder that is mentioned, or else those in none, or else all."""
    folders = [(file, _plain(PurePosixPath(file.path).parent.name)) for file in namesakes]
    mentioned = [file for file, folder in folders if folder and folder in text]
    return mentioned or [file for file, folder in folders if not folder] or namesakes


def without_name(query: str, file: WorkspaceFile) -> str:
    """A search within a file for its own name finds only its title."""
    path = PurePosixPath(file.path)
    name = r"[\s_-]*".join(map(re.escape, _GAP.split(path.stem)))
    rest = re.sub(rf"(?i)(?<![a-z]){name}(?:{re.escape(path.suffix)})?(?![a-z])", " ", query).strip()
    return rest if terms(rest) else query


def hinted_files(request: str, files: Sequence[WorkspaceFile], named: Sequence[WorkspaceFile]) -> list[str]:
    """Those whose name has a word of the request that no other file's has: "the rota" is rota_week15.csv."""
    asked = {term for term in terms(request[:_LONGEST_REQUEST]) if len(term) > 1 and not term.isdigit()}
    shared = {file.path: asked.intersection(terms(PurePosixPath(file.path).stem)) for file in files}
    holders = Counter(term for words in shared.values() for term in words)
    known = {file.path for file in named}
    return [path for path, words in shared.items() if path not in known and any(holders[each] == 1 for each in words)]


def absent_files(request: str, paths: Iterable[str]) -> list[str]:
    """Names that no file has: each is either still to be written, or mistaken."""
    text = _ADDRESS.sub(" ", request[:_LONGEST_REQUEST])
    names = [name for name in _FILE_NAME.findall(text) if wording.kind_of(name) != "file"]
    present = {PurePosixPath(path).name.casefold() for path in paths} if names else set()
    # Chinese has no space before a name, and a name may have spaces within it.
    return [
        name
        for name in dict.fromkeys(names)
        if not name.startswith("/folders/") and not any(_same(PurePosixPath(name).name, each) for each in present)
    ]


def _same(mention: str, name: str) -> bool:
    mention = mention.casefold()
    before = mention.removesuffix(name)
    lead = name.removesuffix(mention)
    return (before != mention and not (before and (before[-1] + name[0]).isascii())) or (
        lead != name and not lead[-1:].isalnum()
    )


def _plain(text: str) -> str:
    return _GAP.sub(" ", text.casefold())
