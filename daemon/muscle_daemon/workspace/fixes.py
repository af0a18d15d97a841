"""Find the commits whose messages say that they fix a bug, and the files that they changed."""

import os
import re
from typing import NamedTuple

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.fix_messages import NO_BUG, SAYS_FIX
from muscle_daemon.domain.text import one_line
from muscle_daemon.workspace.git import Git

RECENT = 2000

_ONLY_FIXES = ("--regexp-ignore-case", "--extended-regexp", f"--grep={SAYS_FIX}")
_AGO = re.compile(r"(\d{1,5})[ .]?(d|w|m|y)[a-z]*([ .]ago)?")
_UNITS = {"d": "days", "w": "weeks", "m": "months", "y": "years"}


class Modified(NamedTuple):
    path: str
    old_blob: str
    blob: str


class FixCommit(NamedTuple):
    sha: str
    subject: str
    files: list[Modified]


async def commits_in_range(git: Git, since: str | None, limit: int | None) -> list[str]:
    """List the commits to search, oldest first. `since` is a date, an age or a revision."""
    bounds = [f"--max-count={limit}"] if limit else []
    if since is not None:
        if ago := _AGO.fullmatch(since):
            bounds.append(f"--since={ago[1]} {_UNITS[ago[2]]} ago")
        elif re.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:]+Z?)?", since):
            bounds.append(f"--since={since} 00:00" if len(since) == 10 else f"--since={since}")
        elif (
            since[:1] not in "-^"
            and not (await git.attempt("cat-file", "-e", since + "^{commit}")).status
        ):
            bounds.append(f"^{since}")
        else:  # git would take anything at all for a date.
            message = f"`{one_line(since, 60)}` is not a date, an age or a commit."
            raise MuscleError("INVALID_PARAMS", message, "Try 2026-01-31, 90d or v1.0.")
    if not await git.line("rev-parse", "--quiet", "--verify", "HEAD"):
        return []
    output = await git.run("rev-list", "--reverse", "--no-merges", *bounds, "HEAD", "--")
    return output.decode().split()


async def fixes_among(git: Git, shas: list[str]) -> list[FixCommit]:
    found = await describe_commits(git, shas, *_ONLY_FIXES)
    return [commit for commit in found if not NO_BUG.search(commit.subject)]


async def lately_fixed(git: Git) -> list[str]:
    """List the paths that recent bug fixes changed, repeating a path once for each fix."""
    names = ("--name-only", "--no-renames", "--format=", "-z", "--ignore-missing", "HEAD", "--")
    done = await git.attempt("log", "--max-count=300", "--no-merges", *_ONLY_FIXES, *names)
    return [path.strip("\n") for path in os.fsdecode(done.stdout).split("\0") if path.strip()]


async def describe_commits(git: Git, shas: list[str], *filters: str) -> list[FixCommit]:
    """Return each commit's subject and modified files, in order. Merges use the first parent."""
    if not shas:
        return []
    raw_diff = ("--raw", "-z", "--no-abbrev", "--no-renames")
    layout = ("--diff-merges=first-parent", "--format=%H %s")
    command = ("log", "--no-walk=unsorted", "--stdin", *raw_diff, *layout, *filters)
    output = await git.run(*command, stdin="\n".join(shas).encode() + b"\n")
    commits: list[FixCommit] = []
    fields = iter(os.fsdecode(output).split("\0"))
    for field in (field.lstrip("\n") for field in fields):
        if field.startswith(":"):
            _, mode, old_blob, blob, status = field.split()
            path = next(fields)
            if status == "M" and mode.startswith("100"):
                commits[-1].files.append(Modified(path, old_blob, blob))
        elif field:
            sha, _, subject = field.partition(" ")
            commits.append(FixCommit(sha, subject, []))
    return commits


async def blobs_at(git: Git, commit: str) -> dict[str, str]:
    rows = (row.split("\t", 1) for row in await git.fields("ls-tree", "-r", "-z", commit))
    return {path: header.split()[2] for header, path in rows if header.startswith("100")}
