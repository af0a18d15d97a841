"""Gather what to know before a task. This runs no project code or model, and learns nothing."""

from collections.abc import Sequence

from pydantic import Field

from muscle_daemon.context_packs import history, locating
from muscle_daemon.context_packs.likely import LikelyFile
from muscle_daemon.domain.evaluation import Kind
from muscle_daemon.domain.finding import Severity, rank
from muscle_daemon.domain.memory import OPEN
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, now, one_line, shown_path
from muscle_daemon.languages import is_test
from muscle_daemon.languages.tooling.tool import Selection, ToolSite
from muscle_daemon.memory import guidance
from muscle_daemon.routing import preflights
from muscle_daemon.routing.preflights import Preflight
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import recording
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.system.settings import Settings
from muscle_daemon.toolchain import detection

_TOP = 5
"""The number of likely files for which bugs, rules and files that change with them are given."""
_MAX_LISTED = 8


class PastFinding(Record):
    id: str
    file: str
    line: int
    severity: Severity
    state: str
    title: str


class PastFix(Record):
    commit: str
    subject: str
    files: list[str]


class RelevantRule(Record):
    id: str
    kind: str
    text: str


class NamedCheck(Record):
    name: str
    kind: Kind
    folder: str
    command: str | None = Field(description="Given for one that the settings name.")


class Foresight(Record):
    task: str
    scope: str | None
    files: list[LikelyFile]
    findings: list[PastFinding]
    past_fixes: list[PastFix]
    rules: list[RelevantRule]
    changes_with: list[history.Companion]
    tests: list[str]
    checks: list[NamedCheck] = Field(description="None of them was run.")
    overlaps: list[Preflight] = Field(description="Other tasks of the last day in these files.")
    commits_read: int
    written: bool
    warnings: list[str]


async def run(
    request: Request, task: str, scope: str | None, limit: int, *, write: bool
) -> Foresight:
    configuration, database = request.configuration(), request.database
    settings, warnings = configuration.settings, list(configuration.warnings)
    stored = write and await request.keeps_records(warnings)
    task = locating.cleaned(task, secrets := request.secrets())
    async with locating.located(request, task, scope, settings, secrets, warnings) as place:
        files, mask = place.found.files[:limit], place.tree.mask
    paths = [each.file for each in files[:_TOP]]
    findings = sorted(
        (entry for entry in place.findings if entry.file in paths),
        key=lambda entry: (entry.state not in OPEN, rank(entry.severity), entry.file, entry.line),
    )
    relevant = await database.read(guidance.relevant, paths, settings.memory.prompt_tokens)
    core = [path for path in paths if path in place.found.core] or paths
    current = Preflight(id=digest(task)[:8], created_at=now(), task=one_line(task, 200), files=core)
    overlaps = await database.read(preflights.overlapping, current)
    if stored:
        await database.write(preflights.save, current)
    tests = list(filter(is_test, paths))
    tests += [test for each in files if each.file in core for test in each.tests[:3]]
    fixes = history.fixes_like(task, history.fixes_in(place.changes, core))
    return Foresight(
        task=one_line(task, 500),
        scope=place.scope and shown_path(place.scope),
        files=files,
        findings=[
            PastFinding(**entry.model_dump(include=set(PastFinding.model_fields)))
            for entry in findings[:_MAX_LISTED]
        ],
        past_fixes=[
            PastFix(
                commit=change.sha[:12],
                subject=one_line(mask(change.subject), 120),
                files=[path for path in change.paths if path in core],
            )
            for change in fixes[:_TOP]
        ],
        rules=[RelevantRule(id=each.ref, kind=each.kind, text=each.text) for each in relevant],
        changes_with=history.companions(place.changes, core, place.tree.paths)[:_TOP],
        tests=list(dict.fromkeys(tests))[:_MAX_LISTED],
        checks=await _checks(request, [*core, *tests], settings),
        overlaps=overlaps[:3],
        commits_read=len(place.changes),
        written=stored,
        warnings=warnings,
    )


async def _checks(request: Request, paths: Sequence[str], settings: Settings) -> list[NamedCheck]:
    # Detection runs an interpreter to ask what it has installed. With no homes to search and no
    # `python` setting, it cannot pick an interpreter that came with the project.
    checks = settings.checks.model_copy(update={"python": None})
    env = recording.environment(request.caller.env)
    async with scratch_folder(request.services.address.scratch) as scratch:
        site = ToolSite(request.project.checkout, (), env, scratch, scratch)
        tools = await detection.detect(site, Selection(sorted(set(paths)), ""), checks)
    return [
        NamedCheck(
            name=tool.name,
            kind=tool.kind,
            folder=shown_path(tool.folder) or ".",
            command=request.masked(getattr(checks, tool.kind))
            if tool.name.startswith("checks.")
            else None,
        )
        for tool in tools
        if tool.name not in checks.disabled
    ]
