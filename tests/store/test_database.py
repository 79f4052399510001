import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from ferry.errors import FerryError
from ferry.settings.secrets import Secrets
from ferry.store.audit import Audit
from ferry.store.conversations import ConversationStore
from ferry.store.database import FORMAT_VERSION, Database
from ferry.store.events import TaskEnded, UserSaid
from ferry.store.journal import Journal
from ferry.store.schema import metadata


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_the_migrations_lead_to_the_schema(tmp_path):
    with Database(tmp_path / "db").read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_database_of_each_released_format_opens_whole(tmp_path, version):
    execute(tmp_path / "db", (Path(__file__).parent / f"formats/{version}.sql").read_text(encoding="utf-8"))
    database = Database(tmp_path / "db")
    store = ConversationStore(database)
    [conversation] = store.of_user("ann", "报表")
    events, last = store.events(conversation.id)
    assert len(events) == last
    assert {event.type for event in events} >= {"user", "skill", "offer", "approval", "decision", "result", "end"}
    assert store.traces(conversation.id)[0].kind == "prompt"
    assert Audit(database, Secrets()).entries(user="ann", tool="mcp_*")[0].outcome == "ok"


def test_the_release_before_uses_what_a_later_one_added_to(tmp_path):
    store = ConversationStore(Database(tmp_path / "db"))
    conversation = store.create("ann")
    Journal(conversation, store, Secrets()).append(UserSaid(text="hello"))
    execute(
        tmp_path / "db",
        f"""UPDATE format_versions SET version = version + 1; UPDATE alembic_version SET version_num = 'unknown';
        ALTER TABLE conversations ADD COLUMN pinned BOOLEAN;
        INSERT INTO events VALUES ('{conversation.id}', 2, 'later', '{{"type": "later"}}');""",
    )
    journal = Journal(conversation, ConversationStore(Database(tmp_path / "db")), Secrets())
    journal.append(TaskEnded(status="done"))
    assert [(event.seq, event.type) for event in journal.events] == [(1, "user"), (3, "end")]


def test_a_format_that_is_too_new_says_what_to_do(tmp_path):
    Database(tmp_path / "db").close()
    execute(tmp_path / "db", "UPDATE format_versions SET version = 99, oldest_reader = 98")
    with pytest.raises(FerryError, match=r"format 99.*Upgrade"):
        Database(tmp_path / "db")


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "db").write_text("not a database" * 100)
    with pytest.raises(FerryError, match="ferry restore"):
        Database(tmp_path / "db")


def test_search_takes_wildcards_as_text_and_keeps_to_the_user(tmp_path):
    store = ConversationStore(Database(tmp_path / "db"))
    for user, text in [("ann", "up 5% today"), ("ann", "up 50 today"), ("bob", "up 5% too")]:
        Journal(store.create(user, user), store, Secrets()).append(UserSaid(text=text))
    assert len(store.of_user("ann", "UP 5%")) == 1


def test_retention_spares_what_waits(tmp_path):
    store = ConversationStore(Database(tmp_path / "db"))
    for status in ("done", "waiting"):
        journal = Journal(store.create("ann", status), store, Secrets())
        journal.trace("prompt", {})
        last = journal.append(TaskEnded(status=status))
    store.prune(0, last.at + 1)
    assert (len(store.of_user("ann")), store.traces(journal.id)) == (2, [])
    store.prune(last.at + 1, 0)
    assert [conversation.title for conversation in store.of_user("ann")] == ["waiting"]
