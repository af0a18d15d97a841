"""The verifier's second half, which runs the project's checks and sees if they run the change."""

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
from muscle_daemon.fixes.comparison import Comparison, compare, shown_names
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
    """Runs the project's checks in one place: the checkout itself, or a worktree."""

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
        """Find the tools that run one test file, and as few other tests as possible."""
        selection = Selection([path], path)
        tools = await detection.detect(self.bench.site, selection, self.settings.checks)
        return [tool for tool in tools if tool.kind == "test"]

    async def watch(
        self, texts: Mapping[str, str], subjects: Sequence["TestedChange"]
    ) -> ReachProbe:
        folder = tempfile.mkdtemp(dir=self.bench.site.scratch)
        return await ReachProbe.of(folder, texts, [subject.lines for subject in subjects])

    async def against(
        self, baseline: Sequence[CheckResult], watch: ReachProbe | None = None
    ) -> Comparison:
        """Run all checks and compare with `baseline`, retrying test failures not seen before."""
        marks, limit = watch.on_import() if watch else None, timeout_after(baseline)
        first = compare(baseline, await self.bench.run(self.tools, marks=marks, timeout=limit))
        if first.broken <= self._no_flakes:
            return first
        results = dict(enumerate(first.results))
        failed = [n for n, r in results.items() if (r.run.kind, r.run.status) == ("test", "failed")]
        again = await self.bench.run([self.tools[n] for n in failed], marks=marks, timeout=limit)
        second = compare(baseline, list((results | dict(zip(failed, again, strict=True))).values()))
        self._no_flakes |= first.broken & second.broken
        if flakes := first.broken - second.broken:
            second.notes.append(f"Failed once, then passed: {shown_names(flakes)}.")
        return second

    @contextlib.contextmanager
    def holding(self, files: Mapping[str, bytes | None]) -> Iterator[None]:
        """Write files for the duration of a `with` block, or raise EditError.

        Use this only in a worktree, because the writes are not journaled.
        """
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
async def open_environment(
    request: Request, job: Job, settings: Settings, selection: Selection, root: str | None
) -> AsyncIterator[CheckEnvironment]:
    async with setup.open_runner(request, job, settings, selection, root) as runner:
        tools = await detection.detect(runner.site, selection, settings.checks)
        yield CheckEnvironment(runner, tools, settings)


def timeout_after(baseline: Sequence[CheckResult]) -> float | None:
    """Derive a timeout from the baseline, to catch a hang sooner than the project's limit would."""
    if any(result.run.status != "passed" for result in baseline if result.run.seconds):
        return None  # A run that failed early does not show how long a full run takes.
    return max(_LEAST_SECONDS, _SLOWDOWN * max((r.run.seconds for r in baseline), default=0))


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
    for index, subject in enumerate(subjects):
        subject.reach = watch.read(index, subject.lines)
        subject.verdict.notes += [n for n in found.notes if n not in subject.verdict.notes]
        for doubt in found.doubts:
            subject.verdict.doubt(doubt)
    ran = [subject.reach.tests or set() for subject in subjects if subject.reach]
    for subject, own in zip(subjects, ran, strict=True):
        others = (tests for tests in ran if tests is not own)
        mended = found.mended if len(subjects) == 1 else (found.mended & own).difference(*others)
        subject.verdict.prove(mended)


async def judge_reach(
    subjects: Sequence[TestedChange],
    texts: Mapping[str, str],
    failing: set[str],
    worktree: Callable[[], Awaitable[CheckEnvironment]],
) -> None:
    """Mark as unverified each change that no passing test runs. `texts` include all changes."""
    unknown = []
    for subject in subjects:
        blind = [path for path in subject.lines if not reach.can_watch(path)]
        if not subject.verdict.proven and (blind or not subject.lines):
            files = shown_names(blind) if blind else "the change, which is to no code"
            subject.verdict.doubt(f"nothing shows that the tests run {files}")
        seen, python = subject.reach, all(language_of(p).name == "python" for p in subject.lines)
        if subject.verdict.verification != "passed" or len(blind) == len(subject.lines):
            continue
        named = seen and (seen.tests or seen.missed or not _needs_passing_test(subject, failing))
        if seen and python and not seen.unloaded and named:
            _apply_reach(subject, seen, failing)
        else:
            unknown.append(subject)
    if unknown:
        await _probe(await worktree(), unknown, texts, failing)


async def _probe(
    env: CheckEnvironment,
    subjects: Sequence[TestedChange],
    texts: Mapping[str, str],
    failing: set[str],
) -> None:
    async def run(marked: Mapping[str, str]) -> list[CheckResult]:
        with env.holding({path: text.encode() for path, text in {**texts, **marked}.items()}):
            return await env.bench.run(env.tests)

    probe = await env.watch(texts, subjects)
    usual = await run(probe.marked_texts())
    copy_fails = any(r.run.status != "passed" and r.run.seconds and not r.tests for r in usual)
    for index, subject in enumerate(subjects):
        seen, doubt = probe.read(index, subject.lines), subject.verdict.doubt
        if (seen.unloaded or seen.missed) and copy_fails:
            doubt("the tests fail on a marked copy, so nothing shows that they run the change")
        _apply_reach(subject, seen, failing)
        if _needs_passing_test(subject, failing) and (crashing := probe.crashing_texts(index)):
            broken = compare(usual, await run(crashing)).broken
            if all(name.endswith(UNLOADABLE) for name in broken):
                doubt(f"no test that passes runs the change; still failing: {shown_names(failing)}")


def _needs_passing_test(subject: TestedChange, failing: set[str]) -> bool:
    """Tell whether a passing test must be seen to run the change, as some tests still fail."""
    exempt = subject.mechanical or subject.verdict.proven
    return bool(failing) and subject.verdict.verification == "passed" and not exempt


def _apply_reach(subject: TestedChange, seen: Reach, failing: set[str]) -> None:
    verdict = subject.verdict
    if seen.unloaded:
        verdict.doubt(f"no test runs the changed {shown_names(seen.unloaded)}")
    elif seen.missed and subject.mechanical:
        verdict.notes.append(f"Tests load the file, but do not run {shown_names(seen.missed)}.")
    elif seen.missed:
        verdict.doubt(f"no test runs the changed code at {shown_names(seen.missed)}")
    elif seen.tests and seen.tests <= failing and _needs_passing_test(subject, failing):
        verdict.doubt(
            f"no test that passes runs the change; still failing: {shown_names(seen.tests)}"
        )
    elif seen.skipped:
        verdict.notes.append(f"No test runs the changed statements at {shown_names(seen.skipped)}.")


def masked(verdict: V, secrets: frozenset[str]) -> V:
    """Mask secrets in a verdict, which quotes tool output and the parameters of tests."""

    def safe(text: str) -> str:
        return plain(mask(text, secrets), 1000)

    lists = {name: list(map(safe, getattr(verdict, name))) for name in ("notes", "proven_by")}
    return verdict.model_copy(update={"reason": verdict.reason and safe(verdict.reason), **lists})
