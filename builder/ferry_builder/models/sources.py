"""The forms that a model's `source` takes: a repository, a URL, a .gguf, or a folder of safetensors."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ferry.errors import FerryError, UsageError
from ferry.settings.shards import shard_names, shards_of
from ferry_builder.cache import fingerprint
from ferry_builder.context import BuildContext
from ferry_builder.downloads import Address
from ferry_builder.lockfile import Pin
from ferry_builder.models.modelscope import ModelScope
from ferry_builder.models.repositories import FORMS, Repository, for_converter


@dataclass(frozen=True)
class Hub(Repository):
    scheme = "hf"

    def resolve(self, context: BuildContext) -> list[Pin]:
        context.downloads.require_network(f"bundle.lock has no pins for {self.repository}")
        api = f"{_endpoint(context)}/api/models/{self.repository}"
        try:
            about = context.downloads.page(_with_token(api)).json()
            page = context.downloads.page(_with_token(f"{api}/tree/{about['sha']}?recursive=true"))
            listing = page.json()
            while "next" in page.links:
                page = context.downloads.page(_with_token(page.links["next"]["url"]))
                listing += page.json()
        except FerryError as error:
            raise FerryError(f"{self.key}: {error} A private or gated model needs HF_TOKEN.") from None
        except (ValueError, KeyError):
            raise FerryError(f"{self.key}: the hub's answer is not a model's. Check [mirrors] huggingface.") from None
        entries = {entry["path"]: entry for entry in listing if entry["type"] == "file"}
        licence = (about.get("cardData") or {}).get("license")
        pins = []
        for path in self.chosen(entries):
            if large := entries[path].get("lfs"):
                hash_, size = f"sha256:{large['oid']}", large["size"]
            else:
                hash_, size = context.downloads.first_seen(self._address(context, about["sha"], path))
            fields = {
                "file": path,
                "hash": hash_,
                "size": size,
                "license": licence if isinstance(licence, str) else None,
            }
            pins.append(Pin(name=self.repository, version=about["sha"], **fields))
        return pins

    def files(self, context: BuildContext, pins: Sequence[Pin]) -> list[Path]:
        return context.downloads.fetch(self.repository, pins, lambda pin: self._address(context, pin.version, pin.file))

    def _address(self, context: BuildContext, revision: str, path: str) -> Address:
        from huggingface_hub import hf_hub_url

        return _with_token(hf_hub_url(self.repository, path, revision=revision, endpoint=_endpoint(context)))


@dataclass(frozen=True)
class Web:
    url: str
    is_gguf = True

    @property
    def _file(self) -> str:
        return Path(unquote(urlsplit(self.url).path)).name.strip(".") or "model.gguf"

    def wants(self, context: BuildContext) -> list[str]:
        address = urlsplit(self.url)
        # The lock holds no address, and a password or a signature in this one may change while the file does not.
        return [f"{self._file} from address {fingerprint([address.hostname, address.port, address.path])[:12]}"]

    def resolve(self, context: BuildContext) -> list[Pin]:
        context.downloads.require_network(f"bundle.lock has no pin for {self._file}")
        pins = []
        for file, url in self._shards().items():
            with context.progress.step(f"Downloading {file}") as step:
                hash_, size = context.downloads.first_seen(Address(url), step)
            pins.append(Pin(name=self._file, version=_short(hash_), file=file, hash=hash_, size=size))
        return pins

    def files(self, context: BuildContext, pins: Sequence[Pin]) -> list[Path]:
        return context.downloads.fetch(self._file, pins, lambda pin: Address(self._shards()[pin.file]))

    def _shards(self) -> dict[str, str]:
        names = shard_names(self._file)
        return dict(zip(names, shard_names(self.url) if names[1:] else [self.url], strict=True))


@dataclass(frozen=True)
class Local:
    path: Path

    @property
    def is_gguf(self) -> bool:
        return self.path.is_file()

    def wants(self, context: BuildContext) -> list[str]:
        return [f"{pin.file} {pin.hash}" for pin in self.resolve(context)]

    def resolve(self, context: BuildContext) -> list[Pin]:
        hashes = {name: context.cache.hash_of(file) for name, file in self._files().items()}
        version = _short(next(iter(hashes.values())) if self.is_gguf else fingerprint(hashes))
        return [Pin(name=self.path.name, version=version, file=name, hash=hash_) for name, hash_ in hashes.items()]

    def files(self, context: BuildContext, pins: Sequence[Pin]) -> list[Path]:
        return [self._files()[pin.file] for pin in pins]

    def _files(self) -> dict[str, Path]:
        if self.is_gguf:
            return {file.name: file for file in shards_of(self.path)}
        found = [*self.path.glob("*"), *self.path.glob("*/config.json")]
        return {name: self.path / name for name in for_converter(str(file.relative_to(self.path)) for file in found)}


Source = Hub | ModelScope | Web | Local


def parse_source(key: str, text: str, folder: Path) -> Source:
    """`key` is the setting that gave `text`, and `folder` is what a path is relative to."""
    if text.startswith(("hf:", "ms:")):
        if not (found := re.fullmatch(r"(?:hf|ms):([\w.-]+/[\w.-]+)(?:/(.+\.gguf))?/?", text)):
            raise UsageError(f'{key}: "{text}" names no repository, or no .gguf in it. {FORMS}')
        return (Hub if text.startswith("hf:") else ModelScope)(key, found[1], found[2])
    if re.match(r"https?://", text):
        return Web(text)
    local = Local(Path(os.path.normpath(folder / Path(text).expanduser())))
    if local.is_gguf:
        for file in shards_of(local.path):
            if not file.is_file():
                raise UsageError(f"{key}: {file} is missing. Put all of the model's files in one folder.")
            require_gguf(key, file, str(file))
    elif not local.path.is_dir():
        raise UsageError(f"{key}: {local.path} does not exist. {FORMS}")
    elif not for_converter(file.name for file in local.path.iterdir()):
        raise UsageError(f"{key}: {local.path} has no safetensors with a config.json. {FORMS}")
    return local


def require_gguf(key: str, file: Path, name: str) -> None:
    with file.open("rb") as content:
        if content.read(4) != b"GGUF":
            raise UsageError(f"{key}: {name} is not a GGUF file. It may be a web page or a Git LFS pointer. {FORMS}")


def _endpoint(context: BuildContext) -> str:
    from huggingface_hub import constants

    return (context.mirrors.huggingface or constants.ENDPOINT).rstrip("/")


def _with_token(url: str) -> Address:
    from huggingface_hub import get_token

    return Address(url, {"Authorization": f"Bearer {token}"} if (token := get_token()) else {})


def _short(hash_: str) -> str:
    return hash_.rpartition(":")[2][:12]
