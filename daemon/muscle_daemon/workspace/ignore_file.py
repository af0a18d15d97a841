"""Maintain the `.gitignore` inside `.muscle/`, which keeps private state out of commits."""

import os

from muscle_client.wire.files import read_or_empty, write_atomically
from muscle_client.wire.project import CONFIG_NAME, FILTERS_NAME, TEAM_NAME

IGNORE_NAME = ".gitignore"
_IGNORE_RULES = f"""\
# Written by muscle. State stays on this machine; settings and rules may be committed.
/*
!/{IGNORE_NAME}
!/{CONFIG_NAME}
!/{FILTERS_NAME}
!/rules/
!/{TEAM_NAME}/
.muscle-*.tmp
"""


def let_git_see_filters(state: str) -> None:
    _let_git_see(state, FILTERS_NAME, after=CONFIG_NAME)


def let_git_see_the_team(state: str) -> None:
    _let_git_see(state, f"{TEAM_NAME}/", after="rules/")


def _let_git_see(state: str, name: str, after: str) -> None:
    """Un-ignore a name in muscle's `.gitignore`, unless a line there already has it."""
    path, anchor = os.path.join(state, IGNORE_NAME), f"!/{after}"
    present = "" if os.path.islink(path) or os.path.islink(state) else read_or_empty(path)
    if anchor in present.splitlines() and name not in present:
        ending = "\r\n" if "\r\n" in present else "\n"
        write_atomically(path, os.fsencode(present.replace(anchor, f"{anchor}{ending}!/{name}", 1)))


def keep_out_of_git(state: str) -> None:
    path = os.path.join(state, IGNORE_NAME)
    present = "" if os.path.islink(path) else read_or_empty(path)
    if not {"/*", "*"} & set(present.splitlines()):
        # muscle's rules go first, so that the user's own exceptions still win.
        write_atomically(path, os.fsencode(_IGNORE_RULES + present))
    else:
        let_git_see_filters(state)
