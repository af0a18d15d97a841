"""Render the results of the project's own compiler, linters and tests."""

from typing import Any

from muscle_client.render import review
from muscle_client.render.terminal import count, indented, one_line, styled, table

_COLOURS = {"passed": "green", "failed": "bold red", "skipped": "yellow", "error": "bold red"}
_FINDINGS_SHOWN = 20
_OUTPUT_LINES = 25


def check(result: dict[str, Any]) -> list[str]:
    issues, lines = result["issues"], []
    for item in issues[:_FINDINGS_SHOWN]:
        lines += [*review.finding(item), ""]
    if len(issues) > _FINDINGS_SHOWN:
        lines += [f"{len(issues) - _FINDINGS_SHOWN:,} more are left out; --json has them all.", ""]
    if result["leads"]:
        lines += [review.lead_count(result["leads"]), ""]
    placed = [issue["source"] for issue in result["issues"]]
    for run in result["checks"]:
        if placed.count(run["name"]) < max(1, (run["tests"] or {}).get("failed", 0)):
            lines += output(run)
    return [*lines, *runs(result["checks"]), _verdict(result)]


def runs(checks: list[dict[str, Any]]) -> list[str]:
    rows = [
        [styled(run["status"], _COLOURS[run["status"]]), run["kind"], _label(run), _note(run)]
        for run in checks
    ]
    return table(rows)


def output(run: dict[str, Any]) -> list[str]:
    if not run["output"]:
        return []
    lines = run["output"].split("\n")
    if len(lines) > _OUTPUT_LINES:
        lines = [f"[... {len(lines) - _OUTPUT_LINES:,} lines cut ...]", *lines[-_OUTPUT_LINES:]]
    return [styled(f"$ {one_line(run['command'])}", "bold"), *indented(lines), ""]


def _label(run: dict[str, Any]) -> str:
    return one_line(run["name"] + ("" if run["folder"] == "." else f" in {run['folder']}"))


def _note(run: dict[str, Any]) -> str:
    parts = [f"{n:,} {word}" for word, n in (run["tests"] or {}).items() if n]
    if run["reason"]:
        parts.append(". ".join(filter(None, [run["reason"], run["hint"]])))
    if run["outside_target"]:
        parts.append(f"{run['outside_target']:,} outside the target")
    if run["status"] in ("passed", "failed"):
        parts.append(f"{run['seconds']:.1f}s")
    if run["status"] in ("failed", "error") and run["output_file"]:
        parts.append(styled(f"output in {one_line(run['output_file'])}", "dim"))
    return ", ".join(parts)


def _verdict(result: dict[str, Any]) -> str:
    states = [run["status"] for run in result["checks"]]
    if result["status"] == "failed":
        text = f"{states.count('failed')} of {count(len(states), 'check')} failed."
        return styled(text, "bold red")
    if "error" in states:
        text = f"Incomplete: {count(states.count('error'), 'check')} gave no verdict."
        return styled(text, "bold red")
    if not result["passed"]:
        target = "this project" if result["target_path"] == "." else one_line(result["target_path"])
        text = styled(f"Nothing ran on {target}.", "bold red")
        return f"{text} `muscle settings set checks.test COMMAND` names a test command."
    tested = any(run["kind"] == "test" and run["status"] == "passed" for run in result["checks"])
    text = styled(f"{count(states.count('passed'), 'check')} passed.", "bold green")
    if "skipped" in states:
        text += f" {states.count('skipped')} skipped."
    return text + ("" if tested else styled(" No tests ran.", "yellow"))
