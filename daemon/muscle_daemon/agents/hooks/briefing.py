"""Give an agent a brief when it starts, review results at each prompt, and guidance for edits."""

import contextlib
import json
import os
import re
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.files import remove_if_present, write_atomically
from muscle_client.wire.project import CACHE_NAME
from muscle_daemon.agents.hooks import contracts, messages
from muscle_daemon.agents.hooks.conversations import key_of
from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.domain.finding import Origin
from muscle_daemon.domain.memory import OPEN, Rule
from muscle_daemon.domain.text import digest
from muscle_daemon.jobs import rows
from muscle_daemon.memory import guidance, ledger, rules, views
from muscle_daemon.memory.ledger import CheckoutView
from muscle_daemon.runtime.services import Services
from muscle_daemon.store import state, tables

_FINDINGS = 5
_CONSIDERED = 50
_OF_ONE_RULE = 2
_RULES = 5
_GUIDANCE_LINES = 3
_REVIEWS = 3
_RECENT_SECONDS = 24 * 3600


async def at_start(
    call: HookCall, lanes: str, *, has_the_rest: bool, has_findings: bool = True
) -> str:
    """Build a session's opening brief.

    `has_the_rest` means that its hook printed the saved brief, which `has_findings` or not.
    """
    conversation, database = call.conversation, call.request.database
    since = max(await database.read(state.reviews_told_until), time.time() - _RECENT_SECONDS)
    reviews = await _finished_reviews(call, since)
    if has_the_rest and has_findings:
        rest = messages.labelled(reviews) if reviews else ""
    else:
        view = await views.of(call.request)
        rest = await database.read(_brief, reviews, view, with_lessons=not has_the_rest)
    text = messages.joined([lanes, rest])
    # Compacting or clearing drops what the agent was told, so tell it again.
    if call.event.source in ("compact", "clear"):
        conversation.briefed, conversation.lessons = None, []
    if conversation.briefed == digest(text):
        return ""
    conversation.briefed = digest(text)
    return text


async def at_prompt(call: HookCall) -> str:
    lines = await _finished_reviews(call, call.conversation.heard_until)
    return messages.labelled(lines) if lines else ""


async def before_edit(call: HookCall, paths: Iterable[str]) -> str:
    told, agent = call.conversation.lessons, call.event.agent
    concerned = await contracts.before_edit(call) + await _fixes_touched(call, paths := [*paths])
    found = [line for line in map(messages.of_rule, concerned) if line]
    if paths := [path for path in paths if digest(agent, "file", path)[:12] not in told]:
        told += [digest(agent, "file", path)[:12] for path in paths]
        found += await call.request.database.read(_guidance_for, list(paths))
    fresh = {key: line for line in found if (key := digest(agent, line)[:12]) not in told}
    told += list(fresh)[:_GUIDANCE_LINES]
    return messages.lessons(list(fresh.values())[:_GUIDANCE_LINES])


async def save_brief(services: Services) -> None:
    """Save a brief for a hook that finds no daemon.

    Its findings hold only while their files stay as they are, so the hook is given their times.
    """

    def compose(connection: Connection) -> dict[str, Any] | None:
        if not state.is_enabled(connection):
            return None
        saved: dict[str, Any] = {"lessons": messages.brief([], 0, [], _best_lessons(connection))}
        if views.is_as_stored(connection, services):
            root, first = services.project.checkout, ledger.search(connection, OPEN, _CONSIDERED)
            saved["whole"] = _brief(connection, [], CheckoutView(), with_lessons=True)
            saved["times"] = {e.file: os.stat(f"{root}/{e.file}").st_ctime_ns for e in first}
            saved["checkout"] = root
        return saved

    with contextlib.suppress(OSError, MuscleError):
        saved = await services.database.read(compose)
        if saved and (saved["lessons"] or saved.get("whole")):
            os.makedirs(os.path.dirname(path := _saved_brief_path(services)), 0o700, exist_ok=True)
            inode = os.stat(services.project.database).st_ino
            write_atomically(path, f"{inode}\n{json.dumps(saved)}".encode())


def withdraw_brief(services: Services) -> None:
    with contextlib.suppress(OSError):
        remove_if_present(_saved_brief_path(services))


def _saved_brief_path(services: Services) -> str:
    return os.path.join(services.project.state, CACHE_NAME, "brief")


def _best_lessons(connection: Connection) -> list[Rule]:
    best = rules.with_status(connection, ["active"], 4 * _RULES)
    return [rule for rule in best if _is_proven(rule)][:_RULES]


def _brief(
    connection: Connection, reviews: list[str], view: CheckoutView, *, with_lessons: bool
) -> str:
    counts, best = (
        ledger.counts(connection, view),
        _best_lessons(connection) if with_lessons else [],
    )
    # A finding about a change may be gone with that change. The hooks check the present one anew.
    found = ledger.search(connection, OPEN, _CONSIDERED, view=view)
    lasting = [each for each in found if not each.since and each.id not in view.unchecked]
    total = sum(counts[each] for each in OPEN) - len(found) + len(lasting)
    # One rule with many findings must not crowd out the others.
    times_listed = Counter[str]()
    varied = []
    for each in lasting:
        times_listed[kind := each.rule or each.id] += 1
        if times_listed[kind] <= _OF_ONE_RULE:
            varied.append(each)
    return messages.brief(varied[:_FINDINGS], total, reviews, best)


def _is_proven(rule: Rule) -> bool:
    """Tell whether a rule has evidence behind it. Otherwise it only repeats an open finding."""
    return rule.publishable


async def _fixes_touched(call: HookCall, paths: Sequence[str]) -> list[Rule]:
    """List the proven lessons whose own fix this edit rewrites."""
    database = call.request.database
    stamp = database.stamp(tables.rules)
    known = await database.remember("checks", stamp, lambda: database.read(rules.with_checks))
    steps = [(old, new) for edit in call.event.edits for old, new, _ in edit.steps]

    def is_touched(origin: Origin) -> bool:
        fixed = [line.strip() for line in origin.after.split("\n") if re.search(r"\w", line)]
        rewritten = any(line in old and line not in new for line in fixed for old, new in steps)
        return origin.file in paths and (rewritten or not steps)

    return [r for r in known if r.check and _is_proven(r) and any(map(is_touched, r.check.origins))]


def _guidance_for(connection: Connection, paths: list[str]) -> list[str]:
    """List the rules and notes that apply to the paths, those about these very files first."""

    def is_here(rule: Rule) -> bool:
        return not rule.scope.startswith("**")

    proven = [rule for rule in guidance.rules_for(connection, paths) if _is_proven(rule)]
    # A trigger speaks for itself once it matches, and a contract when its function is touched.
    known = [rule for rule in proven if not rule.contract and not rule.check]
    notes = [n for n in guidance.notes_for(connection, paths) if n.scope or n.category == "gotcha"]
    lines = [
        *(messages.of_rule(rule) for rule in known if is_here(rule)),
        *(messages.of_note(note) for note in notes if note.scope),
        *(messages.of_rule(rule) for rule in known if not is_here(rule)),
        *(messages.of_note(note) for note in notes if not note.scope),
    ]
    return [line for line in lines if line]


async def _finished_reviews(call: HookCall, since: float) -> list[str]:
    request, database = call.request, call.request.database
    stamp, checkout = database.stamp(tables.jobs), request.project.checkout
    ended = await database.remember(
        "ended reviews", stamp, lambda: database.read(rows.ended_in_background)
    )
    recent = [job for job in ended if job.checkout == checkout and (job.finished_at or 0) > since]
    if not recent:
        return []
    latest = call.conversation.heard_until = recent[0].finished_at or since
    request.services.background.start(lambda: database.write(state.set_reviews_told_until, latest))
    told = {key for keys in call.conversation.told.values() for key in keys}
    ids = [job.id for job in recent[:_REVIEWS]]
    return await database.read(_review_lines, ids, told, await views.of(request))


def _review_lines(
    connection: Connection, job_ids: list[str], told: Collection[str], view: CheckoutView
) -> list[str]:
    lines, mentioned = [], set(told)
    for job in filter(None, (rows.load(connection, job_id) for job_id in job_ids)):
        report: dict[str, Any] = job.result or {}
        ids = [issue["id"] for issue in report.get("issues", []) if issue["new"]]
        # Ask the ledger, since findings may have been fixed or dismissed after the review.
        entries = view.apply(ledger.by_id(connection, ids))
        found = [e for e in entries if e.state in OPEN and key_of(e) not in mentioned]
        mentioned.update(map(key_of, found))
        problem = None
        if job.error:
            problem = job.error["message"]
        elif gaps := report.get("coverage", {}).get("failed", []):
            problem = f"incomplete, as {gaps[0]['reason']}"
        # Nobody asked for an automatic review, so it stays silent if it has nothing to report.
        if found or not job.params.get("automatic") or (problem and job.id == job_ids[0]):
            lines += messages.review(job.id, job.subject, problem, found)
    return lines
