"""Operations that list, apply, undo and make fixes, and that verify the user's own edits."""

from typing import Any, Literal

from pydantic import Field

from muscle_client.wire.errors import EXIT_INCOMPLETE, EXIT_REFUSED, MuscleError
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.fixing import FixState, FixView
from muscle_daemon.domain.memory import UNRESOLVED
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.fixes import crediting, fixing, landing, records, single, verify
from muscle_daemon.fixes.records import FixRecord
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.memory import ledger, views
from muscle_daemon.models import routes
from muscle_daemon.models.agent import is_agent
from muscle_daemon.models.endpoint import NoModel
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.operation import Params, RunsProjectCode, UsesModel, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.model_names import AGENT
from muscle_daemon.system.settings import Execution
from muscle_daemon.workspace.scope import Kind, pin

_ID = "The fix, or a finding for its latest fix."
_MERGE = "If the file was edited since, change just the fix's own lines, where they look the same."


class ListFixesParams(Params):
    state: Literal[FixState, "all"] = option("all", "Which to list.")
    limit: int = option(50, "How many to list.", flags="-n", ge=1, le=10_000)


class Fixes(Record):
    fixes: list[FixView]
    warnings: list[str] = Field(default=[])


@operation("fixes.list", effect="read")
async def list_(request: Request, params: ListFixesParams) -> Fixes:
    """List the fixes that were tried, newest first."""
    wanted = None if params.state == "all" else params.state
    found = await request.memory().read(lambda c: records.latest(c, params.limit, state=wanted))
    return Fixes(fixes=[record.view() for record in found])


class OneFix(Params):
    id: str = option(..., _ID, positional=True)


@operation("fixes.show", effect="read")
async def show(request: Request, params: OneFix) -> FixView:
    """Show a fix, and the evidence for or against it."""
    return (await request.memory().read(records.find, params.id)).view()


class ApplyFixParams(Params):
    id: str | None = option(None, f"{_ID} Separate several with commas.", positional=True)
    all: bool = option(
        False, "Every fix that has passed and is waiting, the latest of each finding."
    )
    merge: bool = option(False, _MERGE)
    force: bool = option(False, "Even a fix that failed.")
    with_test: bool = option(
        False, "Also add its regression test, to a fix that is applied already too."
    )


@operation("fixes.apply", effect="act")
async def apply(request: Request, params: ApplyFixParams) -> Fixes:
    """Put waiting fixes into your files, all of them or none.

    A finding closes, and is learned from, only if the fix passed and was shown to mend it.
    """
    if params.all == (params.id is not None):
        hint = "See `muscle fixes list`."
        raise MuscleError("INVALID_PARAMS", "Name a fix, or pass --all.", hint)
    settings, checkout = request.configuration().settings, shown_path(request.project.checkout)
    with request.editing("fixes apply"):
        chosen = await request.memory().read(records.named_or_waiting, params.id, checkout)
        for record in chosen:
            _require_applicable(record, params)
        fresh = [record for record in chosen if not record.applied]
        warnings = []
        if fresh:
            warnings += await landing.change(request, fresh, undo=False, merge=params.merge)
        if params.with_test:
            warnings += [w for record in chosen for w in landing.add_test(request, record)]
    warnings += [f"Fix {r.id} is {r.verification}: {r.reason}." for r in fresh if r.reason]
    warnings += await crediting.credit(request, settings, fresh)
    warnings += (await publish.refresh(request, settings, host_files=False)).warnings
    return Fixes(fixes=[record.view() for record in chosen], warnings=warnings)


class UndoFixParams(Params):
    id: str = option(..., f"{_ID} Separate several with commas.", positional=True)
    merge: bool = option(False, _MERGE)


@operation("fixes.undo", effect="act")
async def undo(request: Request, params: UndoFixParams) -> Fixes:
    """Take applied fixes out again. Their findings reopen, and what they taught is archived."""
    settings, checkout = request.configuration().settings, shown_path(request.project.checkout)
    with request.editing("fixes undo"):
        chosen = await request.memory().read(records.named_or_waiting, params.id, checkout)
        for record in (record for record in chosen if not record.applied):
            message = f"Fix {record.id} is {record.state}, so there is nothing to undo."
            hint = "See `muscle fixes list --state applied`."
            raise MuscleError("FIX_NOT_APPLIED", message, hint)
        warnings = await landing.change(request, chosen, undo=True, merge=params.merge)
    await crediting.withdraw(request, settings, chosen)
    warnings += (await publish.refresh(request, settings, host_files=False)).warnings
    return Fixes(fixes=[record.view() for record in chosen], warnings=warnings)


def _require_applicable(record: FixRecord, params: ApplyFixParams) -> None:
    if record.applied and not params.with_test:
        message = f"Fix {record.id} is applied already."
        raise MuscleError("FIX_APPLIED", message, f"`muscle fixes undo {record.id}` takes it out.")
    needs_force = record.verification == "failed" and not record.applied
    if not record.edits or (needs_force and not params.force):
        message = f"Fix {record.id} failed: {record.reason}."
        hint = "Add --force to apply it anyway." if record.edits else "It left no patch to apply."
        raise MuscleError("FIX_FAILED", message, hint, EXIT_REFUSED)


class FixParams(RunsProjectCode, UsesModel):
    id: str = option(..., "The finding. Separate several with commas.", positional=True)
    execution: Execution | None = option(
        None, "Where the fix is tried. By default, review.execution (local)."
    )


@operation("findings.fix", effect="act", job=single.FixAttempts)
async def fix(request: Request, params: FixParams) -> Plan:
    """Fix a finding, as `review --mode auto-fix` would, with no new review.

    The fix stays only if the project's checks pass it. It exits 0 for passed, 1 for failed, and 3
    for unverified or not tried.
    """
    await request.keeps_records([], "findings fix")
    settings, ids = params.settings(request), params.id.split(",")
    found = await views.find(request, ids)
    entries = list({entry.id: entry for entry in found}.values())
    for entry in (entry for entry in entries if entry.state not in UNRESOLVED):
        message = f"Finding {entry.id} is {entry.state}, so there is nothing to fix."
        raise MuscleError("NOT_OPEN", message, f"`muscle findings reopen {entry.id}` opens it.")
    model = routes.resolve(request.caller, settings.model, "fix")
    if isinstance(model, NoModel) and not any(entry.fix for entry in entries):
        message = f"Finding {entries[0].id} has no exact fix, and {model.reason}."
        hint = "Mend it yourself, or set a model up."
        raise MuscleError("NO_MODEL", message, hint, EXIT_INCOMPLETE)
    execution = params.execution or settings.review.execution
    options = fixing.FixOptions(settings, execution, len(entries), easy_only=False)

    async def run(job: Job) -> dict[str, Any]:
        async with request.model_session(model, settings.model, job) as session:
            return (await single.fix(request, job, options, entries, session)).model_dump()

    subject = f"{entries[0].file}:{entries[0].line}"
    return Plan(
        run,
        params.pinned(),
        subject,
        model=AGENT if is_agent(model) else None,
        succeeded=lambda result: not result["exit_code"],
    )


class VerifyParams(RunsProjectCode, UsesModel):
    target: str = option(
        ".", "A path in the project. The whole change is verified.", flags="-t", metavar="PATH"
    )
    base: str | None = option(
        None, "Compare with where HEAD left this branch, not with HEAD.", metavar="REF"
    )
    finding: str | None = option(
        None, "The findings that it fixes, with commas between.", metavar="ID"
    )
    quick: bool = option(False, "Run only the tests that the change can affect.")


@operation("verify", effect="act", job=verify.VerifyReport, place="either")
async def verify_(request: Request, params: VerifyParams) -> Plan:
    """Put your uncommitted edits through the verifier. Your files are not touched.

    The project's checks run without the edits and with them. It exits 0 for passed, 1 for failed
    and 3 for unverified. With --finding, a pass closes the finding if an analyzer, a test or a
    judge shows that it is gone. That, or a proven fix, is learned from.
    A model judges the near copies of the old code that the edits left out.
    """
    project, settings = request.project, params.settings(request)
    request.require_inside(params.target)
    if project.git_dir is None:
        message = "verify compares with a commit, and this folder is not in a repository."
        raise MuscleError("NOT_A_REPOSITORY", message, "`muscle check` needs none.")
    kind: Kind = "base" if params.base else "changed"
    scope = await pin(project, request.git, project.checkout, kind, params.base)
    if scope.base is None:
        message = "There is no commit to compare with yet."
        raise MuscleError("BAD_REVISION", message, "Use `muscle check`.")
    findings: list[Finding] = []
    if params.finding is not None:
        ids = params.finding.split(",")
        findings = await request.memory().read(lambda c: [ledger.find(c, i) for i in ids])
    model = routes.resolve(request.caller, settings.model, "fix")
    stored = await request.keeps_records([])

    async def run(job: Job) -> dict[str, Any]:
        async with request.model_session(model, settings.model, job) as session:
            result = await verify.run(
                request, job, settings, scope, findings, session, quick=params.quick
            )
        await request.services.callbacks.checks_finished(
            request, "muscle verify", result.verification
        )
        return result.model_dump()

    pinned, subject = params.pinned() | {"target": "."}, f"since {scope.base[:8]}"
    return Plan(
        run,
        pinned,
        subject,
        stored=stored,
        model=AGENT if is_agent(model) else None,
        version=lambda: verify.version(request, scope),
    )
