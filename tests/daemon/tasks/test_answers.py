"""What is taken as an answer, and what an agent is told about the rest."""

import json

import pytest

from tests.support.agent import answer, result_of, start, states, take
from tests.support.model import claim, verdict
from tests.support.project import CLEAN, places

FOUND = claim("a.py", 2, "sum(prices)")
ANSWER = json.dumps({"findings": [FOUND]})


@pytest.fixture
def task(project):
    project.write("a.py", CLEAN)
    return take(project, start(project, "review", "-i", "minimal"))


def found(project, task):
    assert take(project, task["job_id"]) is None
    return places(result_of(project, task["job_id"]))


def test_a_bad_answer_says_what_is_wrong_and_can_be_sent_again(project, task):
    without_quote = {name: value for name, value in FOUND.items() if name != "quote"}
    for reply, words in [
        ("", "not JSON"),
        ("Looks good to me!", "not JSON"),
        (ANSWER[:-3], "not JSON"),
        ("[" * 100_000, "nested over 64"),
        (task["prompt"], "prompt"),
        ([FOUND], "The answer should be of type object"),
        ({}, "'findings' is a required"),
        ({"issues": [FOUND]}, "'findings' is a required"),
        ({"findings": None}, "'findings' is a required"),
        ({"findings": ["division by zero"]}, "`findings[0]` should be of type object"),
        ({"findings": [FOUND, without_quote]}, "`findings[1]`: 'quote' is a required"),
        ({"findings": [FOUND | {"line": "two"}]}, "`findings[0].line` should be of type integer"),
        ({"findings": [FOUND | {"severity": "grave"}]}, "'critical'"),
        ({"findings": [FOUND | {"fix": {"old": "x"}}]}, "'new' is a required"),
        ({"findings": [1] * 9}, "9 faults"),
    ]:
        error = answer(project, task, reply, status=2)["error"]
        assert error["code"] == "BAD_ANSWER" and words in error["message"], error
        assert "still open" in error["hint"] and len(error["message"]) < 1500
    assert task["id"] in states(project)
    assert answer(project, task, ANSWER)["accepted"]
    assert found(project, task) == [("a.py", 2)]


@pytest.mark.parametrize(
    "saved",
    [
        ANSWER.encode("utf-8-sig"),
        json.dumps(json.loads(ANSWER), indent=2).replace("\n", "\r\n").encode("utf-16"),
        f"Here it is:\n```json\n{ANSWER}\n```\n".encode(),
        json.dumps(
            {
                "findings": [
                    FOUND
                    | {"severity": "HIGH", "category": "logic", "fix": None, "mood": 1}
                    | {"line": 2.0, "description": "Half an emoji: \ud83d, and \0."}
                ],
                "summary": "One.",
            }
        ).encode(),
    ],
    ids=["marked", "powershell", "fenced", "loose"],
)
def test_an_answer_as_agents_really_save_it(project, task, saved):
    path = project.home / "answer.json"
    path.write_bytes(saved)
    project.run("tasks", "answer", task["id"], "--file", path)
    assert found(project, task) == [("a.py", 2)]


def test_the_first_answer_stands(project, task):
    assert answer(project, task, ANSWER)["accepted"]
    assert not answer(project, task, {"findings": []})["accepted"]
    assert found(project, task) == [("a.py", 2)]


def test_a_second_opinion_has_one_verdict_for_each_claim(project):
    project.write("a.py", CLEAN)
    job = start(project, "review", "-i", "moderate")
    answer(project, take(project, job), ANSWER)
    missed = claim("a.py", 1, "def total", title="Takes no currency", description="Mixes them.")
    task = answer(project, take(project, job), {"findings": [missed]}, "--next")["task"]
    for count in (0, 1, 3):
        error = answer(project, task, verdict("confirmed", "x", claims=count), status=2)["error"]
        assert error["code"] == "BAD_ANSWER" and f"2 items, not {count}" in error["message"]
    one = json.loads(verdict("confirmed", "x"))["verdicts"][0]
    error = answer(project, task, {"verdicts": [one, one | {"claim": 7}]}, status=2)["error"]
    assert "verdicts[1].claim" in error["message"]
    assert answer(project, task, verdict("confirmed", "x", claims=2), "--next")["status"] == "done"
    assert result_of(project, job)["status"] == "complete"


def test_a_long_list_of_findings_is_not_taken_as_cut_off(project):
    project.write("a.py", "".join(f"value_{n} = {n}\n" for n in range(50)))
    task = take(project, start(project, "review", "-i", "minimal"))
    claims = [claim("a.py", n + 1, f"value_{n} = {n}", title=f"Bad {n}") for n in range(50)]
    assert answer(project, task, {"findings": claims}, "--next")["status"] == "done"
    assert result_of(project, task["job_id"])["status"] == "complete"


def test_wrong_use_names_its_cause(project, task, make_project):
    sending = ("tasks", "answer", task["id"])
    for command, code in [
        (("tasks", "answer", "nothing", "--answer", ANSWER), "TASK_NOT_FOUND"),
        (("tasks", "show", "nothing"), "TASK_NOT_FOUND"),
        (("tasks", "next", "-j", "nothing"), "JOB_NOT_FOUND"),
        (("tasks", "list", "-j", "nothing"), "JOB_NOT_FOUND"),
        (("tasks", "show", task["id"], "--part", 99), "INVALID_PARAMS"),
        (sending, "INVALID_PARAMS"),
        ((*sending, "--answer", ANSWER, "--stage", "find"), "INVALID_PARAMS"),
        (("tasks", "next", "--stage", "fnid"), "INVALID_PARAMS"),
    ]:
        assert project.error(*command)["code"] == code, command
    project.write("huge.json", " " * 3_000_000 + ANSWER)
    assert project.error(*sending, "--file", "huge.json")
    assert "missing.json" in project.error(*sending, "--file", "missing.json")["message"]
    assert task["id"] in states(project)
    assert make_project("bare", init=False).error("tasks", "next")["code"] == "NOT_INITIALISED"
