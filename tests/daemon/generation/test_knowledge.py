import json

import pytest

from muscle_daemon.generation import limits, remedies
from muscle_daemon.generation.records import RunProblem
from tests.daemon.generation.replies import (
    FAILING,
    GOOD,
    MENDED,
    RUN,
    SECRET,
    UNDEFINED,
    reply,
    section,
)

pytestmark = pytest.mark.slow

NOTE = "Used the parameter, not a name that does not exist."
ADVICE = "WHAT HELPED BEFORE"


def teach(project, model):
    model.in_turn(reply({"calc.py": UNDEFINED}), reply({"calc.py": GOOD}, note=NOTE))
    project.run(*RUN)
    model.requests.clear()


def test_a_remedy_that_worked_feeds_later_runs_and_is_scored(project, model):
    teach(project, model)
    assert NOTE in project.run("improve", "prompt").stdout
    assert NOTE not in project.run("improve", "prompt", "-l", "go").stdout
    other = reply({"shop.py": "\n\nprint(prcie)\n"})
    model.in_turn(other, other, reply({"shop.py": GOOD}))
    project.run("run", "-t", "Prices", "-o", "second")
    assert all(NOTE in section(request, ADVICE) for request in model.requests)
    [remedy] = project.json("kb", "list")["remedies"]
    assert (remedy["rule"], remedy["uses"], remedy["successes"]) == ("F821", 2, 1)
    assert "worked 1 of 2 times" in project.run("kb", "list").stdout
    report = project.json("improve", "report")
    assert (report["sessions"], report["succeeded"], report["median_iterations"]) == (2, 2, 2.5)
    assert report["winning_strategies"] == {"repair": 1, "diagnose": 1}
    assert report["common_errors"][0]["sessions"] == 2
    assert "2 of 2" in project.run("improve", "report").stdout


def test_no_kb_neither_uses_nor_learns_and_projects_do_not_share(project, model, make_project):
    teach(project, model)
    known = project.json("kb", "list")
    for place, flag in ((project, "--no-kb"), (make_project("other"), "--kb")):
        model.in_turn(reply({"calc.py": UNDEFINED}), MENDED)
        place.run("run", "-t", "Again", "-o", "again", flag, env=model.env)
    assert not any(section(request, ADVICE) for request in model.requests)
    assert project.json("kb", "list") == known


def test_without_a_note_the_difference_is_kept(project, model):
    model.in_turn(FAILING, MENDED)
    project.run(*RUN)
    [remedy] = project.json("kb", "list")["remedies"]
    assert remedy["solution"] == "-    return a - b\n+    return a + b"
    assert remedy["pattern"] == "test_add: assert _ == _"


def test_an_error_that_another_one_hides_is_not_mended(project, model):
    model.in_turn(FAILING, reply({"calc.py": "def (\n"}))
    project.run(*RUN, "-n", "2", status=1)
    assert project.json("kb", "stats")["total"] == 0


def test_a_remedy_of_one_s_own(project, model):
    add = ("kb", "knowledge-add", "-p", "UNDEFINED name", "-r", "A typo.")
    assert project.json(*add, "-s", f"Import it. {SECRET}", "-l", "py")["added"]
    assert not project.json(*add, "-s", f"Import it. {SECRET}", "-l", "py")["added"]
    project.run(*add, "-s", "Only in Go.", "-l", "go")
    model.in_turn(reply({"calc.py": UNDEFINED}), MENDED)
    project.run(*RUN)
    advice = section(model.requests[1], ADVICE)
    assert "Import it. [MASKED]" in advice and "A typo." in advice and "Go" not in advice
    stats = project.json("kb", "stats")
    assert (stats["by_origin"], stats["uses"], stats["successes"]) == ({"user": 2}, 1, 1)
    assert "kb export" in project.error("kb", "stats", "--path", "x")["hint"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_export_import_and_clear(project, model, make_project, tmp_path, encoding):
    teach(project, model)
    other = make_project("other")
    for group in ("kb", "improve"):
        file = tmp_path / f"{group}.json"
        count = project.json(group, "export", file)["exported"]
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode(encoding))
        assert count and other.json(group, "import", file) == {"imported": count, "skipped": 0}
        assert other.json(group, "import", file) == {"imported": 0, "skipped": count}
        assert project.json(group, "export", file)["exported"] == count
    assert other.json("improve", "report") == project.json("improve", "report")
    assert NOTE in other.json("improve", "prompt")["prompt"]
    for group in ("kb", "improve"):
        assert project.error(group, "clear")["code"] == "CONFIRMATION_REQUIRED"
        assert project.json(group, "clear", "--force")["cleared"]
    assert (
        project.json("kb", "stats")["total"] == project.json("improve", "report")["sessions"] == 0
    )
    assert len(project.json("history")["sessions"]) == 1


def test_a_faulty_file_is_explained_and_adds_nothing(project):
    good = {"pattern": "a", "solution": "b"}
    cases = {
        "": "empty",
        "{": "not JSON",
        "[" * 100_000: "nested over 64 deep",
        '{"outcomes": []}': '{"remedies": [...]}',
        json.dumps([good, 3]): "Entry 2 should be an object",
        json.dumps([good, {"pattern": "a"}]): "Entry 2, `solution`",
        json.dumps([good | {"pattern": " "}]): "blank",
        json.dumps([good | {"pattern": "\ud800"}]): "Entry 1, `pattern`",
        json.dumps([good | {"successes": 2}]): "more successes than uses",
        json.dumps([good | {"language": "klingon"}]): "python",
    }
    for text, words in cases.items():
        assert words in project.error("kb", "import", project.write("in.json", text))["message"]
    assert "Entry 1" in project.error("improve", "import", "-", stdin=json.dumps([good]))["message"]
    assert "missing.json" in project.error("kb", "import", "missing.json")["message"]
    assert "No file" in project.error("kb", "import")["message"]
    assert project.json("kb", "stats")["total"] == 0


def test_an_export_does_not_destroy_another_file(project):
    path = project.write("calc.py", GOOD)
    assert project.error("kb", "export", "calc.py")["code"] == "CONFIRMATION_REQUIRED"
    assert path.read_text() == GOOD
    project.run("kb", "export", "calc.py", "--force")
    assert json.loads(path.read_text()) == {"remedies": []}
    for place in (".", "no/such/folder.json"):
        assert project.error("kb", "export", place)["code"] == "WRITE_FAILED"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Undefined name `a`", "Undefined name `total`", True),
        ("can't open 'x' at 0x7f3a, line 3", "can't open 'y' at 0x11, line 40", True),
        ("undefined: Foo", "undefined: bar.Baz", True),
        ("no file /tmp/a1/b.txt here", "no file src/c.txt here", True),
        ("KeyError: 'a'", "ValueError: 'a'", False),
    ],
)
def test_signatures_drop_only_the_particulars(one, other, same):
    keys = {
        remedies.signature(RunProblem(kind="lint", tool="t", message=m)).key for m in (one, other)
    }
    assert (len(keys) == 1) == same


def test_limits_as_people_write_them():
    assert list(map(limits.seconds_in, ["90s", "60m", "2H", "1h 30m", "1.5h", "45"])) == [
        90,
        3600,
        7200,
        5400,
        5400,
        45,
    ]
    assert list(map(limits.budget_in, ["50000", "50,000", "50k", "1.5M", "Auto"])) == [
        50_000,
        50_000,
        50_000,
        1_500_000,
        "auto",
    ]
