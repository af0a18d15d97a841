"""Ask a model for a fix, a regression test, or a verdict. Callers pass only masked text."""

from collections.abc import Sequence
from typing import Any

from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.fixing import FixView
from muscle_daemon.models import schemas
from muscle_daemon.models.dialects import Prompt
from muscle_daemon.models.session import Answer, ModelSession

_AROUND = 150
_HEAD = 40
_EXAMPLE_LINES = 60
_EDIT = schemas.record(
    {"file": schemas.text(400), "old": schemas.text(4000), "new": schemas.text(4000)}
)
_TEST = schemas.record({"file": schemas.text(400), "content": schemas.text(8000)})
_VERDICT = schemas.record(
    {
        "place": schemas.text(40),
        "reason": schemas.text(400),
        "verdict": {"type": "string", "enum": ["yes", "no", "unsure"]},
    },
    "reason",
)


async def fix(
    session: ModelSession,
    finding: Finding,
    lines: Sequence[str],
    earlier: FixView | None,
    harmed: tuple[str, int, Sequence[str]] | None = None,
) -> Answer:
    """Ask for a fix. `harmed` is the path, line and lines of other code that the finding names."""
    sections = [_finding(finding), _code(finding, lines)]
    if harmed:
        path, line, its_lines = harmed
        place = finding.model_copy(update={"file": path, "line": line, "end_line": line})
        sections.append(_code(place, its_lines))
    if earlier:
        sections.append(f"### EARLIER ATTEMPT\n{earlier.diff}\nRejected: {earlier.reason}")
    schema = schemas.list_under("edits", _EDIT, 20)
    prompt = Prompt(session.prompts.text("fixer"), "\n\n".join(sections), schema)
    return await session.ask("fix", prompt, "edits")


async def test(
    session: ModelSession,
    finding: Finding,
    lines: Sequence[str],
    diff: str,
    example: tuple[str, str] | None,
) -> Answer:
    sections = [_finding(finding), _code(finding, lines), f"### FIX\n{diff[:20_000]}"]
    if example:
        path, text = example
        sections.append("\n".join([f"### EXAMPLE {path}", *text.split("\n")[:_EXAMPLE_LINES]]))
    schema = schemas.list_under("tests", _TEST, 3)
    prompt = Prompt(session.prompts.text("tester"), "\n\n".join(sections), schema)
    return await session.ask("prove", prompt, "tests")


async def judgement(
    session: ModelSession, finding: Finding, lines: Sequence[str], diff: str
) -> Answer:
    """Ask whether the code, whose `lines` have been changed, still makes a finding's mistake."""
    heading, place = f"### PLACE {finding.id}", {"id": finding.id, "file": finding.file}
    sections = [heading, _finding(finding), f"### CHANGE\n{diff[:20_000]}", _code(finding, lines)]
    schema = schemas.list_under("verdicts", _VERDICT, 3)
    places = (place | {"line": finding.line, "end_line": finding.end_line},)
    prompt = Prompt(session.prompts.text("checker"), "\n\n".join(sections), schema, places=places)
    return await session.ask("judge", prompt, "verdicts")


def fields(item: Any, *names: str) -> list[str] | None:
    values = [item.get(name) for name in names] if isinstance(item, dict) else [None]
    return [str(value) for value in values] if all(isinstance(v, str) for v in values) else None


def _finding(finding: Finding) -> str:
    headline = f"{finding.file}, line {finding.line}: {finding.title}"
    parts = [headline, finding.quote, finding.description]
    if finding.suggestion:
        parts.append(f"Advice: {finding.suggestion}")
    if origin := finding.learned_from:
        parts.append(f"In a like case, `{origin.before}` became `{origin.after}`.")
    return "\n".join(["### FINDING", *filter(None, parts)])


def _code(finding: Finding, lines: Sequence[str]) -> str:
    """Quote the code around a finding, and the top of its file, where an import may have to go."""
    first, last = max(0, finding.line - 1 - _AROUND), finding.end_line + _AROUND
    head = [*lines[:_HEAD], "[... lines left out ...]"] if first > _HEAD else lines[:first]
    tail = ["[... lines left out ...]"] if last < len(lines) else []
    shown = (line[:1000] for line in (*head, *lines[first:last], *tail))
    return "\n".join([f"### FILE {finding.file}", *shown])
