"""Render Lanes and directives, for a person or an agent to read."""

import json
import os
import shlex
from collections.abc import Iterable
from typing import Any

from muscle_client.render import checks
from muscle_client.render.terminal import count, listing, one_line, section, styled

_HEADINGS = {
    "objective": "Objective",
    "next_action": "Next action",
    "decisions": "Decisions",
    "open_issues": "Open issues",
    "required_reads": "Required reads",
    "completed": "Completed",
    "artifacts": "Artifacts",
    "verification": "Verification",
}
_COLOURS = {"valid": "green", "stale": "red", "unknown": "yellow"}


def brief(result: dict[str, Any]) -> list[str]:
    checkpoint, unsaved, lines = result["checkpoint"], result["unsaved"], changed(result)
    for key, heading in _HEADINGS.items():
        items = checkpoint[key] if isinstance(checkpoint[key], list) else [checkpoint[key]]
        if cut := checkpoint["omitted"].get(key):
            heading += f" ({cut:,} cut or left out; see `lane show`)"
        if key == "next_action":
            lines += _conversation(result)
            if result["conversation"]["requests"] and not result["conversation"]["outdated"]:
                heading += ", as saved before those requests"
        lines += _bullets(heading, items)
    findings = [
        f"{f['id']} {f['severity']} {f['file']}:{f['line']} {f['title']}"
        for f in result["findings"]
    ]
    stale = [f"{each['text']} ({each['reason']})" for each in result["stale_evidence"]]
    gaps = [_gap(gap) for gap in result["source_gaps"]]
    if earlier := result["conversation"]["earlier"]:
        gaps.append(f"`lane requests` quotes those requests: {', '.join(earlier)}")
    if unsaved["requests"]:
        ids = [each["id"] for each in result["conversation"]["requests"]]
        advice = (
            f'; once a save holds what they ask, give it --source "{", ".join(ids)}"' if ids else ""
        )
        gaps.append(f"{count(unsaved['requests'], 'request')} since the last save{advice}")
    lines += _bullets("Directives", map(_directive, result["directives"]))
    lines += _bullets("Also changed in another worktree", map(_overlap, result["overlaps"]))
    lines += _bullets("Open findings", findings)
    lines += _bullets("Workspace since the last save", _drift(result["drift"]))
    lines += _bullets("Done after the last save", _unsaved_work(unsaved))
    lines += _bullets("Stale evidence", stale)
    lines += _bullets("Source gaps", gaps) + _receipt(result["receipt"])
    context = styled(f"Context: {_context(result['context'])}.", "dim")
    return [*lines, "", context, _next_step(result)]


def changed(result: dict[str, Any]) -> list[str]:
    name = styled(f"Lane {result['role']} {result['lane']}", "bold")
    facts = [f"version {result['version']}", _holder(result)]
    if result["scopes"]:
        facts.append(f"scope {', '.join(result['scopes'])}")
    if result["predecessor"]:
        facts.append(f"continues {result['predecessor']}")
    lines = [f"{name} is {result['state']}: {one_line('; '.join(filter(None, facts)))}."]
    if result.get("new_worktree"):
        lines.append(one_line(f"Its worktree is on the new branch {result['branch']}. Work there:"))
        lines.append(f"  cd {one_line(shlex.quote(result['checkout']))}")
    return lines


def requests(result: dict[str, Any]) -> list[str]:
    lines = _bullets("Requests that no source note accounts for", map(_quote, result["requests"]))
    return lines[1:] or ["There is no request to show."]


def shared(result: dict[str, Any]) -> list[str]:
    if result["shared"]:
        return [f"Commit {result['file']} to share the Lane. Each save rewrites it."]
    return [f"There is no {result['file']} now. Commit that to stop sharing the Lane."]


def saved(result: dict[str, Any]) -> list[str]:
    name, used = f"{result['role']} {result['lane']}", 100 * result["bytes"] // result["limit"]
    if not result["saved"]:
        return [f"Nothing to save: Lane {name} stays at version {result['version']}."]
    gap = any(each["version"] == result["version"] for each in result["source_gaps"])
    warning = " It has no --source." if gap and not result["warnings"] else ""
    return [f"Saved version {result['version']} of Lane {name} ({used}% full).{warning}"]


def closed(result: dict[str, Any]) -> list[str]:
    return [*changed(result), *_receipt(result["receipt"])]


def shown(result: dict[str, Any]) -> list[str]:
    if attempt := result["attempt"]:
        opening = f"Refused at {attempt['at']}, from {attempt['writer']}. {attempt['summary']}"
        delta = json.dumps(attempt["details"]["delta"], indent=2, ensure_ascii=False)
        return [one_line(opening), delta]
    lines = changed(result)
    for key, heading in _HEADINGS.items():
        lines += _bullets(heading, result["checkpoint"][key])
    lines += _bullets("Also changed in another worktree", map(_overlap, result["overlaps"]))
    return lines + _receipt(result["receipt"])


def listed(result: dict[str, Any]) -> list[str]:
    rows, overlaps, named = [], [], set()
    for lane in result["lanes"]:
        label, scopes = f"{lane['role']} {lane['lane']}", ", ".join(lane["scopes"])
        who = [state_of(lane), lane["writer"] or "", place_of(lane)]
        rows.append([lane["role"], lane["lane"], *who, scopes, lane["objective"][:60]])
        named.add(label)
        overlaps += [
            f"{label} and {other['lane']}: {_files(other['files'][:5], other['file_count'])}"
            for other in lane["overlaps"]
            if other["lane"] not in named
        ]
    empty = "No Lanes. `muscle lane create ROLE LANE --objective TEXT` starts one."
    header = "ROLE", "LANE", "STATE", "WRITER", "WHERE", "SCOPE", "OBJECTIVE"
    return listing(header, rows, empty) + _bullets("Changed in two worktrees", overlaps)


def state_of(lane: dict[str, Any]) -> str:
    return ", ".join([lane["state"], *(key for key in ("idle", "shared") if lane[key])])


def place_of(lane: dict[str, Any]) -> str:
    folder = os.path.basename(lane["checkout"])
    return f"{folder} ({lane['branch']})" if lane["branch"] else folder


def history(result: dict[str, Any]) -> list[str]:
    rows = []
    for entry in result["versions"]:
        sources = (f"Source: {source[:200]}" for source in entry.get("sources", []))
        summary = " ".join([entry["summary"], *sources])
        rows.append([entry["at"], f"version {entry['version']}", entry["writer"] or "", summary])
    for entry in result["attempts"]:
        rows.append([entry["at"], f"attempt {entry['number']}", entry["writer"], entry["summary"]])
    for entry in result["journal"]:
        words = filter(None, [entry["summary"], entry["details"].get("outcome")])
        rows.append([entry["at"], entry["kind"], entry["writer"], ": ".join(words)])
    return listing(("AT", "WHAT", "WRITER", ""), sorted(rows, key=lambda row: row[0]))


def exported(result: dict[str, Any]) -> list[str]:
    return [result["markdown"].rstrip("\n")]


def directive(result: dict[str, Any]) -> list[str]:
    return [one_line(_directive(result))]


def directives(result: dict[str, Any]) -> list[str]:
    return [one_line(_directive(each)) for each in result["directives"]] or ["No directives."]


def _directive(item: dict[str, Any]) -> str:
    to = f"{item['to']} {item['lane']}" if item["lane"] else item["to"]
    return f"{item['id']} from {item['sender']} to {to} ({item['state']}): {item['text']}"


def _conversation(result: dict[str, Any]) -> list[str]:
    said, heading = result["conversation"], "What the user said after the last save"
    if said["outdated"]:
        heading = (
            "What the user said here, unsaved. Another clone has saved since; if they differ, ask"
        )
    if said["cut"]:
        heading += " (cut; see `lane requests`)"
    lines = _bullets(heading, [*map(_quote, said["requests"]), said["missing"]])
    when = "" if said["answered"] else ", from before the last request"
    lines += _bullets(f"The agent's last answer{when}", [said["last_answer"]])
    return lines + _bullets("The agent's open to-do list", said["todos"])


def _quote(quote: dict[str, Any]) -> str:
    when = f", before save {quote['gap']}" if quote["gap"] else ""
    when += "" if quote["delivered"] else ", which the agent never got"
    return f"{quote['id']}{when}: {quote['text']}"


def _gap(gap: dict[str, Any]) -> str:
    what = f" for {count(gap['requests'], 'request')}" if gap["requests"] else ""
    return f"Save {gap['version']} has no source note{what}"


def _overlap(other: dict[str, Any]) -> str:
    files = _files(other["files"][:10], other["file_count"])
    return f"{files}, by Lane {other['lane']} in {other['checkout']}: {other['objective']}"


def _holder(result: dict[str, Any]) -> str:
    if result["successor"] and result["state"] == "closed":
        return f"continued in {result['successor']}"
    idle = ", long idle" if result["idle"] else ""
    return f"its writer is {result['writer']}{idle}" if result["writer"] else ""


def _bullets(heading: str, items: Iterable[str | None]) -> list[str]:
    return section(heading, ["  - " + item.replace("\n", "\n    ") for item in items if item])


def _files(names: list[str], total: int) -> str:
    rest = f" and {total - len(names):,} more" if total > len(names) else ""
    return one_line(", ".join(names)) + rest


def _unsaved_work(unsaved: dict[str, Any]) -> list[str | None]:
    work = []
    if unsaved["files"]:
        work.append(f"Edited: {_files(unsaved['files'], unsaved['file_count'])}")
    for check in unsaved["checks"]:
        when = ", before the last edit" if check["stale"] else ""
        work.append(f"`{check['command']}`: {check['outcome']}{when}")
    refused = [f"A refused save: `lane show --attempt {n}`" for n in unsaved["refused_saves"]]
    return [*work, unsaved["snapshot"], *refused]


def _drift(drift: dict[str, Any]) -> list[str]:
    lines = []
    if not drift["known"]:
        files = count(drift["files"], "file")
        lines.append(f"Unknown: no saved state to compare. {files} not committed")
    if drift["changed"]:
        lines.append(f"Changed: {_files(drift['changed'], drift['changed_count'])}")
    if drift["outside_scope"]:
        lines.append(f"{drift['outside_scope']:,} of those are outside the scope")
    if drift["head"] != drift["saved_head"]:
        old, new = drift["saved_head"] or "nothing", drift["head"] or "nothing"
        lines.append(f"HEAD moved from {old[:8]} to {new[:8]}")
    for path, why in drift["unread"].items():
        lines.append(f"Not read, so this is partial: {path} ({why})")
    return lines or ["Nothing has changed"]


def _receipt(receipt: dict[str, Any] | None) -> list[str]:
    if not receipt:
        return []
    status = styled(receipt["status"], _COLOURS[receipt["status"]])
    since = f" Changed since: {_files(receipt['changed'], 0)}." if receipt["changed"] else ""
    covered = one_line(", ".join(receipt["scopes"])) or "the whole checkout"
    opening = f"Receipt {receipt['id']} of {receipt['closed_at']}, for {covered}, is {status}; "
    opening += f"checks: {receipt['checks_status']}.{since}"
    lines = ["", opening, *checks.runs(receipt["checks"])]
    lines += _bullets("Unverified", receipt["unverified"])
    return lines + _bullets("Reopen if", receipt["reopen_conditions"])


def _context(context: dict[str, Any] | None) -> str:
    if not context:
        return "unknown"
    share = f", {context['percent']}% of the window" if context["window"] else ""
    return f"{count(context['tokens'], 'token')}{share}, at {context['at']}"


def _next_step(result: dict[str, Any]) -> str:
    name = f"{result['role']} {result['lane']}"
    if result["yours"]:
        return styled("You are its writer.", "green")
    if result["state"] == "closed":
        after = result["successor"]
        return "To go on: muscle lane " + (f"resume {after}" if after else f"reopen {name}")
    who = f" --writer {shlex.quote(result['given_writer'])}" if result["given_writer"] else ""
    return f"To take it over: muscle lane claim {name} --token {result['review_token']}{who}"
