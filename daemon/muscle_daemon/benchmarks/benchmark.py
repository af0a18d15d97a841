"""Put strategies through a suite, case by case, and hold their scores to the gate."""

import contextlib
import os
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE, MuscleError
from muscle_client.wire.project import git_environment
from muscle_client.wire.version import VERSION
from muscle_daemon.benchmarks import aacr, gate, sandbox, scoring
from muscle_daemon.benchmarks.cases import Case, Planted, PlantedCommit, PullRequest, Suite
from muscle_daemon.benchmarks.results import Benchmark, BenchmarkModel, NotRun, SuiteView
from muscle_daemon.benchmarks.sandbox import Sandbox, SandboxOwner
from muscle_daemon.benchmarks.scoring import Attempt
from muscle_daemon.benchmarks.strategies import Pair, Strategy
from muscle_daemon.domain.text import now, one_line
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.review.report import ReviewReport
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.process import ProcessError
from muscle_daemon.workspace import worktree
from muscle_daemon.workspace.git import Git
from muscle_daemon.workspace.scope import DEEPEN, commit_named

_MOST_IN_A_ROW = 3


@dataclass(frozen=True)
class BenchmarkOptions:
    suite: Suite
    pairs: Sequence[Pair]
    model: Endpoint | None
    clones: str
    history: bool
    tolerance: float
    enforce: bool
    warnings: list[str]

    @property
    def strategies(self) -> list[Strategy]:
        return sorted({each for pair in self.pairs for each in pair}, key=lambda each: each.rung)


class _Ground(NamedTuple):
    """A case as a repository."""

    git: Git
    past: str
    """The last commit that may be learned from."""
    reviewed: Sequence[str]
    base: str | None = None


class _IncompleteError(Exception):
    pass


@dataclass
class _Run:
    sponsor: SandboxOwner
    order: BenchmarkOptions
    attempts: list[dict[str, Attempt]] = field(default_factory=list)
    not_run: list[NotRun] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tokens: int = 0

    async def every_case(self) -> None:
        """A case counts for all strategies or for none, so that they are scored on the same."""
        cases, failures = self.order.suite.cases, 0
        for index, case in enumerate(cases):
            reason = None
            try:
                if failures < _MOST_IN_A_ROW:
                    self.attempts.append(await self._case(case, index))
                    failures = 0
                else:
                    reason = f"not tried, after {failures} incomplete reviews in a row"
            except _IncompleteError as error:
                reason, failures = str(error), failures + 1
            except MuscleError as error:
                reason = f"{error.message} {error.hint}"
            except ProcessError as error:
                reason = str(error)
            if reason:
                reason = one_line(self.sponsor.request.masked(reason), 400)
                self.not_run.append(NotRun(case=case.id, reason=reason))

    async def _case(self, case: Case, index: int) -> dict[str, Attempt]:
        request, strategies, attempts = self.sponsor.request, self.order.strategies, {}
        steps, ignorant = len(self.order.suite.cases) * len(strategies), self.order.history
        async with (
            _ground(request, case.code, self.order.clones) as ground,
            sandbox.around(self.sponsor, ground.git.root) as box,
        ):
            for step, strategy in enumerate(strategies, index * len(strategies)):
                self.sponsor.job.progress(f"{case.id}: {strategy.name}", step, steps)
                if strategy.learns and ignorant:
                    await _teach(box, ground, case)
                    ignorant = False
                if strategy.pack:
                    await self._install(box, strategy.pack)
                attempts[strategy.name] = attempt = Attempt(case)
                for commit in ground.reviewed:
                    await _check_out(ground.git, commit)
                    await self._review(box, strategy, ground.base, attempt)
        return attempts

    async def _install(self, box: Sandbox, name: str) -> None:
        """A pack serves only its own model, so another is passed off as that one."""
        [pack] = (await box.run("model.packs.install", with_model=True, pack_id=name))["packs"]
        if self.order.model and not pack["active"]:
            label, key = self.order.model.label, pack["canonical_model_key"]
            box.settings.model.identities = {label: key}
            self.warnings.append(f"{name} is written for {key}, and was given to {label}.")

    async def _review(
        self, box: Sandbox, strategy: Strategy, base: str | None, attempt: Attempt
    ) -> None:
        asks = strategy.intensity is not None
        # With nothing stored, no review is answered from another's cache or learns from it.
        report = ReviewReport.model_validate(
            await box.run(
                "review",
                with_model=asks,
                require_model=asks,
                intensity=strategy.intensity,
                base=base,
                no_db=True,
            )
        )
        self.tokens += report.tokens_used
        if report.status == "empty":
            raise MuscleError("EMPTY_CASE", "It changes no file that muscle reviews.", "")
        if report.status != "complete":
            cause = next((gap.reason for gap in report.coverage.failed), report.status)
            raise _IncompleteError(f"the {strategy.name} review was incomplete: {cause}")
        self.warnings += report.warnings
        attempt.findings.append(report.issues)
        attempt.leads.append(report.leads)
        attempt.tokens += report.tokens_used
        attempt.requests += report.coverage.model_requests
        attempt.seconds += report.duration_seconds
        attempt.models.update(report.coverage.models)


async def run(sponsor: SandboxOwner, order: BenchmarkOptions) -> Benchmark:
    done, suite = _Run(sponsor, order), order.suite
    await done.every_case()
    scores = {
        each.name: scoring.score(each.name, [by_name[each.name] for by_name in done.attempts])
        for each in order.strategies
    }
    comparisons = [
        gate.compare(scores[baseline.name], scores[candidate.name], order.tolerance)
        for baseline, candidate in order.pairs
        if not done.not_run
    ]
    failed = not all(comparison.passed for comparison in comparisons)
    ran = [attempt.case for by_name in done.attempts for attempt in list(by_name.values())[:1]]
    return Benchmark(
        status="incomplete" if done.not_run else "complete",
        version=VERSION,
        created_at=now(),
        suite=SuiteView(
            name=suite.name,
            digest=suite.digest,
            about=suite.about,
            cases=len(ran),
            languages=sorted({case.language for case in ran}),
        ),
        model=_described(order.model) if order.model else None,
        history=order.history,
        scores=list(scores.values()),
        not_run=done.not_run,
        gate="undecided" if done.not_run else "failed" if failed else "passed",
        enforced=order.enforce,
        recall_tolerance=order.tolerance,
        comparisons=comparisons,
        tokens_used=done.tokens,
        warnings=list(dict.fromkeys(order.warnings + done.warnings)),
        exit_code=EXIT_INCOMPLETE if done.not_run else EXIT_GATE * (failed and order.enforce),
    )


@contextlib.asynccontextmanager
async def _ground(
    request: Request, code: Planted | PullRequest, clones: str
) -> AsyncIterator[_Ground]:
    if isinstance(code, Planted):
        later = [
            PlantedCommit("Add features", code.buggy),
            PlantedCommit("Add features", code.clean),
        ]
        async with sandbox.repository(request, [*code.history, *later]) as git:
            yield _Ground(git, "main~2", ["main~1", "main"])
        return
    if (clone := aacr.clone_of(code, clones)) is None:
        place = os.path.join(os.path.basename(clones), code.owner, code.name)
        raise MuscleError("NO_CLONE", f"There is no clone at {place}.", "")
    git = Git(clone.checkout, git_environment(request.caller.env))
    git = git.using(LC_ALL="C", GIT_LFS_SKIP_SMUDGE="1", GIT_NO_LAZY_FETCH="1")
    base, head = [await commit_named(git, name) for name in (code.base, code.head)]
    if not (fork := await git.line("merge-base", base, head)):
        raise MuscleError("BAD_REVISION", "Its two commits share no history.", DEEPEN)
    async with worktree.of_commit(clone, git, request.services.address.scratch, head) as copy:
        yield _Ground(copy, fork, [head], fork)


async def _teach(box: Sandbox, ground: _Ground, case: Case) -> None:
    if isinstance(case.code, PullRequest) or len(case.code.history) > 1:
        await _check_out(ground.git, ground.past)
        await box.run("learn")
    if isinstance(case.code, Planted) and case.code.donor:
        async with (
            sandbox.repository(box.sponsor.request, case.code.donor) as git,
            sandbox.around(box.sponsor, git.root, lends=True) as donor,
        ):
            await _check_out(git, "main")
            await donor.run("learn")
            await box.run("memory.import-project", project=git.root)


async def _check_out(git: Git, commit: str) -> None:
    await git.run("checkout", "--quiet", "--force", "--detach", commit)


def _described(model: Endpoint) -> BenchmarkModel:
    """Without its address, since evidence gets published."""
    host = urlsplit(model.base_url).hostname or ""
    local = host in ("localhost", "::1") or host.startswith("127.")
    server = "loopback" if local else "vendor" if model.vendor else "other server"
    kind = server if host else "program"
    return BenchmarkModel.model_validate(
        {"name": model.label, "provider": model.provider, "endpoint_kind": kind}
    )
