"""The user's cache folder. An entry is named after everything it is made from, and appears whole or not at all."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import to_jsonable_python


def fingerprint(inputs: object) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(inputs), sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Cache:
    folder: Path

    @classmethod
    def of_user(cls) -> "Cache":
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return cls(Path(os.environ.get("FERRY_CACHE") or home / "ferry").absolute())

    @contextmanager
    def held(self, name: str) -> Iterator[None]:
        """Keep other threads and other builds away from `name`. The kernel lets go if this one dies."""
        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        with (self.folder / "locks" / name).open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def made(self, shelf: str, name: str, inputs: object, make: Callable[[Path], object]) -> Path:
        """The folder that `make` fills from `inputs`. It runs only if no earlier build has finished it."""
        entry = self.folder / shelf / f"{name.replace(':', '-')}-{fingerprint(inputs)[:20]}"
        if not entry.exists():
            with self.held(entry.name):
                if not entry.exists():
                    unfinished = entry.with_name(f".{entry.name}")
                    shutil.rmtree(unfinished, ignore_errors=True)
                    unfinished.mkdir(parents=True)
                    try:
                        make(unfinished)
                        unfinished.rename(entry)
                    finally:
                        shutil.rmtree(unfinished, ignore_errors=True)
        return entry

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder from which files can be linked and renamed into the cache."""
        (self.folder / "scratch").mkdir(parents=True, exist_ok=True)
        temporary = tempfile.TemporaryDirectory(dir=self.folder / "scratch", ignore_cleanup_errors=True)
        with temporary as folder, _claimed(Path(folder)):
            yield Path(folder)

    def sweep(self) -> None:
        """Remove the temporary folders of builds that were killed."""
        for folder in self.folder.glob("scratch/*"):
            with suppress(OSError):
                # A new one may not be claimed yet.
                if time.time() - folder.stat().st_mtime > 3600:
                    with _claimed(folder):
                        shutil.rmtree(folder)

    def hash_of(self, file: Path) -> str:
        """Remembered until the file is touched, since a model takes long to read."""
        found = file.stat()

        def read(entry: Path) -> None:
            (entry / "hash").write_text(hash_file(file), encoding="ascii")

        state = [os.fsencode(file.resolve()).hex(), found.st_ino, found.st_size, found.st_mtime_ns]
        return (self.made("hashes", "file", state, read) / "hash").read_text(encoding="ascii")


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """Raises: BlockingIOError if it is in use."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def hash_file(file: Path, algorithm: str = "sha256") -> str:
    """As the lock writes it: `sha256:HEX`."""
    with file.open("rb") as content:
        return f"{algorithm}:{hashlib.file_digest(content, algorithm).hexdigest()}"
