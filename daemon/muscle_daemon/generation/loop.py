"""Run one `muscle run` session, from its start or its last checkpoint to its end."""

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
from muscle_daemon.generation.files import OutputFolder, WritePermissions
from muscle_daemon.generation.options import RunOptions, repository_of, session_folder
from muscle_daemon.generation.records import GAVE_UP, Iteration, RunSession, Status, Strategy, owned
from muscle_daemon.jobs.job import Job
from muscle_daemon.models import session as models
from muscle_daemon.models.dialects import Prompt
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.runtime.request import Request, from_checkout

_CONTENT_LIMITS = (survey.ROOM, survey.ROOM // 4, survey.ROOM // 16)
"""These limits on file content are tried in turn while the prompt is too long for the model."""


class Ending(NamedTuple):
    status: Status
    reason: str


async def run(
    request: Request, job: Job, order: RunOptions, endpoint: Endpoint
) -> report.RunReport:
    output = OutputFolder(order.root, session_folder(request.services, job.id))
    with request.editing(job.id):
        record = await _start_or_resume(request, job, order, endpoint, output)
        model = request.session(endpoint, order.settings.model, job)
        try:
            await record.save()
            await record.end(*await _Loop(request, job, order, output, model, record).run())
        except BaseException as error:
            with contextlib.suppress(MuscleError):
                await record.end(*_ending_for(request, job, error))
            raise
        finally:
            await model.close()
            if request.services.private:
                with contextlib.suppress(OSError):
                    os.rmdir(output.folder)  # It stays only if it holds backups.
    result = report.build(record.session, record.iterations, on_record=job.stored)
    result.warnings = order.warnings + record.warnings
    return result


async def _start_or_resume(
    request: Request, job: Job, options: RunOptions, endpoint: Endpoint, output: OutputFolder
) -> Checkpoints:
    if record := await checkpoints.load(request.services, job.id):
        session = record.session
        if session.status in GAVE_UP:
            session.renewed_at_iteration = session.iterations
            session.renewed_at_seconds = session.seconds
        session.status, session.reason, session.model = "running", "", endpoint.model
        session.git_problem = None
        return record
    budget = options.budget if isinstance(options.budget, int) else None
    if options.budget == "auto":
        budget = (await briefing.estimate(request, options)).auto_budget
    session = RunSession(
        id=job.id,
        created_at=now(),
        task=options.task,
        language=options.language,
        output=shown_path(from_checkout(request, options.root)),
        folder=shown_path(from_checkout(request, output.folder)),
        model=endpoint.model,
        max_iterations=options.max_iterations,
        timeout_seconds=options.timeout,
        budget_mode="fixed" if isinstance(options.budget, int) else options.budget,
        budget=budget,
    )
    return Checkpoints(request.services, session, [])


def _ending_for(request: Request, job: Job, error: BaseException) -> Ending:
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
    options: RunOptions
    output: OutputFolder
    model: models.ModelSession
    record: Checkpoints

    async def run(self) -> Ending:
        session, timeout = self.record.session, self.options.timeout
        ending = Ending("timeout", f"The time limit of {timeout:g} seconds was reached.")
        with anyio.move_on_after(timeout - (session.seconds - session.renewed_at_seconds)):
            ending = await self._iterate()
        if ending.status == "success" and self.options.commit:
            await self._commit()
        return ending

    async def _iterate(self) -> Ending:
        # Before the first request, check the files that the user or an interrupted run left.
        await self._write_and_check()
        while True:
            step = self._next()
            ending = step if isinstance(step, Ending) else await self._ask(step)
            if ending:
                return ending
            await self._write_and_check()

    def _next(self) -> Strategy | Ending:
        session, done = self.record.session, self.record.iterations
        recent, most = done[session.renewed_at_iteration :], self.options.max_iterations
        if done and session.verdict and not session.verdict.problem_count:
            return Ending("success", "The checks passed.")
        if not recent:
            return "repair" if done else "generate"
        if strategies.cannot_be_checked(recent):
            return Ending("unverified", "The checks that would prove the files did not run.")
        if (strategy := strategies.next_strategy(recent)) is None:
            return Ending("no_progress", "Repair, diagnosis and a rewrite brought no progress.")
        if len(recent) >= most:
            return Ending("max_iterations", f"The limit on iterations, {most}, was reached.")
        return strategy

    async def _ask(self, strategy: Strategy) -> Ending | None:
        """Ask the model for files and save the reply as a new iteration, or return an ending."""
        session, done = self.record.session, self.record.iterations
        started, spent = time.monotonic(), session.tokens
        number = len(done) + 1
        self.job.progress("generate", number, session.renewed_at_iteration + session.max_iterations)
        for room in _CONTENT_LIMITS:
            brief = await briefing.write(
                self.request, self.options, strategy, session.verdict, done, room
            )
            size = limits.size_of(brief.prompt)
            if session.budget is not None and session.tokens + size > session.budget:
                reason = f"{session.tokens:,} of {session.budget:,} tokens are spent"
                return Ending("budget_exceeded", f"{reason}, and the next prompt takes {size:,}.")
            answer = await self._answer(brief.prompt)
            if not answer.failure or answer.failure.kind != "too_long":
                break
        # If a reply is cut off, its complete files are paid for and still usable.
        if answer.failure and (not answer.items or answer.failure.kind == "too_long"):
            return Ending("model_failed", f"The model gave no files: {answer.failure.reason}.")
        claims = WritePermissions(owned(done), brief.survey.whole, brief.survey.secrets)
        with anyio.CancelScope(shield=True):
            plan = self.output.plan
            changes, refused = await anyio.to_thread.run_sync(plan, answer.items, claims)
            iteration = Iteration(
                id=f"{session.id}-{number}",
                created_at=now(),
                session_id=session.id,
                number=number,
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
        """Write the last iteration's files if they are not on disk yet, then run the checks."""
        session, done, started = self.record.session, self.record.iterations, time.monotonic()
        last = done[-1] if done else None
        if last and not last.written:
            with anyio.CancelScope(shield=True):
                last.changes, late = await anyio.to_thread.run_sync(self.output.apply, last.changes)
                last.refused, last.written = last.refused + late, True
                await self.record.save()
        self.output.discard_reply()
        before, options = session.verdict, self.options
        paths, surveyed = await briefing.survey_output(self.request, options, before, done)
        evidence = await checks.gather(
            self.request, self.job, options, self.output, paths, owned(done), surveyed.secrets
        )
        tests_seen, lenient = session.tests_seen, options.allow_warnings
        session.verdict, session.tests_seen = verdict.judge(
            evidence, last, tests_seen, options.language, allow_warnings=lenient
        )
        notices: list[str] = []
        shortened = await shortening.shorten_checks(self.request, session.verdict.checks, notices)
        session.verdict.checks = shortened
        options.warnings.extend(text for text in notices if text not in options.warnings)
        finished = last if last and last.verdict is None else None
        if finished:
            finished.verdict = session.verdict
            finished.seconds += time.monotonic() - started

        def learn(connection: Connection) -> None:
            if finished and options.use_remedies:
                remedies.learn(connection, before, finished)

        await self.record.save(learn)

    async def _commit(self) -> None:
        session, output = self.record.session, self.output
        subject = one_line(session.task, 72)
        message = f"{subject}\n\nWritten by `muscle run`, session {session.id}.\n"
        try:
            if (repo := await repository_of(self.request, output.root)) is None:
                raise committing.NotCommittedError("git no longer tracks the output folder")
            files, scratch = owned(self.record.iterations), repo.services.address.scratch
            sha = await committing.commit(repo.project, repo.git, output, files, message, scratch)
            session.git_commit, session.git_problem = sha, None
            if self.options.push:
                session.git_pushed_to = await committing.push(repo.git)
        except committing.NotCommittedError as error:
            session.git_problem = one_line(self.request.masked(str(error)), 400)
