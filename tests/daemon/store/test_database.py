import shutil
import subprocess
import sys

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import inspect

import muscle_migrations
from muscle_daemon.store import schema, tables
from muscle_daemon.store.engine import make_engine
from tests.support.project import BUG, MUSCLE

pytestmark = pytest.mark.cold


def test_the_migrations_build_the_declared_tables(project):
    with make_engine(str(project.database), "write").connect() as connection:
        context = MigrationContext.configure(connection)
        differences = compare_metadata(context, tables.metadata)
        assert [change for change in differences if "finding_text" not in str(change)] == []
        assert context.get_current_revision() == tables.REVISION
        pragmas = [
            connection.exec_driver_sql(f"PRAGMA {p}").scalar()
            for p in ("journal_mode", "foreign_keys")
        ]
        assert pragmas == ["wal", 1]


@pytest.mark.parametrize("fails", [False, True])
def test_a_migration_is_backed_up_and_is_all_or_nothing(project, tmp_path, monkeypatch, fails):
    project.write("a.py", BUG)
    project.review()
    project.stop()
    folder = shutil.copytree(muscle_migrations.__path__[0], tmp_path / "migrations")
    (folder / "versions/r9000.py").write_text(
        f"from alembic import op\nrevision = '9000'\ndown_revision = {tables.REVISION!r}\n"
        "def upgrade():\n"
        "    op.execute('CREATE TABLE added (a)')\n"
        "    with op.batch_alter_table('jobs', recreate='always'): pass\n"
        f"    assert {not fails}\n"
    )
    monkeypatch.setattr(muscle_migrations, "__file__", str(folder / "__init__.py"))
    monkeypatch.setattr(tables, "REVISION", "9000")
    if fails:
        with pytest.raises(AssertionError):
            schema.bring_up_to_date(str(project.database))
    else:
        schema.bring_up_to_date(str(project.database))
    assert bool(project.query("SELECT 1 FROM sqlite_master WHERE name = 'added'")) is not fails
    assert project.query("SELECT count(DISTINCT job_id) FROM job_events") == [(1,)]
    [backup] = project.root.glob(".muscle/backups/migration-*.db")
    assert backup.read_bytes().startswith(b"SQLite")


DAMAGE = {
    "garbage": ("DATABASE_CORRUPT", lambda p: p.database.write_bytes(b"not a database" * 500)),
    "truncated": (
        "DATABASE_CORRUPT",
        lambda p: p.database.write_bytes(p.database.read_bytes()[:9000]),
    ),
    "emptied": ("DATABASE_CORRUPT", lambda p: p.database.write_bytes(b"")),
    "newer": (
        "DATABASE_TOO_NEW",
        lambda p: p.query("UPDATE alembic_version SET version_num = '9999'"),
    ),
    "foreign": ("DATABASE_FOREIGN", lambda p: p.query("DROP TABLE alembic_version")),
}


@pytest.mark.long
@pytest.mark.parametrize("kind", DAMAGE)
def test_an_unusable_database_is_named_and_left_alone(project, kind):
    code, damage = DAMAGE[kind]
    damage(project)
    before = project.database.read_bytes()
    project.write("a.py", BUG)
    [line] = project.run("review", status=5).stderr.splitlines()
    assert str(project.database) in line and "--no-db" in line
    assert project.error("init", status=5)["code"] == code
    assert project.review("--no-db")["summary"]["high"] == 1
    checks = {check["key"]: check for check in project.json("doctor", status=1)["checks"]}
    assert checks["database"]["status"] == "fail" and checks["database"]["hint"]
    assert project.database.read_bytes() == before


def test_the_advice_for_a_damaged_database_works(project):
    project.database.write_bytes(b"not a database" * 500)
    project.run("status", status=5)
    assert project.json("settings", "show")["settings"]
    project.database.rename(project.database.with_suffix(".bad"))
    assert project.json("init")["created"]
    assert project.json("status")["initialized"]


def test_a_database_that_git_tracks_is_not_adopted(project, make_project):
    project.git("add", "--force", ".muscle/project_memory.db")
    project.commit({"a.py": BUG})
    clone = make_project("clone", git=False, init=False)
    clone.git("clone", "-q", project.root, ".")
    assert clone.review()["stored"] is False
    assert clone.error("init", status=4)["code"] == "TRACKED_STATE"
    assert clone.git("status", "--porcelain", "--ignored") == ""


def on_a_small_disk(project, script):
    """Run a shell script with the project's state on a file system of its own."""
    setup = "cp -r .muscle ../kept; mount -t tmpfs -o size=1m none .muscle; cp -r ../kept/. .muscle"
    command = ["unshare", "-Urm", "sh", "-c"]
    if sys.platform != "linux" or subprocess.run([*command, "mount -t tmpfs none /mnt"]).returncode:
        pytest.skip("needs a mount namespace")
    # As the namespace's root, muscle would otherwise use the real root's runtime folder.
    setup += "; mkdir -p ../run /tmp/muscle-0; mount --bind ../run /tmp/muscle-0"
    script = f'{setup}; m() {{ "{MUSCLE}" "$@"; echo "exit $?"; }}; {script}; m daemon stop'
    done = subprocess.run(
        [*command, script], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.long
@pytest.mark.parametrize("running", ["true", "m daemon start"])
def test_a_full_disk(project, running):
    project.write("a.py", BUG)
    script = (
        f"{running} >/dev/null; cat /dev/zero >.muscle/fill 2>/dev/null; m review; m review --no-db"
    )
    done = on_a_small_disk(project, script + "; rm .muscle/fill; m daemon start; m review")
    assert "space" in done.stderr or "full" in done.stderr
    assert [line for line in done.stdout.splitlines() if line.startswith("exit")][:4] == [
        "exit 5",
        *["exit 0"] * 3,
    ]


def test_a_read_only_disk(project):
    project.write("a.py", BUG)
    script = "mount -o remount,bind,ro .muscle; m review; m settings set review.severity high"
    done = on_a_small_disk(project, script + "; m review --no-db")
    assert done.stderr.count("writable") == 2 and len(done.stderr.splitlines()) == 2
    assert done.stdout.startswith("exit 5\nexit 2\nHIGH")


def test_findings_are_delivered_even_if_they_cannot_be_stored(project):
    project.write("a.py", BUG)
    project.query("DROP TABLE review_runs")
    report = project.review(status=3)
    assert report["issues"] and not report["stored"] and "not stored" in report["warnings"][0]


def test_a_database_of_the_first_format_opens_whole(project):
    project.write("a.py", BUG)
    finding = project.review()["issues"][0]["id"]
    project.stop()
    (first := project.home / "first.db").touch()
    config = Config()
    config.set_main_option("script_location", muscle_migrations.__path__[0])
    with make_engine(str(first), "migrate").begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        names = set(inspect(connection).get_table_names())
    project.undo_the_tenth_migration()
    for later in tables.metadata.tables.keys() - names:
        project.query(f"DROP TABLE IF EXISTS {later}")
    project.query("UPDATE alembic_version SET version_num = '0001'")
    assert project.json("fixes", "list")["fixes"] == []
    assert project.json("findings", "show", finding)["state"] == "open"
    assert project.query("SELECT * FROM alembic_version") == [(tables.REVISION,)]
