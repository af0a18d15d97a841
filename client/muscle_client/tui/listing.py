"""Load the rows of a view, keeping only those near the cursor if the daemon pages them."""

from dataclasses import dataclass, field

from muscle_client.tui.line import Line
from muscle_client.tui.view import Item, View

_WINDOW = 300


@dataclass
class Listing:
    view: View
    state: str = ""
    query: str = ""
    cursor: int = 0
    total: int = 0
    start: int = 0
    items: list[Item] = field(default_factory=list)
    loaded: bool = False
    cut: bool = False
    """This is true if the row limit was reached, so the daemon may have older rows."""

    def at(self, index: int) -> Item | None:
        return self.items[index - self.start] if 0 <= index - self.start < len(self.items) else None

    @property
    def current(self) -> Item | None:
        return self.at(self.cursor)

    def move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, self.total - 1))

    def start_over(self) -> None:
        """Clear the rows when the state or query changes, so that no key acts on an old row."""
        self.cursor, self.start, self.items, self.loaded = 0, 0, [], False

    def runs_short(self) -> bool:
        margin = _WINDOW // 4
        ends = max(0, self.cursor - margin), min(self.total - 1, self.cursor + margin)
        return bool(self.total) and any(self.at(index) is None for index in ends)

    async def load(self, line: Line) -> None:
        """Reload the rows. The cursor follows its row, or moves to the next if that one is gone."""
        view, asked = self.view, (self.state, self.query)
        method, params = view.source
        start = max(0, self.cursor - _WINDOW // 2) if view.states else 0
        if view.states:
            params = params | {"offset": start, "limit": _WINDOW, "count": True}
            params |= {"state": self.state, "search": self.query.strip() or None}
        result = await line.call(method, **params)
        if asked != (self.state, self.query):
            return
        items: list[Item] = result[view.items]
        self.cut = not view.states and len(items) >= params.get("limit", len(items) + 1)
        if not view.states:
            items = [item for item in items if self._matches(item)]
        places = {view.identity(item): start + index for index, item in enumerate(items)}
        onward = self.items[self.cursor - self.start :] if self.current else []
        kept = (places[key] for key in map(view.identity, onward) if key in places)
        self.start, self.items, self.loaded = start, items, True
        self.total = result["total"] if view.states else len(items)
        self.move_to(next(kept, self.cursor))

    def _matches(self, item: Item) -> bool:
        text = " ".join(map(str, (*self.view.row(item), *item.values()))).casefold()
        return all(word in text for word in self.query.casefold().split())
