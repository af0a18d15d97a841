"""Track a change while the project's checks run on it, and put what they show into its verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from muscle_daemon.analyzers import running
from muscle_daemon.domain.evaluation import CheckResult
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.fixing import Verdict
from muscle_daemon.domain.text import plain
from muscle_daemon.fixes import patch
from muscle_daemon.fixes.comparison import Comparison, shown_names
from muscle_daemon.fixes.parsed import Span
from muscle_daemon.fixes.reach import Reach, ReachProbe
from muscle_daemon.system.masking import mask

V = TypeVar("V", bound=Verdict)


@dataclass(eq=False)
class TestedChange:
    """Tracks one of several changes that are tested together."""

    verdict: Verdict
    findings: list[Finding]
    lines: dict[str, list[int]] = field(default_factory=dict)
    """Maps each changed code file to its changed lines, numbered as in the text under test."""
    mechanical: bool = False
    """A tool's own rewrite has its finding checked again, so tests need only load its file."""
    reach: Reach | None = None
    """This says what ran of the change. It is None until a run had marks in all of its files."""
    columns: dict[str, dict[int, tuple[int, int]]] = field(default_factory=dict, kw_only=True)
    mended: set[str] = field(default_factory=set, kw_only=True)
    """Names the tests that failed once without the change and passed once with it."""
    proof: Reach | None = field(default=None, kw_only=True)
    """This says what the tests that prove the change ran of it."""
    unreached: set[str] = field(default_factory=set, kw_only=True)
    """Holds the ids of findings whose code those tests do not run, even without the change."""

    @property
    def spans(self) -> dict[str, list[Span]]:
        return {
            path: [(n, *known[n]) if n in (known := self.columns.get(path, {})) else n for n in own]
            for path, own in self.lines.items()
        }

    def locate(self, path: str, before: str, after: str) -> None:
        self.lines[path] = patch.changed_lines(before, after)
        self.columns[path] = patch.changed_columns(before, after)


def still_reported(
    findings: Sequence[Finding], before: Sequence[CheckResult], after: Sequence[CheckResult]
) -> tuple[list[Finding], list[Finding]]:
    """Return the linter findings that are still reported, and those whose linter did not run."""

    def counts(results: Sequence[CheckResult]) -> Counter[tuple[str, str, str]]:
        pairs = ((result.run.name, problem) for result in results for problem in result.problems)
        return Counter((name, p.file, p.rule or name) for name, p in pairs)

    linted = [finding for finding in findings if running.is_from_a_linter(finding)]
    ran = {result.run.name for result in after if result.run.ran}
    keys = {id(f): (f.source, f.file, f.rule or "") for f in linted}
    allowed, now = counts(before) - Counter(keys.values()), counts(after)
    remaining = [f for f in linted if now[keys[id(f)]] > allowed[keys[id(f)]]]
    return remaining, [finding for finding in linted if finding.source not in ran]


def accept(subjects: Sequence[TestedChange], found: Comparison, watch: ReachProbe) -> None:
    """Record in each change's verdict what was shown by a run in which nothing got worse."""
    seen = [watch.read(index, subject.lines) for index, subject in enumerate(subjects)]
    for subject, reach in zip(subjects, seen, strict=True):
        verdict, own = subject.verdict, reach.tests or set()
        # pytest loads its own modules without marks, so a file that seems unloaded may have run.
        is_python = all(path.endswith(".py") for path in subject.lines) and not reach.unloaded
        subject.reach = reach if is_python or found.was_marked else None
        verdict.notes += [note for note in found.notes if note not in verdict.notes]
        for doubt in found.doubts:
            verdict.doubt(doubt)
        if unsteady := found.flaky & own if reach.names_all else found.flaky:
            verdict.doubt(f"{shown_names(unsteady)} failed once with it, and then passed")
        others = (each.tests or set() for each in seen if each is not reach)
        is_alone = len(subjects) == 1
        subject.mended = found.mended if is_alone else (found.mended & own).difference(*others)


def masked(verdict: V, secrets: frozenset[str]) -> V:
    """Mask secrets in a verdict, which quotes tool output and the parameters of tests."""

    def safe(text: str) -> str:
        return plain(mask(text, secrets), 1000)

    lists = {name: list(map(safe, getattr(verdict, name))) for name in ("notes", "proven_by")}
    return verdict.model_copy(update={"reason": verdict.reason and safe(verdict.reason), **lists})
