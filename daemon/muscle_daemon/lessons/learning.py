"""Carry out `learn` and `rules export`, and build their results."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import anyio
from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_INCOMPLETE
from muscle_daemon.analyzers.learned import RunnableTrigger
from muscle_daemon.domain.finding import Finding, identify
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.source import Source
from muscle_daemon.jobs.job import Job
from muscle_daemon.lessons import (
    committed,
    exporting,
    places,
    queue,
    rule_files,
    sources,
    stage,
    studying,
    teaching,
    writing,
)
from muscle_daemon.lessons.queue import QueuedFix
from muscle_daemon.lessons.reviewed import Reviewed
from muscle_daemon.lessons.studying import Study
from muscle_daemon.lessons.writing import Writer
from muscle_daemon.memory import noting, rules, shared_files
from muscle_daemon.memory.rules import RuleView, viewed
from muscle_daemon.models.budget import LIKELY_REPLY
from muscle_daemon.models.session import ModelSession
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import guidelines
from muscle_daemon.stages.context import StageContext, StageResult, reading_context
from muscle_daemon.stages.estimate import Estimate, priced
from muscle_daemon.store import audit
from muscle_daemon.system.settings import Settings
from muscle_daemon.system.tasks import gather
from muscle_daemon.workspace import fixes
from muscle_daemon.workspace import tree as trees
from muscle_daemon.workspace.fixes import FixCommit

_JUDGING_TOKENS = 10_000
_GUIDELINE_LINES = 150
_MINED_FOR_EACH_LESSON = 3


class Learned(Record):
    commits: int
    fixes: int = Field(description="Commits that say they fix something, and answered comments.")
    added: int = Field(description="How many of `rules` are new.")
    rules: list[RuleView]
    siblings: list[Finding] = Field(description="Where the same mistakes are in the tree today.")
    files: list[str]
    warnings: list[str]
    status: Literal["complete", "incomplete", "estimate"] = "complete"
    model: str | None = Field(default=None, description="Null if only the miner ran.")
    left: int = Field(default=0, description="Fixes and statements that still need a lesson.")
    judged: int = Field(default=0, description="Matches that got a verdict in this run.")
    model_requests: int = 0
    tokens_used: int = 0
    estimate: Estimate | None = None
    requests: int = Field(default=0, description="Pull requests that were read.")
    comments: int = Field(default=0, description="Threads that reviewers began on their code.")
    exit_code: int = 0


class Material(NamedTuple):
    """Says what a model is to learn from, beside the commits."""

    most_fixes: int | None = None
    guidelines: bool = False
    reviewed: Reviewed | None = None


class RulesExported(Record):
    files: list[str]
    leads: int = Field(description="How many of them still give leads, which fail no gate.")


async def run(
    request: Request,
    job: Job,
    shas: list[str],
    settings: Settings,
    *,
    chosen: bool,
    session: ModelSession | None = None,
    material: Material | None = None,
) -> Learned:
    """Learn from commits, then search the tree. A commit `chosen` by the user counts as a fix."""
    commits = await (fixes.describe_commits if chosen else fixes.fixes_among)(request.git, shas)
    database, context = request.database, _context(request, job, session)
    known = {rule.id for rule in await database.read(_with_lessons)}

    def progress(done: int) -> None:
        job.progress("history", done, len(to_mine))

    # Mining is slow and gives only leads, so it must not hold up the lessons for long.
    most = material.most_fixes if session and material else None
    to_mine = commits[-most * _MINED_FOR_EACH_LESSON :] if most else commits
    progress(0)
    mined = await teaching.mine_commits(request, to_mine, settings, progress, small=not chosen)
    tree = await teaching.present_tree(request, settings)
    _, found = await teaching.admit(request, mined, tree, settings, must_survive=not chosen)
    reviewed = (material and material.reviewed) or Reviewed()
    await database.write(queue.add, reviewed.fixes)
    found += await teaching.from_queue(request, settings)
    warnings, left = [*reviewed.warnings], 0
    if session:
        study = Study(request, settings, Writer(session, tree.sources, context, warnings))
        work = await _work(
            request, commits, tree.sources, settings, context, material or Material(), chosen=chosen
        )
        warnings += work.warnings
        await study.of_fixes(work.fixes)
        await gather(functools.partial(study.of_statement, rule) for rule in work.statements)
        await gather(functools.partial(study.of_guidelines, text) for text in work.guidelines)
        found, left = [*study.taught.values(), *found], study.left
    job.progress("sweep")
    stored = {rule.id: rule for rule in await database.read(_with_lessons)}
    own = {commit.sha for commit in commits}
    found += [
        rule
        for rule in stored.values()
        if _is_written(rule) and (not chosen or _is_from(rule, own))
    ]
    ids = [*dict.fromkeys(rule.id for rule in found)]
    swept, judged = await _sweep(request, ids, tree.sources, settings, context, session, warnings)
    siblings = await _noted(request, identify(swept.findings), tree.sources, context, settings)
    done = await publish.refresh(request, settings, host_files=not job.background)
    known_files = (await shared_files.texts(request, shared_files.DISMISSALS)).texts
    dismissed = {
        name: text for name, text in reviewed.dismissals.items() if name not in known_files
    }
    shared_files.write(request.project.checkout, {} if job.background else dismissed)
    warnings += [
        f"{gap.file} was not swept: {gap.reason}" for gap in (tree.failed + swept.failed)[:5]
    ]
    latest = {rule.id: rule for rule in await database.read(rules.by_id, ids)}
    out_of_money = bool(
        session and session.budget and any(map(session.budget.is_spent, ("lesson", "judge")))
    )
    return Learned(
        commits=len(shas),
        fixes=len(commits) + len(reviewed.fixes),
        requests=reviewed.requests,
        comments=reviewed.comments,
        added=len(set(ids) - known),
        rules=await database.read(viewed, [latest[id_] for id_ in ids]),
        siblings=siblings,
        files=done.written + ([] if job.background else list(dismissed)),
        warnings=[*dict.fromkeys(done.warnings + warnings)],
        status="incomplete" if out_of_money else "complete",
        model=session.endpoint.label if session else None,
        left=left,
        judged=judged,
        model_requests=session.requests if session else 0,
        tokens_used=session.tokens if session else 0,
        exit_code=EXIT_INCOMPLETE if out_of_money else 0,
    )


async def _noted(
    request: Request,
    matches: Sequence[Finding],
    tree: Sequence[Source],
    context: StageContext,
    settings: Settings,
) -> list[Finding]:
    """Record the matches that are findings, so that they can be listed, fixed and dismissed."""
    leads = [match for match in matches if match.state == "lead"]
    for lead in leads:
        lead.fix, lead.auto_fixable = None, False
    disabled = settings.review.disabled_rules
    found = [match for match in matches if match.state != "lead" and match.rule not in disabled]
    paths = {finding.file for finding in found}
    holders = [source for source in tree if source.path in paths]
    return [*await noting.note(request, found, holders, context, settings), *leads]


async def _sweep(
    request: Request,
    ids: Sequence[str],
    tree: Sequence[Source],
    settings: Settings,
    context: StageContext,
    session: ModelSession | None,
    warnings: list[str],
) -> tuple[StageResult, int]:
    """Find and judge these rules' matches, and count the new verdicts."""

    async def in_use() -> list[RunnableTrigger]:
        stored = await request.database.read(rules.by_id, ids)
        running = (rule for rule in stored if rule.check and not rule.archived_by)
        return [each for rule in running for each in rule_files.runnables(rule)]

    async def matches(runnables: list[RunnableTrigger]) -> StageResult:
        triggers = stage.LoadedTriggers(runnables, checkout=request.project.checkout)
        return await stage.review(triggers, tree, context)

    runnables = await in_use()
    swept = await matches(runnables)
    if not session:
        await places.with_stored_verdicts(request, swept, runnables, tree, context)
        return swept, 0
    async with studying.judge(request, settings, session, context) as judge:
        await judge.settle(swept, runnables, tree)
        # Verdicts can make a lesson exact, or retire one whose matches hid a near copy.
        if not judge.warnings and (changed := await in_use()) != runnables:
            await judge.settle(swept := await matches(changed), changed, tree)
    warnings += judge.warnings
    return swept, judge.asked


async def estimate(
    request: Request,
    job: Job,
    shas: list[str],
    settings: Settings,
    session: ModelSession,
    material: Material,
    *,
    chosen: bool,
) -> Learned:
    """Say what a model would be asked, without asking it or storing anything."""
    commits = await (fixes.describe_commits if chosen else fixes.fixes_among)(request.git, shas)
    context, tree = _context(request, job, session), await teaching.present_tree(request, settings)
    work = await _work(request, commits, tree.sources, settings, context, material, chosen=chosen)
    described = await anyio.to_thread.run_sync(
        lambda: [writing.describe(f.fix) for f in work.fixes]
    )
    texts = [*described, *(rule.text for rule in work.statements), *work.guidelines]
    writer, batches = Writer(session, tree.sources, context), math.ceil(len(work.fixes) / 2)
    asked = {
        "lesson": (len(texts), sum(writer.question(text).tokens for text in texts)),
        "judge": (batches, batches * _JUDGING_TOKENS),
    }
    method = [
        "The requests for lessons were built and measured.",
        "Every two fixes are assumed to need one request for verdicts.",
    ]
    return Learned(
        commits=len(shas),
        fixes=len(commits),
        added=0,
        rules=[],
        siblings=[],
        files=[],
        warnings=work.warnings,
        status="estimate",
        model=session.endpoint.label,
        left=len(texts),
        estimate=priced(asked, 0, session, LIKELY_REPLY, method),
    )


class _Work(NamedTuple):
    fixes: list[QueuedFix]
    statements: list[Rule]
    guidelines: list[str]
    warnings: list[str]


async def _work(
    request: Request,
    commits: Sequence[FixCommit],
    tree: Sequence[Source],
    settings: Settings,
    context: StageContext,
    material: Material,
    *,
    chosen: bool,
) -> _Work:
    """List what still needs a lesson, with the newest fixes first."""
    database, by_path, recent = (
        request.database,
        {source.path: source for source in tree},
        list[QueuedFix](),
    )
    shared = [] if chosen else (await committed.load(request))[0]
    taught = {origin.commit for each in shared if each.question for origin in each.origins}
    for commit in (each for each in reversed(commits) if each.sha not in taught):
        if len(recent) == material.most_fixes:
            break
        fix = await sources.of_commit(request, commit, settings, context.credentials)
        if fix and (chosen or await anyio.to_thread.run_sync(sources.survives, fix, by_path)):
            recent.append(studying.as_queued(fix))
    warnings = []
    if chosen and not recent:
        warnings.append(
            f"A lesson needs a commit that edits 1 to {sources.MOST_LINES} lines of existing code."
        )
    queued = [] if chosen else await database.read(queue.waiting, "ready", "mined")
    active = [] if chosen else await database.read(rules.with_status, ["active"])
    stated = {
        studying.statement_id(r): r
        for r in active
        if r.origin == "user" and not (r.check or r.contract)
    }
    texts = await _guidelines(request, tree, settings, context) if material.guidelines else []
    if material.guidelines and not texts:
        warnings.append("There is no CLAUDE.md or AGENTS.md to learn from.")
    answered = material.reviewed.fixes if material.reviewed else []
    wanted = {fix.id: fix for fix in (*recent, *answered, *queued) if fix.story or fix.commit}
    ids = [*wanted, *stated, *map(studying.guidelines_id, texts)]
    done = await database.read(queue.in_states, ids, "done")
    todo = [fix for fix in wanted.values() if fix.id not in done]
    for each in (each for each in todo if not each.story):
        told = await sources.with_story(request, each.fix, settings, context.credentials)
        each.story = told.story
    statements = [rule for id_, rule in stated.items() if id_ not in done]
    return _Work(
        todo, statements, [t for t in texts if studying.guidelines_id(t) not in done], warnings
    )


async def _guidelines(
    request: Request, tree: Sequence[Source], settings: Settings, context: StageContext
) -> list[str]:
    """Return each distinct file of guidelines, in parts that fit one request."""
    review, where = (
        settings.review,
        (request.project, request.git, context.scratch, request.services.files),
    )
    async with trees.opened(*where, review.max_file_bytes, context.credentials) as files:
        files.leave_out(review.exclude)
        paths = [source.path for source in tree]
        loaded = await guidelines.load(
            files, paths, review.model_copy(update={"guideline_bytes": 1}), None
        )
    parts = []
    for text, name in {text: name for name, text in sorted(loaded.files.items())}.items():
        lines = [line.removeprefix("> ") for line in text.split("\n")]
        for start in range(0, len(lines), _GUIDELINE_LINES):
            parts.append("\n".join([f"From {name}:", *lines[start : start + _GUIDELINE_LINES]]))
    return parts


def _context(request: Request, job: Job, session: ModelSession | None) -> StageContext:
    credentials = request.secrets(session.endpoint if session else None)
    return replace(reading_context(request), progress=job.progress, credentials=credentials)


def _with_lessons(connection: Connection) -> list[Rule]:
    return rules.with_checks(connection) + rules.with_contracts(connection)


def _is_written(rule: Rule) -> bool:
    return bool(rule.check and rule.check.is_written and not rule.archived_by)


def _is_from(rule: Rule, commits: set[str]) -> bool:
    return bool(rule.check and any(origin.commit in commits for origin in rule.check.origins))


async def export(request: Request, rules: list[Rule]) -> RulesExported:
    """Write each rule's trigger to `.muscle/rules/`. A file that is there is only made to gate."""
    settings = request.configuration().settings
    await publish.share(request, settings)
    files = await exporting.plan(request, rules, by_content=settings.team.enabled)
    homes = await exporting.files_by_trigger(request)
    present = (await committed.texts(request)).texts
    # A file that does not parse names no trigger, and yet it is somebody's work.
    unread = present.keys() - {name for names in homes.values() for name in names}
    shared_files.write(
        request.project.checkout, {n: t for n, t in files.items() if n not in unread}
    )
    homes, (triggers, _) = await exporting.files_by_trigger(request), await committed.load(request)
    names = {rule.id: homes.get(rule.kind or "", []) for rule in rules}
    events = [audit.event("rule_exported", i, own[0], "user") for i, own in names.items() if own]
    await request.memory().write(audit.record, events)
    leads = {rule.kind for rule in rules} - {each.id for each in triggers if each.gating}
    return RulesExported(files=[own[0] for own in names.values() if own], leads=len(leads))
