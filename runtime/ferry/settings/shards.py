"""A GGUF in several files, named as llama.cpp names them: model-00001-of-00003.gguf."""

import re
from pathlib import Path

_SHARD = re.compile(r"-\d{5}-of-(\d{5})\.gguf")


def shard_names(name: str) -> list[str]:
    """All of the model that this path or address names one file of, in order."""
    if not (found := _SHARD.search(name)) or not int(found[1]):
        return [name]
    before, after = name[: found.start()], name[found.end() :]
    return [f"{before}-{number:05}-of-{found[1]}.gguf{after}" for number in range(1, int(found[1]) + 1)]


def shards_of(file: Path) -> list[Path]:
    return [file.with_name(name) for name in shard_names(file.name)]
