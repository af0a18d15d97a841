"""Read the tests in one version of a file."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from muscle_daemon.changes import text
from muscle_daemon.changes.versions import Edit, File
from muscle_daemon.languages.syntax_trees import (
    ChangeSyntax,
    Demand,
    TestCase,
    first_line,
    last_line,
)


class Assertion(NamedTuple):
    code: str
    first: int
    last: int
    demand: Demand | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(text.tokens(self.code))


class Case:
    def __init__(self, edit: Edit, file: File, syntax: ChangeSyntax, test: TestCase) -> None:
        self.edit, self.file, self.syntax, self.test = edit, file, syntax, test
        self.name, self.first, self.last = test.name, first_line(test.node), last_line(test.node)
        self.code = text.without_comments(file.path, test.body.text())
        self.whole = file.code_of(self.first, self.last)
        """This includes the test's name and decorators, which may hold its parameters."""

    @cached_property
    def tokens(self) -> list[str]:
        return text.tokens(self.code)

    @cached_property
    def words(self) -> set[str]:
        return text.words(self.code)

    @cached_property
    def key(self) -> tuple[str, ...]:
        """Return a value that is the same for two tests that do the same."""
        return self.test.marks, *self.tokens

    @cached_property
    def assertions(self) -> list[Assertion]:
        return [
            Assertion(
                text.without_comments(self.file.path, node.text()),
                first_line(node),
                last_line(node),
                self.syntax.demand(node) if self.syntax.demand else None,
            )
            for node in self.syntax.assertions(self.test.body)
        ]


def cases_in(edit: Edit, file: File) -> Iterator[Case]:
    if file.text and (syntax := file.syntax):
        yield from (Case(edit, file, syntax, test) for test in syntax.tests(file.root))
