"""Run an investigation from start to end: the bisect, the evidence, and the model's causes."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_INCOMPLETE
from muscle_daemon.domain.finding import rank
from muscle_daemon.domain.memory import UNRESOLVED, Entry
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.investigation import bisecting, citations, evidence, prompt
from muscle_daemon.investigation.report import (
    Gathered,
    Intensity,
    Investigation,
    KnownFinding,
    LookupMade,
    Ranking,
)
from muscle_daemon.jobs.job import Job
from muscle_daemon.memory import guidance, views
from muscle_daemon.models import inquiry
from muscle_daemon.models.endpoint import Endpoint, NoModel
from muscle_daemon.models.session import ModelSession
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import recording
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import lookups, tree
from muscle_daemon.workspace.past import Past
from muscle_daemon.workspace.tree import Tree

_PROBLEM_CHARACTERS = 12_000
_MOST_FINDINGS = 10


@dataclass(frozen=True)
class InvestigationOptions:
    """These are the validated options of one investigation."""

    problem: str
    """This is the user's description of the bug, with secrets masked."""
    target: str
    intensity: Intensity
    history: bool
    head: str | None
    """This is the id of HEAD, set only if history or a bisect was asked for."""
    bisect: bisecting.BisectOptions | None
    settings: Settings
    model: Endpoint | NoModel
    secrets: frozenset[str]
    warnings: list[str]
    pack: str = ""
    """This is the text of the context pack to give the model, if any."""


async def run(request: Request, order: InvestigationOptions, job: Job) -> Investigation:
    started, services = time.monotonic(), request.services
    project, scratch = request.project, services.address.scratch
    limit = order.settings.review.max_file_bytes
    async with tree.opened(
        project, request.git, scratch, services.files, limit, order.secrets
    ) as files:
        past = await Past.of(project, files, order.head, scratch) if order.head else None
        report = await _without_model(request, order, files, past, job)
        async with request.model_session(order.model, order.settings.model, job) as session:
            if session:
                await _rank(report, session, order, files, past, job)
    if report.ranking.state == "failed" or (report.bisect and not report.bisect.culprit):
        report.status = "incomplete"
    report.exit_code = EXIT_INCOMPLETE if report.status == "incomplete" else 0
    report.duration_seconds = round(time.monotonic() - started, 3)
    return report


async def _without_model(
    request: Request, options: InvestigationOptions, files: Tree, past: Past | None, job: Job
) -> Investigation:
    bisect, text, complete = None, options.problem, True
    if options.bisect and past:
        bisect = await bisecting.run(request, options.bisect, past, options.secrets, job)
        # What the command prints when it fails is as good a clue as the prompt.
        if bisect.steps and bisect.steps[0].verdict == "bad":
            text += f"\n{bisect.output}"
    job.progress("evidence")
    most = prompt.EFFORTS[options.intensity].places
    found = await evidence.gather(files, text, options.target, most)
    if options.history and past:
        try:
            await evidence.add_history(found, past, options.target)
        except RefusedError as error:
            found.gaps.append(f"History was not read to the end. {error}")
            complete = False
    if not request.services.private:
        paths = found.files or files.under(options.target)[:200]
        entries = await views.in_files(request, paths)
        await request.database.read(_recall, found, entries, paths, options.settings)
    no_model_reason = options.model.reason if isinstance(options.model, NoModel) else None
    return Investigation(
        session_id=job.id,
        target_path=shown_path(options.target) or ".",
        prompt=recording.excerpt(options.problem, _PROBLEM_CHARACTERS),
        intensity=options.intensity,
        history=options.history,
        status="complete" if complete and found.searched else "incomplete",
        causes=[],
        ranking=Ranking(state="off", reason=no_model_reason),
        evidence=found,
        bisect=bisect,
        tokens_used=0,
        duration_seconds=0,
        warnings=list(options.warnings),
        exit_code=0,
    )


def _recall(
    connection: Connection,
    found: Gathered,
    entries: list[Entry],
    paths: list[str],
    settings: Settings,
) -> None:
    def remoteness(finding: KnownFinding) -> tuple[bool, int]:
        near = (p for p in found.places if p.file == finding.file)
        shown = any(p.start <= finding.line < p.start + len(p.lines) for p in near)
        return not shown, rank(finding.severity)

    known = [
        KnownFinding(**entry.model_dump(include=set(KnownFinding.model_fields)))
        for entry in entries
        if entry.state in UNRESOLVED
    ]
    found.findings = sorted(known, key=remoteness)[:_MOST_FINDINGS]
    if len(known) > _MOST_FINDINGS:
        found.gaps.append(f"{len(known) - _MOST_FINDINGS:,} more open findings were left out.")
    relevant = guidance.relevant(connection, paths, settings.memory.prompt_tokens)
    found.lessons = [lesson.text for lesson in relevant]


async def _rank(
    report: Investigation,
    session: ModelSession,
    options: InvestigationOptions,
    files: Tree,
    past: Past | None,
    job: Job,
) -> None:
    effort, bisect = prompt.EFFORTS[options.intensity], report.bisect
    found, room = report.evidence, effort.evidence_bytes
    question = prompt.question(
        report.prompt, options.target, files, found, bisect, room, options.pack, session.prompts
    )
    outcome = await inquiry.inquire(
        session,
        question,
        lookups.tools(files, past if options.history else None),
        effort.bounds,
        lambda number: job.progress("investigate", number, effort.bounds.rounds),
    )
    # Without --history, the model has seen no commits but those of the bisect.
    seen = [c.commit for c in (bisect.culprit, *bisect.candidates) if c] if bisect else []
    checked = await citations.check(outcome.items, files, past, None if options.history else seen)
    report.causes, report.tokens_used = checked.causes, session.tokens
    report.ranking = Ranking(
        state="failed" if outcome.failure else "done",
        reason=one_line(files.mask(outcome.failure.reason), 600) if outcome.failure else None,
        model=session.endpoint.model,
        rounds=outcome.rounds,
        hit_bounds=outcome.pressed,
        lookups=[
            LookupMade(round=number, call=files.mask(call), refusal=refusal and files.mask(refusal))
            for number, call, refusal in outcome.lookups
        ],
        dropped_causes=checked.dropped_causes,
        dropped_citations=checked.dropped_citations,
    )
