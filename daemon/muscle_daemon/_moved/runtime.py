"""Adapters for the released `Services` and the two extra types of review options."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from muscle_daemon.agents.hooks.state import HookState
from muscle_daemon.domain.finding import Finding, Level
from muscle_daemon.fixes.on_trial import TextsOnTrial
from muscle_daemon.lanes import journal
from muscle_daemon.lanes.ownership import WriterActivity
from muscle_daemon.review import model_setup, options
from muscle_daemon.runtime import services
from muscle_daemon.sharing.model_packs import choosing
from muscle_daemon.stages.depth import Depth
from muscle_daemon.stages.model_review import ModelStage
from muscle_daemon.system.settings import ReviewSettings
from muscle_daemon.tasks import board
from muscle_daemon.workspace.scope import Scope


def _in_state(kind: type, name: str) -> property:
    return property(
        lambda self: getattr(self.state(kind), name),
        lambda self, value: setattr(self.state(kind), name, value),
    )


class Services(services.Services):
    """Takes the state of features as arguments, and shows it as attributes."""

    on_trial = _in_state(TextsOnTrial, "digests")
    conversations = _in_state(HookState, "conversations")
    finished_turns = _in_state(HookState, "finished_turns")
    answers = _in_state(HookState, "answers")
    heard_from = _in_state(WriterActivity, "heard_from")

    def __init__(
        self,
        project: Any,
        private: bool,
        address: Any,
        log: str,
        database: Any,
        runner: Any,
        stop: Any,
        errands: Any,
        started_at: Any = None,
        files: Any = None,
        flights: Any = None,
        providers: Any = None,
        editors: Any = None,
        on_trial: Any = None,
        conversations: Any = None,
        finished_turns: Any = None,
        heard_from: Any = None,
        answers: Any = None,
        notices: Any = None,
        followers: int = 0,
        ending: bool = False,
    ) -> None:
        given = {name: value for name, value in locals().items() if value is not None}
        callbacks = services.Callbacks(choosing.advice, journal.note_check, board.park)
        super().__init__(project, private, address, log, database, runner, stop, errands, callbacks)
        for name in given.keys() - {"self", "__class__"}:
            setattr(self, name, given[name])


@dataclass(frozen=True)
class ConsultingOrder:
    scope: Scope
    settings: ReviewSettings
    depth: Depth
    floor: Level
    background: str
    packages: Sequence[str] | None = None


@dataclass(frozen=True)
class SemanticOrder:
    depth: Depth
    bundle_bytes: int
    named: bool
    floor: Level
    known: Sequence[Finding] = ()
    past_bugs: Mapping[str, int] = field(default_factory=dict)


class ReviewOrder(options.ReviewOptions):
    @property
    def consulting(self) -> ConsultingOrder:
        return ConsultingOrder(
            self.scope, self.settings.review, self.depth, self.floor, self.background, self.packages
        )


class Stage(ModelStage):
    def __init__(self, order: SemanticOrder, session: Any, briefs: Any, context: Any) -> None:
        super().__init__(session, briefs, context, **vars(order))


def consulting_stage(
    request: Any,
    order: ConsultingOrder,
    sources: Any,
    known: Any,
    session: Any,
    context: Any,
    warnings: list[str],
) -> contextlib.AbstractAsyncContextManager[ModelStage]:
    stand_in: Any = SimpleNamespace(
        **vars(order) | {"settings": SimpleNamespace(review=order.settings)}
    )
    return model_setup.stage(request, stand_in, sources, known, session, context, warnings)
