"""Ed25519 signatures, and the key that an installation has pinned. Nothing here depends on the time."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from ferry.errors import FerryError
from ferry.files import write_atomically
from ferry.i18n import t
from ferry.release.format.manifest import JsonRecord

_TEXT = re.compile(
    r"(?P<signed>key (?P<key>[0-9a-f]{64})\n(?P<handovers>(?:handover [0-9a-f]{64} [0-9a-f]{64} [0-9a-f]{128}\n)*))"
    r"signature (?P<signature>[0-9a-f]{128})\n"
)


def fingerprint(key: str) -> str:
    return f"SHA256:{hashlib.sha256(bytes.fromhex(key)).hexdigest()}"


def document_message(lines: str, document: bytes) -> bytes:
    return b"ferry document\n" + lines.encode() + document


def handover_message(old: str, new: str) -> bytes:
    return f"ferry handover\n{old} {new}".encode()


@dataclass(frozen=True)
class Signer:
    key: str
    # The keys that handed over to it, directly or through later ones.
    predecessors: tuple[str, ...]


def signer_of(document: bytes, signature: bytes) -> Signer:
    """Raises: ValueError unless every byte of both is as it was signed."""
    found = _TEXT.fullmatch(signature.decode("ascii"))
    if found is None:
        raise ValueError(t("its signature cannot be read"))
    _verify(found["key"], found["signature"], document_message(found["signed"], document))
    keys = [found["key"]]
    for line in reversed(found["handovers"].splitlines()):
        _, old, new, proof = line.split()
        if new != keys[-1]:
            raise ValueError(t("its keys do not form a chain"))
        _verify(old, proof, handover_message(old, new))
        keys.append(old)
    return Signer(keys[0], tuple(keys[1:]))


def _verify(key: str, signature: str, message: bytes) -> None:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)).verify(bytes.fromhex(signature), message)
    except InvalidSignature:
        raise ValueError(t("its signature does not match")) from None


class TrustedKeys(JsonRecord):
    key: str
    # These can bring no new release, but one that they signed may still be installed.
    retired: tuple[str, ...] = ()

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValueError):
            raise FerryError(
                t(
                    "{path} is missing or damaged. Run `sh FILE.run install` with the installed release's file.",
                    path=path,
                )
            ) from None

    def accepts(self, signer: Signer) -> bool:
        return self.key == signer.key or self.key in signer.predecessors

    def knows(self, signer: Signer) -> bool:
        return self.accepts(signer) or signer.key in self.retired

    def moved_to(self, key: str) -> "TrustedKeys":
        return TrustedKeys(key=key, retired=tuple(sorted({self.key, *self.retired} - {key})))

    def save(self, path: Path) -> None:
        write_atomically(path, self.encode())
