"""Create a project's `.muscle/` folder and database, and remove them again."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from muscle_client.wire import control
from muscle_client.wire.address import address_of, try_lock
from muscle_client.wire.errors import EXIT_REFUSED, MuscleError, write_error
from muscle_client.wire.files import remove_if_present
from muscle_client.wire.project import (
    BACKUPS_NAME,
    CACHE_NAME,
    CONFIG_NAME,
    DATABASE_NAME,
    EVENTS_NAME,
    FIXES_NAME,
    LOGS_NAME,
    OUTPUT_NAME,
    PACKS_NAME,
    PLANS_NAME,
    REPORTS_NAME,
    SESSIONS_NAME,
    Project,
)
from muscle_daemon.fixes import recovery
from muscle_daemon.project import adoption
from muscle_daemon.project.adoption import Adopted
from muscle_daemon.publishing.summaries import ACTIVE_NAME, MEMORY_NAME
from muscle_daemon.store import backups, schema
from muscle_daemon.system import configuration, settings_file
from muscle_daemon.system.scratch import remove_tree
from muscle_daemon.system.settings import FIELDS
from muscle_daemon.workspace.ignore_file import IGNORE_NAME, keep_out_of_git

_FIRST_SETTINGS = ("project.related_project_mode", "project.model_pack_mode")
_DATA_FOLDERS = (BACKUPS_NAME, FIXES_NAME, PLANS_NAME, REPORTS_NAME, SESSIONS_NAME)
_LOCK_SECONDS = 15


class SetupResult(NamedTuple):
    created: bool
    changed_settings: list[str]
    imported: Adopted | None


def initialise(project: Project, chosen: Mapping[str, Any], tracked: set[str]) -> SetupResult:
    """Set up `.muscle/`, in which git tracks the names in `tracked`. It is safe to repeat."""
    _require_folder(project)
    inherited = adoption.is_from_original(project)
    path = configuration.project_file(project)
    settings_file.read(path)
    prepare_folder(project)
    created, imported = False, None
    deadline = time.monotonic() + _LOCK_SECONDS
    while inherited or not project.has_database():
        # The holder is another `init`, or a daemon about to notice that its database is gone.
        with _lock(project.state, deadline) as held:
            inherited = inherited and adoption.is_from_original(project)
            try:
                if held and inherited:
                    created, inherited, imported = True, False, adoption.adopt(project, tracked)
                elif held and not project.has_database():
                    schema.create(project.database)
                    created = True
            except OSError as error:
                raise write_error(error, project.state) from error
    defaults = {} if os.path.exists(path) else {key: FIELDS[key].default for key in _FIRST_SETTINGS}
    return SetupResult(created, settings_file.edit(path, defaults | dict(chosen)), imported)


def prepare_folder(project: Project) -> None:
    _require_folder(project)
    try:
        os.makedirs(project.state, exist_ok=True)
        keep_out_of_git(project.state)
    except OSError as error:
        raise write_error(error, project.state) from error


@contextlib.contextmanager
def exclusive(project: Project) -> Iterator[None]:
    """Stop the project's daemon, and keep another from starting."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        control.stop(project, force=True)
        with _lock(project.state, deadline) as held:
            if held:
                yield
                return


def remove(
    project: Project,
    tracked: set[str],
    *,
    keep_data: bool,
    keep_config: bool,
    warnings: list[str] | None = None,
) -> list[str]:
    """Delete the files that muscle made, except those git tracks, and return their names."""
    with exclusive(project):
        if FIXES_NAME not in tracked and (problems := recovery.roll_back_all(project)):
            tracked = tracked | {FIXES_NAME}  # It holds the originals that the warnings name.
            if warnings is not None:
                warnings += problems
        if not keep_data and (safety := backups.safety_folder(project)):
            shutil.rmtree(safety, ignore_errors=True)
        return _delete(project.state, tracked, keep_data, keep_config)


def _require_folder(project: Project) -> None:
    if os.path.islink(project.state) or os.path.isfile(project.state):
        message = f"{project.state} is a link or a file, and must be a folder."
        raise MuscleError("STATE_NOT_A_FOLDER", message, "Move it aside, then try again.")


def _delete(state: str, tracked: set[str], keep_data: bool, keep_config: bool) -> list[str]:
    address, names = address_of(state), sorted(os.listdir(state))
    data = [name for name in names if name.startswith(DATABASE_NAME) or name in _DATA_FOLDERS]
    known = {LOGS_NAME, OUTPUT_NAME, CACHE_NAME, EVENTS_NAME, PACKS_NAME, MEMORY_NAME, ACTIVE_NAME}
    if not keep_data:
        known.update(data, [IGNORE_NAME])
    if not keep_config:
        known.add(CONFIG_NAME)
    to_delete = [name for name in names if name in known and name not in tracked]
    if set(names) - set(to_delete) - tracked - {CONFIG_NAME} and IGNORE_NAME in to_delete:
        to_delete.remove(IGNORE_NAME)  # It still hides files of the user's own.
    try:
        for path in (os.path.join(state, name) for name in to_delete):
            if os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path)
            else:
                remove_if_present(path)
        for path in (address.attempt_file, address.stderr_file, address.socket, address.pid_file):
            remove_if_present(path)
        remove_tree(address.scratch)
        if to_delete == names:
            os.rmdir(state)
    except OSError as error:
        raise write_error(error, state) from error
    return to_delete


@contextlib.contextmanager
def _lock(state: str, deadline: float) -> Iterator[bool]:
    """Try once for the project's lock and yield whether that worked, pausing first if not."""
    descriptor = try_lock(state)
    if descriptor is None:
        if time.monotonic() > deadline:
            hint = "Run `muscle daemon stop --force`, then try again."
            raise MuscleError("PROJECT_BUSY", f"Another process holds {state}.", hint, EXIT_REFUSED)
        time.sleep(0.05)
    try:
        yield descriptor is not None
    finally:
        if descriptor is not None:
            os.close(descriptor)
