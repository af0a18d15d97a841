"""The `review` operation, with its parameters and the checks on them."""

import functools
from typing import Any, Literal

from pydantic import model_validator

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_client.wire.project import resolve
from muscle_daemon.analyzers.running import unknown_rules
from muscle_daemon.context_packs import packing
from muscle_daemon.domain.finding import Level
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.fixes import fixing
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.models import agent, allowance, budget, endpoint, routes
from muscle_daemon.models.budget import Cap
from muscle_daemon.models.routes import Role, Routes
from muscle_daemon.review import pipeline
from muscle_daemon.review.options import ReviewOptions
from muscle_daemon.review.report import ReviewReport
from muscle_daemon.runtime.operation import (
    RunsProjectCode,
    UsesModel,
    checked_language,
    operation,
    option,
)
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.depth import Depth
from muscle_daemon.system.settings import Execution, Intensity, Settings
from muscle_daemon.workspace.scope import Kind, Scope, pin

_MAX_FIXES = 5
_DIFFS: tuple[Kind, ...] = ("changed", "staged", "base", "commit")

Workflow = Literal["review-smart", "review-comprehensive", "review-fix-verify", "pressure-review"]
_WORKFLOWS = {
    "review-smart": ("intensity", "moderate"),
    "review-comprehensive": ("intensity", "intensive", "exhaustive"),
    "review-fix-verify": ("mode", "auto-fix", "hybrid"),
    "pressure-review": ("mode", "pressure"),
}
"""Maps each workflow to the option that it sets, that option's value, and other valid values."""


class ReviewParams(RunsProjectCode, UsesModel):
    target: str = option(".", "The file or folder to review.", flags="-t", metavar="PATH")
    changed: bool = option(False, "Only what differs from HEAD, untracked files included.")
    staged: bool = option(False, "Only what is staged, as it is in the index.")
    base: str | None = option(
        None, "Only what differs from where HEAD left this branch.", metavar="REF"
    )
    commit: str | None = option(None, "Only what this commit changed.", metavar="REV")
    language: str | None = option(None, "Only files in this language.", flags="-l", metavar="NAME")
    mode: Literal["review", "auto-fix", "plan", "hybrid", "pressure"] = option(
        "review",
        "auto-fix applies the fixes that pass the project's checks; plan writes a handoff in "
        "Markdown; hybrid tries the small, exact fixes and plans the rest; pressure attacks "
        "failure modes and assumptions, in code or in a design document.",
        flags="-m",
    )
    max_fixes: int | None = option(
        None, f"How many fixes to try.  [default: {_MAX_FIXES}]", flags="-n", ge=0, le=200
    )
    execution: Execution | None = option(
        None,
        "Where fixes are tried. From a worktree, they wait for `muscle fixes apply`. "
        "By default, review.execution (local).",
    )
    linters: bool | None = option(
        None,
        "Whether the project's own linters run too. By default, review.linters (yes).",
        negatable=True,
    )
    intensity: Intensity | None = option(
        None,
        "minimal is one model request for each bundle of code. moderate adds lookups, a second "
        "pass, and a second opinion on each finding. intensive makes 3 passes, and exhaustive 5. "
        "By default, review.intensity (minimal); under pressure, at least moderate.",
        flags="-i",
    )
    focus: str | None = option(
        None,
        "What pressure attacks, with commas between: design, failure, race, auth, data, rollback, "
        "reliability, or your own words.",
        flags="-F",
        metavar="TEXT",
        max_length=1000,
    )
    challenge: str | None = option(
        None,
        "An assumption for pressure to break, or `fragility` for what a later edit would.",
        metavar="TEXT",
        max_length=1000,
    )
    intent: str | None = option(
        None,
        "What the change is for. The model is also told the commit messages, the branch's name "
        "and the Lane's objective.",
        metavar="TEXT",
        max_length=4000,
    )
    pack: str | None = option(None, "Give the model this context pack too.", metavar="ID")
    fetch_sources: bool = option(
        False, "Show the model what the code imports from node_modules. Nothing is downloaded."
    )
    source_package: list[str] = option([], "The same, for this package alone.", metavar="NAME")
    show_refuted: bool = option(False, "Also list what a second opinion rejected, and why.")
    estimate: bool = option(False, "Show the requests, tokens and cost, and call no model.")
    budget: str | int | None = option(
        None,
        "Stop as incomplete at this many tokens (200k) or dollars (0.50usd). "
        "The riskiest files go first.",
        metavar="AMOUNT",
    )
    severity: Level | None = option(
        None, "The least severe findings to report. By default, review.severity (low).", flags="-s"
    )
    fail_on: Level | None = option(None, "Exit 1 if a finding is this severe, or worse.")
    failsafe: bool = option(False, "On a critical finding, try no fixes and exit 1.")
    workflow: Workflow | None = option(
        None, "Short for, in this order: -i moderate, -i intensive, -m auto-fix and -m pressure."
    )
    new_only: bool = option(
        False, "Report, and gate on, only findings that are new or have come back."
    )
    require_model: bool = option(False, "Exit 3 if no model is set up.")
    no_db: bool = option(False, "Store nothing: no findings, job, usage or cached results.")
    shadow: bool = option(False, "Run in the background, and print the job's id.")
    automatic: bool = option(
        False,
        "For hooks: run no project code, write no tracked file, leave findings new, and use the "
        "model only if hooks.auto_review is on, within model.daily_tokens. With --base, leave out "
        "what merges brought.",
    )

    @model_validator(mode="before")
    @classmethod
    def _expand_workflow(cls, given: Any) -> Any:
        name = given.get("workflow") if isinstance(given, dict) else None
        if not isinstance(name, str) or name not in _WORKFLOWS:
            return given
        key, value, *others = _WORKFLOWS[name]
        if given.get(key) not in (None, "review", value, *others):
            raise ValueError(f"--workflow {name} cannot go with --{key} {given[key]}.")
        return given if given.get(key) in others else given | {key: value}

    @model_validator(mode="after")
    def _compatible(self) -> "ReviewParams":
        if len(self.diffs) > 1:
            raise ValueError(f"--{self.diffs[0]} and --{self.diffs[1]} cannot be used together.")
        if self.no_db and self.shadow:
            message = "--shadow leaves its result in the database, so it cannot go with --no-db."
            raise ValueError(message)
        if self.automatic and (self.fixes or self.linters or self.no_db):
            raise ValueError("--automatic cannot go with fixing, --linters or --no-db.")
        if self.fixes and self.no_db:
            message = "A fix is recorded so that it can be undone, so it cannot go with --no-db."
            raise ValueError(message)
        for name in ("max_fixes", "execution"):
            if getattr(self, name) is not None and not self.fixes:
                raise ValueError(f"--{name.replace('_', '-')} goes with --mode auto-fix or hybrid.")
        for name in ("focus", "challenge"):
            if getattr(self, name) is not None and self.mode != "pressure":
                raise ValueError(f"--{name} goes with --mode pressure.")
            if getattr(self, name) is not None and not getattr(self, name).strip(", "):
                raise ValueError(f"--{name} is empty.")
        gated = self.fail_on or self.failsafe
        if self.estimate and (self.shadow or gated or self.automatic or self.fixes):
            raise ValueError(
                "--estimate reviews nothing, so it cannot go with --fail-on, --failsafe, --shadow, "
                "--automatic or fixing."
            )
        return self

    @property
    def fixes(self) -> bool:
        return self.mode in ("auto-fix", "hybrid")

    @property
    def diffs(self) -> list[Kind]:
        return [kind for kind in _DIFFS if getattr(self, kind) not in (None, False)]


@operation("review", effect="act", job=ReviewReport)
async def review(request: Request, params: ReviewParams) -> Plan:
    """Review code for bugs, security holes and committed secrets.

    The bundled analyzers always run. If a model is set up, it reads the code too. After
    `muscle init`, so do the linters that the project has chosen.
    """
    options = await options_for(request, params)
    scope, model, settings = options.scope, options.model, options.settings

    async def run(job: Job) -> dict[str, Any]:
        work = pipeline.estimate if params.estimate else pipeline.run
        return (await work(request, options, job)).model_dump()

    pinned = params.pinned() | {"target": scope.target or "."}
    if scope.commit:
        pinned["commit"] = scope.commit
    identity = model.identity if isinstance(model, endpoint.Endpoint) else None
    version = functools.partial(pipeline.version, request, scope, settings, options.language)
    return Plan(
        run,
        pinned,
        _subject(scope),
        params.shadow,
        options.store,
        None if params.estimate else identity,
        mergeable=params.shadow and not params.fixes,
        version=version,
        repeatable=not params.fixes,
    )


async def options_for(
    request: Request, params: ReviewParams, scope: Scope | None = None
) -> ReviewOptions:
    """Check a review's params. A `scope` stands in for the one that they name."""
    services = request.services
    settings, warnings = _settings(request, params)
    if params.fixes:
        need: str | None = f"--mode {params.mode}"
    elif params.shadow:
        need = "--shadow"
    else:
        need = "--automatic" if params.automatic and not services.private else None
    store = not (params.no_db or params.estimate) and await request.keeps_records(warnings, need)
    if params.fixes:
        params.settings(request)
    if params.linters:
        request.require_initialised("--linters")
    available = routes.plan(request.caller, settings.model)
    refusal = await _automatic_refusal(request, settings, store) if params.automatic else None
    model = refusal or available.first("find")
    warnings += _ineffective_options(params, model, services.private)
    depth, cap = _depth(request, params, settings), None
    if isinstance(model, endpoint.Endpoint):
        warnings += available.warnings
        cap = _cap(params, depth, available, settings)
    elif params.estimate:
        message = f"There is nothing to estimate, as {model.reason}."
        raise MuscleError("NO_MODEL", message, model.hint, EXIT_INCOMPLETE)
    elif params.budget is not None:
        budget.parse_cap(str(params.budget))
    pack = "" if params.pack is None else await packing.text_for(request, params.pack, warnings)
    target, diff = resolve(request.caller.cwd, params.target), next(iter(params.diffs), None)
    revision = params.base or params.commit
    scope = scope or await pin(
        request.project, request.git, target, diff, revision, without_merges=params.automatic
    )
    gate = params.fail_on or settings.review.fail_on
    most = _MAX_FIXES if params.max_fixes is None else params.max_fixes
    execution = params.execution or settings.review.execution
    fixes = None
    if params.fixes:
        fixes = fixing.FixOptions(settings, execution, most, easy_only=params.mode == "hybrid")
    return ReviewOptions(
        scope=scope,
        settings=settings,
        model=model,
        severity=params.severity or settings.review.severity,
        fail_on=None if params.estimate else gate or ("critical" if params.failsafe else None),
        failsafe=params.failsafe,
        language=checked_language(params.language),
        require_model=params.require_model or depth.pressure,
        new_only=params.new_only,
        store=store,
        warnings=warnings,
        mode=params.mode,
        automatic=params.automatic,
        linters_required=bool(params.linters),
        linters=not (services.private or params.automatic)
        and (settings.review.linters if params.linters is None else params.linters),
        fixes=fixes,
        depth=depth,
        budget=cap,
        background=pack,
        intent=params.intent or "",
        show_refuted=params.show_refuted,
        packages=params.source_package if params.source_package or params.fetch_sources else None,
    )


def _settings(request: Request, params: ReviewParams) -> tuple[Settings, list[str]]:
    """Load settings and warnings, ignoring untrusted commands that a review would not run."""
    configuration = request.configuration(trust_project=params.trust_project)
    unused = ("checks.",) if request.services.private else ("checks.test", "checks.compile")
    held_back = [key for key in configuration.untrusted if not key.startswith(unused)]
    settings = configuration.settings
    warnings = configuration._replace(untrusted=held_back).warnings
    return settings, warnings + unknown_rules(settings.review.disabled_rules)


async def _automatic_refusal(
    request: Request, settings: Settings, store: bool
) -> endpoint.NoModel | None:
    """Return the reason why an automatic review may not use a model, or None if it may."""
    database, daily = request.database, settings.model.daily_tokens
    if not (settings.hooks.auto_review and store):
        return endpoint.NoModel("automatic reviews may not use one", "See `muscle settings hooks`.")
    if agent.is_agent(routes.resolve(request.caller, settings.model, "find")):
        return endpoint.NoModel("no agent is there to answer an automatic review", "")
    if await database.read(allowance.spent_today) >= daily:
        return endpoint.NoModel(allowance.Allowance(database, daily).refusal, "")
    return None


def _ineffective_options(
    params: ReviewParams, model: endpoint.Endpoint | endpoint.NoModel, private: bool
) -> list[str]:
    """Return a warning for each option that was given but can have no effect on this review."""
    warnings = []
    if params.estimate:
        warnings += [
            f"--{name.replace('_', '-')} does not change the estimate: the model reads as much."
            for name in ("new_only", "severity", "show_refuted", "linters")
            if getattr(params, name)
        ]
    elif params.new_only and private:
        warning = "Without `muscle init` there is no earlier review, so every finding is new."
        warnings.append(warning)
    if isinstance(model, endpoint.NoModel):
        if model.half_set_up:
            warnings.append(f"No model was used: {model.reason}. {model.hint}")
        given = {
            "intent": params.intent is not None,
            "pack": params.pack is not None,
            "budget": params.budget is not None,
            "fetch-sources": params.fetch_sources,
            "source-package": bool(params.source_package),
            "intensity": params.intensity not in (None, "minimal"),
        }
        warnings += [f"--{name} has no effect, as {model.reason}." for name in given if given[name]]
    return warnings


def _depth(request: Request, params: ReviewParams, settings: Settings) -> Depth:
    usual, pressure = settings.review.intensity, params.mode == "pressure"
    intensity = params.intensity or ("moderate" if pressure and usual == "minimal" else usual)
    if params.show_refuted and intensity == "minimal":
        message = "At --intensity minimal nothing is refuted, so there is nothing to show."
        raise MuscleError("INVALID_PARAMS", message, "Add `--intensity moderate`.")
    focus = (one_line(request.masked(part), 200) for part in (params.focus or "").split(","))
    challenge = one_line(request.masked(params.challenge or ""), 1000) or None
    return Depth(intensity, pressure, tuple(dict.fromkeys(filter(None, focus))), challenge)


def _cap(params: ReviewParams, depth: Depth, available: Routes, settings: Settings) -> Cap | None:
    if params.budget is None:
        return None
    is_used: dict[Role, bool] = {"find": True, "refute": depth.refutes, "fix": params.fixes}
    models = (model for role in is_used if is_used[role] for model in available.chains[role])
    return budget.checked_cap(str(params.budget), models, settings.model)


def _subject(scope: Scope) -> str:
    revision = (scope.commit or scope.base or "")[:8] if scope.kind in ("base", "commit") else ""
    flag = f"--{scope.kind}" if scope.is_diff else ""
    return f"{shown_path(scope.target) or '.'} {flag} {revision}".strip()
