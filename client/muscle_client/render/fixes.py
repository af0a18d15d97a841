"""Render fixes and their verdicts."""

from collections import Counter
from typing import Any

from muscle_client.render import checks, review
from muscle_client.render.terminal import count, footnote, listing, one_line, styled

_COLOURS = {"passed": "green", "failed": "red", "unverified": "yellow"}
_NEXT_STEPS = {
    "passed": "`muscle fixes apply --all` puts the passed ones into your files.",
    "unverified": "`muscle fixes apply ID` applies an unverified one, if you vouch for it.",
    "applied": "`muscle fixes undo ID` takes one out again.",
}


def reviewed(report: dict[str, Any]) -> list[str]:
    """Render a review in any mode. A plan is printed unchanged, so that it can be saved."""
    if report.get("plan"):
        return [report["plan"].rstrip("\n")]
    if not report["fixes"] and not report.get("not_fixed"):
        return review.review(report)
    tried = {each["finding"] for each in report["fixes"]}
    settled = {each["finding"] for each in report["fixes"] if each["verification"] == "passed"}
    rest = {
        kind: [
            item | {"fix": None} if item["id"] in tried else item
            for item in report[kind]
            if item["state"] != "fixed" and item["id"] not in settled
        ]
        for kind in ("issues", "leads")
    }
    whole = review.review(report | rest)
    lines = [line for each in report["fixes"] for line in (*fix(each), "")]
    return [*whole[:-2], *lines, whole[-2], *_summary(report), whole[-1]]


def attempted(result: dict[str, Any]) -> list[str]:
    return [*(line for each in result["fixes"] for line in (*fix(each), "")), *_summary(result)]


def fix(item: dict[str, Any]) -> list[str]:
    place = styled(one_line(f"{item['file']}:{item['line']}"), "cyan")
    state = styled(item["state"].upper(), f"bold {_COLOURS[item['verification']]}")
    shades = {"+": "green", "-": "red", "@": "dim"}
    edited = [row[6:] for row in item["diff"].split("\n") if row.startswith("+++ b/")]
    rows = [
        row
        for row in item["diff"].rstrip("\n").split("\n")
        if row and (edited != [item["file"]] or row[:6] not in ("--- a/", "+++ b/"))
    ]
    return [
        f"{state} {styled(item['title'], 'bold')} {styled('[' + item['origin'] + ']', 'dim')}",
        f"  {place}  {styled('fix ' + item['id'], 'dim')}",
        *("    " + (styled(row, shades[row[0]]) if row[0] in shades else row) for row in rows),
        *_evidence(item, "  "),
    ]


def shown(item: dict[str, Any]) -> list[str]:
    return [*fix(item), *_regression_test(item)]


def listed(result: dict[str, Any]) -> list[str]:
    rows = [
        [item["id"], item["state"], _verdict(item), f"{item['file']}:{item['line']}", item["title"]]
        for item in result["fixes"]
    ]
    empty = "No fixes. `muscle review --mode auto-fix` tries some."
    return listing(("ID", "STATE", "VERIFICATION", "PLACE", "FINDING"), rows, empty)


def changed(result: dict[str, Any]) -> list[str]:
    return [
        one_line(
            f"Fix {item['id']} is {item['state']}: {item['title']} ({item['file']}:{item['line']})"
        )
        for item in result["fixes"]
    ] or ["No fix that passed is waiting."]


def verified(result: dict[str, Any]) -> list[str]:
    if result["status"] == "empty":
        return [styled(f"Nothing to verify: {result['reason']}.", "bold yellow")]
    failed = [run for run in result["checks"] if run["status"] in ("failed", "error")]
    lines = []
    if result["verification"] == "failed":
        lines += [line for run in failed for line in checks.output(run)]
    lines += checks.runs(result["checks"])
    if result["verification"] == "passed" and any(run["status"] == "failed" for run in failed):
        lines.append("What fails here is not the change's doing.")
    lines += _regression_test(result) + _evidence(result, "")
    if mended := result.get("mended"):
        lines.append(f"That closes {', '.join(mended)}.")
    siblings = result.get("siblings", [])
    if copies := [each for each in siblings if each["state"] != "lead"]:
        lines += ["", styled("The fix is not complete.", "bold yellow")]
        lines += [line for each in copies for line in (*review.finding(each), "")]
    if leads := len(siblings) - len(copies):
        lines.append(f"{count(leads, 'unjudged lead')} among like code, which --json lists.")
    if result["learned"]:
        lines.append(f"That taught {count(len(result['learned']), 'check')}.")
    size = f"{count(len(result['files']), 'file')} changed since {result['base'][:8]}"
    cost = f"{count(result['test_runs'], 'test run')} in {result['duration_seconds']:.1f}s"
    return [*lines, styled(f"{size}; {cost}.", "dim")]


def _verdict(item: dict[str, Any]) -> str:
    proven = ", proven" if item["proven"] and item["verification"] == "passed" else ""
    return styled(item["verification"] + proven, _COLOURS[item["verification"]])


def _evidence(item: dict[str, Any], indent: str) -> list[str]:
    why = item["reason"] or "nothing got worse, and passing tests reach each changed function"
    if item["proven"] and not item["reason"]:
        first, *others = item["proven_by"]
        why = f"{first} fails without it and passes with it"
        if others:
            why += f", like {count(len(others), 'other test')}"
    notes = (row for note in item["notes"] for row in footnote(note, indent))
    return [f"{indent}{_verdict(item)}: {one_line(why)}.", *notes]


def _regression_test(item: dict[str, Any]) -> list[str]:
    if not (test := item["regression_test"]):
        return []
    rows = (f"    {row}" for row in test["content"].rstrip("\n").split("\n"))
    return [f"  The model's regression test, for {one_line(test['file'])}:", *rows]


def _summary(report: dict[str, Any]) -> list[str]:
    fixes = report["fixes"]
    kinds = Counter("applied" if each["applied"] else each["verification"] for each in fixes)
    words = {
        "applied": "applied",
        "passed": "passed and waiting",
        "unverified": "unverified and not applied",
        "failed": "rejected",
    }
    parts = [f"{kinds[kind]} {word}" for kind, word in words.items() if kinds[kind]]
    lines = [styled(f"Fixes: {', '.join(parts) or 'none tried'}.", "bold")]
    if fixes:
        lines[0] += f" {count(report['test_runs'], 'test run')}."
    lines += [
        f"Not tried for {count(n, 'finding')}: {one_line(why)}."
        for why, n in Counter(report["not_fixed"].values()).most_common(5)
    ]
    lines += [hint for kind, hint in _NEXT_STEPS.items() if kinds[kind]]
    if any(each["regression_test"] for each in fixes):
        lines.append("`muscle fixes apply ID --with-test` adds a proven fix's test.")
    return lines
