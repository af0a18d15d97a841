"""Review each case of a suite with each strategy, and compare their scores at the gate."""

import contextlib
import os
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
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
from muscle_daemon.workspace.scope import SHALLOW_HINT, commit_named

_MOST_FAILURES_IN_A_ROW = 3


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


class _CaseRepository(NamedTuple):
    """This is a benchmark case set up as a git repository, with the commits to review."""

    git: Git
    past: str
    """This is the last commit that a strategy may learn from."""
    reviewed: Sequence[str]
    base: str | None = None


class _IncompleteError(Exception):
    pass


@dataclass
class _Run:
    owner: SandboxOwner
    options: BenchmarkOptions
    attempts: list[dict[str, Attempt]] = field(default_factory=list)
    not_run: list[NotRun] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tokens: int = 0

    async def every_case(self) -> None:
        """Run each case. A case counts for all strategies or none, to keep scores comparable."""
        cases, failures = self.options.suite.cases, 0
        for index, case in enumerate(cases):
            reason = None
            try:
                if failures < _MOST_FAILURES_IN_A_ROW:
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
                reason = one_line(self.owner.request.masked(reason), 400)
                self.not_run.append(NotRun(case=case.id, reason=reason))

    async def _case(self, case: Case, index: int) -> dict[str, Attempt]:
        request, strategies, attempts = self.owner.request, self.options.strategies, {}
        steps, must_learn = len(self.options.suite.cases) * len(strategies), self.options.history
        async with (
            _case_repository(request, case.code, self.options.clones) as repo,
            sandbox.open_sandbox(self.owner, repo.git.root) as project,
        ):
            for step, strategy in enumerate(strategies, index * len(strategies)):
                self.owner.job.progress(f"{case.id}: {strategy.name}", step, steps)
                if strategy.learns and must_learn:
                    await _learn_from_history(project, repo, case)
                    must_learn = False
                if strategy.pack:
                    await self._install(project, strategy.pack)
                attempts[strategy.name] = attempt = Attempt(case)
                for commit in repo.reviewed:
                    await _check_out(repo.git, commit)
                    await self._review(project, strategy, repo.base, attempt)
        return attempts

    async def _install(self, project: Sandbox, name: str) -> None:
        """Install a model pack, and alias the model under test if the pack is for another one."""
        [pack] = (await project.run("model.packs.install", with_model=True, pack_id=name))["packs"]
        if self.options.model and not pack["active"]:
            label, key = self.options.model.label, pack["canonical_model_key"]
            project.settings.model.identities = {label: key}
            self.warnings.append(f"{name} is written for {key}, and was given to {label}.")

    async def _review(
        self, project: Sandbox, strategy: Strategy, base: str | None, attempt: Attempt
    ) -> None:
        uses_model = strategy.intensity is not None
        # With nothing stored, no review reuses another's cached answers or learns from it.
        params = {"require_model": uses_model, "intensity": strategy.intensity, "base": base}
        result = await project.run("review", with_model=uses_model, **params, no_db=True)
        report = ReviewReport.model_validate(result)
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
    progress, suite = _Run(sponsor, order), order.suite
    await progress.every_case()
    scores = {
        each.name: scoring.score(each.name, [by_name[each.name] for by_name in progress.attempts])
        for each in order.strategies
    }
    comparisons = [
        gate.compare(scores[baseline.name], scores[candidate.name], order.tolerance)
        for baseline, candidate in order.pairs
        if not progress.not_run
    ]
    verdict: Literal["passed", "failed", "undecided"] = "passed"
    exit_code = 0
    if progress.not_run:
        verdict, exit_code = "undecided", EXIT_INCOMPLETE
    elif not all(comparison.passed for comparison in comparisons):
        verdict, exit_code = "failed", EXIT_GATE if order.enforce else 0
    ran = [attempt.case for by_name in progress.attempts for attempt in list(by_name.values())[:1]]
    return Benchmark(
        status="incomplete" if progress.not_run else "complete",
        version=VERSION,
        created_at=now(),
        suite=SuiteView(
            name=suite.name,
            digest=suite.digest,
            about=suite.about,
            cases=len(ran),
            languages=sorted({case.language for case in ran}),
        ),
        model=_describe_model(order.model) if order.model else None,
        history=order.history,
        scores=list(scores.values()),
        not_run=progress.not_run,
        gate=verdict,
        enforced=order.enforce,
        recall_tolerance=order.tolerance,
        comparisons=comparisons,
        tokens_used=progress.tokens,
        warnings=list(dict.fromkeys(order.warnings + progress.warnings)),
        exit_code=exit_code,
    )


@contextlib.asynccontextmanager
async def _case_repository(
    request: Request, code: Planted | PullRequest, clones: str
) -> AsyncIterator[_CaseRepository]:
    if isinstance(code, Planted):
        later = [PlantedCommit("Add features", tree) for tree in (code.buggy, code.clean)]
        async with sandbox.repository(request, [*code.history, *later]) as git:
            yield _CaseRepository(git, "main~2", ["main~1", "main"])
        return
    if (clone := aacr.clone_of(code, clones)) is None:
        place = os.path.join(os.path.basename(clones), code.owner, code.name)
        raise MuscleError("NO_CLONE", f"There is no clone at {place}.", "")
    git = Git(clone.checkout, git_environment(request.caller.env))
    git = git.using(LC_ALL="C", GIT_LFS_SKIP_SMUDGE="1", GIT_NO_LAZY_FETCH="1")
    base, head = [await commit_named(git, name) for name in (code.base, code.head)]
    if not (fork := await git.line("merge-base", base, head)):
        raise MuscleError("BAD_REVISION", "Its two commits share no history.", SHALLOW_HINT)
    async with worktree.of_commit(clone, git, request.services.address.scratch, head) as copy:
        yield _CaseRepository(copy, fork, [head], fork)


async def _learn_from_history(project: Sandbox, repo: _CaseRepository, case: Case) -> None:
    if isinstance(case.code, PullRequest) or len(case.code.history) > 1:
        await _check_out(repo.git, repo.past)
        await project.run("learn")
    if isinstance(case.code, Planted) and case.code.donor:
        async with (
            sandbox.repository(project.sponsor.request, case.code.donor) as git,
            sandbox.open_sandbox(project.sponsor, git.root, lends=True) as donor,
        ):
            await _check_out(git, "main")
            await donor.run("learn")
            await project.run("memory.import-project", project=git.root)


async def _check_out(git: Git, commit: str) -> None:
    await git.run("checkout", "--quiet", "--force", "--detach", commit)


def _describe_model(model: Endpoint) -> BenchmarkModel:
    """Describe the model without its address, since release evidence gets published."""
    host = urlsplit(model.base_url).hostname or ""
    if not host:
        kind = "program"
    elif host in ("localhost", "::1") or host.startswith("127."):
        kind = "loopback"
    else:
        kind = "vendor" if model.vendor else "other server"
    fields = {"name": model.label, "provider": model.provider, "endpoint_kind": kind}
    return BenchmarkModel.model_validate(fields)
