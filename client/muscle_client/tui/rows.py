"""Draw the part of a listing that fits, whatever its length."""

from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from muscle_client.tui.listing import Listing
from muscle_client.tui.view import Item, View


class Rows(Widget):
    COMPONENT_CLASSES = {"rows--cursor"}  # noqa: RUF012
    ALLOW_SELECT = False

    class Moved(Message):
        """The message that is posted when the mouse moves the cursor."""

    def __init__(self, listing: Listing) -> None:
        super().__init__()
        self.listing = listing
        self._top = 0

    @property
    def page(self) -> int:
        heading, each = self._heights()
        return max(1, (self.size.height - heading) // each)

    def render(self) -> Text:
        listing, view, width = self.listing, self.listing.view, self.size.width
        if not listing.total:
            return Text(_why_empty(listing) if listing.loaded else "", "dim")
        self._top = max(min(self._top, listing.cursor), listing.cursor - self.page + 1)
        self._top = max(0, min(self._top, listing.total - self.page))
        lines = [Text(" ", "dim") + _columns(view, list(view.columns))] if view.columns else []
        for index in range(self._top, min(self._top + self.page, listing.total)):
            for text in self._row_lines(listing.at(index)):
                # The mark is for terminals without colour.
                line = Text.assemble(("▌" if index == listing.cursor else " ", "cyan"), text)
                line.truncate(width, overflow="ellipsis", pad=True)
                if index == listing.cursor:
                    line.stylize_before(self.get_component_rich_style("rows--cursor"))
                lines.append(line)
        return Text("\n", no_wrap=True).join(lines)

    def on_click(self, event: events.Click) -> None:
        heading, each = self._heights()
        if offset := event.get_content_offset(self):
            self._move(self._top + (offset.y - heading) // each)

    def on_mouse_scroll_down(self) -> None:
        self._move(self.listing.cursor + 1)

    def on_mouse_scroll_up(self) -> None:
        self._move(self.listing.cursor - 1)

    def _row_lines(self, item: Item | None) -> list[Text]:
        view = self.listing.view
        if not item:  # The row is still loading.
            return [Text("") for _ in range(self._heights()[1])]
        cells = view.row(item)
        return [_columns(view, cells)] if view.columns else [_flat(cell) for cell in cells]

    def _move(self, index: int) -> None:
        self.listing.move_to(index)
        self.post_message(self.Moved())

    def _heights(self) -> tuple[int, int]:
        """Return the height of the heading and the height of one row, in lines."""
        return (1, 1) if self.listing.view.columns else (0, 2)


def _why_empty(listing: Listing) -> str:
    view = listing.view
    if listing.query:
        return f"Nothing matches “{listing.query}”. Escape shows all."
    if listing.state in view.states[1:-1]:
        return f"No {view.items} are in the state “{listing.state}”. `s` shows the next."
    ways = [f"{action.key}: {action.help}." for action in view.actions if action.when is None]
    return "\n\n".join([view.empty, *ways])


def _flat(cell: Text | str) -> Text:
    text = Text(cell) if isinstance(cell, str) else cell.copy()
    text.plain = text.plain.replace("\n", " ").replace("\t", " ")
    return text


def _columns(view: View, cells: Sequence[Text | str]) -> Text:
    texts = [_flat(cell) for cell in cells]
    for text, width in zip(texts[:-1], view.columns.values(), strict=False):
        text.truncate(width, overflow="ellipsis", pad=True)
    return Text("  ").join(texts)
