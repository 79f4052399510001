"""A suite's folder: `suite.toml`, which is data only, and the tasks' inputs under `files/`."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    JsonValue,
    StringConstraints,
    model_validator,
)

from ferry.errors import UsageError
from ferry.i18n import t
from ferry.settings.parsing import parse, read_toml
from ferry.settings.table import Name

SUITE_FILE = "suite.toml"
VERSION = 1


def _in_workspace(path: str) -> str:
    if not path.isprintable() or {"", ".", ".."} & set(path.split("/")):
        raise ValueError('give a path inside the workspace, such as "reports/march.csv"')
    return path


def _as_choices(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_cell(value: JsonValue) -> JsonValue:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("a cell is a text or a number")
    return value


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
WorkspacePath = Annotated[str, AfterValidator(_in_workspace)]
Choices = Annotated[tuple[Text, ...], Field(min_length=1), BeforeValidator(_as_choices)]
Cell = Annotated[JsonValue, AfterValidator(_as_cell)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class TextChecks(_Strict):
    numbers: tuple[FiniteFloat, ...] = ()
    no_numbers: tuple[FiniteFloat, ...] = ()
    within: FiniteFloat = Field(default=0.01, ge=0)
    texts: tuple[Choices, ...] = ()
    no_texts: tuple[Text, ...] = ()

    @property
    def checks_text(self) -> bool:
        return bool(self.numbers or self.no_numbers or self.texts or self.no_texts)


class AnswerChecks(TextChecks):
    admits: bool = False  # It says that something was not found, or not done.


class FileChecks(TextChecks):
    state: Literal["present", "unchanged", "absent"] = "present"
    rows: tuple[tuple[Cell, ...], ...] | None = None
    ordered: bool = False
    json_value: JsonValue = None

    @property
    def checks_content(self) -> bool:
        return self.checks_text or self.rows is not None or self.json_value is not None

    @model_validator(mode="after")
    def _content_only_if_present(self) -> Self:
        if self.state != "present" and self.checks_content:
            raise ValueError(f"a file that must be {self.state} takes no other check. Remove them, or state")
        return self


class Turn(_Strict):
    message: Text
    attach: tuple[WorkspacePath, ...] = ()
    reject: tuple[Text, ...] = ()  # Globs on the names of tools.
    answer: AnswerChecks = AnswerChecks()
    files: dict[WorkspacePath, FileChecks] = Field(default_factory=dict)


class Task(_Strict):
    language: Text
    kind: Text
    workspace: tuple[WorkspacePath, ...] = ()
    turns: tuple[Turn, ...]

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if not any(turn.answer.checks_text or turn.answer.admits or turn.files for turn in self.turns):
            raise ValueError("nothing is checked, so any answer would be right. Give a turn `answer` or `files`")
        given = set(self.workspace)
        for turn in self.turns:
            given |= set(turn.attach)
            for path, checks in turn.files.items():
                if checks.state == "unchanged" and path not in given:
                    raise ValueError(f'"{path}" is to stay unchanged, but is not given. Add it to workspace or attach')
        return self


class _SuiteFile(_Strict):
    version: int
    tasks: dict[Name, Task] = Field(min_length=1)


@dataclass(frozen=True)
class Suite:
    folder: Path
    tasks: dict[str, Task]

    def file(self, path: str) -> Path:
        return self.folder / "files" / path

    def only(self, patterns: Sequence[str]) -> "Suite":
        """The tasks whose name, language or kind matches one of the globs; with none, all."""
        chosen: set[str] = set()
        for pattern in patterns or ["*"]:
            found = {
                name
                for name, task in self.tasks.items()
                if any(fnmatchcase(label, pattern) for label in (name, task.language, task.kind))
            }
            if not found:
                raise UsageError(
                    t("--only: no task has the name, language or kind {pattern!r}. --list shows them.", pattern=pattern)
                )
            chosen |= found
        return Suite(self.folder, {name: task for name, task in self.tasks.items() if name in chosen})


def load_suite(path: Path) -> Suite:
    """Read a suite's folder, or its `suite.toml`.

    Raises:
        UsageError: with the file, the place and the fix.
    """
    file = path / SUITE_FILE if path.is_dir() else path
    if not file.is_file():
        raise UsageError(
            t(
                "There is no {file}. Name a suite's folder, which holds {suite_file} and files/.",
                file=file,
                suite_file=SUITE_FILE,
            )
        )
    data = read_toml(file)
    # First, since the keys of a later version would all be reported as unknown.
    if data.get("version") != VERSION:
        raise UsageError(
            t(
                "{file}: this release reads suites that start with `version = {version}`. Set it, or upgrade.",
                file=file,
                version=VERSION,
            )
        )
    suite = Suite(file.parent, parse(_SuiteFile, data, file).tasks)
    for name, task in suite.tasks.items():
        places = {f"turns[{number}].attach": turn.attach for number, turn in enumerate(task.turns, 1)}
        for place, paths in {"workspace": task.workspace, **places}.items():
            for each in map(suite.file, paths):
                if not each.is_file():
                    raise UsageError(
                        t(
                            "{file}: tasks.{name}.{place}: there is no file {each}. Add it, or mend the name.",
                            file=file,
                            name=name,
                            place=place,
                            each=each,
                        )
                    )
                # Root reads these, and a link could hand any file of the server to the model.
                if not each.resolve().is_relative_to(suite.folder.resolve()):
                    raise UsageError(
                        t(
                            "{file}: tasks.{name}.{place}: {each} links out of the suite. Copy the file in.",
                            file=file,
                            name=name,
                            place=place,
                            each=each,
                        )
                    )
    return suite
