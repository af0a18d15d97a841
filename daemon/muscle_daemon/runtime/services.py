"""What one daemon owns and shares between its requests."""

from __future__ import annotations

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

from muscle_client.wire.errors import EXIT_DAEMON, MuscleError
from muscle_daemon.domain.text import shown_path
from muscle_daemon.models.providers import Providers
from muscle_daemon.system.tasks import BackgroundTasks, KeyedLocks
from muscle_daemon.workspace.content import FileCache

if TYPE_CHECKING:
    from muscle_client.wire.address import Address
    from muscle_client.wire.project import Project
    from muscle_daemon.jobs.job import Job
    from muscle_daemon.jobs.runner import Runner
    from muscle_daemon.models.agent import NewTask
    from muscle_daemon.models.endpoint import Endpoint
    from muscle_daemon.models.routes import Role
    from muscle_daemon.runtime.request import Request
    from muscle_daemon.store.database import Database
    from muscle_daemon.system.settings import Settings

S = TypeVar("S")

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Callbacks:
    """Work that lower packages need from higher ones, which they may not import."""

    model_advice: Callable[[Request, Job, Endpoint, Role, bool], Awaitable[str]]
    """Returns extra instructions for a model. The flag says whether it is the default model."""
    checks_finished: Callable[[Request, str, str], Awaitable[None]]
    """Receives the command and its outcome after muscle has run the project's checks."""
    park_task: Callable[[Request, Job, NewTask], Awaitable[str]]
    """Offers a job's request to the calling agent, and returns the answer."""
    share_memory: Callable[[Request, Settings], Awaitable[tuple[list[str], list[str]]]] | None = (
        None
    )
    """Writes the team's files for what is new, and returns their names and any warnings."""
    read_reviews: Callable[[Request, Settings, int | None, float], Awaitable[Any]] | None = None
    """Returns what one pull request's review teaches, or else those merged since a time."""


@dataclass
class Services:
    """Everything that lives as long as the daemon does."""

    project: Project
    """The project as seen from its main checkout."""
    private: bool
    """Whether this is a throwaway daemon that serves one client."""
    address: Address
    log: str
    database: Database
    runner: Runner
    stop: Callable[[bool], Awaitable[list[str] | None]]
    """Stops the daemon (only if idle, given True). Returns interrupted job ids, or None if not."""
    background: BackgroundTasks
    callbacks: Callbacks
    started_at: float = field(default_factory=time.time)
    files: FileCache = field(default_factory=FileCache)
    locks: KeyedLocks = field(default_factory=KeyedLocks)
    providers: Providers = field(default_factory=Providers)
    editors: dict[str, str] = field(default_factory=dict)
    """Maps a checkout to the id of the one job that may edit its files now."""
    notices: list[str] = field(default_factory=list)
    """Messages for the next caller, from background work that has no result to carry them."""
    standing_notices: dict[str, Callable[[], bool]] = field(default_factory=dict)
    """Messages shown to every caller, each with a function that tells if it still applies."""
    followers: int = 0
    """The number of requests that only wait for changes, and so do not keep the daemon alive."""
    ending: bool = False
    _states: dict[type, Any] = field(default_factory=dict)

    def state(self, kind: type[S]) -> S:
        """Return this daemon's one instance of a feature's state class, creating it if need be."""
        if kind not in self._states:
            self._states[kind] = kind()
        return cast(S, self._states[kind])

    def take_notices(self) -> list[str]:
        """Return the notices for the current caller, and clear those that are shown only once."""
        self.standing_notices = {text: ok for text, ok in self.standing_notices.items() if ok()}
        notices, self.notices = self.notices, []
        return [*notices, *self.standing_notices]


def explain(error: Exception, log: str) -> MuscleError:
    """Turn any exception into a `MuscleError`. A bug's details go to the log, not the caller."""
    if isinstance(error, MuscleError):
        return error
    _LOG.error("Internal error", exc_info=error)
    message = f"muscle hit an internal error ({type(error).__name__})."
    hint = f"Please report it, with the end of {shown_path(log)}."
    return MuscleError("INTERNAL", message, hint, EXIT_DAEMON)
