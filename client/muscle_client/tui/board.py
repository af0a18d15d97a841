"""The dashboard's only screen, which shows a view's rows, the current row's detail and its keys."""

import asyncio
import contextlib
import os
from typing import Any, ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, VerticalScroll
from textual.screen import Screen
from textual.widgets import Footer, Input, Static, Tab, Tabs

from muscle_client import feed
from muscle_client.render.tasks import is_waiting
from muscle_client.render.terminal import one_line
from muscle_client.tui import cards, editor, headline, keys
from muscle_client.tui.dialogs import Confirm, Form, Help, typed_into
from muscle_client.tui.line import Line
from muscle_client.tui.listing import Listing
from muscle_client.tui.rows import Rows
from muscle_client.tui.view import Action, Item
from muscle_client.tui.views import VIEWS
from muscle_client.wire.errors import EXIT_USAGE, MuscleError

_HEADLINE_TOPICS = {"findings", "jobs", "settings"}
_ROWS_TIMEOUT = 1
_EVERY_DAY = ("T", "J", "W", "M", "F")


class Board(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = list(keys.BINDINGS)
    AUTO_FOCUS = ""

    def __init__(self, line: Line) -> None:
        super().__init__()
        self._line = line
        self._listings = [Listing(view, state=next(iter(view.states), "")) for view in VIEWS]
        self._rows = Rows(self._listings[0])
        self._tab_of = {view.key: Tab(view.name, id=view.key) for view in VIEWS}
        self._tabs = Tabs(*self._tab_of.values(), Tab("? more", id="more", disabled=True))
        self._search = Input(placeholder="Search", compact=True, select_on_focus=False)
        self._card, self._headline = Static(), Static(id="headline")
        self._detail = VerticalScroll(self._card, can_focus=False)
        self._body = Container(self._rows, self._detail, id="body")
        self._stale: set[str] = set()
        self._asked = False
        self._reload_needed, self._rows_loaded = asyncio.Event(), asyncio.Event()
        self._detail_identity: object = None
        self._status = headline.Standing(os.path.basename(line.project.checkout))

    @property
    def listing(self) -> Listing:
        return self._rows.listing

    def compose(self) -> ComposeResult:
        self._tabs.can_focus = self._search.display = False
        self._show_tabs()
        yield from (self._headline, self._tabs, self._body, self._search)
        yield Footer(compact=True)

    def on_mount(self) -> None:
        feed.relay(self._line.project, self._feed_changed)
        self.run_worker(self._reload_loop())
        self._request_reload("rows", "headline", asked=False)

    def on_resize(self) -> None:
        self._draw()

    def check_action(self, action: str, parameters: tuple[Any, ...]) -> bool:
        listing = self.listing
        if self.focused is self._search:
            return action in ("back", "zoom", "move")
        if action == "act":
            view, chosen = VIEWS[parameters[0]], VIEWS[parameters[0]].actions[parameters[1]]
            return view is listing.view and (
                chosen.when is None or bool(listing.current and chosen.when(listing.current))
            )
        if action == "edit":
            return bool(listing.view.place and listing.current)
        return action != "next_state" or bool(listing.view.states)

    async def action_show(self, index: int) -> None:
        self._show(index)
        await self._wait_for_rows()

    def _show(self, index: int) -> None:
        self._rows.listing = listing = self._listings[index]
        self._show_tabs()
        self._tabs.active = listing.view.key
        self._body.set_classes("stacked" if listing.view.columns else "")
        self._search.value, self._search.display = listing.query, bool(listing.query)
        self._card.update("")
        self.app.clear_notifications()
        self._request_reload("rows")

    def action_step(self, by: int) -> None:
        shown = [index for index, view in enumerate(VIEWS) if self._tab_of[view.key].display]
        self._show(shown[(shown.index(VIEWS.index(self.listing.view)) + by) % len(shown)])

    def _show_tabs(self) -> None:
        """Show the tabs of every day, and the present one. The others open by their keys."""
        for key, tab in self._tab_of.items():
            tab.display = key in _EVERY_DAY or key == self.listing.view.key

    def on_tabs_tab_activated(self) -> None:
        if self._tabs.active != self.listing.view.key:
            self._show([view.key for view in VIEWS].index(self._tabs.active))

    async def action_move(self, rows: int, pages: int = 0) -> None:
        if self._body.has_class("zoomed"):
            self._detail.scroll_relative(y=rows + pages * self._detail.size.height, animate=False)
            return
        self.listing.move_to(self.listing.cursor + rows + pages * self._rows.page)
        self.on_rows_moved()
        if self.listing.current is None:
            await self._wait_for_rows()

    def on_rows_moved(self) -> None:
        self._request_reload("rows" if self.listing.runs_short() else "detail")

    def action_read_on(self, by: int) -> None:
        self._detail.scroll_relative(y=by * max(1, self._detail.size.height - 2), animate=False)

    async def action_zoom(self) -> None:
        if self.focused is self._search:
            await typed_into(self._search)
            self.on_input_changed()
            self.set_focus(None)
            self._search.display = bool(self._search.value)
            await self._wait_for_rows()
        else:
            self._body.toggle_class("zoomed")

    def action_back(self) -> None:
        self.app.clear_notifications()
        if self._body.has_class("zoomed"):
            self._body.remove_class("zoomed")
        else:
            self.set_focus(None)
            self._search.value, self._search.display = "", False

    def action_search(self) -> None:
        self._body.remove_class("zoomed")
        self._search.display = True
        self.set_focus(self._search)

    def on_input_changed(self) -> None:
        if self._search.value != self.listing.query:
            self.listing.query = self._search.value
            self.listing.start_over()
            self._request_reload("rows")

    async def action_next_state(self) -> None:
        listing, states = self.listing, self.listing.view.states
        listing.state = states[(states.index(listing.state) + 1) % len(states)]
        listing.start_over()
        self._request_reload("rows")
        await self._wait_for_rows()

    def action_reload(self) -> None:
        self._request_reload("rows", "headline")

    async def action_help(self) -> None:
        await self.app.push_screen(Help(keys.explained(self.listing.view)))

    async def action_edit(self) -> None:
        view, item, root = self.listing.view, self.listing.current, self._line.project.checkout
        assert view.place and item
        try:
            file, number = view.place(await self._details(self._line, item))
            command = editor.command(path := os.path.join(root, file), number)
            with self.app.suspend():
                edited = editor.run(command, path)
            if edited:
                self.run_worker(self._review_file(file))
        except MuscleError as error:
            self._show_error(error)
        self._request_reload("detail")

    async def _review_file(self, file: str) -> None:
        """Review an edited file, as an editor does on saving, so that its fixed findings close."""
        try:
            await self._line.call("review", target=file, automatic=True)
        except MuscleError as error:
            self._show_error(error)

    async def action_act(self, view: int, index: int) -> None:
        # The row is taken now: the list may change while a question is open.
        action, item = VIEWS[view].actions[index], self.listing.current or {}
        if action.questions:
            await self._ask(action, item, {q.param: q.initial(item) for q in action.questions})
        else:
            self.run_worker(self._perform(action, item, {}))

    async def _ask(self, action: Action, item: Item, values: Item, problem: str = "") -> None:
        def answered(answers: dict[str, str] | None) -> None:
            if answers is not None:
                if action.moves_on and self.listing.current == item:
                    self.listing.move_to(self.listing.cursor + 1)
                self.run_worker(self._perform(action, item, answers))

        about = action.when and (item.get("title") or item.get("text") or item.get("key"))
        title = f"{action.label}: {one_line(about)}" if about else action.help
        await self.app.push_screen(Form(title, action.questions, values, problem), answered)

    async def _perform(self, action: Action, item: Item, answers: Item) -> None:
        method, params = action.call(item)
        try:
            result = await self._line.call(method, **params | answers)
        except MuscleError as error:
            if error.code == "CONFIRMATION_REQUIRED":
                if await self.app.push_screen_wait(Confirm(one_line(error.message))):
                    await self._perform(action, item, answers | {"force": True})
            elif action.questions and error.exit_code == EXIT_USAGE:
                await self._ask(action, item, answers, one_line(error.message))
            else:
                self._show_error(error)
            return
        if action.outcome and not is_waiting(result):
            lines = action.outcome(result)
        else:
            lines = [cards.as_printed(method, result).plain]
        self.app.clear_notifications()
        self.notify(
            "\n".join([*lines, *result.get("warnings", [])]),
            severity="warning" if result.get("exit_code") else "information",
            timeout=12 if result.get("exit_code") or result.get("warnings") else 4,
            markup=False,
        )
        self._request_reload("rows", "headline")

    def _show_error(self, error: MuscleError) -> None:
        text = one_line(f"{error.message} {error.hint}")
        self.notify(text, severity="error", timeout=10, markup=False)

    def _feed_changed(self, topics: list[str] | None) -> None:
        if self._status.live != (topics is not None):
            self._status.live = topics is not None
            self._draw()
        if _HEADLINE_TOPICS.intersection(topics or ()):
            self._request_reload("headline", asked=False)
        if set(self.listing.view.topics).intersection(topics or ()):
            self._request_reload("rows", asked=False)

    def _request_reload(self, *parts: str, asked: bool = True) -> None:
        """Mark parts of the screen for reloading.

        Only a reload that the user `asked` for may start the daemon, which they may have stopped.
        """
        self._stale.update(parts)
        self._asked |= asked
        self._reload_needed.set()
        if "rows" in parts:
            self._rows_loaded.clear()
        self._draw()

    async def _wait_for_rows(self) -> None:
        """Wait briefly for the rows to load, so that the next key acts on the right row."""
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._rows_loaded.wait(), _ROWS_TIMEOUT)

    async def _reload_loop(self) -> None:
        """Reload stale parts one request at a time, so a held key or busy daemon queues nothing."""
        while await self._reload_needed.wait():
            self._reload_needed.clear()
            stale, self._stale, listing = self._stale, set(), self.listing
            asked, self._asked = self._asked, False
            line = self._line if asked else self._line.watching()
            try:
                if "rows" in stale:
                    await listing.load(line)
                    missing = ["rows"] if listing.runs_short() else []
                    self._request_reload(*missing, asked=False)
                if "rows" not in self._stale:
                    self._rows_loaded.set()
                if stale & {"rows", "detail"}:
                    await self._show_detail(line)
                if "headline" in stale:
                    await self._status.load(line)
            except MuscleError as error:
                if error.code != "DAEMON_NOT_RUNNING":  # The headline says that.
                    self._card.update(Text(one_line(f"{error.message} {error.hint}"), "red"))
                self._rows_loaded.set()
            self._draw()

    async def _show_detail(self, line: Line) -> None:
        view, item = self.listing.view, self.listing.current
        card: RenderableType = ""
        if item is None and view.summary and not self.listing.total:
            card = cards.as_printed(view.summary[0], await line.call(view.summary[0]))
        elif item is not None:
            details, call = await self._details(line, item), view.detail(item)
            if view.card:
                card = view.card(details)
            elif call and details is not item:
                card = cards.as_printed(call[0], details)
            else:
                card = cards.record(details)
        if view is self.listing.view:
            self._card.update(card)
            if (identity := item and view.identity(item)) != self._detail_identity:
                self._detail_identity = identity
                self._detail.scroll_home(animate=False)

    async def _details(self, line: Line, item: Item) -> Item:
        if not (call := self.listing.view.detail(item)):
            return item
        method, params = call
        if method == "findings.show":  # As much code as leaves room for the explanation.
            params |= {"context": max(2, min(12, (self._detail.size.height - 14) // 2))}
        try:
            return await line.call(method, **params)
        except MuscleError as error:
            if error.code == "JOB_NOT_FOUND":  # A review outlasts the job that holds its report.
                return item
            raise

    def _draw(self) -> None:
        listing = self.listing
        place = f"{listing.cursor + 1:,} of {listing.total:,}" if listing.total else "0"
        about = [place, listing.state, "latest" if listing.cut else ""]
        self._rows.border_title = " ".join(filter(None, about))
        self._headline.update(self._status.drawn(self.size.width))
        self._rows.refresh()
        self.refresh_bindings()
