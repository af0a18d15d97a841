"""Tasks through `muscle mcp`."""

from muscle_client.mcp import bounds
from tests.support.agent import finds, write_bundles
from tests.support.model import claim
from tests.support.project import places


def test_an_answer_returns_the_next_task(project, connect):
    write_bundles(project, 3)
    session, finder = connect(project), finds(claim("m1.py", 2, "sum(prices) + 1"))
    waiting = session.call("review", provider="auto", intensity="minimal")
    assert (waiting["status"], waiting["tasks"]) == ("waiting", {"find": 3})
    step, served = session.call("tasks_next", job_id=waiting["job_id"]), set()
    error = session.call("tasks_answer", id=step["task"]["id"], answer={}, failed=True)["error"]
    assert error["code"] == "BAD_ANSWER"
    while task := step["task"]:
        served.add(task["id"])
        step = session.call("tasks_answer", id=task["id"], answer=finder(task))
    assert (len(served), step["status"]) == (3, "done")
    assert places(session.call("diagnosis", job_id=waiting["job_id"])) == [("m1.py", 2)]


def test_a_prompt_is_never_truncated(project, connect):
    project.configure("review: {bundle_bytes: 100000}")
    for name in "ab":
        project.write(f"{name}.py", "".join(f"{name}_välue_{n} = {n}\n" for n in range(3000)))
    session = connect(project)
    session.call("review", provider="agent", intensity="minimal")
    first = session.call("tasks_next")["task"]
    second = session.call("tasks_answer", id=first["id"], answer={"findings": []})["task"]
    assert min(len(first["prompt"]), len(second["prompt"])) > bounds.LIMIT
    assert all(task["prompt"].endswith("END OF TASK") for task in (first, second))
    assert project.json("tasks", "show", second["id"])["task"] == second
    numbers = range(1, second["parts"] + 1)
    parts = [session.call("tasks_show", id=second["id"], part=n)["task"]["prompt"] for n in numbers]
    assert len(parts) > 1 and "".join(parts) == second["prompt"]


def test_an_agent_cannot_send_the_code_to_a_provider_of_its_choice(project, model, connect):
    write_bundles(project, 1)
    session = connect(project)
    assert "auto" in session.call("review", provider="openai", failed=True)["error"]["message"]
    through_command = {"name": "rules.consolidate", "params": {"provider": "openai"}}
    assert "auto" in session.call("command", failed=True, **through_command)["error"]["message"]
    assert not model.requests
