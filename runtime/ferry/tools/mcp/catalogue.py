"""The tools that a server was found to have, kept on disk, and how it has departed from them since."""

import logging
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from ferry.errors import FerryError
from ferry.files import write_atomically
from ferry.i18n import joined, t
from ferry.tools.mcp.listing import Definition, Listing

log = logging.getLogger(__name__)


class Record(BaseModel, frozen=True):
    # What it was taken from. A rebuilt server or another URL starts a new catalogue.
    origin: str
    accepted: Listing
    # New and altered tools. One stays here even if the server changes it back.
    changed: dict[str, Definition] = Field(default_factory=dict)
    missing: list[str] = Field(default_factory=list)
    legacy: bool = False
    # Where the server now says something else of its tools. The model reads no new words before a person has.
    new_instructions: str | None = None


class Catalogue:
    def __init__(self, server: str, file: Path, origin: str, *, varies_by_user: bool) -> None:
        self._server, self._file, self._origin, self._varies_by_user = server, file, origin, varies_by_user
        self.record: Record | None = None
        try:
            stored = Record.model_validate_json(file.read_bytes())
        except FileNotFoundError:
            return
        except ValidationError:
            log.warning("%s is damaged, so the catalogue of servers.%s is taken again", file, server)
            return
        self.record = stored if stored.origin == origin else None

    def observe(self, listing: Listing, *, legacy: bool) -> None:
        """Take the first listing as the catalogue, and compare each later one with it."""
        if self.record is None:
            self._store(Record(origin=self._origin, accepted=listing, legacy=legacy))
            return
        known, before = self.record.accepted.tools, self.record.changed
        differing = {name: tool for name, tool in listing.tools.items() if known.get(name) != tool}
        changed = {**before, **differing}
        missing = [] if self._varies_by_user else sorted({*known, *changed} - {*listing.tools})
        told = self.record.accepted.instructions
        told = listing.instructions if told is None else told
        self._store(
            Record(
                origin=self._origin,
                accepted=listing.model_copy(update={"tools": known, "instructions": told}),
                changed=changed,
                missing=missing,
                legacy=legacy,
                new_instructions=None if listing.instructions == told or self._varies_by_user else listing.instructions,
            )
        )
        if changed != before:
            log.warning("%s", self.drift())

    def offered(self) -> dict[str, Definition]:
        """A changed tool keeps its old description: the model reads no new words before a person has."""
        if self.record is None:
            return {}
        tools = dict(self.record.accepted.tools)
        for name, now in self.record.changed.items():
            tools[name] = Definition(description=tools.get(name, now).description, parameters=now.parameters)
        return {name: tool for name, tool in tools.items() if name not in self.record.missing}

    def drift(self) -> str | None:
        """Say what has changed, for a person to judge."""
        if self.record is None or not (self.record.changed or self.record.new_instructions):
            return None
        lines = [
            t(
                "servers.{server} has changed since its catalogue was taken. {value}, until `ferry tools accept "
                "{server}`:",
                server=self._server,
                value=t("These tools ask first") if self.record.changed else t("The old words hold"),
            )
        ]
        if self.record.new_instructions:
            lines.append(
                t("Its instructions are now: {new_instructions!r}", new_instructions=self.record.new_instructions)
            )
        for name, now in self.record.changed.items():
            was = self.record.accepted.tools.get(name)
            if was is None:
                lines.append(t("{name} is new: {description!r}", name=name, description=now.description))
                continue
            if was.description != now.description:
                lines.append(
                    t("{name} has a changed description: {description!r}", name=name, description=now.description)
                )
            if was.parameters != now.parameters:
                lines.append(t("{name} has changed parameters: {parameters}", name=name, parameters=now.parameters))
        return joined("\n", lines)

    def accept(self) -> list[str]:
        if self.record is None:
            raise FerryError(t("servers.{server} has no catalogue yet. `ferry doctor` says why.", server=self._server))
        record = self.record
        # A missing tool stays on record: some servers show one only at times.
        accepted = record.accepted.model_copy(update={"tools": {**record.accepted.tools, **record.changed}})
        if record.new_instructions is not None:
            accepted = accepted.model_copy(update={"instructions": record.new_instructions})
        self._store(record.model_copy(update={"accepted": accepted, "changed": {}, "new_instructions": None}))
        return sorted(record.changed)

    def _store(self, record: Record) -> None:
        if record != self.record:
            self.record = record
            write_atomically(self._file, record.model_dump_json(indent=1), 0o600)
