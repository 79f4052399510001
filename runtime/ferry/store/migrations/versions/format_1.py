"""Format 1."""

from alembic import op
from sqlalchemy import Boolean, Column, Float, ForeignKey, Index, Integer, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    versions = op.create_table(
        "format_versions",
        Column("version", Integer, nullable=False),
        Column("oldest_reader", Integer, nullable=False),
    )
    op.bulk_insert(versions, [{"version": 1, "oldest_reader": 1}])
    op.create_table(
        "users",
        Column("name", Text, primary_key=True),
        Column("admin", Boolean, nullable=False),
        Column("groups", Text, nullable=False),
        Column("password_hash", Text),
        Column("created", Float, nullable=False),
    )
    op.create_table(
        "tokens",
        Column("id", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("digest", Text, nullable=False, unique=True),
        Column("user", Text, ForeignKey("users.name", ondelete="CASCADE"), nullable=False, index=True),
        Column("label", Text, nullable=False),
        Column("created", Float, nullable=False),
        Column("expires", Float),
        Column("used", Float),
    )
    op.create_table(
        "conversations",
        Column("id", Text, primary_key=True),
        Column("user", Text, nullable=False),
        Column("title", Text, nullable=False),
        Column("status", Text, nullable=False, index=True),
        Column("created", Float, nullable=False),
        Column("updated", Float, nullable=False),
        Index("ix_conversations_user_updated", "user", "updated"),
    )
    op.create_table(
        "events",
        Column("conversation", Text, _conversation(), primary_key=True),
        Column("seq", Integer, primary_key=True),
        Column("type", Text, nullable=False),
        Column("data", Text, nullable=False),
    )
    op.create_table(
        "approvals",
        Column("id", Text, primary_key=True),
        Column("conversation", Text, _conversation(), nullable=False, index=True),
    )
    op.create_table(
        "traces",
        Column("id", Integer, primary_key=True),
        Column("conversation", Text, _conversation(), nullable=False, index=True),
        Column("at", Float, nullable=False, index=True),
        Column("kind", Text, nullable=False),
        Column("detail", Text, nullable=False),
    )
    op.create_table(
        "audit",
        Column("id", Integer, primary_key=True),
        Column("at", Float, nullable=False, index=True),
        Column("user", Text, nullable=False),
        Column("action", Text, nullable=False),
        Column("tool", Text),
        Column("outcome", Text, nullable=False),
        Column("conversation", Text),
        Column("detail", Text, nullable=False),
    )


def _conversation() -> ForeignKey:
    return ForeignKey("conversations.id", ondelete="CASCADE")
