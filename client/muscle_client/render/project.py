"""Render the project's status, its settings and its daemon."""

import json
from typing import Any

from muscle_client.render.review import tally, updated
from muscle_client.render.terminal import count, one_line, styled, table

_COLOURS = {"ok": "green", "info": "cyan", "warn": "yellow", "fail": "bold red"}

_HOSTS = {"claude": "Claude Code", "codex": "Codex"}


def status(result: dict[str, Any]) -> list[str]:
    state = "enabled" if result["enabled"] else "disabled; `muscle enable` switches it on"
    rows = [("Project", result["project_path"])]
    if result["checkout"] != result["project_path"]:
        rows.append(("Checkout", result["checkout"]))
    rows.append(("State", state if result["initialized"] else "not initialised; run `muscle init`"))
    rows.append(("Model", _model(result["model"])))
    rows += [("Down", _paused_model(rest)) for rest in result.get("resting_models", [])]
    if result["initialized"]:
        rows.append(("Hooks", _hooks(result.get("hooks_fired", {}))))
        if (gate := result.get("gate", "disabled")) != "disabled":
            rows.append(("Stop gate", gate))
        rows += _modes(result)
        tokens = count(result["tokens_used"], "token")
        rows.append(("Reviews", f"{result['reviews']:,} stored, with {tokens}"))
        rows.append(("Findings", _caught(result["finding_counts"])))
        rows.append(("Rules", shown(result["rule_counts"])))
    if last := result["last_review"]:
        outcome = tally(last["summary"]) if last["status"] == "complete" else last["status"]
        rows.append(("Last review", f"{outcome} ({last['target']}, {last['at']})"))
    if jobs := result["job_counts"]:
        rows.append(("Jobs", shown(jobs)))
    return record(rows)


def init(result: dict[str, Any]) -> list[str]:
    opening = "Initialised" if result["created"] else "Already initialised:"
    rows = [*_modes(result), ("Model", _model(result["model"]))]
    if old := result["imported"]:
        taken = f"{count(old['rules'], 'rule')} and {count(old['notes'], 'note')}"
        rows.append(("Imported", f"{taken} from the original MUSCLE"))
        rows += [("Its files", old["backup"]), ("Left out", shown(old["settings_left_out"]))]
    files = {"auto": "CLAUDE.md and AGENTS.md", "claude-code": "CLAUDE.md"}
    pages = files.get(result.get("platform", "auto"), "AGENTS.md")
    return [
        f"{opening} {one_line(result['project_path'])}",
        *record(rows),
        *_steps(result.get("steps", [])),
        f"Next, try `muscle review --changed`. Proven lessons go into {pages}, and into skills.",
    ]


def _steps(steps: list[dict[str, Any]]) -> list[str]:
    lines = ["", "These steps are left, and none was taken:"]
    for step in steps:
        lines += [f"  {styled(step['command'], 'bold')}", f"    {step['offer']} {step['cost']}"]
    return [*lines, ""] if steps else []


def _caught(counts: dict[str, int]) -> str:
    """Say how much was caught here, and what came of it."""
    outcomes = {
        "fixed": "fixed",
        "open": "still open",
        "regressed": "back after a fix",
        "dismissed": "dismissed or expired",
        "absent": "not in this checkout",
    }
    parts = [f"{counts[state]:,} {words}" for state, words in outcomes.items() if counts.get(state)]
    total = sum(counts.get(state, 0) for state in outcomes)
    text = f"{total:,} caught: {', '.join(parts)}" if total else "none caught yet"
    return f"{text}; {count(counts['lead'], 'unjudged lead')}" if counts.get("lead") else text


def _hooks(fired: dict[str, str]) -> str:
    times = [f"{_HOSTS.get(host, host)} (latest session {at})" for host, at in fired.items()]
    return (
        f"fired in {' and '.join(times)}" if times else "none has fired here; see `muscle doctor`"
    )


def plugin_installed(result: dict[str, Any]) -> list[str]:
    opening = "Installed" if result["changed"] else "Already installed:"
    host = _HOSTS[result["host"]]
    return [f"{opening} the plugin {result['version']} for {host}. {result['next_step']}"]


def switch(result: dict[str, Any]) -> list[str]:
    if result["enabled"]:
        return ["Enabled."]
    return ["Disabled: reviews are no longer stored, nor run in the background."]


def doctor(result: dict[str, Any]) -> list[str]:
    rows = []
    for check in result["checks"]:
        mark = styled(check["status"], _COLOURS[check["status"]])
        rows.append([mark, check["label"], check["detail"]])
        if check["hint"]:
            rows.append(["", "", styled(check["hint"], "bold")])
    failed = sum(check["status"] == "fail" for check in result["checks"])
    return [*table(rows), "", f"{count(failed, 'check')} failed." if failed else "No check failed."]


def uninstall(result: dict[str, Any]) -> list[str]:
    rows = [(name.title(), ", ".join(result[name])) for name in ("removed", "kept") if result[name]]
    return record(rows) or [f"There is nothing of muscle's in {one_line(result['project_path'])}."]


def settings(result: dict[str, Any]) -> list[str]:
    rows = []
    for row in result["settings"]:
        origin = "" if row["origin"] == "default" else styled(f"({row['origin']})", "cyan")
        rows.append([row["key"], shown(row["value"]), origin])
    files = [("Project file", result["project_file"]), ("User file", shown(result["user_file"]))]
    return [*table(rows), "", *record([*files, ("Model", _model(result["model"]))])]


def setting(result: dict[str, Any]) -> list[str]:
    line = one_line(f"{result['key']} = {shown(result['value'])} in {result['file']}")
    return [line, *updated(result.get("files", []))]


def reset(result: dict[str, Any]) -> list[str]:
    copy = f" The old file is {result['backup']}." if result["backup"] else ""
    opening = "Updated" if result["changed"] else "Nothing to reset in"
    return [one_line(f"{opening} {result['file']}.{copy}")]


def api_key(result: dict[str, Any]) -> list[str]:
    lines = [f"Stored the key in {one_line(result['stored_in'])}."] if result["stored_in"] else []
    if result["removed"]:
        lines.append("Deleted the stored key.")
    if source := result["source"]:
        origin = "the stored key" if source == "stored" else f"the key in {source}"
        return [*lines, f"Requests to {result['server']} use {origin}."]
    return [*lines, f"There is no key for {result['server']}. Store one with `--key -`."]


def trust(result: dict[str, Any]) -> list[str]:
    rows = [one_line(f"Trusted {key} = {value}") for key, value in result["trusted"].items()]
    return rows or ["None of this project's settings needs trust."]


def untrust(result: dict[str, Any]) -> list[str]:
    return ["Withdrew your approval." if result["removed"] else "Nothing was trusted."]


def daemon(result: dict[str, Any]) -> list[str]:
    if problem := result.get("problem"):
        opening = "" if result["running"] else "Not running. Its last start failed: "
        return [one_line(f"{opening}{problem['message']} {problem['hint']}")]
    if not result["running"]:
        reason = "" if result["initialized"] else " This project is not initialised."
        return [f"Not running.{reason}"]
    busy = count(result["active_jobs"], "active job")
    running = f"Running as process {result['pid']} (version {result['version']}, {busy})."
    return [*_interrupted(result), running, f"Socket: {result['socket']}"]


def stopped(result: dict[str, Any]) -> list[str]:
    return [*_interrupted(result), "Stopped." if result["stopped"] else "It was not running."]


def logs(result: dict[str, Any]) -> list[str]:
    return result["lines"] or [f"Nothing in {one_line(result['log'])}."]


def record(rows: list[tuple[str, str]]) -> list[str]:
    return table([styled(label, "dim"), value] for label, value in rows)


def shown(value: Any) -> str:
    if isinstance(value, dict) and not all(isinstance(n, int | float) for n in value.values()):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        value = [f"{number:,} {name.replace('_', ' ')}" for name, number in value.items() if number]
    if isinstance(value, list):
        return ", ".join(map(shown, value)) or "-"
    if isinstance(value, float):
        return f"{value:g}"
    return "-" if value is None else str(value)


def _interrupted(result: dict[str, Any]) -> list[str]:
    jobs = result.get("interrupted_jobs", [])
    return [f"Interrupted job {job}; `muscle resume {job}` runs it again." for job in jobs]


def _paused_model(rest: dict[str, Any]) -> str:
    pause = count(rest["seconds_left"], "more second")
    return f"{rest['model']}: {rest['reason']}. Background work passes it over for {pause}."


def _modes(result: dict[str, Any]) -> list[tuple[str, str]]:
    """List the ways of borrowing lessons that are not at their default."""
    modes = {"Related projects": "related_project_mode", "Model packs": "model_pack_mode"}
    return [(label, result[key]) for label, key in modes.items() if result[key] != "suggest"]


def _model(model: dict[str, Any]) -> str:
    if not model["name"]:
        return f"none ({model['reason']}). {model['hint']}"
    source, stages = model["key_source"], model.get("stages", {})
    key = {None: "no key", "stored": "stored key"}.get(source, f"key from {source}")
    if model["base_url"]:
        text = f"{model['name']} at {model['base_url']} ({key})"
    elif model["provider"] == "agent":
        text = "the calling agent, through `muscle tasks`"
    else:
        text = f"{stages['find'][0]} (with its own login)"
    if len({name for chain in stages.values() for name in chain}) > 1:
        text += "".join(f"; {stage}: {', then '.join(chain)}" for stage, chain in stages.items())
    return text
