"""Render the sessions of `muscle run`, the remedies that they learned, and escalations."""

from typing import Any

from muscle_client.render import checks, terminal
from muscle_client.render.project import record, shown
from muscle_client.render.terminal import count, listing, one_line, paragraph, styled, table

_COLOURS = {"success": "green", "running": "cyan", "aborted": "yellow", "unverified": "yellow"}
_PROBLEMS_SHOWN = 10
_FILES_SHOWN = 30


def run(result: dict[str, Any]) -> list[str]:
    if "estimate" in result:
        return _estimate(result)
    blocks = [
        _iterations(result["iterations"]),
        _artifacts(result["artifacts"]),
        checks.runs(result["checks"]),
        _problems(result),
        _verdict(result),
    ]
    return [line for block in blocks if block for line in ["", *block]][1:]


def history(result: dict[str, Any]) -> list[str]:
    if "sessions" not in result:
        about = [(name.capitalize(), result[name]) for name in ("task", "output", "model")]
        return [*record([*about, ("Started", result["created_at"])]), "", *run(result)]
    if not result["sessions"]:
        return [
            "No sessions. `muscle run --task TEXT` starts one.",
            "For reviews, see `muscle jobs list` and `muscle memory history`.",
        ]
    rows = []
    for session in result["sessions"]:
        first = session["session_id"], _status(session), session["created_at"]
        spent = str(session["total_iterations"]), f"{session['total_tokens']:,}"
        rows.append([*first, *spent, _short(session["task"], 60)])
    return listing(("ID", "STATUS", "STARTED", "ITERATIONS", "TOKENS", "TASK"), rows)


def remedies(result: dict[str, Any]) -> list[str]:
    if not result["total"]:
        return ["No remedies. `muscle run` learns them, and `muscle kb knowledge-add` takes yours."]
    lines = []
    for remedy in result["remedies"]:
        score = f"worked {remedy['successes']:,} of {count(remedy['uses'], 'time')}"
        about = [remedy["id"], remedy["origin"], remedy["language"]]
        about.append(score if remedy["uses"] else "not offered yet")
        lines += [styled(_error(remedy), "bold"), "  " + styled(_commas(about), "dim")]
        if remedy["root_cause"]:
            lines += paragraph(f"Cause: {remedy['root_cause']}", "  ")
        lines += [*(f"  {line}" for line in remedy["solution"].split("\n")), ""]
    return [*lines, f"{len(result['remedies']):,} of {result['total']:,} shown."]


def added(result: dict[str, Any]) -> list[str]:
    return [f"{'Added' if result['added'] else 'Already known as'} remedy {result['id']}."]


def statistics(result: dict[str, Any]) -> list[str]:
    if not result["sessions"]:
        return ["No outcome is in the log. Each `muscle run` that succeeds or gives up adds one."]
    wins = f"{result['succeeded']:,} of {result['sessions']:,}, {result['first_try']:,} at once"
    lines = record(
        [
            ("Succeeded", wins),
            ("Endings", shown(result["by_status"])),
            ("Won by", shown(result["winning_strategies"])),
            ("Median iterations to win", shown(result["median_iterations"])),
            ("Tokens", f"{result['total_tokens']:,}"),
        ]
    )
    errors = [[str(error["sessions"]), _error(error)] for error in result["common_errors"]]
    return lines + (["", *listing(("SESSIONS", "ERROR"), errors)] if errors else [])


def guidance(result: dict[str, Any]) -> list[str]:
    return [result["prompt"] or "Nothing is added to prompts yet: no error was mended or recurred."]


def escalations(result: dict[str, Any]) -> list[str]:
    lines = []
    for entry in result["escalations"]:
        see = "history" if entry["kind"] == "run" else "findings show"
        about = [entry["id"], entry["kind"], entry["state"], entry["created_at"]]
        lines += [styled(one_line(entry["subject"]), "bold"), "  " + styled(_commas(about), "dim")]
        lines += paragraph(entry["reason"], "  ")
        lines += paragraph(entry["resolution"] or f"See `muscle {see} {entry['ref']}`.", "  ")
        lines.append("")
    return lines[:-1] or ["Nothing is waiting for you."]


def resolved(result: dict[str, Any]) -> list[str]:
    return [f"Escalation {result['id']} is resolved: {one_line(result['resolution'])}"]


def _estimate(result: dict[str, Any]) -> list[str]:
    figures = {
        "First prompt": result["first_prompt_tokens"],
        "One iteration": result["one_iteration_tokens"],
        f"At the limit of {result['max_iterations']}": result["all_iterations_tokens"],
        "--budget auto": result["auto_budget"],
    }
    rows = [(label, f"{tokens:,} tokens") for label, tokens in figures.items()]
    title = "This is an estimate. No request was made."
    return [title, *record(rows), "", *paragraph(result["method"], "")]


def _iterations(steps: list[dict[str, Any]]) -> list[str]:
    rows = []
    refused: dict[str, list[str]] = {}
    for step in steps:
        left = step["problem_count"]
        outcome = {None: "not checked", 0: "passed"}.get(left) or count(left, "problem")
        numbers = str(len(step["files"])), f"{step['tokens']:,}"
        rows.append([str(step["iteration"]), step["strategy"], *numbers, outcome])
        for entry in step["refused"]:
            refused.setdefault(entry["reason"], []).append(str(step["iteration"]))
    header = ("ITERATION", "STRATEGY", "FILES", "TOKENS", "RESULT")
    notes = [
        styled(f"Refused in iteration {_commas(when)}: ", "yellow") + reason
        for reason, when in refused.items()
    ]
    return [*listing(header, rows), *notes] if rows else []


def _artifacts(files: list[dict[str, Any]]) -> list[str]:
    rows = [
        [file["action"], file["path"], f"yours is in {file['backup']}" if file["backup"] else ""]
        for file in files[:_FILES_SHOWN]
    ]
    return table(rows) + _and_more(len(files), _FILES_SHOWN)


def _problems(result: dict[str, Any]) -> list[str]:
    lines = []
    for problem in result["problems"][:_PROBLEMS_SHOWN]:
        line = f":{problem['line']}" if problem["line"] else ""
        place = problem["test"] or (problem["file"] and problem["file"] + line)
        words = _error(problem | {"pattern": problem["message"].partition("\n")[0]})
        lines.append(f"{styled(one_line(place), 'bold')}: {words}" if place else words)
    return lines + _and_more(result["problem_count"], _PROBLEMS_SHOWN)


def _verdict(result: dict[str, Any]) -> list[str]:
    budget, name = result["budget_info"], result["session_id"]
    tokens = count(budget["used"], "token")
    spent = [
        count(result["total_iterations"], "iteration"),
        f"about {tokens}" if budget["estimated"] else tokens,
        f"{result['total_duration_seconds']:.1f}s",
    ]
    lines = [f"Session {name}: {_status(result)}. {result['reason']}".strip()]
    lines.append(f"{_commas(spent)}. {_tests(result)}")
    if unread := result["unchecked_files"]:
        lines.append(styled(f"No check reads {_short(_commas(unread), 300)}.", "yellow"))
    if result["git_commit"]:
        pushed = f", and pushed to {place}" if (place := result.get("git_pushed_to")) else ""
        lines.append(f"Committed as {result['git_commit'][:12]}{pushed}.")
    if result["git_problem"]:
        step = "pushed" if result["git_commit"] else "committed"
        lines.append(styled(f"Not {step}: {result['git_problem']}.", "bold red"))
    if result["status"] == "budget_exceeded":
        lines.append("A new run with the same --output and a larger --budget goes on from here.")
    elif result["resumable"]:
        lines.append(f"`muscle resume {name}` goes on from here.")
    return lines


def _tests(result: dict[str, Any]) -> str:
    if not result["tests_ran"]:
        return styled("No tests ran.", "yellow")
    if not result["tests"]:
        return "A test command ran, but did not say how many tests."
    return f"Tests: {shown(result['tests'])}."


def _status(session: dict[str, Any]) -> str:
    return styled(session["status"].replace("_", " "), _COLOURS.get(session["status"], "red"))


def _error(error: dict[str, Any]) -> str:
    source = " ".join(filter(None, (error["tool"], error["rule"])))
    return one_line(f"{error['pattern']} [{source}]" if source else error["pattern"])


def _and_more(total: int, most: int) -> list[str]:
    return [f"... and {total - most:,} more."] if total > most else []


def _commas(parts: list[Any]) -> str:
    return ", ".join(filter(None, parts))


def _short(text: str, limit: int) -> str:
    return terminal.shortened(" ".join(text.split()), limit)
