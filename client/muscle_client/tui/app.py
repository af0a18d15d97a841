"""Start the terminal dashboard."""

import os
import signal
import sys
import threading
import time
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from muscle_client.client import Client
from muscle_client.render.terminal import escaped
from muscle_client.tui.board import Board
from muscle_client.tui.line import Line
from muscle_client.wire.errors import EXIT_DAEMON, MuscleError


class Dashboard(App[None]):
    TITLE = "muscle"
    CSS_PATH = "style.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", show=False, priority=True),
        Binding("ctrl+z", "suspend_process", show=False, priority=True),
    ]
    VERTICAL_BREAKPOINTS = [(0, "low"), (18, "high")]  # noqa: RUF012

    def __init__(self, line: Line) -> None:
        super().__init__()
        self._line = line
        self._notices_shown = 0

    def on_mount(self) -> None:
        self.set_interval(0.5, self._show_notices)

    def _show_notices(self) -> None:
        for notice in self._line.notices[self._notices_shown :]:
            self.notify(escaped(notice), severity="warning", timeout=60, markup=False)
            self._notices_shown += 1

    def get_default_screen(self) -> Board:
        return Board(self._line)


def _end_with_the_terminal() -> None:
    """Exit once the terminal closes. Under `setsid` no SIGHUP comes, and Textual would spin."""
    while os.isatty(0):
        time.sleep(1)
    # An orderly exit would write to the terminal. All that is worth keeping is in the daemon.
    os._exit(128 + signal.SIGHUP)


def run() -> int:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        hint = "`muscle findings list` and `muscle dashboard` work without one."
        raise MuscleError("NO_TERMINAL", "muscle tui needs a terminal.", hint)
    notices: list[str] = []
    with Client(notify=notices.append) as client:
        client.call("findings.list", limit=1)  # Report a broken project before the screen opens.
    app = Dashboard(line := Line(client.project))
    line.notices += notices
    threading.Thread(target=_end_with_the_terminal, daemon=True).start()
    try:
        app.run()
    finally:
        line.close()
    return EXIT_DAEMON if app.return_code else 0
