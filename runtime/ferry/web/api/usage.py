"""How much the models, tools and skills are used."""

import csv
import io
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from pydantic import AwareDatetime

from ferry.errors import ForbiddenError, UsageError
from ferry.i18n import t
from ferry.service.usage import Today
from ferry.store.usage import By, Kind, Selection, Totals, UsageKey, Uses
from ferry.web.auth import Serving, Who

router = APIRouter(tags=["Usage"])
Day = Annotated[date | AwareDatetime | None, Query(description="A day, or a time that stands for its day.")]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


async def _selection(
    who: Who,
    service: Serving,
    since: Day = None,
    until: Day = None,
    user: Annotated[str | None, Query(max_length=200, description="Only this user's.")] = None,
) -> Selection:
    if not who.admin and user is not None and user.lower() != who.name.lower():
        raise ForbiddenError(t("Only an admin may see another user's figures."))
    try:
        first, last = (each and service.usage.day_of(each) for each in (since, until))
    except OverflowError:
        raise UsageError(t("That day is outside the calendar.")) from None
    return Selection(first, last, user if who.admin else who.name)


Selected = Annotated[Selection, Depends(_selection)]


@router.get("/usage")
def list_usage(selection: Selected, service: Serving, by: By = "user") -> list[Totals]:
    """Everyone's for an admin, and otherwise the caller's. The day `until` is left out."""
    return service.usage.store.totals(by, selection)


@router.get("/uses")
def list_uses(selection: Selected, service: Serving, by: Kind = "tool") -> list[Uses]:
    """How often each tool or skill was used, and failed."""
    return service.usage.store.uses(by, selection)


@router.get("/usage/today")
async def get_todays_usage(who: Who, service: Serving) -> Today:
    """The caller's tokens, and their limit."""
    return service.usage.today(who)


@router.get("/usage.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_usage(selection: Selected, service: Serving, by: By | Kind | None = None) -> Response:
    """Without `by`, a row for each day, user and model."""
    store, figures = service.usage.store, list(Totals.model_fields)[1:]
    if by is None:
        records = ({**each, "groups": "; ".join(each["groups"])} for each in store.records(selection))
        text = _as_csv([*UsageKey._fields, *figures], records)
    elif by == "tool" or by == "skill":
        text = _as_csv([by, "uses", "failed"], ({by: row.name, **dict(row)} for row in store.uses(by, selection)))
    else:
        text = _as_csv([by, *figures], ({by: row.name, **dict(row)} for row in store.totals(by, selection)))
    headers = {"Content-Disposition": 'attachment; filename="ferry-usage.csv"'}
    # Excel reads UTF-8 only after its mark.
    return Response(text.encode("utf-8-sig"), headers=headers, media_type="text/csv")


def _as_csv(columns: list[str], rows: Iterable[Mapping[str, Any]]) -> str:
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(columns)
    writer.writerows([_as_text(row[column]) for column in columns] for row in rows)
    return file.getvalue()


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
