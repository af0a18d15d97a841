"""Split prose and code into stems, so that `parseHeaders` matches "parsing headers"."""

import functools
import re
from collections import Counter

from muscle_daemon.domain.wording import stem

_SEPARATORS = bytes(c if c > 127 or chr(c).isalnum() or c == 95 else 32 for c in range(256))
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\da-zA-Z_]+")
_NAME = re.compile(r"`([A-Za-z_][\w.]*)(?:\(\))?`|([A-Za-z_]\w*)(\()?")
_IDENTIFIER_SHAPE = re.compile(r"[^\W_]_|_[^\W_]|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}")
_STOP_WORDS = frozenset(
    "a an the of in on at to for from by with without via into and or but not no is are was be "  # noqa: SIM905
    "been it its this that these those as when if then than so can could should would will do does "
    "don doesn we our you your my me please use using make add fix update change remove also only "
    "all some any more new now there here what which why how has have need want let up masked "
    "instead".split()
)


def identifiers(text: str) -> Counter[bytes]:
    """Count a text's identifiers, without a regex, which would be ten times slower."""
    return Counter(text.encode(errors="replace").translate(_SEPARATORS).split())


@functools.lru_cache(maxsize=4096)
def stems(identifier: str) -> tuple[str, ...]:
    parts = (part.lower() for part in _PART.findall(identifier[:200]))
    return tuple(stem(part) for part in parts if len(part) > 1 and part not in _STOP_WORDS)


def terms(text: str) -> list[str]:
    """Return the distinct stems of a text, in order."""
    return list(dict.fromkeys(each for word in re.findall(r"\w+", text) for each in stems(word)))


class TermCounter:
    """Counts chosen stems in many texts, splitting only the identifiers that could hold one."""

    def __init__(self, wanted: set[str]) -> None:
        self._wanted = wanted
        # A stem starts its word, but for the `y` of `-ies`. Other scripts are always looked at.
        starts = (re.escape(term.removesuffix("y").encode()) for term in wanted)
        self._may_hold = re.compile(b"|".join([*starts, rb"[\x80-\xff]"]), re.IGNORECASE).search
        self._seen: set[bytes] = set()
        self._held: dict[bytes, list[str]] = {}

    def counts(self, found: Counter[bytes]) -> Counter[str]:
        new = set(found) - self._seen
        self._seen |= new
        for identifier in filter(self._may_hold, new):
            own = stems(identifier.decode(errors="replace"))
            self._held[identifier] = [each for each in own if each in self._wanted]
        totals = Counter[str]()
        for identifier in filter(self._held.get, found):
            for term in self._held[identifier]:
                totals[term] += found[identifier]
        return totals


def spellings(text: str) -> dict[str, str]:
    """Map each stem to the first word of the text that has it."""
    parts = _PART.findall(text)
    return {each: part.lower() for part in reversed(parts) for each in stems(part)}


def names(text: str) -> list[str]:
    """Find the words that must be code: in backticks, called, or shaped like an identifier."""
    found: list[str] = []
    for quoted, word, called in _NAME.findall(text):
        if quoted:
            found += quoted.split(".")
        elif called or _IDENTIFIER_SHAPE.search(word):
            found.append(word)
    return [name for name in dict.fromkeys(found) if len(name) > 2]
