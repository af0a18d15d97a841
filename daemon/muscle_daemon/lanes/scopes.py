"""Match and compare the scopes of Lanes. `*` stays within one folder, and `**` crosses folders."""

import fnmatch
import functools
import re
from collections.abc import Iterable, Sequence

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain import globs
from muscle_daemon.domain.globs import segments
from muscle_daemon.runtime.operation import checked_scope

_TOKEN = re.compile(r"\[!?.[^\]]*\]|.", re.S)


def alternatives(scope: str) -> list[str]:
    """Expand braces as a shell does, so that `{a,b}/c` becomes `a/c` and `b/c`."""
    if scope.startswith("!"):
        message = "A Lane's scope cannot start with `!`."
        raise MuscleError("INVALID_PARAMS", message, "Name the paths that the Lane may edit.")
    if len(found := globs.alternatives(scope)) > globs.MOST_ALTERNATIVES:
        message = f"The braces of a scope give more than {globs.MOST_ALTERNATIVES} patterns."
        raise MuscleError("INVALID_PARAMS", message, "Name a folder above them.")
    return found


def checked(given: Iterable[str]) -> list[str]:
    """Expand and validate scopes, which are relative to the checkout's root."""
    found = list(
        dict.fromkeys(checked_scope(each) for text in given for each in alternatives(text))
    )
    for scope in (scope for scope in found if scope.count("*") > 8):
        raise MuscleError(
            "INVALID_PARAMS", f"The scope `{scope}` has too many wildcards.", "Split it."
        )
    return found


def covers(scopes: Sequence[str], path: str) -> bool:
    return globs.compiled_scopes(*scopes).match(f"/{path}") is not None


def overlap(ours: Iterable[str], theirs: Sequence[str]) -> tuple[str, str] | None:
    """Find a pattern on each side such that one path, existing or not, could match both."""
    pairs = ((a, b) for a in ours for b in theirs)
    return next((pair for pair in pairs if _intersect(*map(segments, pair), "**")), None)


@functools.lru_cache(maxsize=4096)
def _intersect(a: tuple[str, ...], b: tuple[str, ...], star: str) -> bool:
    """Tell whether two patterns, split into path segments or into characters, share a match."""
    if not a or not b:
        return all(part == star for part in a + b)
    if star in (a[0], b[0]):
        return _intersect(a[1:], b, star) or _intersect(a, b[1:], star)
    if star == "**":
        alike = _intersect(tuple(_TOKEN.findall(a[0])), tuple(_TOKEN.findall(b[0])), "*")
    else:
        wide, narrow = (a[0], b[0]) if a[0] == "?" or len(a[0]) > 1 else (b[0], a[0])
        alike = narrow == "?" or len(narrow) > 1 or fnmatch.fnmatchcase(narrow, wide)
    return alike and _intersect(a[1:], b[1:], star)
