"""Test many fixes in one run of the checks, and bisect a batch that makes anything worse."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import anyio

from muscle_daemon.domain.evaluation import CheckResult
from muscle_daemon.fixes import comparison, proof, real_tree, verifier, vouching
from muscle_daemon.fixes.candidates import Candidate, Originals
from muscle_daemon.fixes.comparison import Comparison
from muscle_daemon.fixes.environment import CheckEnvironment
from muscle_daemon.fixes.reach import ReachProbe
from muscle_daemon.workspace import content, traces
from muscle_daemon.workspace.journal import Journal


class _Attempt(NamedTuple):
    found: Comparison
    probe: ReachProbe


@dataclass
class Trial:
    lab: CheckEnvironment
    journal: Journal
    originals: Originals
    on_trial: Callable[[set[str]], None]
    """This callback receives the digests of patched texts before they are written."""
    baseline: list[CheckResult] = field(default_factory=list)
    accepted: list[Candidate] = field(default_factory=list)
    current: list[CheckResult] = field(default_factory=list)
    """These are the results of the checks with the accepted fixes applied."""
    _last_tested: list[Candidate] = field(default_factory=list)

    async def run(
        self,
        candidates: Sequence[Candidate],
        worktree: Callable[[], Awaitable[CheckEnvironment]],
        prove: Callable[[Candidate, set[str]], Awaitable[None]],
        checkout: Callable[[], Awaitable[CheckEnvironment]] | None = None,
    ) -> None:
        """Test the candidates, put those that pass together in `accepted`, and restore files."""
        self.baseline = self.current = await self.lab.run(self.lab.tools)
        failing = comparison.failures(self.baseline)
        if self.lab.is_a_copy and checkout:
            reason = await real_tree.difference(self.baseline, failing, checkout)
            for candidate in candidates if reason else ():
                candidate.verdict.doubt(reason or "")
        await self._bisect([*candidates])
        tested = self.accepted
        self.show([])
        self._update_lines(tested, tested)
        texts = self.originals.texts_with(tested)
        await proof.confirm(tested, texts, self.current, self._without_fixes, worktree)
        for candidate in (c for c in tested if c.standing and not c.verdict.proven):
            await prove(candidate, failing)
        standing = [candidate for candidate in tested if candidate.standing]
        self._update_lines(tested, standing)
        still_failing = comparison.failures(self.current)
        await vouching.judge_reach(standing, texts, still_failing, worktree, self.current)
        # The remaining fixes have not yet been tested without the fixes that were just dropped.
        while (left := [c for c in self.accepted if c.standing]) != self.accepted:
            self.accepted, self.current = [], self.baseline
            await self._bisect(left)
            self.show([])

    async def _without_fixes(self, names: set[str]) -> list[CheckResult]:
        self._last_tested = []
        return await self.lab.again(names, self.baseline)

    async def cover_tracks(self, since: float) -> None:
        """Rebuild and retest if the tools left files that came from code which was not kept."""
        root, edited = self.lab.root, self.journal.originals
        if self._last_tested != self.accepted and await anyio.to_thread.run_sync(
            traces.any_written_since, root, since, edited
        ):
            await self.lab.bench.run([tool for tool in self.lab.tools if tool.kind != "lint"])
            self.journal.check()

    def show(self, candidates: Sequence[Candidate]) -> dict[str, str]:
        """Write the files with exactly these candidates applied, and return their texts."""
        texts = self.originals.texts_with(candidates)
        self.on_trial({content.from_text(p, text).facts.digest for p, text in texts.items()})
        self.lab.is_built = False
        self.journal.show(self.originals.encoded(texts))
        return texts

    async def _bisect(self, batch: Sequence[Candidate], known: _Attempt | None = None) -> bool:
        """Accept a batch, or bisect it to reject its bad fixes, and return whether all passed.

        `known` is an earlier, failed attempt at the same state, which saves a run.
        """
        if not batch:
            return True
        attempt = known or await self._attempt(batch)
        if not attempt.found.worse:
            self._accept(batch, attempt)
        elif len(batch) == 1:
            batch[0].verdict.fail("; ".join(attempt.found.worse[:3]))
        else:
            middle = len(batch) // 2
            clean = await self._bisect(batch[:middle])
            # If the whole first half passed, adding the second gives the state that just failed.
            await self._bisect(batch[middle:], attempt if clean else None)
        return not attempt.found.worse

    async def _attempt(self, batch: Sequence[Candidate]) -> _Attempt:
        together = [*self.accepted, *batch]
        self._update_lines(together, batch)
        self._last_tested = together
        probe = await self.lab.watch(self.show(together), batch)
        found = await self.lab.against(self.current, probe)
        self.journal.check()
        findings = [finding for candidate in batch for finding in candidate.findings]
        remaining, _ = verifier.still_reported(findings, self.current, found.results)
        found.worse += [f"{f.source} still reports it: {f.title}" for f in remaining]
        return _Attempt(found, probe)

    def _accept(self, batch: Sequence[Candidate], attempt: _Attempt) -> None:
        verifier.accept(batch, *attempt)
        for candidate in batch:
            _, unchecked = verifier.still_reported(candidate.findings, [], attempt.found.results)
            for finding in unchecked:
                candidate.verdict.doubt(f"{finding.source} did not run again")
        self.accepted, self.current = [*self.accepted, *batch], attempt.found.results

    def _update_lines(self, together: Sequence[Candidate], some: Sequence[Candidate]) -> None:
        texts = self.originals.texts_with(together)
        for candidate in some:
            without = self.originals.texts_with(c for c in together if c is not candidate)
            for path in candidate.lines:
                before = without.get(path, self.originals.text(path))
                candidate.locate(path, before, texts[path])
