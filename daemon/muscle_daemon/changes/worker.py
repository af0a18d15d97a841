"""Run the checks on one change. This runs in a worker process, as parsing holds Python's lock."""

import gc
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from muscle_daemon.changes import undone
from muscle_daemon.changes.breakage import (
    calls,
    causes,
    dynamic,
    go,
    imported,
    javascript,
    parameters,
    python,
    references,
)
from muscle_daemon.changes.breakage.causes import Break
from muscle_daemon.changes.task import Hit, Outcome, Task
from muscle_daemon.changes.unfinished import duplicates, errors, locks, packages, stubs
from muscle_daemon.changes.versions import Change, CheckError
from muscle_daemon.changes.weakening import settings, silencers, tests

_Check = Callable[[Change], Iterable[Hit]]


def check_all(task: Task) -> Outcome:
    gc.disable()  # The process is about to end.
    change = Change(task)
    checks: dict[str, _Check] = {
        "calls and names": lambda each: causes.hits(each, _breaks(each)),
        "tests": tests.weakened,
        "silencers": silencers.added,
        "settings": settings.relaxed,
        "error handlers": errors.swallowed,
        "stubs": stubs.left,
        "imports": packages.undeclared,
        "lock files": locks.stale,
        "copies": duplicates.copied,
    }
    # These two mostly wait for another program.
    slow: dict[str, _Check] = {
        "calls and names in Python": lambda each: causes.hits(each, python.breaks(each)),
        "past fixes": undone.undone,
    }
    with ThreadPoolExecutor() as pool:
        started = [pool.submit(_attempt, name, check, change) for name, check in slow.items()]
        outcomes = [_attempt(name, check, change) for name, check in checks.items()]
        outcomes += [future.result() for future in started]
    hits = [hit for outcome in outcomes for hit in outcome.hits]
    return Outcome(hits, [problem for outcome in outcomes for problem in outcome.problems])


def check_tests(task: Task) -> list[Hit]:
    """Find only the tests that a change weakens, which needs no git."""
    return list(tests.weakened(Change(task)))


def _attempt(name: str, check: _Check, change: Change) -> Outcome:
    try:
        return Outcome(list(check(change)), [])
    except (CheckError, OSError) as error:
        return Outcome([], [f"{name} were not checked: {error}"])
    except Exception as error:  # One check's bug must not lose what the others find.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{type(error).__name__} in {frame.name}, line {frame.lineno}"
        return Outcome([], [f"{name} were not checked: muscle hit an internal error ({where})"])


def _breaks(change: Change) -> Iterator[Break]:
    in_python = [edit for edit in change.of_family("python") if edit.is_comparable]
    yield from parameters.reordered(change, "python", in_python)
    yield from dynamic.breaks(change)
    for family in references.FAMILIES:
        # A file that does not parse has lost names that it will have again.
        edits = [
            edit for edit in change.of_family(family) if edit.is_comparable and edit.new.parses
        ]
        if not edits:
            continue
        yield from references.to_removed_names(change, family, edits)
        yield from references.to_invented_members(change, family, edits)
        yield from calls.misfits(change, family, edits)
        yield from parameters.reordered(change, family, edits)
        if family == "javascript":
            yield from javascript.breaks(change, edits)
        elif family == "go":
            yield from go.breaks(change, edits)
        else:
            yield from imported.breaks(change, family, edits)
