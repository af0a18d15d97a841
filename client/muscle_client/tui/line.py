"""Call the daemon from asyncio code without blocking the event loop."""

import asyncio
import threading
from concurrent.futures import Future
from typing import Any

from muscle_client.client import Client
from muscle_client.render.terminal import escaped
from muscle_client.wire.project import Project


class Line:
    """A pool of clients. Calls run in daemon threads, so quitting is instant and jobs go on."""

    def __init__(self, project: Project, *, may_start: bool = True) -> None:
        self.project = project
        self._may_start = may_start
        self._idle: list[Client] = []
        self.notices: list[str] = []
        """These are the daemon's notices for the user, in the order that they came."""

    def watching(self) -> "Line":
        """Return a `Line` that shares these connections but never starts a daemon."""
        line = Line(self.project, may_start=False)
        line._idle, line.notices = self._idle, self.notices
        return line

    def note(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    async def call(self, method: str, **params: Any) -> dict[str, Any]:
        """Run an operation and return its result, with terminal control characters escaped."""
        client = self._idle.pop() if self._idle else Client(self.project.checkout, notify=self.note)
        client.may_start = self._may_start
        answer: Future[dict[str, Any]] = Future()
        answer.set_running_or_notify_cancel()

        def ask() -> None:
            try:
                answer.set_result(escaped(client.call(method, **params)))
            except Exception as error:
                answer.set_exception(error)
            self._idle.append(client)

        threading.Thread(target=ask, daemon=True).start()
        return await asyncio.wrap_future(answer)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
