"""Make two copies of the checkout that differ only by a change, and compare the checks in them."""

import contextlib
import functools
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import anyio

from muscle_client.wire.address import runtime_folder
from muscle_client.wire.project import CACHE_NAME
from muscle_daemon.domain.text import one_line
from muscle_daemon.fixes import baselines, guards, quick, real_tree
from muscle_daemon.fixes.baselines import Baseline
from muscle_daemon.fixes.comparison import Comparison, failures, shown_names
from muscle_daemon.fixes.environment import CheckEnvironment, open_environment
from muscle_daemon.fixes.patch import FileChange
from muscle_daemon.fixes.reach import ReachProbe
from muscle_daemon.fixes.verifier import TestedChange
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages.tooling.tool import Selection
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import mask_source
from muscle_daemon.system.settings import Settings
from muscle_daemon.toolchain import setup
from muscle_daemon.workspace import listing

_MOST_RECHECKED = 3
_MOST_SCANNED = 200_000


class Outcome(NamedTuple):
    baseline: Baseline
    found: Comparison
    probe: ReachProbe
    was_kept: bool
    """This is true if the baseline comes from an earlier run."""
    why_all: list[str]
    """Lists the reasons why a quick run took all the tests of a tool."""


@dataclass
class Sides:
    old: CheckEnvironment
    new: CheckEnvironment
    keys: tuple[str, str]
    folder: str
    """This folder holds the baselines."""
    open_checkout: Callable[[], Awaitable[CheckEnvironment]]
    used: list[CheckEnvironment] = field(default_factory=list)

    @property
    def test_runs(self) -> int:
        return sum(env.bench.test_runs for env in (self.old, self.new, *self.used))

    async def compare(
        self,
        subject: TestedChange,
        changes: Sequence[FileChange],
        texts: Mapping[str, str],
        *,
        is_quick: bool,
    ) -> Outcome:
        """Run the checks with the change, and without it unless that has been done before."""
        kept = await anyio.to_thread.run_sync(baselines.load, self.folder, self.keys[0])
        if kept and is_quick and not kept.tried_recording and self._lacks_usage(kept):
            kept = None
        if kept and (outcome := await self._try(subject, changes, texts, kept, is_quick, True)):
            return outcome
        fresh = await self._run_baseline(is_quick=is_quick)
        outcome = await self._try(subject, changes, texts, fresh, is_quick, False)
        if not outcome:
            outcome = await self._try(subject, changes, texts, fresh, False, False)
            assert outcome
            outcome.why_all.append("the chosen tests fail without the others")
        return outcome

    def _lacks_usage(self, baseline: Baseline) -> bool:
        pytest = {tool.name for tool in self.new.tests if tool.only and not tool.affected}
        return any(r.run.name in pytest and not r.usage for r in baseline.results)

    async def _run_baseline(self, *, is_quick: bool) -> Baseline:
        self.old.bench.record, self.old.subsets = "always" if is_quick else "if free", {}
        results = await self.old.run(self.old.tools)
        self.old.bench.record = ""
        baseline = Baseline(results=results, tried_recording=is_quick)
        await self._store(self.keys[0], baseline)
        return baseline

    async def _try(
        self,
        subject: TestedChange,
        changes: Sequence[FileChange],
        texts: Mapping[str, str],
        baseline: Baseline,
        is_quick: bool,
        was_kept: bool,
    ) -> Outcome | None:
        """Compare with a baseline, or return None if that turns out not to hold for this run."""
        new, new.subsets = self.new, {}
        why_all = []
        if is_quick and (subject.lines or any(map(guards.holds_tests, changes))):
            why_all = await quick.narrow(new, changes, baseline.results)
        elif is_quick:
            why_all = ["no function has been added or edited"]
        probe = await new.watch(texts, [subject])
        new.bench.record = "" if new.subsets else "if free"
        found = await new.against(baseline.results, probe)
        new.bench.record = ""
        is_borrowed = was_kept or bool(new.subsets)
        if is_borrowed and await self._fails_without_the_change(baseline, found):
            return None
        if not found.worse and not await self._check_old_failures(baseline, found) and was_kept:
            return None
        if not (found.worse or found.doubts or found.flaky or new.subsets):
            # Once the change is committed, this run is the baseline for the next one.
            causes = real_tree.causes(found.results)
            await self._store(self.keys[1], Baseline(results=found.results, real_failures=causes))
        return Outcome(baseline, found, probe, was_kept, why_all)

    async def _fails_without_the_change(self, baseline: Baseline, found: Comparison) -> bool:
        """Tell whether tests that seem broken now fail at the base too, as if a server is down."""
        known = {name for result in baseline.results for name in result.tests}
        labels = found.broken & {result.run.label for result in found.results}
        if not (names := sorted(found.broken & known)[:_MOST_RECHECKED]) and not labels:
            return False
        if names:
            return failures(await self.old.again(names, baseline.results)).issuperset(names)
        repeated = await self.old.run(self.old.tests)
        return any(each.run.status != "passed" and each.run.label in labels for each in repeated)

    async def _check_old_failures(self, baseline: Baseline, found: Comparison) -> bool:
        """Doubt the run unless what fails on both sides is the project's own, steady failure.

        Return False if the baseline was wrong to say that they fail.
        """
        causes = real_tree.causes(found.results)
        names = {name for name in causes if baseline.real_failures.get(name) != causes[name]}
        if not names or found.doubts:
            return True
        old_names = names & failures(baseline.results)
        repeated = await self.old.still_failing(old_names, baseline.results) if old_names else []
        if unsteady := old_names - failures(repeated):
            found.doubts.append(f"{shown_names(unsteady)} fails with it, and not always without it")
            return False
        if reason := await real_tree.difference(found.results, names, self._checkout):
            found.doubts.append(one_line(reason, 600))
        else:
            baseline.real_failures = baseline.real_failures | causes
            await self._store(self.keys[0], baseline)
        return True

    async def _checkout(self) -> CheckEnvironment:
        self.used.append(env := await self.open_checkout())
        env.subsets = {}
        return env

    async def _store(self, key: str, baseline: Baseline) -> None:
        await anyio.to_thread.run_sync(baselines.store, self.folder, key, baseline)


async def opened(
    stack: contextlib.AsyncExitStack,
    request: Request,
    job: Job,
    settings: Settings,
    roots: tuple[str, str],
    edits: Sequence[FileChange],
) -> Sides:
    """Prepare the tools in two fresh copies, the old and the new, which differ by `edits`."""
    project, services = request.project, request.services
    paths = [change.path for change in edits]
    files = (await setup.select(request, "")).files
    earlier = [f for f in dict.fromkeys([*files, *paths]) if os.path.isfile(f"{roots[0]}/{f}")]

    async def open_at(selected: Sequence[str], root: str | None) -> CheckEnvironment:
        selection = Selection(selected, "")
        return await stack.enter_async_context(
            open_environment(request, job, settings, selection, root)
        )

    old, new = await open_at(earlier, roots[0]), await open_at(files, roots[1])
    # The old code may print a secret that the change takes out.
    removed = await anyio.to_thread.run_sync(_secrets_before, edits)
    new.bench.secrets |= removed
    old.bench.known_secrets = new.bench.all_secrets
    ignored = await listing.ignored_paths(project, request.git, services.address.scratch)
    before, after = [
        await anyio.to_thread.run_sync(baselines.key_of, e, ignored) for e in (old, new)
    ]
    in_project = job.stored and not services.private
    parent = os.path.join(project.state, CACHE_NAME) if in_project else runtime_folder()
    folder = os.path.join(parent, "baselines")
    return Sides(old, new, (before, after), folder, functools.partial(open_at, files, None))


def _secrets_before(edits: Sequence[FileChange]) -> frozenset[str]:
    texts = (change.before[:_MOST_SCANNED] for change in edits if change.before)
    return frozenset(value for text in texts for value in mask_source(text).values)
