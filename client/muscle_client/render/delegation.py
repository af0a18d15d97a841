"""Render the results of `muscle route`, `muscle pack` and `muscle foresight`."""

from collections.abc import Iterable
from typing import Any

from muscle_client.render import terminal
from muscle_client.render.terminal import count, listing, one_line, paragraph, section, styled

_COLOURS = {"mechanical": "green", "reasoning": "yellow", "architectural": "red"}
_ADVICE = {
    "mechanical": "Delegate it.",
    "reasoning": "Delegate it, and verify the result.",
    "architectural": "Keep it with the host's model.",
}
_BASES = {"named": "named by the task", "given": "as given", "guessed": "a guess"}
_MOST_OMISSIONS = 5


def route(result: dict[str, Any]) -> list[str]:
    tier = result["tier"]
    confidence = styled(f"(confidence {result['confidence']:.2f})", "dim")
    lines = [f"{styled(tier, f'bold {_COLOURS[tier]}')}  {_ADVICE[tier]} {confidence}", ""]
    lines += _subtable(
        [styled(reason["source"], "dim"), reason["text"] + _leaning(reason, tier)]
        for reason in result["reasons"]
    )
    if result["fallback"]:
        basis = f"Offline: {result['fallback_reason']}."
    else:
        cost = "from the cache" if result["from_cache"] else count(result["tokens_used"], "token")
        basis = f"A model was asked ({cost})."
    lines += ["", *_scope(result["scope"]), styled(basis, "dim")]
    if result["id"]:
        command = f"muscle route record {result['id']} --outcome success|failure|escalated"
        lines.append(styled(f"Afterwards: {command}", "dim"))
    return lines


def recorded(result: dict[str, Any]) -> list[str]:
    effect = (
        "It counts when like work is routed."
        if result["done_by"] == "delegate"
        else "The host did it, so it moves no tier. If it was delegated, add --by delegate."
    )
    return [f"Recorded {result['id']} ({result['tier']}) as {result['outcome']}. {effect}"]


def routes(result: dict[str, Any]) -> list[str]:
    rows = []
    for each in result["routes"]:
        tier, task = styled(each["tier"], _COLOURS[each["tier"]]), _task(each)
        rows.append([each["id"], each["created_at"][:10], tier, each["outcome"] or "-", task])
    return listing(["ID", "DATE", "TIER", "OUTCOME", "TASK"], rows, "No task has been routed yet.")


def packed(result: dict[str, Any]) -> list[str]:
    if result["markdown"]:
        return document(result)
    size = f"about {result['tokens']:,} of {result['max_tokens']:,} tokens"
    held = f"{count(len(result['files']), 'file')}, {count(result['lessons'], 'lesson')}"
    lines = [f"{styled('Pack ' + result['id'], 'bold')}  {held}, {size}", ""]
    lines += _subtable(
        [each["file"], styled(_excerpt_size(each), "dim")] for each in result["files"]
    )
    gaps = [[gap["file"], styled(gap["reason"], "dim")] for gap in result["left_out"]]
    lines += section("Left out", _subtable(gaps[:_MOST_OMISSIONS]))
    if (more := result["left_out_count"] - _MOST_OMISSIONS) > 0:
        lines.append(styled(f"  and {more:,} more; see --json", "dim"))
    lines += ["", f"Written to {' and '.join(filter(None, (result['path'], result['out'])))}."]
    if result["path"]:
        lines.append(styled(f"Pass --pack {result['id']} to review, run or lifeline.", "dim"))
    return lines


def document(result: dict[str, Any]) -> list[str]:
    return [result["markdown"].rstrip("\n")]


def packs(result: dict[str, Any]) -> list[str]:
    rows, stale = [], []
    for pack in result["packs"]:
        state, task = styled("stale", "yellow") if pack["stale"] else "current", _task(pack)
        rows.append([pack["id"], pack["created_at"][:10], f"{pack['tokens']:,}", state, task])
        if pack["stale"]:
            stale.append([pack["id"], ", ".join(pack["stale_files"])])
    empty = "There are no packs. `muscle pack --task TEXT` makes one."
    lines = listing(["ID", "BUILT", "TOKENS", "STATE", "TASK"], rows, empty)
    return lines + section("Changed since", _subtable(stale))


def pruned(result: dict[str, Any]) -> list[str]:
    return [f"Removed {count(len(result['removed']), 'pack')}, and kept {result['kept']:,}."]


def foresight(result: dict[str, Any]) -> list[str]:
    files = [[each["file"], styled(each["why"], "dim")] for each in result["files"]]
    nothing = ["  None fits the task's words. Name a file or a function, or pass --scope."]
    findings = [
        [f["state"], f["severity"].lower(), f"{f['file']}:{f['line']}", f["title"]]
        for f in result["findings"]
    ]
    fixes = [[styled(fix["commit"][:8], "dim"), fix["subject"]] for fix in result["past_fixes"]]
    companions, checks = [], []
    for each in result["changes_with"]:
        how_often = f"in {each['together']} of {each['out_of']} changes to {each['changes_with']}"
        companions.append([each["file"], styled(how_often, "dim")])
    for check in result["checks"]:
        where = "" if check["folder"] == "." else f" in {check['folder']}"
        checks.append([check["kind"], (check["command"] or check["name"]) + where])
    overlaps = [[_task(o), styled(", ".join(o["files"]), "dim")] for o in result["overlaps"]]
    return [
        styled("Likely files", "bold"),
        *(_subtable(files) or nothing),
        *section("Findings there", _subtable(findings)),
        *section("Past fixes there", _subtable(fixes)),
        *section("Rules", [row for r in result["rules"] for row in paragraph(r["text"], "  ")]),
        *section("Usually changed too", _subtable(companions)),
        *section("Tests", _subtable([test] for test in result["tests"])),
        *section("Checks to run (none was run; `muscle check` runs them)", _subtable(checks)),
        *section("Other tasks of the last day in these files", _subtable(overlaps)),
    ]


def _scope(scope: dict[str, Any]) -> list[str]:
    if not scope["files"]:
        return ["Scope: no file fits the task."]
    paths = ", ".join(scope["paths"][:3]) + (", …" if scope["files"] > 3 else "")
    place = scope["given"] if scope["basis"] == "given" else paths
    facts = [
        count(scope["files"], "file"),
        count(scope["lines"], "line"),
        f"imported by {scope['used_by']:,}",
        count(scope["past_bugs"], "past bug"),
    ]
    if scope["source_files"]:
        facts.append(f"{scope['tested']} of {scope['source_files']} with tests")
    return [f"Scope ({_BASES[scope['basis']]}): {one_line(place)}", f"  {', '.join(facts)}"]


def _leaning(reason: dict[str, Any], tier: str) -> str:
    toward = reason["toward"]
    return "" if toward in (None, tier) else styled(f" [for {toward}]", "dim")


def _excerpt_size(file: dict[str, Any]) -> str:
    parts = []
    if file["lines_shown"]:
        parts.append(f"{file['lines_shown']:,} of {count(file['lines'], 'line')}")
    if file["signatures"]:
        parts.append(count(file["signatures"], "signature"))
    return ", ".join(parts)


def _task(item: dict[str, Any]) -> str:
    return terminal.shortened(item["task"], 60)


def _subtable(rows: Iterable[list[str]]) -> list[str]:
    return terminal.indented(terminal.table(rows))
