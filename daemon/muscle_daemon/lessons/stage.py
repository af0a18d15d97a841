"""The learned stage of a review: checks from the project's memory and from `.muscle/rules/`."""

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
    """By id: higher for a check with more behind it."""
    borrowed: set[str] = field(default_factory=set)
    """Those from other projects, whose hits are always leads."""
    checkout: str | None = None

    @property
    def warnings(self) -> list[str]:
        return [f"{gap.file} was skipped: {gap.reason}." for gap in self.malformed] + [
            f"Rule {check.id} counts as medium: `{name}` is not error, warning, info or hint."
            for check in self.runnables
            if (name := check.unknown_severity)
        ]


async def load(request: Request, *, borrowed: bool = True) -> LoadedTriggers:
    database, checkout = request.database, request.project.checkout
    stamp = database.stamp(tables.rules)
    known = await database.remember("checks", stamp, lambda: database.read(rules.with_checks))
    # A check costs nothing to run, so one that merely grew old still runs, and a hit revives it.
    retired = {rule.kind for rule in known if rule.archived_by == "user"}
    mine = [rule for rule in known if rule.kind not in retired]
    checks = LoadedTriggers(
        standing={rule.kind or "": rule.score for rule in mine}, checkout=checkout
    )
    shared, checks.malformed = await committed.load(request)
    # What the team committed as a finding stays one, whatever this clone has seen of it.
    firm = {check.id for check in shared if check.gating}
    checks.runnables = [
        each for rule in mine if rule.kind not in firm for each in rule_files.runnables(rule)
    ]
    ours = retired | checks.standing.keys()
    checks.runnables += [check for check in shared if check.id in firm or check.id not in ours]
    if borrowed:
        await _add_borrowed(request, checks, {*ours, *(check.id for check in shared)})
    return checks


async def _add_borrowed(
    request: Request, checks: LoadedTriggers, ours: Collection[str | None]
) -> None:
    database = request.database
    stamp = database.stamp(tables.borrowed)
    for loan in await database.remember("loans", stamp, lambda: database.read(loans.running)):
        if loan.kind and loan.kind not in ours:
            note = f"Borrowed lesson {loan.id}. Fix it or dismiss it: either counts as evidence."
            runnables = rule_files.runnables(lending.as_rule(loan, loan.id))
            checks.runnables += [each._replace(gating=False, note=note) for each in runnables]
            checks.standing[loan.kind] = -1
            checks.borrowed.add(loan.kind)


async def review(
    checks: LoadedTriggers, sources: Sequence[Source], context: StageContext
) -> StageResult:
    grammars = {check.language for check in checks.runnables}
    sources = [source for source in sources if languages.grammar_of(source.language) in grammars]
    analyze = functools.partial(learned.analyze, checks.runnables)
    outcome = await static.review(
        sources,
        context,
        static.Analyzer(learned.SOURCE, learned.version(checks.runnables), analyze),
    )
    by_id = {check.id: check for check in checks.runnables}
    for findings in (outcome.findings, outcome.outside_change, outcome.silenced):
        findings[:] = [
            finding
            for finding in findings
            if _weigh(finding, by_id[finding.rule or ""], checks.checkout)
        ]
    return outcome


def confirm(
    hits: Sequence[Finding], opinions: Sequence[Finding], borrowed: Collection[str] = ()
) -> None:
    """A lead becomes a finding when the model, unprompted, reports the same place."""
    for hit in (hit for hit in hits if hit.state == "lead" and hit.rule not in borrowed):
        if any(
            o.file == hit.file and o.line <= hit.end_line and hit.line <= o.end_line
            for o in opinions
        ):
            hit.state = "open"


def _weigh(finding: Finding, check: RunnableTrigger, checkout: str | None) -> bool:
    """Fill in what a hit means. Returns whether the check applies at this place."""
    path = finding.file
    included = not check.files or any(globs.matches(glob, path) for glob in check.files)
    if not included or any(globs.matches(glob, path) for glob in check.ignores):
        return False
    back = next((origin for origin in check.origins if _is_return(finding, origin, checkout)), None)
    if back is None and (check.local or (check.skips_tests and is_test(path))):
        return False
    finding.learned_from = origin = back or next((o for o in check.origins if o.file), None)
    finding.severity, finding.category, finding.returned = (
        check.severity,
        check.category,
        back is not None,
    )
    finding.state = (
        "open" if back or (check.gating and not _has_another_owner(finding, check)) else "lead"
    )
    finding.description = check.note
    if origin:
        finding.title = check.title
        finding.description = (
            "This very code was fixed before." if back else "Like code was fixed before."
        )
    elif check.origins:  # The fix was made in another project, and its code stayed there.
        finding.title = check.title
        finding.description = check.note or "Like code was fixed in another project."
    if back and rank(finding.severity) > rank("high"):
        finding.severity = "HIGH"
    return True


def _has_another_owner(finding: Finding, check: RunnableTrigger) -> bool:
    """Patterns know no types. What is usual for `self.fail` says little about `context.fail`."""
    method = re.search(r"\$[A-Z]+\.(\w+)\(", str(check.body))
    if check.vouched or not method:
        return False
    own = re.compile(rf"\b(self|this|cls)\s*\.{method[1]}\b")
    return bool(own.search(finding.quote)) not in {
        bool(own.search(o.before)) for o in check.origins
    }


def _is_return(finding: Finding, origin: Origin, checkout: str | None) -> bool:
    """The same code, in the same file or where that has moved to, among the same neighbours."""
    if finding.file.rpartition("/")[2] != origin.file.rpartition("/")[2] or finding.frame is None:
        return False
    # A monorepo has many like files of one name. While the fixed one is there, this is another.
    if finding.file != origin.file and checkout and os.path.lexists(f"{checkout}/{origin.file}"):
        return False
    quote, before = squeeze(finding.quote), squeeze(origin.before)
    frame = {squeeze(line)[:200] for line in finding.frame.lines}
    # The fix may have rewritten the lines around it too, and only this one have been undone.
    known = set(origin.neighbours), set(origin.later_neighbours)
    in_place = any(2 * len(frame & lines) > len(lines) for lines in known) or (
        finding.file == origin.file and finding.line == origin.line
    )
    return in_place and (before.startswith(quote) or quote in before)
