"""What is known about one file without looking at any other.

A *chain* is a use of a name with its receivers, joined by dots and without arguments, so that
`self.store().find(key)` is `self.store.find`. Facts hold only names, never a file's literals.
"""

import functools
import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from muscle_daemon.languages.modules import Import

Kind = Literal["function", "type", "value"]

CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct", "init")


class Definition(NamedTuple):
    name: str
    """The name is empty for an anonymous function, which is kept only for its variables."""
    kind: Kind
    first: int
    last: int
    owner: str
    """The owner names the type or object that this is a member of, if any."""
    local_to: int
    """This is the first line of the function that this is local to, or else 0."""
    types: list[str]
    """These chains give a value's type, a function's result, or a type's bases."""
    variables: dict[str, str]
    """Maps a function's parameters and locals to their types' chains, empty where unknown."""


@dataclass
class Facts:
    definitions: list[Definition] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    references: dict[str, list[int]] = field(default_factory=dict)
    """Maps each chain that is called, or that ends in a constant, to the lines where it is."""

    @functools.cached_property
    def by_name(self) -> dict[str, list[Definition]]:
        named = defaultdict(list)
        for definition in self.definitions:
            named[definition.name].append(definition)
        return dict(named)

    def around(self, line: int) -> list[Definition]:
        """List the definitions that hold a line, from the innermost outwards."""
        return [each for each in reversed(self.definitions) if each.first <= line <= each.last]

    def spans(self) -> list[tuple[int, int]]:
        """List the first and last lines of the named definitions that are not local."""
        return [(d.first, d.last) for d in self.definitions if d.name and not d.local_to]

    def dumps(self) -> str:
        return json.dumps([self.definitions, self.imports, self.references], separators=(",", ":"))

    @classmethod
    def loads(cls, text: str) -> "Facts":
        definitions, imports, references = json.loads(text)
        return cls([*map(Definition._make, definitions)], [*map(Import._make, imports)], references)
