"""Declare the `long-eval` operations: benchmarks, mutation tests, deep reviews and reports.

The modules that do the work are imported on first use, to keep an idle daemon small.
"""

import os
import time
from dataclasses import replace
from typing import Any, Literal

import anyio
from pydantic import Field, model_validator

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_client.wire.project import resolve
from muscle_daemon.benchmarks import strategies
from muscle_daemon.benchmarks.deep import DeepReview
from muscle_daemon.benchmarks.results import Benchmark, Kind, Mutation
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path, timestamp
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.models import routes
from muscle_daemon.models.endpoint import Endpoint, NoModel
from muscle_daemon.review import api
from muscle_daemon.runtime import index
from muscle_daemon.runtime.operation import (
    Confirmable,
    Params,
    RunsProjectCode,
    UsesModel,
    operation,
    option,
)
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.settings import Intensity
from muscle_daemon.workspace.scope import pin

SuiteName = Literal[
    "all", "core-review", "neutral-baseline", "related-project", "unrelated-project", "model-pack"
]

_SHADOW = "Run in the background, and print the job's id."


class BenchmarkParams(UsesModel):
    suite: SuiteName | None = option(None, "The bundled cases to run.  [default: all]")
    baseline: strategies.Name | None = option(
        None, "The strategy to beat. By default, the one that the candidate builds on."
    )
    candidate: strategies.Name | None = option(
        None, "The strategy on trial. By default, learned, and then the model if one is set up."
    )
    history: bool = option(
        True, "Whether strategies learn from each case's past fixes.", negatable=True
    )
    enforce_gates: bool = option(False, "Exit 1 if the gate fails.", negatable=True)
    recall_tolerance: float = option(
        0, "The points of recall that a candidate may lose if it takes fewer tokens.", ge=0, le=100
    )
    aacr: str | None = option(
        None, "Run this AACR-Bench JSON file, in place of a suite.", metavar="PATH", pattern=r"\S"
    )
    clones: str | None = option(
        None, "With --aacr: the folder that holds its repositories.", metavar="PATH", pattern=r"\S"
    )
    limit: int | None = option(None, "Only the first so many cases.", flags="-n", ge=1, le=10**6)
    shadow: bool = option(False, _SHADOW)

    @model_validator(mode="after")
    def _compatible(self) -> "BenchmarkParams":
        if (self.aacr is None) != (self.clones is None):
            raise ValueError("--aacr and --clones go together.")
        if self.aacr and self.suite:
            raise ValueError("--aacr and --suite cannot be used together.")
        return self


@operation("long-eval.benchmark", effect="act", job=Benchmark)
async def run_benchmark(request: Request, params: BenchmarkParams) -> Plan:
    """Compare review strategies on recall, false positives, tokens and time.

    The gate refuses a candidate that regresses on one of them without an offsetting gain. Reviews
    run in throwaway projects, so this project's memory is not used and not changed.
    """
    from muscle_daemon.benchmarks import aacr, benchmark, documents, sandbox, saving, suites

    configuration, cwd = request.configuration(), request.caller.cwd
    settings, warnings = configuration.settings, list(configuration.warnings)
    stored = await request.keeps_records(warnings, "--shadow" if params.shadow else None)
    model, name = routes.resolve(request.caller, settings.model, "find"), params.suite or "all"
    has_model, usual = isinstance(model, Endpoint), settings.review.intensity
    pairs = strategies.pairs(params.baseline, params.candidate, name, usual, has_model=has_model)
    need_model = [each.name for pair in pairs for each in pair if each.intensity]
    if isinstance(model, NoModel) and need_model:
        message = f"The `{need_model[-1]}` strategy needs a model, but {model.reason}."
        raise MuscleError("NO_MODEL", message, model.hint, EXIT_INCOMPLETE)
    if isinstance(model, NoModel) and model.half_set_up:
        warnings.append(f"No model was used: {model.reason}. {model.hint}")
    if not params.history and any({a.name, b.name} == {"static", "learned"} for a, b in pairs):
        warnings.append("With --no-history, `learned` is the same as `static`.")
        if params.enforce_gates and len(pairs) == 1:
            message = f"{warnings[-1]} A gate between them could not fail."
            raise MuscleError("INVALID_PARAMS", message, "Leave out --no-history.")
    paths = {
        key: resolve(cwd, path) for key in ("aacr", "clones") if (path := getattr(params, key))
    }
    if paths and not os.path.isdir(paths["clones"]):
        message = f"{shown_path(paths['clones'])} is not a folder."
        raise MuscleError("TARGET_NOT_FOUND", message, "Check --clones.")
    suite = await anyio.to_thread.run_sync(
        lambda: aacr.load(paths["aacr"], warnings) if paths else suites.load(name)
    )
    if params.limit and params.limit < len(suite.cases):
        part = f"{suite.name} (first {params.limit} of {len(suite.cases)})"
        suite = suite._replace(name=part, cases=suite.cases[: params.limit])
    options = benchmark.BenchmarkOptions(
        suite,
        pairs,
        model if need_model and isinstance(model, Endpoint) else None,
        paths.get("clones", ""),
        params.history,
        params.recall_tolerance,
        params.enforce_gates,
        warnings,
    )

    async def run(job: Job) -> dict[str, Any]:
        owner = sandbox.SandboxOwner(request, job, settings, _perform)
        result = await benchmark.run(owner, options)
        await saving.save(request, job, result, documents.of_benchmark(result))
        return result.model_dump()

    pinned = params.model_dump(exclude_defaults=True) | paths
    identity = options.model.identity if options.model else None
    return Plan(run, pinned, suite.name, params.shadow, stored, identity)


async def _perform(request: Request, job: Job, params: dict[str, Any]) -> dict[str, Any]:
    """Run an operation with the handler that serves users, to measure what they get."""
    declared = index.declared(job.kind)
    result = await declared.handler(request, declared.params(**params))
    return await result.run(job) if isinstance(result, Plan) else result.model_dump()


class MutateParams(RunsProjectCode):
    target: str = option(".", "The file or folder to plant faults in.", flags="-t", metavar="PATH")
    test_command: str | None = option(
        None,
        "A shell command, run at the copy's root. By default, the tests that `check` runs.",
        metavar="COMMAND",
        pattern=r"^[^\x00]*[^\s\x00][^\x00]*$",
    )
    limit: int = option(12, "How many faults to try.", flags="-n", ge=1, le=1000)
    timeout: float = option(300, "Seconds that one run of the tests may take.", gt=0, le=86_400)
    shadow: bool = option(False, _SHADOW)


@operation("long-eval.mutate", effect="act", job=Mutation)
async def mutate(request: Request, params: MutateParams) -> Plan:
    """Plant small faults in a copy of the project, and report those that its tests miss.

    It first checks that the tests pass, and that they run the copy. Your files are not changed.
    """
    from muscle_daemon.benchmarks import documents, mutation, saving

    settings, warnings = params.settings(request), list[str]()
    stored = await request.keeps_records(warnings, "--shadow" if params.shadow else None)
    path = resolve(request.caller.cwd, params.target)
    target = (await pin(request.project, request.git, path, None, None)).target
    command = params.test_command or settings.checks.test
    chosen = {"test": command, "timeout_seconds": params.timeout}
    settings = settings.model_copy(update={"checks": settings.checks.model_copy(update=chosen)})

    async def run(job: Job) -> dict[str, Any]:
        result = await mutation.run(request, job, settings, target, params.limit)
        result.warnings += warnings
        if result.status != "empty":
            await saving.save(request, job, result, documents.of_mutation(result))
        return result.model_dump()

    pinned = params.pinned() | {"target": target or "."}
    if params.test_command:
        pinned["test_command"] = request.masked(params.test_command)
    return Plan(run, pinned, shown_path(target) or ".", params.shadow, stored)


class DeepParams(RunsProjectCode, UsesModel):
    target: str = option(".", "The file or folder to review.", flags="-t", metavar="PATH")
    intensity: Intensity = option("intensive", "How hard the model looks.", flags="-i")
    budget: str | int | None = option(
        None,
        "Stop as incomplete at this many tokens (200k) or dollars (0.50usd).",
        metavar="TOKENS",
    )
    shadow: bool = option(False, _SHADOW)


@operation("long-eval.run", effect="act", job=DeepReview)
async def deep_review(request: Request, params: DeepParams) -> Plan:
    """Review in depth, and save the result as a report."""
    from muscle_daemon.benchmarks import documents, saving

    settings = request.configuration(trust_project=params.trust_project).settings
    model, given = routes.resolve(request.caller, settings.model, "find"), params.model_dump()
    shallow = isinstance(model, NoModel)
    if shallow and "intensity" not in params.model_fields_set:
        del given["intensity"]
    plan = await api.review(request, api.ReviewParams(**given))

    async def run(job: Job) -> dict[str, Any]:
        result = DeepReview.model_validate(await plan.run(job))
        if shallow:
            result.warnings.append("Without a model, this is no deeper than `muscle review`.")
        if result.status != "empty":
            await saving.save(request, job, result, documents.of_review(result))
        return result.model_dump()

    return replace(plan, run=run, params=params.pinned() | {"target": plan.params["target"]})


class ReportsParams(Params):
    limit: int = option(7, "How many to list.", flags="-n", ge=1, le=1000)


class ListedReport(Record):
    id: str
    created_at: str
    kind: Kind
    subject: str
    outcome: str


class Reports(Record):
    reports: list[ListedReport]
    total: int


@operation("long-eval.reports", effect="read")
async def reports(request: Request, params: ReportsParams) -> Reports:
    """List the saved reviews, benchmarks and mutation tests, newest first."""
    from muscle_daemon.benchmarks import archive

    found = await request.database.read(archive.latest, params.limit)
    listed = [ListedReport(**entry.model_dump(exclude={"shelf", "result"})) for entry in found]
    return Reports(reports=listed, total=await request.database.read(archive.count))


class ShowReportParams(Params):
    id: str = option(..., "The report.", positional=True)


class ShownReport(ListedReport):
    result: dict[str, Any] = Field(description="As its command gave it.")


@operation("long-eval.show", effect="read")
async def show(request: Request, params: ShowReportParams) -> ShownReport:
    """Show a saved report."""
    from muscle_daemon.benchmarks import archive

    entry = await request.memory().read(archive.find, params.id)
    return ShownReport(**entry.model_dump(exclude={"shelf"}))


class CleanupParams(Confirmable):
    days: int = option(
        30, "Keep reports younger than this. 0 means none.", flags="-d", ge=0, le=36_500
    )


class CleanedUp(Record):
    removed: list[str]
    kept: int


@operation("long-eval.cleanup", effect="record")
async def cleanup(request: Request, params: CleanupParams) -> CleanedUp:
    """Delete old reports, release evidence included."""
    from muscle_daemon.benchmarks import archive, saving

    database, until = request.memory(), timestamp(max(0, time.time() - params.days * 86_400))
    if old := await database.read(archive.until, until):
        params.confirm(f"This deletes {archive.describe(old)}.")
        await database.write(archive.remove, old)
        saving.discard(request, old)
    return CleanedUp(removed=[entry.id for entry in old], kept=await database.read(archive.count))
