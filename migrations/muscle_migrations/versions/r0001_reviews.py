"""Jobs, reviews, findings, model usage and the cache."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _table("project_state", ["key"], {"key": sa.Text, "value": sa.JSON})
    _table(
        "jobs",
        ["id"],
        {"id": sa.Text, "kind": sa.Text, "state": sa.Text, "background": sa.Boolean}
        | {"checkout": sa.JSON, "params": sa.JSON, "subject": sa.Text, "model?": sa.Text}
        | {"created_at": sa.Float, "started_at?": sa.Float, "finished_at?": sa.Float}
        | {"error?": sa.JSON, "result?": sa.JSON},
        indexed=["state", "created_at"],
    )
    _table(
        "job_events",
        ["job_id", "sequence"],
        {"job_id": sa.Text, "sequence": sa.Integer, "event": sa.JSON},
        parents={"job_id": "jobs.id"},
    )
    _table(
        "review_runs",
        ["id"],
        {"id": sa.Text, "created_at": sa.Float, "checkout": sa.Text, "target": sa.Text}
        | {"status": sa.Text, "tokens_used": sa.Integer, "duration_seconds": sa.Float}
        | {"summary": sa.JSON, "scope": sa.JSON, "coverage": sa.JSON},
        indexed=["created_at"],
    )
    _table(
        "findings",
        ["id"],
        {"id": sa.Text, "file": sa.Text, "line": sa.Integer, "end_line": sa.Integer}
        | dict.fromkeys(["severity", "category", "title", "description", "quote"], sa.Text)
        | {"source": sa.Text, "rule?": sa.Text, "suggestion?": sa.Text, "fix?": sa.JSON}
        | {"first_seen_at": sa.Float, "last_seen_at": sa.Float},
        indexed=["file"],
    )
    _table(
        "run_findings",
        ["run_id", "finding_id"],
        {"run_id": sa.Text, "finding_id": sa.Text, "line": sa.Integer},
        parents={"run_id": "review_runs.id", "finding_id": "findings.id"},
        indexed=["finding_id"],
    )
    _table(
        "model_calls",
        ["id"],
        {"id": sa.Integer, "created_at": sa.Float}
        | dict.fromkeys(["job_id", "stage", "provider", "model", "outcome"], sa.Text)
        | dict.fromkeys(["input_tokens?", "cached_tokens?", "output_tokens?"], sa.Integer)
        | {"seconds": sa.Float},
        indexed=["created_at"],
    )
    _table(
        "cache",
        ["key"],
        {"key": sa.Text, "kind": sa.Text, "created_at": sa.Float, "value": sa.JSON},
        indexed=["created_at"],
    )


def _table(
    name: str,
    key: list[str],
    columns: dict[str, Any],
    parents: dict[str, str] | None = None,
    indexed: list[str] | None = None,
) -> None:
    """A column whose name ends in `?` may be null."""
    op.create_table(
        name,
        *(sa.Column(c.rstrip("?"), kind, nullable=c.endswith("?")) for c, kind in columns.items()),
        sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"),
        *(
            sa.ForeignKeyConstraint([column], [parent], f"fk_{name}_{column}", ondelete="CASCADE")
            for column, parent in (parents or {}).items()
        ),
    )
    for column in indexed or []:
        op.create_index(f"ix_{name}_{column}", name, [column])
