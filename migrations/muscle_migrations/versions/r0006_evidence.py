"""Borrowed lessons, evaluations, tunings, model identities and packs, and sums by day."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_INDEXED = {
    "links": (),
    "borrowed": ("link_id", "state"),
    "evaluations": ("kind",),
    "tunings": (),
    "identities": (),
    "overlays": (),
}


def upgrade() -> None:
    for name, indexed in _INDEXED.items():
        op.create_table(
            name,
            *(
                sa.Column(column, sa.Text, nullable=False)
                for column in ("id", "created_at", *indexed)
            ),
            sa.Column("details", sa.JSON, nullable=False),
            sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
        )
        for column in ("created_at", *indexed):
            op.create_index(f"ix_{name}_{column}", name, [column])
    op.create_table(
        "tallies",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("day", "kind", "subject")),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("times", "before", "after")),
        sa.PrimaryKeyConstraint("day", "kind", "subject", name="pk_tallies"),
    )
