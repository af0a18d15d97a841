"""Declare the operations that publish the host files, and that list skills and agents."""

from typing import Literal

import anyio
from pydantic import Field

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.publishing import host_files, listing, publish, specialists
from muscle_daemon.publishing.listing import Skills, SpecialistView
from muscle_daemon.publishing.skills import folders, installing, receipts
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request


class OptimizeParams(Params):
    target: str = option(".", "A path in the project.", metavar="PATH")
    dry_run: bool = option(False, "Show the changes, and write nothing.")
    only: Literal["CLAUDE.md", "AGENTS.md"] | None = option(
        None, "Put the block in this file alone, creating it if need be."
    )
    skip_agents: bool = option(False, "Leave AGENTS.md alone.", flags="--no-agents")
    agents: bool = option(False, "Put the block in AGENTS.md too, creating it if need be.")
    yes: bool = option(
        False, "Write even if publishing is switched off in settings.", flags="-y --force"
    )


class PublishedDiff(Record):
    file: str
    diff: str


class Optimized(Record):
    changes: list[PublishedDiff]
    applied: bool = Field(description="False with --dry-run.")
    refusals: list[str]
    warnings: list[str]
    exit_code: int


@operation("optimize-host-docs", effect="record")
async def optimize(request: Request, params: OptimizeParams) -> Optimized:
    """Bring CLAUDE.md, AGENTS.md, other tools' rules, skills and agents up to date with memory.

    Nothing outside muscle's markers changes. A file whose markers are unclear is left alone, and
    the command exits 4.
    """
    request.memory()
    settings = request.configuration().settings
    request.require_inside(params.target)
    if not (settings.publish.enabled or params.yes or params.dry_run):
        message = "Publishing is switched off by the setting publish.enabled."
        hint = "Add --yes to publish this once."
        raise MuscleError("PUBLISHING_OFF", message, hint, EXIT_REFUSED)
    if params.agents and (params.skip_agents or params.only):
        message = "--agents cannot go with --skip-agents or --only."
        raise MuscleError("INVALID_PARAMS", message, "Choose one.")
    usual = publish.host_targets(request, settings)
    names: list[str] = [params.only] if params.only else usual
    if params.agents:
        names = [*names, host_files.AGENTS]
    wanted = [name for name in names if not (params.skip_agents and name == host_files.AGENTS)]
    done = await publish.to_hosts(
        request, settings, names=wanted, dry_run=params.dry_run, tools=not params.only
    )
    return Optimized(
        changes=[PublishedDiff(file=edit.name, diff=edit.diff()) for edit in done.edits],
        applied=not params.dry_run,
        refusals=done.refusals,
        warnings=done.notices,
        exit_code=EXIT_REFUSED if done.refusals else 0,
    )


class Agents(Record):
    agents: list[SpecialistView]


class SkillsParams(Params):
    target: str = option(".", "A path in the project.", metavar="PATH")


class Named(Params):
    name: str = option(..., "Its name, or the id of its rule.", positional=True)


@operation(
    "skills.list", effect="read", retired={"path": "Run it in that project, or use --target."}
)
async def skills_list(request: Request, params: SkillsParams) -> Skills:
    """List the skills, and what is installed for which tool.

    Besides muscle's library and those that you add, a mistake earns one the third time it is made.
    """
    project = installing.located(request, params.target)
    receipt, faults = await anyio.to_thread.run_sync(installing.survey, project, request.caller)
    made = [] if request.services.private else await request.memory().read(listing.active, "skill")
    return listing.all_skills(made, receipt, faults)


@operation("skills.show", effect="read")
async def skills_show(request: Request, params: Named) -> SpecialistView:
    """Show one skill."""
    receipt = receipts.load(receipts.place(request.project, request.caller))
    for skill in [*folders.library(), *(added.skill for added in receipt.added.values())]:
        if skill.name == params.name:
            return listing.folder_view(skill, receipt)
    return listing.view(await request.memory().read(specialists.find, "skill", params.name))


@operation("agents.list", effect="read", retired={"path": "Run it in that project."})
async def agents_list(request: Request, params: Params) -> Agents:
    """List the agents. A mistake that takes tracing earns one the fifth time."""
    return Agents(agents=await request.memory().read(listing.active, "agent"))


@operation("agents.show", effect="read")
async def agents_show(request: Request, params: Named) -> SpecialistView:
    """Show one agent."""
    return listing.view(await request.memory().read(specialists.find, "agent", params.name))
