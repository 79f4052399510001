"""Daily totals of the requests to models, and of the uses of tools and skills."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Table, delete, func, select, true
from sqlalchemy.dialects.sqlite import Insert, insert

from ferry.errors import FerryError
from ferry.store.database import Database
from ferry.store.schema import model_usage, tool_usage

By = Literal["user", "group", "model", "day"]
Kind = Literal["tool", "skill"]
# No user's or group's name has brackets.
FERRY, NO_GROUP = "(ferry)", "(none)"


class Totals(BaseModel, frozen=True):
    name: str
    requests: int
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int = Field(description="Of the prompt's.")
    failed: int = Field(description="Requests that got no whole reply.")
    estimated: int = Field(description="Requests whose tokens the model's server did not count.")


class Uses(BaseModel, frozen=True):
    name: str
    uses: int
    failed: int


class UsageKey(NamedTuple):
    day: str
    user: str
    groups: str  # A JSON array.
    model: str


@dataclass(frozen=True)
class Selection:
    since: date | None = None
    until: date | None = None  # The first day that is left out.
    user: str | None = None

    def of(self, table: Table) -> Iterator[ColumnElement[bool]]:
        if self.since:
            yield table.c.day >= self.since.isoformat()
        if self.until:
            yield table.c.day < self.until.isoformat()
        if self.user is not None:
            yield table.c.user.collate("NOCASE") == self.user


def _figures(table: Table) -> list[str]:
    return [column.name for column in table.c if not column.primary_key]


def _adding_to(table: Table) -> Insert:
    statement = insert(table)
    sums = {name: table.c[name] + statement.excluded[name] for name in _figures(table)}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=sums)


_ADDING = {table: _adding_to(table) for table in (model_usage, tool_usage)}


class UsageStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unsaved: dict[Table, defaultdict[tuple[str, ...], Counter[str]]] = {
            table: defaultdict(Counter) for table in _ADDING
        }

    def add_request(self, key: UsageKey, figures: Mapping[str, int]) -> None:
        self._unsaved[model_usage][key].update(figures)

    def add_use(self, day: str, user: str, kind: Kind, name: str, *, failed: bool) -> None:
        self._unsaved[tool_usage][day, user, kind, name].update(uses=1, failed=failed)

    def save(self) -> None:
        """What cannot be stored waits for the next time: a full disk is no reason to lose a model's answer."""
        if any(self._unsaved.values()):
            with suppress(FerryError):
                with self._database.begin(durable=False) as connection:
                    for table, totals in self._unsaved.items():
                        _add(connection, table, [_row(table, key, figures) for key, figures in totals.items()])
                for totals in self._unsaved.values():
                    totals.clear()

    def rename(self, user: str, name: str) -> None:
        self.save()
        with self._database.begin_even_if_full(durable=False) as connection:
            for table in _ADDING:
                rows = connection.execute(delete(table).where(table.c.user == user).returning(table)).mappings()
                _add(connection, table, [{**row, "user": name} for row in rows])

    def totals(self, by: By, selection: Selection) -> list[Totals]:
        """Days in their order, and the rest with the most tokens first. A member of two groups counts in both."""
        table = model_usage
        group = func.json_each(table.c.groups).table_valued("value")
        name = func.coalesce(group.c.value, NO_GROUP) if by == "group" else table.c[by]
        query = (
            select(name.label("name"), *(func.sum(table.c[each]).label(each) for each in _figures(table)))
            .select_from(table.outerjoin(group, true()) if by == "group" else table)
            .where(*selection.of(table))
            # A group's letter case follows the settings, which can change.
            .group_by(name.collate("NOCASE") if by == "group" else name)
        )
        with self._database.read() as connection:
            rows = [Totals(**row) for row in connection.execute(query).mappings()]
        return sorted(rows, key=lambda row: (by != "day" and -row.prompt_tokens - row.completion_tokens, row.name))

    def uses(self, kind: Kind, selection: Selection) -> list[Uses]:
        """The most used first."""
        table, uses = tool_usage, func.sum(tool_usage.c.uses).label("uses")
        query = (
            select(table.c.name, uses, func.sum(table.c.failed).label("failed"))
            .where(table.c.kind == kind, *selection.of(table))
            .group_by(table.c.name)
            .order_by(uses.desc(), table.c.name)
        )
        with self._database.read() as connection:
            return [Uses(**row) for row in connection.execute(query).mappings()]

    def records(self, selection: Selection) -> list[dict[str, Any]]:
        """One for each day, user and model, oldest first."""
        query = select(model_usage).where(*selection.of(model_usage)).order_by(*model_usage.primary_key)
        with self._database.read() as connection:
            return [{**row, "groups": json.loads(row["groups"])} for row in connection.execute(query).mappings()]


def _row(table: Table, key: tuple[str, ...], figures: Counter[str]) -> dict[str, Any]:
    names = table.primary_key.columns.keys()
    return dict(zip(names, key, strict=True)) | {name: int(figures[name]) for name in _figures(table)}


def _add(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(_ADDING[table], rows)
