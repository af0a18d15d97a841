"""Render benchmarks, mutation tests and deep reviews as Markdown reports."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from muscle_client.wire.version import VERSION
from muscle_daemon.benchmarks import archive, gate
from muscle_daemon.benchmarks.deep import DeepReview
from muscle_daemon.benchmarks.results import Benchmark, Kind, Mutant, Mutation, Score, ScoredPlace
from muscle_daemon.publishing.escaping import code, line

Result = Benchmark | Mutation | DeepReview

_MOST_ROWS = 200


class ReportDocument(NamedTuple):
    kind: Kind
    shelf: str
    subject: str
    outcome: str
    markdown: str


def of_benchmark(result: Benchmark) -> ReportDocument:
    """Render a benchmark. It is filed as release evidence only if the gate reached a verdict."""
    suite, model, decided = result.suite, result.model, result.gate != "undecided"
    used = "none"
    if model:
        used = f"{code(model.name)}, provider {model.provider}, {model.endpoint_kind} endpoint"
    facts = [
        ("Version", f"muscle {result.version}"),
        ("Date", result.created_at),
        ("Suite", f"{suite.name}; cases: {suite.cases}; {line(', '.join(suite.languages), 300)}"),
        ("Suite digest", code(suite.digest)),
        ("Model", used),
        ("Learned from the fix history", "yes" if result.history else "no"),
        ("Recall tolerance", f"{result.recall_tolerance:g} points"),
        ("Gate", result.gate + (", enforced" if result.enforced else ", not enforced")),
    ]
    header = ["Strategy", "Bugs found", "False positives", "Leads, true and false", "Tokens"]
    shares = [
        [line(kind), *(f"{s.by_kind[kind].found}/{s.by_kind[kind].bugs}" for s in result.scores)]
        for kind in result.scores[0].by_kind
    ]
    verdicts = [
        f"- **{each.candidate}** against **{each.baseline}** "
        f"{'passed' if each.passed else 'failed'}. {' '.join(each.reasons)}"
        for each in result.comparisons
    ]
    parts = [
        f"# {'Release evidence' if decided else 'Incomplete benchmark'}: {suite.name}",
        "\n".join(f"- {name}: {value}" for name, value in facts),
        f"The suite: {suite.about}",
        *_section("Scores", _table([*header, "Requests", "Seconds"], map(_row, result.scores))),
        *_section("By kind of bug", _table(["Kind", *(s.strategy for s in result.scores)], shares)),
        *_section("Verdict", verdicts),
        *_section("The rule", [f"- {text}" for text in gate.RULE] if decided else []),
        *_section("Not run", [f"- {code(n.case)}: {line(n.reason, 400)}" for n in result.not_run]),
    ]
    for score in result.scores:
        parts += _section(f"Missed by {score.strategy}", _places(score.missed))
        parts += _section(f"False positives of {score.strategy}", _places(score.false_alarms))
    found = ", ".join(f"{s.strategy} {s.found}/{s.bugs}" for s in result.scores)
    return ReportDocument(
        "benchmark",
        archive.EVIDENCE if decided else archive.FOLDERS_BY_KIND["benchmark"],
        suite.name,
        f"{result.gate}: {found}" if decided else f"incomplete: {len(result.not_run)} not run",
        _page(parts, result.warnings),
    )


def of_mutation(result: Mutation) -> ReportDocument:
    judged = result.caught + result.missed
    outcome = f"{result.missed} of {judged} faults missed"
    outcome = outcome if result.status == "complete" else f"{result.status}: {result.reason}"
    rows = [
        [
            code(f"{each.file}:{each.line}"),
            code(each.before),
            code(each.after),
            each.fate.replace("_", " "),
            _detail(each),
        ]
        for each in sorted(result.mutants, key=lambda mutant: mutant.fate != "missed")
    ]
    parts = [
        f"# Mutation test: {code(result.target_path)}",
        f"muscle {VERSION}. {line(outcome, 500)}.",
        *_section("Faults", _table(["Place", "Was", "Became", "Fate", "Detail"], rows)),
        *_section("Commands", [f"- {code(run.command)}: {run.status}" for run in result.checks]),
    ]
    shelf, page = archive.FOLDERS_BY_KIND["mutation"], _page(parts, result.warnings)
    return ReportDocument("mutation", shelf, result.target_path, outcome, page)


def of_review(result: DeepReview) -> ReportDocument:
    coverage = result.coverage
    model = f"{coverage.model} at {coverage.intensity}" if coverage.model else "no model"
    counts = [f"{number} {name}" for name, number in result.summary if number]
    nothing = "none so far" if result.status == "incomplete" else "no findings"
    outcome = f"{result.status}: {', '.join(counts) or nothing} ({model})"
    parts = [
        f"# Review: {code(result.target_path)}",
        f"muscle {VERSION}. {line(outcome, 300)}. Files: {coverage.files:,}. "
        f"Tokens: {result.tokens_used:,}.",
    ]
    for title, findings in (("Findings", result.issues), ("Leads", result.leads)):
        items = [
            f"- **{f.severity}** {code(f'{f.file}:{f.line}')} {line(f.title)} ({line(f.source)})"
            + (f"\n  {line(f.description, 1000)}" if f.description else "")
            for f in findings
        ]
        parts += _section(title, items)
    for title, gaps in (("Not reviewed", coverage.failed), ("Skipped", coverage.skipped)):
        parts += _section(title, [f"- {code(gap.file)}: {line(gap.reason, 300)}" for gap in gaps])
    page = _page(parts, result.warnings)
    return ReportDocument(
        "review", archive.FOLDERS_BY_KIND["review"], result.target_path, outcome, page
    )


def _detail(mutant: Mutant) -> str:
    if mutant.detail:
        return code(mutant.detail)
    return "" if mutant.reached else "no test runs it"


def _row(score: Score) -> list[str]:
    return [
        score.strategy,
        f"{score.found}/{score.bugs}" + (f" ({score.recall:.0%})" if score.bugs else ""),
        str(score.false_positives),
        f"{score.true_leads} and {score.false_leads}",
        "not counted" if score.tokens is None else f"{score.tokens:,}",
        str(score.requests),
        f"{score.seconds:.1f}",
    ]


def _places(places: Sequence[ScoredPlace]) -> list[str]:
    return [f"- {code(p.case)} {code(f'{p.file}:{p.line}')} {line(p.text)}" for p in places]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    cells = [header, ["---"] * len(header), *rows]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells]
    return lines if len(lines) > 2 else []


def _section(title: str, lines: Sequence[str]) -> list[str]:
    extra = len(lines) - _MOST_ROWS
    more = [f"{extra:,} more are in the JSON."] if extra > 0 else []
    return [f"## {title}", "\n".join(lines[:_MOST_ROWS]), *more] if lines else []


def _page(parts: list[str], warnings: Sequence[str]) -> str:
    return "\n\n".join(parts + _section("Warnings", [f"- {line(w, 400)}" for w in warnings])) + "\n"
