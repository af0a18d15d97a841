"""Strategies for input that is hard to handle, and a check that it was shown harmlessly."""

import re

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

_PIECES = ["\0", "\x1b[2J", "\r", "\n", "\x7f", "\x85", "\u2028", "\u202e", "\ud83d", "\udcff"]
_PIECES += ['"', "'''", '"""', "\\", "`", "<!--", "-->", "---", "../", "{a,b}", "[", "$A", "é😀"]
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

TEXT = st.lists(st.sampled_from([*_PIECES, "word", " "]), max_size=6).map("".join)
UNICODE = TEXT.map(lambda text: text.encode(errors="ignore").decode())
JSON = st.recursive(
    TEXT | st.none() | st.booleans() | st.floats() | st.sampled_from([0, -1, 2, 10**30]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


def spoiled(record, values=TEXT | JSON):
    """Return a strategy for a valid record in which one or two values have been replaced."""
    changes = st.dictionaries(st.sampled_from(sorted(record)), values, min_size=1, max_size=2)
    return changes.map(record.__or__)


def on_one_project(examples):
    """Return settings for a property whose examples share a daemon, which is slow to start."""
    return settings(max_examples=examples, suppress_health_check=list(HealthCheck))


def is_harmless(output):
    return not _UNSAFE.search(output)
