"""Build the report of `muscle status`."""

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project
from muscle_client.wire.version import VERSION
from muscle_daemon.agents.hooks import conversations
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.jobs import rows
from muscle_daemon.memory import ledger, review_runs, rules, views
from muscle_daemon.memory.review_runs import RunSummary
from muscle_daemon.models import usage
from muscle_daemon.project.models_in_use import ModelInUse, PausedModel, model_view, resting
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import backups, state
from muscle_daemon.system.settings import PackMode, Platform, RelatedMode


class ProjectStatus(Record):
    project_path: str
    checkout: str
    version: str
    initialized: bool
    enabled: bool
    related_project_mode: RelatedMode
    model_pack_mode: PackMode
    platform: Platform
    model: ModelInUse
    resting_models: list[PausedModel] = Field(
        description="Those that were given up on a moment ago."
    )
    reviews: int
    findings: int = Field(description="Distinct findings that any stored review reported.")
    finding_counts: dict[str, int]
    rule_counts: dict[str, int]
    tokens_used: int
    last_review: RunSummary | None
    job_counts: dict[str, int]
    warnings: list[str]
    hooks_fired: dict[str, str] = Field(
        default={}, description="By host, when the latest session that called a hook began."
    )
    gate: str = Field(default="disabled", description="The Stop gate's mode.")


async def build(request: Request, *, refresh: bool) -> ProjectStatus:
    configuration, project = request.configuration(), request.project
    initialised, warnings = not request.services.private, configuration.warnings
    if not initialised and project.has_database():
        try:
            request.refuse_tracked_state()
        except MuscleError as error:
            warnings.append(f"{error.message} {error.hint}")
    if not initialised:
        warnings += backup_hints(project)
    if refresh:
        request.memory()
        await publish.refresh_pages(request)
    model = model_view(request.caller, configuration.settings.model)
    paused = resting(request, configuration.settings.model) if model.name else []
    view = await views.of(request)

    def report(connection: Connection) -> ProjectStatus:
        counts = ledger.counts(connection, view)
        return ProjectStatus(
            project_path=shown_path(project.home),
            checkout=shown_path(project.checkout),
            version=VERSION,
            initialized=initialised,
            enabled=initialised and state.is_enabled(connection),
            model=model,
            resting_models=paused,
            reviews=review_runs.total(connection),
            findings=sum(counts.values()),
            finding_counts=counts,
            rule_counts=rules.counts(connection),
            tokens_used=usage.total_tokens(connection),
            last_review=next(iter(review_runs.recent(connection, 1)), None),
            job_counts=rows.counts(connection),
            warnings=warnings,
            gate=configuration.settings.hooks.gate,
            hooks_fired=conversations.last_by_host(connection),
            **configuration.settings.project.model_dump(),
        )

    return await request.database.read(report)


def backup_hints(project: Project) -> list[str]:
    """Point to the safety backup that an earlier database of this project left, if any."""
    for name in backups.paths(project):
        if name.startswith("safety"):
            hint = f"`muscle backups restore {name}` brings it back."
            return [f"This project had memory before. {hint}"]
    return []
