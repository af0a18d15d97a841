"""Find the problems that an agent's edit introduced, using the analyzers and the triggers."""

from collections import Counter
from collections.abc import Sequence

import anyio

from muscle_daemon.agents.hooks import authorship, change_watch, messages
from muscle_daemon.agents.hooks.conversations import key_of
from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.changes import stage
from muscle_daemon.domain.finding import Finding, by_severity
from muscle_daemon.domain.source import Source
from muscle_daemon.fixes import patch
from muscle_daemon.hosts.payloads import FileEdit
from muscle_daemon.languages import is_test
from muscle_daemon.memory import recall, views
from muscle_daemon.review import quick_scan
from muscle_daemon.stages import context
from muscle_daemon.system.tasks import both
from muscle_daemon.workspace import content, encryption, merges, notebooks, skipping
from muscle_daemon.workspace.history import History

_MOST_ORIGINALS = 50


def inside(call: HookCall, path: str) -> str | None:
    return quick_scan.path_in_scope(call.request, call.settings, path)


async def after_edit(call: HookCall) -> str:
    edited: dict[Source, FileEdit] = {}
    for edit in (edit for edit in call.event.edits if not edit.deleted):
        path = inside(call, edit.path)
        source = context.open_source(call.request, path, call.settings) if path else None
        if source and not skipping.looks_generated(source.path, source.read()):
            edited[source] = edit
    request, paths = call.request, [source.path for source in edited]
    secret = await encryption.encrypted(request.git, paths, request.project.common_dir)
    edited = {source: edit for source, edit in edited.items() if source.path not in secret}
    befores = {source: _before(source, edit) for source, edit in edited.items()}
    is_urgent = any(edit.deleted for edit in call.event.edits) or any(
        is_test(source.path) or change_watch.is_risky(edit, befores[source], source.read())
        for source, edit in edited.items()
    )
    if edited or is_urgent:
        change_watch.edited(call, is_urgent=is_urgent)
    said = await _by_analyzers(call, edited, befores)
    checked = await change_watch.settled(call) if is_urgent and call.heard else None
    return messages.joined([said, change_watch.tell(call, checked)])


def _before(source: Source, edit: FileEdit) -> str | None:
    # The replacements in a notebook are made in its JSON, so its script cannot undo them.
    text = edit.original if source.file_lines else edit.before(source.read())
    return text and notebooks.as_script(source.path, text).text


async def _by_analyzers(
    call: HookCall, edited: dict[Source, FileEdit], befores: dict[Source, str | None]
) -> str:
    if not edited:
        return ""
    request = call.request

    async def ask_git() -> tuple[History, set[str]]:
        """Ask while the analyzers run, so that the hook need not wait for git afterwards."""
        history = await History.of(request.project, request.git)
        return history, await quick_scan.ignored_among(request, {s.path for s in edited})

    # Most edited files have no findings, and then their earlier text need not be scanned.
    present, from_git = await both(
        lambda: quick_scan.found_in(request, call.settings, [*edited], keep=True, judged=False),
        ask_git,
    )
    history, ignored = from_git
    present = [finding for finding in present if finding.file not in ignored]
    for source, before in befores.items():
        if before is not None and len(call.turn.originals) < _MOST_ORIGINALS:
            call.turn.originals.setdefault(source.path, before)
    suspects = [source for source in edited if any(f.file == source.path for f in present)]
    pasts = {s.path: await _earlier_text(call, s, edited[s], befores[s]) for s in suspects}
    fresh = await introduced_findings(call, present, suspects, pasts)
    if any(finding.source == "learned" for finding in fresh):
        judged = {(key_of(f), f.line): f for f in await found_in(call, suspects)}
        fresh = [judged[key] for f in fresh if (key := (key_of(f), f.line)) in judged]
    if fresh:
        known = await quick_scan.recalled(request, call.settings, fresh, suspects, history)
        fresh = known.findings
    told = call.conversation.told
    fresh = [finding for finding in fresh if key_of(finding) not in told.get(finding.file, ())]
    for source in edited:
        # Forget findings that are gone, so that they are reported again if they come back.
        current = {key_of(f) for f in present if f.file == source.path}
        still = current.intersection(told.get(source.path, ()))
        told[source.path] = sorted(still | {key_of(f) for f in fresh if f.file == source.path})
    fresh = await views.in_their_files(call.request, fresh)
    return messages.after_edit(sorted(fresh, key=by_severity))


async def found_in(call: HookCall, sources: Sequence[Source]) -> list[Finding]:
    return await quick_scan.found_in(call.request, call.settings, sources, keep=True)


async def introduced_findings(
    call: HookCall, present: Sequence[Finding], sources: Sequence[Source], pasts: dict[str, str]
) -> list[Finding]:
    """Keep the `present` findings that are not in the files' earlier texts, given in `pasts`."""
    earlier = [content.from_text(path, text).source(path) for path, text in pasts.items() if text]
    then = await quick_scan.found_in(call.request, call.settings, earlier, keep=True, judged=False)
    old = Counter(map(key_of, then))
    changed = await anyio.to_thread.run_sync(
        lambda: {s.path: set(patch.changed_lines(pasts[s.path], s.read())) for s in sources}
    )
    # Fixing a syntax error reveals all of the file's old findings at once.
    unparsed = {finding.file for finding in then if finding.rule == "invalid-syntax"}

    def is_touched(finding: Finding) -> bool:
        return not changed[finding.file].isdisjoint(range(finding.line, finding.end_line + 1))

    fresh = []
    # Among identical findings, count those on unchanged lines as the old ones.
    for finding in sorted((f for f in present if f.file in changed), key=is_touched):
        old[key := key_of(finding)] -= 1
        if old[key] < 0 and (finding.file not in unparsed or is_touched(finding)):
            fresh.append(finding)
    # An edit that only rewords a lesson's match raises no new question.
    added = Counter((f.file, f.rule) for f in present) - Counter((f.file, f.rule) for f in then)
    return [f for f in fresh if f.state != "lead" or added[f.file, f.rule]]


async def recalled(
    call: HookCall, findings: Sequence[Finding], sources: Sequence[Source]
) -> recall.Recall:
    return await quick_scan.recalled(call.request, call.settings, findings, sources)


async def committed_text(call: HookCall, path: str) -> str:
    if not call.request.project.git_dir:
        return ""
    done = await call.request.git.attempt("cat-file", "blob", f"HEAD:{path}")
    return "" if done.status else content.text_of(path, done.stdout) or ""


async def _earlier_text(call: HookCall, source: Source, edit: FileEdit, known: str | None) -> str:
    if known is not None:
        return known
    if merges.may_be_under_way(call.request.project):
        return await _as_merged(call, source)
    old_path = edit.moved_from and inside(call, edit.moved_from)
    return await committed_text(call, old_path or source.path)


async def _as_merged(call: HookCall, source: Source) -> str:
    """Return a file's text with only what the two sides of a merge brought."""
    request = call.request
    head = (await History.of(request.project, request.git)).head
    scope = await authorship.scope_of_work(request, head)
    for changed in (await stage.whole_change(request, call.settings, scope)).sources:
        if changed.path == source.path:
            return changed.before.read() if changed.before else ""
    return source.read()
