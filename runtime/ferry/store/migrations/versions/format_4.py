"""Format 4: the reply that is being written, and users' ratings of answers."""

from alembic import op
from sqlalchemy import Boolean, Column, Float, ForeignKey, Integer, Text

revision = "4"
down_revision = "3"


def _conversation() -> Column[str]:
    return Column("conversation", Text, ForeignKey("conversations.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "drafts", _conversation(), Column("after", Integer, nullable=False), Column("text", Text, nullable=False)
    )
    op.create_table(
        "ratings",
        _conversation(),
        Column("task", Integer, primary_key=True),
        Column("good", Boolean, nullable=False),
        Column("comment", Text, nullable=False),
        Column("question", Text, nullable=False),
        Column("answer", Text, nullable=False),
        Column("model", Text, nullable=False),
        Column("at", Float, nullable=False, index=True),
    )
    op.execute("UPDATE format_versions SET version = 4")
