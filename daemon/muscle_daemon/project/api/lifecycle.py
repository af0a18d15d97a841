"""Declare `init`, `status`, `doctor`, `enable`, `disable` and `uninstall`."""

import contextlib
import functools
import os

import anyio
from pydantic import Field

from muscle_client.wire.errors import MuscleError, write_error
from muscle_client.wire.project import STATE_NAME
from muscle_daemon.agents import git_hooks
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import now, shown_path
from muscle_daemon.project import doctor as examination
from muscle_daemon.project import onboarding, python_preflight, setup
from muscle_daemon.project import status as project_status
from muscle_daemon.project.adoption import Adopted
from muscle_daemon.project.api.settings import NO_CLI_PATH
from muscle_daemon.project.models_in_use import ModelInUse, model_view
from muscle_daemon.project.status import ProjectStatus
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.operation import Confirmable, Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing.api.models import identities_with
from muscle_daemon.sharing.model_packs.bundles import Key
from muscle_daemon.store import state
from muscle_daemon.store.database import Database
from muscle_daemon.system import trust
from muscle_daemon.system.home import home_of
from muscle_daemon.system.settings import Execution, PackMode, Platform, RelatedMode
from muscle_daemon.workspace import ignore_file

_RECENT_COMMITS = 200


class InitParams(Params):
    non_interactive: bool = option(False, "Ask nothing, even on a terminal.")
    related_mode: RelatedMode | None = option(None, "Stored as project.related_project_mode.")
    pack_mode: PackMode | None = option(None, "Stored as project.model_pack_mode.")
    canonical_model: Key | None = option(None, "As `model select` does.", metavar="NAME")
    review_execution: Execution | None = option(None, "Stored as review.execution.")
    hooks: bool | None = option(None, "Stored as hooks.enabled.", negatable=True)
    platform: Platform | None = option(None, "Stored as project.platform.")
    team: bool | None = option(None, "Stored as team.enabled.", negatable=True)


class Initialised(Record):
    project_path: str
    created: bool = Field(description="False if the project was initialised already.")
    changed_settings: list[str]
    imported: Adopted | None = Field(description="What was taken over from the original MUSCLE.")
    warnings: list[str]
    related_project_mode: RelatedMode
    model_pack_mode: PackMode
    platform: Platform
    model: ModelInUse
    offers_team: bool = Field(
        default=False, description="Whether several people commit here, and team mode is not set."
    )
    steps: list[onboarding.SetupStep] = Field(default=[], description="What is left to set up.")


@operation(
    "init",
    effect="record",
    place="private",
    retired={"api_key": "Store a key with `muscle settings api-key --key -`.", **NO_CLI_PATH},
)
async def init(request: Request, params: InitParams) -> Initialised:
    """Set up this project, so that it remembers its reviews and learns from them.

    It writes only to .muscle/, and is safe to repeat. On a terminal it then offers the plugin, a
    model and the other steps to a working set-up. Elsewhere it only names them.
    """
    await anyio.to_thread.run_sync(request.refuse_tracked_state)
    modes = {
        "project.related_project_mode": params.related_mode,
        "project.model_pack_mode": params.pack_mode,
        "review.execution": params.review_execution,
        "hooks.enabled": params.hooks,
        "project.platform": params.platform,
        "team.enabled": params.team,
    }
    chosen: dict[str, object] = {key: value for key, value in modes.items() if value is not None}
    if params.canonical_model:
        chosen["model.identities"] = identities_with(request, None, params.canonical_model)
    if request.project.state == home_of(request.caller):
        message = (
            "This folder's .muscle/ holds your own settings and keys, so it cannot be a project."
        )
        raise MuscleError("STATE_IS_HOME", message, "Run `muscle init` inside a project.")
    tracked = await request.tracked_names()
    outcome = await anyio.to_thread.run_sync(setup.initialise, request.project, chosen, tracked)
    loaded = request.configuration()
    settings, is_undecided = loaded.settings, "team.enabled" not in loaded.origins
    if params.team:
        ignore_file.let_git_see_the_team(request.project.state)
    warnings = project_status.backup_hints(request.project) if outcome.created else []
    warnings = outcome.imported.problems if outcome.imported else warnings
    if params.related_mode == "off":
        warnings = warnings + (await _leave_catalog(request))[1]
    model = model_view(request.caller, settings.model)
    offers_team = is_undecided and await _has_several_authors(request)
    return Initialised(
        project_path=shown_path(request.project.home),
        **outcome._asdict(),
        warnings=warnings,
        model=model,
        offers_team=offers_team,
        steps=await onboarding.steps(request, loaded, model, offers_team=offers_team),
        **settings.project.model_dump(),
    )


async def _has_several_authors(request: Request) -> bool:
    if not request.project.git_dir or not request.git.program:
        return False
    layout = ("--no-show-signature", "--format=%aE %aN")
    log = (await request.git.attempt("log", f"-{_RECENT_COMMITS}", *layout)).stdout.lower()
    people = [line.partition(b" ") for line in log.splitlines() if b"[bot]" not in line]
    # One person may commit under two addresses, or under two spellings of a name.
    return all(len({person[part] for person in people}) > 1 for part in (0, 2))


async def _leave_catalog(request: Request) -> tuple[bool, list[str]]:
    from muscle_daemon.sharing import relating  # It is seldom needed, so it loads late.

    return await relating.leave(request)


class Switch(Record):
    enabled: bool


@operation("enable", effect="record")
async def enable(request: Request, params: Params) -> Switch:
    """Undo `muscle disable`."""
    return await _switch(request, "`enable`", True)


@operation("disable", effect="record")
async def disable(request: Request, params: Params) -> Switch:
    """Stop storing reviews and running them in the background. Nothing is deleted."""
    return await _switch(request, "`disable`", False)


async def _switch(request: Request, command: str, enabled: bool) -> Switch:
    request.require_initialised(command)
    services = request.services
    await services.database.write(state.set_enabled, enabled)
    if not enabled:
        unfinished = services.runner.waiting() + services.runner.active()
        jobs = [job for job in unfinished if job.background or job.kind == "watch"]
        for job in sorted(jobs, key=lambda job: job.state != "queued"):
            await services.runner.cancel(job)
    return Switch(enabled=enabled)


class RefreshableParams(Params):
    refresh: bool = option(False, "Also rewrite .muscle/active-review.md and .muscle/MEMORY.md.")


@operation("status", effect="read")
async def status(request: Request, params: RefreshableParams) -> ProjectStatus:
    """Show the project's state, its model, its last review and its jobs."""
    return await project_status.build(request, refresh=params.refresh)


class Examination(Record):
    project_path: str
    generated_at: str
    checks: list[examination.HealthItem]
    refresh: list[str] = Field(description="The pages that --refresh wrote.")
    exit_code: int


class DoctorParams(RefreshableParams):
    runtime: str | None = option(
        None,
        "Also run this interpreter, and check that it is isolated.",
        metavar="PYTHON",
        pattern=r"\S",
    )
    image: str | None = option(
        None,
        "A PNG or JPEG for it to decode in full. Exits 3 if it has no Pillow.",
        metavar="PATH",
        pattern=r"\S",
    )


@operation("doctor", effect="read", place="private")
async def doctor(request: Request, params: DoctorParams) -> Examination:
    """Check the installation and the project, and say how to mend what is wrong.

    It contacts no model, and changes nothing unless asked to. A failed check exits 1.
    """
    if params.image is not None and params.runtime is None:
        message = "--image needs an interpreter to decode it."
        raise MuscleError("INVALID_PARAMS", message, "Add --runtime.")
    preflight = []
    if params.runtime:
        preflight = await python_preflight.examine(request, params.runtime, params.image)
    checks, refreshed = await examination.examine(request) + preflight, []
    if params.refresh and any(c.key == "database" and c.status == "ok" for c in checks):
        with contextlib.closing(Database(request.project.database, throwaway=False)) as database:
            refreshed = await publish.write_pages(database, request.project.state)
    return Examination(
        project_path=shown_path(request.project.home),
        generated_at=now(),
        checks=checks,
        refresh=[shown_path(path) for path in refreshed],
        exit_code=examination.exit_code(checks),
    )


class UninstallParams(Confirmable):
    keep_data: bool = option(False, "Keep the database and its backups.")
    keep_config: bool = option(False, "Keep config.yaml.")


class Uninstalled(Record):
    project_path: str
    removed: list[str]
    kept: list[str]
    warnings: list[str]


@operation("uninstall", effect="record", place="private")
async def uninstall(request: Request, params: UninstallParams) -> Uninstalled:
    """Stop this project's daemon, delete its state, and take out its skills and lessons.

    State that git tracks stays, as do files that you edited, your keys and other projects.
    """
    from muscle_daemon.publishing.skills import removal  # It is seldom needed, so it loads late.

    project, home = request.project, shown_path(request.project.home)
    has_state = os.path.isdir(project.state) and not os.path.islink(project.state)
    if not has_state and not removal.has_receipt(project, request.caller):
        return Uninstalled(project_path=home, removed=[], kept=[], warnings=[])
    request.require_private("uninstall")
    loss = "" if params.keep_data or not has_state else ", with every stored review"
    params.confirm(f"This removes muscle from {home}{loss}.")
    tracked = await request.tracked_names()
    withdrawn, notices = await removal.everywhere(request)
    if not has_state:
        return Uninstalled(project_path=home, removed=withdrawn, kept=[], warnings=notices)
    keep = params.model_dump(include={"keep_data", "keep_config"})
    remove = functools.partial(setup.remove, project, tracked, **keep, warnings=notices)
    deleted = await anyio.to_thread.run_sync(remove)
    try:
        hooks = git_hooks.remove(project, notices)
    except OSError as error:
        raise write_error(error, "the git hooks") from error
    if not params.keep_config:
        trust.revoke(project, request.caller)
    listed, warnings = await _leave_catalog(request)
    if project.has_database():
        warnings.append("With its database, muscle still works here. `muscle disable` stops that.")
    kept = sorted(os.listdir(project.state)) if os.path.isdir(project.state) else []
    removed = [f"{STATE_NAME}/{shown_path(name)}" for name in deleted]
    removed += [f"the {name} git hook" for name in hooks]
    if listed:
        removed.append("its entry in the catalog of projects")
    return Uninstalled(
        project_path=home,
        removed=removed + withdrawn,
        warnings=warnings + notices,
        kept=[f"{STATE_NAME}/{shown_path(name)}" for name in kept],
    )
