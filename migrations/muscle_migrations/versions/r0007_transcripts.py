"""What is imported from hosts' transcripts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_TABLES: dict[str, dict[str, Any]] = {
    "transcripts": {"at": sa.Float, "cursor": sa.JSON},
    "host_responses": {
        "provider": sa.Text,
        "model": sa.Text,
        "at": sa.Float,
        "source": sa.Integer,
        "input_tokens": sa.Integer,
        "cache_read_tokens": sa.Integer,
        "cache_write_tokens": sa.Integer,
        "output_tokens": sa.Integer,
    },
    "host_actions": {
        "provider": sa.Text,
        "session": sa.Text,
        "at": sa.Float,
        "kind": sa.Text,
        "text": sa.Text,
        "tool": sa.Text,
        "outcome": sa.Text,
        "bytes": sa.Integer,
        "position": sa.Integer,
    },
}


def upgrade() -> None:
    for name, columns in _TABLES.items():
        op.create_table(
            name,
            sa.Column("id", sa.Integer, nullable=False),
            *(sa.Column(column, kind, nullable=False) for column, kind in columns.items()),
            sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
        )
