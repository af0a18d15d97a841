"""Operations that send, list and finish directives, which are messages between roles."""

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import plain
from muscle_daemon.lanes import directives, ownership, records, situation
from muscle_daemon.lanes.api.lanes import Name, Role
from muscle_daemon.lanes.directives import Directive
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request


class SendParams(Params):
    to: Role = option(..., "The role that is to act.", metavar="ROLE", positional=True)
    text: str = option(..., "What it is to do.", positional=True, pattern=r"\S", max_length=2000)
    sender: Role | None = option(
        None, "Your role. By default, that of your Lane.", flags="--from", metavar="ROLE"
    )
    lane: Name | None = option(None, "Only this Lane of that role.", metavar="NAME")


class Sent(Directive):
    warnings: list[str]


@operation("directives.send", effect="record")
async def send(request: Request, params: SendParams) -> Sent:
    """Send a message to a role, or to one Lane.

    A running writer gets it at its next hook, and briefs show it until it is done.
    """
    database, writer = request.memory(), situation.actor_of(request, None).writer
    lanes = await database.read(records.every)
    own = [lane for lane in lanes if lane.is_written_by(writer)]
    sender = params.sender or (own[0].role if own else "user")
    text, name = plain(request.masked(params.text.strip()), 2000), None
    if params.lane:
        addressed = await database.read(records.find, params.to, params.lane)
        if addressed.state == "closed":
            raise ownership.closed(addressed)
        name = addressed.name
    # An agent need not be told what it has just said itself.
    told = [lane.label for lane in own if lane.role == params.to and writer != ownership.USER]
    sent = await database.write(directives.send, params.to, sender, text, request.actor, name, told)
    known = any(lane.role == params.to for lane in lanes)
    warnings = [] if known else [f"The role {params.to} has no Lane yet."]
    return Sent(**dict(sent), warnings=warnings)


class ListDirectivesParams(Params):
    to: Role | None = option(None, "Only those for this role.", metavar="ROLE", positional=True)
    all: bool = option(False, "Also those that are done.")


class Directives(Record):
    directives: list[Directive]


@operation("directives.list", effect="read")
async def list_(request: Request, params: ListDirectivesParams) -> Directives:
    """List directives, oldest first."""
    found = await request.memory().read(directives.listed, params.to, done_too=params.all)
    return Directives(directives=found)


class DoneParams(Params):
    id: str = option(..., "The directive, such as S001.", positional=True)
    outcome: str | None = option(
        None, "What came of it.", flags="-m", metavar="TEXT", max_length=2000
    )


@operation("directives.done", effect="record")
async def done(request: Request, params: DoneParams) -> Directive:
    """Take a directive off its role's briefs."""
    outcome = params.outcome and plain(request.masked(params.outcome), 2000)
    return await request.memory().write(directives.finish, params.id, outcome, request.actor)
