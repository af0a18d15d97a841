"""Declare the operations that install skills, rules and the MCP entry for coding tools."""

import functools
import os
from collections.abc import Sequence
from typing import Literal

import anyio
from pydantic import Field

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_client.wire.project import Project
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.publishing import host_files, publish
from muscle_daemon.publishing.skills import folders, installing, sources, tool_files, tools
from muscle_daemon.publishing.skills.planning import PlannedChange
from muscle_daemon.publishing.skills.tools import TOOLS
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import process

_CHOICES = f"{', '.join(TOOLS)}, or all. Repeatable."


class PlacedParams(Params):
    target: str = option(".", "A path in the project.", metavar="PATH")
    dry_run: bool = option(False, "List the changes, and write nothing.")


class GuardedParams(PlacedParams):
    keep_changed: bool = option(False, "Leave a file that is in the way as it is, and do the rest.")


class SkillsChange(Record):
    file: str
    action: Literal["create", "update", "delete"]


class SkillsChanged(Record):
    project_path: str
    tools: list[str]
    skills: list[str] = Field(description="Those that were installed, added or removed by name.")
    changes: list[SkillsChange]
    applied: bool = Field(description="False with --dry-run.")
    receipt: str | None = Field(description="Its path, if there is one now.")
    next_steps: list[str]
    warnings: list[str]


class InstallSkillsParams(GuardedParams):
    tool: list[str] = option(..., _CHOICES, metavar="TOOL", min_length=1)


@operation("skills.install", effect="act", place="either")
async def install(request: Request, params: InstallSkillsParams) -> SkillsChanged:
    """Give a coding tool muscle's skills, this project's lessons and the MCP server.

    It writes only inside the project, and needs no `init`. Run it again after an upgrade. If a
    file in its way is yours, it writes nothing and exits 4.
    """
    names, project = tools.named(params.tool), _project(request, params.target)
    block, has_lessons = await publish.current_block(request)
    step = installing.install(project.checkout, names, block, has_lessons=has_lessons)
    skills = [skill.name for skill in folders.library()]
    result = await _run(request, project, step, params, skills)
    result.next_steps = [
        f"{TOOLS[name].title}: {advice}"
        for name in names
        if (advice := tool_files.next_step(project.checkout, TOOLS[name]))
    ]
    if not project.has_database():
        result.next_steps.append("Run `muscle init`: memory, lessons and Lanes need it.")
    if not process.find_program("muscle", request.caller.env):
        result.warnings.append("`muscle` is not on PATH, where the tools will look for it.")
    if "codex" in names:
        result.warnings += host_files.unread_by_codex(project.checkout)
    return result


class UninstallSkillsParams(GuardedParams):
    tool: list[str] = option([], f"{_CHOICES} Without it, all.", metavar="TOOL")


@operation("skills.uninstall", effect="act", place="private")
async def uninstall(request: Request, params: UninstallSkillsParams) -> SkillsChanged:
    """Take a tool's skills, rules and MCP entry out, and restore the files as they were.

    What another installed tool needs stays, and so do your edits outside muscle's part of a file.
    If you changed that part, it writes nothing and exits 4.
    """
    step = installing.uninstall(tools.named(params.tool or ["all"]))
    project = _project(request, params.target)
    result = await _run(request, project, step, params, [])
    if not params.dry_run and not result.warnings:
        problem = "still has skills that muscle did not write here. Delete its muscle-* folders."
        result.warnings = [f"{f} {problem}" for f in installing.cloned(project, request.caller)]
    return result


# This is a separate base class so that SOURCE comes before the positional form of --target.
class _Source(Params):
    source: str = option(
        ...,
        "A skill's folder, a folder of skills, or a git URL.",
        positional=True,
        metavar="SOURCE",
        pattern=r"^[^\x00]+$",
    )


class AddSkillParams(PlacedParams, _Source):
    tool: list[str] = option([], f"Only for these: {_CHOICES}", metavar="TOOL")
    skill: list[str] = option([], "Only this skill of the source. Repeatable.", metavar="NAME")
    ref: str | None = option(None, "A branch or tag of the repository.", pattern=r"^[^\x00]+$")


@operation("skills.add", effect="act", place="private")
async def add(request: Request, params: AddSkillParams) -> SkillsChanged:
    """Check anyone's skills against the Agent Skills format, and install them.

    They go to every installed tool, or with none, to Claude Code and Codex. Nothing in them is run
    here, but your agent will follow them: read them first. Add a source again to update it.
    """
    names, project = tools.named(params.tool), _project(request, params.target)
    source = await sources.fetch(
        params.source,
        params.ref,
        params.skill,
        cwd=request.caller.cwd,
        git=request.git,
        temporary=request.services.address.scratch,
    )
    skills = [skill.name for skill in source.skills]
    result = await _run(request, project, installing.add(source, names), params, skills)
    result.warnings += [
        f"{skill.name} {' and '.join(powers)}. Read it before an agent uses it."
        for skill in source.skills
        if (powers := folders.capabilities_of(skill))
    ]
    return result


class _Name(Params):
    name: str = option(..., "As `skills list` shows it.", positional=True)


class RemoveParams(GuardedParams, _Name):
    pass


@operation("skills.remove", effect="act", place="private")
async def remove(request: Request, params: RemoveParams) -> SkillsChanged:
    """Take a skill that you added out of every tool."""
    project = _project(request, params.target)
    return await _run(request, project, installing.remove(params.name), params, [params.name])


def _project(request: Request, target: str) -> Project:
    project = installing.located(request, target)
    if project.checkout == os.path.realpath(request.caller.env.get("HOME") or "/"):
        message = "This project's root is your home folder, whose settings apply to all projects."
        hint = "Name a project with --target, or run `git init` in it."
        raise MuscleError("PROJECT_IS_HOME", message, hint, EXIT_REFUSED)
    return project


async def _run(
    request: Request,
    project: Project,
    step: installing.Step,
    params: PlacedParams,
    skills: Sequence[str],
) -> SkillsChanged:
    keep = params.keep_changed if isinstance(params, GuardedParams) else None
    run = functools.partial(installing.run, dry_run=params.dry_run, keep_changed=keep)
    done = await anyio.to_thread.run_sync(run, project, request.caller, step)
    return SkillsChanged(
        project_path=shown_path(project.checkout),
        tools=done.tools,
        skills=list(skills),
        changes=[_described(change) for change in done.plan.changes],
        applied=not params.dry_run,
        receipt=done.place and shown_path(done.place),
        next_steps=[],
        warnings=[f"{name} stays: {why}." for name, why in done.plan.obstacles.items()],
    )


def _described(change: PlannedChange) -> SkillsChange:
    if change.old is None:
        return SkillsChange(file=change.name, action="create")
    return SkillsChange(file=change.name, action="delete" if change.new is None else "update")
