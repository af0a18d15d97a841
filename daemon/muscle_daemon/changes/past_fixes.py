"""Read the small bug fixes in the history of some files, following them through renames."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from muscle_daemon import languages
from muscle_daemon.changes.task import FileTexts, Task
from muscle_daemon.changes.versions import Edit, git, read_objects
from muscle_daemon.domain.fix_messages import NO_BUG, SAYS_FIX

_MOST_COMMITS = 2000
_MOST_FIXES_EACH = 40
_MOST_RENAMES = 3
_MOST_FILES = 6
_MOST_LINES = 80
# `handle`, `avoid` and the like also describe features, whose code later changes rightly replace.
_NOT_A_FIX = re.compile(
    r"(?i)^(?:feat|refactor|perf|chore|add|support|implement|improve|merge|wip|release|bump)\b"
    r"|^v?\d+\.\d+"
)
_SAYS_FIX = re.compile(
    rf"(?i){SAYS_FIX}|\b(?:don'?t|do not|never|no longer|stop|ensure|guard|mitigat|reject|restore"
    r"|preserve|respect|hono(?:u)?r|propagate|sanitiz|escape|harden|deadlock|hang|overflow|nil|CVE-|GHSA-)"
)
# A squashed commit lists its steps, and those that say `fix` mend only the steps before them.
_BODY_SAYS_FIX = re.compile(
    r"(?im)^(?:bug ?)?fix(?:e[sd])?\b|\bfix(?:e[sd])?:? (?:#|https)|\b(?:regression|CVE-|GHSA-)"
)


class PastFix(NamedTuple):
    commit: str
    subject: str
    edit: Edit


class _Entry(NamedTuple):
    commit: str
    subject: str
    body: str
    status: str
    old_blob: str
    blob: str
    path: str
    old_path: str


def of_files(task: Task, paths: Sequence[str]) -> dict[str, list[PastFix]]:
    """Map each path, as it is at the base, to its fixes, newest first."""
    found: dict[str, list[_Entry]] = {path: [] for path in paths}
    names, starts = {path: path for path in paths}, [task.base or "HEAD"]
    for _ in range(_MOST_RENAMES + 1):
        limit = f"--max-count={_MOST_COMMITS}"
        entries = list(_log(task, limit, "--no-merges", "--no-renames", *starts, "--", *names))
        for entry in (entry for entry in entries if entry.path in names):
            if entry.status == "M" and _is_a_fix(entry):
                found[names[entry.path]].append(entry)
        # The newest commit that added a file may have moved it there.
        births = {entry.path: entry.commit for entry in reversed(entries) if entry.status == "A"}
        if not births:
            break
        moves = _log(
            task,
            "--no-walk",
            "--min-parents=1",
            "--find-renames",
            "--diff-filter=R",
            *set(births.values()),
            "--",
        )
        moved = [entry for entry in moves if births.get(entry.path) == entry.commit]
        names = {entry.old_path: names[entry.path] for entry in moved}
        starts = sorted({f"{entry.commit}^" for entry in moved})
        if not moved:
            break
    recent = {path: entries[:_MOST_FIXES_EACH] for path, entries in found.items()}
    small = _small_among(task, {entry.commit for entries in recent.values() for entry in entries})
    return {
        path: _read(task, [e for e in entries if e.commit in small])
        for path, entries in recent.items()
    }


def _is_a_fix(entry: _Entry) -> bool:
    if _NOT_A_FIX.search(entry.subject) or NO_BUG.search(entry.subject.partition(" (")[0][:25]):
        return False
    subject = entry.subject.replace("fixture", "")
    return bool(_SAYS_FIX.search(subject) or _BODY_SAYS_FIX.search(entry.body))


def _log(task: Task, *arguments: str) -> Iterator[_Entry]:
    layout = "--raw", "-z", "--no-abbrev", "--no-color", "--no-show-signature", "--format=%H %s%n%b"
    # In a partial clone, finding renames can fail for want of a file's content.
    output = git(task, "-c", "log.follow=false", "log", *layout, *arguments, accept=128)
    fields, commit, subject, body = iter(os.fsdecode(output).split("\0")), "", "", ""
    for field in (field.lstrip("\n") for field in fields):
        if field.startswith(":"):
            _, _, old_blob, blob, status = field.split()
            old_path = next(fields, "")
            path = next(fields, "") if status[0] in "RC" else old_path
            yield _Entry(commit, subject, body, status[0], old_blob, blob, path, old_path)
        elif field:
            commit, _, message = field.partition(" ")
            subject, _, body = message.partition("\n")


def _small_among(task: Task, commits: set[str]) -> set[str]:
    """Keep the commits that change few files of code, since a larger one is more than its fix."""
    counts = dict.fromkeys(commits, 0)
    for entry in _log(task, "--no-walk", "--no-renames", *commits, "--") if commits else ():
        is_code = languages.language_of(entry.path).kind == "code"
        counts[entry.commit] += is_code and not languages.is_test(entry.path)
    return {commit for commit, count in counts.items() if count <= _MOST_FILES}


def _read(task: Task, entries: Sequence[_Entry]) -> list[PastFix]:
    texts = read_objects(task, [blob for entry in entries for blob in (entry.old_blob, entry.blob)])
    fixes = []
    for entry, before, after in zip(entries, texts[::2], texts[1::2], strict=True):
        edit = Edit(FileTexts(entry.path, entry.path, before, after))
        if before and after and sum(map(len, edit.line_changes)) <= _MOST_LINES:
            fixes.append(PastFix(entry.commit, entry.subject, edit))
    return fixes
