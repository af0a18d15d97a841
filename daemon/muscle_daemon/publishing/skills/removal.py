"""Remove everything that was installed or published in a checkout, for `muscle uninstall`."""

import os
import re

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.files import read_or_empty
from muscle_client.wire.project import Project, locate
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.host_files import START_MARKER
from muscle_daemon.domain.text import shown_path
from muscle_daemon.publishing import host_files, specialists
from muscle_daemon.publishing.skills import applying, installing, receipts
from muscle_daemon.publishing.skills.receipts import InstallReceipt
from muscle_daemon.publishing.skills.tools import TOOLS
from muscle_daemon.publishing.specialists import Specialist
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import state
from muscle_daemon.store.engine import explained, make_engine


def has_receipt(project: Project, caller: Caller) -> bool:
    return os.path.exists(receipts.place(project, caller) or "")


async def everywhere(request: Request) -> tuple[list[str], list[str]]:
    """Remove muscle's files from this checkout and from other worktrees that share its memory."""
    project, caller = request.project, request.caller
    removed, warnings = await anyio.to_thread.run_sync(withdraw, project, caller)
    if not project.git_dir:
        return removed, warnings
    listed = await request.git.attempt("worktree", "list", "--porcelain")
    for path in re.findall(r"(?m)^worktree (.*)", os.fsdecode(listed.stdout)):
        other = locate(path) if os.path.lexists(os.path.join(path, ".git")) else project
        if other.state == project.state and other.checkout != project.checkout:
            done, notes = await anyio.to_thread.run_sync(withdraw, other, caller)
            removed += [f"{each} in {shown_path(path)}" for each in done]
            warnings += [f"In {shown_path(path)}: {note}" for note in notes]
    return removed, warnings


def withdraw(project: Project, caller: Caller) -> tuple[list[str], list[str]]:
    """Remove muscle's files but those the user edited, and return what was removed and warnings."""
    checkout, receipt = project.checkout, receipts.load(receipts.place(project, caller))
    published, made = _own_publications(project)
    plan = host_files.PublishPlan()
    for specialist in made:
        retired = specialist.model_copy(update={"status": "archived"})
        host_files.plan_specialist(plan, checkout, retired)
    if published:  # The receipt lacks what an older version, or another worktree, published.
        host_files.plan_removal(plan, checkout, receipt.files)
    edits = list(host_files.apply(plan))
    if receipt == InstallReceipt():
        applying.prune(checkout, {f for e in edits for f in applying.folders_above(e.name)})

    step = installing.uninstall(list(TOOLS), published_too=True)
    done = installing.run(project, caller, step, dry_run=False, keep_changed=True)
    changed = {edit.name for edit in edits} | {change.name for change in done.plan.changes}
    removed = [f"the skills for {TOOLS[name].title}" for name in done.tools]
    removed += [f"the lessons in {name}" for name in host_files.NAMES if name in changed]
    removed += [edit.name for edit in edits if edit.name not in host_files.NAMES]
    warnings = [f"{name} stays: {why}." for name, why in done.plan.obstacles.items()]
    warnings += [
        f"{name} keeps its published lessons. To drop them, delete the marked block."
        for name in host_files.NAMES
        if START_MARKER in read_or_empty(os.path.join(checkout, name))
    ]
    return removed, plan.refusals + warnings


def _own_publications(project: Project) -> tuple[bool, list[Specialist]]:
    """Return whether this database ever published, and its skills and agents, not a teammate's."""
    if not project.has_database():
        return False, []
    try:
        engine = make_engine(project.database, "observe")
        with explained(project.database), engine.connect() as connection:
            return state.published(connection) is not None, specialists.listed(connection)
    except MuscleError:
        return False, []  # A damaged database must not stand in the way of removing it.
