"""The dashboard's dialogs: a form, a confirmation, and the list of keys."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widgets import Input, Static

from muscle_client.tui.view import Question


async def typed_into(field: Input) -> None:
    """Wait until an input field has processed the keys that were sent to it."""
    done = asyncio.Event()
    field.call_later(done.set)
    await done.wait()


class Field(Input):
    def on_paste(self, event: events.Paste) -> None:
        """Paste all the lines as one, where `Input` would keep only the first."""
        event.prevent_default().stop()
        self.replace(" ".join(event.text.splitlines()), *self.selection)


class Form(ModalScreen[dict[str, str] | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", priority=True),
        Binding("enter", "accept", priority=True),
    ]

    def __init__(
        self,
        title: str,
        questions: Sequence[Question],
        values: Mapping[str, str],
        problem: str = "",
    ) -> None:
        super().__init__()
        self._heading, self._problem = title, problem
        self._inputs = {
            Field(
                values.get(question.param, ""),
                placeholder=" · ".join(question.choices),
                suggester=SuggestFromList(question.choices, case_sensitive=False),
                compact=True,
            ): question
            for question in questions
        }

    def on_mount(self) -> None:
        self.set_focus(next(iter(self._inputs)))

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(Text(self._heading, "bold"))
            for field, question in self._inputs.items():
                yield Static(Text(question.prompt), classes="prompt")
                yield field
            if self._problem:
                yield Static(Text(self._problem, "red"), classes="prompt")
            completes = any(question.choices for question in self._inputs.values())
            hint = "→ complete   " if completes else ""
            yield Static(f"enter accept   {hint}esc cancel", classes="hint")

    async def action_accept(self) -> None:
        fields, later = list(self._inputs), []
        if isinstance(field := self.focused, Field):
            await typed_into(field)
            later = fields[fields.index(field) + 1 :]
        blank = [f for f, q in self._inputs.items() if not q.optional and not f.value.strip()]
        if later or blank:
            self.set_focus((later or blank)[0])
        else:
            self.dismiss({q.param: f.value for f, q in self._inputs.items() if f.value.strip()})


class Confirm(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)"),
        Binding("n,escape", "dismiss(False)"),
    ]

    def __init__(self, consequence: str) -> None:
        super().__init__()
        self._consequence = consequence

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(Text(self._consequence))
            yield Static("y go ahead   n cancel", classes="hint")


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q,enter", "dismiss")]

    def __init__(self, content: RenderableType) -> None:
        super().__init__()
        self._content = content

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog"):
            yield Static(self._content)
