"""Describe a finding in a few lines, by which it is recognised where there is no ledger.

A shared dismissal and a comment on a pull request each carry such a mark.
"""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from muscle_daemon.domain.finding import SEVERITIES, Finding, Frame, Level, rank
from muscle_daemon.domain.memory import Entry, Sighting
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import squeeze
from muscle_daemon.memory import matching

_BESIDE = 2
_LEVELS: tuple[Level, ...] = ("critical", "high", "medium", "low", "info")

_Lines = Annotated[list[Annotated[str, Field(max_length=1000)]], Field(max_length=10)]


class Mark(Record):
    file: str = Field(max_length=4096)
    rule: str | None = Field(default=None, max_length=200)
    title: str = Field(default="", max_length=1000)
    severity: Level = "medium"
    category: str = Field(default="correctness", max_length=100)
    line: int = Field(default=1, ge=1, le=10**9)
    quote: str = Field(max_length=10_000)
    above: _Lines = Field(default=[])
    below: _Lines = Field(default=[])


def of(finding: Finding) -> Mark:
    frame = finding.frame or Frame(start=finding.line, lines=[])
    first, last = finding.line - frame.start, finding.end_line - frame.start
    return Mark(
        file=finding.file,
        rule=finding.rule,
        title=finding.title[:1000],
        severity=_LEVELS[rank(finding.severity)],
        category=finding.category,
        line=finding.line,
        quote=finding.quote[:10_000],
        above=[squeeze(line) for line in frame.lines[max(0, first - _BESIDE) : first]],
        below=[squeeze(line) for line in frame.lines[last + 1 : last + 1 + _BESIDE]],
    )


def pair(
    findings: Sequence[Finding],
    marks: Mapping[str, Mark],
    is_missing: Callable[[str], bool],
    memo: dict[object, dict[int, str]] | None = None,
) -> dict[int, str]:
    """Map the index of each finding that has a mark to that mark's key.

    The marks of a file that `is_missing` follow their code into other files. A `memo` spares
    comparing a file again, for as long as each key stands for the same mark.
    """
    memo = {} if memo is None else memo
    by_file: defaultdict[str, dict[str, Mark]] = defaultdict(dict)
    indexes, pairs = defaultdict(list), dict[int, str]()
    for key, mark in marks.items():
        by_file[mark.file][key] = mark
    for index, finding in enumerate(findings):
        indexes[finding.file].append(index)
    for path in indexes.keys() & by_file.keys():
        own = [findings[index] for index in indexes[path]]
        question = (*by_file[path], *map(_what_counts, own))
        if question not in memo:
            memo[question] = _pair_in_file(own, by_file[path])
        pairs |= {indexes[path][position]: key for position, key in memo[question].items()}
    loose = defaultdict(list)
    for index, finding in enumerate(findings):
        if index not in pairs:
            loose[finding.rule, squeeze(finding.quote)].append(index)
    for path in sorted(by_file.keys() - indexes.keys()) if loose else ():
        for key, mark in by_file[path].items():
            alike = [i for i in loose.get((mark.rule, squeeze(mark.quote)), ()) if i not in pairs]
            if alike and is_missing(path):
                moved = (index for index in alike if _has_moved(mark, findings[index]))
                pairs |= dict.fromkeys(itertools.islice(moved, 1), key)
    return pairs


def is_same_place(mark: Mark, finding: Finding) -> bool:
    """Tell whether a mark is about this very finding, and not about a twin of its code."""
    return bool(_pair_in_file([finding], {"": mark})) and _is_near(mark, finding)


def _pair_in_file(findings: Sequence[Finding], marks: Mapping[str, Mark]) -> dict[int, str]:
    entries, located = [_as_entry(key, mark) for key, mark in marks.items()], {}
    for entry in (entry for entry in entries if matching.is_from_model_or_agent(entry)):
        mark, quoted = marks[entry.id], matching.lines_of(entry.quote)
        overlapping = [f for f in findings if not f.rule and quoted & matching.lines_of(f.quote)]
        best = max(overlapping, key=lambda finding: _shared(mark, finding), default=None)
        if best and _is_near(mark, best):
            located[entry.id] = entry.model_copy(
                update={"line": best.line, "end_line": best.end_line}
            )
    # Two people may have marked one finding, and the second mark must not go to its twin.
    copies = Counter((finding.rule, squeeze(finding.quote)) for finding in findings)
    return {
        index: entry.id
        for index, entry in matching.pair(findings, entries, located).items()
        for finding in [findings[index]]
        if copies[finding.rule, squeeze(finding.quote)] == 1 or _is_near(marks[entry.id], finding)
    }


def _what_counts(finding: Finding) -> tuple[object, ...]:
    code = finding.frame.lines if finding.frame else [finding.quote]
    return finding.rule, finding.line, finding.title, finding.category, finding.severity, *code


def _as_entry(key: str, mark: Mark) -> Entry:
    quoted = mark.quote.split("\n")
    return Entry(
        **mark.model_dump(include={"file", "rule", "title", "category", "line", "quote"}),
        id=key,
        end_line=mark.line + len(quoted) - 1,
        severity=SEVERITIES[rank(mark.severity)],
        description="",
        source="",
        frame=Frame(start=mark.line - len(mark.above), lines=[*mark.above, *quoted, *mark.below]),
        seen=Sighting(digest="", commit=None, branches=[]),
        first_seen_at="",
        last_seen_at="",
    )


def _beside(mark: Mark) -> set[str]:
    return set(map(squeeze, mark.above + mark.below)) - {""}


def _shared(mark: Mark, finding: Finding) -> int:
    other = of(finding)
    return len(_beside(mark) & (_beside(other) | matching.lines_of(other.quote)))


def _is_near(mark: Mark, finding: Finding) -> bool:
    return not _beside(mark) or mark.line == finding.line or _shared(mark, finding) > 0


def _has_moved(mark: Mark, finding: Finding) -> bool:
    is_namesake = os.path.basename(mark.file) == os.path.basename(finding.file)
    return 2 * _shared(mark, finding) > len(_beside(mark)) or (
        is_namesake and _is_near(mark, finding)
    )
