"""`tools.yaml`: the scripts that a skill offers as typed tools."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from pydantic import Field

from ferry.i18n import t
from ferry.tools.skills.programs import INTERPRETERS, interpreter_of
from ferry.tools.skills.skill import ScriptTool, SkillError
from ferry.tools.skills.yaml_files import Strict, read_yaml

RUN_TOOL = "run_script"
READ_TOOL = "read_file"
MAX_CHOICES = 20


class _Declaration(Strict):
    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")
    description: str = Field(min_length=1)
    script: str
    parameters: dict[str, Any] = Field(default_factory=dict)
    direct: bool = False
    repeatable: bool = False


class _File(Strict):
    tools: list[_Declaration]


def declared_tools(folder: Path) -> tuple[ScriptTool, ...]:
    """Read a skill's `tools.yaml`, if it has one.

    Raises:
        SkillError: A declaration is wrong.
    """
    file = next((file for name in ("tools.yaml", "tools.yml") if (file := folder / name).is_file()), None)
    if file is None:
        return ()
    declarations, line_of = read_yaml(file, _File)
    tools: list[ScriptTool] = []
    for number, tool in enumerate(declarations.tools):
        if tool.name in (RUN_TOOL, READ_TOOL, *(earlier.name for earlier in tools)):
            raise SkillError(
                file, line_of("tools", number, "name"), t("the name `{tool}` is taken. Choose another.", tool=tool.name)
            )
        script, line = Path(tool.script), line_of("tools", number, "script")
        if script.is_absolute() or ".." in script.parts or not (folder / script).is_file():
            raise SkillError(
                file, line, t("the skill has no file `{script}`. Give a path inside the skill's folder.", script=script)
            )
        if interpreter_of(folder / script) is None:
            raise SkillError(
                file,
                line,
                t(
                    "`{script}` is not a script. Its name must end in {interpreters}.",
                    script=script,
                    interpreters=", ".join(INTERPRETERS),
                ),
            )
        schema = {"type": "object", "properties": {}, "additionalProperties": False} | tool.parameters
        if tool.parameters and ("properties" not in tool.parameters or schema["type"] != "object"):
            message = t("`parameters` is a JSON Schema of an object. Put each parameter under `properties`.")
            raise SkillError(file, line_of("tools", number, "parameters"), message)
        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as error:
            line = line_of("tools", number, "parameters", *error.absolute_path)
            raise SkillError(
                file, line, t("`parameters` is not a valid JSON Schema: {message}.", message=error.message)
            ) from None
        tools.append(ScriptTool(tool.name, tool.description.strip(), str(script), schema, tool.direct, tool.repeatable))
    return tuple(tools)


def one_of(paths: Sequence[str]) -> dict[str, Any]:
    """The schema of a path in the skill. A small model that is held to a list cannot invent one."""
    return {"type": "string", "enum": list(paths)} if len(paths) <= MAX_CHOICES else {"type": "string"}
