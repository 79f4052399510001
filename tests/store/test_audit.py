import sqlite3
import time
from contextlib import closing

import pytest

from ferry.settings.secrets import Secrets
from ferry.store.audit import Audit
from ferry.store.audit_chain import Seal, append, start_after
from ferry.store.clock import DAY
from ferry.store.database import Database

FORGED = "INSERT INTO audit (at, user, action, outcome, detail) VALUES (1, 'ann', 'login', 'ok', '{}')"


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path / "db")


@pytest.fixture
def audit(database, monkeypatch):
    """Has six entries of three days ago."""
    audit, then = Audit(database, Secrets()), time.time() - 3 * DAY
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: then)
        for number in range(6):
            audit.record("张伟", "call", "ok", tool="pay", detail={"arguments": {"amount": number}})
    return audit


def execute(database, script):
    with closing(sqlite3.connect(database.path)) as connection:
        connection.executescript(script)


def seal_of(audit):
    entry, digest = audit.verify().seal.split(":")
    return Seal(int(entry), digest)


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        ("UPDATE audit SET user = 'bob' WHERE id = 3", "Entry 3 was changed."),
        ("UPDATE audit SET at = at + 0.001 WHERE id = 1", "Entry 1 was changed."),
        ("UPDATE audit SET detail = x'ff' WHERE id = 6", "Entry 6 was changed."),
        ("DELETE FROM audit WHERE id = 4", "Entry 4 was removed."),
        ("DELETE FROM audit WHERE id < 3", "Entries 1 to 2 were removed."),
        ("DELETE FROM audit WHERE id > 4", "Entries 5 to 6 were removed."),
        ("DELETE FROM audit", "Entries 1 to 6 were removed."),
        (FORGED, "Entry 7 was not written by Ferry."),
        (f"{FORGED}; UPDATE audit SET id = 0, digest = 'a' WHERE id = 7", "Entry 0 was not written by Ferry."),
    ],
)
def test_an_edit_is_named_and_later_entries_do_not_hide_it(database, audit, edit, fault):
    assert audit.verify().intact
    execute(database, edit)
    assert audit.verify().faults == [fault]
    audit.record("admin", "login", "ok")
    assert Audit(database, Secrets()).verify().faults == [fault]


def test_only_a_seal_shows_a_log_whose_digests_were_made_anew(database, audit):
    seal = seal_of(audit)
    audit.record("admin", "login", "ok")
    assert audit.verify(seal).intact
    execute(database, "UPDATE audit SET user = 'bob' WHERE id = 2; UPDATE audit_head SET entry = 0, digest = ''")
    rewritten = Audit(database, Secrets())
    assert rewritten.verify().intact
    assert "not the one that the seal was taken of" in rewritten.verify(seal).faults[0]


def test_what_an_older_release_wrote_is_linked_at_the_next_start_and_said(database, audit):
    execute(database, f"{FORGED}; {FORGED}")
    verdict = Audit(database, Secrets()).verify()
    assert (verdict.intact, verdict.entries) == (True, 9)
    assert verdict.notes[0].startswith("Entries 7 to 8 had no digests")


def test_a_start_does_not_believe_a_pruning_that_ferry_did_not_write(database, audit):
    with database.read() as connection:
        detail = start_after(connection, time.time()).model_dump_json()
    execute(
        database,
        f"DELETE FROM audit; INSERT INTO audit VALUES (7, 1, 'x', 'audit.prune', '', 'ok', '', '{detail}', NULL)",
    )
    assert not Audit(database, Secrets()).verify().intact


def test_a_pruning_cannot_pass_entries_off_as_older_than_they_were(database, audit):
    audit.record("admin", "login", "ok")
    seal = seal_of(audit)
    with database.begin() as connection:
        aged = start_after(connection, time.time() - DAY).model_copy(update={"at": 1000.0})
        entry = {"user": "x", "action": "audit.prune", "tool": None, "outcome": "ok", "conversation": None}
        append(connection, [entry | {"at": time.time(), "detail": aged.model_dump_json()}])
    assert Audit(database, Secrets()).verify(seal, 30).faults == ["Entry 7 was changed."]


def test_pruning_keeps_the_chain_and_tells_how_far_it_went(database, audit):
    early, cutoff = seal_of(audit), time.time() - 2 * DAY
    audit.record("admin", "login", "ok")
    for _ in range(2):
        audit.prune(cutoff)
        assert [entry.action for entry in audit.entries()] == ["audit.prune", "login"]
    verdict = audit.verify(early, keep_days=2)
    assert (verdict.intact, verdict.entries, len(verdict.notes)) == (True, 2, 1)
    assert "would have kept them" in audit.verify(keep_days=30).notes[1]
    audit.prune(time.time())
    young, unsealed = audit.verify(early).faults
    assert ("less than a day old" in young, "has gone for its age" in unsealed) == (True, True)


def test_an_entry_from_when_the_clock_was_behind_takes_no_younger_one_with_it(audit, monkeypatch):
    with monkeypatch.context() as wrong:
        wrong.setattr(time, "time", lambda: 1000.0)
        audit.record("admin", "login", "ok")
    audit.prune(2000)
    assert len(audit.entries()) == 7
