"""Declare the operations that list, show, add, dismiss, reopen and confirm findings."""

import os
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import resolve
from muscle_daemon.curation import reports, submission
from muscle_daemon.curation.reports import Findings
from muscle_daemon.curation.submission import FindingsAdded
from muscle_daemon.domain.encoding import json_fault, parse_untrusted_json
from muscle_daemon.domain.finding import Level, State
from muscle_daemon.domain.memory import OPEN, UNRESOLVED, Entry
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.memory import ledger, rules, sightings, tracking, transaction, views
from muscle_daemon.memory.update import Update
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.operation import Params, operation, option, text_of
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import context
from muscle_daemon.store import audit
from muscle_daemon.team import sharing
from muscle_daemon.workspace.history import History

_STATES: dict[str, tuple[str, ...]] = {
    "open": OPEN,
    "unresolved": UNRESOLVED,
    "all": (*OPEN, "lead", "fixed", "dismissed", "absent"),
}

_MOST_ADDED = 10_000
_ONLY_HERE = (
    "CI and your teammates will not know of this dismissal. To share dismissals through git, run "
    "`muscle settings set team.enabled true`."
)


class ListFindingsParams(Params):
    state: Literal[State, "unresolved", "all"] = option(
        "open",
        "Which to list. `open` includes those that came back, and `unresolved` leads too.",
        flags="--status",
    )
    severity: Level | None = option(None, "Only this severe, or worse.", flags="-s")
    file: str | None = option(None, "Only in this file or folder.", metavar="PATH", flags="--path")
    category: str | None = option(None, "Only in this category.", flags="-c")
    source: str | None = option(None, "Only from `model`, `agent` or this analyzer.")
    rule: str | None = option(
        None, "Only of this rule: a learned one's id, or an analyzer's name for it."
    )
    search: str | None = option(
        None, "Only those that mention all of these words.", flags="--query -q", metavar="WORDS"
    )
    limit: int = option(50, "How many to list.", flags="-n", ge=1, le=100_000)
    offset: int = option(0, "How many to pass over first.", ge=0, le=10**9)
    count: bool = option(False, "Also count all that match.")


@operation("findings.list", effect="read")
async def list_(request: Request, params: ListFindingsParams) -> Findings:
    """List findings as this checkout has them, most severe first.

    Unresolved ones of a kind that has gone quiet are listed only with --rule or `--state all`.
    """
    checkout = request.project.checkout
    path = params.file and os.path.relpath(resolve(request.caller.cwd, params.file), checkout)
    filters: dict[str, Any] = params.model_dump(include={"severity", "category", "source"})
    if params.rule is not None:
        filters["rule_id" if params.rule.startswith(rules.PREFIX) else "rule"] = params.rule
    filters["path"] = shown_path(path) if path and path != "." else None
    filters["words"] = params.search and one_line(params.search, 500)
    states = _STATES.get(params.state, (params.state,))
    page = params.model_dump(include={"limit", "offset", "count"})
    page["view"] = await views.of(request)
    found = await request.memory().read(reports.findings_page, checkout, states, filters, **page)
    found.findings = await views.in_their_files(request, found.findings)
    return found


class OneFinding(Params):
    id: str = option(..., "The finding's id, or the start of it.", positional=True)


class ShowFindingParams(OneFinding):
    context: int | None = option(
        None, "Show it in the file as that is now, with this many lines around it.", ge=0, le=200
    )


class FindingDetail(Entry):
    history: list[audit.AuditEvent]
    lesson: str | None = Field(description="The rule that the project has drawn from its kind.")
    current: bool = Field(default=False, description="Whether --context found its code.")


@operation("findings.show", effect="read")
async def show(request: Request, params: ShowFindingParams) -> FindingDetail:
    """Show one finding, with its code and what has happened to it."""

    [entry] = await views.find(request, [params.id])

    def read(connection: Connection) -> FindingDetail:
        history = audit.latest(connection, 100, about=[entry.id])[::-1]
        lesson = next((r.lesson for r in rules.by_id(connection, [entry.rule_id or ""])), None)
        return FindingDetail(**dict(entry), history=history, lesson=lesson)

    stored = await request.memory().read(read)
    if params.context is not None:
        settings = request.configuration().settings
        if place := await tracking.located(request, settings, stored, params.context):
            stored = stored.model_copy(update=dict(place[0], current=True))
    return (await views.in_their_files(request, [stored]))[0]


class AddFindingsParams(Params):
    file: str | None = option(
        None,
        "A file that holds the JSON, or `-` for standard input.",
        metavar="PATH",
        read_into="content",
    )
    content: str | None = option(None, "The JSON itself.", metavar="JSON")


@operation("findings.add", effect="record")
async def add(request: Request, params: AddFindingsParams) -> FindingsAdded:
    """Record findings made by an agent or a person.

    The input is {"findings": [...]}, each with file, line, quote, severity, category, title and
    description. One whose quote is not in its file is dropped. If all are, it exits 3.
    """
    request.memory()
    claims = _claims(text_of(request, params.file, params.content))
    recalled, dropped = await submission.submit(request, claims, request.configuration().settings)
    recalled.findings = await views.in_their_files(request, recalled.findings)
    return submission.report(claims, recalled, dropped)


def _claims(text: str | None) -> list[Any]:
    try:
        document, cause = parse_untrusted_json(text or ""), 'it has no "findings" list'
    except ValueError as error:
        document, cause = None, json_fault(error) if text else "there is none"
    if isinstance(document, dict) and isinstance(claims := document.get("findings"), list):
        if len(claims) > _MOST_ADDED:
            message = f"The input has {len(claims):,} findings, and the limit is {_MOST_ADDED:,}."
            raise MuscleError("TOO_LARGE", message, "Nothing was added. Add them in parts.")
        return claims
    message = f"The input cannot be used: {cause}."
    raise MuscleError("BAD_INPUT", message, 'Pass {"findings": [...]} with --file.')


class DismissParams(OneFinding):
    reason: str = option(
        ...,
        "Why it is not a problem. Later reviews are told.",
        flags="-r",
        pattern=r"\S",
        max_length=2000,
    )


class ChangedFinding(Entry):
    warnings: list[str]
    files: list[str] = Field(default=[], description="The shared files written or removed.")


@operation("findings.dismiss", effect="record")
async def dismiss(request: Request, params: DismissParams) -> ChangedFinding:
    """Reject a finding, so that it is not reported again.

    This holds when its code moves or the model rewords it. A kind of finding that keeps being
    dismissed goes quiet, unless it is about security.
    """
    reason = one_line(request.masked(params.reason), 2000)
    settings = request.configuration().settings
    changes = {"reason": reason, "dismissed_by": "user", "shared": None}
    changed = await _set_state(request, params.id, "dismissed", reason, None, **changes)
    shared = await publish.share(request, settings)
    changed.files, changed.warnings = shared.files, changed.warnings + shared.warnings
    if request.project.git_dir and not settings.team.enabled:
        changed.warnings.append(_ONLY_HERE)
    return changed


@operation("findings.reopen", effect="record")
async def reopen(request: Request, params: OneFinding) -> ChangedFinding:
    """Undo a dismissal, or say that a finding was not really fixed."""
    [entry] = await views.find(request, [params.id])
    changes: dict[str, Any] = {"change": None}
    source = context.open_source(request, entry.file, request.configuration().settings)
    if source and entry.state in ("fixed", "absent"):
        history = await History.of(request.project, request.git)
        changes["seen"] = sightings.new(history, entry.file, source.digest)
        changes["others"] = sightings.holding(entry)
    removed = await sharing.withdraw_dismissal(request, entry)
    changed = await _set_state(request, entry.id, "open", "Reopened.", **changes)
    return changed.model_copy(update={"files": removed})


@operation("findings.confirm", effect="record")
async def confirm(request: Request, params: OneFinding) -> ChangedFinding:
    """Say that a lead is a real bug. It is then a finding, which gates and can be fixed.

    `muscle rules confirm` does that for every match of its check.
    """
    [entry] = await views.find(request, [params.id])
    if entry.state != "lead" and not (entry.confirmed and entry.state in OPEN):
        message = f"Finding {entry.id} is {entry.state}, and only a lead can be confirmed."
        hint = f"`muscle rules confirm {entry.rule_id}` publishes its lesson."
        raise MuscleError("NOT_A_LEAD", message, hint)
    changes = {"confirmed": True, "auto_fixable": entry.fix is not None}
    return await _set_state(request, entry.id, "open", "Confirmed.", "confirmed", **changes)


async def _set_state(
    request: Request,
    finding_id: str,
    state: State,
    summary: str,
    event: str | None = None,
    **changes: Any,
) -> ChangedFinding:
    settings = request.configuration().settings

    def change(connection: Connection) -> ChangedFinding:
        entry, update = ledger.find(connection, finding_id), Update(actor=request.actor)
        if state != "open" or entry.state not in OPEN or "seen" in changes:
            entry = update.enter(entry, state, summary, event, **changes)
            update.store(connection, settings.memory)
        warnings = [
            f"Findings of this kind are now hidden. `muscle findings reopen {entry.id}` undoes "
            f"that. So does `muscle rules confirm {rule.id}`, which also publishes their rule."
            for rule in rules.by_id(connection, [entry.rule_id or ""])
            if rule.status == "quiet"
        ]
        return ChangedFinding(**dict(entry), warnings=warnings)

    changed = await transaction.run(request, change)
    await publish.refresh(request, settings, host_files=False)
    return changed
