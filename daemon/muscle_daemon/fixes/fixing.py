"""Fix what a review found: choose patches, test them, and keep only those that pass."""

import contextlib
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
from muscle_daemon.fixes import candidates, landing, proposals, records, regression_tests, verifier
from muscle_daemon.fixes.batches import Trial
from muscle_daemon.fixes.candidates import Candidate, Originals
from muscle_daemon.fixes.landing import TextsOnTrial
from muscle_daemon.fixes.records import FixRecord
from muscle_daemon.fixes.verifier import CheckEnvironment
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages.tooling.tool import Selection
from muscle_daemon.models.session import ModelSession
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.system.settings import Execution, Settings
from muscle_daemon.toolchain import setup
from muscle_daemon.workspace import worktree
from muscle_daemon.workspace.editing import EditError
from muscle_daemon.workspace.journal import FileChangedError, Journal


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
    """The caller holds the checkout for editing."""
    job.progress("fixes")
    ids = [finding.id for finding in findings]
    earlier = await request.memory().read(records.of_findings, ids)
    choice = await candidates.choose(
        request,
        order.settings,
        findings,
        sources,
        earlier,
        session,
        most=order.most,
        easy_only=order.easy_only,
    )
    outcome = FixResult(left=choice.left, incomplete=choice.model_failure is not None)
    if choice.model_failure:
        outcome.warnings.append(
            f"The model could not be asked for fixes: {choice.model_failure.reason}."
        )
    bench = _Workbench(request, job, order, choice.originals, earlier, session, outcome)
    try:
        while True:
            try:
                await bench.settle(choice.candidates)
                return outcome
            except FileChangedError as error:
                # What the checks said so far was about another tree, so the rest start over.
                for candidate in (c for c in choice.candidates if error.path in c.files):
                    candidate.verdict.doubt(f"{error}, so the fix was not kept")
    finally:
        request.services.state(TextsOnTrial).digests.difference_update(bench.digests)


class _Workbench:
    def __init__(
        self,
        request: Request,
        job: Job,
        order: FixOptions,
        originals: Originals,
        earlier: Sequence[FixRecord],
        session: ModelSession | None,
        outcome: FixResult,
    ) -> None:
        self._request, self._job, self._order, self._earlier = request, job, order, earlier
        self._originals, self._session, self._outcome = originals, session, outcome
        self._stack = contextlib.AsyncExitStack()
        self._selection = Selection([], "")
        self._labs: dict[Execution, CheckEnvironment] = {}
        self.digests: set[str] = set()

    async def settle(self, every: Sequence[Candidate]) -> None:
        request, local = self._request, self._order.execution == "local"
        standing = [candidate for candidate in every if candidate.standing]
        if not standing:
            await self._record(every, [], None)
            return
        self._labs, self._selection = {}, await setup.select(request, "")
        originals = {path: self._originals.data[path] for c in standing for path in c.files}
        async with self._stack:
            lab = await self._lab(self._order.execution)
            if local:
                journal = landing.new_journal(request, originals)
            else:
                folder = await self._stack.enter_async_context(
                    scratch_folder(lab.bench.site.scratch)
                )
                journal = Journal(folder, lab.root, originals)
            started = time.time()
            trial = Trial(lab, journal, self._originals, self._note_trial)
            with (
                landing.rolling_back(request, journal, self._outcome.warnings)
                if local
                else contextlib.nullcontext()
            ):
                try:
                    await trial.run(standing, lambda: self._lab("worktree"), self._prove)
                    if local:
                        trial.show(trial.accepted)
                        await trial.cover_tracks(started)
                finally:
                    self._outcome.test_runs += sum(
                        each.bench.test_runs for each in self._labs.values()
                    )
                self._outcome.checks = [result.run for result in trial.current]
                await self._record(every, trial.accepted * local, journal if local else None)

    def _note_trial(self, digests: set[str]) -> None:
        self.digests |= digests
        self._request.services.state(TextsOnTrial).digests |= digests

    async def _lab(self, execution: Execution) -> CheckEnvironment:
        """A worktree is made only when the user's files are as they were."""
        if execution not in self._labs:
            request, root, enter = self._request, None, self._stack.enter_async_context
            if execution == "worktree":
                self._job.progress("worktree")
                scratch = request.services.address.scratch
                root = (
                    await enter(worktree.of_present(request.project, request.git, scratch))
                ).root
            settings = self._order.settings
            self._labs[execution] = await enter(
                verifier.lab_at(request, self._job, settings, self._selection, root)
            )
        return self._labs[execution]

    async def _prove(self, candidate: Candidate, failing: set[str]) -> None:
        finding, originals, verdict = candidate.finding, self._originals, candidate.verdict
        if not self._session or (
            candidate.mechanical and finding.category not in ("correctness", "security")
        ):
            return
        self._job.progress("proof")
        example = regression_tests.example_for(
            originals.root, self._selection.files, finding.file, originals.secrets
        )
        lines = originals.masked(finding.file).split("\n")
        answer = await proposals.test(self._session, finding, lines, candidate.diff, example)
        if test := regression_tests.test_in(answer, originals.root, originals.secrets, verdict):
            lab, fixed = (
                await self._lab("worktree"),
                originals.encoded(originals.texts_with([candidate])),
            )
            with contextlib.suppress(EditError):
                await regression_tests.try_test(test, (lab, lab), fixed, failing, verdict)

    async def _record(
        self, every: Sequence[Candidate], applied: Sequence[Candidate], journal: Journal | None
    ) -> None:
        made = [self._record_of(candidate) for candidate in every]
        for record, candidate in zip(made, every, strict=True):
            if journal and candidate in applied:
                record.enter("applied", os.path.basename(journal.folder))
        with anyio.CancelScope(shield=True):
            await landing.commit(self._request, made, journal if applied else None, tried=True)
        self._outcome.records = made

    def _record_of(self, candidate: Candidate) -> FixRecord:
        finding, verdict, hidden = candidate.finding, candidate.verdict, self._originals.secrets
        state: FixState = "rejected" if verdict.verification == "failed" else "waiting"
        record = FixRecord(
            **dict(verifier.masked(verdict, hidden)),
            id=secrets.token_hex(4),
            finding=finding.id,
            twins=[twin.id for twin in candidate.findings[1:]],
            applied=False,
            state=state,
            title=finding.title,
            file=finding.file,
            line=finding.line,
            origin=candidate.origin,
            diff=candidate.diff,
            job_id=self._job.id,
            created_at=now(),
            checkout=shown_path(self._originals.root),
            edits=candidate.edits,
            bases={path: digest(self._originals.text(path)) for path in candidate.files},
        )
        # One that was waiting gets the new verdict, and is not listed twice.
        if twin := records.waiting_twin(record, self._earlier):
            record.id, record.attempts = twin.id, twin.attempts + 1
        return record
