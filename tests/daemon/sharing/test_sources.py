"""The project that lends: it is only read, and anything may happen to it."""

import contextlib
import shutil
import sqlite3

import pytest

from tests.daemon.sharing.lending import RULE, borrow, call, states, teach_a_check
from tests.support.project import tree

LATER = "Round money to whole cents"


def test_attach_follows_and_a_snapshot_does_not(project, lender, make_project):
    copier = make_project("copier")
    first = lender.json("rules", "add", RULE)
    borrow(project, lender, "--mode", "attach")
    assert [borrow(each, lender)["mode"] for each in (project, copier)] == ["attach", "snapshot"]
    lender.run("rules", "add", LATER)
    lender.run("rules", "archive", first["id"])
    assert project.json("memory", "linked")["links"][0]["behind"]
    project.review("--no-db")
    assert states(project) == {RULE: "provisional"}
    for each in (project, copier):
        assert each.review()["warnings"] == []
    assert states(project) == {RULE: "withdrawn", LATER: "provisional"}
    assert states(copier) == {RULE: "provisional"}
    lender.run("rules", "confirm", first["id"])
    project.review()
    assert states(project)[RULE] == "provisional"


def test_the_source_is_only_read(project, lender):
    teach_a_check(lender)
    lender.stop()
    before = tree(lender.root)
    assert borrow(project, lender, "--mode", "attach")["imported"] == 1
    project.review()
    project.run("memory", "refresh-catalog", "--project", lender.root)
    assert tree(lender.root) == before


@contextlib.contextmanager
def harmed(lender, how):
    if how == "PROJECT_NOT_FOUND":
        shutil.rmtree(lender.root)
    elif how == "SOURCE_TOO_NEW":
        lender.query("UPDATE alembic_version SET version_num = '9999'")
    elif how == "SOURCE_CORRUPT":
        lender.database.write_bytes(b"rubbish" * 1000)
    elif how == "TRACKED_STATE":
        lender.git("add", "-f", lender.database)
    elif how == "SOURCE_BUSY":
        with contextlib.closing(sqlite3.connect(lender.database)) as holder:
            holder.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE;")
            yield
        return
    yield


@pytest.mark.long
@pytest.mark.parametrize(
    "how", ["PROJECT_NOT_FOUND", "SOURCE_TOO_NEW", "SOURCE_CORRUPT", "TRACKED_STATE", "SOURCE_BUSY"]
)
def test_lessons_outlast_a_source_that_cannot_be_read(project, lender, how):
    teach_a_check(lender)
    lender.stop()
    project.commit({"one.py": call("one")})
    borrow(project, lender, "--mode", "attach")
    with harmed(lender, how):
        report = project.review()
        assert len(report["leads"]) == 1 and "was not read" in report["warnings"][0]
        assert project.json("memory", "linked")["links"][0]["problem"]
        status = 4 if how == "TRACKED_STATE" else 2
        assert borrow(project, lender, status=status)["error"]["code"] == how
    assert project.json("memory", "unlink", "--project", lender.root)["withdrawn"] == 1


def test_a_moved_source_keeps_its_link_and_a_stranger_in_its_place_is_not_followed(
    project, lender, make_project
):
    lender.run("rules", "add", RULE)
    lender.stop()
    borrow(project, lender, "--mode", "attach")
    moved = lender.root.rename(lender.root.with_name("moved"))
    stranger = make_project(lender.root.name)
    stranger.run("rules", "add", LATER)
    assert "another project's memory" in project.review()["warnings"][0]
    assert states(project) == {RULE: "provisional"}
    stranger.stop()
    shutil.rmtree(stranger.root)
    again = project.json("memory", "import-project", "--project", moved, "--mode", "attach")
    assert (again["imported"], again["known"]) == (0, 1)
    assert [k["project_path"] for k in project.json("memory", "linked")["links"]] == [str(moved)]


def test_an_older_format_and_unknown_fields_are_read_and_not_migrated(project, lender):
    lender.run("rules", "add", RULE)
    lender.stop()
    lender.query("UPDATE alembic_version SET version_num = '0005'")
    lender.query("DROP TABLE borrowed")
    lender.query("UPDATE rules SET details = json_set(details, '$.novel', 1)")
    assert borrow(project, lender)["imported"] == 1
    assert lender.query("SELECT * FROM alembic_version") == [("0005",)]


def test_a_check_that_cannot_run_is_left_out(project, lender):
    teach_a_check(lender)
    lender.query("UPDATE rules SET details = json_set(details, '$.check.rule.kind', 'no_such')")
    assert borrow(project, lender)["left_out"] == {"malformed": 1}


def test_sources_that_are_none(project, make_project):
    bare = make_project("bare", init=False)
    assert borrow(project, project, status=2)["error"]["code"] == "INVALID_PARAMS"
    assert borrow(project, bare, status=2)["error"]["code"] == "SOURCE_NOT_INITIALISED"
    assert borrow(bare, project, status=2)["error"]["code"] == "NOT_INITIALISED"
