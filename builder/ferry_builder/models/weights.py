"""A model as a part: a GGUF as it came, or safetensors converted and quantized."""

from dataclasses import dataclass
from pathlib import Path

from ferry.errors import UsageError
from ferry.settings.gateway import Model, Weights
from ferry.settings.shards import shard_names
from ferry_builder import engine, trees
from ferry_builder.cache import hash_file
from ferry_builder.context import BuildContext, Recipe
from ferry_builder.debian.groups import CONVERTER, system_root, tool_root
from ferry_builder.downloads import size_so_far
from ferry_builder.lockfile import SectionKey
from ferry_builder.models.sources import Source, parse_source, require_gguf
from ferry_builder.python.venvs import venv_recipe
from ferry_builder.target import DATA, SITE_PACKAGES

CONVERTER_LIBRARIES = SectionKey("pypi", "tools.converter")
CONVERTER_REQUIREMENTS = ("numpy~=2.2.6", "protobuf", "sentencepiece", "transformers==4.57.6")

# The IQ1 and IQ2 kinds are missing because they need an importance matrix.
QUANTIZATIONS = (
    *("Q2_K", "Q3_K_S", "Q3_K_M", "Q3_K_L", "IQ4_NL", "IQ4_XS", "Q4_0", "Q4_1", "Q4_K_S", "Q4_K_M"),
    *("Q5_0", "Q5_1", "Q5_K_S", "Q5_K_M", "Q6_K", "Q8_0", "BF16", "F16", "F32"),
)
_ROLES = {"model": ("chat", "Q4_K_M"), "embedding": ("embedding", "Q8_0")}


@dataclass(frozen=True)
class BundledModel:
    table: str
    role: str
    source: Source
    quantize: str

    @property
    def key(self) -> SectionKey:
        return SectionKey("models", self.table)


def model_of(table: str, weights: Weights | None, folder: Path) -> BundledModel | None:
    """What `[model]` or `[embedding]` asks the image to hold."""
    if weights is None or weights.source is None:
        return None
    role, usual = _ROLES[table]
    source = parse_source(f"{table}.source", weights.source, folder)
    if weights.quantize and source.is_gguf:
        raise UsageError(f"{table}.quantize is for safetensors only, and the source is a GGUF. Remove quantize.")
    if (quantize := (weights.quantize or usual).upper()) not in QUANTIZATIONS:
        raise UsageError(f'{table}.quantize: "{weights.quantize}" is none of {", ".join(QUANTIZATIONS)}.')
    return BundledModel(table, role, source, quantize)


def projector_of(model: Model | None, folder: Path) -> BundledModel | None:
    if model is None or model.projector is None:
        return None
    source = parse_source("model.projector", model.projector, folder)
    if not source.is_gguf or shard_names(model.projector)[1:]:
        raise UsageError("model.projector must name one GGUF, such as hf:OWNER/REPO/mmproj-F16.gguf.")
    return BundledModel("projector", "projector", source, "")


def model_recipe(context: BuildContext, model: BundledModel) -> Recipe:
    pins = context.pins(model.key)
    inputs: list[object] = [[pin.file, pin.hash] for pin in pins]
    if not model.source.is_gguf:
        keys = (engine.ENGINE, CONVERTER, CONVERTER_LIBRARIES)
        tools = (pin.hash for key in keys for pin in context.host.pins(key))
        inputs += [model.quantize, hash_file(DATA / "convert.py"), *tools]

    def fill(tree: Path) -> None:
        if model.source.is_gguf:
            files = model.source.files(context, pins)
            for pin, file in zip(pins, files, strict=True):
                require_gguf(f"{model.table}.source", file, pin.name)
        else:
            files = [
                context.cache.made("models", model.role, inputs, lambda out: _convert(context, model, out)) / "gguf"
            ]
        first = f"{model.role}-00001-of-{len(files):05}.gguf" if files[1:] else f"{model.role}.gguf"
        for file, name in zip(files, shard_names(first), strict=True):
            trees.share(file, tree / "ferry/models" / name)

    return Recipe(f"model:{model.role}", inputs, fill)


def _convert(context: BuildContext, model: BundledModel, out: Path) -> None:
    pins, host = context.pins(model.key), context.host
    files = {f"/model/{pin.file}": file for pin, file in zip(pins, model.source.files(context, pins), strict=True)}
    libraries = context.tree(venv_recipe(host, "tools.converter-env", CONVERTER_LIBRARIES, "ferry/converter", {}))
    root, source, name = tool_root(context, CONVERTER), engine.source(host), pins[0].name
    size = sum(file.stat().st_size for file in files.values())
    with context.progress.step(f"Converting {name}", size) as step:
        step.measure = lambda: size_so_far(out / "whole")
        root.run(
            ["python3", "/convert.py", "/model", "--outfile", "/out/whole", "--model-name", name.rpartition("/")[2]],
            what=f"{model.table}.source: {name} cannot be converted",
            read={
                **files,
                "/llama": source,
                "/convert.py": DATA / "convert.py",
                "/libraries": libraries / "ferry/converter" / SITE_PACKAGES,
            },
            write={"/out": out},
            env={"PYTHONPATH": "/libraries", "HF_HUB_OFFLINE": "1", "TQDM_DISABLE": "1"},
            hint="Name a ready-made GGUF of it instead, as hf:OWNER/REPO/FILE.gguf.",
        )
    programs, system = engine.compiled(host), system_root(context)
    with context.progress.step(f"Quantizing {name} to {model.quantize}"):
        system.run(
            ["/engine/llama-quantize", "/out/whole", "/out/gguf", model.quantize],
            what=f"{model.table}.quantize: {name} cannot be quantized",
            read={"/engine": programs},
            write={"/out": out},
        )
    (out / "whole").unlink()
