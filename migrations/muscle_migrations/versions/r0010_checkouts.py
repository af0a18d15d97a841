"""Count findings by the version of their file, and let a note stand for a shared file."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def _key(row: str) -> str:
    digest = f"coalesce(json_extract({row}.details, '$.seen.digest'), '')"
    return f"{row}.file, {digest}, {row}.state"


def upgrade() -> None:
    op.add_column("notes", sa.Column("shared", sa.Text))
    op.add_column("notes", sa.Column("absent", sa.Boolean, nullable=False, server_default="0"))
    op.create_table(
        "finding_versions",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("file", "digest", "state")),
        sa.Column("total", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("file", "digest", "state", name="pk_finding_versions"),
        sqlite_with_rowid=False,
    )
    op.execute(
        f"INSERT INTO finding_versions SELECT {_key('findings')}, count(*) "
        "FROM findings GROUP BY 1, 2, 3"
    )
    op.execute("INSERT INTO finding_counts VALUES ('absent', 0)")
    add = (
        f"INSERT INTO finding_versions VALUES ({_key('new')}, 1) "
        "ON CONFLICT (file, digest, state) DO UPDATE SET total = total + 1"
    )
    old = f"(file, digest, state) = ({_key('old')})"
    remove = (
        f"UPDATE finding_versions SET total = total - 1 WHERE {old}; "
        f"DELETE FROM finding_versions WHERE {old} AND total = 0"
    )
    trigger = "CREATE TRIGGER findings_versions"
    op.execute(f"{trigger}_insert AFTER INSERT ON findings BEGIN {add}; END")
    op.execute(f"{trigger}_delete AFTER DELETE ON findings BEGIN {remove}; END")
    op.execute(
        f"{trigger}_update AFTER UPDATE ON findings WHEN ({_key('old')}) != ({_key('new')}) "
        f"BEGIN {remove}; {add}; END"
    )
