"""Declare the operations that list and resolve escalations: work that muscle gave up on."""

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.memory import escalations
from muscle_daemon.memory.escalations import Escalation
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request


class ListEscalationsParams(Params):
    all: bool = option(False, "Also those that are resolved.")
    limit: int = option(50, "How many to list.", flags="-n", ge=1, le=10_000)


class Escalations(Record):
    escalations: list[Escalation]


@operation("escalation.list", effect="read")
async def list_(request: Request, params: ListEscalationsParams) -> Escalations:
    """List findings whose fixes keep failing, and `run` sessions that gave up."""
    found = await request.memory().read(escalations.latest, params.limit, resolved_too=params.all)
    return Escalations(escalations=found)


class ResolveParams(Params):
    id: str = option(..., "The escalation, as the list shows it.", positional=True)
    note: str = option("Resolved.", "What came of it.", flags="-m", max_length=2000)


@operation("escalation.resolve", effect="record")
async def resolve(request: Request, params: ResolveParams) -> Escalation:
    """Take an escalation off the list."""
    note = one_line(request.masked(params.note), 2000)
    return await request.memory().write(escalations.resolve, params.id, note)
