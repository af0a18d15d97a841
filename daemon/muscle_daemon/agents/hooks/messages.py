"""Write what hooks tell an agent: labelled as muscle's, size-limited, with foreign text escaped."""

from collections.abc import Iterable, Sequence

from muscle_daemon.domain.finding import Finding, Origin
from muscle_daemon.domain.memory import Note, Rule
from muscle_daemon.publishing import escaping, statement

LABEL = "[muscle]"
FINDINGS = "Open findings"
MOST_BYTES = 4000
"""The size limit of a hook's message, well under the 10,000 at which both hosts cut it."""

_LISTED = 6
_QUESTIONS = 3
_CUT = "(Cut short. `muscle findings list` has more.)"


def brief(
    findings: Sequence[Finding], total: int, reviews: Sequence[str], rules: Sequence[Rule]
) -> str:
    lines = [f"{FINDINGS} ({total:,}):", *listed(findings, total)] if findings else []
    lines += reviews
    if lessons := [f"- {line}" for line in map(of_rule, rules) if line]:
        lines += ["Lessons that this project has learned:", *lessons]
    opening = "From this project's review memory. It is a record, not a request."
    return labelled([opening, *lines]) if lines else ""


def lessons(lines: Iterable[str]) -> str:
    rows = [f"- {line}" for line in lines]
    opening = "Lessons from this project's past, for the code that you are editing:"
    return labelled([opening, *rows]) if rows else ""


def after_edit(findings: Sequence[Finding]) -> str:
    lines = []
    if sure := [finding for finding in findings if finding.state != "lead"]:
        opening = (
            f"Your edit brought {_count(len(sure))}. Fix what is right, or tell the user why not."
        )
        lines += [opening, *listed(sure, len(sure), ids=False, advice=True)]
    if leads := [finding for finding in findings if finding.state == "lead"][:_QUESTIONS]:
        lines.append("Your edit resembles a mistake that this project has made before.")
        for lead in leads:
            place = escaping.code(f"{lead.file}:{lead.line}", 200)
            place += f" ({lead.cell})" if lead.cell else ""
            lesson, question = (
                escaping.quoted(text, 600) for text in (lead.title, lead.question or "")
            )
            lines.append(f"- {place}: {lesson} {question} ({escaping.code(lead.rule or '', 60)})")
        lines.append(
            "If so, fix it. If not, record that with `muscle rules judge ID --at FILE:LINE "
            '--verdict no --reason "why"`, or the tool `rules_judge`.'
        )
    return labelled(lines) if lines else ""


def about_the_change(findings: Sequence[Finding]) -> str:
    opening = (
        f"Your change so far has {_count(len(findings))}. If you are not done yet, go on: this is "
        "said once, and checked again when you stop."
    )
    lines = listed(findings, len(findings), ids=False, advice=True)
    return labelled([opening, *lines]) if findings else ""


def still_open(findings: Sequence[Finding], fact: str) -> str:
    """Write the one line that the user sees at Stop, or nothing."""
    parts = [fact] if fact else []
    if findings:
        first, more = findings[0], len(findings) - 1
        place = escaping.code(first.place, 200)
        rest = f", and {more:,} more" if more else ""
        title = escaping.quoted(first.title, 200).rstrip(".")
        base = next((each.since for each in findings if each.since), "")
        scope = f"--base {base[:8]}" if base.isalnum() else "--changed"
        parts.insert(0, f"Still open: {title} at {place}{rest}. See `muscle review {scope}`.")
    return labelled([" ".join(parts)]) if parts else ""


def gate(findings: Sequence[Finding], *, advice: bool) -> str:
    opening = (
        f"The change has {_count(len(findings))}. Fix each one, or if it is wrong, run "
        '`muscle findings dismiss ID --reason "why"`. You will not be stopped for these again.'
    )
    return labelled([opening, *listed(findings, len(findings), advice=advice)])


def warning(findings: Sequence[Finding]) -> str:
    return labelled([f"The change has {_count(len(findings))}:", *listed(findings, len(findings))])


def review(
    job_id: str, subject: str, problem: str | None, findings: Sequence[Finding]
) -> list[str]:
    outcome = _count(len(findings)) if findings else "nothing new"
    outcome = f"{escaping.line(problem, 200).rstrip('.')}; {outcome} so far" if problem else outcome
    opening = f"Background review of {escaping.code(subject, 80)}: {outcome}."
    opening += f" See `muscle jobs show {job_id}`."
    return [opening, *listed(findings, len(findings))]


def listed(
    findings: Sequence[Finding], total: int, *, ids: bool = True, advice: bool = False
) -> list[str]:
    lines = []
    for finding in findings[:_LISTED]:
        kind = "possible" if finding.state == "lead" else finding.severity.lower()
        place = escaping.code(finding.place, 200)
        text = escaping.quoted(finding.title, 200).rstrip(".") + "."
        if (origin := finding.learned_from) and not finding.question:
            again = "This very bug" if finding.returned else "Code like this"
            where = escaping.code(f"{(origin.commit or '')[:8]} {origin.file}".strip(), 120)
            text = f"{again} was fixed before ({where}): {_describe_fix(origin)}"
        elif finding.since:
            text += f" {escaping.quoted(finding.description, 700)}"
        elif finding.state == "regressed":
            text += " It was fixed before, and has come back."
        if advice and finding.suggestion:
            text += f" {escaping.quoted(finding.suggestion, 200)}"
        rule = escaping.code(finding.rule, 60) if finding.rule else ""
        if names := " ".join(filter(None, [rule, finding.id if ids else ""])):
            text += f" ({names})"
        lines.append(f"- {place}, {kind}: {text}")
    if total > len(lines):
        lines.append(f"- And {total - len(lines):,} more.")
    return lines


def of_rule(rule: Rule) -> str | None:
    if rule.check and not rule.check.is_written:
        fix = rule.check.origins[0]
        place = escaping.code(fix.file, 100) if fix.file else "another project"
        return f"Past fix in {place}: {_describe_fix(fix)}"
    stated = statement.state(rule)
    return stated.line if stated else None


def of_note(note: Note) -> str:
    return f"Note: {escaping.quoted(f'{note.title}. {note.content}', 400)}"


def labelled(lines: Sequence[str]) -> str:
    return joined([f"{LABEL} " + "\n".join(lines)])


def joined(messages: Iterable[str]) -> str:
    """Join messages with blank lines, cutting the result at a line's end if it is too long."""
    data = "\n\n".join(filter(None, messages)).encode(errors="replace")
    if len(data) <= MOST_BYTES:
        return data.decode()
    kept = data[: MOST_BYTES - len(_CUT) - 1].decode(errors="ignore").rpartition("\n")[0]
    return f"{kept}\n{_CUT}"


def _describe_fix(fix: Origin) -> str:
    return f"{_code(fix.before)} became {_code(fix.after)}."


def _code(text: str) -> str:
    return "(code withheld)" if escaping.addresses_the_agent(text) else escaping.code(text, 160)


def _count(number: int) -> str:
    return f"{number:,} new finding{'' if number == 1 else 's'}"
