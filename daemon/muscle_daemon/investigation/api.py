"""Declare the `lifeline` operation, and validate its options."""

from dataclasses import replace
from typing import Any

from pydantic import model_validator

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import resolve
from muscle_daemon.context_packs import packing
from muscle_daemon.domain.text import one_line, shown_path, without_colours
from muscle_daemon.investigation import bisecting
from muscle_daemon.investigation import lifeline as workflow
from muscle_daemon.investigation.report import Intensity, Investigation
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.models import endpoint, routes
from muscle_daemon.models.agent import is_agent
from muscle_daemon.runtime.operation import UsesModel, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import MASK, mask, mask_source
from muscle_daemon.system.settings import ModelSettings
from muscle_daemon.workspace import scope

_STEP_SECONDS = 600
_NOT_BLANK = r"\S"


class LifelineParams(UsesModel):
    prompt: str = option(
        ...,
        "What goes wrong. Include the error message or stack trace.",
        flags="-p",
        metavar="TEXT",
        pattern=_NOT_BLANK,
        max_length=200_000,
    )
    target: str = option(".", "The file or folder to search first.", flags="-t", metavar="PATH")
    model: str | None = option(
        None, "The model's id, for this job only.", flags="-m", metavar="NAME", pattern=_NOT_BLANK
    )
    history: bool = option(False, "Also read git's log, blame and diffs.", negatable=True)
    intensity: Intensity = option(
        "moderate", "How much is gathered, and how long the model may look.", flags="-i"
    )
    bisect_cmd: str | None = option(
        None,
        "Find the first commit at which this shell command fails. It runs in a copy.",
        metavar="COMMAND",
        pattern=_NOT_BLANK,
    )
    good: str | None = option(
        None, "A commit at which that command passes. By default, one is looked for.", metavar="REV"
    )
    bisect_timeout: float | None = option(
        None,
        f"The time for one step, after which its commit is skipped. By default, {_STEP_SECONDS}.",
        metavar="SECONDS",
        gt=0,
        le=86_400,
    )
    pack: str | None = option(None, "Give the model this context pack too.", metavar="ID")
    shadow: bool = option(False, "Run in the background, and print the job's id.")

    @model_validator(mode="after")
    def _compatible(self) -> "LifelineParams":
        for flag, value in (("--good", self.good), ("--bisect-timeout", self.bisect_timeout)):
            if value is not None and self.bisect_cmd is None:
                raise ValueError(f"{flag} goes with --bisect-cmd.")
        return self


@operation("lifeline", effect="act", job=Investigation)
async def lifeline(request: Request, params: LifelineParams) -> Plan:
    """Investigate a bug: gather evidence, and have a model rank the causes.

    The model can read and search the project, and change nothing. Its citations are checked
    against the files. With no model, you get the evidence.
    """
    configuration = request.configuration()
    settings, warnings = configuration.settings, configuration.warnings
    stored = await request.keeps_records(warnings, "--shadow" if params.shadow else None)
    model = _model(request, params.model, settings.model, warnings)
    secrets = request.secrets(model)
    path = resolve(request.caller.cwd, params.target)
    target = (await scope.pin(request.project, request.git, path, None, None)).target
    flag = "--bisect-cmd" if params.bisect_cmd else "--history"
    head = await _head(request, flag) if params.bisect_cmd or params.history else None
    bisect = await _bisect(request, params, head, warnings) if head else None
    pack = "" if params.pack is None else await packing.text_for(request, params.pack, warnings)
    if pack and isinstance(model, endpoint.NoModel):
        warnings.append("--pack was not used, as there is no model to give it to.")
    options = workflow.InvestigationOptions(
        # A pasted log has colours, and one in front of a token would hide it from masking.
        problem=mask_source(without_colours(params.prompt), secrets, code=False).text,
        target=target,
        intensity=params.intensity,
        history=params.history,
        head=head,
        bisect=bisect,
        settings=settings,
        model=model,
        secrets=secrets,
        warnings=warnings,
        pack=pack,
    )

    async def run(job: Job) -> dict[str, Any]:
        return (await workflow.run(request, options, job)).model_dump()

    # The pinned parameters are stored with the job, so they must be masked.
    pinned = params.model_dump(exclude_defaults=True)
    pinned |= {"target": target or ".", "prompt": options.problem[:200_000]}
    if bisect:
        pinned |= {"bisect_cmd": mask(bisect.command, secrets), "good": bisect.good}
    identity = model.identity if isinstance(model, endpoint.Endpoint) else None
    subject = one_line(options.problem, 60)
    return Plan(run, pinned, subject, params.shadow, stored, identity, repeatable=not bisect)


def _model(
    request: Request, name: str | None, settings: ModelSettings, warnings: list[str]
) -> endpoint.Endpoint | endpoint.NoModel:
    if name:
        caller = routes.with_named_provider(request.caller)
        caller = replace(caller, env={**caller.env, "MUSCLE_MODEL": name})
        model = endpoint.resolve(caller, settings)
    else:
        model = routes.resolve(request.caller, settings, "find")
    if name and is_agent(model):
        warnings.append("--model was not used: the agent answers with its own.")
    if isinstance(model, endpoint.NoModel) and (name or model.half_set_up):
        subject = "--model was not used" if name else "No model was used"
        warnings.append(f"{subject}: {model.reason}. {model.hint}")
    return model


async def _head(request: Request, flag: str) -> str:
    where, hint = shown_path(request.project.checkout), f"Leave {flag} out."
    if request.project.git_dir is None:
        message = f"{flag} needs git, and {where} is not in a repository."
        raise MuscleError("NOT_A_REPOSITORY", message, hint)
    if head := await request.git.line("rev-parse", "--quiet", "--verify", "HEAD"):
        return head
    raise MuscleError("BAD_REVISION", f"{flag} needs a commit, and {where} has none yet.", hint)


async def _bisect(
    request: Request, params: LifelineParams, head: str, warnings: list[str]
) -> bisecting.BisectOptions | None:
    if params.bisect_cmd is None:
        return None
    if MASK in params.bisect_cmd:
        message = "The bisect command held a secret, which was not stored, so it cannot run again."
        raise MuscleError("INVALID_PARAMS", message, "Start a new job with the whole command.")
    good = None
    if params.good is not None:
        project, name = request.project, one_line(params.good, 100)
        good = (await scope.pin(project, request.git, project.checkout, "base", params.good)).base
        if good == head:
            message = f"`{name}` already holds all of HEAD, so no commit lies between them."
            raise MuscleError("BAD_REVISION", message, "Name an older commit with --good.")
        if good and good != await scope.commit_named(request.git, params.good):
            warnings.append(f"The bisect starts at {good[:12]}, where HEAD left `{name}`.")
    return bisecting.BisectOptions(params.bisect_cmd, good, params.bisect_timeout or _STEP_SECONDS)
