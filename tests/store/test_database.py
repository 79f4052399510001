import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from ferry.errors import FerryError
from ferry.settings.secrets import Secrets
from ferry.store.audit import Audit
from ferry.store.clock import DAY, Clock
from ferry.store.conversations import ConversationStore
from ferry.store.database import FORMAT_VERSION, Database
from ferry.store.disk import MB
from ferry.store.events import Noticed, TaskEnded, UserSaid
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
    audit = Audit(database, Secrets())
    assert audit.entries(user="ann", tool="mcp_*")[0].outcome == "ok"
    assert audit.verify().intact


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
        last = Journal(store.create("ann", status), store, Secrets()).append(TaskEnded(status=status))
    assert [conversation.title for conversation in store.untouched_since(last.at + 1)] == ["done"]


@pytest.mark.parametrize("emptied", ["", "CREATE TABLE other (one); DROP TABLE other"])
def test_an_emptied_file_does_not_start_as_a_new_site(tmp_path, emptied):
    execute(tmp_path / "db", emptied)
    with pytest.raises(FerryError, match=r"it is empty.*ferry restore"):
        Database(tmp_path / "db")


def test_arguments_that_were_stored_too_deep_can_be_read(tmp_path):
    database = Database(tmp_path / "db")
    store = ConversationStore(database)
    conversation = store.create("ann")
    deep = '{"a": ' * 220 + "1" + "}" * 220
    event = f'{{"type": "assistant", "seq": 1, "calls": [{{"id": "c", "tool": "t", "arguments": {deep}}}]}}'
    execute(
        tmp_path / "db",
        f"""INSERT INTO events VALUES ('{conversation.id}', 1, 'assistant', '{event}');
        INSERT INTO audit VALUES (1, 0, 'ann', 'call', 't', 'waiting', NULL, '{{"arguments": {deep}}}', NULL);""",
    )
    [reply], _ = store.events(conversation.id)
    assert "nested too deep" in reply.model_dump_json()
    assert "nested too deep" in Audit(database, Secrets()).entries(user="ann")[0].model_dump_json()


def traced(store, prompts):
    journal = Journal(store.create("ann"), store, Secrets())
    for prompt in prompts:
        journal.trace("prompt", {"sent": prompt})
        journal.trace("stderr", {"text": "in between"})
        journal.append(Noticed(text="step"))
    return journal.id


def sent(store, conversation):
    return [entry.detail["sent"] for entry in store.traces(conversation) if entry.kind == "prompt"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return ConversationStore(Database(tmp_path_factory.mktemp("store") / "db"))


@given(st.lists(st.text("ab表", max_size=6), max_size=5))
def test_each_prompt_comes_back_exactly(store, prompts):
    assert sent(store, traced(store, prompts)) == prompts


def test_traces_grow_with_the_events_and_pruning_leaves_the_rest_whole(tmp_path):
    store = ConversationStore(Database(tmp_path / "db"))
    steps = [f"result {number} " * 100 for number in range(100)]
    prompts = ["".join(steps[:count]) + "the tools" * 500 for count in range(100)]
    conversation = traced(store, prompts)
    with closing(sqlite3.connect(tmp_path / "db")) as connection:
        assert connection.execute("SELECT sum(length(detail)) FROM traces").fetchone()[0] < 2 * len(prompts[-1])
    assert store.prune_traces(store.traces(conversation)[100].at)
    assert sent(store, conversation) == prompts[50:]


@pytest.mark.parametrize("version", [None, 1])
def test_deleting_goes_in_batches_and_the_file_shrinks(tmp_path, version):
    if version:
        execute(tmp_path / "db", (Path(__file__).parent / f"formats/{version}.sql").read_text(encoding="utf-8"))
    store = ConversationStore(Database(tmp_path / "db"))
    journal = Journal(store.create("ann"), store, Secrets())
    for _ in range(100):
        journal.append(UserSaid(text="x" * 300_000))
    logs = []
    while store.delete_part(journal.id):
        logs.append((tmp_path / "db-wal").stat().st_size)
    while store.shrink():
        pass
    assert len(logs) >= 50 and max(logs) < 10 * MB
    assert (tmp_path / "db").stat().st_size + (tmp_path / "db-wal").stat().st_size < MB
    assert store.get(journal.id) is None


def test_a_leap_of_the_clock_is_believed_only_after_a_week_of_running(tmp_path):
    database, wall, running = Database(tmp_path / "db"), 1000 * DAY, 0

    def start():
        return Clock(database, lambda: wall, lambda: running)

    start().tick()
    wall += 2 * DAY
    assert start().tick() == wall
    right, wall = wall, wall + 3650 * DAY
    assert (start().tick(), "3,650 days ahead" in start().doubt()) == (right, True)
    wall = 0
    assert start().tick() == 0
    wall = right + DAY
    assert (start().tick(), start().doubt()) == (wall, None)

    right, wall = wall, wall + 60 * DAY
    for days, believed in ((4, False), (4, True)):
        clock = start()
        wall, running = wall + days * DAY, running + days * DAY
        assert clock.tick() == (wall if believed else right + days * DAY)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("mcp_browser__browser_type", {"ref": "e3", "element": "the second box", "text": "hunter2"}),
        ("mcp_web__browser_fill_form", {"fields": [{"name": "口令", "value": "hunter2"}]}),
        ("mcp_browser__browser_navigate", {"url": "https://ann:hunter2@wiki.corp.example/"}),
        ("sign_in", {"account": {"dbPassword": "hunter2"}}),
    ],
)
def test_a_password_stays_out_of_the_audit_log(tmp_path, tool, arguments):
    audit = Audit(Database(tmp_path / "db"), Secrets())
    audit.record("ann", "call", "ok", tool=tool, detail={"arguments": arguments | {"max_tokens": 5}})
    with closing(sqlite3.connect(tmp_path / "db")) as connection:
        [stored] = connection.execute("SELECT detail FROM audit").fetchone()
    assert "hunter2" not in stored and "[masked]" in stored and '"max_tokens": 5' in stored
