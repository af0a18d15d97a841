"""Lanes and directives, for a person or an agent to read."""

import json
import shlex
from collections.abc import Iterable
from typing import Any

from muscle_client.render import checks
from muscle_client.render.terminal import count, listing, one_line, styled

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
        cut = checkpoint["omitted"].get(key)
        lines += _section(
            heading + f" ({cut:,} cut or left out; see `lane show`)" * bool(cut)
            if cut
            else heading,
            items,
        )
    work = [f"Edited: {_files(unsaved['files'], unsaved['file_count'])}"] * bool(unsaved["files"])
    work += [
        f"`{c['command']}`: {c['outcome']}{', before the last edit' * c['stale']}"
        for c in unsaved["checks"]
    ]
    work += [
        unsaved["snapshot"],
        *(f"A refused save: `lane show --attempt {n}`" for n in unsaved["refused_saves"]),
    ]
    gaps = [f"Save {gap['version']} has no source note" for gap in result["source_gaps"]]
    gaps += [f"{count(unsaved['requests'], 'request')} since the last save"] * bool(
        unsaved["requests"]
    )
    lines += _section("Directives", (_directive(each) for each in result["directives"]))
    lines += _section(
        "Open findings",
        (
            f"{f['id']} {f['severity']} {f['file']}:{f['line']} {f['title']}"
            for f in result["findings"]
        ),
    )
    lines += _section("Workspace since the last save", _drift(result["drift"]))
    lines += _section("Done after the last save", work)
    lines += _section(
        "Stale evidence", (f"{e['text']} ({e['reason']})" for e in result["stale_evidence"])
    )
    lines += _section("Source gaps", gaps) + _receipt(result["receipt"])
    return [*lines, "", styled(f"Context: {_context(result['context'])}.", "dim"), _way_on(result)]


def changed(result: dict[str, Any]) -> list[str]:
    name = styled(f"Lane {result['role']} {result['lane']}", "bold")
    facts = [f"version {result['version']}", _holder(result)]
    facts += [f"scope {', '.join(result['scopes'])}"] * bool(result["scopes"])
    facts += [f"continues {result['predecessor']}"] * bool(result["predecessor"])
    return [f"{name} is {result['state']}: {one_line('; '.join(filter(None, facts)))}."]


def saved(result: dict[str, Any]) -> list[str]:
    name, room = f"{result['role']} {result['lane']}", 100 * result["bytes"] // result["limit"]
    if not result["saved"]:
        return [f"Nothing to save: Lane {name} stays at version {result['version']}."]
    gap = any(each["version"] == result["version"] for each in result["source_gaps"])
    return [
        f"Saved version {result['version']} of Lane {name} ({room}% full)."
        + " It has no --source." * gap
    ]


def closed(result: dict[str, Any]) -> list[str]:
    return [*changed(result), *_receipt(result["receipt"])]


def shown(result: dict[str, Any]) -> list[str]:
    if attempt := result["attempt"]:
        opening = one_line(
            f"Refused at {attempt['at']}, from {attempt['writer']}. {attempt['summary']}"
        )
        return [opening, json.dumps(attempt["details"]["delta"], indent=2, ensure_ascii=False)]
    sections = (_section(heading, result["checkpoint"][key]) for key, heading in _HEADINGS.items())
    return [
        *changed(result),
        *(line for lines in sections for line in lines),
        *_receipt(result["receipt"]),
    ]


def listed(result: dict[str, Any]) -> list[str]:
    rows = [
        [
            e["role"],
            e["lane"],
            e["state"] + ", idle" * e["idle"],
            e["writer"] or "",
            ", ".join(e["scopes"]),
            e["objective"][:60],
        ]
        for e in result["lanes"]
    ]
    empty = ["No Lanes. `muscle lane create ROLE LANE --objective TEXT` starts one."]
    return (
        listing(("ROLE", "LANE", "STATE", "WRITER", "SCOPE", "OBJECTIVE"), rows) if rows else empty
    )


def history(result: dict[str, Any]) -> list[str]:
    rows = [
        [
            e["at"],
            f"version {e['version']}",
            e["writer"] or "",
            " ".join([e["summary"], *(f"Source: {s[:200]}" for s in e.get("sources", []))]),
        ]
        for e in result["versions"]
    ]
    rows += [
        [e["at"], f"attempt {e['number']}", e["writer"], e["summary"]] for e in result["attempts"]
    ]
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
    return f"{item['id']} from {item['sender']} to {item['to']} ({item['state']}): {item['text']}"


def _holder(result: dict[str, Any]) -> str:
    if result["successor"] and result["state"] == "closed":
        return f"continued in {result['successor']}"
    return (
        f"its writer is {result['writer']}{', long idle' * result['idle']}"
        if result["writer"]
        else ""
    )


def _section(heading: str, items: Iterable[str | None]) -> list[str]:
    rows = ["  - " + item.replace("\n", "\n    ") for item in items if item]
    return ["", styled(heading, "bold"), *rows] if rows else []


def _files(names: list[str], total: int) -> str:
    return one_line(", ".join(names)) + f" and {total - len(names):,} more" * (total > len(names))


def _drift(drift: dict[str, Any]) -> list[str]:
    lines = [f"Changed: {_files(drift['changed'], drift['changed_count'])}"] * bool(
        drift["changed"]
    )
    lines += [f"{drift['outside_scope']:,} of those are outside the scope"] * bool(
        drift["outside_scope"]
    )
    if drift["head"] != drift["saved_head"]:
        lines.append(
            "HEAD moved from {:.8} to {:.8}".format(
                *(drift[k] or "nothing" for k in ("saved_head", "head"))
            )
        )
    lines += [
        f"Not read, so this is partial: {path} ({why})" for path, why in drift["unread"].items()
    ]
    if not drift["known"]:
        return [
            f"Unknown: no saved state to compare. {count(drift['files'], 'file')} not committed",
            *lines,
        ]
    return lines or ["Nothing has changed"]


def _receipt(receipt: dict[str, Any] | None) -> list[str]:
    if not receipt:
        return []
    status = styled(receipt["status"], _COLOURS[receipt["status"]])
    since = f" Changed since: {_files(receipt['changed'], 0)}." * bool(receipt["changed"])
    covered = one_line(", ".join(receipt["scopes"])) or "the whole checkout"
    opening = f"Receipt {receipt['id']} of {receipt['closed_at']}, for {covered}, is {status}; "
    opening += f"checks: {receipt['checks_status']}.{since}"
    return [
        "",
        opening,
        *checks.runs(receipt["checks"]),
        *_section("Unverified", receipt["unverified"]),
        *_section("Reopen if", receipt["reopen_conditions"]),
    ]


def _context(context: dict[str, Any] | None) -> str:
    if not context:
        return "unknown"
    share = f", {context['percent']}% of the window" if context["window"] else ""
    return f"{count(context['tokens'], 'token')}{share}, at {context['at']}"


def _way_on(result: dict[str, Any]) -> str:
    name = f"{result['role']} {result['lane']}"
    if result["yours"]:
        return styled("You are its writer.", "green")
    if result["state"] == "closed":
        after = result["successor"]
        return "To go on: muscle lane " + (f"resume {after}" if after else f"reopen {name}")
    who = f" --writer {shlex.quote(result['given_writer'])}" if result["given_writer"] else ""
    return f"To take it over: muscle lane claim {name} --token {result['review_token']}{who}"
