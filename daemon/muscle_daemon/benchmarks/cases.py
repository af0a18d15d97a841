"""What a benchmark runs on: projects whose bugs are known."""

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
    """A project of our own, which exists with its bugs and without them."""

    history: Sequence[PlantedCommit]
    buggy: Tree
    clean: Tree
    donor: Sequence[PlantedCommit]
    """The history of another project, whose lessons this one imports."""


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
