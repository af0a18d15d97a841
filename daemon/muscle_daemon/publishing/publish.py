"""Publish the project's memory as the block, skills, agents and summary pages."""

import functools
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import anyio
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import STATE_NAME, resolve
from muscle_daemon.domain.finding import rank
from muscle_daemon.domain.memory import OPEN, Rule
from muscle_daemon.memory import ledger, notes, review_runs, rules, shared_files, views
from muscle_daemon.memory.ledger import CheckoutView
from muscle_daemon.publishing import (
    block,
    committed_lines,
    host_files,
    markers,
    specialists,
    statement,
    summaries,
)
from muscle_daemon.publishing.block import Block, Item
from muscle_daemon.publishing.host_files import HostFileEdit, PublishPlan
from muscle_daemon.publishing.skills import blocks, receipts
from muscle_daemon.publishing.specialists import Specialist
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import audit, state, tables
from muscle_daemon.store.database import Database
from muscle_daemon.system import platforms
from muscle_daemon.system.masking import mask
from muscle_daemon.system.settings import Settings

_LOG = logging.getLogger(__name__)
_LOCK = "publishing"
_PAGE_ROWS = 100
_CONSIDERED = 200
_SOURCES = (tables.rules, tables.findings, tables.notes)


@dataclass
class Shared:
    """Names the shared files that were written or removed."""

    files: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Published:
    edits: list[HostFileEdit] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)

    @property
    def written(self) -> list[str]:
        return [edit.name for edit in self.edits] + self.shared

    @property
    def warnings(self) -> list[str]:
        return self.refusals + self.notices


async def refresh(request: Request, settings: Settings, *, host_files: bool) -> Published:
    """Publish after memory has changed. Only a foreground command may ask for `host_files`."""
    database, done, shared = request.database, Published(), Shared()
    try:
        await refresh_pages(request)
        may_write = host_files and await database.read(state.is_enabled)
        shared = await share(request, settings) if may_write else shared
        if may_write and settings.publish.enabled:
            done = await to_hosts(request, settings)
        elif not settings.team.enabled:
            await _prepared(database, settings, dry_run=False)
    except MuscleError as error:
        done.notices.append(f"Lessons were not published. {error.message} {error.hint}")
    return replace(done, shared=shared.files, notices=done.notices + shared.warnings)


async def share(request: Request, settings: Settings) -> Shared:
    """In team mode, write the files that share what is new. Only a foreground command may ask."""
    write = request.services.callbacks.share_memory
    return Shared(*await write(request, settings)) if write and settings.team.enabled else Shared()


async def to_hosts(
    request: Request,
    settings: Settings,
    *,
    names: Sequence[str] | None = None,
    dry_run: bool = False,
    tools: bool = True,
) -> Published:
    """Bring the block, skills and agents in the checkout up to date with memory.

    With `names`, those files get a block even if it has no rule in it yet. With `tools`, the rules
    files of installed tools are brought up to date too.
    """
    database, checkout = request.database, request.project.checkout
    place = receipts.place(request.project, request.caller)

    async with request.services.locks.hold(_LOCK):
        composed, made = await _composed(request, settings, dry_run=dry_run)
        before = await database.read(state.published)
        platform = platforms.chosen(settings, request.caller.env)
        plan, insert = PublishPlan(), bool(composed.rule_ids) or names is not None
        insert = insert or (settings.team.enabled and _shares_anything(checkout))
        # A fresh clone has no rules, and must not wipe out a block that was committed.
        has_own, settled = insert or before is not None or settings.team.enabled, set()
        if has_own:
            targets = host_targets(request, settings) if names is None else names
            host_files.plan_block(plan, checkout, targets, composed.text, insert=insert)
            settled = {resolve(checkout, name) for name in host_files.NAMES}
        if tools:
            others = blocks.of_tools(receipts.load(place), committed_too=has_own)
            others = [name for name in others if resolve(checkout, name) not in settled]
            host_files.plan_block(plan, checkout, others, composed.text, insert=False)
        for specialist in made:
            host_files.plan_specialist(plan, checkout, specialist)
        plan.edits = [e for e in plan.edits if e.old or platforms.reads(platform, e.name)]
        if dry_run:
            return Published(plan.edits, plan.refusals, plan.warnings)
        apply = functools.partial(blocks.apply, plan, checkout, place, first=before is None)
        done = await anyio.to_thread.run_sync(apply) if plan.edits else []
        if not has_own:
            plan.carriers = []  # A block without rules does not count as having published.
        if done or (plan.carriers and before != composed.rule_ids):
            await database.write(_record, done, plan, composed, before or [])
    return Published(done, plan.refusals, plan.warnings)


def host_targets(request: Request, settings: Settings) -> list[str]:
    """Return the host files that exist, or if none does, both, unless the user has chosen tools."""
    platform = platforms.chosen(settings, request.caller.env)
    present = host_files.present(request.project.checkout)
    chosen = receipts.load(receipts.place(request.project, request.caller)).tools
    if chosen and platform == "auto":
        return present
    return platforms.instruction_files(platform, present)


async def current_block(request: Request) -> tuple[str, bool]:
    """Return the block as it should be now, and whether this project has its own rules for it."""
    database, settings = request.database, request.configuration().settings
    publishing = settings.publish.enabled and not request.services.private
    if not publishing or not await database.read(state.is_enabled):
        return block.PINNED, False
    composed, _ = await _composed(request, settings, dry_run=True)
    published = await database.read(state.published)
    return composed.text, bool(composed.rule_ids) or published is not None or settings.team.enabled


async def refresh_pages(request: Request) -> None:
    """Write the summary pages. They lie in the main checkout, and so describe that one."""
    main = replace(request, project=request.services.project)
    await write_pages(request.database, request.project.state, await views.of(main))


async def write_pages(
    database: Database, folder: str, view: CheckoutView | None = None
) -> list[str]:
    """Write the summary pages and return their paths. A page that cannot be written is skipped."""

    def render(connection: Connection) -> tuple[str, str]:
        active = rules.with_status(connection, ["active"], _PAGE_ROWS)
        total = rules.counts(connection).get("active", 0)
        found = ledger.search(connection, OPEN, _PAGE_ROWS // 2, view=view)
        memory = summaries.memory_page(active, total, notes.listed(connection, limit=_PAGE_ROWS))
        return memory, summaries.open_findings(ledger.counts(connection, view), found)

    key = database.stamp(*_SOURCES), view
    memory, still_open = await database.remember("pages", key, lambda: database.read(render))
    runs = await database.read(review_runs.recent, 1)
    last = f"{runs[0].status}, of {runs[0].target}, at {runs[0].at}" if runs else None
    pages = {
        summaries.MEMORY_NAME: memory,
        summaries.ACTIVE_NAME: summaries.active_page(last, still_open),
    }
    written = []
    for name, page in pages.items():
        try:
            summaries.write(folder, name, page)
            written.append(os.path.join(folder, name))
        except OSError as error:
            _LOG.warning("%s was not written: %s", name, error.strerror)
    return written


async def _composed(
    request: Request, settings: Settings, *, dry_run: bool
) -> tuple[Block, list[Specialist]]:
    kept = await committed_lines.to_keep(request, own_too=settings.team.enabled)
    if settings.team.enabled:  # Skills and agents rest on one clone's counts, so they stay as is.
        return block.for_a_team(kept), []
    return await _prepared(request.database, settings, kept, dry_run=dry_run)


def _shares_anything(checkout: str) -> bool:
    folders = (shared_files.RULES, shared_files.NOTES, f"{STATE_NAME}/rules")
    return any(os.path.isdir(path := f"{checkout}/{each}") and os.listdir(path) for each in folders)


async def _prepared(
    database: Database, settings: Settings, kept: Sequence[Item] = (), *, dry_run: bool
) -> tuple[Block, list[Specialist]]:
    def prepare(connection: Connection) -> tuple[Block, list[Specialist]]:
        with connection.begin_nested() as trial:
            result = _compose(connection, settings, kept), specialists.listed(connection)
            if dry_run:
                trial.rollback()
        return result

    key = database.stamp(*_SOURCES), settings.publish.max_bytes, dry_run, tuple(kept)
    return await database.remember("publication", key, lambda: database.write(prepare))


def _compose(connection: Connection, settings: Settings, kept: Sequence[Item]) -> Block:
    ranked = sorted(rules.publishable(connection), key=_importance)[:_CONSIDERED]
    stated = [s for rule in ranked if (s := statement.state(rule))]
    specialists.refresh(connection, stated, lambda rule_id: ledger.of_rule(connection, rule_id, 12))
    active = [made for made in specialists.listed(connection) if made.status == "active"]
    tooling = notes.listed(connection, *block.NOTE_CATEGORIES, limit=10)
    return block.compose(stated, active, tooling, settings.publish.max_bytes, kept)


def _importance(rule: Rule) -> tuple[object, ...]:
    """Rank a rule by facts that seldom change, so that the same rules stay in a full block."""
    never_regressed = not rule.evidence.regressions
    return not rule.confirmed, never_regressed, rank(rule.severity), rule.created_at, rule.id


def _record(
    connection: Connection,
    done: list[HostFileEdit],
    plan: PublishPlan,
    composed: Block,
    before: list[str],
) -> None:
    events = []
    for edit in done:
        replaced = None
        if edit.old and edit.name in plan.carriers and (span := markers.find(edit.old)):
            replaced = mask(edit.old[slice(*span)].decode(errors="replace"))
        action = "file_removed" if edit.new is None else "file_published"
        events.append(audit.event(action, edit.name, edit.name, replaced=replaced))
    if plan.carriers:
        where, after = " and ".join(plan.carriers), composed.rule_ids
        added = [rule_id for rule_id in after if rule_id not in before]
        dropped = [rule_id for rule_id in before if rule_id not in after]
        events += [audit.event("rule_published", i, f"In {where}.") for i in added]
        events += [audit.event("rule_unpublished", i, f"From {where}.") for i in dropped]
        lines = dict.fromkeys([*composed.lines, *committed_lines.own(connection)])
        state.set_published_lines(connection, list(lines)[:_CONSIDERED])
        state.set_published(connection, after)
    audit.record(connection, events)
