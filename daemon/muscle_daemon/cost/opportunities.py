"""Find the moments in hosts' sessions at which a muscle command would have helped."""

import itertools
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from pydantic import Field

from muscle_daemon.cost.transcript_records import Action
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import timestamp
from muscle_daemon.languages import language_of

LOOP = 3
"""This many failures of one tool, with no pass between them, count as a loop."""

_LONG_LOOP = 5
_MOST_EVIDENCE = 5
_NO_FILTER = "No built-in filter matches it: write one in .muscle/filters.yaml."
_SEVERITIES = ("high", "medium", "low")


class TranscriptEvidence(Record):
    provider: str
    session: str
    at: str
    text: str = Field(description="A command line, or the path of an edited file.")
    bytes: int | None = Field(default=None, description="Of its output, in the transcript.")


class Opportunity(Record):
    type: Literal["failing_test_loop", "failing_lint_loop", "unchecked_edits", "huge_output"]
    severity: Literal["high", "medium", "low"]
    message: str
    count: int = Field(description="Failures, files or outputs. `evidence` has the last few.")
    evidence: list[TranscriptEvidence]
    command: str = Field(description="What would have helped.")
    note: str | None = Field(default=None, description="What else that command needs.")


def find(
    actions: Sequence[Action], huge_bytes: int, filter_for: Callable[[str], object]
) -> list[Opportunity]:
    """List opportunities, the most severe first. `actions` must be in order, by session."""
    huge = [action for action in actions if action.bytes >= huge_bytes]
    found = list(_huge_outputs(huge, filter_for))
    for _, group in itertools.groupby(actions, lambda action: (action.provider, action.session)):
        session = list(group)
        found += [*_loops(session), *_unchecked(session)]
    found.sort(key=lambda each: each.evidence[-1].at, reverse=True)
    return sorted(found, key=lambda each: (_SEVERITIES.index(each.severity), -each.count))


def _loops(session: Sequence[Action]) -> Iterator[Opportunity]:
    streaks: defaultdict[str, list[Action]] = defaultdict(list)
    for action in session:
        if action.outcome == "failed":
            streaks[action.tool].append(action)
        elif action.outcome == "passed" and len(ended := streaks.pop(action.tool, [])) >= LOOP:
            yield _loop(ended, passed=True)
    yield from (_loop(streak, passed=False) for streak in streaks.values() if len(streak) >= LOOP)


def _loop(failures: Sequence[Action], *, passed: bool) -> Opportunity:
    last, ending = failures[-1], "before it passed" if passed else "and was not seen to pass"
    command = "muscle review --changed --mode auto-fix"
    if last.kind == "test":
        command = "muscle lifeline --prompt " + shlex.quote(f"{last.text} keeps failing")
    return Opportunity(
        type="failing_test_loop" if last.kind == "test" else "failing_lint_loop",
        severity="medium" if passed and len(failures) < _LONG_LOOP else "high",
        message=f"{last.tool} failed {len(failures):,} times in a row, {ending}.",
        count=len(failures),
        evidence=_evidence(failures),
        command=command,
    )


def _unchecked(session: Sequence[Action]) -> Iterator[Opportunity]:
    edits: dict[str, Action] = {}
    for action in session:
        if action.kind in ("test", "lint"):
            edits.clear()
        elif action.kind == "edit" and language_of(action.text).kind == "code":
            edits.pop(action.text, None)
            edits[action.text] = action
    if edits:
        files = "1 code file was" if len(edits) == 1 else f"{len(edits):,} code files were"
        yield Opportunity(
            type="unchecked_edits",
            severity="medium",
            message=f"{files} edited, and no test, linter or review followed in that session.",
            count=len(edits),
            evidence=_evidence(list(edits.values())),
            command="muscle check",
        )


def _huge_outputs(
    actions: Sequence[Action], filter_for: Callable[[str], object]
) -> Iterator[Opportunity]:
    alike: defaultdict[str, list[Action]] = defaultdict(list)
    for action in sorted(actions, key=lambda action: action.at):
        alike[action.tool or _program(action.text)].append(action)
    for name, runs in alike.items():
        times = f" in {len(runs):,} runs" if len(runs) > 1 else ""
        yield Opportunity(
            type="huge_output",
            severity="low",
            message=f"{name} printed {sum(run.bytes for run in runs):,} bytes{times}.",
            count=len(runs),
            evidence=_evidence(runs, sized=True),
            command=_through_exec(runs[-1].text),
            note=None if filter_for(runs[-1].text) else _NO_FILTER,
        )


def _program(line: str) -> str:
    """Return the program that a command line runs, with its subcommand if it seems to have one."""
    line = re.sub(r"^(?:cd \S+ (?:&&|;) |\w+=\S* )+", "", line)
    found = re.match(r"\S+(?: [a-z][a-z-]*(?!\S))?", line)
    return found[0] if found else "A command"


def _through_exec(line: str) -> str:
    if "muscle exec " in line:
        return line
    needs_a_shell = re.search(r"[|&;<>()]|^\w+=", line)
    return "muscle exec -- " + (f"sh -c {shlex.quote(line)}" if needs_a_shell else line)


def _evidence(actions: Sequence[Action], *, sized: bool = False) -> list[TranscriptEvidence]:
    return [
        TranscriptEvidence(
            provider=action.provider,
            session=action.session,
            at=timestamp(action.at),
            text=action.text,
            bytes=action.bytes if sized else None,
        )
        for action in actions[-_MOST_EVIDENCE:]
    ]
