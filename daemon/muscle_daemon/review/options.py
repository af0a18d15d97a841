"""The options of one review, after they have been checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from muscle_daemon.domain.finding import Level, rank
from muscle_daemon.stages.depth import Depth

if TYPE_CHECKING:
    from muscle_daemon.fixes import fixing
    from muscle_daemon.models.budget import Cap
    from muscle_daemon.models.endpoint import Endpoint, NoModel
    from muscle_daemon.system.settings import Settings
    from muscle_daemon.workspace.scope import Scope


@dataclass(frozen=True)
class ReviewOptions:
    scope: Scope
    settings: Settings
    model: Endpoint | NoModel
    severity: Level
    fail_on: Level | None
    language: str | None
    require_model: bool
    new_only: bool
    store: bool
    warnings: list[str]
    mode: str = "review"
    automatic: bool = False
    linters: bool = False
    linters_required: bool = False
    fixes: fixing.FixOptions | None = None
    depth: Depth = field(default_factory=Depth)
    budget: Cap | None = None
    background: str = ""
    show_refuted: bool = False
    failsafe: bool = False
    packages: Sequence[str] | None = None
    """Lists the installed packages to show the model. An empty list means all imported ones."""
    intent: str = ""

    @property
    def floor(self) -> Level:
        """Return the lowest severity to report, which includes whatever would fail the gate."""
        return max(self.severity, self.fail_on or "critical", key=rank)
