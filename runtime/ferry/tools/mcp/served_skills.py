"""Fetching the skills that a server offers, each file checked against its digest."""

import shutil
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from mcp import Client, MCPError
from mcp.extensions.skills.client import SkillsClient, SkillsClientExtension
from mcp.extensions.skills.types import EXTENSION_ID, MAX_RESOURCES_PER_SKILL, MAX_TOTAL_SIZE, Skill

from ferry.files import write_atomically
from ferry.i18n import t

MAX_SKILLS = 200


async def fetch_skills(client: Client, folder: Path) -> list[str]:
    """Make `folder` hold the server's skills, and return why any was left out."""
    problems: list[str] = []
    names: set[str] = set()
    if EXTENSION_ID in (client.server_capabilities.extensions or {}):
        skills = client.extension(SkillsClientExtension)
        try:
            listed = (await skills.list_skills()).skills
        except (ValueError, MCPError) as error:
            return [t("Its skills could not be listed: {error}", error=error)]
        for skill in listed:
            try:
                if skill.name in names:
                    raise ValueError(t("the server has two of that name"))
                if len(names) == MAX_SKILLS:
                    raise ValueError(t("the server has more than {max_skills}", max_skills=MAX_SKILLS))
                files = await _fetch_files(skills, skill)
                shutil.rmtree(folder / skill.name, ignore_errors=True)
                for path, content in files.items():
                    write_atomically(folder / skill.name / path, content)
                names.add(skill.name)
            except (ValueError, MCPError, OSError) as error:
                problems.append(t("Its skill {skill} was refused: {error}", skill=skill.name, error=error))
    for gone in folder.glob("*"):
        if gone.name not in names:
            shutil.rmtree(gone)
    return problems


async def _fetch_files(skills: SkillsClient, skill: Skill) -> dict[PurePosixPath, bytes]:
    if skill.resources == "dynamic":
        raise ValueError(t("its files have no digests"))
    if len(skill.resources) > MAX_RESOURCES_PER_SKILL or sum(each.size for each in skill.resources) > MAX_TOTAL_SIZE:
        raise ValueError(
            t(
                "it has more than {max_resources_per_skill} files or {max_total_size} MB",
                max_resources_per_skill=MAX_RESOURCES_PER_SKILL,
                max_total_size=MAX_TOTAL_SIZE >> 20,
            )
        )
    files = {}
    for resource in skill.resources:
        path = PurePosixPath(unquote(resource.uri.removeprefix(skill.uri.removesuffix("SKILL.md"))))
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(t("{uri} lies outside its folder", uri=resource.uri))
        files[path] = (await skills.read_file(skill, resource.uri)).content
    return files
