"""Verdicts and the queue of fixes to learn from. Checks that nobody confirmed give leads again."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_UNCONFIRMED = """
    SELECT id FROM rules
    WHERE json_extract(details, '$.check.edit') IS NOT NULL
    AND NOT coalesce(json_extract(details, '$.confirmed'), 0)
"""


def upgrade() -> None:
    for table, indexed in (("verdicts", "lesson"), ("lesson_queue", "state")):
        op.create_table(
            table,
            sa.Column("id", sa.Text, nullable=False),
            sa.Column(indexed, sa.Text, nullable=False),
            sa.Column("created_at", sa.Text, nullable=False),
            sa.Column("details", sa.JSON, nullable=False),
            sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
        )
        op.create_index(f"ix_{table}_{indexed}", table, [indexed])
    op.execute(f"""
        UPDATE findings
        SET state = 'lead', details = json_set(details, '$.auto_fixable', json('false'))
        WHERE state = 'open' AND source = 'learned' AND rule_id IN ({_UNCONFIRMED})
        AND NOT coalesce(json_extract(details, '$.confirmed'), 0)
        AND NOT (
            coalesce(json_extract(details, '$.returned'), 0)
            AND json_extract(details, '$.learned_from.commit') IS NOT NULL
        )
    """)
