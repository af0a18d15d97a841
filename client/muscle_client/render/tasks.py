"""Render the tasks that an agent answers, and the jobs that wait for them."""

from typing import Any

from muscle_client.render.terminal import count, listing


def is_waiting(result: dict[str, Any]) -> bool:
    """Tell whether a command's answer stands in for the result of a job that needs an agent."""
    return result.get("status") == "waiting" and "job_id" in result and "task" not in result


def waiting(result: dict[str, Any]) -> list[str]:
    job_id, tasks = result["job_id"], count(sum(result["tasks"].values()), "task")
    return [
        f"Job {job_id} waits for an agent's answer to {tasks}.",
        f"Take each with `muscle tasks next -j {job_id}`, and reply with `muscle tasks answer`.",
        f"Then `muscle jobs show {job_id}` shows the result.",
    ]


def offered(result: dict[str, Any]) -> list[str]:
    if task := result["task"]:
        command = f"muscle tasks answer {task['id']} --file FILE"
        heading = f"Task {task['id']} ({task['stage']}) of job {task['job_id']}."
        return [f"{heading} Answer it with `{command}`.", "", task["prompt"]]
    if result["status"] == "waiting":
        return ["There is no task for you now, but the job is not over."]
    return ["Nothing more will be asked. `muscle jobs show` shows the result."]


def answered(result: dict[str, Any]) -> list[str]:
    outcome = "The answer was taken." if result["accepted"] else "The task already had an answer."
    return [outcome, *offered(result)] if result["status"] else [outcome]


def listed(result: dict[str, Any]) -> list[str]:
    rows = [[task["id"], task["job_id"], task["stage"], task["state"]] for task in result["tasks"]]
    return listing(("ID", "JOB", "STAGE", "STATE"), rows, "No task waits for an answer.")


RENDERERS = {
    "tasks.answer": answered,
    "tasks.list": listed,
    "tasks.next": offered,
    "tasks.show": offered,
}
