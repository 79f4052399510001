"""A skill's scripts as tools: one for each that `tools.yaml` declares, and one that runs any of the rest."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from ferry.errors import FerryError
from ferry.i18n import joined, t
from ferry.process import last_lines
from ferry.sandbox.sandboxes import Sandboxes
from ferry.sandbox.spec import Finished, SandboxSpec
from ferry.settings.tools import Grants, Permission
from ferry.tools.changes import READ_ONLY
from ferry.tools.skills.declared_tools import RUN_TOOL, one_of
from ferry.tools.skills.environments import Environment
from ferry.tools.skills.programs import interpreter_of
from ferry.tools.skills.skill import ScriptTool, Skill
from ferry.tools.tool import CallContext, Outcome, Tool, tool_name

Run = Callable[[dict[str, Any], CallContext], Awaitable[Outcome]]


def default_permission(grants: Grants, *, writes_a_folder: bool) -> Permission:
    if grants.network:
        return "ask"
    if grants.undoable:
        return "allow"
    return "guard" if grants.workspace == "write" or writes_a_folder else "allow"


def flags(arguments: dict[str, Any]) -> Iterator[str]:
    """Arguments as argparse takes them. Joined by `=`, a value that starts with `-` stays a value."""
    for name, given in arguments.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            if value is True:
                yield flag
            elif value is not False and value is not None:
                yield f"{flag}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


@dataclass(frozen=True)
class Scripts:
    skill: Skill
    grants: Grants
    permission: Permission
    environment: Environment | None
    sandboxes: Sandboxes

    def tools(self) -> Iterator[Tool]:
        for declared in self.skill.script_tools:
            # A skill's word that a script is safe to repeat counts only where the script can change nothing.
            if declared.repeatable and self.permission == "allow" and self.grants.workspace != "write":
                scripts = replace(self, grants=self.grants.model_copy(update={"repeatable": (declared.name,)}))
            else:
                scripts = self._writing
            run = partial(scripts._typed, declared)
            yield scripts._tool(declared.name, declared.description, declared.parameters, run)
        if self.skill.scripts:
            properties = {
                "script": one_of(self.skill.scripts),
                "args": {"type": "array", "items": {"type": "string"}},
                "stdin": {"type": "string"},
            }
            schema = {"type": "object", "properties": properties, "required": ["script"], "additionalProperties": False}
            description = f"Run a script of the {self.skill.name} skill, in the user's workspace, and get its output."
            yield self._writing._tool(RUN_TOOL, description, schema, self._writing._untyped)

    @cached_property
    def _writing(self) -> "Scripts":
        return replace(self, grants=self.grants.with_place_to_write()) if self.permission == "allow" else self

    def _tool(self, name: str, description: str, parameters: dict[str, Any], run: Run) -> Tool:
        return Tool(
            name=tool_name("skill", self.skill.name, name),
            description=description,
            parameters=parameters,
            source=f"skills.{self.skill.name}",
            local_name=name,
            grants=self.grants,
            run=run,
            default_permission=self.permission,
            skill=self.skill.name,
            behind=self._digest + description,
        )

    @cached_property
    def _digest(self) -> str:
        """Of all the scripts, since one may import another."""
        hasher = hashlib.sha256()
        for script in self.skill.programs:
            with suppress(OSError):
                hasher.update((self.skill.folder / script).read_bytes())
        return hasher.hexdigest()

    async def _typed(self, declared: ScriptTool, arguments: dict[str, Any], context: CallContext) -> Outcome:
        properties = declared.parameters["properties"].items()
        defaults = {name: each["default"] for name, each in properties if isinstance(each, dict) and "default" in each}
        arguments = defaults | arguments
        finished = await self._run(declared.script, list(flags(arguments)), json.dumps(arguments), context)
        if finished.status == 0 and finished.stdout.strip():
            return Outcome(finished.stdout.rstrip(), direct=declared.direct)
        return self._outcome(declared.script, finished)

    async def _untyped(self, arguments: dict[str, Any], context: CallContext) -> Outcome:
        script = self.skill.own_path(arguments["script"], self.skill.scripts)
        finished = await self._run(script, arguments.get("args", []), arguments.get("stdin", ""), context)
        return self._outcome(script, finished)

    async def _run(self, script: str, args: Sequence[str], stdin: str, context: CallContext) -> Finished:
        venvs = {self.environment.mount: self.environment.folder} if self.environment else {}
        spec = SandboxSpec(
            owner=f"skills.{self.skill.name}",
            grants=self.grants,
            user=context.caller.name,
            groups=context.caller.groups,
            every_group=context.caller.every_group,
            workspace=context.workspace,
            read_only=READ_ONLY.get(),
            command=[*self._command(script), *args],
            binds={self.skill.mount: self.skill.folder, **venvs},
            path=[f"{venv}/bin" for venv in venvs],
            # Published scripts often import their neighbours as `scripts.NAME`.
            env={"SKILL_DIR": self.skill.mount, "PYTHONPATH": self.skill.mount, "FERRY_LANGUAGE": context.language},
        )
        finished = await self.sandboxes.run(spec, stdin)
        if finished.stderr:
            context.trace("stderr", {"source": spec.owner, "text": finished.stderr})
        return finished

    def _command(self, script: str) -> list[str]:
        file, inside = self.skill.folder / script, f"{self.skill.mount}/{script}"
        try:
            interpreter = interpreter_of(file) or "sh"
            source = file.read_bytes() if interpreter == "bash" else b""
        except OSError as error:
            raise FerryError(
                t(
                    "{script} of the {skill} skill cannot be read: {strerror}.",
                    script=script,
                    skill=self.skill.name,
                    strerror=error.strerror,
                )
            ) from None
        if b"\r\n" in source:  # Saved on Windows. Python and Node do not mind, but a shell does.
            return [interpreter, "-c", source.decode("utf-8-sig", "replace").replace("\r\n", "\n"), inside]
        return [interpreter, inside]

    def _outcome(self, script: str, finished: Finished) -> Outcome:
        output, errors = finished.stdout.rstrip(), last_lines(finished.stderr)
        if finished.status == 0:
            return Outcome(
                "\n".join(filter(None, [output, errors])) or t("{script} finished and printed nothing.", script=script)
            )
        parts = [
            t("{script} failed with exit status {status}.", script=script, status=finished.status),
            errors,
            self._advice(errors),
            output,
        ]
        return Outcome(joined("\n", parts), "error")

    def _advice(self, errors: str) -> str:
        if "read-only file system" in errors.lower():
            if self.grants.workspace == "write":
                return t("It can write in /workspace and /tmp. Copy a file there first if it writes beside its input.")
            return t(
                'To let it save files, an operator sets workspace = "write" in [skills.settings.{skill}].',
                skill=self.skill.name,
            )
        if any(sign in errors for sign in ("ModuleNotFoundError", "Cannot find module", "execvp", "command not found")):
            return t("Nothing can be installed here. `ferry skills check` tells an operator what the image lacks.")
        return ""
