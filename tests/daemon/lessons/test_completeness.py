"""Near copies of what a change fixed, in a review of that change and in `verify`."""

import json

import pytest

from tests.daemon.lessons.test_lessons import judge
from tests.support import fixing
from tests.support.agent import result_of, serve, start
from tests.support.project import places
from tests.support.samples import give_environment

TEST = "from a import pages\n\n\ndef test_{0}():\n    assert len(pages({{1: 1, 2: 2}}, 1, 2)) {1}\n"
NOTHING = {"findings": []}
FIX = ("--changed", "--intent", "Fix the missing last page")


def pages(last="", prefix="", wait=""):
    return (
        f"{prefix}def pages(client, first, count):\n    found = []\n"
        f"    for number in range(first, first + count{last}):\n"
        f"        reply = {wait}client.get(number)\n"
        "        found.append(reply.real)\n    return found\n"
    )


@pytest.fixture
def half_fixed(project):
    give_environment(project)
    files = {"a.py": pages(" - 1"), "b.py": pages(" - 1", "async ", "await ")}
    project.commit(files | {"test_some.py": TEST.format("some", "> 0")})
    project.write("a.py", pages())
    return project


def review(project, *options, **words):
    job = start(project, "review", "--no-linters", *options)
    served = serve(project, job, find=NOTHING, judge=judge(**words))
    return result_of(project, job), [p["file"] for task in served for p in task["places"]]


@pytest.mark.long
@pytest.mark.parametrize("options", [("--changed", "--intensity", "moderate"), FIX])
def test_a_review_judges_the_twin_that_an_uncommitted_fix_left_out(half_fixed, options):
    report, judged = review(half_fixed, *options, b="yes")
    assert judged == ["b.py"] and places(report) == [("b.py", 3)]
    assert report["issues"][0]["source"] == "learned" and report["coverage"]["files"] == 1
    half_fixed.run("findings", "dismiss", report["issues"][0]["id"], "--reason", "It is meant.")
    again = half_fixed.review("--no-linters", *FIX)
    assert not again["issues"] and again["coverage"]["dismissed"] == 1


def test_code_that_a_file_repeats_all_over_is_no_near_copy(half_fixed):
    half_fixed.write("b.py", "\n\n".join(pages(" - 1").replace("pages", f"p{n}") for n in range(9)))
    half_fixed.git("commit", "-qm", "More", "b.py")
    assert half_fixed.review("--no-linters", *FIX)["leads"] == []


def test_at_minimal_an_ordinary_change_costs_no_further_request(half_fixed):
    report, judged = review(half_fixed, "--changed")
    assert not judged and not report["issues"]
    assert [lead["file"] for lead in report["leads"]] == ["b.py"]


def test_the_twin_of_an_attempt_that_was_reverted_is_closed(half_fixed):
    review(half_fixed, *FIX, b="yes")
    half_fixed.git("checkout", "a.py")
    assert not half_fixed.review()["issues"]
    assert not half_fixed.json("findings", "list")["findings"]
    assert not half_fixed.json("rules", "list")["rules"]


def test_a_twin_is_judged_once_for_the_review_of_its_commit_and_for_learn(half_fixed):
    half_fixed.git("commit", "-qam", "Fix the missing last page")
    report, _ = review(half_fixed, "--commit", "HEAD", b="yes")
    job = start(half_fixed, "learn")
    assert len(serve(half_fixed, job, lesson={"lessons": []})) == 1
    assert [f["id"] for f in half_fixed.review()["issues"]] == [report["issues"][0]["id"]]


@pytest.mark.long
def test_a_twin_in_a_changed_file_is_found_and_other_findings_in_its_file_stay(half_fixed):
    twin = pages(" - 1", "async ", "await ")
    half_fixed.write("b.py", twin + "\n\nprint(lost)\n")
    half_fixed.git("commit", "-qm", "More", "b.py")
    [lost] = half_fixed.review()["issues"]
    review(half_fixed, *FIX, b="yes")
    assert half_fixed.json("findings", "show", lost["id"])["state"] == "open"
    half_fixed.write("b.py", "LIMIT = 3\n\n\n" + twin)
    assert places(review(half_fixed, *FIX, b="yes")[0]) == [("b.py", 6)]


@pytest.mark.long
def test_verify_names_the_twin_and_a_proven_fix_is_learned_from(half_fixed):
    half_fixed.write("test_all.py", TEST.format("all", "== 2"))
    assert "1 unjudged lead" in half_fixed.run("verify").stdout
    job = start(half_fixed, "verify")
    serve(half_fixed, job, judge=judge(b="yes"))
    result = result_of(half_fixed, job)
    assert result["proven"]
    assert [(f["file"], f["state"]) for f in result["siblings"]] == [("b.py", "open")]
    assert "The fix is not complete." in half_fixed.run("verify").stdout
    [task] = serve(half_fixed, start(half_fixed, "learn"), lesson={"lessons": []})
    assert "def test_all" in task["prompt"] and "first + count)" in task["prompt"]


def test_a_change_that_merely_passes_teaches_nothing(half_fixed):
    assert not half_fixed.json("verify")["proven"]
    assert half_fixed.json("learn", "--provider", "agent")["model_requests"] == 0


@pytest.mark.long
def test_undoing_a_fix_archives_the_lesson_that_was_written_from_it(project, model):
    fixing.make_shop(project)
    fixing.script(model, [fixing.fixing(fixing.WRONG, fixing.RIGHT, line=2)])
    [fix] = fixing.auto_fix(project)["fixes"]
    lesson = {
        "mistake": "A discount keeps the wrong share of the price.",
        "language": "python",
        "trigger": {"pattern": "$_ * percent"},
    }
    model.script = json.dumps({"lessons": [lesson]})
    [rule] = [r for r in project.json("learn")["rules"] if r["text"] == lesson["mistake"]]
    project.run("fixes", "undo", fix["id"])
    assert project.json("rules", "show", rule["id"])["status"] == "archived"


def test_check_is_incomplete_if_a_rule_file_cannot_be_read(half_fixed):
    assert half_fixed.json("check")["passed"]
    half_fixed.write(name := ".muscle/rules/r.yml", "rule:\n\tpattern: x\n")
    result = half_fixed.json("check", status=3)
    assert [run["name"] for run in result["checks"] if run["status"] == "error"] == [name]
