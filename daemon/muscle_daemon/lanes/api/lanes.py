"""Operations that create, resume, save, close and show Lanes."""

import os
import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.lanes import (
    checkpoint,
    closing,
    deltas,
    exchange,
    handover,
    marker,
    ownership,
    records,
    saving,
    shared,
    situation,
    views,
    worktrees,
)
from muscle_daemon.lanes import scopes as scope_rules
from muscle_daemon.lanes.brief import LaneBrief
from muscle_daemon.lanes.handover import ChangedLane
from muscle_daemon.lanes.lane import Lane
from muscle_daemon.lanes.views import LaneHistory, Lanes, ShownLane
from muscle_daemon.lanes.views import ListedLane as ListedLane
from muscle_daemon.memory import shared_files
from muscle_daemon.runtime.operation import (
    Params,
    RunsProjectCode,
    operation,
    option,
    text_of,
)
from muscle_daemon.runtime.request import Request


def _name(text: str) -> str:
    if not re.fullmatch(checkpoint.NAME, text := re.sub(r"(?i)^lane\s+", "", text.strip())):
        allowed = "up to 32 ASCII letters, digits, `_` and `-`"
        raise ValueError(f"it should be {allowed}, the first a letter or digit")
    return text


Name = Annotated[str, AfterValidator(_name)]
Role = Annotated[Name, AfterValidator(str.lower)]
Texts = Annotated[
    list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


Result = TypeVar("Result", bound=ChangedLane | LaneBrief | saving.LaneSaved)


async def in_step(
    request: Request, work: Callable[[], Awaitable[Result]], *, rewrites: bool = True
) -> Result:
    """Do some work on a Lane, first reading the team's files, and then rewriting its own."""
    request.memory()
    warnings = await shared.follow(request)
    result = await work()
    if rewrites:
        warnings += await shared.update(request, result.role, result.lane)
    await marker.refresh(request.services)
    result.warnings += warnings
    return result


def _texts(help: str, metavar: str = "TEXT", **limits: Any) -> Any:
    return option([], f"{help} May be repeated.", metavar=metavar, **limits)


class OneLane(Params):
    role: Role = option(..., "Such as strategy, build, qa, or one of your own.", positional=True)
    lane: Name = option("default", "The Lane's name within that role.", positional=True)


class AsWriter(OneLane):
    writer: str | None = option(
        None,
        "Who you are. By default, the host's session, else `user`.",
        metavar="ID",
        pattern=r"\S",
    )


class CreateParams(AsWriter):
    objective: str = option(..., "What the work is for.", metavar="TEXT", pattern=r"\S")
    scope: Texts = _texts("Paths that only this Lane's writer may edit.", "GLOB", max_length=50)
    next: str | None = option(None, "The first thing to do.", metavar="TEXT")
    source: Texts = _texts("The user's request that this comes from.", "NOTE")
    worktree: bool = option(False, "Give it a git worktree and a branch, beside this checkout.")


@operation("lane.create", effect="record")
async def create(request: Request, params: CreateParams) -> ChangedLane:
    """Start a Lane, with you as its writer."""
    fields = params.model_dump(include={"objective", "next", "source"})
    delta = deltas.build(fields, None, request.masked)
    role, name, scopes = params.role, params.lane, _scopes(request, params.scope)

    async def work() -> ChangedLane:
        there, warnings = request, list[str]()
        if params.worktree:
            await request.database.read(handover.require_new, role, name)
            if excess := delta.excess():
                raise MuscleError("TOO_LARGE", f"{excess}. Nothing was stored.", "Say less.")
            there, warnings = await worktrees.add(request, role, name)
        actor = situation.actor_of(there, params.writer)
        result = await handover.create(
            there, actor, role, name, scopes, delta, is_elsewhere=params.worktree
        )
        result.warnings += warnings
        result.new_worktree = params.worktree
        return result

    return await in_step(request, work)


class ResumeLaneParams(AsWriter):
    claim: bool = option(False, "Also become its writer, if it is released or yours already.")


@operation("lane.resume", effect="record")
async def resume(request: Request, params: ResumeLaneParams) -> LaneBrief:
    """Get a Lane's brief, what has changed since its last save, and a token to claim it with."""
    actor = situation.actor_of(request, params.writer)
    result = await in_step(
        request,
        lambda: handover.resume(request, actor, params.role, params.lane, claim=params.claim),
        rewrites=False,
    )
    result.given_writer = params.writer and actor.writer
    return result


class ClaimParams(AsWriter):
    token: str = option(..., "The `review_token` of the brief that you read.")


@operation("lane.claim", effect="record")
async def claim(request: Request, params: ClaimParams) -> LaneBrief:
    """Become a Lane's writer, if neither it nor the workspace has changed since you read its brief.

    From then on, the earlier writer's saves and edits are refused.
    """
    actor = situation.actor_of(request, params.writer)
    return await in_step(
        request,
        lambda: handover.claim(request, actor, params.role, params.lane, params.token),
        rewrites=False,
    )


class SaveParams(AsWriter):
    completed: Texts = _texts("Something that is done.")
    decision: Texts = _texts("A choice that was made, and why.")
    open_issue: Texts = _texts("A problem or a question that remains.")
    resolved: Texts = _texts("Words of an open issue that is settled.")
    artifact: Texts = _texts("A file that the work made, path first.")
    verification: Texts = _texts("What was checked, and with what result.")
    read: Texts = _texts("What the next writer must read. Replaces the earlier list.")
    next: str | None = option(None, "The next action. Replaces the earlier one.", metavar="TEXT")
    objective: str | None = option(None, "An addition to the objective.", metavar="TEXT")
    source: Texts = _texts("The user's request that this save answers.", "NOTE")
    covers: Texts = _texts("An earlier save that --source accounts for too.", "VERSION")
    file: str | None = option(
        None,
        "A JSON object with the same keys, or `-` for standard input.",
        metavar="PATH",
        read_into="content",
    )
    content: str | None = option(None, "That JSON itself.", metavar="JSON")


@operation("lane.save", effect="record")
async def save(request: Request, params: SaveParams) -> saving.LaneSaved:
    """Add progress to your Lane. It is on the disk when this answers, and every version is kept."""
    request.memory()
    document = text_of(request, params.file, params.content)
    delta = deltas.build(params.model_dump(include=set(deltas.KEYS)), document, request.masked)
    actor = situation.actor_of(request, params.writer)
    return await in_step(
        request, lambda: saving.save(request, actor, params.role, params.lane, delta)
    )


@operation("lane.release", effect="record")
async def release(request: Request, params: AsWriter) -> ChangedLane:
    """Stop being a Lane's writer, so that anyone can take it up with `resume --claim`."""
    actor = situation.actor_of(request, params.writer)
    return await in_step(
        request, lambda: handover.release(request, actor, params.role, params.lane)
    )


class ContinueParams(AsWriter):
    name: Name | None = option(None, "The successor's name. By default, this one with a number.")


@operation("lane.continue", effect="record")
async def continue_(request: Request, params: ContinueParams) -> ChangedLane:
    """Go on in a new Lane when this one is full. The old one is closed, and keeps everything."""
    actor = situation.actor_of(request, params.writer)
    role, name = params.role, params.lane
    new = await in_step(
        request, lambda: handover.continue_in(request, actor, role, name, params.name)
    )
    if shared.is_shared(request, role, name) and request.configuration().settings.team.enabled:
        new.warnings += await shared.update(request, role, name)
        await shared.share(request, new.role, new.lane, stop=False)
    return new


class ScopeParams(AsWriter):
    scope: Texts = _texts("The new scope, in place of the old one.", "GLOB", max_length=50)
    add: Texts = _texts("Paths to add to it.", "GLOB", max_length=50)
    remove: Texts = _texts(
        "A part of it to take out, as `lane list` has it.", "GLOB", max_length=50
    )
    clear: bool = option(False, "Have no scope, and so keep nobody out.")


@operation("lane.scope", effect="record")
async def scope(request: Request, params: ScopeParams) -> ChangedLane:
    """Change which paths are a Lane's. Its writer may, and anyone once it is released."""
    whole, added, removed = (_scopes(request, g) for g in (params.scope, params.add, params.remove))
    if params.clear == bool(whole or added or removed):
        hint = "Give --clear alone, or any of --scope, --add and --remove."
        raise MuscleError("INVALID_PARAMS", "That names no new scope.", hint)

    def edit(lane: Lane) -> list[str]:
        start = whole or lane.scopes
        if absent := [each for each in removed if each not in start]:
            message = (
                f"`{absent[0]}` is not a part of the scope, which is: {', '.join(start) or 'none'}."
            )
            raise MuscleError("INVALID_PARAMS", message, "Give the new scope with --scope.")
        kept = [each for each in dict.fromkeys(start + added) if each not in removed]
        return [] if params.clear else kept

    actor = situation.actor_of(request, params.writer)
    return await in_step(
        request, lambda: handover.rescope(request, actor, params.role, params.lane, edit)
    )


class CloseParams(AsWriter, RunsProjectCode):
    scope: Texts = _texts(
        "What the receipt is for. By default, the Lane's scope.", "GLOB", max_length=50
    )
    reopen_if: Texts = _texts("When the work should be taken up again.", max_length=50)
    checks: bool = option(True, "Run the project's checks.", negatable=True)


@operation("lane.close", effect="act", job=closing.Closed)
async def close(request: Request, params: CloseParams) -> Plan:
    """End a Lane: run the checks, list what is unverified, and leave a receipt.

    The receipt reads `stale` once a file in its scope changes. A failed check is recorded, and
    exits 1.
    """
    actor, scopes = situation.actor_of(request, params.writer), _scopes(request, params.scope)
    await shared.follow(request)
    lane = await request.memory().read(records.find, params.role, params.lane)
    refusal = ownership.refusal_to_end(lane, actor.writer)
    if refusal := refusal or saving.wrong_checkout_error(lane, actor):
        raise refusal
    await closing.require_files(request, scopes)
    settings = params.settings(request) if params.checks else None
    conditions = [one_line(request.masked(text), 1000) for text in params.reopen_if if text.strip()]

    async def run(job: Job) -> dict[str, Any]:
        closed = await in_step(
            request, lambda: closing.close(request, job, actor, lane, settings, scopes, conditions)
        )
        return closed.model_dump()

    return Plan(run, params.pinned() | {"reopen_if": conditions}, lane.label)


class ReopenParams(AsWriter):
    reason: str | None = option(None, "Why, for the record.", metavar="TEXT")


@operation("lane.reopen", effect="record")
async def reopen(request: Request, params: ReopenParams) -> ChangedLane:
    """Open a closed Lane again, with you as its writer. Its receipt and conditions are kept."""
    reason = params.reason and one_line(request.masked(params.reason), 1000)
    actor = situation.actor_of(request, params.writer)
    return await in_step(
        request, lambda: handover.reopen(request, actor, params.role, params.lane, reason)
    )


class ListLanesParams(Params):
    role: Role | None = option(None, "Only this role's.", positional=True)


@operation("lane.list", effect="read")
async def list_(request: Request, params: ListLanesParams) -> Lanes:
    """List Lanes: who writes each and where, and which files two of them have both changed."""
    actor = situation.actor_of(request, None)
    warnings = await shared.follow(request)
    listed = await request.memory().read(views.list_lanes, actor, params.role)
    listed.warnings += warnings
    return await views.with_overlaps(request, listed)


class RequestsParams(OneLane):
    limit: int = option(50, "How many of the latest to show.", flags="-n", ge=1, le=500)


@operation("lane.requests", effect="record")
async def requests_(request: Request, params: RequestsParams) -> views.LaneRequests:
    """Show the user's requests that no source note accounts for, from the host's transcript."""
    return await views.open_requests(request, params.role, params.lane, params.limit)


class VersionParams(OneLane):
    version: int | None = option(
        None, "An earlier version, as `lane history` numbers it.", ge=1, le=10**9
    )


class ShowLaneParams(VersionParams):
    attempt: int | None = option(
        None, "A save that was refused, instead of the checkpoint.", ge=1, le=10**15
    )


@operation("lane.show", effect="read")
async def show(request: Request, params: ShowLaneParams) -> ShownLane:
    """Show a Lane's whole checkpoint, and whether its receipt still holds."""
    await shared.follow(request)
    return await views.show(request, params.role, params.lane, params.version, params.attempt)


class LaneHistoryParams(OneLane):
    limit: int = option(
        100, "How many of the latest entries to list.", flags="-n", ge=1, le=100_000
    )
    journal: bool = option(False, "Also the edits, checks and requests that hooks noted.")


@operation("lane.history", effect="read")
async def history(request: Request, params: LaneHistoryParams) -> LaneHistory:
    """List a Lane's versions and its refused saves, oldest first."""
    read = request.memory().read
    return await read(views.history, params.role, params.lane, params.limit, params.journal)


class LaneExported(Record):
    markdown: str
    warnings: list[str] = Field(default=[])


@operation("lane.export", effect="read")
async def export(request: Request, params: VersionParams) -> LaneExported:
    """Print a Lane as the Markdown that MUSE keeps, with its scope and source notes."""
    role, name, warnings = params.role, params.lane, await shared.follow(request)
    markdown = await request.memory().read(views.export, role, name, params.version)
    if not params.version:
        warnings += await views.left_behind(request, role, name)
    return LaneExported(markdown=markdown, warnings=warnings)


class ShareParams(OneLane):
    stop: bool = option(False, "Delete its file instead. The Lane stays in each clone that has it.")


class LaneShared(Record):
    file: str
    shared: bool
    warnings: list[str]


@operation("lane.share", effect="record")
async def share(request: Request, params: ShareParams) -> LaneShared:
    """In team mode, keep a Lane in a file to commit. Each save rewrites it."""
    role, name, warnings = params.role, params.lane, await shared.follow(request)
    file = await shared.share(request, role, name, stop=params.stop)
    if not params.stop:
        warnings += await shared.update(request, role, name)
        warnings += await shared_files.show_to_git(request, file)
        warnings += await views.left_behind(request, role, name)
    return LaneShared(file=file, shared=not params.stop, warnings=warnings)


class ImportLaneParams(Params):
    file: str | None = option(
        None,
        "The checkpoint, or `-` for standard input.",
        metavar="PATH",
        positional=True,
        read_into="content",
    )
    content: str | None = option(None, "Its text itself.", metavar="TEXT")
    merge: bool = option(False, "If the file and the Lane have both changed, keep what both have.")


@operation("lane.import", effect="record")
async def import_(request: Request, params: ImportLaneParams) -> ChangedLane:
    """Make a Lane from a checkpoint in Markdown, or bring the one here up to its later version.

    A new Lane has no writer until someone claims it.
    """
    request.memory()
    if (text := text_of(request, params.file, params.content)) is None:
        raise MuscleError("INVALID_PARAMS", "No checkpoint was given.", "Name its file.")
    actor = situation.actor_of(request, None)
    result = await exchange.import_(request, actor, text, merge=params.merge)
    result.warnings += await shared.update(request, result.role, result.lane)
    await marker.refresh(request.services)
    return result


def _scopes(request: Request, given: list[str]) -> list[str]:
    """Expand and validate scopes, which are relative to the checkout's root."""
    result = []
    for scope in scope_rules.checked(given):
        # Without a final slash, a folder with a dot in its name would be taken for a file.
        dotted = "." in scope.rpartition("/")[2][1:]
        needs_slash = dotted and os.path.isdir(os.path.join(request.project.checkout, scope))
        result.append(scope + "/" if needs_slash else scope)
    return result
