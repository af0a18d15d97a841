"""Examine a project's health for `muscle doctor`, without changing anything."""

import os
import shutil
import stat
import sys
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

import anyio

from muscle_client.wire import control
from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE, MuscleError
from muscle_client.wire.project import DATABASE_NAME
from muscle_client.wire.version import VERSION
from muscle_daemon.agents.plugin import health
from muscle_daemon.domain.health import Status, Verdict
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path, timestamp
from muscle_daemon.models import routes
from muscle_daemon.models.endpoint import Endpoint, NoModel
from muscle_daemon.project.models_in_use import shortest_way
from muscle_daemon.publishing import summaries
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing.model_packs import choosing
from muscle_daemon.store import schema, state
from muscle_daemon.store.engine import explained, make_engine
from muscle_daemon.system import bundled, configuration, home, platforms, process
from muscle_daemon.system.settings import Settings

_LOW_SPACE = 50 * 1024 * 1024


class HealthItem(Record):
    key: str
    status: Status
    label: str
    detail: str
    hint: str | None


async def examine(request: Request) -> list[HealthItem]:
    items = []
    for key, label, examine_one in _CHECKS:
        try:
            verdict = await examine_one(request)
        except MuscleError as error:
            verdict = "fail", error.message, error.hint
        except OSError as error:
            verdict = "fail", f"{error.filename}: {error.strerror}", "Check that you may read it."
        if verdict:
            status, detail, hint = verdict
            detail = shown_path(detail)
            items.append(HealthItem(key=key, status=status, label=label, detail=detail, hint=hint))
    return items


def exit_code(items: list[HealthItem]) -> int:
    if any(item.status == "fail" for item in items):
        return EXIT_GATE
    undecoded = any(item.key == "runtime_image" and item.status == "warn" for item in items)
    return EXIT_INCOMPLETE if undecoded else 0


async def _program(request: Request) -> Verdict:
    detail = f"muscle {VERSION} on Python {sys.version.split()[0]}"
    if found := process.find_program("muscle", request.caller.env):
        return "ok", f"{detail}; PATH has {found}", None
    return "info", f"{detail}; not on PATH", "`scripts/install.sh` puts it there."


async def _git(request: Request) -> Verdict:
    if request.project.git_dir is None:
        return "info", "This folder is not a repository, so only whole files are reviewed.", None
    version = await request.git.checked_version()
    await request.git.run("rev-parse", "--git-dir")
    return "ok", version, None


async def _analyzers(_: Request) -> Verdict:
    try:
        versions = [
            (await bundled.run(name, ["--version"], "/")).decode().strip() for name in bundled.NAMES
        ]
    except process.ProcessError as error:
        return "fail", str(error), "Reinstall muscle."
    return "ok", ", ".join(versions), None


async def _initialised(request: Request) -> Verdict:
    await anyio.to_thread.run_sync(request.refuse_tracked_state)
    if request.project.has_database():
        return "ok", request.project.state, None
    return "warn", "Not initialised: reviews run, but nothing is kept.", "Run `muscle init`."


async def _database(request: Request) -> Verdict:
    path = request.project.database
    if not request.project.has_database():
        return None
    with explained(path), make_engine(path, "observe").connect() as connection:
        revision = schema.check_whole(connection, path)
    return "ok", f"Intact, format {revision}, {os.path.getsize(path) // 1024:,} KiB", None


async def _enabled(request: Request) -> Verdict:
    path = request.project.database
    if not request.project.has_database():
        return None
    try:
        with explained(path), make_engine(path, "observe").connect() as connection:
            enabled = state.is_enabled(connection)
    except MuscleError:
        return None  # The project and database items report the cause.
    if not enabled:
        return "warn", "No: nothing is recorded.", "Run `muscle enable`."
    if (settings := _usable_settings(request)) and not settings.hooks.enabled:
        return "warn", "Yes, but hooks are off.", "Run `muscle settings hooks --enable`."
    return "ok", "Yes", None


async def _disk(request: Request) -> Verdict:
    project = request.project
    if not project.has_database():
        return None
    for path in (project.state, project.database):
        if not os.access(path, os.W_OK):
            return "fail", f"{path} is read-only.", "Make it writable."
    free = shutil.disk_usage(project.state).free
    if free < _LOW_SPACE:
        status: Status = "warn" if free > 2**20 else "fail"
        return status, f"Only {free // 1024:,} KiB free.", "Free some space."
    return "ok", f"Writable, {free // 2**20:,} MiB free", None


async def _ignored(request: Request) -> Verdict:
    project = request.project
    if not project.has_database() or project.home != project.checkout or not project.git_dir:
        return None
    git = request.git.using(GIT_LITERAL_PATHSPECS="0")
    if await git.line("check-ignore", "--no-index", os.path.join(project.state, DATABASE_NAME)):
        return "ok", "git ignores the database.", None
    hint = "Run `muscle init` to restore .muscle/.gitignore."
    return "warn", "git would commit the database.", hint


async def _daemon(request: Request) -> Verdict:
    status = await anyio.to_thread.run_sync(control.observe, request.project)
    if problem := status.get("problem"):
        raise MuscleError.from_dict(problem)
    if not status["running"]:
        return "ok", "Not running; it starts when needed.", None
    if status["version"] != VERSION:
        hint = "Run `muscle daemon restart`."
        return "warn", f"It runs {status['version']}, not {VERSION}.", hint
    return "ok", f"Running as process {status['pid']}", None


async def _settings(request: Request) -> Verdict:
    if untrusted := request.configuration().untrusted:
        hint = "Read them, then run `muscle trust`."
        return "warn", f"Not approved: {', '.join(untrusted)}.", hint
    path = configuration.project_file(request.project)
    return "ok", path if os.path.exists(path) else "Defaults", None


def _usable_settings(request: Request) -> Settings | None:
    try:
        return request.configuration().settings
    except MuscleError:
        return None  # The settings item reports the cause.


def _model_of(request: Request) -> Endpoint | NoModel | None:
    settings = _usable_settings(request)
    return routes.resolve(request.caller, settings.model, "find") if settings else None


async def _endpoint(request: Request) -> Verdict:
    model = _model_of(request)
    if isinstance(model, NoModel):
        detail = f"Reviews use the analyzers alone: {model.reason}."
        return "fail" if model.half_set_up else "info", detail, shortest_way(request.caller, model)
    if model is None:
        return None
    if left_out := routes.plan(request.caller, request.configuration().settings.model).unusable:
        name, why = next(iter(left_out.items()))
        return "warn", f"{model.identity}; {name} is left out, as {why.reason}", why.hint
    address = urlsplit(model.base_url)
    if address.scheme == "http" and address.hostname not in ("localhost", "127.0.0.1", "::1"):
        return "warn", f"{model.identity}, unencrypted", "Use an https address."
    return "ok", f"{model.identity} (not contacted)", None


async def _key(request: Request) -> Verdict:
    folder = home.home_of(request.caller)
    path = os.path.join(folder or "/nonexistent", home.KEYS_NAME)
    if os.path.exists(path) and stat.S_IMODE(os.stat(path).st_mode) & 0o077:
        return "fail", f"Other users can read {path}.", f"Run `chmod 600 {shown_path(path)}`."
    try:
        model = _model_of(request)
    except MuscleError:
        return None
    source = model.key_source if isinstance(model, Endpoint) else None
    if source is None:
        return "info", "None in use", None
    return "ok", f"From {path if source == 'stored' else source}", None


async def _skills(request: Request) -> Verdict:
    from muscle_daemon.publishing.skills import installing  # It is seldom needed, so it loads late.

    receipt, faults = await anyio.to_thread.run_sync(
        installing.survey, request.project, request.caller
    )
    if faults:
        name, fault = next(iter(faults.items()))
        more = f", and {len(faults) - 1:,} more are not as installed" if len(faults) > 1 else ""
        hint = "`muscle skills list` names them; `muscle skills install` restores missing ones."
        return "warn", f"{name} is {fault}{more}.", hint
    return ("ok", f"As installed, in {len(receipt.files):,} files", None) if receipt.files else None


async def _platform(request: Request) -> Verdict:
    if (settings := _usable_settings(request)) is None:
        return None
    name = platforms.chosen(settings, request.caller.env)
    return "ok", "Files are written for every coding agent." if name == "auto" else name, None


async def _identity(request: Request) -> Verdict:
    if (settings := _usable_settings(request)) is None:
        return None
    try:
        model = _model_of(request)
    except MuscleError:
        return None  # The model item reports the cause.
    if not isinstance(model, Endpoint):
        return "info", "No model", None
    is_default = model == routes.plan(request.caller, settings.model).default
    known, _ = choosing.for_model(model, settings, [], is_default=is_default)
    if known.canonical_model_key:
        return "ok", known.canonical_model_key, None
    return "info", f"{model.label} is no known label.", "`muscle model select` names it."


async def _snapshot(request: Request) -> Verdict:
    if not request.project.has_database():
        return None
    path = os.path.join(request.project.state, summaries.ACTIVE_NAME)
    if not os.path.isfile(path):
        return "info", "Not written yet.", "A review writes it, as does --refresh."
    return "ok", f"Written at {timestamp(os.path.getmtime(path))}", None


async def _transcripts(request: Request) -> Verdict:
    from muscle_daemon.cost import importing  # It is seldom needed, so it loads late.

    places = importing.folders(request.caller, ["claude", "codex"])
    found = [host for host, folder in places.items() if os.path.isdir(folder)]
    return "info", f"Kept by {' and '.join(found)}" if found else "None found", None


_CHECKS: list[tuple[str, str, Callable[[Request], Awaitable[Verdict]]]] = [
    ("cli_path", "Program", _program),
    ("git", "Git", _git),
    ("analyzers", "Analyzers", _analyzers),
    ("project_initialized", "Project", _initialised),
    ("project_enabled", "Enabled", _enabled),
    ("database", "Database", _database),
    ("disk", "Disk", _disk),
    ("state_ignored", "Ignore rules", _ignored),
    ("daemon", "Daemon", _daemon),
    ("settings", "Settings", _settings),
    ("platform", "Platform", _platform),
    ("provider_endpoint", "Model", _endpoint),
    ("api_key", "API key", _key),
    ("skills_installed", "Skills", _skills),
    ("model_identity", "Model's identity", _identity),
    ("active_review_snapshot", "Active review", _snapshot),
    ("external_importer", "Transcripts", _transcripts),
    *health.CHECKS,
]
