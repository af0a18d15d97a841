"""Any answer is taken or refused by name, and a refusal leaves its task open."""

import itertools
import json

import pytest
from hypothesis import given

from muscle_client import MuscleError
from tests.support import awkward
from tests.support.agent import answer, result_of, serve, start, states, take
from tests.support.model import claim
from tests.support.project import CLEAN

FOUND = claim("a.py", 2, "sum(prices)")
DEEP = '{"findings": [{"title": ' + "[" * 70 + "]" * 70 + "}]}"
LESSON = {
    "mistake": "A sum is taken of nothing",
    "language": "python",
    "trigger": {"pattern": "sum($A)"},
    "bad": "sum(prices)",
}


def test_an_answer_past_a_limit_is_told_the_limit(project):
    project.write("a.py", CLEAN)
    task = take(project, start(project, "review", "-i", "minimal"))
    for reply, code, words in [
        (" " * 2**20 + "{}", "BAD_INPUT", "1 MiB"),
        ({"findings": [{}] * 20_000}, "BAD_ANSWER", "20,000 items, and the limit is 500"),
        ({"findings": [FOUND] * 501}, "BAD_ANSWER", "the limit is 500"),
        ({"findings": [{}] * 500}, "BAD_ANSWER", "at least 100 faults"),
        (DEEP, "BAD_ANSWER", "nested over 64"),
        (f"Here it is: {DEEP}", "BAD_ANSWER", "nested over 64"),
        ("[" * 100_000, "BAD_ANSWER", "nested over 64"),
    ]:
        error = answer(project, task, reply, status=2)["error"]
        assert error["code"] == code and words in error["message"], error
    assert answer(project, task, {"findings": [FOUND]}, "--next")["status"] == "done"
    assert result_of(project, task["job_id"])["issues"]


def test_lessons_past_the_limit_are_not_dropped_in_silence(project):
    project.write("a.py", CLEAN)
    job = start(project, "rules", "add", "Sum nothing empty")
    serve(project, job, lesson={"lessons": [{"mistake": "Vague"}] * 30})
    assert any("first 20 of an answer's 30" in w for w in result_of(project, job)["warnings"])


def _find(project, client, number):
    project.write("a.py", f"{CLEAN}COUNT = {number}\n")
    return client.call("review", provider="agent", intensity="minimal")["job_id"]


def _lesson(project, client, number):
    project.write("a.py", CLEAN)
    return client.call("rules.add", text="Sum", scope=f"{number}/**", provider="agent")["job_id"]


def _judge(project, client, number):
    about = {"muscle": {"lead": True, "question": "Can it be empty?"}}
    rule = {"id": f"r{number}", "language": "python", "severity": "hint", "metadata": about}
    project.write(".muscle/rules/sum.yml", json.dumps(rule | {"rule": LESSON["trigger"]}))
    project.write("a.py", CLEAN)
    return client.call("review", provider="agent")["job_id"]


STAGES = {
    "find": (_find, "findings", FOUND | {"fix": {"old": "sum(prices)", "new": "0"}}),
    "lesson": (_lesson, "lessons", LESSON | {"paths": ["*.py"], "good": "0", "question": "Is it?"}),
    "judge": (_judge, "verdicts", {"verdict": "yes", "reason": "It can."}),
}


@pytest.mark.long
@pytest.mark.parametrize("stage", STAGES)
def test_any_answer_is_taken_whole_or_leaves_its_task_open(project, stage):
    begin, key, item = STAGES[stage]
    numbers, waiting, outcomes = itertools.count(), [], set()

    def next_of_the_stage(job):
        """Give other stages nothing to do, and return None once the job has ended."""
        while (task := client.call("tasks.next", job_id=job)["task"]) and task["stage"] != stage:
            client.call("tasks.answer", id=task["id"], answer='{"findings": []}')
        return task

    @awkward.on_one_project(6)
    @given(awkward.spoiled(item))
    def check(spoiled):
        task = (
            waiting.pop() if waiting else next_of_the_stage(begin(project, client, next(numbers)))
        )
        reply = {key: [spoiled | {"place": place["id"]} for place in task["places"]] or [spoiled]}
        try:
            assert client.call("tasks.answer", id=task["id"], answer=json.dumps(reply))["accepted"]
        except MuscleError as error:
            assert error.code == "BAD_ANSWER" and awkward.is_harmless(error.message)
            assert task["id"] in states(project)
            waiting.append(task)
            outcomes.add("refused")
            return
        while again := next_of_the_stage(task["job_id"]):
            assert awkward.is_harmless(again["prompt"])
            client.call("tasks.answer", id=again["id"], answer=json.dumps({key: []}))
        assert awkward.is_harmless(project.run("diagnosis", "--job-id", task["job_id"]).stdout)
        outcomes.add("taken")

    with project.client() as client:
        check()
    assert outcomes == {"taken", "refused"}
