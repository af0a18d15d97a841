"""Find the checkout that holds a path, and the state that all its worktrees share.

This reads git's files rather than running git, because every command and hook pays for it.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from muscle_client.wire.files import read_or_empty

STATE_NAME = ".muscle"
DATABASE_NAME = "project_memory.db"
CONFIG_NAME = "config.yaml"
FILTERS_NAME = "filters.yaml"
TEAM_NAME = "team"
LOGS_NAME = "logs"
BACKUPS_NAME = "backups"
OUTPUT_NAME = "output"
CACHE_NAME = "cache"
FIXES_NAME = "fixes"
PENDING_NAME = "pending.json"
"""A folder in `fixes/` has this file while its edits are neither kept nor taken back."""
EVENTS_NAME = "events"
REPORTS_NAME = "reports"
PACKS_NAME = "packs"
PLANS_NAME = "plans"
SESSIONS_NAME = "sessions"

_LOCAL_FOLDERS = (
    LOGS_NAME,
    BACKUPS_NAME,
    OUTPUT_NAME,
    CACHE_NAME,
    FIXES_NAME,
    PLANS_NAME,
    EVENTS_NAME,
)

# A git hook that calls us exports these for its own repository, which may not be the target.
_REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIFF_OPTS",
        "GIT_DIR",
        "GIT_EXTERNAL_DIFF",
        "GIT_GLOB_PATHSPECS",
        "GIT_GRAFT_FILE",
        "GIT_ICASE_PATHSPECS",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_NOGLOB_PATHSPECS",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)
# These redirect `git config`, attributes and new repositories, or add to what git prints.
_UNWANTED_VARIABLES = r"GIT_(?:CONFIG|ATTR_SOURCE|DEFAULT_HASH|NOTES_\w+|TRACE\w*|CURL_VERBOSE)"


class Project(NamedTuple):
    checkout: str
    """This is the root of the git worktree, or of the project's folder if it has no git."""
    home: str
    """This folder contains `.muscle/`. It is the main checkout, or a bare repository."""
    git_dir: str | None = None
    common_dir: str | None = None

    @property
    def state(self) -> str:
        return os.path.join(self.home, STATE_NAME)

    @property
    def database(self) -> str:
        return os.path.join(self.state, DATABASE_NAME)

    @property
    def log(self) -> str:
        return log_path(self.state)

    def has_database(self) -> bool:
        # A symlink could have come with a clone, and could lead to another project's memory.
        return os.path.isfile(self.database) and not os.path.islink(self.state)


def log_path(state: str) -> str:
    return os.path.join(state, LOGS_NAME, "daemon.log")


def locate(cwd: str, target: str | None = None) -> Project:
    """Find the project that contains `target` (relative to `cwd`), or else `cwd` itself."""
    cwd = os.path.realpath(cwd)
    start = resolve(cwd, target or ".")
    if not os.path.isdir(start):
        start = os.path.dirname(start)
    for folder in _folder_and_parents(start):
        if project := _git_project(folder):
            return project
    for folder in _folder_and_parents(start):
        if _holds_state(folder):
            return Project(folder, folder)
    # With nothing to mark a root, paths read as the user typed them.
    root = cwd if not os.path.isabs(target or "") and is_within(start, cwd) else start
    return Project(root, root)


def resolve(cwd: str, path: str) -> str:
    return os.path.realpath(os.path.join(cwd, path))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def without_repository(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _REPOSITORY_VARIABLES}


def git_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Return the caller's environment, adjusted so that git changes nothing and prints plainly."""
    kept = {name: env[name] for name in env if not re.fullmatch(_UNWANTED_VARIABLES, name)}
    return without_repository(kept) | {
        "LC_ALL": "C",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_TERMINAL_PROMPT": "0",
    }


def tracked_state(project: Project, env: Mapping[str, str]) -> list[str]:
    """List the local state files that git tracks, which may be cloned and so are not trusted."""
    if project.git_dir is None or project.home == project.common_dir:
        return []
    import subprocess

    names = [DATABASE_NAME + suffix for suffix in ("", "-wal", "-shm", "-journal")]
    paths = [f"{STATE_NAME}/{name}" for name in (*names, *_LOCAL_FOLDERS)]
    try:
        listed = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "ls-files", "--", *paths],
            cwd=project.home,
            env=git_environment(env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return os.fsdecode(listed.stdout).splitlines()


def _folder_and_parents(folder: str) -> Iterator[str]:
    while True:
        yield folder
        if folder == (folder := os.path.dirname(folder)):
            return


def _holds_state(folder: str) -> bool:
    # The owner matters, because anyone can leave a state folder in /tmp.
    state = os.path.join(folder, STATE_NAME)
    marked = any(os.path.isfile(os.path.join(state, n)) for n in (DATABASE_NAME, CONFIG_NAME))
    return marked and os.stat(state).st_uid == os.geteuid()


def _git_project(folder: str) -> Project | None:
    git_dir = os.path.join(folder, ".git")
    if os.path.isfile(git_dir):
        git_dir = resolve(folder, read_or_empty(git_dir).removeprefix("gitdir:").strip())
    if not os.path.isfile(os.path.join(git_dir, "HEAD")):
        return None
    common = resolve(git_dir, read_or_empty(os.path.join(git_dir, "commondir")).strip())
    config = read_or_empty(os.path.join(common, "config"))
    if re.search(r"(?mi)^\s*bare\s*=\s*true", config):
        home = common
    elif os.path.basename(common) == ".git":
        home = os.path.dirname(common)
    elif submodule := re.search(r"(?mi)^\s*worktree\s*=\s*(.+)", config):
        home = resolve(common, submodule[1].strip().strip('"'))
    else:
        home = common
    return Project(folder, home, git_dir, common)
