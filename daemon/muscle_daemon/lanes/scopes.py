"""The paths that a Lane declares. `*` stays within one folder, and `**` crosses folders."""

import fnmatch
import functools
import re
from collections.abc import Iterable, Sequence

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain import globs
from muscle_daemon.domain.globs import segments

_TOKEN = re.compile(r"\[!?.[^\]]*\]|.", re.S)
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_ALTERNATIVES = 50


def alternatives(scope: str) -> list[str]:
    """`{a,b}/c` is `a/c` and `b/c`, as in a shell."""
    done, waiting = list[str](), [scope]
    while waiting:
        if braces := _BRACES.search(text := waiting.pop()):
            before, after = text[: braces.start()], text[braces.end() :]
            waiting += [before + each.strip() + after for each in reversed(braces[1].split(","))]
        else:
            done.append(text)
        if len(done) + len(waiting) > _MOST_ALTERNATIVES:
            message = f"The braces of a scope give more than {_MOST_ALTERNATIVES} patterns."
            raise MuscleError("INVALID_PARAMS", message, "Name a folder above them.")
    return done


def covers(scopes: Sequence[str], path: str) -> bool:
    return globs.compiled_scopes(*scopes).match(f"/{path}") is not None


def overlap(ours: Iterable[str], theirs: Sequence[str]) -> tuple[str, str] | None:
    """Two patterns that one path could match, whether or not there is such a file yet."""
    pairs = ((a, b) for a in ours for b in theirs)
    return next((pair for pair in pairs if _meet(*map(segments, pair), "**")), None)


@functools.lru_cache(maxsize=4096)
def _meet(a: tuple[str, ...], b: tuple[str, ...], any_: str) -> bool:
    """Whether two patterns share a match. They are of segments, or of one segment's characters."""
    if not a or not b:
        return all(part == any_ for part in a + b)
    if any_ in (a[0], b[0]):
        return _meet(a[1:], b, any_) or _meet(a, b[1:], any_)
    if any_ == "**":
        alike = _meet(tuple(_TOKEN.findall(a[0])), tuple(_TOKEN.findall(b[0])), "*")
    else:
        wide, narrow = sorted(
            (a[0], b[0]), key=lambda token: token == "?" or len(token) > 1, reverse=True
        )
        alike = narrow == "?" or len(narrow) > 1 or fnmatch.fnmatchcase(narrow, wide)
    return alike and _meet(a[1:], b[1:], any_)
