"""The manifest: the signed list of what a release is made of."""

import hashlib
import json
import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, StringConstraints, ValidationError

from ferry.errors import FerryError
from ferry.i18n import t

FORMAT = 1
MANIFEST, SIGNATURE = "manifest.json", "manifest.sig"
# In the image. Unlike Debian's /usr/bin/bwrap, it runs on kernels before 5.6.
BUBBLEWRAP = "ferry/bubblewrap/bwrap"

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._+-]*$", max_length=64)]
# These are written into the launcher's script.
ImagePath = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9._/-]*$")]


class JsonRecord(BaseModel):
    """Unknown keys are ignored, so that a later release can add some without a new format."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def encode(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"


class Blob(JsonRecord):
    """Bytes that travel in the file."""

    name: str
    size: NonNegativeInt
    sha256: Digest


class Part(Blob):
    """A tree of the image's files. `id` is the hash of its file list, so it does not depend on the compressor."""

    id: Digest
    unpacked: NonNegativeInt
    files: NonNegativeInt

    @property
    def member(self) -> str:
        return f"parts/{self.id}.tar.zst"


class Interpreter(JsonRecord):
    """How to run the image's Python from outside the image. Paths are relative to its root."""

    loader: ImagePath
    libraries: ImagePath
    python: ImagePath
    packages: ImagePath


class Manifest(JsonRecord):
    format: int = FORMAT
    name: Word
    version: Word
    architecture: Word
    interpreter: Interpreter
    # The shell header, busybox and the bootstrap of the .run file.
    installer: tuple[Blob, Blob, Blob]
    parts: tuple[Part, ...]
    # Bytes of model weights, for the check of the host's memory.
    weights: NonNegativeInt
    skills: tuple[str, ...]
    # A copy of the image's bundle.json, to be read without unpacking anything.
    bundle: dict[str, Any]

    @classmethod
    def decode(cls, text: bytes) -> Self:
        """Raises: FerryError if it is of a later format, ValueError if it is no manifest."""
        try:
            data = json.loads(text)
        except RecursionError:
            raise ValueError(t("nested too deeply")) from None
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise FerryError(
                t(
                    "This release is in format {format}, and this Ferry reads up to format {other_format}. Upgrade "
                    "first to a release built with an earlier Ferry, or run `ferry uninstall`, which keeps the data, "
                    "and install the .run file.",
                    format=data["format"],
                    other_format=FORMAT,
                )
            )
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"]) from None

    def distinct_parts(self) -> list[Part]:
        return list({part.id: part for part in self.parts}.values())


def release_id(manifest: Manifest, text: bytes) -> str:
    """A release's name on the target. Two builds of one version that differ get different names."""
    return f"{manifest.version}-{hashlib.sha256(text).hexdigest()[:12]}"


def is_older(version: str, than: str) -> bool:
    return _order(version) < _order(than)


def _order(version: str) -> list[tuple[int, int, str]]:
    # Letters sort before the end and numbers after it, so that 1.0rc1 < 1.0 < 1.0.1.
    words = re.findall(r"\d+|[A-Za-z]+", re.sub(r"(\.0+)+(?![.\d])", "", version.partition("+")[0]))
    return [*((2, int(word), "") if word.isdigit() else (0, 0, word.lower()) for word in words), (1, 0, "")]
