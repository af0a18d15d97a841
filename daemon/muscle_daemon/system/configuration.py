"""Load a caller's settings: the defaults, then the user's file, then the project's file."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from muscle_client.wire.project import CONFIG_NAME, STATE_NAME, Project
from muscle_daemon.domain import globs
from muscle_daemon.domain.caller import Caller
from muscle_daemon.system import near_names, settings_file, trust
from muscle_daemon.system.home import SETTINGS_NAME, home_of
from muscle_daemon.system.settings import Settings, build


class Configuration(NamedTuple):
    settings: Settings
    origins: dict[str, str]
    """Each key that a settings file sets maps to that file: `user` or `project`."""
    untrusted: list[str]
    """These keys of the project's file were ignored, because the user has not approved them."""
    folders: tuple[str, ...] = ()
    """These are the checkout and the user's own folder, where files of ours are looked for."""

    @property
    def warnings(self) -> list[str]:
        found = [*near_names.warnings(*self.folders)] if self.folders else []
        if self.untrusted:
            found.append(
                f"This project's settings {', '.join(self.untrusted)} were not used, because you "
                "have not approved them. Read them, then run `muscle trust`."
            )
        review = self.settings.review
        found += glob_warnings("review.exclude", review.exclude)
        return found + glob_warnings("review.instructions", [*review.instructions])


def glob_warnings(key: str, listed: Sequence[str]) -> list[str]:
    idle = globs.idle_negations(listed) if key == "review.exclude" else ()
    return [f"In {key}, {doubt}." for doubt in (*globs.doubts(listed), *idle)]


def project_file(project: Project) -> str:
    """Return the project's settings file, preferring a worktree's own to the main checkout's."""
    own = os.path.join(project.checkout, STATE_NAME, CONFIG_NAME)
    return own if os.path.exists(own) else os.path.join(project.state, CONFIG_NAME)


def user_file(caller: Caller) -> str | None:
    home = home_of(caller)
    # People keep this file with their dotfiles and link to it, so edits go through the link.
    return os.path.realpath(os.path.join(home, SETTINGS_NAME)) if home else None


def load(project: Project, caller: Caller, *, trust_project: bool = False) -> Configuration:
    """Merge all settings. `trust_project` approves the project's commands, never its endpoints."""
    path = user_file(caller)
    user: dict[str, Any] = settings_file.read(path) if path else {}
    local = settings_file.read(project_file(project))
    untrusted = trust.untrusted(project, caller, local)
    untrusted = [key for key in untrusted if not (trust_project and key in trust.COMMANDS)]
    local = {key: value for key, value in local.items() if key not in untrusted}
    if local.get("model.provider", user.get("model.provider")) != user.get("model.provider"):
        # The user's address and model belong to the user's provider.
        user = {key: value for key, value in user.items() if key not in trust.ENDPOINT}
    origins = dict.fromkeys(user, "user") | dict.fromkeys(local, "project")
    folders = project.checkout, home_of(caller) or ""
    return Configuration(build(user | local), origins, untrusted, folders)
