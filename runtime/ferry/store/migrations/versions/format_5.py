"""Format 5: users from the company's directory, users who are shut out, totals of use, and the audit log's digests."""

from alembic import op
from sqlalchemy import Boolean, Column, Float, Integer, Text

revision = "5"
down_revision = "4"


def _totals(table: str, keys: str, figures: str) -> None:
    op.create_table(
        table,
        *(Column(name, Text, primary_key=True) for name in keys.split()),
        *(Column(name, Integer, nullable=False) for name in figures.split()),
    )


def upgrade() -> None:
    tokens = "prompt_tokens completion_tokens cached_tokens"
    _totals("model_usage", "day user groups model", f"requests {tokens} failed estimated")
    _totals("tool_usage", "day user kind name", "uses failed")
    op.add_column("audit", Column("digest", Text))
    op.create_table("audit_head", Column("entry", Integer, nullable=False), Column("digest", Text, nullable=False))
    op.execute("INSERT INTO audit_head VALUES (0, '')")
    op.add_column("users", Column("source", Text, nullable=False, server_default="local"))
    for name in ("subject", "directory_name", "display_name", "found_with", "barred"):
        op.add_column("users", Column(name, Text))
    op.add_column("users", Column("confirmed", Float))
    op.add_column("users", Column("suspended", Boolean, nullable=False, server_default="0"))
    op.execute("UPDATE format_versions SET version = 5")
