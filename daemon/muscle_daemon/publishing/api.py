"""What is written for coding agents to read."""

import difflib
from typing import Literal

import anyio
from pydantic import Field

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.publishing import host_files, publish, specialists
from muscle_daemon.publishing.host_files import HostFileEdit
from muscle_daemon.publishing.skills import folders, installing, receipts
from muscle_daemon.publishing.skills.receipts import InstallReceipt, Skill
from muscle_daemon.publishing.skills.tools import TOOLS
from muscle_daemon.publishing.specialists import Kind, Specialist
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
        raise MuscleError(
            "PUBLISHING_OFF", message, "Add --yes to publish this once.", EXIT_REFUSED
        )
    if params.agents and (params.skip_agents or params.only):
        message = "--agents cannot go with --skip-agents or --only."
        raise MuscleError("INVALID_PARAMS", message, "Choose one.")
    usual = publish.host_targets(request, settings)
    names = [params.only] if params.only else usual + [host_files.AGENTS] * params.agents
    wanted = [name for name in names if not (params.skip_agents and name == host_files.AGENTS)]
    done = await publish.to_hosts(
        request, settings, names=wanted, dry_run=params.dry_run, tools=not params.only
    )
    return Optimized(
        changes=[PublishedDiff(file=edit.name, diff=_diff(edit)) for edit in done.edits],
        applied=not params.dry_run,
        refusals=done.refusals,
        warnings=done.notices,
        exit_code=EXIT_REFUSED if done.refusals else 0,
    )


def _diff(edit: HostFileEdit) -> str:
    old, new = (
        (data or b"").decode(errors="replace").splitlines() for data in (edit.old, edit.new)
    )
    return "\n".join(difflib.unified_diff(old, new, edit.name, edit.name, n=0, lineterm=""))


class SpecialistView(Specialist):
    files: list[str] = Field(description="Where each host looks for it.")


class LibrarySkill(Record):
    name: str
    description: str


class AddedSkill(LibrarySkill):
    origin: str
    commit: str | None
    tools: list[str]


class InstalledTool(Record):
    tool: str
    skills_folder: str
    files: list[str] = Field(description="Its rules and settings.")


class Skills(Record):
    skills: list[SpecialistView] = Field(description="Those made from this project's mistakes.")
    library: list[LibrarySkill] = Field(default=[])
    added: list[AddedSkill] = Field(default=[])
    installed: list[InstalledTool] = Field(default=[])
    changed: list[str] = Field(default=[], description="Installed files that were edited since.")
    missing: list[str] = Field(default=[])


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
    receipt, faults = await anyio.to_thread.run_sync(
        installing.survey, installing.located(request, params.target), request.caller
    )
    return Skills(
        skills=[] if request.services.private else await _listed(request, "skill"),
        library=[LibrarySkill(name=s.name, description=s.description) for s in folders.library()],
        added=[
            AddedSkill(
                name=name,
                description=added.skill.description,
                **added.model_dump(include={"origin", "commit", "tools"}),
            )
            for name, added in sorted(receipt.added.items())
        ],
        installed=[
            InstalledTool(
                tool=name,
                skills_folder=TOOLS[name].skills,
                files=[
                    file
                    for file in installing.files_of(receipt, name)
                    if receipt.files[file].kind != "file"
                ],
            )
            for name in receipt.tools
        ],
        changed=[name for name, fault in faults.items() if fault == "changed"],
        missing=[name for name, fault in faults.items() if fault == "missing"],
    )


@operation("skills.show", effect="read")
async def skills_show(request: Request, params: Named) -> SpecialistView:
    """Show one skill."""
    receipt = receipts.load(receipts.place(request.project, request.caller))
    for skill in [*folders.library(), *(added.skill for added in receipt.added.values())]:
        if skill.name == params.name:
            return _view_of_folder(skill, receipt)
    return _view(await request.memory().read(specialists.find, "skill", params.name))


@operation("agents.list", effect="read", retired={"path": "Run it in that project."})
async def agents_list(request: Request, params: Params) -> Agents:
    """List the agents. A mistake that takes tracing earns one the fifth time."""
    return Agents(agents=await _listed(request, "agent"))


@operation("agents.show", effect="read")
async def agents_show(request: Request, params: Named) -> SpecialistView:
    """Show one agent."""
    return _view(await request.memory().read(specialists.find, "agent", params.name))


async def _listed(request: Request, kind: Kind) -> list[SpecialistView]:
    found = await request.memory().read(specialists.listed, kind)
    return [_view(specialist) for specialist in found if specialist.status == "active"]


def _view_of_folder(skill: Skill, receipt: InstallReceipt) -> SpecialistView:
    return SpecialistView(
        name=skill.name,
        kind="skill",
        rule_id="",
        status="active",
        description=skill.description,
        body=folders.parts_of(skill.files[folders.PAGE].data)[1].strip() + "\n",
        files=[name for name in receipt.files if name.endswith(f"/{skill.name}/{folders.PAGE}")],
    )


def _view(specialist: Specialist) -> SpecialistView:
    return SpecialistView(**dict(specialist), files=list(host_files.files_of(specialist)))
