"""Collect the findings that an editor shows in a buffer, whether or not it has been saved."""

import anyio
from pydantic import Field

from muscle_client.wire.decoding import decode
from muscle_client.wire.project import resolve
from muscle_daemon.analyzers import running
from muscle_daemon.changes import stage as changes_stage
from muscle_daemon.domain.finding import Finding, by_severity, in_its_file, rank, with_code
from muscle_daemon.domain.memory import UNRESOLVED, Entry
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.source import Source
from muscle_daemon.memory import matching, rules, views
from muscle_daemon.review import quick_scan, suggestions
from muscle_daemon.review.report import Suggestion
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import context, prompt
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import content, encryption
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.scope import uncommitted


class Placed(Finding):
    stored: bool = Field(description="Whether the ledger has it, so that it can be dismissed.")
    lesson: str | None = Field(description="The rule that the project has drawn from its kind.")
    replacement: Suggestion | None = Field(description="Its fix, as whole lines of this text.")


class Buffer(Record):
    findings: list[Placed]
    in_scope: bool = Field(description="False for a file that a review of the project would skip.")
    initialised: bool


async def findings_in(request: Request, file: str, typed: str) -> Buffer:
    settings, initialised = request.configuration().settings, not request.services.private
    path = quick_scan.path_in_scope(request, settings, resolve(request.caller.cwd, file))
    data = typed.encode(errors="replace")
    text = decode(data) if len(data) <= settings.review.max_file_bytes else None
    buffer = content.from_text(path, text) if path and text is not None else None
    if (
        not path
        or not buffer
        or buffer.facts.generated
        or await quick_scan.are_ignored(request, {path})
        or await encryption.encrypted(request.git, [path], request.project.common_dir)
    ):
        return Buffer(findings=[], in_scope=False, initialised=initialised)
    source, read = buffer.source(path), request.database.read
    seen = await quick_scan.found_in(request, settings, [source], keep=False)
    # Half-typed code often does not parse. The editor reports that, so show the stored findings.
    parses = not any(finding.rule == "invalid-syntax" for finding in seen)
    found, saved = [], None
    if parses:
        found = (await quick_scan.recalled(request, settings, seen, [source])).findings
        if saved := await _about_the_change(request, settings, source):
            found += (await quick_scan.recalled(request, settings, saved, [source])).findings
    entries = {entry.id: entry for entry in await views.in_files(request, [path])}
    rule_ids = sorted({entry.rule_id for entry in entries.values() if entry.rule_id})
    known = {rule.id: rule for rule in await read(rules.by_id, rule_ids)}
    quiet = {rule.id for rule in known.values() if rule.status == "quiet"}
    others = [
        entry
        for entry in entries.values()
        if entry.state in UNRESOLVED
        and entry.rule_id not in quiet
        and entry.rule not in settings.review.disabled_rules
        and rank(entry.severity) <= rank(settings.review.severity)
        and not (parses and (running.is_bundled(entry) or entry.source == "learned"))
        and entry.rule != "invalid-syntax"
        and not (entry.since and (saved is not None or entry.state == "lead"))
    ]
    found += await anyio.to_thread.run_sync(_relocated, request, others, source)
    fixes, shown = suggestions.replacements(found, [source]), []
    for finding in sorted((in_its_file(f, source.file_lines) for f in found), key=by_severity):
        entry, fix = entries.get(finding.id), fixes.get(finding.id)
        rule = known.get(entry.rule_id or "") if entry else None
        lesson = rule.lesson if rule else None
        fields = {name: getattr(finding, name) for name in Finding.model_fields}
        shown.append(Placed(**fields, stored=bool(entry), lesson=lesson, replacement=fix))
    return Buffer(findings=shown, in_scope=True, initialised=initialised)


async def _about_the_change(
    request: Request, settings: Settings, buffer: Source
) -> list[Finding] | None:
    """Check the uncommitted change, or return None if the buffer is not what is on disk."""
    on_disk = context.open_source(request, buffer.path, settings)
    if not request.project.git_dir or not on_disk or on_disk.digest != buffer.digest:
        return None
    head = (await History.of(request.project, request.git)).head
    scope = await uncommitted(request.project, request.git, head, buffer.path)
    files = await changes_stage.whole_change(request, settings, scope)
    if buffer.path not in files.touched:
        return []
    result = await changes_stage.review(
        request, settings, scope, files, context.reading_context(request)
    )
    return [f for f in quick_scan.worth_telling(result.outcome, settings) if f.file == buffer.path]


def _relocated(request: Request, entries: list[Entry], source: Source) -> list[Finding]:
    lines = prompt.view_of(source, context.reading_context(request)).lines if entries else []
    return [with_code(entry, lines) for entry in matching.relocate(entries, lines).values()]
