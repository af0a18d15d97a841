"""A scripted agent as the model. It shows how tasks behave, not how an agent reviews."""

import json

AGENT = ("--provider", "agent")


def start(project, *command, **options):
    """Run a command that should come to wait for an agent, and return its job's id."""
    result = project.json(*command, *AGENT, status=3, **options)
    assert result["status"] == "waiting", result
    return result["job_id"]


def take(project, job=None, *arguments, **options):
    named = ["--job-id", job] if job else []
    return project.json("tasks", "next", *named, *arguments, **options)["task"]


def answer(project, task, reply, *arguments, **options):
    text = reply if isinstance(reply, str) else json.dumps(reply)
    command = ("tasks", "answer", task["id"], "--file", "-")
    return project.json(*command, *arguments, stdin=text, **options)


def serve(project, job, **replies):
    """Answer a job's tasks until it ends, and return them. Each stage has a reply or a function."""
    served = []
    while task := take(project, job):
        reply = replies[task["stage"]]
        assert answer(project, task, reply(task) if callable(reply) else reply)["accepted"]
        served.append(task)
    return served


def finds(*claims):
    """Return a finder that makes each claim when it is shown the code that the claim quotes."""
    return lambda task: {"findings": [c for c in claims if c["quote"] in task["prompt"]]}


def result_of(project, job, **options):
    return project.json("diagnosis", "--job-id", job, **options)


def states(project, *arguments):
    return {t["id"]: t["state"] for t in project.json("tasks", "list", *arguments)["tasks"]}


def write_bundles(project, count, settings=""):
    """Write files that each need a task of their own."""
    project.configure(f"review: {{bundle_bytes: 500}}\n{settings}")
    for number in range(count):
        code = f"def total_{number}(prices):\n    return sum(prices) + {number}\n"
        project.write(f"m{number}.py", code + "#" * 400 + "\n")
