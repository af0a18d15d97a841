"""Compare and generalise short texts, such as the titles of findings, without a model."""

import difflib
import re

from muscle_daemon.domain.text import squeeze

_CODE = (
    r"`[^`]*`|(?<![\w./-])[\w./-]*(?:\w[_.]\w|\w/[\w/]+\.\w|[a-z]{2}[A-Z])"
    r"[\w./-]*(?::\d+)?(?:\(\))?|\b_\w+|\w+\(\)"
)
_PLACE = re.compile(
    rf"\s+(?:in|at|inside|within|on)\s+(?:the\s+)?(?:(?:function|method|class|file)\s+)?"
    rf"(?:{_CODE}|lines? \d+)(?:\s+(?:function|method))?"
)
# Any finding might use these words, so they say nothing about which mistake it is.
_STOP_WORDS = frozenset(
    "a an the of in on at to for from by with via through into and or is are be being been it its "  # noqa: SIM905
    "this that as when if can may could might will use used using uses possible potential "
    "possibly missing check bug issue problem risk vulnerability function method code here "
    "allows causes leads due".split()
)
_NEGATIONS = frozenset({"no", "not", "never", "dont", "avoid", "without"})
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ating|ated|ates?|ions?|ings?|ers?|ors?|ed|ly|e?s|e)$")


def keywords(text: str) -> list[str]:
    """Split a text into lower-case words, without those that any finding might use."""
    words = re.findall(r"[^\W_]+", text.lower().replace("n't", "nt"))
    return [word for word in words if word not in _STOP_WORDS]


def terms(text: str) -> frozenset[str]:
    return frozenset(map(stem, keywords(text)))


def without_place(title: str) -> str:
    """Remove the location from a title, so `SQL injection in get_user` becomes `SQL injection`."""
    return _PLACE.sub("", title).strip() or title


def without_names(title: str) -> str:
    """Remove the location and all identifiers and paths from a finding's title."""
    return squeeze(re.sub(_CODE, "", without_place(title))).strip(" :,")


def topic(title: str) -> frozenset[str]:
    """Return the stems that say which mistake a title means, using names only as a last resort."""
    title = title.replace("n't", " not")
    # `not closed` becomes the single term `notclosed`, so that it differs from `closed`.
    title = re.sub(r"(?i)\b(?:not|never) (?:be |being )?(?=\w)", "not", title)
    general = terms(without_names(title))
    return general if len(general) > 1 else terms(without_place(title))


def topic_overlap(one: frozenset[str], other: frozenset[str]) -> float:
    """Score two topics' overlap from 0 to 1, giving 0 unless they could be the same mistake."""
    shared = len(one & other)
    if not shared or any(term.isdigit() for term in one ^ other):
        return 0
    if any(f"not{term}" in one | other for term in one ^ other):
        return 0
    overlap = shared / len(one | other)
    contained = shared == min(len(one), len(other))
    return overlap if one == other or (shared > 1 and (overlap >= 0.6 or contained)) else 0


def text_similarity(one: str, other: str) -> float:
    """Score two statements' similarity from 0 to 1. Opposites or different numbers score 0."""
    first, second = terms(one), terms(other)
    numbers = any(term.isdigit() for term in first ^ second)
    if numbers or bool(first & _NEGATIONS) != bool(second & _NEGATIONS):
        return 0
    words = [re.findall(r"\w+", text.lower()) for text in (one, other)]
    if first == second:
        words = [[stem(word) for word in side if word not in _STOP_WORDS] or side for side in words]
    return difflib.SequenceMatcher(None, " ".join(words[0]), " ".join(words[1])).ratio()


def first_sentence(text: str) -> str:
    return re.split(r"(?<=[.!?])\s", squeeze(text), maxsplit=1)[0]


def stem(word: str) -> str:
    """Cut the ending off a lower-case word, so that `parsing`, `parser` and `parsed` are equal."""
    word = re.sub(r"(?<=\w{2})ie[sd]$", "y", word)
    word = word if word.endswith("ss") else _ENDING.sub("", word)
    return re.sub(r"(?<=\w{2})([b-df-hj-np-tv-z])\1$", r"\1", word)
