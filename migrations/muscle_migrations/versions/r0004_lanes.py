"""Lanes, their checkpoints and histories, and directives."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("lanes", "directives"):
        op.create_table(
            name,
            *(
                sa.Column(column, sa.Text, nullable=False)
                for column in ("id", "created_at", "state")
            ),
            sa.Column("details", sa.JSON, nullable=False),
            sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
        )
        for column in ("created_at", "state"):
            op.create_index(f"ix_{name}_{column}", name, [column])
    op.create_table(
        "lane_contents",
        sa.Column("lane_id", sa.Text, nullable=False),
        sa.Column("checkpoint", sa.JSON, nullable=False),
        sa.Column("manifest", sa.LargeBinary),
        sa.PrimaryKeyConstraint("lane_id", name="pk_lane_contents"),
    )
    op.create_table(
        "lane_events",
        sa.Column("number", sa.Integer, nullable=False),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("lane_id", "kind", "at", "summary")
        ),
        sa.Column("writer", sa.Text),
        sa.Column("details", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_lane_events"),
    )
    op.create_index("ix_lane_events_lane_id", "lane_events", ["lane_id", "kind"])
