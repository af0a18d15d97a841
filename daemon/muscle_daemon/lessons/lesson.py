"""Define the lesson that one edit teaches, and the helpers that all kinds of edit share."""

import re
from typing import NamedTuple

from ast_grep_py import SgNode

from muscle_daemon.lessons import shapes
from muscle_daemon.lessons.shapes import Holes, PatternLevel
from muscle_daemon.lessons.syntax import as_call, span

# These functions take messages for people, so a change to their arguments teaches nothing.
MESSAGES = re.compile(
    r"(?i)^(print\w*|log\w*|msg|debugf?|infof?|warning|errorf?|fatalf?|exception|assert\w*|expect|_|\w*(error|exception))$"
)


class Lesson(NamedTuple):
    kind: str
    site: SgNode
    """This is the old code, which a trigger must match."""
    fixed_site: SgNode
    ladder: list[PatternLevel]
    """These are the candidate patterns, from the most general to the exact one."""


def other_arguments(call_node: SgNode, kept: SgNode) -> Holes:
    if not (call := as_call(call_node)):
        return ()
    first, last = span(kept)
    others = [a for a in call.arguments if not span(a)[0] <= first < last <= span(a)[1]]
    return tuple(map(shapes.value_of, others))
