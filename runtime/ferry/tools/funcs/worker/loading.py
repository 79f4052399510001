"""Imports the files that hold funcs. One that fails leaves the others working."""

import importlib
import importlib.util
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from ferry.tools.funcs.worker.signatures import Func

# Other files are imported only if one of these does so: a stray script must not run.
_IMPORTS_FERRY = re.compile(rb"^\s*(from ferry import|import .*\bferry\b)", re.MULTILINE)
_NAME = re.compile(r"(?!mcp_|skill_|find_tools$|use_skill$)[A-Za-z0-9_]{1,64}")


def load(folder: Path) -> tuple[dict[str, Func], list[str]]:
    """The funcs by name, and what kept others from loading."""
    funcs: dict[str, Func] = {}
    origins: dict[str, tuple[Any, Path]] = {}
    problems = []
    for file in sorted(folder.rglob("*.py")):
        place = file.relative_to(folder)
        if _is_aside(place) or not _IMPORTS_FERRY.search(file.read_bytes().removeprefix(b"\xef\xbb\xbf")):
            continue
        try:
            module = _import(file, folder)
        except (Exception, SystemExit) as error:
            missing = isinstance(error, ModuleNotFoundError)
            hint = " Add its package to `pypi` under [funcs] in bundle.toml." if missing else ""
            problems.append(f"{place} cannot be imported: {describe(error, folder)}.{hint}")
            continue
        for function in list(vars(module).values()):
            if not callable(function) or not getattr(function, "__dict__", {}).get("__ferry_func__"):
                continue
            name = function.__name__
            first, first_place = origins.setdefault(name, (function, place))
            if first is not function:
                problems.append(f"{place}: {first_place} also has a func named {name}. Rename one of them.")
            elif not _NAME.fullmatch(name):
                problems.append(
                    f"{place}: rename {name}. A func's name has at most 64 ASCII letters, digits and underscores, "
                    "does not start with mcp_ or skill_, and is not find_tools or use_skill."
                )
            elif name not in funcs:
                try:
                    funcs[name] = Func(function)
                except Exception as error:
                    problems.append(f"{place}: the signature of {name} cannot be used: {str(error).splitlines()[0]}")
    return funcs, problems


def describe(error: BaseException, folder: Path) -> str:
    """An exception, and the last line of the funcs' own code that it passed."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if folder in Path(frame.filename).parents]
    where = f" ({Path(frames[-1].filename).relative_to(folder)}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"


def _is_aside(place: Path) -> bool:
    return any(part.startswith((".", "test_")) or part == "tests" for part in place.parts)


def _import(file: Path, folder: Path) -> ModuleType:
    root = file.parent
    while root != folder and (root / "__init__.py").exists():
        root = root.parent
    if str(root) not in sys.path:
        # Last, so that a calendar.py here does not replace Python's own.
        sys.path.append(str(root))
    parts = file.relative_to(root).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    found = importlib.util.find_spec(parts[0]) if parts[0].isidentifier() else None
    if found and found.origin and root in Path(found.origin).parents[:2]:
        return importlib.import_module(name)
    alias = "funcs_" + re.sub(r"\W", "_", str(file.relative_to(folder)))
    spec = importlib.util.spec_from_file_location(alias, file)
    assert spec and spec.loader
    module = sys.modules[alias] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
