"""Run a review's learned stage: the triggers in the project's memory and in `.muscle/rules/`."""

from __future__ import annotations

import functools
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from muscle_daemon.analyzers import learned
from muscle_daemon.domain import globs
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.finding import Finding, Origin, rank
from muscle_daemon.domain.text import one_line, squeeze
from muscle_daemon.languages import is_test
from muscle_daemon.lessons import committed, rule_files
from muscle_daemon.memory import lending, loans, rules
from muscle_daemon.stages import static
from muscle_daemon.store import tables
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.workspace import record_files
from muscle_daemon.workspace.history import History

if TYPE_CHECKING:
    from muscle_daemon.analyzers.learned import RunnableTrigger
    from muscle_daemon.domain.memory import Rule
    from muscle_daemon.domain.source import Source
    from muscle_daemon.runtime.request import Request
    from muscle_daemon.stages.context import StageContext, StageResult

_EXPRESSIONS_AT_ONCE = 20


@dataclass
class LoadedTriggers:
    runnables: list[RunnableTrigger] = field(default_factory=list)
    malformed: list[Gap] = field(default_factory=list)
    standing: dict[str, int] = field(default_factory=dict)
    """This scores each trigger by its id. A trigger with more evidence scores higher."""
    borrowed: set[str] = field(default_factory=set)
    """These are the ids of triggers from other projects, whose matches are always leads."""
    checkout: str | None = None
    committed: frozenset[str] = frozenset()
    """These are the ids of the triggers that the checkout's rule files make gate."""
    request: Request | None = None
    """Given this, code counts as back only on a branch that has had its fix."""

    @property
    def warnings(self) -> list[str]:
        found = record_files.first_of(
            [f"{gap.file} did not run: {gap.reason}." for gap in self.malformed]
        )
        for trigger in self.runnables:
            if name := trigger.unknown_severity:
                levels = "error, warning, info or hint"
                found.append(f"Rule {trigger.id} counts as medium: `{name}` is not {levels}.")
            if not trigger.origins:  # muscle wrote the globs of a learned one itself.
                doubts = globs.doubts([*trigger.files, *trigger.ignores])
                found += [f"In rule {trigger.id}, {doubt}." for doubt in doubts]
        return [*dict.fromkeys(found)]


async def load(request: Request, *, borrowed: bool = True) -> LoadedTriggers:
    database, checkout = request.database, request.project.checkout
    known: Sequence[Rule] = []
    if not database.is_blank:
        stamp = database.stamp(tables.rules)
        known = await database.remember("checks", stamp, lambda: database.read(rules.with_checks))
    # Triggers are cheap, so one that was archived by age still runs, and a match revives it.
    retired = {rule.kind for rule in known if rule.is_retired}
    standing = {rule.kind or "": rule.score for rule in known if rule.kind not in retired}
    mine = [rule for rule in known if rule.kind not in retired and not _runs_from_its_file(rule)]
    shared, malformed = await committed.load(request)
    # A trigger that the team committed as gating stays so, whatever evidence this clone has.
    gating = {trigger.id for trigger in shared if trigger.gating}
    runnables = [t for rule in mine if rule.kind not in gating for t in rule_files.runnables(rule)]
    overruled = retired | {rule.kind for rule in mine}
    runnables += [t for t in shared if t.id in gating or t.id not in overruled]
    own_ids = retired | standing.keys()
    loaded = LoadedTriggers(
        runnables,
        malformed,
        standing,
        checkout=checkout,
        committed=frozenset(gating),
        request=request,
    )
    if borrowed and not database.is_blank:
        await _add_borrowed(request, loaded, {*own_ids, *(trigger.id for trigger in shared)})
    return loaded


def _runs_from_its_file(rule: Rule) -> bool:
    """Tell whether a rule's file is the truth, as it is unless the rule was confirmed since."""
    is_ahead = rule.confirmed and not rule.shared_as_gating and not rule.archived_by
    return rule.kind in rule.shared and not is_ahead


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
    outcome = await matches(checks.runnables, sources, context)
    if outcome.failed and (broken := await _broken(checks.runnables, context.scratch)):
        sound = [trigger for trigger in checks.runnables if trigger.id not in broken]
        outcome = await matches(sound, sources, context)
        outcome.failed += [
            Gap(file=".", reason=one_line(f"rule {name} cannot run: {why}", 300), stage="static")
            for name, why in broken.items()
        ]
    by_id = {trigger.id: trigger for trigger in checks.runnables}
    if checks.request:
        every = outcome.findings + outcome.outside_change + outcome.silenced
        by_id |= await _without_fixes_to_come(checks.request, every, by_id)
    for findings in (outcome.findings, outcome.outside_change, outcome.silenced):
        findings[:] = [f for f in findings if _interpret(f, by_id[f.rule or ""], checks.checkout)]
        findings[:] = _without_double_questions(findings, by_id)
    return outcome


async def _without_fixes_to_come(
    request: Request, matched: Sequence[Finding], triggers: Mapping[str, RunnableTrigger]
) -> dict[str, RunnableTrigger]:
    """Take the commit from each matched fix that has yet to reach this branch."""
    changed: dict[str, RunnableTrigger] = {}
    history, checkout = None, request.project.checkout
    for finding in matched:
        trigger = changed.get(finding.rule or "") or triggers[finding.rule or ""]
        for origin in () if trigger.question else trigger.origins:
            if origin.commit and _is_regression(finding, origin, checkout):
                history = history or await History.of(request.project, request.git)
                if await _is_yet_to_come(history, origin, finding.file):
                    unsure = origin.model_copy(update={"commit": None, "proven": False})
                    origins = tuple(unsure if each is origin else each for each in trigger.origins)
                    changed[trigger.id] = trigger = trigger._replace(origins=origins)
    return changed


async def _is_yet_to_come(history: History, origin: Origin, path: str) -> bool:
    commit, (old, new) = origin.commit or "", (origin.before, origin.after)
    if not commit.isalnum() or await history.includes(commit) or not await history.knows(commit):
        return False
    # A squash or a cherry-pick may have brought the fix under another id.
    written = max((line.strip() for line in new.split("\n")), key=len)
    is_committed = await history.has(history.head, path, old.partition("\n")[0].strip())
    return is_committed and not await history.commit_that_moved(f"{commit}^", path, written)


def _without_double_questions(
    findings: Sequence[Finding], triggers: Mapping[str, RunnableTrigger]
) -> list[Finding]:
    """Where a lesson's own trigger matches, leave out the guesses that one verdict settles too.

    Those are near copies, and the leads of a pattern that was mined from the same fix.
    """
    asked: defaultdict[tuple[str, int], set[str | None]] = defaultdict(set)
    for finding in findings:
        if finding.question and not (trigger := triggers[finding.rule or ""]).is_copy:
            for line in range(finding.line - 1, finding.end_line + 2):
                asked[finding.file, line].update(origin.commit for origin in trigger.origins)

    def is_double(finding: Finding) -> bool:
        trigger = triggers[finding.rule or ""]
        lines = range(finding.line, finding.end_line + 1)
        places = [(finding.file, line) for line in lines if (finding.file, line) in asked]
        if trigger.is_copy:
            return bool(places)
        fixes = {origin.commit for origin in trigger.origins if origin.commit}
        is_mined = finding.state == "lead" and not trigger.question
        return is_mined and any(fixes & asked[place] for place in places)

    return [finding for finding in findings if not is_double(finding)]


async def matches(
    triggers: Sequence[RunnableTrigger], sources: Sequence[Source], context: StageContext
) -> StageResult:
    """Find where triggers match, before their scopes, their origins and verdicts are considered."""
    parsed = [trigger for trigger in triggers if trigger.language != learned.TEXT]
    if any(learned.grammar_in(source) == "tsx" for source in sources):
        parsed += await committed.for_tsx(parsed, context.scratch)
    grammars = {trigger.language for trigger in parsed}
    code = [source for source in sources if learned.grammar_in(source) in grammars]
    analyze = functools.partial(learned.analyze, parsed)
    analyzer = static.Analyzer(learned.SOURCE, learned.version(parsed), analyze)
    outcome = await static.review(code, context, analyzer)
    for batch in _expression_batches(triggers):
        in_scope = (source for source in sources if _is_in_scope(source.path, batch[0]))
        texts = [source for source in in_scope if not is_secret_file(source.path)]
        search = functools.partial(learned.search, batch)
        analyzer = static.Analyzer("expressions", learned.version(batch), search)
        more = await static.review(texts, context, analyzer)
        outcome.findings += more.findings
        outcome.outside_change += more.outside_change
        outcome.silenced += more.silenced
        outcome.failed += more.failed
        outcome.analyzer_runs += more.analyzer_runs
        outcome.tally.done += more.tally.done
        outcome.tally.cached += more.tally.cached
        outcome.tally.failed += more.tally.failed
    return outcome


def _expression_batches(triggers: Sequence[RunnableTrigger]) -> Iterator[list[RunnableTrigger]]:
    """Group the regular expressions that have one scope, as each batch starts a worker."""
    by_scope = defaultdict(list)
    for trigger in (trigger for trigger in triggers if trigger.language == learned.TEXT):
        by_scope[trigger.files, trigger.ignores].append(trigger)
    for group in by_scope.values():
        for start in range(0, len(group), _EXPRESSIONS_AT_ONCE):
            yield group[start : start + _EXPRESSIONS_AT_ONCE]


async def _broken(triggers: Sequence[RunnableTrigger], scratch: str) -> dict[str, str]:
    groups = defaultdict(list)
    for trigger in triggers:
        groups[trigger.id].append(trigger)
    return await committed.refusals(groups, scratch)


def _is_in_scope(path: str, trigger: RunnableTrigger) -> bool:
    included = not trigger.files or globs.select(trigger.files, path)
    return included and not globs.compiled(*trigger.ignores).match(path)


def _interpret(finding: Finding, trigger: RunnableTrigger, checkout: str | None) -> bool:
    """Fill in a match's severity, state and text, and return whether the trigger applies there."""
    path = finding.file
    if not _is_in_scope(path, trigger):
        return False
    # A written trigger may match the fixed code too, so there the same line proves nothing.
    sure = [o for o in trigger.origins if (o.commit or o.proven) and not trigger.question]
    back = next((o for o in sure if _is_regression(finding, o, checkout)), None)
    if back is None and (trigger.local or (trigger.skips_tests and is_test(path))):
        return False
    finding.learned_from = origin = back or next((o for o in trigger.origins if o.file), None)
    finding.severity, finding.category = trigger.severity, trigger.category
    finding.returned = back is not None
    gates = back or trigger.gating
    finding.state = "open" if gates else "lead"
    finding.description = trigger.note
    if trigger.question:
        finding.title, finding.question = trigger.title, trigger.question
        finding.description = "" if gates else trigger.question
        if trigger.good:
            finding.suggestion = one_line(f"The right form is like `{trigger.good}`.", 400)
    elif origin:
        finding.title = trigger.title
        finding.description = f"{'This very' if back else 'Like'} code was fixed before."
    elif trigger.origins:  # The fix was made in another project, and its code stayed there.
        finding.title = trigger.title
        finding.description = trigger.note or "Like code was fixed in another project."
    if back and rank(finding.severity) > rank("high"):
        finding.severity = "HIGH"
    return True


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
