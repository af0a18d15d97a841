"""Declare the operation that reviews a pull request."""

from dataclasses import replace
from typing import Any

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.finding import Level
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.pulls import locating, posting
from muscle_daemon.pulls.posting import PullReport, Target
from muscle_daemon.pulls.rest import RefusedError
from muscle_daemon.review.api import ReviewParams, options_for
from muscle_daemon.runtime.operation import UsesModel, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.settings import Intensity

_INTENT_LENGTH = 4000


class PullReviewParams(UsesModel):
    number: int | None = option(
        None,
        "By default, the one that CI runs for, or that comes from this branch.",
        ge=1,
        le=10**9,
    )
    dry_run: bool = option(False, "Show what would be posted, and post nothing.")
    fail_on: Level | None = option(None, "Exit 1 if a finding is this severe, or worse.")
    severity: Level | None = option(None, "The least severe findings to report.", flags="-s")
    intensity: Intensity | None = option(None, "As for `muscle review`.", flags="-i")
    budget: str | int | None = option(None, "As for `muscle review`.", metavar="AMOUNT")
    require_model: bool = option(False, "Exit 3 if no model is set up.")


@operation("pr.review", effect="act", job=PullReport)
async def review(request: Request, params: PullReviewParams) -> Plan:
    """Review a pull request on GitHub or a merge request on GitLab, and post the result.

    It keeps one summary up to date, comments once on each finding, and resolves what was fixed.
    None of the project's code is run.
    """
    target = await _target(request, params)
    pull, scope = target.pull, await posting.scope_of(request, target)
    given = params.model_dump(exclude={"number", "dry_run"})
    intent = f"{pull.title}\n{pull.description}".strip()[:_INTENT_LENGTH]
    options = await options_for(request, ReviewParams(**given, linters=False), scope)
    options = replace(options, intent=intent)

    async def run(job: Job) -> dict[str, Any]:
        return (
            await posting.run(request, job, options, target, dry_run=params.dry_run)
        ).model_dump()

    pinned = params.model_dump(exclude_defaults=True) | {"number": pull.number}
    model = options.model.identity if isinstance(options.model, Endpoint) else None
    subject = f"request {pull.number} at {pull.head[:8]}"
    return Plan(run, pinned, subject, False, options.store, model, repeatable=True)


async def _target(request: Request, params: PullReviewParams) -> Target:
    service, env = await locating.service_of(request), request.caller.env
    is_in_ci = "GITHUB_ACTIONS" in env or "GITLAB_CI" in env
    if not service.token and not params.dry_run and not is_in_ci:
        message = "There is no token with which to post a review."
        raise MuscleError("NO_TOKEN", message, f"{service.token_hint} --dry-run needs none.")
    async with locating.opened(request, service) as forge:
        number = params.number or await locating.number_of(request, forge)
        try:
            return Target(service, await forge.pull_request(number), is_readable=True)
        except RefusedError:
            described = None if service.token else locating.described_by_ci(env)
            if not described or described.number != number:
                raise
            return Target(service, described, is_readable=False)
