"""One session, from its start or its last checkpoint to its end."""

import contextlib
import json
import os
import time
from dataclasses import dataclass
from typing import NamedTuple

import anyio
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.text import now, one_line, shown_path
from muscle_daemon.filters import shortening
from muscle_daemon.generation import (
    briefing,
    checkpoints,
    checks,
    committing,
    limits,
    remedies,
    report,
    strategies,
    survey,
    verdict,
)
from muscle_daemon.generation.checkpoints import Checkpoints
from muscle_daemon.generation.files import Claims, OutputFolder
from muscle_daemon.generation.options import RunOptions, repository_of, session_folder
from muscle_daemon.generation.records import GAVE_UP, Iteration, RunSession, Status, Strategy, owned
from muscle_daemon.jobs.job import Job
from muscle_daemon.models import session as models
from muscle_daemon.models.dialects import Prompt
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.runtime.request import Request, from_checkout

_ROOMS = (survey.ROOM, survey.ROOM // 4, survey.ROOM // 16)
"""For a model whose context turns out to be small."""


class Ending(NamedTuple):
    status: Status
    reason: str


async def run(
    request: Request, job: Job, order: RunOptions, endpoint: Endpoint
) -> report.RunReport:
    desk = OutputFolder(order.root, session_folder(request.services, job.id))
    with request.editing(job.id):
        record = await _opened(request, job, order, endpoint, desk)
        model = request.session(endpoint, order.settings.model, job)
        try:
            await record.save()
            await record.end(*await _Loop(request, job, order, desk, model, record).run())
        except BaseException as error:
            with contextlib.suppress(MuscleError):
                await record.end(*_cut_short(request, job, error))
            raise
        finally:
            await model.close()
            if request.services.private:
                with contextlib.suppress(OSError):
                    os.rmdir(desk.folder)  # It stays only if it holds backups.
    result = report.build(record.session, record.iterations, on_record=job.stored)
    result.warnings = order.warnings + record.warnings
    return result


async def _opened(
    request: Request, job: Job, order: RunOptions, endpoint: Endpoint, desk: OutputFolder
) -> Checkpoints:
    if record := await checkpoints.load(request.services, job.id):
        session = record.session
        if session.status in GAVE_UP:
            session.renewed_at_iteration = session.iterations
            session.renewed_at_seconds = session.seconds
        session.status, session.reason, session.model = "running", "", endpoint.model
        session.git_problem = None
        return record
    budget = order.budget if isinstance(order.budget, int) else None
    if order.budget == "auto":
        budget = (await briefing.estimate(request, order)).auto_budget
    session = RunSession(
        id=job.id,
        created_at=now(),
        task=order.task,
        language=order.language,
        output=shown_path(from_checkout(request, order.root)),
        folder=shown_path(from_checkout(request, desk.folder)),
        model=endpoint.model,
        max_iterations=order.max_iterations,
        timeout_seconds=order.timeout,
        budget_mode="fixed" if isinstance(order.budget, int) else order.budget,
        budget=budget,
    )
    return Checkpoints(request.services, session, [])


def _cut_short(request: Request, job: Job, error: BaseException) -> Ending:
    if isinstance(error, MuscleError):
        return Ending("error", one_line(request.masked(error.message), 600))
    if isinstance(error, Exception):
        return Ending("error", "muscle hit an internal error.")
    if job.aborted:
        return Ending("aborted", "It was cancelled.")
    return Ending("interrupted", checkpoints.INTERRUPTED)


@dataclass
class _Loop:
    request: Request
    job: Job
    order: RunOptions
    desk: OutputFolder
    model: models.ModelSession
    record: Checkpoints

    async def run(self) -> Ending:
        session, timeout = self.record.session, self.order.timeout
        ending = Ending("timeout", f"The time limit of {timeout:g} seconds was reached.")
        with anyio.move_on_after(timeout - (session.seconds - session.renewed_at_seconds)):
            ending = await self._iterate()
        if ending.status == "success" and self.order.commit:
            await self._commit()
        return ending

    async def _iterate(self) -> Ending:
        # Before any request: what was there at the start, or what a pause has left.
        await self._write_and_check()
        while True:
            step = self._next()
            if ending := step if isinstance(step, Ending) else await self._ask(step):
                return ending
            await self._write_and_check()

    def _next(self) -> Strategy | Ending:
        session, done = self.record.session, self.record.iterations
        recent, most = done[session.renewed_at_iteration :], self.order.max_iterations
        if done and session.verdict and not session.verdict.problem_count:
            return Ending("success", "The checks passed.")
        if not recent:
            return "repair" if done else "generate"
        if strategies.cannot_be_checked(recent):
            return Ending("unverified", "The checks that would prove the files did not run.")
        if (strategy := strategies.following(recent)) is None:
            return Ending("no_progress", "Repair, diagnosis and a rewrite brought no progress.")
        if len(recent) >= most:
            return Ending("max_iterations", f"The limit on iterations, {most}, was reached.")
        return strategy

    async def _ask(self, strategy: Strategy) -> Ending | None:
        """Adds an iteration whose reply is stored, or says why there is none."""
        session, done = self.record.session, self.record.iterations
        started, spent = time.monotonic(), session.tokens
        self.job.progress(
            "generate", len(done) + 1, session.renewed_at_iteration + session.max_iterations
        )
        for room in _ROOMS:
            brief = await briefing.write(
                self.request, self.order, strategy, session.verdict, done, room
            )
            size = limits.size_of(brief.prompt)
            if session.budget is not None and session.tokens + size > session.budget:
                reason = f"{session.tokens:,} of {session.budget:,} tokens are spent"
                return Ending("budget_exceeded", f"{reason}, and the next prompt takes {size:,}.")
            answer = await self._answer(brief.prompt)
            if not answer.failure or answer.failure.kind != "too_long":
                break
        # The files that were finished before a cut are paid for, and as good as any others.
        if answer.failure and (not answer.items or answer.failure.kind == "too_long"):
            return Ending("model_failed", f"The model gave no files: {answer.failure.reason}.")
        claims = Claims(owned(done), brief.survey.whole, brief.survey.secrets)
        with anyio.CancelScope(shield=True):
            changes, refused = await anyio.to_thread.run_sync(self.desk.plan, answer.items, claims)
            iteration = Iteration(
                id=f"{session.id}-{len(done) + 1}",
                created_at=now(),
                session_id=session.id,
                number=len(done) + 1,
                strategy=strategy,
                tokens=session.tokens - spent,
                seconds=time.monotonic() - started,
                changes=changes,
                refused=refused,
                broke_off=answer.failure is not None,
                remedies=brief.remedies,
            )
            done.append(iteration)
            await self.record.save()
        return None

    async def _answer(self, prompt: Prompt) -> models.Answer:
        session, before = self.record.session, self.model.tokens
        try:
            answer = await self.model.ask("generate", prompt, "files")
        finally:
            session.tokens += self.model.tokens - before
        # A server that reports no usage must not get round the budget.
        if self.model.tokens == before and (answer.items or not answer.failure):
            session.tokens += limits.size_of(prompt) + limits.tokens_in(json.dumps(answer.items))
            session.tokens_estimated = True
        return answer

    async def _write_and_check(self) -> None:
        """Finish the last iteration. If it is finished, or there is none, only check the files."""
        session, done, started = self.record.session, self.record.iterations, time.monotonic()
        last = done[-1] if done else None
        if last and not last.written:
            with anyio.CancelScope(shield=True):
                last.changes, late = await anyio.to_thread.run_sync(self.desk.apply, last.changes)
                last.refused, last.written = last.refused + late, True
                await self.record.save()
        self.desk.discard_reply()
        before, order = session.verdict, self.order
        paths, seen = await briefing.look(self.request, order, before, done)
        evidence = await checks.gather(
            self.request, self.job, order, self.desk, paths, owned(done), seen.secrets
        )
        session.verdict, session.tests_seen = verdict.judge(
            evidence, last, session.tests_seen, order.language, allow_warnings=order.allow_warnings
        )
        notices: list[str] = []
        shown = await shortening.shorten_checks(self.request, session.verdict.checks, notices)
        session.verdict.checks = shown
        order.warnings.extend(text for text in notices if text not in order.warnings)
        if finished := last if last and last.verdict is None else None:
            finished.verdict = session.verdict
            finished.seconds += time.monotonic() - started

        def learn(connection: Connection) -> None:
            if finished and order.use_remedies:
                remedies.learn(connection, before, finished)

        await self.record.save(learn)

    async def _commit(self) -> None:
        session, desk = self.record.session, self.desk
        message = (
            f"{one_line(session.task, 72)}\n\nWritten by `muscle run`, session {session.id}.\n"
        )
        try:
            if (at := await repository_of(self.request, desk.root)) is None:
                raise committing.NotCommittedError("git no longer tracks the output folder")
            files, scratch = owned(self.record.iterations), at.services.address.scratch
            commit = await committing.commit(at.project, at.git, desk, files, message, scratch)
            session.git_commit, session.git_problem = commit, None
            if self.order.push:
                session.git_pushed_to = await committing.push(at.git)
        except committing.NotCommittedError as error:
            session.git_problem = one_line(self.request.masked(str(error)), 400)
