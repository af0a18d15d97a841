"""Run the `changes` stage: gather a change, have the worker check it, and make the findings."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import anyio

from muscle_daemon.analyzers import suppression
from muscle_daemon.changes.task import FileTexts, Hit, Outcome, Place, Task
from muscle_daemon.domain import globs
from muscle_daemon.domain.change_rules import RULES, SOURCE
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.finding import Finding, with_code
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import digest, one_line, plain, split_lines
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import StageContext, StageResult
from muscle_daemon.stages.prompt import view_of
from muscle_daemon.system import bundled
from muscle_daemon.system.masking import mask
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.system.settings import Settings
from muscle_daemon.system.workers import NotImported, Worker
from muscle_daemon.workspace import skipping, snapshot, tree
from muscle_daemon.workspace.scope import Scope
from muscle_daemon.workspace.snapshot import Snapshot

if TYPE_CHECKING:
    from muscle_daemon.changes import worker
else:
    worker = NotImported("muscle_daemon.changes.worker")

MOST_FILES = 500

_CHECK = Worker(worker.check_all, "Checking the change", timeout=300)
_CHECK_TESTS = Worker(worker.check_tests, "Comparing the tests")
_MOST_REMEMBERED = 8
_QUOTED_LINES = 8
_NO_BASE = "the start"


@dataclass
class ChangeResult:
    outcome: StageResult = field(default_factory=StageResult)
    sources: list[Source] = field(default_factory=list)
    """These files hold the findings. A deleted one is as it was."""
    broken: set[Place] = field(default_factory=set)
    """These are the places that the findings list as broken."""
    since: str | None = None
    """This is the base, if the working tree was compared with it and every check ran."""


@dataclass
class _Recent:
    """Keeps the last few outcomes, as hooks, editors and reviews ask about the same change."""

    by_version: dict[str, Outcome] = field(default_factory=dict)


async def whole_change(request: Request, settings: Settings, scope: Scope) -> Snapshot:
    """Read all of a change, since an edit outside the target can mend or break one inside it."""
    services = request.services
    whole, scratch = replace(scope, target=""), services.address.scratch
    return await snapshot.take(
        request.project, request.git, whole, settings.review, services.files, scratch
    )


def version_of(scope: Scope, files: Snapshot) -> str:
    edited = [(source.path, source.digest) for source in files.sources]
    sides = scope.base, scope.merged, scope.kind == "staged", scope.commit
    return digest(*sides, edited, files.touched)


async def review(
    request: Request, settings: Settings, scope: Scope, files: Snapshot, context: StageContext
) -> ChangeResult:
    """Check a diff scope, given the `files` of the whole change."""
    result, count = ChangeResult(), len(files.sources) + len(files.deleted)
    if count > MOST_FILES:
        reason = f"the checks on a change take {MOST_FILES} files at most, and this has {count:,}"
        result.outcome.skipped.append(Gap(file=".", reason=reason, stage="changes", files=count))
        result.outcome.tally.skipped = count
    elif count or files.renamed:
        try:
            found = await _outcome(request, settings, scope, files, context)
        except (ProcessError, UnreadableError) as error:
            found = Outcome([], [str(error)])
        await _add_findings(request, settings, scope, files, found.hits, context, result)
        problems = (one_line(mask(each, context.credentials), 300) for each in found.problems)
        result.outcome.failed = [Gap(file=".", reason=each, stage="changes") for each in problems]
        result.outcome.tally.done = 0 if found.problems else count
        result.outcome.tally.failed = count if found.problems else 0
    is_whole = not result.outcome.failed and not result.outcome.skipped
    if is_whole and scope.kind not in ("commit", "staged"):
        result.since = scope.base or _NO_BASE
    return result


async def weakened_tests(root: str, files: Sequence[FileTexts]) -> list[Hit]:
    """Find the tests that some edits weaken, given their texts alone. Raises `ProcessError`."""
    return await _CHECK_TESTS.run(Task(root, files))


async def _outcome(
    request: Request, settings: Settings, scope: Scope, files: Snapshot, context: StageContext
) -> Outcome:
    services, git = request.services, request.git
    recent = services.state(_Recent).by_version
    key = digest(git.root, version_of(scope, files), settings.review.exclude)
    async with services.locks.hold(key):
        if key in recent:
            return recent[key]
        revision = (scope.commit or "") if scope.kind in ("commit", "staged") else None
        where = request.project, git, context.scratch, services.files
        async with tree.opened(*where, settings.review.max_file_bytes, frozenset()) as listed:
            paths = list((listed if revision is None else await listed.at(revision)).paths)
        async with scratch_folder(context.scratch) as scratch:
            texts, foreign = await anyio.to_thread.run_sync(_inputs, files, paths, settings)
            task = Task(
                git.root,
                texts,
                frozenset(files.touched),
                paths,
                foreign,
                scope.base,
                revision,
                git.command,
                dict(git.env),
                request.homes,
                bundled.locate("ty"),
                scratch,
            )
            found = await _CHECK.run(task)
        if not found.problems:
            recent[key] = found
            for old in list(recent)[:-_MOST_REMEMBERED]:
                del recent[old]
        return found


def _inputs(
    files: Snapshot, paths: Sequence[str], settings: Settings
) -> tuple[list[FileTexts], frozenset[str]]:
    texts = [
        FileTexts(s.path, (s.before or s).path, s.before.read() if s.before else None, s.read())
        for s in (*files.sources, *files.renamed)
    ]
    texts += [FileTexts(s.path, s.path, s.read(), None) for s in files.deleted]
    excluded = globs.compiled(*settings.review.exclude)
    foreign = (path for path in paths if excluded.match(path) or skipping.by_name(path, "", None))
    return [each for each in texts if not is_secret_file(each.path)], frozenset(foreign)


async def _add_findings(
    request: Request,
    settings: Settings,
    scope: Scope,
    files: Snapshot,
    hits: Sequence[Hit],
    context: StageContext,
    result: ChangeResult,
) -> None:
    sources = {source.path: source for source in (*files.sources, *files.renamed, *files.deleted)}
    hits = [h for h in hits if any(scope.holds(path) for path, _ in [(h.path, 0), *h.places])]
    hits = [hit for hit in hits if not await _is_undone_on_purpose(request, scope, hit)]
    if any(hit.rule == "fix-undone" for hit in hits) and await _says_revert(request, scope):
        hits = [hit._replace(is_lead=hit.is_lead or hit.rule == "fix-undone") for hit in hits]
    if others := sorted({hit.path for hit in hits} - sources.keys()):
        where = request.project, request.git, context.scratch, request.services.files
        async with tree.opened(*where, settings.review.max_file_bytes, frozenset()) as listed:
            if scope.kind in ("commit", "staged"):
                listed = await listed.at(scope.commit or "")
            sources |= {source.path: source for source in await listed.sources(others)}

    def add_all() -> None:
        view = functools.cache(lambda source: view_of(source, context))
        for hit in (hit for hit in hits if hit.path in sources):
            source = sources[hit.path]
            shown = view(source)
            old = shown.lines if source in files.deleted else shown.old_lines
            if source in files.deleted:
                hit = hit._replace(line=hit.removed[0] if hit.removed else 1)
            finding = _finding(hit, shown.lines or [""], old, shown.secrets, scope.base)
            span = finding.line, finding.end_line
            is_ignored = suppression.is_ignored(split_lines(source.read()), *span, [hit.rule])
            (result.outcome.silenced if is_ignored else result.outcome.findings).append(finding)
            result.broken.update(() if hit.is_lead or is_ignored else hit.places)
            if source not in result.sources:
                result.sources.append(source)

    await anyio.to_thread.run_sync(add_all)


async def _is_undone_on_purpose(request: Request, scope: Scope, hit: Hit) -> bool:
    """Tell whether a commit of the change that edits a hit's file names the fix that is undone."""
    if not hit.undoes:
        return False
    commit, subject = hit.undoes
    # A rebase changes the hash, but not the subject that a revert quotes.
    greps = f"--grep={commit[:7]}", f'--grep="{subject}"'
    span = f"{scope.base}..{scope.commit or 'HEAD'}"
    return bool(await request.git.line("rev-list", "-1", "-i", "-F", *greps, span, "--", hit.path))


async def _says_revert(request: Request, scope: Scope) -> bool:
    """Tell whether the author knows that the change takes something back."""
    if await request.git.line("rev-parse", "--quiet", "--verify", "REVERT_HEAD"):
        return True
    span = f"{scope.base}..{scope.commit or 'HEAD'}"
    return bool(await request.git.line("rev-list", "-1", "-i", "--grep=revert", span, "--"))


def _finding(
    hit: Hit, lines: Sequence[str], old: Sequence[str], secrets: frozenset[str], base: str | None
) -> Finding:
    rule, line = RULES[hit.rule], max(1, min(hit.line, len(lines)))
    finding = Finding(
        file=hit.path,
        line=line,
        end_line=line,
        severity=rule.severity,
        category="correctness" if rule.severity == "HIGH" else "best_practice",
        title=one_line(mask(hit.title, secrets), 200),
        description=one_line(mask(hit.description, secrets), 1500),
        source=SOURCE,
        rule=hit.rule,
        suggestion=rule.advice,
        state="lead" if hit.is_lead else "open",
        since=base or _NO_BASE,
    )
    finding = with_code(finding, lines)
    if hit.removed:  # What is gone identifies the finding, whatever code now stands there.
        first, last = hit.removed
        quoted = old[first - 1 : min(last, first + _QUOTED_LINES - 1)]
        finding.quote = plain("\n".join(quoted).strip(), 1000) or finding.quote
    return finding
