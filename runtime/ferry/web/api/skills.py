"""The skills that the caller has, and an admin's changes to the site's."""

import asyncio
import json
import tempfile
from collections.abc import AsyncIterator
from contextlib import aclosing
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi import Path as InPath
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from ferry.errors import ConflictError, FerryError, UsageError
from ferry.i18n import Reader, t
from ferry.service.evals import evaluate
from ferry.service.matches import matching_skills
from ferry.tools.skills.adding import SkillExistsError, add_skills
from ferry.tools.skills.removing import remove_skill, restorable, restore_skill
from ferry.tools.skills.skill import Skill
from ferry.tools.skills.source import Origin
from ferry.web.api.catalogue import OfAllGroups
from ferry.web.api.files import RAW_BODY
from ferry.web.auth import Admin, Reading, Serving, Who
from ferry.web.bodies import JSON_LINES, Body

router = APIRouter(tags=["Tools and skills"])


class ListedSkill(BaseModel):
    name: str
    title: str = Field(description="In the reader's language, where the skill has that. So is the description.")
    description: str
    version: str | None
    warnings: list[str]


class MatchedSkill(ListedSkill):
    score: float
    active: bool


class ManagedSkill(ListedSkill):
    origin: Origin
    enabled: bool
    groups: tuple[str, ...] = Field(description="That it is limited to.")


class Evaluation(Body, frozen=True):
    skill: str
    runs: int = Field(1, ge=1, le=100)


@router.get("/skills")
async def list_skills(
    who: Who,
    service: Serving,
    reader: Reading,
    match: Annotated[str | None, Query(description="Rank them against a message.")] = None,
    of_all_groups: OfAllGroups = False,
) -> list[MatchedSkill] | list[ManagedSkill] | list[ListedSkill]:
    if match is not None:
        ranked = await matching_skills(service, who, match)
        return [
            MatchedSkill(**dict(_listed(skill, reader)), score=found.score, active=found.clear)
            for skill, found in ranked
        ]
    if of_all_groups and who.admin:
        return [
            ManagedSkill(
                **dict(_listed(each.skill, reader)),
                origin=each.origin,
                enabled=each.grants.enabled,
                groups=each.grants.groups,
            )
            for each in service.skills.all()
        ]
    return [_listed(skill, reader) for skill in service.skills.visible(who)]


@router.get("/skills/refused")
async def list_refused_skills(who: Who, service: Serving, reader: Reading) -> list[str]:
    """Why each skill that did not load was refused. Only an admin is told."""
    return [reader.text(str(problem)) for problem in service.skills.refused()] if who.admin else []


@router.put("/skills/{file}", openapi_extra=RAW_BODY)
async def upload_skills(
    file: Annotated[str, InPath(description="The ZIP's name, ending in .zip or .skill.")],
    admin: Admin,
    service: Serving,
    reader: Reading,
    request: Request,
    replace: Annotated[bool, Query(description="If false, a name that is taken gets 409.")] = True,
) -> list[ListedSkill]:
    """The body is a ZIP of one skill or several. A site's skill of the same name is kept as its previous version."""
    if not (file.lower().endswith((".zip", ".skill")) and file.isprintable() and len(file.encode()) <= 200):
        raise UsageError(t("Send a ZIP, under a name of up to 200 bytes that ends in .zip or .skill."))
    taken = [each.skill.name for each in service.skills.all()]
    with tempfile.TemporaryDirectory(dir=service.layout.var, prefix=".upload-") as scratch:
        with (archive := Path(scratch, file)).open("wb") as saved:
            async for chunk in request.stream():
                saved.write(chunk)
        try:
            added = await asyncio.to_thread(add_skills, archive, service.layout, replace, taken)
        except SkillExistsError as error:
            raise ConflictError(error.fact) from None
        except FerryError as error:
            raise UsageError(reader.text(str(error)).replace(f"{scratch}/", "")) from None
    names = [skill.name for skill in added]
    replaced = {"replaced": same} if (same := [name for name in names if name in taken]) else {}
    service.audit.record(admin.name, "skill.add", "ok", detail={"skills": names} | replaced)
    return [_listed(skill, reader) for skill in added]


@router.delete("/skills/{file}", status_code=204)
async def remove_site_skill(
    file: Annotated[str, InPath(description="The skill's name.")], admin: Admin, service: Serving
) -> None:
    """It is kept as the skill's previous version."""
    await asyncio.to_thread(remove_skill, file, service.layout)
    service.audit.record(admin.name, "skill.remove", "ok", detail={"skills": [file]})


@router.get("/previous-skills")
def list_previous_skills(admin: Admin, service: Serving) -> list[str]:
    """The names of those whose removed or replaced version is kept."""
    return restorable(service.layout)


@router.post("/previous-skills/{name}", status_code=204)
async def restore_previous_skill(name: str, admin: Admin, service: Serving) -> None:
    """It changes places with the site's present skill of that name."""
    await asyncio.to_thread(restore_skill, name, service.layout)
    service.audit.record(admin.name, "skill.restore", "ok", detail={"skills": [name]})


@router.post("/evals", response_class=StreamingResponse, responses={200: {"content": {JSON_LINES: {}}}})
async def evaluate_skill(body: Evaluation, admin: Admin, service: Serving) -> StreamingResponse:
    """Runs a skill's own cases, as `ferry eval` does, and reports in JSON Lines as it goes."""

    async def lines() -> AsyncIterator[str]:
        async with aclosing(evaluate(service, body.skill, body.runs)) as updates:
            async for update in updates:
                yield f"{json.dumps(update)}\n"

    return StreamingResponse(lines(), media_type=JSON_LINES)


def _listed(skill: Skill, reader: Reader) -> ListedSkill:
    return ListedSkill(
        name=skill.name,
        title=skill.titles.get(reader.language, skill.name),
        description=skill.descriptions.get(reader.language, skill.description),
        version=skill.version or None,
        warnings=reader.worded(skill.warnings),
    )
