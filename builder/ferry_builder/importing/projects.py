"""A server whose code is on this machine: its folder, and the packages that it needs."""

import ast
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ferry.settings.parsing import read_toml
from ferry.tools.skills.dependencies import inline_requirements
from ferry_builder.importing.entries import CannotCrossError
from ferry_builder.importing.launchers import UV_VALUED, Launch, extra_requirements, split_options

# Any other import's package would be a guess, and a wrong guess installs a stranger's code.
_PACKAGES = {
    **{name: name for name in ("mcp", "fastmcp", "pydantic", "httpx", "requests", "anyio", "numpy", "pandas")},
    "yaml": "pyyaml",
    "dotenv": "python-dotenv",
}


@dataclass(frozen=True)
class Places:
    """Where a relative path may start from: clients differ, so the first folder that has it decides."""

    folders: tuple[Path, ...]

    def find(self, text: str) -> Path | None:
        text = re.sub(r"^\$\{(userHome|HOME|env:HOME)\}", "~", text)
        text = re.sub(r"\$\{(workspaceFolder|workspaceRoot)\}", ".", text).replace("\\", "/")
        # A Windows client's drive, as WSL shows it.
        text = re.sub(r"^([A-Za-z]):/", lambda drive: f"/mnt/{drive[1].lower()}/", text)
        path = Path.home() / text[2:] if text.startswith("~/") else Path(text)
        return next(((folder / path).resolve() for folder in self.folders if (folder / path).exists()), None)

    def need(self, text: str) -> Path:
        if found := self.find(text):
            return found
        raise CannotCrossError(f"{text} is not on this machine. Copy it here, correct the path, and import again.")

    def within(self, text: str) -> "Places":
        return Places((self.need(text),)) if text else self


def from_uv_run(words: Sequence[str], places: Places) -> Launch:
    """The words after `uv`."""
    before, rest = split_options(words, UV_VALUED)
    options, rest = split_options(rest[1:], UV_VALUED)
    options = before | options
    places = places.within(options.get("--directory", options.get("--project", [""]))[-1])
    if not rest:
        raise CannotCrossError("Its command names nothing to run. Correct the file.")
    extra = extra_requirements(options)
    if "-m" in options or "--module" in options:
        launch = from_python(["-m", *rest], places)
    elif rest[0].endswith(".py") or re.fullmatch(r"python[\d.]*", rest[0]):
        launch = from_python(rest if rest[0].endswith(".py") else rest[1:], places)
    elif rest[0] in ("mcp", "fastmcp") and rest[1:2] == ["run"] and rest[2:]:
        launch = from_runner(rest, places)
    elif (project := places.find("pyproject.toml")) and (target := _project(project).get("scripts", {}).get(rest[0])):
        module, _, function = target.partition(":")
        launch = _python_launch(project.parent, None, ["-c", f"import {module}; {module}.{function}()", *rest[1:]])
    elif extra:
        launch = Launch(rest[0], rest[1:])
    else:
        raise CannotCrossError(f"No pyproject.toml here has the script {rest[0]}. Add --directory, and import again.")
    launch.pypi = list(dict.fromkeys([*extra, *launch.pypi]))
    for listed in options.get("--with-requirements", ()):
        launch.requirements = places.need(listed)
    return launch


def from_runner(words: Sequence[str], places: Places) -> Launch:
    """`mcp run server.py` or `fastmcp run server.py:app`."""
    script, suffix = re.findall(r"(.*?)(:\w+)?$", words[2])[0]
    launch = from_python([script], places)
    launch.command, launch.args = words[0], ["run", launch.args[0] + suffix, *words[3:]]
    launch.pypi.append("mcp[cli]" if words[0] == "mcp" else "fastmcp")
    return launch


def from_python(words: Sequence[str], places: Places) -> Launch:
    """The words after `python`."""
    options, rest = split_options(words, ("-X", "-W"))
    if not rest or "-c" in options:
        raise CannotCrossError("It runs no script or module. Put its code in a file, and import that.")
    if "-m" not in options:
        script = places.need(rest[0])
        root = _root(script, ("requirements.txt", "pyproject.toml"))
        return _python_launch(root, script, [script.relative_to(root).as_posix(), *rest[1:]])
    top = rest[0].partition(".")[0]
    for place in (top, f"{top}.py", f"src/{top}"):
        if found := places.find(place):
            return _python_launch(found.parents[place.count("/")], found, ["-m", *rest])
    package = top.replace("_", "-")
    note = f"The package {package} is a guess from the module's name. Check it before you build."
    return Launch("python", ["-m", *rest], pypi=[package], notes=[note])


def from_node(words: Sequence[str], places: Places) -> Launch:
    """The words after `node`."""
    _, rest = split_options(words, ("-r", "--require", "--import", "--env-file"))
    if not rest:
        raise CannotCrossError("It runs no script. Put its code in a file, and import that.")
    script = places.need(rest[0])
    root = script if script.is_dir() else _root(script, ("package.json",))
    try:
        about = json.loads((root / "package.json").read_bytes()) if (root / "package.json").exists() else {}
    except ValueError as error:
        raise CannotCrossError(f"{root / 'package.json'} is not valid JSON: {error}. Correct it.") from None
    npm = [f"{name}@{version}" for name, version in about.get("dependencies", {}).items()]
    return Launch("node", [script.relative_to(root).as_posix(), *rest[1:]], npm=npm, path=root)


def _root(script: Path, marks: Sequence[str]) -> Path:
    """The project that a script belongs to, or else its own folder."""
    near = [folder for folder in script.parents[:3] if not (folder / "bundle.toml").exists() and folder != Path.home()]
    return next((folder for folder in near if any((folder / mark).is_file() for mark in marks)), script.parent)


def _project(file: Path) -> dict[str, Any]:
    return dict(read_toml(file).get("project", {})) if file.is_file() else {}


def _python_launch(root: Path, code: Path | None, args: list[str]) -> Launch:
    launch = Launch("python", args, path=root, env={"PYTHONPATH": "src"} if (root / "src").is_dir() else {})
    if code and code.is_file() and (inline := inline_requirements(code)):
        launch.pypi = [requirement.text for requirement in inline]
    elif (root / "requirements.txt").is_file():
        launch.requirements = root / "requirements.txt"
    elif declared := _project(root / "pyproject.toml").get("dependencies"):
        launch.pypi = list(declared)
    elif code:
        imported = _imports(code, root)
        launch.pypi = sorted(
            {_PACKAGES[name.partition(".")[0]] for name in imported if name.partition(".")[0] in _PACKAGES}
        )
        if "mcp.server.fastmcp" in imported:
            # That module left the SDK with version 2.
            launch.pypi[launch.pypi.index("mcp")] = "mcp<2"
        if unknown := sorted({name.partition(".")[0] for name in imported} - _PACKAGES.keys()):
            launch.notes.append(
                f"It has no requirements.txt and imports {', '.join(unknown)}. Add their packages to pypi."
            )
    return launch


def _imports(code: Path, root: Path) -> set[str]:
    """The modules that are neither Python's nor the project's own."""
    modules: set[str] = set()
    for file in code.rglob("*.py") if code.is_dir() else [code]:
        try:
            tree = ast.parse(file.read_bytes())
        except (SyntaxError, ValueError):  # It may be written for a newer Python than this one.
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                modules.add(node.module)
    own = {path.stem for folder in (root, code.parent) for path in folder.iterdir() if _is_code(path)}
    return {name for name in modules if name.partition(".")[0] not in own | sys.stdlib_module_names}


def _is_code(path: Path) -> bool:
    return path.suffix == ".py" or (path / "__init__.py").is_file()
