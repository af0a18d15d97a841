"""Several agents on one job, and agents that leave."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agent import (
    AGENT,
    answer,
    finds,
    result_of,
    serve,
    start,
    states,
    take,
    write_bundles,
)
from tests.support.model import claim, verdict
from tests.support.project import places, reasons, until

REVIEW = ("review", "-i", "minimal")
NOTHING = {"findings": []}


def test_the_same_command_joins_the_job_and_takes_its_tasks_over(project):
    write_bundles(project, 1)
    job = start(project, *REVIEW)
    task = take(project, job)
    assert start(project, *REVIEW, "--target", ".") == job
    by_variable = project.json(*REVIEW, env={"MUSCLE_PROVIDER": "agent"}, status=3)
    by_default = project.json(*REVIEW, "--provider", "auto", status=3)
    assert by_variable["job_id"] == by_default["job_id"] == job
    assert take(project, job, "--timeout", 0) == task
    assert len(project.json("probe")["jobs"]) == 1


def test_the_same_command_on_changed_files_replaces_the_job(project):
    write_bundles(project, 1)
    stale = take(project, first := start(project, *REVIEW))
    project.write("m0.py", "def newer():\n    return 1\n")
    second = start(project, *REVIEW)
    assert second != first and take(project, first) is None
    assert answer(project, stale, NOTHING, status=3)["error"]["code"] == "TASK_CLOSED"
    assert second in result_of(project, first, status=3)["job"]["error"]["message"]
    [task] = serve(project, None, find=NOTHING)
    assert "def newer" in task["prompt"]
    assert project.query("SELECT count(question) FROM tasks") == [(0,)]


def test_two_jobs_on_the_same_code_do_not_wait_for_each_other(project):
    write_bundles(project, 1)
    first, second = start(project, *REVIEW), start(project, *REVIEW, "--severity", "high")
    assert len(serve(project, second, find=NOTHING)) == 1
    assert result_of(project, second)["status"] == "complete"
    assert len(states(project, "-j", first)) == 1


def test_a_leased_task_goes_to_nobody_else(project):
    write_bundles(project, 2)
    job = start(project, *REVIEW)
    mine, theirs = take(project, job), take(project, job)
    assert mine["id"] != theirs["id"]
    nothing = project.json("tasks", "next", "--timeout", 0.1, status=3)
    assert (nothing["status"], nothing["task"], nothing["tasks"]) == ("waiting", None, {"find": 2})
    after = answer(project, mine, NOTHING, "--next")
    assert (after["status"], after["task"]) == ("waiting", None)
    with project.spawn("tasks", "next", "--json") as waiter:
        answer(project, theirs, NOTHING)
        assert json.loads(waiter.communicate(timeout=60)[0])["status"] == "done"
    assert result_of(project, job)["status"] == "complete"


def test_agents_that_work_at_once_answer_each_task_once(project):
    write_bundles(project, 40)  # More than are open at a time.
    waiting = project.json(*REVIEW, *AGENT, status=3)
    job = waiting["job_id"]
    assert waiting["tasks"]["find"] < waiting["expected"] == 40
    finder = finds(claim("m39.py", 2, "sum(prices) + 39"))

    def work(_):
        served = []
        with project.client() as client:
            while task := client.call("tasks.next", job_id=job)["task"]:
                reply = json.dumps(finder(task))
                assert client.call("tasks.answer", id=task["id"], answer=reply)["accepted"]
                served.append(task["id"])
        return served

    with ThreadPoolExecutor(4) as pool:
        served = [task for each in pool.map(work, range(4)) for task in each]
    report = result_of(project, job)
    assert len(served) == len(set(served)) == report["coverage"]["model_requests"] == 40
    assert places(report) == [("m39.py", 2)]


def test_an_agent_may_keep_to_one_stage_and_pass(project):
    write_bundles(project, 1)
    job = start(project, "review", "-i", "moderate")
    reply = {"findings": [claim("m0.py", 2, "sum(prices)")]}
    after = answer(project, take(project, job), reply, "--next", "--stage", "find")
    # The second pass is left to another agent.
    assert (after["status"], after["tasks"], after["task"]) == ("waiting", {"find": 1}, None)
    again = take(project, job, "--stage", "find")
    after = answer(project, again, {"findings": []}, "--next", "--stage", "find")
    assert (after["status"], after["tasks"], after["task"]) == ("waiting", {"refute": 1}, None)
    assert take(project, job, "--stage", "find", status=3) is None
    answer(project, take(project, job, "--stage", "refute"), verdict("confirmed", "x"))
    assert take(project, job, "--stage", "find") is None


def test_an_abandoned_task_is_offered_again(project):
    write_bundles(project, 1, "model: {timeout_seconds: 3}")
    job = start(project, *REVIEW)
    abandoned = take(project, job)
    assert take(project, job) == abandoned
    assert answer(project, abandoned, NOTHING, "--next")["status"] == "done"
    assert result_of(project, job)["status"] == "complete"


@pytest.mark.long
def test_a_job_that_nobody_finishes_is_incomplete(project):
    write_bundles(project, 40, "model: {timeout_seconds: 1}")
    with project.client() as client:
        job = client.call("review", intensity="minimal", provider="agent")["job_id"]
        first = client.call("tasks.next")["task"]
        late = client.call("tasks.answer", id=first["id"], answer='{"findings": []}', next=True)
    until(lambda: project.json("probe", "-j", job)["jobs"][0]["state"] == "failed")
    report = result_of(project, job, status=3)
    failed = reasons(report, "failed")
    assert report["status"] == "incomplete" and len(failed) == 39
    assert all("no agent answered" in reason for reason in failed.values())
    assert "No findings" not in project.run("diagnosis", "-j", job, status=3).stdout
    assert answer(project, late["task"], NOTHING, status=3)["error"]["code"] == "TASK_CLOSED"
    assert states(project) == {}


def test_an_aborted_job_has_no_tasks_and_resumes_with_the_rest(project):
    write_bundles(project, 2)
    job = start(project, *REVIEW)
    left = answer(project, take(project, job), NOTHING, "--next")["task"]
    assert project.json("abort", job)["cancelled"]
    assert states(project) == {} and take(project, job) is None
    assert answer(project, left, NOTHING, status=3)["error"]["code"] == "TASK_CLOSED"
    assert project.json("resume", job, status=3)["tasks"] == {"find": 1}
    assert serve(project, job, find=NOTHING) == [left]
    assert project.json(*REVIEW, *AGENT)["status"] == "complete"


def test_each_checkout_is_offered_its_own_tasks(project, tmp_path):
    write_bundles(project, 1)
    project.commit()
    project.git("worktree", "add", "-q", other := tmp_path.resolve() / "other")
    job = start(project, *REVIEW, cwd=other)
    assert take(project) is None
    task = take(project, cwd=other)
    assert task["job_id"] == job and str(other) in task["prompt"]
