"""The audit log."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime, BaseModel, Field

from ferry.store.audit import AuditEntry
from ferry.store.audit_chain import Seal, Verdict
from ferry.web.auth import Admin, Operator, Reading, Serving
from ferry.web.bodies import JSON_LINES, Body

router = APIRouter(tags=["Audit"])
_PAGE = 1000


class Filter(BaseModel):
    user: str | None = Field(None, description="Who acted, in any letter case.")
    person: str | None = Field(None, description="Who acted, or was acted on.")
    tool: str | None = Field(None, max_length=200, description="A name, or a glob such as mcp_files__*.")
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None


class Page(Filter):
    before: int | None = Field(None, ge=0, le=2**53, description="An entry's id, to get the page after it.")
    limit: int = Field(100, ge=1, le=_PAGE)


class ReleaseChange(Body, frozen=True):
    action: str
    outcome: str = "ok"
    detail: dict[str, str] = Field(default_factory=dict)


@router.get("/audit")
def list_audit_entries(page: Annotated[Page, Query()], admin: Admin, service: Serving) -> list[AuditEntry]:
    """Newest first."""
    return service.audit.entries(**page.model_dump())


@router.get("/audit.jsonl", response_class=StreamingResponse, responses={200: {"content": {JSON_LINES: {}}}})
def export_audit_log(wanted: Annotated[Filter, Query()], admin: Admin, service: Serving) -> StreamingResponse:
    """Every matching entry as JSON Lines, newest first."""

    def pages() -> Iterator[str]:
        before = None
        while entries := service.audit.entries(**wanted.model_dump(), before=before, limit=_PAGE):
            yield "".join(f"{entry.model_dump_json()}\n" for entry in entries)
            before = entries[-1].id

    headers = {"Content-Disposition": 'attachment; filename="ferry-audit.jsonl"'}
    return StreamingResponse(pages(), headers=headers, media_type=JSON_LINES)


@router.get("/audit/verify")
def verify_audit_log(
    admin: Admin,
    service: Serving,
    reader: Reading,
    seal: Annotated[str | None, Query(pattern=r"^[0-9]{1,18}:[0-9a-f]*$", description="From an earlier check.")] = None,
) -> Verdict:
    """Whether any entry was changed or removed."""
    entry, _, digest = (seal or "").partition(":")
    kept = Seal(int(entry), digest) if seal else None
    return reader.worded(service.audit.verify(kept, service.settings.service.keep_audit_days))


@router.post("/audit/release", status_code=204, include_in_schema=False)
async def record_release(body: ReleaseChange, operator: Operator, service: Serving) -> None:
    """For the commands that run on the host, such as `upgrade` and `backup`."""
    service.audit.record(operator.name, body.action, body.outcome, detail=body.detail)
