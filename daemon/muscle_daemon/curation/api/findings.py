"""The ledger of findings."""

import os
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_client.wire.project import resolve
from muscle_daemon.curation import submission
from muscle_daemon.domain.encoding import foreign_json, json_fault
from muscle_daemon.domain.finding import Finding, Level, State
from muscle_daemon.domain.memory import OPEN, UNRESOLVED, Entry
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.memory import ledger, rules, tracking, transaction
from muscle_daemon.memory.update import Update
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.operation import Params, operation, option, text_of
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import placing
from muscle_daemon.store import audit

_STATES: dict[str, tuple[str, ...]] = {
    "open": OPEN,
    "unresolved": UNRESOLVED,
    "all": (*OPEN, "lead", "fixed", "dismissed"),
}

_MOST_ADDED = 10_000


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


class Findings(Record):
    findings: list[Entry]
    more: bool = Field(description="Whether --limit left any out.")
    total: int | None = Field(default=None, description="With --count, how many match.")
    absent_files: list[str] = Field(
        default=[], description="Of unresolved findings, those that are not in this checkout."
    )


@operation("findings.list", effect="read")
async def list_(request: Request, params: ListFindingsParams) -> Findings:
    """List findings, most severe first.

    Unresolved ones of a kind that has gone quiet are listed only with --rule or `--state all`.
    """
    path = params.file and os.path.relpath(
        resolve(request.caller.cwd, params.file), request.project.checkout
    )
    filters: dict[str, Any] = params.model_dump(include={"severity", "category", "source"})
    filters |= {"rule_id" if (params.rule or "").startswith(rules.PREFIX) else "rule": params.rule}
    filters |= {"path": shown_path(path) if path and path != "." else None}
    filters |= {"words": params.search and one_line(params.search, 500)}
    states = _STATES.get(params.state, (params.state,))

    def is_there(file: str) -> bool:
        spelled_out = "\\x" in file  # A name that is not UTF-8 cannot be looked up as it is shown.
        return spelled_out or os.path.lexists(os.path.join(request.project.checkout, file))

    def look(connection: Connection) -> Findings:
        if params.rule is None and set(states) <= set(UNRESOLVED):
            filters["without_rules"] = [r.id for r in rules.with_status(connection, ["quiet"])]
        found = ledger.search(connection, states, params.limit + 1, offset=params.offset, **filters)
        files = {entry.file for entry in found[: params.limit] if entry.state in UNRESOLVED}
        return Findings(
            findings=found[: params.limit],
            absent_files=sorted(f for f in files if not is_there(f)),
            more=len(found) > params.limit,
            total=ledger.total(connection, states, **filters) if params.count else None,
        )

    return await request.memory().read(look)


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

    def look(connection: Connection) -> FindingDetail:
        entry = ledger.find(connection, params.id)
        history = audit.latest(connection, 100, about=[entry.id])[::-1]
        lesson = next((r.lesson for r in rules.by_id(connection, [entry.rule_id or ""])), None)
        return FindingDetail(**dict(entry), history=history, lesson=lesson)

    stored = await request.memory().read(look)
    if params.context is None:
        return stored
    place = await tracking.located(
        request, request.configuration().settings, stored, params.context
    )
    return stored.model_copy(update=dict(place[0], current=True)) if place else stored


class AddFindingsParams(Params):
    file: str | None = option(
        None,
        "A file that holds the JSON, or `-` for standard input.",
        metavar="PATH",
        read_into="content",
    )
    content: str | None = option(None, "The JSON itself.", metavar="JSON")


class FindingsAdded(Record):
    findings: list[Finding]
    dropped_findings: int
    dismissed: int = Field(description="Left out as dismissed earlier, or as of a quiet kind.")
    warnings: list[str]
    exit_code: int


@operation("findings.add", effect="record")
async def add(request: Request, params: AddFindingsParams) -> FindingsAdded:
    """Record findings made by an agent or a person.

    The input is {"findings": [...]}, each with file, line, quote, severity, category, title and
    description. One whose quote is not in its file is dropped. If all are, it exits 3.
    """
    request.memory()
    claims = _claims(text_of(request, params.file, params.content))
    recalled, dropped = await submission.submit(request, claims, request.configuration().settings)
    why = "it needs a title, and a quote that is in its file, with its line if it is there twice"
    warnings = [f"Finding {index + 1} was dropped: {why}." for index in dropped[:20]]
    warnings += [
        f"Finding {index + 1} has no known severity, so it counts as medium."
        for index, claim in enumerate(claims)
        if index not in dropped and not placing.severity_of(claim)
    ][:20]
    return FindingsAdded(
        findings=recalled.findings,
        dropped_findings=len(dropped),
        dismissed=recalled.dismissed + recalled.quieted,
        warnings=warnings,
        exit_code=EXIT_INCOMPLETE if claims and len(dropped) == len(claims) else 0,
    )


def _claims(text: str | None) -> list[Any]:
    try:
        document, cause = foreign_json(text or ""), 'it has no "findings" list'
    except ValueError as error:
        document, cause = None, json_fault(error) if text else "there is none"
    if isinstance(document, dict) and isinstance(claims := document.get("findings"), list):
        if len(claims) > _MOST_ADDED:
            message = f"The input has {len(claims):,} findings, and the limit is {_MOST_ADDED:,}."
            raise MuscleError("TOO_LARGE", message, "Nothing was added. Add them in parts.")
        return claims
    raise MuscleError(
        "BAD_INPUT", f"The input cannot be used: {cause}.", 'Pass {"findings": [...]} with --file.'
    )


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


@operation("findings.dismiss", effect="record")
async def dismiss(request: Request, params: DismissParams) -> ChangedFinding:
    """Reject a finding, so that it is not reported again.

    This holds when its code moves or the model rewords it. A kind of finding that keeps being
    dismissed goes quiet, unless it is about security.
    """
    reason = one_line(request.masked(params.reason), 2000)
    return await _decide(
        request, params.id, "dismissed", reason, reason=reason, dismissed_by="user"
    )


@operation("findings.reopen", effect="record")
async def reopen(request: Request, params: OneFinding) -> ChangedFinding:
    """Undo a dismissal, or say that a finding was not really fixed."""
    return await _decide(request, params.id, "open", "Reopened.", change=None)


@operation("findings.confirm", effect="record")
async def confirm(request: Request, params: OneFinding) -> ChangedFinding:
    """Say that a lead is a real bug. It is then a finding, which gates and can be fixed.

    `muscle rules confirm` does that for every match of its check.
    """
    entry = await request.memory().read(ledger.find, params.id)
    if entry.state != "lead" and not (entry.confirmed and entry.state in OPEN):
        message = f"Finding {entry.id} is {entry.state}, and only a lead can be confirmed."
        raise MuscleError(
            "NOT_A_LEAD", message, f"`muscle rules confirm {entry.rule_id}` publishes its lesson."
        )
    return await _decide(request, entry.id, "open", "Confirmed.", "confirmed", confirmed=True)


async def _decide(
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
        if state != "open" or entry.state not in OPEN:
            entry = update.enter(entry, state, summary, event, **changes)
            update.store(connection, settings.memory)
        quiet = [
            rule.id
            for rule in rules.by_id(connection, [entry.rule_id or ""])
            if rule.status == "quiet"
        ]
        notes = [
            f"Findings of this kind are now hidden. `muscle findings reopen {entry.id}` undoes "
            f"that. So does `muscle rules confirm {i}`, which also publishes their rule."
            for i in quiet
        ]
        return ChangedFinding(**dict(entry), warnings=notes)

    changed = await transaction.run(request, change)
    await publish.refresh(request, settings, host_files=False)
    return changed
