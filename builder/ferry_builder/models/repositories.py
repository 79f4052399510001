"""Which files of a model's repository or folder a source means."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import ClassVar

from ferry.errors import UsageError
from ferry.settings.shards import shard_names
from ferry_builder.context import BuildContext

FORMS = (
    "Give hf:OWNER/REPO, hf:OWNER/REPO/FILE.gguf, the same with ms: for ModelScope, a URL, a .gguf file, "
    "or a folder of safetensors."
)
_FOR_CONVERTER = re.compile(
    r"[^/]+\.(safetensors|json|model|tiktoken|jinja)|(merges|vocab)\.txt|README\.md|\d+_Pooling/config\.json"
)


@dataclass(frozen=True)
class Repository:
    scheme: ClassVar[str]
    key: str
    repository: str
    file: str | None

    @property
    def is_gguf(self) -> bool:
        return self.file is not None

    def wants(self, context: BuildContext) -> list[str]:
        return [f"{self.scheme}:{self.repository}" + (f"/{self.file}" if self.file else "")]

    def chosen(self, paths: Collection[str]) -> list[str]:
        wanted = shard_names(self.file) if self.file else for_converter(paths)
        absent = [path for path in wanted if path not in paths]
        if wanted and not absent:
            return wanted
        ggufs = sorted({shard_names(path)[0] for path in paths if path.endswith(".gguf")})
        lacks = f"has no {absent[0]}" if absent else "has no safetensors with a config.json"
        advice = f"Add one of these to the source: {', '.join(ggufs[:30])}." if ggufs else FORMS
        raise UsageError(f"{self.key}: {self.repository} {lacks}. {advice}")


def for_converter(paths: Iterable[str]) -> list[str]:
    """The files of a model that converting reads, or none if it cannot be converted."""
    wanted = sorted(path for path in paths if _FOR_CONVERTER.fullmatch(path) and not path.startswith("."))
    return wanted if "config.json" in wanted and any(path.endswith(".safetensors") for path in wanted) else []
