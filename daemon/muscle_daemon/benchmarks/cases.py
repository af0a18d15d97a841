"""Define the cases that a benchmark runs on: projects whose bugs are known."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

Tree = Mapping[str, str]


class Span(NamedTuple):
    file: str
    first: int
    last: int


class Bug(NamedTuple):
    kind: str
    what: str
    span: Span


class PlantedCommit(NamedTuple):
    subject: str
    tree: Tree


class Planted(NamedTuple):
    """This is a bundled project that has one version with planted bugs and one without."""

    history: Sequence[PlantedCommit]
    buggy: Tree
    clean: Tree
    donor: Sequence[PlantedCommit]
    """This is the history of another project, from which the case borrows rules."""


class PullRequest(NamedTuple):
    owner: str
    name: str
    base: str
    head: str


class Case(NamedTuple):
    id: str
    language: str
    code: Planted | PullRequest
    bugs: Sequence[Bug]


class Suite(NamedTuple):
    name: str
    digest: str
    about: str
    cases: Sequence[Case]
