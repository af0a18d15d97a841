"""Declare the `optimize` operations, which tune settings by the project's recorded usage."""

from muscle_client.wire.errors import MuscleError
from muscle_daemon.cost import tuning, tunings
from muscle_daemon.cost.advice import Recommendation
from muscle_daemon.cost.tuning import OptimizeStatus, Recommendations
from muscle_daemon.cost.tunings import Tuning
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request


@operation("optimize.status", effect="read")
async def status(request: Request, params: Params) -> OptimizeStatus:
    """Show what reviews spent, wasted and reused, and what their extra steps have found."""
    return await tuning.status(request)


@operation("optimize.recommendations", effect="read")
async def recommendations(request: Request, params: Params) -> Recommendations:
    """List the settings that this project's record speaks for, each with its evidence."""
    return Recommendations(recommendations=await tuning.recommendations(request))


class ApplyTuningParams(Params):
    id: str | None = option(None, "Only this recommendation, safe or not.", positional=True)
    safe_only: bool | None = option(
        None,
        "Whether to leave out those that could lose a finding or cost more. By default, yes.",
        negatable=True,
    )


class Tunings(Record):
    tunings: list[Tuning]


class TuningsApplied(Tunings):
    left: list[Recommendation]


@operation("optimize.apply", effect="record")
async def apply(request: Request, params: ApplyTuningParams) -> TuningsApplied:
    """Write recommendations into the project's settings. `optimize undo` takes one back."""
    request.require_initialised("Tuning")
    async with request.services.locks.hold(tuning.LOCK):
        offered = await tuning.recommendations(request)
        named = [each for each in offered if params.id in (None, each.id)]
        if params.id is not None and not named:
            message = f"There is no recommendation {one_line(params.id, 40)}."
            raise MuscleError("NOT_FOUND", message, "See `muscle optimize recommendations`.")
        safe_only = params.id is None if params.safe_only is None else params.safe_only
        chosen = [each for each in named if each.safe or not safe_only]
        done = await tuning.apply(request, chosen)
    return TuningsApplied(tunings=done, left=[each for each in offered if each not in chosen])


class UndoTuningParams(Params):
    id: str | None = option(
        None, "As `optimize history` shows it. By default, the latest.", positional=True
    )


@operation("optimize.undo", effect="record")
async def undo(request: Request, params: UndoTuningParams) -> Tunings:
    """Put a tuned setting back as it was."""
    async with request.services.locks.hold(tuning.LOCK):
        applied = (t for t in await request.memory().read(tunings.latest) if not t.undone_at)
        found = next((t for t in applied if params.id in (None, t.id, t.recommendation)), None)
        if found is None:
            message = "There is no such change to undo." if params.id else "Nothing is tuned."
            raise MuscleError("NOT_FOUND", message, "See `muscle optimize history`.")
        return Tunings(tunings=[await tuning.undo(request, found)])


class TuningHistoryParams(Params):
    limit: int = option(20, "How many to list.", flags="-n", ge=1, le=500)


@operation("optimize.history", effect="read")
async def history(request: Request, params: TuningHistoryParams) -> Tunings:
    """List the recommendations that were applied, newest first."""
    return Tunings(tunings=await request.database.read(tunings.latest, params.limit))
