"""`ferry init`: a new project, copied from the starter bundle."""

from enum import StrEnum
from pathlib import Path

import tomlkit

from ferry.errors import ConflictError
from ferry_builder import trees

_PACKAGED = Path(__file__).parent / "starter_bundle"
# In a checkout, the starter bundle is the repository's own.
STARTER = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[2]
CONTENT = ("bundle.toml", "bundle.lock", "AGENT.md", "funcs", "libs", "servers", "skills")
# Qwen's makers' sampling for replies without thinking. They advise against greedy decoding.
_QWEN_SAMPLING = {"temperature": 0.7, "top_p": 0.8, "top_k": 20, "min_p": 0.0, "presence_penalty": 1.5}
QWEN_MODEL = {"source": "hf:unsloth/Qwen3.5-4B-GGUF/Qwen3.5-4B-Q4_K_M.gguf", "context": 16384, **_QWEN_SAMPLING}


class Preset(StrEnum):
    QWEN = "qwen3.5"
    GPU_24 = "gpu-24gb"
    GPU_80 = "gpu-80gb"
    SMOLLM3 = "smollm3"  # The starter's own.
    SMOLLM2 = "smollm2"
    NONE = "none"


# About 17 and 60 GB, which leaves each card room for several long conversations.
_GPU_SOURCES = {
    Preset.GPU_24: "hf:unsloth/Qwen3.5-27B-GGUF/Qwen3.5-27B-Q4_K_M.gguf",
    Preset.GPU_80: "hf:unsloth/Qwen3.5-122B-A10B-GGUF/UD-IQ4_XS/Qwen3.5-122B-A10B-UD-IQ4_XS-00001-of-00003.gguf",
}


def start_project(folder: Path, preset: Preset) -> None:
    files: dict[str, Path] = {}
    for name in CONTENT:
        inside = trees.project_files(STARTER / name) if (STARTER / name).is_dir() else {"": STARTER / name}
        files |= {f"{name}/{path}".rstrip("/"): file for path, file in inside.items()}
    if taken := next((folder / path for path in files if (folder / path).exists()), None):
        raise ConflictError(f"{taken} already exists, and nothing was changed. Name a new folder: `ferry init DIR`.")
    trees.copy(files, folder)
    trees.write(folder, "bundle.toml", _with_model(files["bundle.toml"].read_text(encoding="utf-8"), preset))
    if not (folder / ".gitignore").exists():
        trees.write(folder, ".gitignore", "/images/\n/wheels/\nsecrets.env\n__pycache__/\n")


def _with_model(text: str, preset: Preset) -> str:
    document = tomlkit.parse(text)
    if preset is Preset.NONE:
        del document["model"]
    elif preset is Preset.SMOLLM2:
        document["model"]["source"] = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"
    elif preset is Preset.QWEN:
        del document["model"]["quantize"]
        document["model"].update(QWEN_MODEL)
    elif preset in _GPU_SOURCES:
        # With no context, the card's memory sets it.
        del document["model"]["quantize"], document["model"]["context"]
        document["model"].update({"source": _GPU_SOURCES[preset], **_QWEN_SAMPLING})
        document["engine"] = {"backends": ["cuda", "vulkan"]}
    return tomlkit.dumps(document)
