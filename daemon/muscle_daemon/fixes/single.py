"""Fix findings that are already in the ledger, without running a new review."""

from collections.abc import Sequence

from pydantic import Field

from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE
from muscle_daemon.domain.evaluation import CheckRun
from muscle_daemon.domain.fixing import FixView
from muscle_daemon.domain.memory import Entry
from muscle_daemon.domain.record import Record
from muscle_daemon.fixes import crediting, fixing
from muscle_daemon.jobs.job import Job
from muscle_daemon.memory import matching
from muscle_daemon.memory.tracking import located
from muscle_daemon.models.session import ModelSession
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.request import Request


class FixAttempts(Record):
    fixes: list[FixView]
    not_fixed: dict[str, str] = Field(description="By finding: why no fix was tried.")
    checks: list[CheckRun]
    test_runs: int
    warnings: list[str]
    exit_code: int


async def fix(
    request: Request,
    job: Job,
    order: fixing.FixOptions,
    entries: Sequence[Entry],
    session: ModelSession | None,
) -> FixAttempts:
    places = {e.id: await located(request, order.settings, e, matching.MARGIN) for e in entries}
    here = [place for place in places.values() if place]
    sources = {source.path: source for _, source in here}
    with request.editing(job.id):
        outcome = await fixing.fix(request, job, order, [e for e, _ in here], sources, session)
        applied = [record for record in outcome.records if record.applied]
        outcome.warnings += await crediting.credit(request, order.settings, applied)
    published = await publish.refresh(request, order.settings, host_files=False)
    gone = "its code has changed since it was found, so review the file again"
    left = outcome.left | {finding_id: gone for finding_id, place in places.items() if not place}
    verdicts = {record.verification for record in outcome.records}
    unsettled = EXIT_INCOMPLETE if left or "unverified" in verdicts else 0
    return FixAttempts(
        fixes=[record.view() for record in outcome.records],
        not_fixed=left,
        checks=outcome.checks,
        test_runs=outcome.test_runs,
        warnings=outcome.warnings + published.warnings,
        exit_code=EXIT_GATE if "failed" in verdicts else unsettled,
    )
