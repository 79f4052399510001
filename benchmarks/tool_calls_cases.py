"""The Berkeley Function Calling Leaderboard's v4 cases, graded by its own checker. Its authors wrote the answers."""

import importlib
import json
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from benchmarks.tool_calls_rivals import pip

WHEEL = "bfcl-eval==2026.3.23"
KINDS = {"simple": "simple_python", "multiple": "multiple", "parallel": "parallel", "irrelevance": "irrelevance"}

Json = dict[str, Any]
Call = tuple[str, Json]


@dataclass(frozen=True)
class Case:
    id: str
    kind: str
    messages: list[Json]
    functions: list[Json]
    answers: list[Json]

    def tools(self) -> list[Json]:
        """As the leaderboard sends them to OpenAI's API: JSON Schema's types, and no dots in names."""
        return [
            {"type": "function", "function": _as_schema(each) | {"name": each["name"].replace(".", "_")}}
            for each in self.functions
        ]

    def is_right(self, calls: list[Call]) -> bool:
        if self.kind == "irrelevance" or not calls:
            return self.kind == "irrelevance" and not calls
        checker = importlib.import_module("bfcl_eval.eval_checker.ast_eval.ast_checker")
        made = [{name: arguments} for name, arguments in calls]
        verdict = checker.ast_checker(self.functions, made, self.answers, checker.Language.PYTHON, self.kind, "model")
        return bool(verdict["valid"])


def load_cases(cache: Path, count: int, *, even: bool) -> list[Case]:
    """The first `count` odd or even ids of each kind."""
    folder = cache / "bfcl"
    if not folder.exists():
        pip(scratch := Path(tempfile.mkdtemp(dir=cache)), "--no-deps", WHEEL)
        scratch.rename(folder)
    sys.path.append(str(folder))
    # The checker wants one fact about the model, from a module that imports every vendor's SDK.
    facts = SimpleNamespace(MODEL_CONFIG_MAPPING=defaultdict(lambda: SimpleNamespace(underscore_to_dot=True)))
    sys.modules["bfcl_eval.constants.model_config"] = facts  # type: ignore[assignment]

    cases = []
    for kind, name in KINDS.items():
        data, file = folder / "bfcl_eval/data", f"BFCL_v4_{name}.json"
        answers = (
            {}
            if kind == "irrelevance"
            else {r["id"]: r["ground_truth"] for r in _rows(data / "possible_answer" / file)}
        )
        rows = [row for row in _rows(data / file) if int(row["id"].rpartition("_")[2]) % 2 != even][:count]
        cases += [
            Case(row["id"], kind, row["question"][0], row["function"], answers.get(row["id"], [])) for row in rows
        ]
    return cases


def _rows(file: Path) -> list[Json]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def _as_schema(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    types = importlib.import_module("bfcl_eval.constants.type_mappings").GORILLA_TO_OPENAPI
    return {
        key: types[value] if key == "type" and isinstance(value, str) else _as_schema(value)
        for key, value in node.items()
    }
