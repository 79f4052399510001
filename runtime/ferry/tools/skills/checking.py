"""Everything that can be found wrong with skills before they are used."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from ferry.i18n import t
from ferry.settings.layout import Layout
from ferry.tools.skills import needs
from ferry.tools.skills.cases import cases_of
from ferry.tools.skills.dependencies import requirements_of
from ferry.tools.skills.environments import Image, lacking_program
from ferry.tools.skills.finding import Found, find_skills
from ferry.tools.skills.loading import files_of
from ferry.tools.skills.programs import interpreter_of
from ferry.tools.skills.skill import Problem, Skill, SkillError
from ferry.tools.skills.text import read_text

_LONG_BYTES = 20_000  # About the 5,000 tokens that the specification advises.
_OWN_FILE = re.compile(r"(?<![\w/.-])(?:\./)?((?:scripts|references|assets)/[\w%./-]*\.[A-Za-z0-9]+)")


def check_skills(path: Path, unpack_to: Path, layout: Layout) -> Found:
    """The skills at a path, each with all its problems. With nothing installed, the image is not consulted."""
    found = find_skills([path], unpack_to)
    if not found.skills and not found.refused:
        found.refused.append(Problem(path, None, t("holds no SKILL.md. Give a skill's folder, or a ZIP."), fatal=True))
    image = Image(layout) if layout.bundle_file.exists() else None
    skills = [replace(skill, problems=(*skill.problems, *_problems(skill, image))) for skill in found.skills]
    return Found(skills, found.refused)


def _problems(skill: Skill, image: Image | None) -> Iterator[Problem]:
    yield from _missing_files(skill)
    if (size := len(skill.body.encode())) > _LONG_BYTES:
        message = t(
            "has {size:,} bytes of instructions, which may not fit a small context. Move details to references/.",
            size=size,
        )
        yield Problem(skill.file, None, message)
    try:
        cases_of(skill)
    except SkillError as error:
        yield replace(error.problem, fatal=False)
    yield from script_problems(skill, image)


def script_problems(skill: Skill, image: Image | None) -> Iterator[Problem]:
    """What keeps its scripts from running. This reads them all."""
    try:
        yield from image.lacks(skill) if image else ()
        yield from _python_problems(skill, image)
        yield from _missing_programs(skill, image) if image else ()
        yield from _missing_modules(skill, image) if image else ()
    except SkillError as error:
        yield error.problem


def _code_of(skill: Skill) -> Iterator[tuple[Path, str]]:
    """Each file of code, with what runs it."""
    for path in files_of(skill.folder):
        is_code = path not in skill.resources and not path.startswith("evals/") and "node_modules/" not in path
        if is_code and (interpreter := interpreter_of(skill.folder / path)):
            yield skill.folder / path, interpreter


def _missing_programs(skill: Skill, image: Image) -> Iterator[Problem]:
    environment, seen = image.environment_for(skill), set(skill.commands)
    sources = [(file, file.read_text(encoding="utf-8-sig", errors="replace"), how) for file, how in _code_of(skill)]
    for file, source, interpreter in (*sources, *((skill.file, *each) for each in _examples(skill))):
        for command, line in needs.programs(source, interpreter):
            if command not in seen and not image.has_command(command):
                seen.add(command)
                if not (environment and (environment.folder / "bin" / command).exists()):
                    yield lacking_program(file, line, command)
        for package, line in needs.node_packages(source) if interpreter == "node" else ():
            places = (folder / "node_modules" / package for folder in (skill.folder, file.parent))
            if f"npm:{package}" not in seen and not any(place.exists() for place in places):
                seen.add(f"npm:{package}")
                message = t(
                    "imports `{package}`, which the skill lacks. Run `npm install` in its folder before you add it.",
                    package=package,
                )
                yield Problem(file, line, message, lacking=True)


def _examples(skill: Skill) -> Iterator[tuple[str, str]]:
    """In a skill with scripts, these are what the model is told to run."""
    return needs.examples(read_text(skill.file) if skill.programs else "")


def _missing_modules(skill: Skill, image: Image) -> Iterator[Problem]:
    environment = image.environment_for(skill)
    own = {*sys.stdlib_module_names, *(path.partition("/")[0].removesuffix(".py") for path in files_of(skill.folder))}
    for module, line in dict(each for source, _ in _examples(skill) for each in needs.python_modules(source)).items():
        if module not in own and not (environment and environment.has_module(module)):
            message = t(
                "runs `{module}`, which the image lacks. Name its package in requirements.txt, and build.",
                module=module,
            )
            yield Problem(skill.file, line, message, lacking=True)


def _missing_files(skill: Skill) -> Iterator[Problem]:
    named: dict[str, int] = {}
    for number, line in enumerate(read_text(skill.file).split("\n"), 1):
        for path in _OWN_FILE.findall(line):
            named.setdefault(unquote(path), number)
    files = set(files_of(skill.folder))
    for path, number in named.items():
        if path not in files:
            yield Problem(skill.file, number, t("mentions {path}, which is not in the skill.", path=path))


def _python_problems(skill: Skill, image: Image | None) -> Iterator[Problem]:
    own_modules = {part.partition(".")[0] for path in files_of(skill.folder) for part in path.split("/")}
    environment = image.environment_for(skill) if image else None
    # Which modules a package brings is known only once it is installed.
    unknowable = requirements_of(skill) and not (image and environment and not any(image.lacks(skill)))
    for file, interpreter in _code_of(skill):
        if interpreter != "python3":
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(file.read_bytes())
        except SyntaxError as error:
            yield Problem(file, error.lineno, t("is not valid Python: {msg}.", msg=error.msg), fatal=True)
            continue
        for module, line in {} if unknowable else dict(_imports(tree)).items():
            if module in sys.stdlib_module_names or module in own_modules:
                continue
            if environment is None or not environment.has_module(module):
                message = t(
                    "imports `{module}`, which the image lacks. Name its package in requirements.txt, and build.",
                    module=module,
                )
                yield Problem(file, line, message, fatal=True)


def _imports(node: ast.AST) -> Iterator[tuple[str, int]]:
    """The top-level modules that are imported, but for those under `try`, which a script can do without."""
    if isinstance(node, ast.Import):
        yield from ((alias.name.partition(".")[0], node.lineno) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.module.partition(".")[0], node.lineno
    elif not isinstance(node, ast.Try | ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child)
