"""The verifier's second half: run the project's checks, and see whether they ran the change."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from muscle_daemon.analyzers import running
from muscle_daemon.domain.evaluation import CheckResult
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.fixing import Verdict
from muscle_daemon.domain.text import plain
from muscle_daemon.fixes import reach
from muscle_daemon.fixes.comparison import Comparison, compare, some
from muscle_daemon.fixes.reach import Reach, ReachProbe
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages import language_of
from muscle_daemon.languages.tooling.test_results import UNLOADABLE
from muscle_daemon.languages.tooling.tool import Selection, Tool
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import mask
from muscle_daemon.system.settings import Settings
from muscle_daemon.toolchain import detection, setup
from muscle_daemon.toolchain.running import ToolRunner
from muscle_daemon.workspace import editing

V = TypeVar("V", bound=Verdict)

_LEAST_SECONDS = 120
_SLOWDOWN = 10


@dataclass
class CheckEnvironment:
    """A place where the project's checks run: the checkout itself, or a worktree."""

    bench: ToolRunner
    tools: list[Tool]
    settings: Settings
    _no_flakes: set[str] = field(default_factory=set)

    @property
    def root(self) -> str:
        return self.bench.site.root

    @property
    def tests(self) -> list[Tool]:
        return [tool for tool in self.tools if tool.kind == "test"]

    async def tests_for(self, path: str) -> list[Tool]:
        """What runs this one file of tests, and as little else as can be arranged."""
        tools = await detection.detect(
            self.bench.site, Selection([path], path), self.settings.checks
        )
        return [tool for tool in tools if tool.kind == "test"]

    async def watch(
        self, texts: Mapping[str, str], subjects: Sequence["TestedChange"]
    ) -> ReachProbe:
        folder = tempfile.mkdtemp(dir=self.bench.site.scratch)
        return await ReachProbe.of(folder, texts, [subject.lines for subject in subjects])

    async def against(
        self, baseline: Sequence[CheckResult], watch: ReachProbe | None = None
    ) -> Comparison:
        """Run everything, and compare. A failure that is seen for the first time gets a retry."""
        marks, limit = watch.on_import() if watch else None, patience(baseline)
        first = compare(baseline, await self.bench.run(self.tools, marks=marks, timeout=limit))
        if first.broken <= self._no_flakes:
            return first
        results = dict(enumerate(first.results))
        failed = [
            n for n, r in results.items() if r.run.kind == "test" and r.run.status == "failed"
        ]
        again = await self.bench.run([self.tools[n] for n in failed], marks=marks, timeout=limit)
        second = compare(baseline, list((results | dict(zip(failed, again, strict=True))).values()))
        self._no_flakes |= first.broken & second.broken
        if flakes := first.broken - second.broken:
            second.notes.append(f"Failed once, then passed: {some(flakes)}.")
        return second

    @contextlib.contextmanager
    def holding(self, files: Mapping[str, bytes | None]) -> Iterator[None]:
        """For a worktree only, as nothing is journaled. May raise EditError."""
        assert self.root not in self.bench.site.homes
        earlier: dict[str, bytes | None] = {}
        try:
            for path, data in files.items():
                if (present := editing.read(self.root, path)) != data:
                    editing.write(self.root, path, data)
                    earlier[path] = present
            yield
        finally:
            for path, data in earlier.items():
                editing.write(self.root, path, data)


@contextlib.asynccontextmanager
async def lab_at(
    request: Request, job: Job, settings: Settings, selection: Selection, root: str | None
) -> AsyncIterator[CheckEnvironment]:
    async with setup.bench_at(request, job, settings, selection, root) as bench:
        yield CheckEnvironment(
            bench, await detection.detect(bench.site, selection, settings.checks), settings
        )


def patience(baseline: Sequence[CheckResult]) -> float | None:
    """A change that makes a tool hang need not be waited for until the project's own limit."""
    if any(result.run.status != "passed" for result in baseline if result.run.seconds):
        return None  # What failed early says nothing of how long it takes.
    return max(_LEAST_SECONDS, _SLOWDOWN * max((r.run.seconds for r in baseline), default=0))


@dataclass(eq=False)
class TestedChange:
    """One change among those that are tested together."""

    verdict: Verdict
    findings: list[Finding]
    lines: dict[str, list[int]] = field(default_factory=dict)
    """The lines that it changed in code files, as they are in the text that is being tested."""
    mechanical: bool = False
    """A tool's own rewrite, whose finding is re-checked. Tests need only load its file."""
    reach: Reach | None = None


def still_reported(
    findings: Sequence[Finding], before: Sequence[CheckResult], after: Sequence[CheckResult]
) -> tuple[list[Finding], list[Finding]]:
    """Of those that came from the project's linters: which remain, and which are unchecked."""

    def counts(results: Sequence[CheckResult]) -> Counter[tuple[str, str, str]]:
        pairs = ((result.run.name, problem) for result in results for problem in result.problems)
        return Counter((name, p.file, p.rule or name) for name, p in pairs)

    theirs = [finding for finding in findings if running.is_from_a_linter(finding)]
    ran = {result.run.name for result in after if result.run.ran}
    keys = {id(f): (f.source, f.file, f.rule or "") for f in theirs}
    allowed, now = counts(before) - Counter(keys.values()), counts(after)
    remaining = [
        finding for finding in theirs if now[keys[id(finding)]] > allowed[keys[id(finding)]]
    ]
    return remaining, [finding for finding in theirs if finding.source not in ran]


def accept(subjects: Sequence[TestedChange], found: Comparison, watch: ReachProbe) -> None:
    """Note what a run in which nothing got worse says about each of its changes."""
    for index, subject in enumerate(subjects):
        subject.reach = watch.read(index, subject.lines)
        subject.verdict.notes += [n for n in found.notes if n not in subject.verdict.notes]
        for doubt in found.doubts:
            subject.verdict.doubt(doubt)
    ran = [subject.reach.tests or set() for subject in subjects if subject.reach]
    for subject, own in zip(subjects, ran, strict=True):
        others = (tests for tests in ran if tests is not own)
        subject.verdict.prove(
            found.mended if len(subjects) == 1 else (found.mended & own).difference(*others)
        )


async def judge_reach(
    subjects: Sequence[TestedChange],
    texts: Mapping[str, str],
    failing: set[str],
    worktree: Callable[[], Awaitable[CheckEnvironment]],
) -> None:
    """Doubt each change that no passing test runs. `texts` are the files with all the changes."""
    unknown = []
    for subject in subjects:
        blind = [path for path in subject.lines if not reach.can_watch(path)]
        if not subject.verdict.proven and (blind or not subject.lines):
            files = some(blind) if blind else "the change, which is to no code"
            subject.verdict.doubt(f"nothing shows that the tests run {files}")
        seen, python = subject.reach, all(language_of(p).name == "python" for p in subject.lines)
        if subject.verdict.verification != "passed" or len(blind) == len(subject.lines):
            continue
        named = seen and (seen.tests or seen.missed or not _needs_a_witness(subject, failing))
        if seen and python and not seen.unloaded and named:
            _weigh(subject, seen, failing)
        else:
            unknown.append(subject)
    if unknown:
        await _probe(await worktree(), unknown, texts, failing)


async def _probe(
    lab: CheckEnvironment,
    subjects: Sequence[TestedChange],
    texts: Mapping[str, str],
    failing: set[str],
) -> None:
    async def run(marked: Mapping[str, str]) -> list[CheckResult]:
        with lab.holding({path: text.encode() for path, text in {**texts, **marked}.items()}):
            return await lab.bench.run(lab.tests)

    watch = await lab.watch(texts, subjects)
    usual = await run(watch.marked_texts())
    for index, subject in enumerate(subjects):
        seen = watch.read(index, subject.lines)
        if (seen.unloaded or seen.missed) and any(
            r.run.status != "passed" and r.run.seconds and not r.tests for r in usual
        ):
            subject.verdict.doubt(
                "the tests fail on a marked copy, so nothing shows that they run the change"
            )
        _weigh(subject, seen, failing)
        if _needs_a_witness(subject, failing) and (crashing := watch.crashing_texts(index)):
            broken = compare(usual, await run(crashing)).broken
            if all(name.endswith(UNLOADABLE) for name in broken):
                subject.verdict.doubt(
                    f"no test that passes runs the change; still failing: {some(failing)}"
                )


def _needs_a_witness(subject: TestedChange, failing: set[str]) -> bool:
    """If only a test that still fails runs the change, that test speaks against it."""
    verdict = subject.verdict
    return (
        bool(failing)
        and verdict.verification == "passed"
        and not (subject.mechanical or verdict.proven)
    )


def _weigh(subject: TestedChange, seen: Reach, failing: set[str]) -> None:
    verdict = subject.verdict
    if seen.unloaded:
        verdict.doubt(f"no test runs the changed {some(seen.unloaded)}")
    elif seen.missed and subject.mechanical:
        verdict.notes.append(f"Tests load the file, but do not run {some(seen.missed)}.")
    elif seen.missed:
        verdict.doubt(f"no test runs the changed code at {some(seen.missed)}")
    elif seen.tests and seen.tests <= failing and _needs_a_witness(subject, failing):
        verdict.doubt(f"no test that passes runs the change; still failing: {some(seen.tests)}")
    elif seen.skipped:
        verdict.notes.append(f"No test runs the changed statements at {some(seen.skipped)}.")


def masked(verdict: V, secrets: frozenset[str]) -> V:
    """Its reasons quote tools and name tests, whose parameters can be anything."""

    def safe(text: str) -> str:
        return plain(mask(text, secrets), 1000)

    lists = {name: list(map(safe, getattr(verdict, name))) for name in ("notes", "proven_by")}
    return verdict.model_copy(update={"reason": verdict.reason and safe(verdict.reason), **lists})
