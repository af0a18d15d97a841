"""Routes, packs and foresight."""

from collections.abc import Iterable
from typing import Any

from muscle_client.render.terminal import count, listing, one_line, paragraph, styled, table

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
    sureness = styled(f"(confidence {result['confidence']:.2f})", "dim")
    lines = [f"{styled(tier, f'bold {_COLOURS[tier]}')}  {_ADVICE[tier]} {sureness}", ""]
    lines += _indented(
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
    rows = [
        [
            each["id"],
            each["created_at"][:10],
            styled(each["tier"], _COLOURS[each["tier"]]),
            each["outcome"] or "-",
            _short(each["task"]),
        ]
        for each in result["routes"]
    ]
    header = ["ID", "DATE", "TIER", "OUTCOME", "TASK"]
    return listing(header, rows) if rows else ["No task has been routed yet."]


def packed(result: dict[str, Any]) -> list[str]:
    if result["markdown"]:
        return document(result)
    size = f"about {result['tokens']:,} of {result['max_tokens']:,} tokens"
    held = f"{count(len(result['files']), 'file')}, {count(result['lessons'], 'lesson')}"
    lines = [f"{styled('Pack ' + result['id'], 'bold')}  {held}, {size}", ""]
    lines += _indented([each["file"], styled(_share(each), "dim")] for each in result["files"])
    gaps = [[gap["file"], styled(gap["reason"], "dim")] for gap in result["left_out"]]
    lines += _section("Left out", _indented(gaps[:_MOST_OMISSIONS]))
    if (more := result["left_out_count"] - _MOST_OMISSIONS) > 0:
        lines.append(styled(f"  and {more:,} more; see --json", "dim"))
    lines += ["", f"Written to {' and '.join(filter(None, (result['path'], result['out'])))}."]
    if result["path"]:
        lines.append(styled(f"Pass --pack {result['id']} to review, run or lifeline.", "dim"))
    return lines


def document(result: dict[str, Any]) -> list[str]:
    return [result["markdown"].rstrip("\n")]


def packs(result: dict[str, Any]) -> list[str]:
    found = result["packs"]
    rows = [
        [
            each["id"],
            each["created_at"][:10],
            f"{each['tokens']:,}",
            styled("stale", "yellow") if each["stale"] else "current",
            _short(each["task"]),
        ]
        for each in found
    ]
    if not rows:
        return ["There are no packs. `muscle pack --task TEXT` makes one."]
    stale = [[each["id"], ", ".join(each["stale_files"])] for each in found if each["stale"]]
    lines = listing(["ID", "BUILT", "TOKENS", "STATE", "TASK"], rows)
    return lines + _section("Changed since", _indented(stale))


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
    companions = [
        [
            c["file"],
            styled(f"in {c['together']} of {c['out_of']} changes to {c['changes_with']}", "dim"),
        ]
        for c in result["changes_with"]
    ]
    checks = [
        [check["kind"], (check["command"] or check["name"]) + _where(check["folder"])]
        for check in result["checks"]
    ]
    overlaps = [
        [_short(o["task"]), styled(", ".join(o["files"]), "dim")] for o in result["overlaps"]
    ]
    return [
        styled("Likely files", "bold"),
        *(_indented(files) or nothing),
        *_section("Findings there", _indented(findings)),
        *_section("Past fixes there", _indented(fixes)),
        *_section("Rules", [row for r in result["rules"] for row in paragraph(r["text"], "  ")]),
        *_section("Usually changed too", _indented(companions)),
        *_section("Tests", _indented([test] for test in result["tests"])),
        *_section("Checks to run (none was run; `muscle check` runs them)", _indented(checks)),
        *_section("Other tasks of the last day in these files", _indented(overlaps)),
    ]


def _scope(scope: dict[str, Any]) -> list[str]:
    if not scope["files"]:
        return ["Scope: no file fits the task."]
    paths = ", ".join(scope["paths"][:3]) + ", …" * (scope["files"] > 3)
    place = scope["given"] if scope["basis"] == "given" else paths
    facts = [
        count(scope["files"], "file"),
        count(scope["lines"], "line"),
        f"imported by {scope['used_by']:,}",
        count(scope["past_bugs"], "past bug"),
        *[f"{scope['tested']} of {scope['source_files']} with tests"] * bool(scope["source_files"]),
    ]
    return [f"Scope ({_BASES[scope['basis']]}): {one_line(place)}", f"  {', '.join(facts)}"]


def _leaning(reason: dict[str, Any], tier: str) -> str:
    toward = reason["toward"]
    return "" if toward in (None, tier) else styled(f" [for {toward}]", "dim")


def _share(file: dict[str, Any]) -> str:
    shown = [f"{file['lines_shown']:,} of {count(file['lines'], 'line')}"] * bool(
        file["lines_shown"]
    )
    return ", ".join(shown + [count(file["signatures"], "signature")] * bool(file["signatures"]))


def _where(folder: str) -> str:
    return "" if folder == "." else f" in {folder}"


def _short(text: str) -> str:
    return text if len(text) <= 60 else text[:59] + "…"


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", styled(title, "bold"), *lines] if lines else []


def _indented(rows: Iterable[list[str]]) -> list[str]:
    return [f"  {line}" for line in table(rows)]
