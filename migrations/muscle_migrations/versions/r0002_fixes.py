"""Fixes, generation sessions, their remedies, and work that was given up on."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _records("fixes", "finding", "state", "job_id")
    _records("sessions")
    _records("iterations", "session_id")
    _records("remedies")
    _records("escalations", "state")


def _records(name: str, *indexed: str) -> None:
    op.create_table(
        name,
        *(sa.Column(column, sa.Text, nullable=False) for column in ("id", "created_at", *indexed)),
        sa.Column("details", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
    )
    for column in ("created_at", *indexed):
        op.create_index(f"ix_{name}_{column}", name, [column])
