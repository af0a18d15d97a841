"""Declare the operations that install skills, rules and the MCP entry for coding tools."""

import functools
import os
from collections.abc import Sequence

import anyio

from muscle_client.wire.errors import EXIT_INCOMPLETE, EXIT_REFUSED, MuscleError
from muscle_client.wire.project import Project
from muscle_daemon.domain.text import shown_path
from muscle_daemon.publishing import host_files, publish
from muscle_daemon.publishing.skills import (
    adding,
    budget,
    cautions,
    collection,
    folders,
    installing,
    receipts,
    results,
    sources,
    tool_files,
    tools,
)
from muscle_daemon.publishing.skills.planning import PlannedChange
from muscle_daemon.publishing.skills.results import SkillsAdded, SkillsChange, SkillsChanged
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
    result.warnings += await anyio.to_thread.run_sync(_carried_over, request, project, names)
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


# In a class of its own, this field cannot hide the type `list` from other annotations.
class _Listing(Params):
    list: bool = option(False, "Show the groups and skills with their sizes, and write nothing.")


class AddSkillParams(_Listing, PlacedParams, _Source):
    tool: list[str] = option([], f"Only for these: {_CHOICES}", metavar="TOOL")
    skill: list[str] = option(
        [], "Only this skill of the source, by name or folder. Repeatable.", metavar="NAME"
    )
    ref: str | None = option(None, "A branch or tag of the repository.", pattern=r"^[^\x00]+$")
    group: list[str] = option(
        [], "Only this group, besides any --skill. Repeatable.", metavar="NAME"
    )
    exclude: list[str] = option([], "Not this skill or group. Repeatable.", metavar="NAME")
    rename: str | None = option(
        None,
        "Install the one chosen skill under this name, in lower case with hyphens.",
        metavar="NAME",
        pattern=f"^{folders.NAME_PATTERN}$",
        max_length=folders.LONGEST_NAME,
    )


@operation("skills.add", effect="act", place="private")
async def add(request: Request, params: AddSkillParams) -> SkillsAdded:
    """Install anyone's skills, or with --list, see what a collection holds.

    They go to every installed tool, or with none, to Claude Code and Codex. Harmless faults are
    mended in the copies. A skill that cannot be added is named, and the rest go in with exit 3.
    Nothing in them is run here, but your agent will follow them: read them first. Add a source
    again to update it.
    """
    names, project = tools.named(params.tool), _project(request, params.target)
    place = {"cwd": request.caller.cwd, "temporary": request.services.address.scratch}
    async with sources.opened(params.source, params.ref, git=request.git, **place) as source:
        selection = await anyio.to_thread.run_sync(_select, request, project, source, params, names)
    if selection.skipped and not selection.accepted and not params.list:
        raise adding.nothing_added_error(selection.skipped)
    fetched = adding.fetched(source, selection)
    step, skills = installing.add(fetched, names), [skill.name for skill in fetched.skills]
    planned = params.model_copy(update={"dry_run": params.dry_run or params.list})
    result = results.of_selection(await _run(request, project, step, planned, skills), selection)
    heads = {c.name: c.page.head for c in selection.accepted if c.page}
    result.budgets = await anyio.to_thread.run_sync(
        budget.measure, project.checkout, request.caller, heads, result.tools
    )
    if params.list:
        result.listed, result.changes = True, []
    else:
        result.warnings += cautions.about(fetched.skills, {*skills, *selection.earlier.added})
        result.exit_code = EXIT_INCOMPLETE if selection.skipped else 0
    result.warnings += budget.warnings(result.budgets)
    return result


class _Name(Params):
    name: str | None = option(
        None, "As `skills list` shows it, or several with commas.", positional=True
    )


class RemoveParams(GuardedParams, _Name):
    group: list[str] = option([], "The skills of this group. Repeatable.", metavar="NAME")
    source: str | None = option(
        None,
        "The skills from this folder or URL. With --group, only those in the group.",
        metavar="SOURCE",
        pattern=r"^[^\x00]+$",
    )


@operation("skills.remove", effect="act", place="private")
async def remove(request: Request, params: RemoveParams) -> SkillsChanged:
    """Take skills that you added out of every tool, by name, group or source."""
    project = _project(request, params.target)
    names = collection.words([params.name] if params.name else [])
    if params.group or params.source:
        receipt = receipts.load(receipts.place(project, request.caller))
        origins = sources.origins(params.source, request.caller.cwd) if params.source else []
        names += installing.added_from(receipt, origins, collection.words(params.group))
    if not (names := list(dict.fromkeys(names))):
        hint = "Give its NAME, or --group or --source."
        raise MuscleError("INVALID_PARAMS", "No skill is chosen.", hint)
    return await _run(request, project, installing.remove(*names), params, names)


def _select(
    request: Request,
    project: Project,
    source: sources.OpenSource,
    params: AddSkillParams,
    names: Sequence[str],
) -> adding.Selection:
    choice = collection.Choice(*map(collection.words, (params.skill, params.group, params.exclude)))
    selection = adding.select(
        project, request.caller, source, choice, rename=params.rename, listing=params.list
    )
    return adding.without_obstructed(project, request.caller, source, selection, names)


def _carried_over(request: Request, project: Project, names: Sequence[str]) -> list[str]:
    """Warn if the added skills that these tools get along with the library pass their budgets."""
    added = receipts.load(receipts.place(project, request.caller)).added
    warnings = []
    for tool in names:
        skills = [s.skill for s in added.values() if s.everywhere or tool in s.tools]
        if heads := {s.name: folders.parts_of(s.files[folders.PAGE].data)[0] for s in skills}:
            warnings += budget.warnings(
                budget.measure(project.checkout, request.caller, heads, [tool])
            )
    return warnings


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
