"""Declare the operations that learn triggers from fixes, export them and measure them."""

import functools
from typing import Any

from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_INCOMPLETE, EXIT_REFUSED, MuscleError
from muscle_daemon.domain.memory import COPY, Rule
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.lessons import learning, replay
from muscle_daemon.lessons.learning import Learned, Material, RulesExported
from muscle_daemon.memory import rules
from muscle_daemon.models import budget, routes
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.runtime.operation import Params, UsesModel, operation, option, parse_time
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import state
from muscle_daemon.workspace import fixes
from muscle_daemon.workspace.scope import pin

_RECENT_FIXES = 30
_SINCE = "Only commits after this date (2026-01-31), age (90d) or revision."


class LearnParams(UsesModel):
    commit: str | None = option(
        None, "Learn from this commit, whatever its message says.", metavar="REV"
    )
    since: str | None = option(None, _SINCE, metavar="WHEN")
    guidelines: bool = option(False, "Learn from CLAUDE.md and AGENTS.md, and not from history.")
    pr: int | None = option(
        None,
        "Learn from the review comments on this pull request that led to a change.",
        ge=1,
        le=10**9,
    )
    merged_since: str | None = option(
        None, "The same, for the requests merged after this date or age.", metavar="WHEN"
    )
    limit: int | None = option(
        None,
        f"Have a model read only the newest so many fixes: {_RECENT_FIXES}, or all with --since.",
        flags="-n",
        ge=1,
        le=10**6,
    )
    estimate: bool = option(False, "Show what the model would be asked, and ask nothing.")
    budget: str | int | None = option(
        None, "Stop at so many tokens (200k) or dollars (0.50usd).", metavar="AMOUNT"
    )
    shadow: bool = option(False, "Run in the background, and print the job's id.")


@operation("learn", effect="record", job=Learned)
async def learn(request: Request, params: LearnParams) -> Plan:
    """Turn past fixes into lessons, and look for the same mistakes in the tree.

    With no option, it reads the fixes among the last 2,000 commits. A model writes the lessons and
    judges their matches. Without one, patterns are mined from the edits, and give only leads.
    """
    database, settings = request.memory(), request.configuration().settings
    if not await database.read(state.is_enabled):
        message = "muscle is disabled here."
        raise MuscleError("PROJECT_DISABLED", message, "Run `muscle enable`.", EXIT_REFUSED)
    if params.commit is not None and params.since is not None:
        message = "--commit and --since cannot be used together."
        raise MuscleError("INVALID_PARAMS", message, "Choose one.")
    if params.pr and params.merged_since is not None:
        message = "--pr and --merged-since cannot be used together."
        raise MuscleError("INVALID_PARAMS", message, "Choose one.")
    merged = (
        None if params.merged_since is None else parse_time(params.merged_since, "--merged-since")
    )
    reads_reviews = bool(params.pr) or merged is not None
    if reads_reviews and params.commit is not None:
        message = "--commit cannot go with --pr or --merged-since."
        raise MuscleError("INVALID_PARAMS", message, "Choose one.")
    limit, one = None if params.since else fixes.RECENT, params.commit is not None
    reads_history = one or params.since or not (params.guidelines or reads_reviews)
    if params.limit and (one or not reads_history):
        message = "--limit counts the fixes in a history, so it would do nothing here."
        raise MuscleError("INVALID_PARAMS", message, "Leave it out.")
    shas = await _history(request, params.since, limit, params.commit) if reads_history else []
    available = routes.plan(request.caller, settings.model)
    model, cap = available.first("find"), None
    needs_a_model = (
        params.guidelines
        or reads_reviews
        or params.estimate
        or params.limit
        or params.budget is not None
    )
    if not isinstance(model, Endpoint) and (
        needs_a_model or params.provider not in (None, "none", "auto")
    ):
        raise MuscleError(
            "NO_MODEL", f"This needs a model, but {model.reason}.", model.hint, EXIT_INCOMPLETE
        )
    if params.budget is not None:
        cap = budget.checked_cap(
            str(params.budget),
            available.chains["find"] + available.chains["refute"],
            settings.model,
        )
    most_fixes = params.limit or (None if params.since else _RECENT_FIXES)

    async def run(job: Job) -> dict[str, Any]:
        material = Material(most_fixes, params.guidelines)
        if reads_reviews and (read := request.services.callbacks.read_reviews):
            job.progress("comments")
            material = material._replace(
                reviewed=await read(request, settings, params.pr, merged or 0)
            )
        async with request.model_session(model, settings.model, job, cap) as session:
            if session and params.estimate:
                result = await learning.estimate(
                    request, job, shas, settings, session, material, chosen=one
                )
            else:
                result = await learning.run(
                    request, job, shas, settings, chosen=one, session=session, material=material
                )
        return result.model_dump()

    pinned = params.model_dump(exclude_defaults=True) | ({"commit": shas[0]} if one else {})
    subject = shas[0][:8] if one else f"{len(shas):,} commits" if reads_history else "guidelines"
    subject = "review comments" if reads_reviews else subject
    identity = model.identity if isinstance(model, Endpoint) and not params.estimate else None
    return Plan(run, pinned, subject, params.shadow, model=identity, repeatable=True)


class ExportRulesParams(Params):
    id: str | None = option(
        None, "Rules' ids, with commas between. By default, all checks in use.", positional=True
    )


@operation("rules.export", effect="record")
async def export(request: Request, params: ExportRulesParams) -> RulesExported:
    """Write learned checks to .muscle/rules/ as ast-grep rules, for you to commit.

    Teammates and CI then run them with no database and no key.
    """

    def choose(connection: Connection) -> list[Rule]:
        if params.id is None:
            active = (rule for rule in rules.with_checks(connection) if rule.status == "active")
            return [rule for rule in active if rule.check and rule.check.edit != COPY]
        return [rules.find(connection, rule_id.strip()) for rule_id in params.id.split(",")]

    chosen = await request.memory().read(choose)
    if prose := [rule.id for rule in chosen if not rule.check]:
        message = f"Rule {prose[0]} is in words, and cannot run."
        raise MuscleError("NOT_A_CHECK", message, "Only `muscle learn` makes checks.")
    return await learning.export(request, chosen)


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
    shas = await _history(request, params.since, params.limit)
    settings = request.configuration().settings

    async def run(job: Job) -> dict[str, Any]:
        progress = functools.partial(job.progress, "history")
        return (await replay.run(request, shas, settings, progress)).model_dump()

    return Plan(run, params.model_dump(exclude={"target"}), f"{len(shas):,} commits")


async def _history(
    request: Request, since: str | None, limit: int | None, commit: str | None = None
) -> list[str]:
    project = request.project
    if project.git_dir is None:
        message = "This needs a git history, and there is none here."
        raise MuscleError("NOT_A_REPOSITORY", message, "Run it in a repository.")
    if commit is None:
        return await fixes.commits_in_range(request.git, since, limit)
    return [(await pin(project, request.git, project.checkout, "commit", commit)).commit or ""]
