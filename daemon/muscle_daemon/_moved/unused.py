"""Released functions that the daemon itself no longer calls."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ast_grep_py import SgNode
from sqlalchemy import Connection

from muscle_daemon.agents.hooks import after_turn
from muscle_daemon.analyzers.hit import index_of
from muscle_daemon.domain.finding import Finding, Opinion
from muscle_daemon.domain.memory import Entry, Rule
from muscle_daemon.domain.source import Source
from muscle_daemon.jobs.job import Job
from muscle_daemon.lanes.brief import OpenFinding
from muscle_daemon.lanes.lane import Lane
from muscle_daemon.lanes.situation import first_findings
from muscle_daemon.lessons import queue, teaching
from muscle_daemon.lessons.sources import of_findings
from muscle_daemon.models.session import ModelSession
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import refuter
from muscle_daemon.stages.briefs import Briefs
from muscle_daemon.stages.replies import Replies
from muscle_daemon.symbols import loading
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import content, searching
from muscle_daemon.workspace.tree import Tree


def parent_of(node: SgNode) -> SgNode | None:
    """Return a node's parent, skipping nodes that only group: brackets and Go's one-item lists."""
    parent = node.parent()
    grouping = ("parenthesized_expression", "expression_list", "literal_element")
    while parent and parent.kind() in grouping:
        parent = parent.parent()
    return parent


def open_findings(
    connection: Connection, lane: Lane, first: Sequence[str] = ()
) -> list[OpenFinding]:
    return first_findings(connection, lane, first)[0]


async def outlines(sources: Sequence[Source], scratch: str) -> dict[int, list[tuple[int, int]]]:
    loaded = await loading.load(sources, None)
    return {i: loaded.facts(s).spans() for i, s in enumerate(sources) if s in loaded.encoded}


async def outline(folder: str) -> dict[int, list[tuple[int, int]]]:
    texts = {
        os.path.relpath(path, folder): path.read_text(encoding="utf-8")
        for path in Path(folder).rglob("*.*")
    }
    sources = [content.from_text(name, text).source(name) for name, text in texts.items()]
    found = await outlines(sources, folder)
    return {index_of(sources[index].path): spans for index, spans in found.items()}


async def located(tree: Tree, regex: str) -> list[searching.Match]:
    query = searching.Query(regex, regex=True)
    return await searching.matches(tree, query, await searching.candidates(tree, query, ""), 10_000)


async def opinion_of(
    finding: Finding, source: Source, session: ModelSession, briefs: Briefs, replies: Replies
) -> tuple[Opinion, str]:
    """Get a second opinion on one finding, and its status."""
    return (await refuter.opinions_of([(finding, source)], session, briefs, replies))[0]


def confirm(
    hits: Sequence[Finding], opinions: Sequence[Finding], borrowed: Collection[str] = ()
) -> None:
    """Turn each lead into a finding if the model, unprompted, reported the same place."""
    for hit in (hit for hit in hits if hit.state == "lead" and hit.rule not in borrowed):
        nearby = (opinion for opinion in opinions if opinion.file == hit.file)
        if any(o.line <= hit.end_line and hit.line <= o.end_line for o in nearby):
            hit.state = "open"


async def from_ledger(
    request: Request, fixed: Sequence[Entry], sources: Sequence[Source], settings: Settings
) -> list[Rule]:
    """Queue the fixes of findings, and learn from those that are committed."""
    fixes = of_findings(fixed, sources, request.secrets(None), proven=False)
    await request.database.write(queue.add, fixes)
    return await teaching.from_queue(request, settings)


async def learn(
    request: Request,
    job: Job,
    settings: Settings,
    since: str | None,
    originals: Mapping[str, str],
    *,
    fixing: bool,
) -> after_turn.TurnLearning:
    """Queue a turn's edits, and learn from what the turn committed."""
    await after_turn.note_edits(request, settings, [], originals, fixing=fixing)
    return await after_turn.learn_from_turn(request, job, settings, since, fixing=fixing)
