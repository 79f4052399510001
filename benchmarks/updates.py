"""The second trip: how large an update is, and how long a skill's edit takes to apply."""

import asyncio
import shutil
import sys
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, at_most
from benchmarks.overhead import seconds
from benchmarks.stage import ROOT, Stage, scripted
from ferry_builder.starter import CONTENT
from tests.scripted_model import Json, Reply, ScriptedModel

GIT = '\n[servers.git]\npypi = ["mcp-server-git"]\ncommand = "mcp-server-git"\n'


def tell_the_time(request: Json) -> Reply | str:
    asked = request["messages"][-1]["role"] == "user"
    return Reply.call("mcp_time__get_current_time", timezone="UTC") if asked else "Noon."


def update_with(stage: Stage, file: str, addition: str) -> Path:
    project = stage.folder / f"project-{Path(file).stem}"
    project.mkdir()
    for name in CONTENT:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, project / name)
    settings = project / "bundle.toml"
    settings.write_text(settings.read_text().replace('version = "1.0.0"', 'version = "1.0.1"'))
    (project / file).write_text((project / file).read_text() + addition)
    seconds([Path(sys.executable).with_name("ferry"), "build", project, "--no-rehearse", "--since", stage.run_file])
    return next(project.glob("images/*.update"))


async def measure(stage: Stage) -> list[Figure]:
    edit = update_with(stage, "skills/weekly-report/SKILL.md", "- Keep it to one page.\n")
    server = update_with(stage, "bundle.toml", GIT)
    ferry, times = stage.prefix / "bin/ferry", []
    with ScriptedModel() as model:
        async with stage.serving(scripted(model.always(tell_the_time).url)):
            for _ in range(3):
                times.append(await asyncio.to_thread(seconds, [ferry, "upgrade", edit]))
                await asyncio.to_thread(seconds, [ferry, "rollback"])
    return [
        at_most("Update for a skill's edit", edit.stat().st_size / 1e3, 100, "KB"),
        at_most("Update that adds `mcp-server-git`", server.stat().st_size / 1e6, 20, "MB"),
        at_most("`ferry upgrade` with that edit", median(times), 10, "s", "with every check, on a scripted model"),
    ]
