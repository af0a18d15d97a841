"""Checks learned from fixes: make them, share them, and measure them."""

import os
from dataclasses import replace
from typing import Any

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError, write_error
from muscle_client.wire.files import read_or_empty, write_atomically
from muscle_daemon.domain.finding import Finding, identify
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.record import Record
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.lessons import replay, rule_files, stage, teaching
from muscle_daemon.memory import rules
from muscle_daemon.memory.rules import RuleView, viewed
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import reading_context
from muscle_daemon.store import audit, state
from muscle_daemon.workspace import fixes
from muscle_daemon.workspace.scope import pin

_SINCE = "Only commits after this date (2026-01-31), age (90d) or revision."


class LearnParams(Params):
    commit: str | None = option(
        None, "Learn from this commit, whatever its message says.", metavar="REV"
    )
    since: str | None = option(None, _SINCE, metavar="WHEN")
    shadow: bool = option(False, "Run in the background, and print the job's id.")


class Learned(Record):
    commits: int
    fixes: int = Field(description="Commits that say they fix something.")
    added: int = Field(description="How many of `rules` are new.")
    rules: list[RuleView]
    siblings: list[Finding] = Field(description="Where the same mistakes are in the tree today.")
    files: list[str]
    warnings: list[str]


@operation("learn", effect="record", job=Learned)
async def learn(request: Request, params: LearnParams) -> Plan:
    """Turn past fixes into checks, and look for the same mistakes in the tree.

    With no option, it reads the fixes among the last 2,000 commits. It needs no model.
    """
    database, settings = request.memory(), request.configuration().settings
    if not await database.read(state.is_enabled):
        raise MuscleError(
            "PROJECT_DISABLED", "muscle is disabled here.", "Run `muscle enable`.", EXIT_REFUSED
        )
    if params.commit is not None and params.since is not None:
        raise MuscleError(
            "INVALID_PARAMS", "--commit and --since cannot be used together.", "Choose one."
        )
    shas = await _history(
        request, params.since, None if params.since else fixes.RECENT, params.commit
    )
    one = params.commit is not None

    async def run(job: Job) -> dict[str, Any]:
        commits = await (fixes.described if one else fixes.fixes_among)(request.git, shas)
        job.progress("history", 0, len(commits))
        mined = await teaching.mine_commits(
            request,
            commits,
            settings,
            lambda done: job.progress("history", done, len(commits)),
            small=not one,
        )
        job.progress("sweep")
        tree = await teaching.present_tree(request, settings)
        admission, found = await teaching.admit(
            request, mined, tree, settings, must_survive=not one
        )
        checks = stage.LoadedTriggers(
            [each for rule in found if not rule.archived_by for each in rule_files.runnables(rule)],
            checkout=request.project.checkout,
        )
        context = replace(reading_context(request), progress=job.progress)
        swept = await stage.review(checks, tree.sources, context)
        done = await publish.refresh(request, settings, host_files=not job.background)
        return Learned(
            commits=len(shas),
            fixes=len(commits),
            added=len(admission.added),
            rules=await database.read(viewed, found),
            siblings=identify(swept.findings),
            files=done.written,
            warnings=done.warnings
            + [
                f"{gap.file} was not swept: {gap.reason}"
                for gap in (tree.failed + swept.failed)[:5]
            ],
        ).model_dump()

    pinned = params.model_dump(exclude_defaults=True) | ({"commit": shas[0]} if one else {})
    return Plan(run, pinned, shas[0][:8] if one else f"{len(shas):,} commits", params.shadow)


class ExportRulesParams(Params):
    id: str | None = option(
        None, "Rules' ids, with commas between. By default, all checks in use.", positional=True
    )


class RulesExported(Record):
    files: list[str]
    leads: int = Field(description="How many of them still give leads, which fail no gate.")


@operation("rules.export", effect="record")
async def export(request: Request, params: ExportRulesParams) -> RulesExported:
    """Write learned checks to .muscle/rules/ as ast-grep rules, for you to commit.

    Teammates and CI then run them with no database and no key.
    """

    def choose(connection: Connection) -> list[Rule]:
        if params.id is None:
            return [rule for rule in rules.with_checks(connection) if rule.status == "active"]
        return [rules.find(connection, rule_id.strip()) for rule_id in params.id.split(",")]

    chosen, checkout = await request.memory().read(choose), request.project.checkout
    if prose := [rule.id for rule in chosen if not rule.check]:
        raise MuscleError(
            "NOT_A_CHECK",
            f"Rule {prose[0]} is in words, and cannot run.",
            "Only `muscle learn` makes checks.",
        )
    names, folder = (
        [f"{rule_files.FOLDER}/{rule.kind}.yml" for rule in chosen],
        os.path.join(checkout, rule_files.FOLDER),
    )
    if os.path.realpath(folder) != folder:
        raise MuscleError(
            "WRITE_FAILED", f"{rule_files.FOLDER} is behind a link.", "Make it a plain folder."
        )
    try:
        for rule, name in zip(chosen, names, strict=True):
            os.makedirs(folder, exist_ok=True)
            if read_or_empty(path := os.path.join(checkout, name)) != (
                text := rule_files.dump(rule)
            ):
                write_atomically(path, text.encode())
    except OSError as error:
        raise write_error(error, folder) from error
    events = [
        audit.event("rule_exported", rule.id, name, "user")
        for rule, name in zip(chosen, names, strict=True)
    ]
    await request.memory().write(audit.record, events)
    return RulesExported(files=names, leads=sum(not rule.gating for rule in chosen))


class ReplayParams(Params):
    target: str = option(".", "A path in the repository.", flags="-t", metavar="PATH")
    since: str | None = option(None, _SINCE, metavar="WHEN")
    limit: int | None = option(None, "Only the latest so many commits.", flags="-n", ge=1, le=10**8)


@operation("long-eval.replay", effect="record", job=replay.Replay)
async def replay_(request: Request, params: ReplayParams) -> Plan:
    """Measure learned checks on a repository's own history.

    It learns from each fix in turn, and counts the later fixes that had been flagged and the hits
    that nobody ever touched. The project's memory is not used, and not changed.
    """
    request.require_inside(params.target)
    shas, settings = (
        await _history(request, params.since, params.limit),
        request.configuration().settings,
    )

    async def run(job: Job) -> dict[str, Any]:
        return (
            await replay.run(
                request, shas, settings, lambda done, total: job.progress("history", done, total)
            )
        ).model_dump()

    return Plan(run, params.model_dump(exclude={"target"}), f"{len(shas):,} commits")


async def _history(
    request: Request, since: str | None, limit: int | None, commit: str | None = None
) -> list[str]:
    project = request.project
    if project.git_dir is None:
        raise MuscleError(
            "NOT_A_REPOSITORY",
            "This needs a git history, and there is none here.",
            "Run it in a repository.",
        )
    if commit is None:
        return await fixes.span(request.git, since, limit)
    return [(await pin(project, request.git, project.checkout, "commit", commit)).commit or ""]
