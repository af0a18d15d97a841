"""Learn from git's history which files change together, and where bugs were fixed."""

from collections import Counter
from collections.abc import Collection, Container, Sequence
from typing import NamedTuple

from muscle_daemon.context_packs import words
from muscle_daemon.domain.record import Record
from muscle_daemon.workspace import fixes
from muscle_daemon.workspace.git import Git

_COMMITS = 1000
# A commit that touches more files is a sweep, such as a reformatting, and shows no real link.
_MAX_FILES = 20
_MIN_TOGETHER = 3
_MIN_SHARE = 0.25


class PastChange(NamedTuple):
    sha: str
    subject: str
    """The commit's subject line, with secrets not masked."""
    paths: list[str]
    is_fix: bool


class Companion(Record):
    file: str
    changes_with: str
    together: int
    out_of: int


async def recent(git: Git) -> list[PastChange]:
    """Return the recent commits, newest first, except those that touch very many files."""
    shas = (await fixes.commits_in_range(git, None, _COMMITS))[::-1]
    fix_shas = {commit.sha for commit in await fixes.fixes_among(git, shas)}
    return [
        PastChange(c.sha, c.subject[:300], [file.path for file in c.files], c.sha in fix_shas)
        for c in await fixes.describe_commits(git, shas)
        if 0 < len(c.files) <= _MAX_FILES
    ]


def fixes_in(changes: Sequence[PastChange], paths: Collection[str]) -> list[PastChange]:
    wanted = set(paths)
    return [change for change in changes if change.is_fix and not wanted.isdisjoint(change.paths)]


def companions(
    changes: Sequence[PastChange], paths: Sequence[str], existing: Container[str]
) -> list[Companion]:
    """Find the other files that usually change along with `paths`, the most reliable first."""
    found = []
    for path in paths:
        own = [change for change in changes if path in change.paths]
        beside = Counter(other for change in own for other in change.paths if other not in paths)
        found += [
            Companion(file=other, changes_with=path, together=times, out_of=len(own))
            for other, times in beside.items()
            if other in existing and times >= max(_MIN_TOGETHER, _MIN_SHARE * len(own))
        ]
    best: dict[str, Companion] = {}
    # Adding two makes 3 of 3 count for less than 18 of 20.
    for each in sorted(found, key=lambda each: (-each.together / (each.out_of + 2), each.file)):
        best.setdefault(each.file, each)
    return list(best.values())


def fixes_like(task: str, changes: Sequence[PastChange]) -> list[PastChange]:
    """Sort commits by the words that they share with the task, and then newest first."""
    terms = set(words.terms(task))
    return sorted(changes, key=lambda change: -len(terms.intersection(words.terms(change.subject))))
