"""A review whose model is the calling agent gives what any other model's would."""

import json

import pytest

from tests.daemon.generation.replies import SECRET
from tests.support.agent import AGENT, answer, finds, result_of, serve, start, states, take
from tests.support.model import claim, verdict
from tests.support.project import CLEAN, places, tree

FOUND = claim("a.py", 2, "sum(prices)")
REVIEW = ("review", "-i", "minimal")


@pytest.fixture(autouse=True)
def code(project):
    project.commit({"a.py": CLEAN})


def test_a_review_waits_is_answered_and_has_a_result(project):
    waiting = project.json(*REVIEW, *AGENT, status=3)
    job = waiting["job_id"]
    assert (waiting["status"], waiting["tasks"]) == ("waiting", {"find": 1})
    assert result_of(project, job, status=3)["status"] == "waiting"
    assert f"tasks next -j {job}" in project.json("probe")["jobs"][0]["waiting_for"]
    [(task_id, state)] = states(project).items()

    task = take(project)
    assert (task["id"], task["job_id"], task["stage"], state) == (task_id, job, "find", "open")
    assert "return sum(prices)" in task["prompt"] and str(project.root) in task["prompt"]
    assert states(project, "-j", job) == {task_id: "leased"}
    assert project.json("tasks", "show", task_id)["task"] == task

    assert answer(project, task, {"findings": [FOUND]})["accepted"]
    assert take(project, job) is None and take(project) is None and states(project) == {}
    report = result_of(project, job)
    assert (report["status"], places(report)) == ("complete", [("a.py", 2)])
    assert report["job"]["state"] == "succeeded" and report["tokens_used"] > 0
    assert project.query("SELECT question, answer FROM tasks") == [(None, None)]
    assert project.error("tasks", "show", task_id, status=3)["code"] == "TASK_CLOSED"


def test_at_a_terminal_each_step_names_the_next(project):
    project.write("a.py", CLEAN + "# \x1b[2J\n")
    text = project.run(*REVIEW, *AGENT, status=3).stdout
    job = project.json("probe")["jobs"][0]["id"]
    assert f"muscle tasks next -j {job}" in text and "No findings" not in text
    [task_id] = states(project)
    assert task_id in project.run("tasks", "list").stdout
    text = project.run("tasks", "next").stdout
    assert f"muscle tasks answer {task_id}" in text and "\x1b" not in text
    prompt = project.json("tasks", "show", task_id)["task"]["prompt"]
    assert all(line in text for line in prompt.split("\n") if "\x1b" not in line)
    project.run("tasks", "answer", task_id, "--answer", json.dumps({"findings": [FOUND]}))
    assert "muscle jobs show" in project.run("tasks", "next").stdout
    assert FOUND["title"] in project.run("diagnosis", "-j", job).stdout


def test_findings_coverage_and_ledger_equal_those_of_an_api(make_project, make_model):
    claims = [FOUND | {"line": 40}, claim("a.py", 1, "not in the file")]
    by_api, by_agent, model = make_project("api"), make_project("agent"), make_model()
    for each in (by_api, by_agent):
        each.commit({"a.py": CLEAN, "big.bin": b"\0" * 10})
    model.script = claims
    expected = by_api.json(*REVIEW, env=model.env)
    serve(by_agent, job := start(by_agent, *REVIEW), find={"findings": claims})
    report = result_of(by_agent, job)
    assert report["issues"] == expected["issues"] and places(report) == [("a.py", 2)]
    assert report["coverage"] == expected["coverage"] | {"model": "agent", "models": ["agent"]}
    assert report["coverage"]["dropped_findings"] == 1
    ledger = "SELECT id, file, line, state, source FROM findings"
    assert by_agent.query(ledger) == by_api.query(ledger) != []
    assert by_agent.query("SELECT stage, provider, outcome FROM model_calls") == [
        ("find", "agent", "ok")
    ]


def test_an_answer_is_cached_until_its_code_changes(project):
    serve(project, start(project, *REVIEW), find=finds(FOUND))
    again = project.json(*REVIEW, *AGENT)
    assert (places(again), again["coverage"]["model_requests"]) == ([("a.py", 2)], 0)
    project.write("a.py", CLEAN.replace("sum(", "max("))
    assert len(serve(project, start(project, *REVIEW), find=finds(FOUND))) == 1
    assert project.json("findings", "list")["findings"] == []


def test_secrets_reach_neither_a_task_nor_the_disk(project):
    project.write("a.py", f'{CLEAN}\n\ntoken = "{SECRET}"\n')
    project.write(".env", "PASSWORD=correct-horse-battery\n")
    job = start(project, "review", "-i", "moderate")
    finder = take(project, job)
    # An agent reads the checkout itself, so its answer can hold what the prompt did not.
    answer(project, finder, {"findings": [FOUND | {"description": f"It sends {SECRET}."}]})
    opinion = verdict("confirmed", f"Use {SECRET}.")
    tasks = [finder, *serve(project, job, find=finds(), refute=opinion)]
    shown = json.dumps([tasks, result_of(project, job)])
    assert len(tasks) > 1 and SECRET not in shown and "correct-horse" not in shown
    assert not [
        name for name, data in tree(project.root / ".muscle").items() if SECRET.encode() in data
    ]


@pytest.mark.parametrize(("word", "kept"), [("confirmed", [("a.py", 2)]), ("refuted", [])])
def test_a_second_opinion_is_a_task_too(project, word, kept):
    job = start(project, "review", "-i", "moderate")
    opinion = verdict(word, "total(None)" if kept else "", "Line 2 has `return sum(prices)`.")
    served = serve(project, job, find=finds(FOUND), refute=opinion)
    assert [task["stage"] for task in served] == ["find", "find", "refute"]
    assert FOUND["title"] in served[2]["prompt"]
    assert not any('{"calls"' in task["prompt"] for task in served)  # It has tools of its own.
    assert places(result_of(project, job)) == kept


def test_the_gate_and_the_export_wait_for_the_result(project):
    command = (*REVIEW, *AGENT, "--fail-on", "high", "--format", "sarif", "--output", "out.sarif")
    job = json.loads(project.run(*command, status=3).stdout)["job_id"]
    assert not (project.root / "out.sarif").exists()
    serve(project, job, find=finds(FOUND))
    project.run("diagnosis", "-j", job, "--format", "sarif", "--output", "out.sarif", status=1)
    assert len(json.loads((project.root / "out.sarif").read_text())["runs"][0]["results"]) == 1


def test_a_review_in_the_background(project):
    job = project.json(*REVIEW, *AGENT, "--shadow")["job_id"]
    serve(project, None, find=finds(FOUND))
    assert places(result_of(project, job)) == [("a.py", 2)]


def test_a_review_with_nothing_to_ask_gives_its_usual_result(project):
    assert project.review("--changed", *AGENT)["status"] == "empty"
    assert project.review("--estimate", *AGENT)["status"] == "estimate"


def test_all_of_it_through_the_socket(project):
    project.run("daemon", "start")
    caller = {"cwd": str(project.root), "env": project.env}
    waiting = project.rpc("review", provider="agent", intensity="minimal", caller=caller)["result"]
    assert waiting["status"] == "waiting"
    task = project.rpc("tasks.next")["result"]["task"]
    refused = project.rpc("tasks.answer", id=task["id"], answer="{}")["error"]
    assert refused["data"]["code"] == "BAD_ANSWER"
    reply = json.dumps({"findings": [FOUND]})
    after = project.rpc("tasks.answer", id=task["id"], answer=reply, next=True)["result"]
    assert (after["accepted"], after["status"], after["task"]) == (True, "done", None)
    assert places(project.rpc("diagnosis", job_id=waiting["job_id"])["result"]) == [("a.py", 2)]


def test_a_later_pass_gets_the_changed_lines_and_what_was_found(project):
    steps = "".join(f"    total += {number}\n" for number in range(100, 110))
    code = f"from b import fee\n\n\ndef bill(total):\n{steps}    return total + fee()\n"
    project.commit({"a.py": code, "b.py": "def fee():\n    return 77\n"})
    project.write("a.py", code.replace("+ fee", "- fee"))
    job = start(project, "review", "--changed", "-i", "moderate")
    wrong = claim("a.py", 15, "total - fee()", title="Subtracts the fee")
    first, second, _ = serve(project, job, find=finds(wrong), refute=verdict("confirmed", "1"))
    for text in ("return 77", "total += 100"):
        assert text in first["prompt"] and text not in second["prompt"]
    for text in ("total += 109", "-|    return total + fee()", "- a.py:15: Subtracts the fee"):
        assert text in second["prompt"]
