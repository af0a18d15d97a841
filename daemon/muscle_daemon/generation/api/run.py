"""Declare `run`, which generates code until its checks pass, and `history` of its sessions."""

from typing import Any

from pydantic import RootModel, model_validator

from muscle_client.wire.errors import EXIT_INCOMPLETE, EXIT_REFUSED, MuscleError
from muscle_daemon.context_packs import packing
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.generation import briefing, checkpoints, limits, loop, report, sessions, webhook
from muscle_daemon.generation.options import EvalMode, RunOptions, output_root, repository_of
from muscle_daemon.generation.records import RunSession
from muscle_daemon.jobs import rows
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.models import endpoint, routes
from muscle_daemon.runtime.operation import (
    Params,
    RunsProjectCode,
    UsesModel,
    checked_language,
    operation,
    option,
)
from muscle_daemon.runtime.request import Request, from_checkout
from muscle_daemon.store import state

SHARING = "Remedies stay in this project. `muscle kb export` and `muscle kb import` move them."

_LONGEST_TASK = 100_000
_RETIRED = {
    "interactive": "A run never asks. Ctrl-C stops it, and `muscle resume ID` goes on.",
    "template": "There are no templates. Put starting files in --output, and the model sees them.",
    "git_repo": "--git commits in the repository that holds --output.",
    "kb_path": SHARING,
}


class RunParams(RunsProjectCode, UsesModel):
    task: str = option(
        ..., "What to build or change.", flags="-t", pattern=r"\S", max_length=_LONGEST_TASK
    )
    language: str | None = option(None, "The language to write in.", flags="-l", metavar="NAME")
    output: str = option(
        ".", "The only folder that is written to.", flags="-o", metavar="PATH", pattern=r"\S"
    )
    max_iterations: int = option(20, "The most replies to try.", flags="-n", ge=1, le=1000)
    timeout: str | int = option("60m", "The time limit, as in 90s, 60m or 2h.", metavar="TIME")
    budget: str | int = option(
        "unlimited", "`unlimited`, `auto` or a count such as 200k.", metavar="TOKENS"
    )
    eval_mode: EvalMode = option(
        "all",
        "`all` compiles, lints and tests in turn, `sequential` stops at the first that fails,"
        " and `parallel` does them at once.",
    )
    allow_warnings: bool = option(False, "Succeed even if a check that passes has warnings.")
    pack: str | None = option(None, "Give the model this context pack too.", metavar="ID")
    kb: bool = option(True, "Use and learn remedies.", negatable=True)
    git: bool = option(False, "On success, commit the session's files.", negatable=True)
    git_push: bool = option(False, "With --git, then push the branch. It is never forced.")
    webhook_url: str | None = option(
        None,
        f"Post a summary here at the end. By default, {webhook.VARIABLE}.",
        metavar="URL",
        secret=True,
    )
    estimate_cost: bool = option(False, "Only estimate the tokens. No request is made.")
    no_interactive: bool = option(False, "Always so: a run asks no questions.")
    no_template: bool = option(False, "Always so: only the model writes files.")
    shadow: bool = option(False, "Run in the background, and print the job's id.")

    @model_validator(mode="after")
    def _compatible(self) -> "RunParams":
        if self.estimate_cost and self.shadow:
            raise ValueError("--estimate-cost answers at once, so it cannot go with --shadow.")
        if self.git_push and not self.git:
            raise ValueError("--git-push goes with --git.")
        return self

    def pinned(self) -> dict[str, Any]:
        """Return the parameters to store with the job, without the webhook URL, a secret."""
        return {key: value for key, value in super().pinned().items() if key != "webhook_url"}


class Ran(RootModel[report.RunReport | limits.RunEstimate], defer_build=True):
    """`run` returns the session's report, or an estimate if only that was asked for."""


@operation("run", effect="act", job=Ran, retired=_RETIRED)
async def run(request: Request, params: RunParams) -> Plan:
    """Have the model write code, and repair it until its compiler, linters and tests pass.

    The code that it writes is run on this machine, with your rights. The exit code is 1 if it gave
    up with checks failing, and 3 if the model failed or nothing could be checked.
    """
    options, stored = await _options(request, params), not request.services.private
    url = webhook.address(params.webhook_url, request.caller.env)

    async def estimate(job: Job) -> dict[str, Any]:
        guess = await briefing.estimate(request, options)
        return guess.model_dump() | {"warnings": options.warnings}

    if params.estimate_cost:
        return Plan(estimate, {}, "estimate", stored=False)
    if params.shadow:
        request.require_initialised("--shadow")
        if not await request.database.read(state.is_enabled):
            message = "muscle is disabled here, so it runs nothing in the background."
            raise MuscleError("PROJECT_DISABLED", message, "Run `muscle enable`.", EXIT_REFUSED)
    model = routes.resolve(request.caller, options.settings.model, "fix")
    if isinstance(model, endpoint.NoModel):
        message = f"`run` needs a model, but {model.reason}."
        raise MuscleError("NO_MODEL", message, model.hint, EXIT_INCOMPLETE)
    if not stored:
        warning = "Without `muscle init`, a session is not kept and cannot be resumed."
        options.warnings.append(warning)

    async def work(job: Job) -> dict[str, Any]:
        result = await loop.run(request, job, options, model)
        if url and (problem := await webhook.post(url, result, request.caller.env)):
            result.warnings.append(f"The webhook was not delivered: {problem}.")
        return result.model_dump()

    return Plan(
        work,
        params.pinned() | {"task": options.task, "output": from_checkout(request, options.root)},
        one_line(options.task, 60),
        params.shadow,
        stored,
        model.identity,
        succeeded=lambda result: result["exit_code"] == 0,
    )


async def _options(request: Request, params: RunParams) -> RunOptions:
    root = output_root(request, params.output)
    configuration = request.configuration(trust_project=params.trust_project)
    # The project's commands, which need trust, run only if the output is the project.
    runs_project_commands = root == request.project.checkout and not params.estimate_cost
    warnings = list(configuration.warnings)
    if (task := request.masked(params.task)) != params.task:
        warnings.append("The task holds what looks like a secret. The model is not shown that.")
    if params.git and not await repository_of(request, root):
        raise MuscleError(
            "NOT_TRACKED",
            "--git cannot commit the output: it is ignored, or in no git repository.",
            "Drop --git, or choose another --output.",
        )
    pack = None if params.pack is None else await packing.load(request, params.pack)
    if pack:
        await packing.stale_files(request, pack, warnings)
    return RunOptions(
        task=plain(task.replace("\r\n", "\n").strip(), 2 * _LONGEST_TASK),
        language=checked_language(params.language),
        root=root,
        settings=params.settings(request) if runs_project_commands else configuration.settings,
        max_iterations=params.max_iterations,
        timeout=limits.seconds_in(str(params.timeout)),
        budget=limits.budget_in(str(params.budget)),
        eval_mode=params.eval_mode,
        allow_warnings=params.allow_warnings,
        use_remedies=params.kb,
        commit=params.git,
        warnings=warnings,
        pack=pack,
        push=params.git_push,
    )


class RunHistoryParams(Params):
    session_id: str | None = option(
        None, "Show this session, with its iterations.", metavar="ID", positional=True
    )
    limit: int = option(20, "How many sessions to list.", flags="-n", ge=1, le=10_000)


class Sessions(Record):
    sessions: list[report.RunOverview]


class RunHistory(RootModel[Sessions | report.RunReport], defer_build=True):
    """`history` returns the list of sessions, or the one session that was asked for."""


@operation("history", effect="read")
async def history(request: Request, params: RunHistoryParams) -> RunHistory:
    """List the sessions of `muscle run`, newest first, or show one."""
    services = request.services
    before = services.runner.active()  # A job may also end while the database is being read.

    def corrected(session: RunSession) -> RunSession:
        """Mark a session without a live job as interrupted. A full disk can lose its end."""
        active = {job.id for job in (*before, *services.runner.active())}
        if session.status == "running" and session.id not in active:
            session.status, session.reason = "interrupted", checkpoints.INTERRUPTED
        return session

    if params.session_id is None:
        found = await services.database.read(sessions.latest, params.limit)
        return RunHistory(Sessions(sessions=[report.summary(corrected(each)) for each in found]))
    wanted = one_line(params.session_id, 40)
    if (record := await checkpoints.load(services, wanted)) is None:
        message = f"There is no session {wanted}."
        raise MuscleError("SESSION_NOT_FOUND", message, "`muscle history` lists them.")
    job = await services.database.read(rows.load, wanted)
    shown = report.build(corrected(record.session), record.iterations, on_record=bool(job))
    return RunHistory(shown.model_copy(update={"exit_code": 0}))
