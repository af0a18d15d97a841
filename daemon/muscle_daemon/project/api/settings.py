"""Declare the operations that show and change settings, model keys and trust."""

import os
import shutil
import time
from typing import Any

from pydantic import Field

from muscle_client.wire.errors import MuscleError, write_error
from muscle_daemon.analyzers.running import unknown_rules
from muscle_daemon.domain.record import Record, nearest
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.models import allowance, endpoint, keys, routes
from muscle_daemon.project.models_in_use import ModelInUse, model_view
from muscle_daemon.publishing import host_files, publish
from muscle_daemon.runtime.operation import Confirmable, Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import configuration, home, model_names, prompts, settings_file, trust
from muscle_daemon.system.settings import (
    FIELDS,
    Execution,
    Gate,
    HookSettings,
    ModelSettings,
    Platform,
    value_of,
)
from muscle_daemon.workspace import ignore_file

NO_CLI_PATH = {"cli_path": "`muscle plugin install` gives the host this program's own path."}

_USER = "Use your own settings, which apply to every project."
_NO_SOURCE = {"source": "A key in the environment wins over a stored one. Store one with --key."}
_RETIRED_FROM_RESET = {
    "keep_data": "A reset never touches memory. Leave it out.",
    "keep_config": "To keep the other settings, name one: `muscle settings reset KEY`.",
}


class Setting(Record):
    key: str
    value: Any
    origin: str = Field(description="`default`, `user` or `project`.")
    help: str


class ShownSettings(Record):
    settings: list[Setting]
    project_file: str
    user_file: str | None
    model: ModelInUse
    warnings: list[str]


@operation("settings.show", effect="read", place="either")
async def show(request: Request, params: Params) -> ShownSettings:
    """List every setting, with its value and where that comes from."""
    loaded, user_file = request.configuration(), configuration.user_file(request.caller)
    return ShownSettings(
        settings=[
            Setting(
                key=key,
                value=value_of(loaded.settings, key),
                origin=loaded.origins.get(key, "default"),
                help=FIELDS[key].description or "",
            )
            for key in FIELDS
        ],
        project_file=shown_path(configuration.project_file(request.project)),
        user_file=user_file and shown_path(user_file),
        model=model_view(request.caller, loaded.settings.model),
        warnings=loaded.warnings,
    )


class SetParams(Params):
    key: str = option(..., "The setting, such as review.severity.", positional=True)
    value: str | int | float | list[str] = option(
        ..., "Its value. Separate a list with commas, and write a table as JSON.", positional=True
    )
    user: bool = option(False, _USER)


class SettingChanged(Record):
    key: str
    value: Any
    file: str
    files: list[str] = Field(default=[], description="The other files that this wrote.")
    warnings: list[str] = Field(default=[])


@operation("settings.set", effect="record", place="either")
async def set_(request: Request, params: SetParams) -> SettingChanged:
    """Change one setting. Comments in the file are kept.

    A setting that needs trust is trusted by setting it here.
    """
    value = settings_file.checked(params.key, params.value)
    changed = _set(request, params, value)
    if (params.key, value, params.user) == ("project.related_project_mode", "off", False):
        from muscle_daemon.sharing import relating  # Most daemons never need it.

        await relating.leave(request)
    if (params.key, value) == ("team.enabled", True) and not request.services.private:
        changed.files, changed.warnings = await _start_sharing(request)
    return changed


async def _start_sharing(request: Request) -> tuple[list[str], list[str]]:
    """Write all that team mode changes now, so that it goes into one commit with the setting."""
    ignore_file.let_git_see_the_team(request.project.state)
    settings = request.configuration().settings
    done = await publish.refresh(request, settings, host_files=True)
    present = host_files.present(request.project.checkout)
    if not present or not settings.publish.enabled:
        return done.written, done.warnings
    pointed = await publish.to_hosts(request, settings, names=present)
    return pointed.written + done.written, [*dict.fromkeys(pointed.warnings + done.warnings)]


class ReviewSettingsParams(Params):
    execution: Execution | None = option(None, "Where fixes are tried from now on.")


@operation("settings.review", effect="record", place="either")
async def review(request: Request, params: ReviewSettingsParams) -> SettingChanged:
    """Show or choose where a review tries its fixes: in your files, or in a worktree."""
    return _shown_or_set(request, "review.execution", params.execution)


class PlatformParams(Params):
    platform: Platform | None = option(None, "The coding agent in use. auto is all of them.")


@operation("settings.platform", effect="record", place="either", retired=NO_CLI_PATH)
async def platform(request: Request, params: PlatformParams) -> SettingChanged:
    """Show or choose the coding agent that new instruction files and skills are written for."""
    return _shown_or_set(request, "project.platform", params.platform)


def _shown_or_set(request: Request, key: str, choice: str | None) -> SettingChanged:
    if choice is not None:
        return _set(request, SetParams(key=key, value=choice), choice)
    value = value_of(request.configuration().settings, key)
    path = configuration.project_file(request.project)
    return SettingChanged(key=key, value=value, file=shown_path(path))


class HooksParams(Params):
    enable: bool = option(False, "Let coding agents' hooks work in this project.")
    disable: bool = option(False, "Make them silent here.")
    gate: Gate | None = option(
        None,
        "At Stop: block+fix, as with no value, blocks once on new high or critical findings; "
        "block-all on any new finding above info; warn only tells you.",
        bare="block+fix",
    )
    auto_review: bool | None = option(
        None,
        "Review the change at each Stop, and let automatic reviews use the model.",
        negatable=True,
    )


class HookView(HookSettings):
    daily_tokens: int
    spent_today: int = Field(description="By automatic work.")
    warnings: list[str]


@operation("settings.hooks", effect="record", place="either")
async def hooks(request: Request, params: HooksParams) -> HookView:
    """Show or change what coding agents' hooks do in this project."""
    if params.enable and params.disable:
        message = "--enable and --disable cannot be used together."
        raise MuscleError("INVALID_PARAMS", message, "Choose one.")
    enabled = params.enable if params.enable or params.disable else None
    chosen = {"enabled": enabled, "gate": params.gate, "auto_review": params.auto_review}
    for name, value in chosen.items():
        if value is not None:
            _set(request, SetParams(key=f"hooks.{name}", value=str(value)), value)
    loaded = request.configuration()
    return HookView(
        **dict(loaded.settings.hooks),
        daily_tokens=loaded.settings.model.daily_tokens,
        spent_today=await request.database.read(allowance.spent_today),
        warnings=loaded.warnings,
    )


def _set(request: Request, params: SetParams, value: Any) -> SettingChanged:
    if params.key == "review.disabled_rules" and (problems := unknown_rules(value)):
        raise MuscleError("INVALID_SETTINGS", problems[0], "docs/reference/rules.md lists them.")
    path = _file(request, params.user)
    if not params.user:
        trust.grant(request.project, request.caller, {params.key: value})
    settings_file.edit(path, {params.key: value})
    has_globs = params.key in ("review.exclude", "review.instructions")
    warnings = configuration.glob_warnings(params.key, [*value]) if has_globs else []
    return SettingChanged(key=params.key, value=value, file=shown_path(path), warnings=warnings)


class ResetParams(Confirmable):
    key: str | None = option(
        None, "The setting, even a mistyped one. By default, all.", positional=True
    )
    user: bool = option(False, _USER)


class Reset(Record):
    file: str
    changed: bool
    backup: str | None = None


@operation("settings.reset", effect="record", place="either", retired=_RETIRED_FROM_RESET)
async def reset(request: Request, params: ResetParams) -> Reset:
    """Put one setting, or all of them, back to the default.

    Resetting all of them keeps a copy of the old file. Keys and stored reviews are not touched.
    """
    path = _file(request, params.user)
    if params.key is not None:
        changed = bool(settings_file.edit(path, {params.key: None}))
        if not changed:
            settings_file.require_known(params.key)
        return Reset(file=shown_path(path), changed=changed)
    params.confirm(f"This resets every setting in {shown_path(path)}.")
    if not os.path.isfile(path):
        return Reset(file=shown_path(path), changed=False)
    backup = f"{path}.{time.time_ns() // 1_000_000}.bak"
    try:
        shutil.copy(path, backup, follow_symlinks=False)
    except OSError as error:
        raise write_error(error, backup) from error
    settings_file.write(path, settings_file.HEADER)
    return Reset(file=shown_path(path), changed=True, backup=shown_path(backup))


def _file(request: Request, user: bool) -> str:
    if user:
        folder = home.writable_home(request.caller)
        return os.path.realpath(os.path.join(folder, home.SETTINGS_NAME))
    path = configuration.project_file(request.project)
    is_link = os.path.islink(os.path.dirname(path))
    if is_link or not (os.path.exists(path) or request.project.has_database()):
        hint = "Run `muscle init` first, or add --user to change your own settings."
        raise MuscleError("NOT_INITIALISED", "This project has no settings of its own yet.", hint)
    return path


class KeyParams(Params):
    key: str | None = option(
        None, "Store this key. `-` reads it from standard input.", flags="-k", secret=True
    )
    remove: bool = option(False, "Delete the stored key.")
    model: str | None = option(
        None, "For this model's server instead, written as in model.fallback.", metavar="NAME"
    )


class KeyStatus(Record):
    server: str = Field(description="The only server that the key is sent to.")
    source: str | None = Field(description="A variable's name, `stored`, or null for no key.")
    stored_in: str | None = Field(description="Set when this call stored a key.")
    removed: bool


@operation("settings.api-key", effect="record", place="either", retired=_NO_SOURCE)
async def api_key(request: Request, params: KeyParams) -> KeyStatus:
    """Show where the model's key comes from, or store or delete one.

    A key is kept in your home folder, readable only by you, for the present provider's server.
    """
    caller, path = request.caller, None
    settings = request.configuration().settings.model
    if params.model is not None:
        names = settings_file.checked("model.fallback", [params.model])
        if model_names.parse(names[0]).provider != model_names.DEFAULT:
            caller, settings = routes.caller_for(names[0], caller), ModelSettings()
    server = endpoint.choose_server(caller.env, settings)
    if server and server.dialect == "program":
        message = f"{server.provider} uses its own login, and takes no key from muscle."
        raise MuscleError("INVALID_MODEL_SETTINGS", message, f"Log in with `{server.provider}`.")
    if server and server.dialect == "agent":
        message = "The provider is the calling agent, which needs no key."
        raise MuscleError("INVALID_MODEL_SETTINGS", message, "Choose another provider first.")
    if server is None:
        message = "The provider is set to none, so there is no server for a key."
        raise MuscleError("INVALID_MODEL_SETTINGS", message, "Choose a provider first.")
    if params.key is not None:
        if params.remove:
            message = "--key and --remove cannot be used together."
            raise MuscleError("INVALID_PARAMS", message, "Choose one.")
        key = keys.checked_key(params.key, "--key")
        if endpoint.is_misdirected(key, server):
            message = "That is an Anthropic key, and the provider is MiniMax."
            hint = "Run `muscle settings set --user model.provider anthropic` first."
            raise MuscleError("INVALID_KEY", message, hint)
        path = shown_path(keys.store_key(caller, server.base_url, key))
    removed = params.remove and keys.remove_key(caller, server.base_url)
    _, source = endpoint.find_key(caller, server)
    origin = keys.origin_of(server.base_url)
    return KeyStatus(server=origin, source=source, stored_in=path, removed=removed)


class PromptView(Record):
    name: str
    overridden: bool
    file: str = Field(description="The one in use.")


class PromptList(Record):
    prompts: list[PromptView]
    folder: str | None = Field(description="A copy here, under the same name, takes its place.")
    warnings: list[str]


@operation("settings.prompts", effect="read", place="either")
async def list_prompts(request: Request, params: Params) -> PromptList:
    """List the files that tell models what to do, and which of them you have overridden."""
    overrides, bundled = prompts.Prompts(request.caller), prompts.bundled()
    folder = overrides.folder if overrides.folder and os.path.isdir(overrides.folder) else None
    present = {name for name in (os.listdir(folder) if folder else []) if not name.startswith(".")}
    return PromptList(
        prompts=[
            PromptView(name=name, overridden=bool(copy), file=shown_path(copy or path))
            for name, path in bundled.items()
            for copy in [overrides.override(name)]
        ],
        folder=overrides.folder and shown_path(overrides.folder),
        warnings=[
            f"{one_line(shown_path(name), 80)} is not used. Nearest: {nearest(name, bundled)}.md."
            for name in sorted(present - {f"{name}.md" for name in bundled})
        ],
    )


class Trust(Record):
    trusted: dict[str, Any] = Field(description="The project's settings that now apply.")


@operation("trust", effect="record", place="either")
async def trust_(request: Request, params: Params) -> Trust:
    """Approve the project's settings that name commands, spend tokens or choose a model.

    Approval is for the present values, and is recorded outside the repository.
    """
    values = trust.guarded(settings_file.read(configuration.project_file(request.project)))
    trust.grant(request.project, request.caller, values)
    return Trust(trusted=values)


class Untrust(Record):
    removed: bool


@operation("untrust", effect="record", place="either")
async def untrust(request: Request, params: Params) -> Untrust:
    """Withdraw every approval given to this project's settings."""
    return Untrust(removed=trust.revoke(request.project, request.caller))
