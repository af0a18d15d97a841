"""Run a project's checks in one place, the checkout or a copy, and compare them with a baseline."""

import contextlib
import tempfile
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from muscle_daemon.domain.evaluation import CheckResult, Counts
from muscle_daemon.fixes.comparison import Comparison, compare, failures, key, shown_names
from muscle_daemon.fixes.reach import ReachProbe
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages.tooling.tool import Selection, Subset, Tool
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.settings import Settings
from muscle_daemon.toolchain import detection, setup
from muscle_daemon.toolchain.running import ToolRunner
from muscle_daemon.workspace import editing

if TYPE_CHECKING:
    from muscle_daemon.fixes.verifier import TestedChange

_LEAST_SECONDS = 120
_SLOWDOWN = 10
# One test that fails twice is enough, and a runner is slow to report many failures.
_MOST_RETRIED = 3


@dataclass
class CheckEnvironment:
    bench: ToolRunner
    tools: list[Tool]
    settings: Settings
    _no_flakes: set[str] = field(default_factory=set)
    subsets: dict[tuple[str, str, str], Subset] = field(default_factory=dict)
    """Holds what a quick run makes of each test tool that it narrows."""
    is_built: bool = False
    """This is true while the output of the builds comes from the present files."""
    time_limit: float | None = None

    @property
    def root(self) -> str:
        return self.bench.site.root

    @property
    def is_a_copy(self) -> bool:
        return self.root not in self.bench.site.homes

    @property
    def planned(self) -> list[Tool]:
        """List the tools of one run, which a quick run has narrowed or left out."""
        subsets = ((tool, self.subsets.get(tool.key)) for tool in self.tools)
        return [each for tool, subset in subsets if (each := subset.tool if subset else tool)]

    @property
    def tests(self) -> list[Tool]:
        return [tool for tool in self.planned if tool.kind == "test"]

    async def tests_for(self, path: str) -> list[Tool]:
        """Find the tools that run one test file, and as few other tests as possible."""
        selection = Selection([path], path)
        tools = await detection.detect(self.bench.site, selection, self.settings.checks)
        return [tool for tool in tools if tool.kind == "test"]

    def only(self, names: Collection[str], results: Sequence[CheckResult]) -> list[Tool] | None:
        """Narrow the tools to some of the tests in `results`, if all of those can be named."""
        tools, narrowed, left = {tool.key: tool for tool in self.tools}, [], set(names)
        for result in results:
            if own := result.tests.keys() & names:
                tool = tools.get(key(result.run))
                if not tool or not tool.only or not (narrow := tool.only(tool, own)):
                    return None
                narrowed.append(narrow)
                left -= own
        return None if left else narrowed

    async def watch(
        self, texts: Mapping[str, str], subjects: Sequence["TestedChange"]
    ) -> ReachProbe:
        folder = tempfile.mkdtemp(dir=self.bench.site.scratch)
        probe = await ReachProbe.of(folder, texts, [subject.spans for subject in subjects])
        return replace(probe, secrets=await self.bench.all_secrets())

    async def run(
        self, tools: Sequence[Tool], probe: ReachProbe | None = None
    ) -> list[CheckResult]:
        """Run tools, after the builds that they need. `probe` marks Python as it is imported."""
        builds = [] if self.is_built else [t for t in self.tools if t.builds and t not in tools]
        marks = probe.on_import() if probe else None
        results = await self.bench.run([*builds, *tools], marks=marks, timeout=self.time_limit)
        self.is_built = True
        return results[len(builds) :]

    @property
    def without_linters(self) -> dict[str, str]:
        return {path: text for tool in self.tests for path, text in tool.without_linters.items()}

    async def run_marked(self, tools: Sequence[Tool], probe: ReachProbe) -> list[CheckResult]:
        """Run tools in a copy, with marks in all the languages that take them."""
        lenient = {path: text.encode() for path, text in self.without_linters.items()}
        with self.holding({**lenient, **probe.marked_files()}):
            return await self.run(tools, probe)

    async def again(
        self,
        names: Collection[str],
        results: Sequence[CheckResult],
        probe: ReachProbe | None = None,
    ) -> list[CheckResult]:
        """Run some of the tests in `results` again, with the others if they cannot be parted."""

        async def run(tools: Sequence[Tool]) -> list[CheckResult]:
            return await (self.run_marked(tools, probe) if probe else self.run(tools))

        if narrowed := self.only(names, results):
            repeated = await run(narrowed)
            ran = {n for each in repeated for n, how in each.tests.items() if how != "skipped"}
            if ran.issuperset(names):
                return repeated
        return await run(self.tests)

    async def still_failing(
        self, names: Collection[str], results: Sequence[CheckResult]
    ) -> list[CheckResult]:
        """Run failing tests again. One that passes alone may need the others in order to fail."""
        if (narrowed := self.only(names, results)) and failures(
            repeated := await self.run(narrowed)
        ).issuperset(names):
            return repeated
        failed = {key(result.run) for result in results if result.run.status == "failed"}
        return await self.run([tool for tool in self.tests if tool.key in failed])

    async def against(
        self, baseline: Sequence[CheckResult], watch: ReachProbe | None = None
    ) -> Comparison:
        """Run all checks and compare with `baseline`, retrying test failures not seen before."""
        self.time_limit, tools = timeout_after(baseline), self.planned
        # Marks can go into the run that decides, unless a test script also lints or measures.
        is_plain = self.is_a_copy and all(tool.is_plain or tool.skip for tool in self.tests)
        marked = watch if watch and is_plain and watch.marked_files() else None
        if marked:
            running = [tool for tool in tools if tool.builds or tool.kind == "test"]
            results = await self.run_marked(running, marked)
            reading = [tool for tool in tools if tool not in running]
            results += await self.bench.run(reading)
            by_key = {key(result.run): result for result in results}
            results = [by_key[tool.key] for tool in tools]
        else:
            results = await self.run(tools, watch)
        found = self.compared(baseline, results)
        if not found.broken <= self._no_flakes or (marked and found.worse):
            found = await self._retried(baseline, found, watch, marked)
        found.was_marked = marked is not None
        return found

    def compared(self, baseline: Sequence[CheckResult], after: Sequence[CheckResult]) -> Comparison:
        """Compare a run with the part of the baseline that it was meant to repeat."""
        now, earlier = {key(result.run): result for result in after}, []
        for result in baseline:
            if not (subset := self.subsets.get(key(result.run))):
                earlier.append(result)
            elif subset.tool and key(result.run) in now:
                ran = now[key(result.run)].tests
                earlier.append(
                    _part(result, [n for n in result.tests if n in ran or subset.covers(n)])
                )
        return compare(earlier, after)

    async def _retried(
        self,
        baseline: Sequence[CheckResult],
        first: Comparison,
        watch: ReachProbe | None,
        marked: ReachProbe | None,
    ) -> Comparison:
        """Repeat what failed, on the real text, to tell a break from a flake or a mark's doing."""
        narrowed = self.only(sorted(first.broken)[:_MOST_RETRIED], first.results)
        if narrowed and failures(await self.run(narrowed)) & first.broken:
            self._no_flakes |= first.broken
            return first
        failed = {key(result.run) for result in first.results if result.run.status == "failed"}
        tools = [t for t in self.planned if t.key in failed and (marked or t.kind == "test")]
        again = (
            {key(result.run): result for result in await self.run(tools, watch)} if tools else {}
        )
        second = self.compared(baseline, [again.get(key(r.run), r) for r in first.results])
        self._no_flakes |= first.broken & second.broken
        second.flaky = first.broken - second.broken
        if second.flaky and marked:
            repeated = await self.again(second.flaky, first.results, marked)
            second.flaky -= compare(second.results, repeated).broken
        if second.flaky:
            second.notes.append(f"Failed once, then passed: {shown_names(second.flaky)}.")
        return second

    @contextlib.contextmanager
    def holding(self, files: Mapping[str, bytes | None]) -> Iterator[None]:
        """Write files for the duration of a `with` block, or raise EditError.

        Use this only in a worktree, because the writes are not journaled.
        """
        assert self.is_a_copy
        earlier: dict[str, bytes | None] = {}
        try:
            for path, data in files.items():
                if (present := editing.read(self.root, path)) != data:
                    editing.write(self.root, path, data)
                    earlier[path], self.is_built = present, False
            yield
        finally:
            for path, data in earlier.items():
                editing.write(self.root, path, data)
                self.is_built = False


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


def _part(result: CheckResult, names: Collection[str]) -> CheckResult:
    """Return what a tool would have reported, had it run only some of its tests."""
    if len(names) == len(result.tests):
        return result
    tests = {name: result.tests[name] for name in names}
    outcomes = list(tests.values())
    counts = Counts(**{each: outcomes.count(each) for each in set(outcomes)})
    status = "failed" if counts.failed else "passed" if counts.passed else "skipped"
    run = result.run.model_copy(update={"tests": counts, "status": status})
    return replace(result, run=run, tests=tests)
