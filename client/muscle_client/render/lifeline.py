"""Render the report of `muscle lifeline`, which investigates the cause of a bug."""

from collections.abc import Sequence
from typing import Any

from muscle_client.render.review import code_frame
from muscle_client.render.terminal import count, indented, one_line, paragraph, styled, table

_CONFIDENCE = {"high": "red", "medium": "yellow", "low": "blue"}
_VERDICTS = {"good": "green", "bad": "red", "skip": "yellow", "stop": "yellow"}
_WHY = {
    "named": "named in the report",
    "target": "the target",
    "ci": "sets up CI",
    "message": "holds",
    "definition": "defines",
    "use": "uses",
}


def investigation(report: dict[str, Any]) -> list[str]:
    """Render an investigation with its conclusions last, where a terminal keeps them in view."""
    evidence = report["evidence"]
    sections = [] if report["causes"] else _evidence(evidence)
    if report["bisect"]:
        sections.append(_bisect(report["bisect"]))
    sections += [_cause(cause) for cause in report["causes"]]
    sections.append(_titled("Not covered", evidence["gaps"]))
    lines = [line for section in sections if section for line in (*section, "")]
    return [*lines, _verdict(report), styled(_effort(report), "dim")]


def _evidence(evidence: dict[str, Any]) -> list[list[str]]:
    uses = [
        [styled(_where(place), "cyan"), place["lines"][0].strip()[:120]]
        for place in evidence["places"]
        if place["why"] == "use"
    ]
    findings = [
        f"{f['severity']} {f['title']}  {_where(f)}  {f['id']}" for f in evidence["findings"]
    ]
    return [
        *(_place(place) for place in evidence["places"] if place["why"] != "use"),
        _titled("Other uses", table(uses)),
        _titled("In no file that was searched", evidence["not_found"]),
        _titled("Open findings in these files", findings),
        _titled("Lessons", evidence["lessons"]),
        _titled("Recent commits", [_commit(commit) for commit in evidence["commits"]]),
        _titled("Uncommitted changes", _diff(evidence["uncommitted"])),
    ]


def _place(place: dict[str, Any]) -> list[str]:
    why, term = _WHY[place["why"]], place["term"]
    if term:
        why += f", in {term}" if place["why"] == "named" else f" `{term}`"
    lines = [f"{styled(_where(place), 'bold cyan')}  {why}"]
    lines += code_frame(place, place["line"], place["line"], "yellow")
    if place["more"]:
        lines.append(f"  {count(place['more'], 'more line')}.")
    if place["last_change"]:
        lines.append(f"  Last changed in {_commit(place['last_change'])}")
    if place["uncommitted"]:
        lines.append("  Has uncommitted changes.")
    return lines


def _bisect(bisect: dict[str, Any]) -> list[str]:
    steps = []
    for step in bisect["steps"]:
        verdict = styled(step["verdict"], _VERDICTS[step["verdict"]])
        status = "stopped" if step["status"] is None else f"exit {step['status']}"
        steps.append([step["commit"][:12], verdict, status, f"{step['seconds']:.1f}s"])
    lines = table(steps)
    if bisect["carried"]:
        lines.append(one_line(f"Taken from your working tree: {', '.join(bisect['carried'])}"))
    if logs := [step["log"] for step in bisect["steps"] if step["log"]]:
        lines.append(one_line(f"Whole output: {logs[0].rpartition('/')[0]}"))
    if bisect["culprit"]:
        lines.append(styled(f"First bad commit: {_commit(bisect['culprit'])}", "bold"))
        lines += _diff(bisect["diff"])
    else:
        if bisect["output"]:
            lines += [styled(f"| {row}", "dim") for row in bisect["output"].split("\n")]
        lines += [*paragraph(bisect["summary"], ""), *map(_commit, bisect["candidates"])]
    return _titled(f"Bisect: {bisect['command']}", lines)


def _cause(cause: dict[str, Any]) -> list[str]:
    colour = _CONFIDENCE[cause["confidence"]]
    title = styled(f"{cause['rank']}. {cause['title']}", "bold")
    lines = [f"{title} " + styled(f"[{cause['confidence']} confidence]", colour)]
    if cause["explanation"]:
        lines += paragraph(cause["explanation"], "  ")
    for citation in cause["citations"]:
        quote = citation["quote"].split("\n") if citation["quote"] else []
        if citation["commit"]:
            lines.append(f"  {styled(citation['commit'][:12], 'cyan')} {citation['subject']}")
        if citation["file"]:
            first, last = citation["line"], citation["end_line"]
            lines.append(f"  {styled(_where(citation), 'cyan')}")
            lines += code_frame({"start": first, "lines": quote}, first, last, colour)
        else:
            lines += [f"    | {row}" for row in quote]
    if cause["confirm"]:
        lines += paragraph(f"To confirm (not run): {cause['confirm']}", "  ")
    return lines


def _verdict(report: dict[str, Any]) -> str:
    ranking, bisect = report["ranking"], report["bisect"]
    parts = []
    if report["status"] == "incomplete":
        parts.append(styled("Incomplete investigation.", "bold red"))
    if bisect:
        none_found = "The bisect found no single commit."
        parts.append(bisect["summary"] if bisect["culprit"] else none_found)
    if ranking["state"] == "off":
        parts.append(f"No model ranked causes, as {ranking['reason']}.")
    elif ranking["state"] == "failed":
        parts.append(f"The model failed: {ranking['reason']}.")
    elif not report["causes"]:
        held = " whose citations held" if ranking["dropped_causes"] else ""
        parts.append(styled(f"The model named no cause{held}.", "bold yellow"))
    if report["causes"]:
        causes = count(len(report["causes"]), "possible cause")
        parts.append(styled(f"{causes}: citations checked, reasoning not confirmed.", "bold"))
    elif not report["evidence"]["places"]:
        parts.append("The prompt led to no code: add an error message, a stack trace or a name.")
    return " ".join(parts)


def _effort(report: dict[str, Any]) -> str:
    ranking, places = report["ranking"], report["evidence"]["places"]
    files = count(len({place["file"] for place in places}), "file")
    parts = [f"Gathered {count(len(places), 'place')} in {files}"]
    if places and report["causes"]:
        parts[0] += " (shown by --json)"
    if ranking["model"]:
        made = sum(not lookup["refusal"] for lookup in ranking["lookups"])
        parts.append(
            f"{ranking['model']} made {count(made, 'lookup')} in "
            f"{count(ranking['rounds'], 'round')} ({count(report['tokens_used'], 'token')})"
        )
    if ranking["hit_bounds"]:
        parts.append(f"it used all that --intensity {report['intensity']} allows")
    nouns = [noun for noun in ("cause", "citation") if ranking[f"dropped_{noun}s"]]
    if dropped := [count(ranking[f"dropped_{noun}s"], noun) for noun in nouns]:
        parts.append(f"dropped as not matching the code: {', '.join(dropped)}")
    return "; ".join([*parts, f"{report['duration_seconds']:.1f}s."])


def _diff(diffs: Sequence[dict[str, Any]]) -> list[str]:
    lines = []
    for diff in diffs:
        lines.append(styled(diff["file"], "cyan"))
        for row in diff["rows"]:
            mark, bar, code = row.partition("|")
            sign = mark[-1] if mark[-1] in "+-" else " "
            text = f"  {mark.rstrip('+-'):>5} {sign} {code}".rstrip() if bar else f"  {row}"
            lines.append(styled(text, {"+": "green", "-": "red", " ": "dim"}[sign]))
    return lines


def _titled(heading: str, rows: Sequence[str]) -> list[str]:
    return [styled(heading, "bold"), *indented(rows)] if rows else []


def _where(place: dict[str, Any]) -> str:
    return one_line(f"{place['file']}:{place['line']}" if place["line"] else place["file"])


def _commit(commit: dict[str, Any]) -> str:
    return f"{commit['commit'][:12]} {commit['date']} {commit['subject']}"
