"""From a project and its lock to the parts of an image."""

import json
from collections.abc import Iterator, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path

from ferry_builder import npm, trees
from ferry_builder.backends.cuda import cuda_recipe
from ferry_builder.backends.vulkan import vulkan_recipe
from ferry_builder.bubblewrap import bubblewrap_recipe
from ferry_builder.cache import fingerprint
from ferry_builder.context import BuildContext, BuiltPart, Recipe
from ferry_builder.debian import groups
from ferry_builder.engine import engine_recipe
from ferry_builder.mirrors import without_secrets
from ferry_builder.models.weights import model_recipe
from ferry_builder.project import Code, Project
from ferry_builder.python.libraries import libraries_recipe
from ferry_builder.python.venvs import loan_recipe, venv_recipe
from ferry_builder.runtime import runtime_recipes
from ferry_builder.target import PYTHON_VERSION

_SOURCES = ("source", "projector")
# The engine and two models may each hold a thread for minutes.
SIDE_BY_SIDE = 5


def recipes(project: Project, context: BuildContext) -> list[Recipe]:
    """All but the settings, which name the others."""
    found = [groups.group_recipe(context, key) for key in groups.IMAGE_GROUPS if key in context.lock]
    found += [groups.loader_cache_recipe(context), bubblewrap_recipe(context), *runtime_recipes(context)]
    for code in project.code:
        found += _code_recipes(context, code)
    if project.needs_engine:
        found.append(engine_recipe(context))
    if "cuda" in project.bundle.engine.backends:
        found.append(cuda_recipe(context, project.bundle.engine.cuda_architectures))
    if "vulkan" in project.bundle.engine.backends:
        found.append(vulkan_recipe(context))
    return found + [model_recipe(context, model) for model in project.models]


def assemble(project: Project, context: BuildContext) -> list[BuiltPart]:
    """Make the parts that the cache lacks. The first failure ends the wait for the others."""
    wanted = recipes(project, context)
    slowest_first = sorted(wanted, key=lambda recipe: not recipe.name.startswith(("engine", "model:")))
    with ThreadPool(SIDE_BY_SIDE) as pool:
        built = {part.name: part for part in pool.imap_unordered(context.part, slowest_first)}
    parts = [built[recipe.name] for recipe in wanted]
    return [context.part(_settings_recipe(project, parts)), *parts]


def part_name(owner: str) -> str:
    """`servers.time` is the part `server:time`."""
    kind, _, name = owner.partition(".")
    return f"{kind.removesuffix('s')}:{name}" if name else kind


def _code_recipes(context: BuildContext, code: Code) -> Iterator[Recipe]:
    def fill(tree: Path) -> None:
        trees.copy(code.files, tree / code.folder)
        groups.system_root(context).compile_python(tree, code.folder, editable=True)

    name = part_name(code.owner)
    if code.files:
        yield Recipe(name, [code.folder, PYTHON_VERSION, trees.content_of(code.files)], fill)
    if code.pypi_key:
        yield venv_recipe(context, f"{name}:venv", code.pypi_key, code.venv, code.local)
    if code.libraries:
        yield libraries_recipe(context, f"{name}:libs", code.venv, code.libraries)
    if code.pypi_key and code.borrowed:
        yield loan_recipe(f"{name}:loan", code.venv, code.borrowed)
    if code.npm_key:
        yield npm.modules_recipe(context, f"{name}:npm", code.npm_key, code.folder.rpartition("/")[0], code.command)


def _origin(server: str, project: Project, parts: Sequence[BuiltPart]) -> str:
    """Changes only with what could change the server's tools, so that most upgrades keep its catalogue."""
    own = part_name(f"servers.{server}")
    names = {own, f"{own}:venv", f"{own}:libs", f"{own}:npm", *(key.owner for key in groups.IMAGE_GROUPS)}
    table = json.loads(project.bundle.for_image())["servers"][server]
    return fingerprint([table, [part.file.part.id for part in parts if part.name in names]])


def _settings_recipe(project: Project, parts: Sequence[BuiltPart]) -> Recipe:
    sources = {
        table: weights.model_copy(
            update={key: without_secrets(text) for key, text in weights if text and key in _SOURCES}
        )
        for table, weights in (("model", project.bundle.model), ("embedding", project.bundle.embedding))
        if weights
    }
    texts = {"ferry/bundle.json": project.bundle.model_copy(update=sources).for_image()}
    texts["ferry/origins.json"] = json.dumps({name: _origin(name, project, parts) for name in project.bundle.servers})
    if project.instructions is not None:
        texts["ferry/instructions.md"] = project.instructions

    def fill(tree: Path) -> None:
        for folder in ("servers", "skills", "skill-envs"):
            (tree / "ferry" / folder).mkdir(parents=True)
        for path, text in texts.items():
            trees.write(tree, path, text)

    return Recipe("settings", texts, fill)
