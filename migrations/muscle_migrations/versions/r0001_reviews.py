"""Jobs, reviews, the project's memory, model usage and the cache."""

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
        | {"summary": sa.JSON, "scope": sa.JSON, "coverage": sa.JSON, "finding_ids": sa.JSON},
        indexed=["created_at"],
    )
    _ledger()
    _lessons()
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


def _ledger() -> None:
    _table(
        "findings",
        ["number"],
        {"number": sa.Integer, "id": sa.Text, "state": sa.Text, "rank": sa.Integer}
        | {"file": sa.Text, "line": sa.Integer}
        | dict.fromkeys(["rule_id?", "category", "source", "rule?", "dismissed_by?"], sa.Text)
        | {"regressions": sa.Integer, "present": sa.Boolean}
        | dict.fromkeys(["last_seen_at", "title", "description", "quote", "reason?"], sa.Text)
        | {"details": sa.JSON},
        indexed=["file", "rule_id", "dismissed_by"],
    )
    op.create_index("ix_findings_id", "findings", ["id"], unique=True)
    op.create_index("ix_findings_state", "findings", ["state", "rank", "file", "line"])
    _table("finding_counts", ["state"], {"state": sa.Text, "total": sa.Integer})
    for state in ("open", "regressed", "lead", "fixed", "dismissed"):
        op.execute(sa.text("INSERT INTO finding_counts VALUES (:state, 0)").bindparams(state=state))
    _mirror(
        "count",
        ["state"],
        add="UPDATE finding_counts SET total = total + 1 WHERE state = new.state",
        remove="UPDATE finding_counts SET total = total - 1 WHERE state = old.state",
    )
    # Without FTS5, searches read the table itself.
    if op.get_bind().scalar(sa.text("SELECT sqlite_compileoption_used('ENABLE_FTS5')")):
        op.execute(
            "CREATE VIRTUAL TABLE finding_text USING fts5(title, description, quote, file, reason, "
            "content='findings', content_rowid='number', tokenize='porter unicode61')"
        )
        _mirror(
            "text",
            ["title", "description", "quote", "file", "reason"],
            add="INSERT INTO finding_text(rowid, title, description, quote, file, reason) "
            "VALUES (new.number, new.title, new.description, new.quote, new.file, new.reason)",
            remove="INSERT INTO finding_text(finding_text, rowid, title, description, quote, file, "
            "reason) VALUES ('delete', old.number, old.title, old.description, old.quote, "
            "old.file, old.reason)",
        )


def _mirror(name: str, columns: list[str], add: str, remove: str) -> None:
    changed = " OR ".join(f"old.{column} IS NOT new.{column}" for column in columns)
    trigger = f"CREATE TRIGGER findings_{name}"
    op.execute(f"{trigger}_insert AFTER INSERT ON findings BEGIN {add}; END")
    op.execute(f"{trigger}_delete AFTER DELETE ON findings BEGIN {remove}; END")
    op.execute(
        f"{trigger}_update AFTER UPDATE ON findings WHEN {changed} BEGIN {remove}; {add}; END"
    )


def _lessons() -> None:
    _table(
        "rules",
        ["id"],
        {"id": sa.Text, "status": sa.Text, "folder": sa.Text, "score": sa.Integer}
        | {"publishable": sa.Boolean, "kind?": sa.Text, "text": sa.Text, "details": sa.JSON},
        indexed=["publishable", "kind"],
    )
    op.create_index("ix_rules_status", "rules", ["status", "folder", "score"])
    words = ["category", "title", "content", "scope?", "created_at", "updated_at"]
    _table("notes", ["id"], {"id": sa.Integer} | dict.fromkeys(words, sa.Text), autoincrement=True)
    _table(
        "lesson_uses",
        ["id"],
        {"id": sa.Integer} | dict.fromkeys(["run_id", "kind", "ref", "outcome"], sa.Text),
        indexed=["ref"],
    )
    words = ["name", "kind", "rule_id", "status", "description", "body"]
    _table("specialists", ["name"], dict.fromkeys(words, sa.Text))
    words = ["at", "action", "entity_type", "entity_id", "actor", "summary"]
    _table(
        "audit",
        ["id"],
        {"id": sa.Integer} | dict.fromkeys(words, sa.Text) | {"details": sa.JSON},
        indexed=["action", "entity_id"],
    )


def _table(
    name: str,
    key: list[str],
    columns: dict[str, Any],
    parents: dict[str, str] | None = None,
    indexed: list[str] | None = None,
    autoincrement: bool = False,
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
        sqlite_autoincrement=autoincrement,
    )
    for column in indexed or []:
        op.create_index(f"ix_{name}_{column}", name, [column])
