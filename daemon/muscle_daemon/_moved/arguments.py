"""Adapters for released classes and functions whose arguments have been renamed."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from muscle_daemon.analyzers.learned import RunnableTrigger
from muscle_daemon.stages.context import StageContext
from muscle_daemon.system.tasks import BackgroundTasks


def with_old_arguments(successor: type, **new_names: str) -> type:
    """Derive a class whose constructor takes the old keywords and builds the successor."""
    old_names = {new: old for old, new in new_names.items()}

    def build(_: type, *args: Any, **keywords: Any) -> Any:
        return successor(*args, **{new_names.get(k, k): value for k, value in keywords.items()})

    parameters = inspect.signature(successor).parameters.values()
    signature = inspect.Signature(
        [p.replace(name=old_names.get(p.name, p.name)) for p in parameters]
    )
    members = {"__new__": build, "__signature__": signature, "__module__": __name__}
    return type(successor.__name__, (successor,), members)


Context = with_old_arguments(StageContext, flights="locks")
Runnable = with_old_arguments(RunnableTrigger, loud="gating")


class Errands(BackgroundTasks):
    def start(
        self, errand: Callable[[], Awaitable[object]], read_by: tuple[str, ...] = ("",)
    ) -> None:
        super().start(errand, read_by)
