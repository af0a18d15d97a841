"""What one edit teaches, and what all kinds of edit have in common."""

import re
from typing import NamedTuple

from ast_grep_py import SgNode

from muscle_daemon.lessons import shapes
from muscle_daemon.lessons.shapes import Holes, PatternLevel
from muscle_daemon.lessons.syntax import as_call, span

# What these are given is prose for people, which a fix rewords for its own reasons.
MESSAGES = re.compile(
    r"(?i)^(print\w*|log\w*|msg|debugf?|infof?|warning|errorf?|fatalf?|exception|assert\w*|expect|_|\w*(error|exception))$"
)


class Lesson(NamedTuple):
    kind: str
    site: SgNode
    """The old code that a check must match."""
    fixed_site: SgNode
    ladder: list[PatternLevel]
    """From general to exact."""


def other_arguments(call_node: SgNode, kept: SgNode) -> Holes:
    call = as_call(call_node)
    first, last = span(kept)
    others = (
        [a for a in call.arguments if not span(a)[0] <= first < last <= span(a)[1]] if call else []
    )
    return tuple(map(shapes.value_of, others))
