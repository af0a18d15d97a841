"""Run a review's learned stage: the triggers in the project's memory and in `.muscle/rules/`."""

import functools
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from muscle_daemon import languages
from muscle_daemon.analyzers import learned
from muscle_daemon.analyzers.learned import RunnableTrigger
from muscle_daemon.domain import globs
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.finding import Finding, Origin, rank
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import squeeze
from muscle_daemon.languages import is_test
from muscle_daemon.lessons import committed, rule_files
from muscle_daemon.memory import lending, loans, rules
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import static
from muscle_daemon.stages.context import StageContext, StageResult
from muscle_daemon.store import tables


@dataclass
class LoadedTriggers:
    runnables: list[RunnableTrigger] = field(default_factory=list)
    malformed: list[Gap] = field(default_factory=list)
    standing: dict[str, int] = field(default_factory=dict)
    """This scores each trigger by its id. A trigger with more evidence scores higher."""
    borrowed: set[str] = field(default_factory=set)
    """These are the ids of triggers from other projects, whose matches are always leads."""
    checkout: str | None = None

    @property
    def warnings(self) -> list[str]:
        return [f"{gap.file} was skipped: {gap.reason}." for gap in self.malformed] + [
            f"Rule {trigger.id} counts as medium: `{name}` is not error, warning, info or hint."
            for trigger in self.runnables
            if (name := trigger.unknown_severity)
        ]


async def load(request: Request, *, borrowed: bool = True) -> LoadedTriggers:
    database, checkout = request.database, request.project.checkout
    stamp = database.stamp(tables.rules)
    known = await database.remember("checks", stamp, lambda: database.read(rules.with_checks))
    # Triggers are cheap, so one that was archived by age still runs, and a match revives it.
    retired = {rule.kind for rule in known if rule.archived_by == "user"}
    mine = [rule for rule in known if rule.kind not in retired]
    standing = {rule.kind or "": rule.score for rule in mine}
    shared, malformed = await committed.load(request)
    # A trigger that the team committed as gating stays so, whatever evidence this clone has.
    gating = {trigger.id for trigger in shared if trigger.gating}
    runnables = [t for rule in mine if rule.kind not in gating for t in rule_files.runnables(rule)]
    own_ids = retired | standing.keys()
    runnables += [t for t in shared if t.id in gating or t.id not in own_ids]
    loaded = LoadedTriggers(runnables, malformed, standing, checkout=checkout)
    if borrowed:
        await _add_borrowed(request, loaded, {*own_ids, *(trigger.id for trigger in shared)})
    return loaded


async def _add_borrowed(
    request: Request, loaded: LoadedTriggers, own_ids: Collection[str | None]
) -> None:
    database = request.database
    stamp = database.stamp(tables.borrowed)
    for loan in await database.remember("loans", stamp, lambda: database.read(loans.running)):
        if loan.kind and loan.kind not in own_ids:
            note = f"Borrowed lesson {loan.id}. Fix it or dismiss it: either counts as evidence."
            runnables = rule_files.runnables(lending.as_rule(loan, loan.id))
            loaded.runnables += [each._replace(gating=False, note=note) for each in runnables]
            loaded.standing[loan.kind] = -1
            loaded.borrowed.add(loan.kind)


async def review(
    checks: LoadedTriggers, sources: Sequence[Source], context: StageContext
) -> StageResult:
    grammars = {trigger.language for trigger in checks.runnables}
    sources = [source for source in sources if languages.grammar_of(source.language) in grammars]
    analyze = functools.partial(learned.analyze, checks.runnables)
    analyzer = static.Analyzer(learned.SOURCE, learned.version(checks.runnables), analyze)
    outcome = await static.review(sources, context, analyzer)
    by_id = {trigger.id: trigger for trigger in checks.runnables}
    for findings in (outcome.findings, outcome.outside_change, outcome.silenced):
        findings[:] = [f for f in findings if _interpret(f, by_id[f.rule or ""], checks.checkout)]
    return outcome


def confirm(
    hits: Sequence[Finding], opinions: Sequence[Finding], borrowed: Collection[str] = ()
) -> None:
    """Turn each lead into a finding if the model, unprompted, reported the same place."""
    for hit in (hit for hit in hits if hit.state == "lead" and hit.rule not in borrowed):
        nearby = (opinion for opinion in opinions if opinion.file == hit.file)
        if any(o.line <= hit.end_line and hit.line <= o.end_line for o in nearby):
            hit.state = "open"


def _interpret(finding: Finding, trigger: RunnableTrigger, checkout: str | None) -> bool:
    """Fill in a match's severity, state and text, and return whether the trigger applies there."""
    path = finding.file
    included = not trigger.files or any(globs.matches(glob, path) for glob in trigger.files)
    if not included or any(globs.matches(glob, path) for glob in trigger.ignores):
        return False
    back = next((o for o in trigger.origins if _is_regression(finding, o, checkout)), None)
    if back is None and (trigger.local or (trigger.skips_tests and is_test(path))):
        return False
    finding.learned_from = origin = back or next((o for o in trigger.origins if o.file), None)
    finding.severity, finding.category = trigger.severity, trigger.category
    finding.returned = back is not None
    gates = back or (trigger.gating and not _has_other_receiver(finding, trigger))
    finding.state = "open" if gates else "lead"
    finding.description = trigger.note
    if origin:
        finding.title = trigger.title
        finding.description = f"{'This very' if back else 'Like'} code was fixed before."
    elif trigger.origins:  # The fix was made in another project, and its code stayed there.
        finding.title = trigger.title
        finding.description = trigger.note or "Like code was fixed in another project."
    if back and rank(finding.severity) > rank("high"):
        finding.severity = "HIGH"
    return True


def _has_other_receiver(finding: Finding, trigger: RunnableTrigger) -> bool:
    """Tell whether a match calls the method on a different kind of receiver than the fixes did.

    Patterns know no types, and what is usual for `self.fail` says little about `context.fail`.
    """
    method = re.search(r"\$[A-Z]+\.(\w+)\(", str(trigger.body))
    if trigger.vouched or not method:
        return False
    own = re.compile(rf"\b(self|this|cls)\s*\.{method[1]}\b")
    in_fixes = {bool(own.search(origin.before)) for origin in trigger.origins}
    return bool(own.search(finding.quote)) not in in_fixes


def _is_regression(finding: Finding, origin: Origin, checkout: str | None) -> bool:
    """Tell whether a match is the very code that was fixed, even if its file has since moved."""
    if finding.file.rpartition("/")[2] != origin.file.rpartition("/")[2] or finding.frame is None:
        return False
    # A monorepo has many similar files of one name. If the fixed file exists, it has not moved.
    if finding.file != origin.file and checkout and os.path.lexists(f"{checkout}/{origin.file}"):
        return False
    quote, before = squeeze(finding.quote), squeeze(origin.before)
    frame = {squeeze(line)[:200] for line in finding.frame.lines}
    # The fix may have rewritten the lines around it too, and only this line have been reverted.
    known = set(origin.neighbours), set(origin.later_neighbours)
    same_neighbours = any(2 * len(frame & lines) > len(lines) for lines in known)
    same_line = finding.file == origin.file and finding.line == origin.line
    return (same_neighbours or same_line) and quote in before
