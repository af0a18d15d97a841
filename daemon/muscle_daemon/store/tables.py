"""Declare the tables. A change needs a migration and a new `REVISION`, which a test enforces."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "0010"

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

project_state = Table(
    "project_state",
    metadata,
    Column("key", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("background", Boolean, nullable=False),
    # JSON, because a path need not be valid Unicode.
    Column("checkout", JSON, nullable=False),
    Column("params", JSON, nullable=False),
    Column("subject", Text, nullable=False),
    Column("model", Text),
    Column("created_at", Float, nullable=False, index=True),
    Column("started_at", Float),
    Column("finished_at", Float),
    Column("error", JSON(none_as_null=True)),
    # Last, so that listing jobs does not read through their results.
    Column("result", JSON(none_as_null=True)),
)

job_events = Table(
    "job_events",
    metadata,
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("sequence", Integer, primary_key=True),
    Column("event", JSON, nullable=False),
)

tasks = Table(
    "tasks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("stage", Text, nullable=False),
    Column("answered", Boolean, nullable=False),
    # Both hold code, so they are cleared once the job has run to its end.
    Column("answer", JSON(none_as_null=True)),
    Column("question", JSON(none_as_null=True)),
)

review_runs = Table(
    "review_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("created_at", Float, nullable=False, index=True),
    Column("checkout", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("tokens_used", Integer, nullable=False),
    Column("duration_seconds", Float, nullable=False),
    Column("summary", JSON, nullable=False),
    Column("scope", JSON, nullable=False),
    Column("coverage", JSON, nullable=False),
    Column("finding_ids", JSON, nullable=False),
)

# Triggers in the migrations keep `finding_counts`, `finding_versions` and the full-text index
# `finding_text` in step with this table. Rebuilding it in a migration drops them.
findings = Table(
    "findings",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, index=True, unique=True),
    Column("state", Text, nullable=False),
    Column("rank", Integer, nullable=False),
    Column("file", Text, nullable=False, index=True),
    Column("line", Integer, nullable=False),
    Column("rule_id", Text, index=True),
    Column("category", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("rule", Text),
    Column("dismissed_by", Text, index=True),
    Column("regressions", Integer, nullable=False),
    Column("present", Boolean, nullable=False),
    Column("last_seen_at", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("description", Text, nullable=False),
    Column("quote", Text, nullable=False),
    Column("reason", Text),
    # The fields that no query looks at.
    Column("details", JSON, nullable=False),
    Index("ix_findings_state", "state", "rank", "file", "line"),
)

finding_counts = Table(
    "finding_counts",
    metadata,
    Column("state", Text, primary_key=True),
    Column("total", Integer, nullable=False),
)

# Counts findings by the version of their file in which their state was decided.
finding_versions = Table(
    "finding_versions",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("file", "digest", "state")),
    Column("total", Integer, nullable=False),
    sqlite_with_rowid=False,
)

rules = Table(
    "rules",
    metadata,
    Column("id", Text, primary_key=True),
    Column("status", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("score", Integer, nullable=False),
    Column("publishable", Boolean, nullable=False, index=True),
    Column("kind", Text, index=True),
    Column("text", Text, nullable=False),
    Column("details", JSON, nullable=False),
    Index("ix_rules_status", "status", "folder", "score"),
)

verdicts = Table(
    "verdicts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("lesson", Text, nullable=False, index=True),
    Column("created_at", Text, nullable=False),
    Column("details", JSON, nullable=False),
)

lesson_queue = Table(
    "lesson_queue",
    metadata,
    Column("id", Text, primary_key=True),
    Column("state", Text, nullable=False, index=True),
    Column("created_at", Text, nullable=False),
    Column("details", JSON, nullable=False),
)

notes = Table(
    "notes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("category", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("content", Text, nullable=False),
    Column("scope", Text),
    Column("created_at", Text, nullable=False),
    Column("updated_at", Text, nullable=False),
    Column("shared", Text),
    # The note's shared file is not in the checkout that was last read.
    Column("absent", Boolean, nullable=False, server_default="0"),
    # The id of a deleted note is not given to another.
    sqlite_autoincrement=True,
)

lesson_uses = Table(
    "lesson_uses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("ref", Text, nullable=False, index=True),
    Column("outcome", Text, nullable=False),
)

specialists = Table(
    "specialists",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("rule_id", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("description", Text, nullable=False),
    Column("body", Text, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Text, nullable=False),
    Column("action", Text, nullable=False, index=True),
    Column("entity_type", Text, nullable=False),
    Column("entity_id", Text, nullable=False, index=True),
    Column("actor", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("details", JSON, nullable=False),
)

model_calls = Table(
    "model_calls",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("created_at", Float, nullable=False, index=True),
    # No foreign key: spend stays on record after its job is pruned.
    Column("job_id", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("provider", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    # Null when the server did not say, which is not the same as zero.
    Column("input_tokens", Integer),
    Column("cached_tokens", Integer),
    Column("output_tokens", Integer),
    Column("seconds", Float, nullable=False),
)

cache = Table(
    "cache",
    metadata,
    Column("key", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("created_at", Float, nullable=False, index=True),
    Column("value", JSON, nullable=False),
)


def _records(name: str, *indexed: str) -> Table:
    """Declare a table whose records are read and written with `rows.load` and `rows.save`."""
    return Table(
        name,
        metadata,
        Column("id", Text, primary_key=True),
        *(Column(column, Text, nullable=False, index=True) for column in ("created_at", *indexed)),
        Column("details", JSON, nullable=False),
    )


fixes = _records("fixes", "finding", "state", "job_id")
sessions = _records("sessions")
iterations = _records("iterations", "session_id")
remedies = _records("remedies")
escalations = _records("escalations", "state")
conversations = _records("conversations")
lanes = _records("lanes", "state")
directives = _records("directives", "state")
routes = _records("routes")
packs = _records("packs")
preflights = _records("preflights")
links = _records("links")
borrowed = _records("borrowed", "link_id", "state")
evaluations = _records("evaluations", "kind")
tunings = _records("tunings")
identities = _records("identities")
overlays = _records("overlays")

# Holds sums by day, so the table stays small however often they are added to.
tallies = Table(
    "tallies",
    metadata,
    Column("day", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    *(Column(name, Integer, nullable=False) for name in ("times", "before", "after")),
)

# These columns are kept out of `lanes`, because every hook reads that table.
lane_contents = Table(
    "lane_contents",
    metadata,
    Column("lane_id", Text, primary_key=True),
    Column("checkpoint", JSON, nullable=False),
    Column("manifest", LargeBinary),
)

lane_events = Table(
    "lane_events",
    metadata,
    Column("number", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("lane_id", "kind", "at", "summary")),
    Column("writer", Text),
    Column("details", JSON, nullable=False),
    Index("ix_lane_events_lane_id", "lane_id", "kind"),
)

# These tables hold what `optimize import` takes from hosts' transcripts. An id is a hash of the
# host's own id, or of a file's path. The importer sends rows in the order of these columns.
transcripts = Table(
    "transcripts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Float, nullable=False),
    Column("cursor", JSON, nullable=False),
)

host_responses = Table(
    "host_responses",
    metadata,
    Column("id", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("provider", "model")),
    Column("at", Float, nullable=False),
    Column("source", Integer, nullable=False),
    *(
        Column(f"{name}_tokens", Integer, nullable=False)
        for name in ("input", "cache_read", "cache_write", "output")
    ),
)

host_actions = Table(
    "host_actions",
    metadata,
    Column("id", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("provider", "session")),
    Column("at", Float, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("kind", "text", "tool", "outcome")),
    *(Column(name, Integer, nullable=False) for name in ("bytes", "position")),
)
