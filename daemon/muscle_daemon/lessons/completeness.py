"""Ask whether a change is a complete fix, or left near copies of the old code as they were.

The change need not be committed, so its trigger is not stored. Only the verdicts are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio

from muscle_daemon.lessons import places, rule_files, sources, stage, studying, teaching, twins
from muscle_daemon.lessons.mining import FixedFile, MinedFix
from muscle_daemon.system.process import ProcessError
from muscle_daemon.workspace import notebooks

if TYPE_CHECKING:
    from muscle_daemon.domain.finding import Finding
    from muscle_daemon.domain.source import Source
    from muscle_daemon.models.session import ModelSession
    from muscle_daemon.runtime.request import Request
    from muscle_daemon.stages.context import StageContext
    from muscle_daemon.system.settings import Settings


@dataclass
class Copies:
    findings: list[Finding] = field(default_factory=list)
    """These are the copies that a judge did not clear. Those that none has read are leads."""
    sources: list[Source] = field(default_factory=list)
    """These are the files that hold them, as they are on disk."""
    warnings: list[str] = field(default_factory=list)


async def files_of(
    edits: Sequence[tuple[str, str, str]], settings: Settings, secrets: frozenset[str]
) -> list[FixedFile]:
    """Mask the edits, each a path and two texts, that are to the project's own code.

    The result is empty if together they are too large to be one fix.
    """

    def masked() -> list[FixedFile]:
        own = [
            FixedFile(path, "", *(notebooks.code_only(path, text) for text in (before, after)))
            for path, before, after in edits
            if before and after and before != after and sources.is_teachable(path, settings)
        ]
        fitting = own if sources.fits(own) else []
        return [sources.masked_file(f.path, f.before, f.after, secrets) for f in fitting]

    return await anyio.to_thread.run_sync(masked)


async def copies_left(
    request: Request,
    settings: Settings,
    fix: MinedFix,
    context: StageContext,
    session: ModelSession | None,
    *,
    store: bool,
) -> Copies:
    """Find the copies in the checkout, and have `session` judge them."""
    tree = (await teaching.present_tree(request, settings)).sources
    try:
        [rule] = await twins.rules_for([fix], tree, settings)
    except ProcessError as error:
        return Copies(warnings=[str(error)])
    if rule is None:
        return Copies()
    runnables, warnings = rule_files.runnables(rule), []
    found = await stage.review(stage.LoadedTriggers(runnables), tree, context)
    if session:
        async with studying.judge(request, settings, session, context, store=store) as judge:
            await judge.settle(found, runnables, tree)
        warnings = judge.warnings
    else:
        await places.with_stored_verdicts(request, found, runnables, tree, context)
    paths = {finding.file for finding in found.findings}
    return Copies(found.findings, [source for source in tree if source.path in paths], warnings)
