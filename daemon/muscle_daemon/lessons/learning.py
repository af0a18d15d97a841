"""Carry out `learn` and `rules export`, and build their results."""

import os
from dataclasses import replace

from pydantic import Field

from muscle_client.wire.errors import MuscleError, write_error
from muscle_client.wire.files import read_or_empty, write_atomically
from muscle_daemon.domain.finding import Finding, identify
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.record import Record
from muscle_daemon.jobs.job import Job
from muscle_daemon.lessons import rule_files, stage, teaching
from muscle_daemon.memory.rules import RuleView, viewed
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import reading_context
from muscle_daemon.store import audit
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import fixes


class Learned(Record):
    commits: int
    fixes: int = Field(description="Commits that say they fix something.")
    added: int = Field(description="How many of `rules` are new.")
    rules: list[RuleView]
    siblings: list[Finding] = Field(description="Where the same mistakes are in the tree today.")
    files: list[str]
    warnings: list[str]


class RulesExported(Record):
    files: list[str]
    leads: int = Field(description="How many of them still give leads, which fail no gate.")


async def run(
    request: Request, job: Job, shas: list[str], settings: Settings, *, chosen: bool
) -> Learned:
    """Learn from commits, then search the tree. A commit `chosen` by the user counts as a fix."""
    commits = await (fixes.describe_commits if chosen else fixes.fixes_among)(request.git, shas)

    def progress(done: int) -> None:
        job.progress("history", done, len(commits))

    progress(0)
    mined = await teaching.mine_commits(request, commits, settings, progress, small=not chosen)
    job.progress("sweep")
    tree = await teaching.present_tree(request, settings)
    admission, found = await teaching.admit(request, mined, tree, settings, must_survive=not chosen)
    active = [each for rule in found if not rule.archived_by for each in rule_files.runnables(rule)]
    triggers = stage.LoadedTriggers(active, checkout=request.project.checkout)
    context = replace(reading_context(request), progress=job.progress)
    swept = await stage.review(triggers, tree.sources, context)
    done = await publish.refresh(request, settings, host_files=not job.background)
    gaps = (tree.failed + swept.failed)[:5]
    return Learned(
        commits=len(shas),
        fixes=len(commits),
        added=len(admission.added),
        rules=await request.database.read(viewed, found),
        siblings=identify(swept.findings),
        files=done.written,
        warnings=done.warnings + [f"{gap.file} was not swept: {gap.reason}" for gap in gaps],
    )


async def export(request: Request, rules: list[Rule]) -> RulesExported:
    """Write each rule's trigger to a file in `.muscle/rules/`."""
    checkout, names, events = request.project.checkout, [], []
    folder = os.path.join(checkout, rule_files.FOLDER)
    if os.path.realpath(folder) != folder:
        message = f"{rule_files.FOLDER} is behind a link."
        raise MuscleError("WRITE_FAILED", message, "Make it a plain folder.")
    for rule in rules:
        name = f"{rule_files.FOLDER}/{rule.kind}.yml"
        path, text = os.path.join(checkout, name), rule_files.dump(rule)
        try:
            os.makedirs(folder, exist_ok=True)
            if read_or_empty(path) != text:
                write_atomically(path, text.encode())
        except OSError as error:
            raise write_error(error, folder) from error
        names.append(name)
        events.append(audit.event("rule_exported", rule.id, name, "user"))
    await request.memory().write(audit.record, events)
    return RulesExported(files=names, leads=sum(not rule.gating for rule in rules))
