"""A daemon that ends in the middle of a job loses none of the agent's answers."""

import json
import subprocess

import pytest

from tests.daemon.generation.replies import PASSING, RUN, SECRET
from tests.daemon.investigation.scripting import SHOP, cause, causes
from tests.support.agent import answer, finds, result_of, serve, start, states, take, write_bundles
from tests.support.model import claim
from tests.support.project import places

REVIEW = ("review", "-i", "minimal")
FINDER = finds(*(claim(f"m{n}.py", 2, f"sum(prices) + {n}") for n in range(3)))
EVERY_PLACE = [(f"m{n}.py", 2) for n in range(3)]


@pytest.mark.parametrize("end", ["kill_daemon", "stop"])
def test_answers_from_before_and_after_a_restart_count(project, end):
    write_bundles(project, 3)
    job = start(project, *REVIEW)
    before, held = take(project, job), take(project, job)
    answer(project, before, FINDER(before))
    getattr(project, end)()
    assert list(states(project).values()) == ["open", "open"]
    assert answer(project, held, FINDER(held))["accepted"]
    getattr(project, end)()
    [last] = serve(project, None, find=FINDER)
    assert last["id"] not in (before["id"], held["id"])
    assert places(result_of(project, job)) == EVERY_PLACE


def test_the_same_command_takes_over_an_interrupted_job(project):
    write_bundles(project, 3)
    job = start(project, *REVIEW)
    task = take(project, job)
    project.kill_daemon()
    answer(project, task, FINDER(task))
    assert start(project, *REVIEW) == job
    assert len(serve(project, job, find=FINDER)) == 2
    assert places(result_of(project, job)) == EVERY_PLACE


def test_an_agent_that_waits_for_a_task_outlasts_a_restart(project):
    write_bundles(project, 1)
    job = start(project, *REVIEW)
    task = take(project, job)
    with project.spawn("tasks", "next", "-j", job, "--json") as waiter:
        with pytest.raises(subprocess.TimeoutExpired):
            waiter.wait(3)
        project.kill_daemon()
        assert json.loads(waiter.communicate(timeout=60)[0]).get("task") == task


def test_an_answer_about_code_that_has_since_changed_is_not_used(project):
    write_bundles(project, 1)
    job = start(project, *REVIEW)
    stale = take(project, job)
    project.kill_daemon()
    answer(project, stale, {"findings": []})
    project.write("m0.py", "def newer(prices):\n    return sum(prices) + 0\n")
    assert len(serve(project, job, find=FINDER)) == 1
    assert places(result_of(project, job)) == [("m0.py", 2)]


def test_an_answer_that_is_not_cached_is_kept_too_with_its_secrets_masked(project):
    project.commit(SHOP)
    job = start(project, "lifeline", "-p", "KeyError in tax_rate")
    task = take(project, job)
    project.kill_daemon()
    answer(project, task, causes(cause(explanation=f"It uses {SECRET}.")))
    [(stored,)] = project.query("SELECT answer FROM tasks")
    assert "It uses" in stored and SECRET not in stored
    assert take(project, job) is None
    assert result_of(project, job)["causes"][0]["title"] == "Unknown region"


def test_a_job_that_edits_files_goes_on_only_when_asked(project):
    job = start(project, *RUN)
    task = take(project, job)
    project.kill_daemon()
    answer(project, task, PASSING)
    error = project.error("tasks", "next", status=3)
    assert error["code"] == "JOB_INTERRUPTED" and f"resume {job}" in error["hint"]
    assert not (project.root / "out/calc.py").exists()
    assert project.json("resume", job)["status"] == "success"


def test_an_answer_is_reported_as_taken_though_its_job_must_be_resumed(project):
    task = take(project, start(project, *RUN))
    project.kill_daemon()
    error = answer(project, task, PASSING, "--next", status=3)["error"]
    assert error["code"] == "JOB_INTERRUPTED" and "answer is stored" in error["message"]


@pytest.mark.parametrize("older", [RUN, (*REVIEW, "--target", "m0.py")], ids=["run", "review"])
def test_an_older_interrupted_job_does_not_follow_a_newer_one(project, older):
    write_bundles(project, 3)
    start(project, *older)
    project.kill_daemon()
    job = start(project, *REVIEW, "--target", "m1.py")
    assert [task["job_id"] for task in serve(project, None, find=FINDER)] == [job]


def test_all_jobs_that_were_interrupted_together_go_on(project):
    write_bundles(project, 2)
    jobs = {start(project, *REVIEW, "--target", name) for name in ("m0.py", "m1.py")}
    project.kill_daemon()
    assert {task["job_id"] for task in serve(project, None, find=FINDER)} == jobs


def test_an_interrupted_job_can_be_given_up(project):
    write_bundles(project, 1)
    job = start(project, *REVIEW)
    project.kill_daemon()
    assert project.json("abort", job)["cancelled"]
    assert states(project) == {} and take(project) is None
