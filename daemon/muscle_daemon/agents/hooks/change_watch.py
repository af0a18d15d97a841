"""Check an agent's change in the background, and tell it each finding once.

A hook waits for the check only after an edit that looks risky, and at Stop. What is found later
comes with the next event.
"""

import re
import time
from dataclasses import dataclass, field

import anyio

from muscle_daemon import languages
from muscle_daemon.agents.hooks import authorship, messages
from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.changes import stage
from muscle_daemon.domain.finding import Finding, by_severity
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest, squeeze
from muscle_daemon.hosts.payloads import FileEdit
from muscle_daemon.review import quick_scan
from muscle_daemon.stages.context import reading_context
from muscle_daemon.workspace.history import History

_QUIET_SECONDS = 0.3
_POLL_SECONDS = 0.01
# Each is the time from a hook's start by which it should have its answer.
_PATIENCE = {"after_edit": 1.1, "stop": 1.25}
_USUAL_PATIENCE = 0.5
GATE_SECONDS = 11
_MOST_WATCHES = 50
_RISKY = re.compile(
    rf"^(?:(?:async|pub\S*|public|protected|private|static) )*"
    rf"(?:{languages.any_word('definitions')}"
    rf"|{languages.any_word('imports')}|from|export|public|protected)\b|^\w+\??(?:: .*)?,$|^@|^#\["
    rf"|{languages.any_pattern('silencers')}"
    r"|\b(?:except|catch|suppress|as any|TODO|FIXME|raise|throw)\b"
    r"|todo!|unimplemented!|\b_ :?= |(?:#|//).*(?:\.\.\.|\brest of\b)"
)


@dataclass
class Checked:
    findings: list[Finding] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    """These files hold the findings."""
    edited: list[Source] = field(default_factory=list)
    """These are the files that the agent changed."""


@dataclass
class _Watch:
    call: HookCall
    due: float | None = None
    """This is when the next check starts, or None if none is wanted."""
    running: anyio.CancelScope | None = None
    is_alive: bool = False
    latest: Checked = field(default_factory=Checked)


@dataclass
class _Watches:
    by_conversation: dict[str, _Watch] = field(default_factory=dict)


def key_of(finding: Finding) -> str:
    """Identify a finding so that it stays the same while its callers are mended one by one."""
    code = "" if finding.severity == "HIGH" else squeeze(finding.quote)
    return digest(finding.rule, finding.file, finding.title, code)[:12]


def is_risky(edit: FileEdit, before: str | None, after: str) -> bool:
    """Tell from its text whether an edit may well break, weaken or undo something."""
    kind = languages.language_of(edit.path).kind
    if kind not in ("code", "config"):
        return False
    if edit.moved_from or before is None or kind == "config":
        return True
    old, new = (set(map(str.strip, text.split("\n"))) for text in (before, after))
    return not new - old or any(_RISKY.search(line[:500]) for line in old ^ new)


def edited(call: HookCall, *, is_urgent: bool) -> None:
    """Note an edit, which makes a check that is under way useless."""
    if call.request.project.git_dir:
        watch = _watch_of(call)
        if watch.running:
            watch.running.cancel()
        _schedule(watch, call, 0 if is_urgent else _QUIET_SECONDS)


def start(call: HookCall) -> None:
    """Check the files as they are now, which a shell command may have changed."""
    if call.request.project.git_dir:
        _schedule(_watch_of(call), call, 0)


async def settled(call: HookCall, seconds: float | None = None) -> Checked | None:
    """Wait for the check, or return None if it takes too long for this hook."""
    watch = _watch_of(call)
    deadline = call.started + (seconds or _PATIENCE.get(call.event.moment, _USUAL_PATIENCE))
    while watch.is_alive and time.monotonic() < deadline:
        await anyio.sleep(_POLL_SECONDS)
    return None if watch.is_alive else watch.latest


async def news(call: HookCall) -> str:
    """Tell what a check found after its hook had returned, provided that it still holds."""
    watch = call.request.services.state(_Watches).by_conversation.get(call.conversation.id)
    if not watch or watch.is_alive or not call.heard or not _untold(call, watch.latest):
        return ""
    start(call)
    return tell(call, await settled(call))


def tell(call: HookCall, checked: Checked | None) -> str:
    if checked is None:
        return ""
    fresh = _untold(call, checked)
    # A finding that is gone is forgotten, so that it is told again if it comes back.
    call.conversation.changes_told = [key_of(finding) for finding in checked.findings]
    return messages.about_the_change(fresh)


def _untold(call: HookCall, checked: Checked) -> list[Finding]:
    return [f for f in checked.findings if key_of(f) not in call.conversation.changes_told]


def _watch_of(call: HookCall) -> _Watch:
    watches = call.request.services.state(_Watches).by_conversation
    for old in list(watches)[:-_MOST_WATCHES]:
        del watches[old]
    return watches.setdefault(call.conversation.id, _Watch(call))


def _schedule(watch: _Watch, call: HookCall, delay: float) -> None:
    watch.call, watch.due = call, time.monotonic() + delay
    if not watch.is_alive:
        watch.is_alive = True
        call.request.services.background.start(lambda: _keep_up(watch))


async def _keep_up(watch: _Watch) -> None:
    try:
        while watch.due is not None and not watch.call.request.services.ending:
            if time.monotonic() < watch.due:
                await anyio.sleep(_POLL_SECONDS)
                continue
            watch.due, watch.latest = None, Checked()
            with anyio.CancelScope() as watch.running:
                watch.latest = await _check(watch.call)
    finally:
        watch.is_alive, watch.running = False, None


async def _check(call: HookCall) -> Checked:
    request, settings = call.request, call.settings
    head, conversation = (await History.of(request.project, request.git)).head, call.conversation
    since, started = conversation.first_head, conversation.started
    scope = await authorship.scope_of_work(request, head, since, started)
    files = await stage.whole_change(request, settings, scope)
    # Stop says this even if it cannot wait for the rest of the check.
    call.turn.unreviewed = await authorship.unreviewed_repositories(call, scope, files.skipped)
    changed = [*files.sources, *files.renamed, *files.deleted]
    own = [source for source in changed if authorship.changed_by_agent(call, source)]
    if not own:
        return Checked()
    result = await stage.review(request, settings, scope, files, reading_context(request))
    others = {source.path for source in changed if source not in own}
    found = [f for f in quick_scan.worth_telling(result.outcome, settings) if f.file not in others]
    if found:
        found = (await quick_scan.recalled(request, settings, found, result.sources)).findings
    return Checked(sorted(found, key=by_severity), result.sources, own)
