"""Decide which of the chosen skills can be added, so that none that cannot holds up the others."""

import contextlib
import os
import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from muscle_client.wire.errors import EXIT_REFUSED, EXIT_USAGE, MuscleError
from muscle_client.wire.project import Project
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.text import one_line
from muscle_daemon.publishing.skills import collection, installing, planning, receipts
from muscle_daemon.publishing.skills.collection import Candidate, Choice, Problem
from muscle_daemon.publishing.skills.pages import PAGE
from muscle_daemon.publishing.skills.receipts import InstallReceipt, SkillSource
from muscle_daemon.publishing.skills.sources import FetchedSkills, OpenSource, Provenance
from muscle_daemon.publishing.skills.tools import TOOLS

_MOST_AT_ONCE, _NAMED_IN_AN_ERROR = 200, 10
_TEST_DATA = frozenset({"fixtures", "__fixtures__", "test-fixtures", "testdata", "__tests__"})
_RENAME = "add this one with --skill FOLDER --rename NAME"


class Selection(NamedTuple):
    found: list[Candidate]
    """These are all the skills in the source, chosen or not."""
    accepted: list[Candidate]
    skipped: list[Candidate]
    passed_over: list[Candidate]
    """These are test data or a part of another skill, and are added only when named."""
    earlier: InstallReceipt


def select(
    project: Project,
    caller: Caller,
    source: OpenSource,
    choice: Choice,
    *,
    rename: str | None,
    listing: bool,
) -> Selection:
    """Read the chosen skills, and give each name to one of them. A listing refuses no choice."""
    receipt = receipts.load(receipts.place(project, caller))
    # When the project is its own source, the copies that muscle made there are not more skills.
    copies = {
        os.path.dirname(os.path.join(project.checkout, name))
        for name, entry in receipt.files.items()
        if name.endswith(f"/{PAGE}") and entry.before is None
    }
    found = collection.survey(source.root, copies)
    renamed = {_location(s): name for name, s in receipt.added.items() if s.renamed}
    for candidate in found:
        if name := renamed.get(_location_in(source, candidate)):
            candidate.name, candidate.renamed = name, True
    chosen = collection.choose(found, choice)
    named = {c for word in choice.skills for c in collection.called(chosen, word)}
    if not listing and (number := len({c.name for c in chosen})) > _MOST_AT_ONCE:
        message = f"That is {number:,} skills, and the most at once is {_MOST_AT_ONCE}."
        hint = "See them with --list, and choose some with --group or --skill."
        raise MuscleError("TOO_LARGE", message, hint)
    if rename:
        _rename(chosen, rename)
    loaded, passed_over = _load(chosen, named, source.root)
    accepted = []
    for name, rivals in collection.by_name(c for c in loaded if c.skill).items():
        asked = name in choice.skills and not listing
        accepted += _award(name, rivals, found, source, receipt.added.get(name), asked=asked)
    return Selection(found, accepted, [c for c in loaded if c.problem], passed_over, receipt)


def without_obstructed(
    project: Project, caller: Caller, source: OpenSource, selection: Selection, tools: Sequence[str]
) -> Selection:
    """Skip each skill that a file of the user's stands in the way of."""
    step = installing.add(fetched(source, selection), tools)
    obstacles = installing.run(
        project, caller, step, dry_run=True, keep_changed=True
    ).plan.obstacles
    for candidate in selection.accepted if obstacles else []:
        places = {f"{tool.skills}/{candidate.name}" for tool in TOOLS.values()}
        for place in list(places):
            with contextlib.suppress(ValueError):
                places.add(planning.resolved(project.checkout, place))
        inside = tuple(f"{place}/" for place in places)
        if name := next((name for name in obstacles if name.startswith(inside)), None):
            reason = one_line(f"{name}: {obstacles[name]}", 500)
            candidate.problem = Problem("FILE_CHANGED", reason, f"Move that aside, or {_RENAME}.")
    return selection._replace(
        accepted=[c for c in selection.accepted if not c.problem],
        skipped=selection.skipped + [c for c in selection.accepted if c.problem],
    )


def fetched(source: OpenSource, selection: Selection) -> FetchedSkills:
    """Gather the accepted skills, each with the provenance that the receipt is to record."""
    provenance = {}
    for c in selection.accepted:
        own = Provenance(source.origin, source.commit, c.folder, c.groups, c.renamed)
        known = selection.earlier.added.get(c.name)
        if known and known.origin != source.origin:
            own = Provenance(**known.model_dump(include=set(Provenance._fields)))
        elif known:
            own = own._replace(groups=list(dict.fromkeys([*known.groups, *c.groups])))
        provenance[c.name] = own
    skills = [c.skill for c in selection.accepted if c.skill]
    return FetchedSkills(skills, source.origin, source.commit, provenance)


def nothing_added_error(skipped: Sequence[Candidate]) -> MuscleError:
    problems = [(c.folder if c.folder != "." else c.name, c.problem) for c in skipped if c.problem]
    named = problems[:_NAMED_IN_AN_ERROR]
    causes = [f"{label}: {problem.reason}." for label, problem in named]
    if more := len(problems) - len(named):
        causes.append(f"And {more:,} more, which --list names.")
    hint = " ".join(dict.fromkeys(problem.hint for _, problem in named))
    code = next((p.code for _, p in problems if p.code != "INVALID_SKILL"), "INVALID_SKILL")
    status = EXIT_USAGE if code == "INVALID_SKILL" else EXIT_REFUSED
    return MuscleError(code, " ".join(["Nothing was written.", *causes]), hint, status)


def _rename(chosen: Sequence[Candidate], name: str) -> None:
    tops = [c for c in chosen if not any(c.path.startswith(f"{o.path}/") for o in chosen)]
    if len(tops) != 1:
        message = f"--rename is for one skill, and {len(tops):,} are chosen."
        raise MuscleError("INVALID_PARAMS", message, "Choose one with --skill FOLDER.")
    tops[0].name, tops[0].renamed = name, True


def _load(
    chosen: Sequence[Candidate], named: set[Candidate], root: str
) -> tuple[list[Candidate], list[Candidate]]:
    """Read the skills that stand alone, and set apart test data and the parts of other skills."""
    loaded: list[Candidate] = []
    passed_over: list[Candidate] = []
    holders: tuple[str, ...] = ()
    for candidate in chosen:
        is_test_data = not _TEST_DATA.isdisjoint(candidate.folder.split("/")[:-1])
        if candidate not in named and (is_test_data or candidate.path.startswith(holders)):
            passed_over.append(candidate)
            continue
        collection.load(candidate, root)
        loaded.append(candidate)
        if candidate.skill:
            holders += (f"{candidate.path}/",)
    return loaded, passed_over


def _award(
    name: str,
    rivals: list[Candidate],
    found: Sequence[Candidate],
    source: OpenSource,
    known: SkillSource | None,
    *,
    asked: bool,
) -> list[Candidate]:
    """Return the rival that gets the name, if any does, and give the others their problem."""
    entitled = rivals
    if name.startswith("muscle-"):
        entitled = []
        reason, hint = "names that start with `muscle-` are muscle's own", f"You can {_RENAME}."
    elif known:
        entitled = _successors(known, rivals, found, source)
        holder = known.folder if known.origin == source.origin else known.origin
        reason = f"a different skill of the same name was added from {holder}"
        hint = f"Take that out with `muscle skills remove` first, or {_RENAME}."
    elif asked and any(rival.skill != rivals[0].skill for rival in rivals):
        options = " or ".join(f"--skill {rival.folder}" for rival in rivals[:_NAMED_IN_AN_ERROR])
        message = f"It holds {len(rivals):,} skills named {name}, and they differ."
        raise MuscleError("AMBIGUOUS_SKILL", message, f"Choose with {options}.")
    winner = entitled[0] if entitled else None
    if winner:
        reason = f"a different skill of the same name, in {winner.groups[0]}, comes first"
        hint = f"To have both, {_RENAME}."
    for rival in rivals:
        if winner and rival.skill == winner.skill:
            winner.groups = list(dict.fromkeys([*winner.groups, *rival.groups]))
        else:
            rival.problem = Problem("SKILL_NAME_TAKEN", reason, hint)
    return [winner] if winner else []


def _successors(
    known: SkillSource, rivals: list[Candidate], found: Sequence[Candidate], source: OpenSource
) -> list[Candidate]:
    """List the rivals that may stand for an added skill: itself, updated or moved, or its twin."""
    namesakes = (c for c in found if c.name == known.skill.name)
    itself = [c for c in namesakes if _location_in(source, c) == _location(known)]
    has_moved = known.origin == source.origin and not itself
    twins = [rival for rival in rivals if rival.skill == known.skill]
    return [c for c in itself if c in rivals] or twins or (rivals if has_moved else [])


def _location(known: SkillSource) -> str:
    return posixpath.normpath(f"{known.origin}/{known.folder}")


def _location_in(source: OpenSource, candidate: Candidate) -> str:
    return posixpath.normpath(f"{source.origin}/{candidate.folder}")
