"""Fix what a review found: choose patches, test them, and keep only those that pass."""

import contextlib
import functools
import os
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import anyio

from muscle_daemon.domain.evaluation import CheckRun
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.fixing import FixState
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest, now, shown_path
from muscle_daemon.fixes import (
    candidates,
    closing,
    landing,
    patch,
    proposals,
    records,
    recovery,
    regression_tests,
    verifier,
)
from muscle_daemon.fixes.batches import Trial
from muscle_daemon.fixes.candidates import Candidate, Originals
from muscle_daemon.fixes.environment import CheckEnvironment, open_environment
from muscle_daemon.fixes.on_trial import TextsOnTrial
from muscle_daemon.fixes.patch import FileChange
from muscle_daemon.fixes.records import FixRecord
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages.tooling.tool import Selection
from muscle_daemon.models.session import ModelSession
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.system.settings import Execution, Settings
from muscle_daemon.toolchain import setup
from muscle_daemon.workspace import worktree
from muscle_daemon.workspace.editing import EditError
from muscle_daemon.workspace.journal import FileChangedError, Journal, digest_of


@dataclass(frozen=True)
class FixOptions:
    settings: Settings
    execution: Execution
    most: int
    easy_only: bool


@dataclass
class FixResult:
    records: list[FixRecord] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)
    checks: list[CheckRun] = field(default_factory=list)
    test_runs: int = 0
    warnings: list[str] = field(default_factory=list)
    incomplete: bool = False


async def fix(
    request: Request,
    job: Job,
    order: FixOptions,
    findings: Sequence[Finding],
    sources: Mapping[str, Source],
    session: ModelSession | None,
) -> FixResult:
    """Make, test and record fixes for findings. The caller must hold `request.editing`."""
    job.progress("fixes")
    ids = [finding.id for finding in findings]
    earlier = await request.memory().read(records.of_findings, ids)
    settings, most, easy_only = order.settings, order.most, order.easy_only
    choice = await candidates.choose(
        request, settings, findings, sources, earlier, session, most=most, easy_only=easy_only
    )
    outcome = FixResult(left=choice.left, incomplete=choice.model_failure is not None)
    if failure := choice.model_failure:
        outcome.warnings.append(f"The model could not be asked for fixes: {failure.reason}.")
    run = _FixRun(request, job, order, choice.originals, earlier, session, outcome)
    try:
        while True:
            try:
                await run.settle(choice.candidates)
                return outcome
            except FileChangedError as error:
                # The results so far were for a different tree, so the other fixes start over.
                for candidate in (c for c in choice.candidates if error.path in c.files):
                    candidate.verdict.doubt(f"{error}, so the fix was not kept")
    finally:
        request.services.state(TextsOnTrial).digests.difference_update(run.digests)


@dataclass
class _FixRun:
    request: Request
    job: Job
    options: FixOptions
    originals: Originals
    earlier: Sequence[FixRecord]
    session: ModelSession | None
    outcome: FixResult
    stack: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)
    selection: Selection = field(default_factory=lambda: Selection([], ""))
    environments: dict[Execution, CheckEnvironment] = field(default_factory=dict)
    digests: set[str] = field(default_factory=set)

    async def settle(self, every: Sequence[Candidate]) -> None:
        request, local = self.request, self.options.execution == "local"
        standing = [candidate for candidate in every if candidate.standing]
        if not standing:
            await self._record(every, [], None)
            return
        self.environments, self.selection = {}, await setup.select(request, "")
        originals = {path: self.originals.data[path] for c in standing for path in c.files}
        async with self.stack:
            env = await self._environment(self.options.execution)
            if local:
                journal = landing.new_journal(request, originals)
            else:
                scratch = scratch_folder(env.bench.site.scratch)
                folder = await self.stack.enter_async_context(scratch)
                journal = Journal(folder, env.root, originals)
            started = time.time()
            trial = Trial(env, journal, self.originals, self._note_trial)
            rollback = landing.rolling_back(request, journal, self.outcome.warnings)
            kept: list[Candidate] | None = None
            with rollback if local else contextlib.nullcontext():
                try:
                    copy = functools.partial(self._environment, "worktree")
                    await trial.run(standing, copy, self._prove, lambda: self._environment("local"))
                    for candidate in trial.accepted:
                        await closing.decide(candidate, self._shown(candidate), self.session)
                    if local:
                        trial.show(trial.accepted)
                        await trial.cover_tracks(started)
                    kept = trial.accepted
                finally:
                    if local:
                        await self._warn_of_commits(journal, kept, started)
                    for used in self.environments.values():
                        self.outcome.test_runs += used.bench.test_runs
                self.outcome.checks = [result.run for result in trial.current]
                await self._record(every, trial.accepted, journal if local else None)

    async def _warn_of_commits(
        self, journal: Journal, kept: Sequence[Candidate] | None, since: float
    ) -> None:
        """Warn if git took a fix that is not kept. `kept` is None if the trial was cut short."""
        dropped = {path: set(digests) for path, digests in journal.shown.items()}
        for path, data in self.originals.encoded(self.originals.texts_with(kept or [])).items():
            dropped.get(path, set()).discard(digest_of(data))
        with anyio.CancelScope(shield=True):
            warnings = await recovery.left_in_git(self.request.git, dropped, since)
        (self.request.services.notices if kept is None else self.outcome.warnings).extend(warnings)

    def _note_trial(self, digests: set[str]) -> None:
        self.digests |= digests
        self.request.services.state(TextsOnTrial).digests |= digests

    async def _environment(self, execution: Execution) -> CheckEnvironment:
        """Return the place where checks run, creating it on first use.

        Ask for a worktree only while the user's files hold no fix, because it copies them.
        """
        if execution not in self.environments:
            request, root, enter = self.request, None, self.stack.enter_async_context
            if execution == "worktree":
                self.job.progress("worktree")
                scratch = request.services.address.scratch
                copy = await enter(worktree.of_present(request.project, request.git, scratch))
                root = copy.root
            settings = self.options.settings
            self.environments[execution] = await enter(
                open_environment(request, self.job, settings, self.selection, root)
            )
        return self.environments[execution]

    async def _prove(self, candidate: Candidate, failing: set[str]) -> None:
        finding, originals, verdict = candidate.finding, self.originals, candidate.verdict
        is_bug = finding.category in ("correctness", "security")
        if not self.session or (candidate.mechanical and not is_bug):
            return
        self.job.progress("proof")
        example = regression_tests.example_for(
            originals.root, self.selection.files, finding.file, originals.secrets
        )
        lines = originals.masked(finding.file).split("\n")
        answer = await proposals.test(self.session, finding, lines, candidate.diff, example)
        if test := regression_tests.test_in(answer, originals.root, originals.secrets, verdict):
            env = await self._environment("worktree")
            texts = originals.texts_with([candidate])
            for path in candidate.lines:
                candidate.locate(path, originals.text(path), texts[path])
            fixed, change = originals.encoded(texts), (candidate, texts)
            with contextlib.suppress(EditError):
                await regression_tests.try_test(test, (env, env), fixed, failing, verdict, change)

    def _shown(self, candidate: Candidate) -> dict[str, FileChange]:
        """Return a fix as masked texts. It changes no line that holds a secret."""
        changes = {}
        for path in candidate.files:
            before = self.originals.masked(path)
            after = patch.applied(before, (edit for edit in candidate.edits if edit.file == path))
            changes[path] = FileChange(path, before, after)
        return changes

    async def _record(
        self, every: Sequence[Candidate], accepted: Sequence[Candidate], journal: Journal | None
    ) -> None:
        """Store every candidate. Given a journal, the accepted fixes are kept in the files."""
        made = [self._record_of(candidate) for candidate in every]
        for record, candidate in zip(made, every, strict=True):
            if journal and candidate in accepted:
                record.enter("applied", os.path.basename(journal.folder))
        with anyio.CancelScope(shield=True):
            await landing.commit(self.request, made, journal if accepted else None, tried=True)
        self.outcome.records = made

    def _record_of(self, candidate: Candidate) -> FixRecord:
        finding, verdict = candidate.finding, candidate.verdict
        state: FixState = "rejected" if verdict.verification == "failed" else "waiting"
        record = FixRecord(
            **dict(verifier.masked(verdict, self.originals.secrets)),
            id=secrets.token_hex(4),
            finding=finding.id,
            twins=[twin.id for twin in candidate.findings[1:]],
            applied=False,
            state=state,
            title=finding.title,
            file=finding.file,
            line=self.originals.line_in_file(finding),
            origin=candidate.origin,
            diff=candidate.diff,
            job_id=self.job.id,
            created_at=now(),
            checkout=shown_path(self.originals.root),
            edits=candidate.edits,
            bases={path: digest(self.originals.text(path)) for path in candidate.files},
        )
        # If the same fix is already waiting, it gets the new verdict and is not listed twice.
        if twin := records.waiting_twin(record, self.earlier):
            record.id, record.attempts = twin.id, twin.attempts + 1
        return record
