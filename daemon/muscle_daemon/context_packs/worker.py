"""Read a project's files and rank them for a task. This runs in a worker process."""

import os
import posixpath
import time
from collections.abc import Sequence
from typing import Any

from muscle_daemon.context_packs import PACK_MARK, words
from muscle_daemon.context_packs.imports import Imports
from muscle_daemon.context_packs.ranking import RankedFile, Search, is_source
from muscle_daemon.domain.source import UnreadableError
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.system.masking import mask_source
from muscle_daemon.workspace.content import FileCache

_READING_SECONDS = 25
_MIN_SCORE_SHARE = 0.75
_MAX_GUESSED = 5


def rank(
    root: str,
    task: str,
    paths: Sequence[str],
    scope: Sequence[str] | None,
    named: Sequence[str],
    commits: Sequence[tuple[str, Sequence[str]]],
    limit: int,
    secrets: frozenset[str],
) -> dict[str, Any]:
    """Return the fields of `likely.Found`. Files larger than `limit` bytes are not read."""
    search, imports, lines = Search(task, named), Imports(), {}
    inside = set(scope or ())
    wanted = inside.union(named)
    terms = set(words.terms(task))
    paths = sorted(
        paths,
        key=lambda p: (p not in wanted, terms.isdisjoint(words.terms(p)), not is_source(p), p),
    )
    deadline, unread, skipped = time.monotonic() + _READING_SECONDS, 0, dict[str, str]()
    for done, path in enumerate(paths):
        if time.monotonic() > deadline:
            unread = len(paths) - done
            break
        text, reason = _read(root, path, limit)
        if text.startswith(PACK_MARK):  # A pack that was written into the project is no input.
            continue
        if reason:
            if path in wanted:
                skipped[path] = reason
            continue
        search.add(path, text)
        lines[path] = text.count("\n") + (text[-1:] not in ("", "\n"))
        if language_of(path).kind == "code":
            imports.add(path, text)

    def masked_text(path: str) -> str:
        code = language_of(path).kind == "code"
        return mask_source(_read(root, path, limit)[0], secrets, code=code).text

    pool = [path for path in lines if scope is None or path in inside]
    ranked = search.ranked(commits, pool, masked_text)
    ranked = [each for each in ranked if scope is not None or each.has_evidence]
    basis, core = _core(ranked, None if scope is None else pool)
    sources = list(filter(is_source, core))
    holders = [path for path in pool if search.candidates[path].holds_a_name]
    return {
        "files": [
            {
                "file": each.path,
                "score": round(each.score, 2),
                "why": search.why(each),
                "lines": lines[each.path],
                "tests": imports.tests(each.path)[:5] if is_source(each.path) else [],
            }
            for each in ranked
        ],
        "core": core,
        "pool": None if scope is None else sorted(pool),
        "skipped": skipped,
        "unread": unread,
        "extent": {
            "basis": basis,
            "files": len(core),
            "lines": sum(lines[path] for path in core),
            "folders": len({posixpath.dirname(path) for path in core}),
            "used_by": sum(not is_test(path) for path in imports.users(sources)),
            "source_files": len(sources),
            "tested": sum(bool(imports.tests(path)) for path in sources),
            "name_uses": len(holders) if basis == "named" else 0,
        },
    }


def _core(ranked: Sequence[RankedFile], scope: list[str] | None) -> tuple[str, list[str]]:
    """Return how the task's main files were identified, and the paths of those files."""
    if named := [c.path for c in ranked if c.signals["named"] or c.signals["defines"] >= 0.5]:
        return "named", named
    if scope is not None:
        return "given", sorted(scope)
    close = [c.path for c in ranked if c.score >= _MIN_SCORE_SHARE * ranked[0].score]
    return "guessed" if close else "none", close[:_MAX_GUESSED]


def _read(root: str, path: str, limit: int) -> tuple[str, str | None]:
    """Return a file's text, and the reason to skip the file if there is one."""
    full = os.path.join(root, path)
    if os.path.realpath(full) != full:
        return "", "symbolic link"
    try:
        content = FileCache().open(root, path, limit)
        if isinstance(content, str):
            return "", content
        return content.read(), "generated" if content.facts.generated else None
    except (OSError, UnreadableError):
        return "", "cannot be read"
