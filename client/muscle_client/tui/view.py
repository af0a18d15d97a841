"""The types that declare a view: its list, a row's detail, and keys that each call an operation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rich.console import RenderableType
from rich.text import Text

Item = dict[str, Any]
Call = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Question:
    param: str
    prompt: str
    initial: Callable[[Item], str] = lambda _: ""
    choices: Sequence[str] = ()
    """These answers are suggested as the user types."""
    optional: bool = False


@dataclass(frozen=True)
class Action:
    key: str
    label: str
    help: str
    call: Callable[[Item], Call]
    when: Callable[[Item], object] | None = lambda _: True
    """This tells whether the action applies to a row. It is None if the action needs no row."""
    questions: Sequence[Question] = ()
    moves_on: bool = False
    """If this is true, the cursor moves to the next row once the questions are answered."""
    outcome: Callable[[Item], list[str]] | None = None
    """This turns the result into a message. By default the command line's text is shown."""


@dataclass(frozen=True)
class View:
    name: str
    key: str
    topics: Sequence[str]
    """The view reloads when the change feed reports one of these topics."""
    source: Call
    items: str
    """The rows are under this key in the result of the `source` call."""
    identity: Callable[[Item], object]
    row: Callable[[Item], Sequence[Text | str]]
    empty: str
    columns: Mapping[str, int] = field(default_factory=dict)
    """This maps headings to widths; the last takes the rest. If empty, each cell gets a line."""
    detail: Callable[[Item], Call | None] = lambda _: None
    card: Callable[[Item], RenderableType] | None = None
    """This draws the detail, or the row if it has none. The default is the command line's text."""
    summary: Call | None = None
    """The result of this call fills the detail pane while there are no rows."""
    actions: Sequence[Action] = ()
    states: Sequence[str] = ()
    """The user cycles through these `state` filters. With any, the daemon pages and searches."""
    place: Callable[[Item], tuple[str, int]] | None = None
    """This returns the file and line that an editor opens for a row."""
