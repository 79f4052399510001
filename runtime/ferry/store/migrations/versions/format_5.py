"""Format 5: users who come from the company's directory, and users who are shut out."""

from alembic import op
from sqlalchemy import Boolean, Column, Float, Text

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("users", Column("source", Text, nullable=False, server_default="local"))
    for name in ("subject", "directory_name", "display_name", "found_with", "barred"):
        op.add_column("users", Column(name, Text))
    op.add_column("users", Column("confirmed", Float))
    op.add_column("users", Column("suspended", Boolean, nullable=False, server_default="0"))
    op.execute("UPDATE format_versions SET version = 5")
