"""The database's tables as they are today. `migrations/` holds the steps that lead here."""

from sqlalchemy import Boolean, Column, Float, ForeignKey, Index, Integer, MetaData, Table, Text, text

metadata = MetaData()

# One row. `oldest_reader` is the oldest format version whose code can use this database.
format_versions = Table(
    "format_versions",
    metadata,
    Column("version", Integer, nullable=False),
    Column("oldest_reader", Integer, nullable=False),
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("admin", Boolean, nullable=False),
    Column("groups", Text, nullable=False),  # A JSON array.
    Column("password_hash", Text),
    Column("created", Float, nullable=False),
    Column("source", Text, nullable=False, server_default="local"),
    *(Column(name, Text) for name in ("subject", "directory_name", "display_name", "found_with", "barred")),
    Column("confirmed", Float),
    Column("suspended", Boolean, nullable=False, server_default="0"),
)

# API keys, console sessions and one-time links.
tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("user", Text, ForeignKey("users.name", ondelete="CASCADE"), nullable=False, index=True),
    Column("label", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("expires", Float),
    Column("used", Float),
)

conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("created", Float, nullable=False),
    Column("updated", Float, nullable=False),
    Index("ix_conversations_user_updated", "user", "updated"),
)


def _conversation(*, primary_key: bool = False) -> Column[str]:
    key = ForeignKey("conversations.id", ondelete="CASCADE")
    return Column("conversation", Text, key, nullable=False, primary_key=primary_key, index=not primary_key)


events = Table(
    "events",
    metadata,
    _conversation(primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("type", Text, nullable=False),
    Column("data", Text, nullable=False),
)

# A task from before format 2 gets its row when it next runs.
tasks = Table(
    "tasks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("conversation", Text, ForeignKey("conversations.id", ondelete="CASCADE"), nullable=False),
    Column("event", Integer, nullable=False),  # The number of its request.
    Column("origin", Text, nullable=False),
    Column("allowance", Text, nullable=False),  # JSON.
    Column("resumable", Boolean, nullable=False),
    Column("restarts", Integer, nullable=False),
    Column("resumed_at", Integer, nullable=False),
    Column("owner", Text, index=True),
    Column("lease_until", Float, nullable=False),
    Index("ix_tasks_conversation_event", "conversation", "event", unique=True),
)

# The reply that is being written, which a killed service would otherwise take with it. It follows the event `after`.
drafts = Table(
    "drafts",
    metadata,
    _conversation(primary_key=True),
    Column("after", Integer, nullable=False),
    Column("text", Text, nullable=False),
)

ratings = Table(
    "ratings",
    metadata,
    _conversation(primary_key=True),
    Column("task", Integer, primary_key=True),
    Column("good", Boolean, nullable=False),
    Column("comment", Text, nullable=False),
    Column("question", Text, nullable=False),
    Column("answer", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("at", Float, nullable=False, index=True),
)

# Finds an approval's conversation. Its state is in the events.
approvals = Table("approvals", metadata, Column("id", Text, primary_key=True), _conversation())

traces = Table(
    "traces",
    metadata,
    Column("id", Integer, primary_key=True),
    _conversation(),
    Column("at", Float, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("detail", Text, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Float, nullable=False, index=True),
    Column("user", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("tool", Text),
    Column("outcome", Text, nullable=False),
    Column("conversation", Text),
    Column("detail", Text, nullable=False),
    Column("digest", Text),  # Null where a release before format 5 wrote it, until the next start.
)

# One row: the audit log's last entry.
audit_head = Table(
    "audit_head", metadata, Column("entry", Integer, nullable=False), Column("digest", Text, nullable=False)
)

# A day is the site's, as YYYY-MM-DD. The groups are the user's at the time of the request, as a JSON array.
model_usage = Table(
    "model_usage",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("day", "user", "groups", "model")),
    *(
        Column(name, Integer, nullable=False)
        for name in ("requests", "prompt_tokens", "completion_tokens", "cached_tokens", "failed", "estimated")
    ),
)

tool_usage = Table(
    "tool_usage",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("day", "user", "kind", "name")),
    *(Column(name, Integer, nullable=False) for name in ("uses", "failed")),
)

# A trigger deletes a user's rows with the user, also in a release that does not know this table.
file_versions = Table(
    "file_versions",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("digest", Text, index=True),  # Names the content. Null where no copy could be kept.
    Column("stamp", Text, nullable=False),  # From the file's status, to see a change without reading it.
    Column("made", Float, nullable=False),
    Column("replaced", Float),  # Null while it is the file's content.
    Column("executable", Boolean, nullable=False),
    Index("ix_file_versions_user_path", "user", "path"),
    Index("ix_file_versions_old", "user", "replaced", sqlite_where=text("replaced IS NOT NULL")),
)


def _user(*, primary_key: bool = False) -> Column[str]:
    key = ForeignKey("users.name", ondelete="CASCADE")
    return Column("user", Text, key, nullable=False, primary_key=primary_key, index=not primary_key)


memories = Table("memories", metadata, _user(primary_key=True), Column("text", Text, nullable=False))

site_passwords = Table(
    "site_passwords",
    metadata,
    _user(primary_key=True),
    Column("site", Text, primary_key=True),
    Column("username", Text, nullable=False),
    Column("sealed", Text, nullable=False),
    Column("saved", Float, nullable=False),
)

schedules = Table(
    "schedules", metadata, Column("id", Text, primary_key=True), _user(), Column("data", Text, nullable=False)
)

schedule_runs = Table(
    "schedule_runs",
    metadata,
    _conversation(primary_key=True),
    Column("schedule", Text, ForeignKey("schedules.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("due", Float, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("told", Integer, nullable=False),  # The number of the last `end` event that its owner was told of.
)

# Mail and webhooks that have not gone out yet.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    _conversation(),
    Column("channel", Text, nullable=False),
    Column("notice", Text, nullable=False),  # JSON.
    Column("attempts", Integer, nullable=False),
    Column("error", Text, nullable=False),
)

# One row, or none before the first start: the time that pruning believes, and for how long the clock has been ahead.
clock = Table("clock", metadata, Column("believed", Float, nullable=False), Column("doubted", Float, nullable=False))
