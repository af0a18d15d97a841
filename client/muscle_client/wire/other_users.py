"""Tell when a project's daemon is another user's, whose socket this user cannot see."""

import contextlib
import os
import time

from muscle_client.wire.address import address_of, is_locked
from muscle_client.wire.errors import EXIT_DAEMON, MuscleError
from muscle_client.wire.files import read_or_empty, remove_if_present, write_atomically
from muscle_client.wire.project import LOGS_NAME, Project

_STARTING_SECONDS = 0.3


def note_user(project: Project) -> None:
    """Record who starts the daemon, unless it is the database's owner. Call this with the lock."""
    with contextlib.suppress(OSError):
        if os.stat(project.database).st_uid == os.geteuid():
            remove_if_present(_note_of(project))
        else:
            write_atomically(_note_of(project), str(os.geteuid()).encode(), 0o644)


def refusal(project: Project) -> MuscleError | None:
    """Return the error to raise if another user's daemon holds the project's lock."""
    if _other_holder(project) is None:
        return None
    time.sleep(_STARTING_SECONDS)  # A client of our own may have only just taken the lock.
    if (uid := _other_holder(project)) is None:
        return None
    import pwd

    try:
        name = pwd.getpwuid(uid).pw_name
    except KeyError:
        name = str(uid)
    return MuscleError(
        "OTHER_USERS_DAEMON",
        f"The daemon of {project.home} belongs to the user {name}, and serves nobody else.",
        "`muscle review --no-db` works without it. For a memory of your own, use your own clone.",
        EXIT_DAEMON,
    )


def _other_holder(project: Project) -> int | None:
    noted = read_or_empty(_note_of(project)).strip()
    try:
        uid = int(noted) if noted.isdigit() else os.stat(project.database).st_uid
        is_ours = uid == os.geteuid() or os.path.exists(address_of(project.state).socket)
        return None if is_ours or not is_locked(project.state) else uid
    except OSError:
        return None


def _note_of(project: Project) -> str:
    return os.path.join(project.state, LOGS_NAME, "daemon.uid")
