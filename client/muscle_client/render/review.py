"""Render a review: its findings, its verdict and what it covered."""

import textwrap
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from muscle_client.render.terminal import (
    count,
    footnote,
    indented,
    one_line,
    paragraph,
    styled,
    table,
)

_COLOURS = {"CRITICAL": "red", "HIGH": "red", "MEDIUM": "yellow", "LOW": "blue", "INFO": "cyan"}
_ALIKE_SHOWN = 5
_SLOW_SECONDS = 20
_CODE_WIDTH = 160
_FAILED_NAMES = 5
_SKIPPED_NAMES = 2
_NO_MODEL = "no model is set up"
_SUBSCRIPTION = (
    "Your Claude Code or Codex subscription will do: add --provider claude or codex, or use the "
    "plugin's review skill. Any other agent can add --provider agent."
)


def lead_count(leads: Collection[object]) -> str:
    """Say how many matches nobody has judged. They are not listed, as most are no mistake."""
    text = f"{count(len(leads), 'unjudged lead')}: `muscle findings list --state lead`."
    return styled(text, "dim")


def review(report: dict[str, Any], shown: Collection[str] = ()) -> list[str]:
    """Render a review. Findings whose ids are in `shown` were printed earlier, and are counted."""
    if report["status"] == "estimate":
        return _estimate(report)
    lines = _issues([item for item in report["issues"] if item["id"] not in shown], report)
    if leads := [lead for lead in report["leads"] if lead["id"] not in shown]:
        lines += [lead_count(leads), ""]
    if refuted := report.get("refuted"):
        lines += [styled(f"Refuted by a second opinion: {len(refuted):,}.", "bold"), ""]
        lines += [line for item in refuted for line in (*finding(item), "")]
    if shown:
        lines.append(f"Shown above, and still there: {len(shown):,}.")
    verdict, covered = conclusion(report)
    coverage = report["coverage"]
    was_advised = any(gap["stage"] == "semantic" for gap in coverage["failed"])
    if coverage["files"] and coverage["semantic_reason"] == _NO_MODEL and not was_advised:
        covered += styled(f" {_SUBSCRIPTION}", "dim")
    return lines + _failures(coverage) + updated(report["published"]) + [verdict, covered]


def _issues(items: list[dict[str, Any]], report: dict[str, Any]) -> list[str]:
    """Render findings, with one line each after a rule's first few so they do not bury the rest."""
    lines, alike = [], defaultdict[tuple[str, str], list[dict[str, Any]]](list)
    for item in items:
        same = alike[item["rule"], item["severity"]]
        same.append(item)
        if not item["rule"] or len(same) <= _ALIKE_SHOWN or item["state"] != "open":
            lines += [*finding(item | {"stored": report["stored"]}), ""]
    for (rule, severity), same in alike.items():
        if rule and (rest := [item for item in same[_ALIKE_SHOWN:] if item["state"] == "open"]):
            rows = ([place_of(i), i["id"], i["title"]] for i in rest)
            heading = styled(f"{len(rest):,} more {severity} [{one_line(rule)}]", "bold")
            lines += [heading, *indented(table(rows)), ""]
    return lines


def conclusion(report: dict[str, Any]) -> list[str]:
    """Return a review's last two lines, which give its verdict and what it covered."""
    return [_verdict(report), styled(_coverage(report), "dim")]


def tally(summary: dict[str, int]) -> str:
    parts = [f"{number} {severity}" for severity, number in summary.items() if number]
    total = count(sum(summary.values()), "finding")
    return f"{total}: {', '.join(parts)}" if parts else "no findings"


def updated(files: list[str], verb: str = "Updated") -> list[str]:
    return [f"{verb} {_names(files, 4)}."] if files else []


def place_of(finding: dict[str, Any]) -> str:
    if not (cell := finding.get("cell")):
        return f"{finding['file']}:{finding['line']}"
    line = f"line {cell['line']}" if cell["line"] else "output"
    return f"{finding['file']}, cell {cell['number']}, {line}"


def _code(finding: dict[str, Any], colour: str) -> list[str]:
    """Show a finding's code. In a notebook, lines are numbered as in their cell."""
    frame, first, last = finding["frame"], finding["line"], finding["end_line"]
    shift = (cell["line"] or 1) - first if (cell := finding.get("cell")) else 0
    return code_frame(
        frame | {"start": frame["start"] + shift}, first + shift, last + shift, colour
    )


def finding(finding: dict[str, Any]) -> list[str]:
    colour = _COLOURS[finding["severity"]]
    place = one_line(place_of(finding))
    origin = styled(f"[{finding['rule'] or finding['source']}]", "dim")
    opinion = finding.get("second_opinion") or {"verdict": None}
    label = "LEAD" if finding["state"] == "lead" else finding["severity"]
    severity = styled("REFUTED" if opinion["verdict"] == "refuted" else label, f"bold {colour}")
    mark = styled("  came back", "bold red") if finding["state"] == "regressed" else ""
    mark = mark or (styled("  new", "yellow") if finding["new"] and finding.get("stored") else "")
    if opinion["verdict"] == "unconfirmed":
        mark += styled("  unconfirmed", "yellow")
    if finding.get("passes", 1) > 1:
        mark += styled(f"  {finding['passes']} passes", "dim")
    lines = [
        f"{severity} {styled(finding['title'], 'bold')} {origin}",
        f"  {styled(place, 'cyan')}  {styled(finding['id'], 'dim')}{mark}",
        *_code(finding, colour),
        *(paragraph(finding["description"], "  ") if finding["description"] else []),
    ]
    for title in finding.get("also_said", []):
        lines += paragraph(f"Also put as: {title}", "  ")
    if verdict := opinion["verdict"]:
        grounds = f"Trigger: {opinion['trigger']}" if verdict == "confirmed" else None
        lines += paragraph(grounds or f"{verdict.capitalize()}: {opinion['reason']}", "  ")
    if finding["suggestion"]:
        lines += paragraph(f"Fix: {finding['suggestion']}", "  ")
    if origin := finding["learned_from"]:
        lines += fix_story(origin)
    if fix := finding["fix"]:
        lines.append("  Fix (not verified):")
        for sign, side, shade in (("-", "old", "red"), ("+", "new", "green")):
            rows = fix[side].rstrip("\n").split("\n")
            lines += [styled(f"    {sign} {row}", shade) for row in rows]
    return lines


def fix_story(origin: dict[str, Any]) -> list[str]:
    place = f"{(origin['commit'] or 'uncommitted')[:11]} {origin['subject']} ({origin['file']})"
    lines = [f"  Learned from {one_line(place)}:"]
    for sign, side, shade in (("-", "before", "red"), ("+", "after", "green")):
        rows = filter(None, origin[side].split("\n"))
        lines += [styled(f"    {sign} {row.strip()}", shade) for row in rows]
    return lines


def code_frame(frame: dict[str, Any], first: int, last: int, colour: str) -> list[str]:
    code = textwrap.dedent("\n".join(frame["lines"]).expandtabs(4)).split("\n")
    rows = list(enumerate(code, frame["start"]))
    while len(rows) > 1 and not rows[-1][1]:
        rows.pop()
    while len(rows) > 1 and not rows[0][1]:
        rows.pop(0)
    width, lines = len(str(rows[-1][0])), []
    for number, text in rows:
        text = text if len(text) <= _CODE_WIDTH else text[:_CODE_WIDTH] + "…"
        row = f"{number:>{width}} | {text}".rstrip()
        if first <= number <= last:
            lines.append(f"  {styled('>', f'bold {colour}')} {row}")
        else:
            lines.append(styled(f"    {row}", "dim"))
    return lines


def estimate_of(subject: str, guess: dict[str, Any], not_done: str) -> list[str]:
    def cost(row: dict[str, Any]) -> str:
        tokens = f"{row['input_tokens']:,} tokens in and {row['output_tokens']:,} out"
        money = row["cost_usd"]
        price = "price unknown" if money is None else f"${money:,.{2 if money >= 1 else 4}f}"
        return f"{count(row['requests'], 'request')}, {tokens}, {price}"

    lines = [styled(f"Estimate for {subject}: {cost(guess)}.", "bold")]
    lines += [f"  {s['stage']}, by {one_line(s['model'])}: {cost(s)}" for s in guess["stages"]]
    if cached := guess["cached_requests"]:
        lines.append(f"  {count(cached, 'answer')} in the cache, at no cost")
    return lines + footnote(f"{not_done} {guess['method']}")


def _estimate(report: dict[str, Any]) -> list[str]:
    coverage = report["coverage"]
    subject = (
        f"{_where(report['scope'])} ({count(coverage['files'], 'file')}) at {coverage['intensity']}"
    )
    return _failures(coverage) + estimate_of(subject, report["estimate"], "Nothing was reviewed.")


def _verdict(report: dict[str, Any]) -> str:
    where, found, status = _where(report["scope"]), tally(report["summary"]), report["status"]
    found = found.replace("finding", "new finding") if report["coverage"]["known"] else found
    if status == "empty":
        text = styled(f"Nothing to review in {where}.", "bold yellow")
    elif status == "incomplete":
        text = styled(f"Incomplete review of {where}.", "bold red")
        if report["issues"]:
            text += f" So far {found}."
    else:
        style = "bold" if report["issues"] else "bold green"
        text = styled(f"{found[0].upper()}{found[1:]} in {where}.", style)
    if unsettled := report["still_open"]:
        text += f" {len(unsettled):,} from earlier still open: see `muscle findings list`."
    if report["fixed"]:
        text += styled(f" {len(report['fixed']):,} fixed since last seen.", "green")
    if report["learned"]:
        text += f" That taught {count(len(report['learned']), 'check')}."
    if report["gate"] and report["gate"]["failed"]:
        text += styled(f" This fails --fail-on {report['gate']['fail_on']}.", "bold red")
    return text


def _where(scope: dict[str, Any]) -> str:
    target = one_line(scope["target"])
    if scope["kind"] in ("folder", "file"):
        return "this project" if target == "." else target
    base = scope["base"][:8] if scope["base"] else "the start"
    head = scope["head"][:8] if scope["kind"] == "commit" else f"the {scope['head']}"
    return f"the change from {base} to {head}" + ("" if target == "." else f" under {target}")


def _failures(coverage: dict[str, Any]) -> list[str]:
    stages = {
        "scope": "Not reviewed",
        "static": "Not analyzed",
        "semantic": "Not reviewed by the model",
        "refute": "No second opinion",
        "linters": "Not linted",
        "changes": "Not compared",
    }
    groups = defaultdict(list)
    for gap in coverage["failed"]:
        groups[gap["stage"], gap["reason"]].append(gap["file"])
    lines = []
    for (stage, reason), files in groups.items():
        lines.append(f"{styled(stages[stage], 'bold red')}: {one_line(reason)}")
        if files != ["."]:
            lines.append(f"  {_names(files, _FAILED_NAMES)}")
    return [*lines, ""] if lines else []


def _coverage(report: dict[str, Any]) -> str:
    coverage, changed = report["coverage"], report["scope"]["files"]
    size = count(coverage["files"], "file")
    size += f" ({_names(changed, 3)})" if changed else f", {count(coverage['lines'], 'line')}"
    parts = [f"Covered {size} in {report['duration_seconds']:.1f}s"]
    parts += [gap["reason"] for gap in coverage["skipped"] if gap["stage"] == "changes"]
    if "learned" in coverage["stages"]:
        parts.append("learned checks ran")
    if "linters" in coverage["stages"]:
        if coverage["stages"]["linters"]["done"]:
            slow = report["duration_seconds"] > _SLOW_SECONDS
            hint = " (--no-linters skips them)" if slow else ""
            parts.append(f"the project's linters ran{hint}")
        parts += [gap["reason"] for gap in coverage["skipped"] if gap["stage"] == "linters"]
    if model := coverage["stages"].get("semantic"):
        cached = f", {model['cached']} from the cache" if model["cached"] else ""
        read = count(model["done"] + model["cached"], "file")
        names = one_line(" and ".join(coverage.get("models") or [coverage["model"]]))
        uncounted = model["done"] and not report["tokens_used"]
        tokens = "tokens not counted" if uncounted else count(report["tokens_used"], "token")
        parts.append(f"{names} read {read}{cached} ({tokens})")
        if opinions := coverage["stages"].get("refute"):
            given = count(opinions["done"] + opinions["cached"], "second opinion")
            parts.append(f"{coverage['intensity']}, with {given}")
            if coverage["unconfirmed"]:
                parts.append(f"{coverage['unconfirmed']} unconfirmed")
    elif coverage["files"]:
        parts.append(f"analyzers only, as {coverage['semantic_reason']}")
    if bare := coverage["without_rules"]:
        languages = ", ".join(f"{name} ({n})" for name, n in sorted(bare.items()))
        parts.append(f"no bug rules for {languages}")
    verbs = {"scope": "skipped", "static": "partly analyzed", "semantic": "not sent to the model"}
    for stage, verb in verbs.items():
        if gaps := [gap for gap in coverage["skipped"] if gap["stage"] == stage]:
            parts.append(f"{verb}: {_gaps(gaps)}")
    hidden = {
        "below_severity": "below --severity",
        "suppressed": "silenced",
        "dismissed": "dismissed",
        "quieted": "of a kind that keeps being dismissed",
        "refuted": "refuted (see `review --show-refuted`)",
        "known": "not new",
        "outside_change": "outside the change",
        "dropped_findings": "dropped as not matching the code",
    }
    if report.get("refuted"):
        del hidden["refuted"]
    if left_out := [f"{coverage[key]} {why}" for key, why in hidden.items() if coverage.get(key)]:
        parts.append(f"findings not shown: {', '.join(left_out)}")
    return "; ".join(parts) + "."


def _gaps(gaps: list[dict[str, Any]]) -> str:
    if len(gaps) == 1 and "(" in gaps[0]["reason"]:
        return one_line(f"{gaps[0]['file']}, {gaps[0]['reason']}")
    groups = defaultdict(list)
    for gap in gaps:
        groups[gap["reason"].partition(" (")[0].partition(",")[0]].append(gap)
    parts = []
    for reason, group in groups.items():
        names = _names([gap["file"] for gap in group], _SKIPPED_NAMES)
        part = f"{sum(gap['files'] for gap in group):,} {reason}"
        parts.append(f"{part} ({names})" if len(group) <= _SKIPPED_NAMES else part)
    return ", ".join(parts)


def _names(files: list[str], most: int) -> str:
    rest = f" and {len(files) - most:,} more" if len(files) > most else ""
    return one_line(", ".join(files[:most])) + rest
