"""What was released keeps working. The folders beside this file are never edited."""

import contextlib
import json
import shutil
import sqlite3
import sys
from importlib import import_module
from pathlib import Path

import pytest

from muscle_daemon._moved import MOVED
from muscle_daemon.store import schema
from tests.released import interface, python_api, stored
from tests.support.project import BUG, places

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/catalog.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def test_there_is_a_release():
    assert RELEASES


@each_release
def test_every_flag_method_key_and_setting_is_still_there(release):
    released = json.loads((release / "catalog.json").read_text())
    assert interface.broken(released, interface.described()) == []


def test_a_break_is_noticed_and_an_addition_is_none():
    old = {"a": ["-x", "requires y"], "b": []}
    assert interface.broken(old, {"a": ["-x", "-z"], "b": [], "c": ["requires z"]}) == []
    assert interface.broken(old, {"a": ["requires z"]}) == [
        "a has lost -x",
        "a now requires z",
        "b is gone",
    ]


@each_release
def test_migrating_its_database_keeps_every_row(release, project):
    stored.restore(project, release / stored.DATABASE)
    schema.bring_up_to_date(str(project.database))
    uri = f"file:{release / stored.DATABASE}?immutable=1"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as old:
        listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'"
        for (name,) in old.execute(listed + " AND name NOT LIKE 'finding_text%'").fetchall():
            rows = old.execute(f"SELECT * FROM {name}")
            columns = ", ".join(f'"{column[0]}"' for column in rows.description)
            assert set(rows) <= set(project.query(f"SELECT {columns} FROM {name}")), name
    assert project.query("PRAGMA integrity_check") == [("ok",)]


def answers_of(release):
    text = (release / "answers.json").read_text()
    # 0.1.0 exported Lanes with two lines that MUSE refuses.
    refused = r"subject_projects:\n  - shop\nplatform: null"
    return json.loads(text.replace(refused, r"subject_projects: []\nplatform: \"claude\""))


@each_release
def test_its_database_reads_as_it_did_and_can_be_worked_on(release, project):
    stored.restore(project, release / stored.DATABASE)
    with project.client() as client:
        for method, params, then in answers_of(release):
            now = client.call(method, **params)
            # An export's last line carries the scope, which 0.1.0 lost.
            if method == "lane.export" and release.name == "0.1.0":
                now["markdown"], extras = now["markdown"].split("<!-- muscle: ")
                assert json.dumps(client.call("lane.show", **params)["scopes"]) in extras
            assert stored.narrowed(now, then) == then, (method, params)
        assert client.call("findings.list", state="all", search="inverted")["findings"]
    assert project.json("lane", "resume", "qa", "B", "--claim")["directives"]
    project.write("b0.py", "def total(prices):\n    return sum(prcies)\n")
    assert [finding["state"] for finding in project.review()["issues"]] == ["regressed"]


@pytest.mark.parametrize(
    "release", [r for r in RELEASES if r.name != "0.1.0"], ids=lambda r: r.name
)
def test_the_files_that_a_team_committed_still_count(release, project):
    shutil.copytree(release / stored.SHARED, project.root / ".muscle", dirs_exist_ok=True)
    project.configure("team: {enabled: true}")
    project.commit({"b.py": BUG, "c.py": "client = None\nclient.fetch_page('/')\n"})
    report = project.review()
    assert (places(report), report["warnings"]) == ([("c.py", 2)], [])
    assert report["coverage"]["dismissed"] == 1
    assert "Prices are whole cents." in [r["text"] for r in project.json("rules", "list")["rules"]]
    assert [note["title"] for note in project.json("notes", "list")["notes"]] == ["Ports"]
    assert project.json("lane", "show", "build", "A")["scopes"] == ["src/**"]


@each_release
def test_every_schema_keeps_its_name(release):
    released = json.loads((release / "schemas.json").read_text())
    assert interface.broken(released, interface.schemas()) == []


@each_release
def test_every_python_name_resolves_and_takes_its_arguments(release):
    assert python_api.broken(json.loads((release / "python.json").read_text())) == []


@pytest.mark.parametrize(
    ("name", "arguments", "problem"),
    [
        ("dumps", None, "is gone"),
        ("MuscleError.retry", None, "is gone"),
        ("MuscleError", "message code hint= exit_code=", "now takes"),
        ("MuscleError", "code message= hint=", "now takes"),
        ("MuscleError", "code message :urgent=", "now takes"),
        ("MuscleError", "code message hint", None),
    ],
)
def test_a_python_break_is_noticed_and_a_new_option_is_none(name, arguments, problem):
    found = python_api.broken({"muscle_client": {name: arguments}})
    assert problem in found[0] if problem else not found


def test_a_module_that_has_moved_imports_by_its_old_name():
    from muscle_daemon.workflows import fixing
    from muscle_daemon.workflows.repairs.fixing import Order

    assert fixing.Order is Order
    for old, new in MOVED.items():
        assert import_module(f"muscle_daemon.{old}") is import_module(f"muscle_daemon.{new}")


def test_no_file_is_loaded_twice_under_an_old_name_and_a_new_one():
    for release in RELEASES:
        for name in json.loads((release / "python.json").read_text()):
            import_module(name)
    ours = {module for name, module in sys.modules.items() if name.startswith("muscle_daemon.")}
    files = [module.__file__ for module in ours if hasattr(module, "__file__")]
    assert len(files) == len(set(files))


def test_renamed_arguments_and_members_still_work():
    from muscle_daemon.review.context import Context
    from muscle_daemon.workflows.services import Services

    from muscle_daemon.system.tasks import Flights

    locks = Flights()
    context = Context(cache=None, flights=locks, scratch="", credentials=frozenset(), progress=None)
    assert context.flights is context.locks is locks and locks.alone == locks.hold
    services = Services(*[None] * 7, errands="errands", flights=locks, on_trial={"a"})
    assert (services.background, services.locks, services.on_trial) == ("errands", locks, {"a"})
