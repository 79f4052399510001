"""A project's folder, read once: its settings, its own files, and the packages that each of its programs asks for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidSdistFilename, InvalidWheelFilename, parse_sdist_filename, parse_wheel_filename

from ferry.errors import FerryError, UsageError
from ferry.settings.bundle import Bundle, load_bundle
from ferry.settings.parsing import read_text
from ferry.settings.tools import Program, Server
from ferry.tools.skills.dependencies import dependencies_of, listed_in
from ferry.tools.skills.finding import find_skills
from ferry.tools.skills.loading import is_litter
from ferry.tools.skills.programs import interpreter_of
from ferry.tools.skills.skill import Skill, SkillError
from ferry_builder import trees
from ferry_builder.cache import Cache
from ferry_builder.lockfile import SectionKey
from ferry_builder.models.weights import BundledModel, model_of, projector_of
from ferry_builder.python.libraries import Library, find_libraries, split_requirements
from ferry_builder.python.resolving import best_wheel
from ferry_builder.target import CROSS_TARGET, PYTHON_VERSION, host_architecture

_DOWNLOADERS = {"uvx": "pypi", "pipx": "pypi", "npx": "npm", "bunx": "npm"}


@dataclass(frozen=True)
class Code:
    """The funcs, a server or a skill: files of the project's own, and packages to run them with."""

    owner: str
    folder: str
    files: Mapping[str, Path]
    venv: str
    requirements: tuple[str, ...] = ()
    # Wheels and source archives of the project's, by package name.
    local: Mapping[str, Path] = field(default_factory=dict)
    npm: tuple[str, ...] = ()
    command: str | None = None
    libraries: tuple[Library, ...] = ()
    # The venv of the server that lends it packages.
    borrowed: str | None = None

    @property
    def pypi_key(self) -> SectionKey | None:
        return SectionKey("pypi", self.owner) if self.requirements or self.local or self.libraries else None

    @property
    def npm_key(self) -> SectionKey | None:
        return SectionKey("npm", self.owner) if self.npm else None


@dataclass(frozen=True)
class Project:
    folder: Path
    bundle: Bundle
    instructions: str | None
    models: tuple[BundledModel, ...]
    code: tuple[Code, ...]
    skills: tuple[Skill, ...]

    @property
    def lock_file(self) -> Path:
        return self.folder / "bundle.lock"

    @property
    def needs_engine(self) -> bool:
        # A table with no source is for a GGUF that the site brings.
        return self.bundle.model is not None or self.bundle.embedding is not None

    @property
    def needs_browser(self) -> bool:
        return any(server.preset == "playwright" for server in self.bundle.servers.values())

    @property
    def needs_node(self) -> bool:
        scripts = (
            skill.folder / path
            for skill in self.skills
            for path in (*skill.scripts, *(tool.script for tool in skill.script_tools))
        )
        servers = self.bundle.servers.values()
        by_server = any(server.npm or Path(server.command or "").name == "node" for server in servers)
        return by_server or any(interpreter_of(script) == "node" for script in scripts)


def read_bundle(folder: Path) -> Bundle:
    if not (folder / "bundle.toml").is_file():
        raise UsageError(f"{folder} has no bundle.toml. Name the project's folder, or start one with `ferry init`.")
    return load_bundle(folder / "bundle.toml")


def load_project(folder: Path, bundle: Bundle, cache: Cache, architecture: str | None = None) -> Project:
    """Raises: UsageError for what `bundle` names and the folder lacks, FerryError for a skill that is refused."""
    architecture = architecture or host_architecture()
    try:
        models = (
            model_of("model", bundle.model, folder),
            model_of("embedding", bundle.embedding, folder),
            projector_of(bundle.model, folder),
        )
        if bundle.engine.backends and bundle.model is None:
            raise UsageError("[engine] backends is for the chat model, and there is no [model]. Add one, or remove it.")
        if bundle.engine.backends and architecture != host_architecture():
            raise UsageError(
                f"[engine] backends cannot be compiled for {architecture} here. Remove it, or build on such a machine."
            )
        name = bundle.agent.instructions
        instructions = read_text(_existing(folder, "agent.instructions", name)) if name else None
        skills = _skills(folder, bundle, cache)
        code = [*_funcs(folder, bundle, architecture), *(_skill(folder, skill) for skill in skills)]
        code += [
            _server(folder, name, server, architecture) for name, server in bundle.servers.items() if not server.url
        ]
    except UsageError as error:
        raise UsageError(f"{folder / 'bundle.toml'}: {error}") from None
    libraries = find_libraries(folder)
    code = [_with_loan(_with_libraries(each, libraries), bundle) for each in code]
    return Project(folder, bundle, instructions, tuple(filter(None, models)), tuple(code), tuple(skills))


def _with_libraries(code: Code, libraries: Mapping[str, Library]) -> Code:
    requirements, used = split_requirements(code.owner, code.requirements, libraries)
    return replace(code, requirements=_checked(code.owner, requirements), libraries=used)


def _existing(folder: Path, key: str, path: str) -> Path:
    found = folder / Path(path).expanduser()
    if not found.exists():
        raise UsageError(f"{key}: {found} does not exist. Paths are relative to bundle.toml.")
    return found


def _paths(folder: Path, key: str, paths: Sequence[str], given: bool) -> list[Path]:
    """The default folder may be absent. One that the user named may not."""
    return [_existing(folder, key, path) for path in paths if given or (folder / path).exists()]


def _files(project: Path, path: Path) -> dict[str, Path]:
    outputs = [project / name for name in ("images", "wheels", "bundle.toml", "bundle.lock", "secrets.env")]
    return trees.project_files(path, outputs) if path.is_dir() else {path.name: path}


def _skills(folder: Path, bundle: Bundle, cache: Cache) -> list[Skill]:
    paths = _paths(folder, "skills.paths", bundle.skills.paths, "paths" in bundle.skills.model_fields_set)
    unpacked = cache.folder / "skills"
    found = find_skills(paths, unpacked)
    if found.refused:
        raise FerryError("\n".join(["Every skill must load. Mend or remove these:", *map(str, found.refused)]))
    for skill in found.skills:
        if skill.folder.is_relative_to(unpacked):
            cache.used(unpacked / skill.folder.relative_to(unpacked).parts[0])
    return found.skills


def _skill(project: Path, skill: Skill) -> Code:
    found = trees.project_files(skill.folder)
    files = {path: file for path, file in found.items() if not any(map(is_litter, path.split("/")))}
    for file in files.values():
        # Skills come from strangers, and a link in one could carry off any file of the builder's.
        if not any(file.resolve().is_relative_to(home.resolve()) for home in (skill.folder, project)):
            raise FerryError(f"{file} links to {file.resolve()}, outside the project. Copy it into the skill.")
    owner = f"skills.{skill.name}"
    requirements = _checked(owner, dependencies_of(skill))
    return Code(owner, f"ferry/skills/{skill.name}", files, f"ferry/skill-envs/{skill.name}", requirements)


def _funcs(folder: Path, bundle: Bundle, architecture: str) -> Iterator[Code]:
    files: dict[str, Path] = {}
    for path in _paths(folder, "funcs.paths", bundle.funcs.paths, "paths" in bundle.funcs.model_fields_set):
        for name, file in _files(folder, path).items():
            if files.setdefault(name, file) != file:
                raise UsageError(f"funcs.paths: {files[name]} and {file} would be one module. Rename one.")
    if any(name.endswith(".py") for name in files):
        requirements, local = _packages(folder, "funcs", bundle.funcs, architecture, "pydantic>=2")
        yield Code("funcs", "ferry/funcs/src", files, "ferry/funcs/venv", requirements, local)


def _server(folder: Path, name: str, server: Server, architecture: str) -> Code:
    owner, home = f"servers.{name}", f"ferry/servers/{name}"
    if key := _DOWNLOADERS.get(Path(server.command or "").name):
        raise UsageError(
            f"{owner}.command: {server.command} downloads when it starts, which the target cannot. "
            f"List the package under `{key}` and give its own command, or let `ferry import` do so."
        )
    files = _files(folder, _existing(folder, f"{owner}.path", server.path)) if server.path else {}
    # Its MCP server came with this version.
    requirements, local = _packages(
        folder, owner, server, architecture, *(["playwright>=1.66"] if server.preset else [])
    )
    modules = tuple(sorted(set(server.npm)))
    if server.lends and not (requirements or local):
        raise UsageError(f"{owner}.lends: it has no Python packages to lend. Give it `pypi`, or remove `lends`.")
    return Code(owner, f"{home}/src", files, f"{home}/venv", requirements, local, modules, server.command)


def _with_loan(code: Code, bundle: Bundle) -> Code:
    lenders = [name for name, server in bundle.servers.items() if server.lends_to(code.owner)]
    if len(lenders) > 1:
        raise UsageError(f"{code.owner} is in `lends` of both {lenders[0]} and {lenders[1]}. Take it out of one.")
    # A skill that names its packages has just those.
    borrows = lenders and code.owner.startswith("servers.")
    return replace(code, borrowed=f"ferry/servers/{lenders[0]}/venv") if borrows else code


def _packages(
    folder: Path, owner: str, program: Program, architecture: str, *own: str
) -> tuple[tuple[str, ...], dict[str, Path]]:
    wanted = [*own, *program.pypi]
    if program.requirements:
        try:
            wanted += [
                each.text for each in listed_in(_existing(folder, f"{owner}.requirements", program.requirements))
            ]
        except SkillError as error:
            raise UsageError(f"{owner}.requirements: {error}") from None
    local: dict[str, Path] = {}
    key, other = f"{owner}.wheels", "x86_64" if architecture == CROSS_TARGET else CROSS_TARGET
    paths = [_existing(folder, key, path) for path in program.wheels]
    for path in paths:
        local |= _archives(key, path, architecture)
    for path in paths:
        # One for the other architecture needs its counterparts, or the index would supply a namesake.
        theirs = _archives(key, path, other).keys()
        if not _archives(key, path, architecture) and not (theirs and theirs <= local.keys()):
            raise UsageError(
                f"{key}: {path} has no wheel for Linux and Python {PYTHON_VERSION} on {architecture}, "
                "and no source archive. Add one there, or in another folder of that list."
            )
    return _checked(owner, wanted), local


def _checked(owner: str, requirements: Sequence[str]) -> tuple[str, ...]:
    for text in requirements:
        try:
            pinnable = Requirement(text).url is None
        except InvalidRequirement:
            if "://" not in text:
                raise UsageError(f'{owner}: "{text}" is not a requirement such as "httpx" or "httpx>=0.27".') from None
            pinnable = False
        if not pinnable:
            raise UsageError(
                f"{owner}: a package from an address or a repository cannot be pinned. "
                "Make its wheel with `pip wheel`, and name the wheel's folder in `wheels`."
            )
    return tuple(sorted(set(requirements)))


def _archives(key: str, path: Path, architecture: str) -> dict[str, Path]:
    """Of each package in a folder, the newest version that suits the image. A wheel is better than source."""
    found = []
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        try:
            if file.suffix == ".whl" and not is_litter(file.name):
                if best_wheel([file.name], architecture):
                    found.append((parse_wheel_filename(file.name)[:2], 1, file))
            elif file.name.endswith(".tar.gz") and not is_litter(file.name):
                found.append((parse_sdist_filename(file.name), 0, file))
        except (InvalidWheelFilename, InvalidSdistFilename):
            raise UsageError(f"{key}: {file} is not named as a package is. Give it back its own name.") from None

    return {name: file for (name, _), _, file in sorted(found)}
