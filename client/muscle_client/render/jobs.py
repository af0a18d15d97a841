"""Render jobs and their progress."""

import time
from typing import Any

from muscle_client.render import review
from muscle_client.render.terminal import count, listing, one_line, styled

_COLOURS = {"succeeded": "green", "failed": "red", "interrupted": "red", "cancelled": "yellow"}


def probe(result: dict[str, Any]) -> list[str]:
    rows = [
        [job["id"], job["kind"], _state(job), job["created_at"], job["subject"], note(job)]
        for job in result["jobs"]
    ]
    header = ("ID", "KIND", "STATE", "CREATED", "SUBJECT", "")
    return listing(header, rows, "No jobs. `muscle review --shadow` starts one.")


def headline(job: dict[str, Any] | None) -> list[str]:
    if job is None:
        return ["No job has run yet. `muscle review --shadow` starts one."]
    lines = [f"Job {job['id']} ({job['kind']} {one_line(job['subject'])}): {_state(job)}"]
    if job["error"]:
        lines.append(one_line(f"{job['error']['message']} {job['error']['hint']}"))
    elif not job["finished_at"] and job["waiting_for"]:
        lines.append(f"It has no result yet. {note(job)}")
    elif not job["finished_at"]:
        lines += [
            "It has no result yet.",
            f"`muscle jobs list -j {job['id']} --wait` waits for it.",
        ]
    return lines


def submitted(result: dict[str, Any]) -> list[str]:
    job_id = result["job_id"]
    return [f"Queued job {job_id}. See `muscle jobs list`, then `muscle jobs show {job_id}`."]


def abort(result: dict[str, Any]) -> list[str]:
    job = result["job"]
    if result["cancelled"]:
        return [f"Cancelled job {job['id']}."]
    return [f"Job {job['id']} had already ended: {job['state']}."]


def _state(job: dict[str, Any]) -> str:
    return styled(job["state"], _COLOURS.get(job["state"], "cyan"))


def note(job: dict[str, Any]) -> str:
    if job["waiting_for"]:
        return f"Waiting for {job['waiting_for']}."
    if (event := job["progress"]) and event["stage"]:
        done = f" {event['done']}/{event['total']}" if event["total"] else ""
        return f"{event['stage']}{done}"
    if job["state"] == "interrupted":
        return f"`muscle resume {job['id']}` runs it again."
    return str(job["error"]["code"]) if job["state"] == "failed" and job["error"] else ""


def news(item: dict[str, Any]) -> list[str]:
    if "watching" in item:
        return [f"Watching {count(item['watching'], 'folder')}. Ctrl-C ends it."]
    heading = styled(f"--- {time.strftime('%X')}", "dim")
    if error := item.get("error"):
        return [heading, one_line(f"The review failed. {error['message']} {error['hint']}")]
    return [heading, *review.review(item["review"], item.get("shown", ()))]
