"""Find the lines that differ between decoded texts, so that changed line ends do not count."""

import os
import re
from collections.abc import Sequence

import anyio

from muscle_daemon.domain.source import Hunk
from muscle_daemon.system.scratch import put, scratch_folder
from muscle_daemon.workspace.git import Git

_HEADER = re.compile(rb"(?m)^(?:\+\+\+ b/new/(\d+)|@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)")
_OPTIONS = ("--no-index", "--unified=0", "--text", "--no-renames")


async def compare(git: Git, pairs: Sequence[tuple[str, str]], scratch: str) -> list[list[Hunk]]:
    """Diff each (old, new) pair of texts in one run of git, and return the hunks of each pair."""
    hunks: list[list[Hunk]] = [[] for _ in pairs]
    if not pairs:
        return hunks
    async with scratch_folder(scratch) as folder:
        await anyio.to_thread.run_sync(_write, folder, pairs)
        # None of the user's configuration applies, as much of it changes the output's form.
        env = {"PATH": git.env.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
        plain = Git(folder, env | {"GIT_CEILING_DIRECTORIES": scratch})
        # Changed lines get other prefixes than + and -, so that none is mistaken for a header.
        marks = ("--output-indicator-new=>", "--output-indicator-old=<")
        output = await plain.run("diff", *_OPTIONS, *marks, "old", "new", accept=1)
    current: list[Hunk] = []
    for match in _HEADER.finditer(output):
        if match[1]:
            current = hunks[int(match[1])]
            continue
        old, removed, new, added = (int(number or 1) for number in match.groups()[1:])
        current.append(Hunk(new if added else new + 1, added, old, removed))
    return hunks


def _write(folder: str, pairs: Sequence[tuple[str, str]]) -> None:
    for side, name in enumerate(("old", "new")):
        os.mkdir(os.path.join(folder, name))
        for index, pair in enumerate(pairs):
            text = pair[side]
            put(folder, f"{name}/{index}", text if text[-1:] in ("", "\n") else text + "\n")
