"""A progress bar on standard error, for work that turns out to be long."""

import sys
import threading
from typing import TYPE_CHECKING, Any

from muscle_client.render.terminal import one_line

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY_SECONDS = 0.6
_STAGES = {
    "checks": "Running checks",
    "fixes": "Preparing fixes",
    "worktree": "Copying the tree",
    "proof": "Trying a regression test",
    "bisect": "Bisecting",
    "evidence": "Gathering evidence",
    "investigate": "The model is investigating",
    "generate": "Asking the model for files",
    "history": "Reading fixes",
    "comments": "Reading comments",
    "sweep": "Sweeping the tree",
    "files": "Reading files",
    "static": "Running analyzers",
    "semantic": "Asking the model",
}


class ProgressBar:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self._bar: Progress | None = None
        self._event: dict[str, Any] = {}

    def update(self, event: dict[str, Any]) -> None:
        if not sys.stderr or not sys.stderr.isatty():
            return
        with self._lock:
            self._event = event
            if self._timer is None:
                self._timer = threading.Timer(_DELAY_SECONDS, self._open)
                self._timer.start()
            self._draw()

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *_: object) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        if self._bar:
            self._bar.stop()

    def _open(self) -> None:
        from rich import progress  # Importing it takes longer than most commands do.
        from rich.console import Console

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[count]}"),
            progress.TimeElapsedColumn(),
        )
        with self._lock:
            self._bar = progress.Progress(*columns, console=Console(stderr=True), transient=True)
            self._bar.add_task("", total=None, count="")
            self._draw()
            self._bar.start()

    def _draw(self) -> None:
        if self._bar and (stage := self._event.get("stage")):
            done, total = self._event["done"], self._event["total"]
            self._bar.update(
                self._bar.task_ids[0],
                description=one_line(_STAGES.get(stage, stage)),
                completed=done,
                total=total or None,
                count=f"{done}/{total}" if total else "",
            )
