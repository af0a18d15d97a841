"""Decide what an iteration's checks prove. An absence of failures is not enough to pass."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from muscle_daemon.domain.evaluation import CheckResult, CheckRun, Counts, Problem
from muscle_daemon.domain.text import digest, one_line, plain, shown_path
from muscle_daemon.generation.records import Iteration, IterationVerdict, RunProblem
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.languages.tooling.test_results import UNLOADABLE
from muscle_daemon.system.masking import mask

_MOST_KEPT = 60
_TOTAL = ""
"""In counts of tests by name, this key holds the total."""
_ORDER = ("reply", "compile", "test", "no_verdict", "lint", "unchecked", "warning")


@dataclass(frozen=True)
class CheckResults:
    results: Sequence[CheckResult] = ()
    problems: Sequence[tuple[CheckRun, Problem]] = ()
    """These are the problems of all the results, without duplicates."""
    readers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """This maps each non-blank file of the session to the labels of the checks for its language."""
    has_tests: bool = False
    secrets: frozenset[str] = field(default=frozenset(), repr=False)


def holds_tests(paths: Sequence[str]) -> bool:
    return any(
        is_test(path)
        and language_of(path).kind == "code"
        and os.path.basename(path) not in ("__init__.py", "conftest.py")
        for path in paths
    )


def judge(
    evidence: CheckResults,
    last: Iteration | None,
    tests_seen: Mapping[str, int],
    language: str | None,
    *,
    allow_warnings: bool,
) -> tuple[IterationVerdict, dict[str, int]]:
    """Return the verdict on the checks, and the updated counts of all tests seen so far.

    Without a `last` iteration, the verdict is on the files that the session starts from.
    """
    runs = [result.run for result in evidence.results]
    suites = [result for result in evidence.results if _is_a_test_run(result.run)]
    present = _tests_that_ran(suites, evidence.secrets)
    lost = _lost_tests(tests_seen, present)
    problems = [f for f in _tool_problems(evidence) if f.kind != "warning" or not allow_warnings]
    if last:
        # A failure explains why other things did not run, so gaps count only without one.
        if evidence.readers and all(problem.kind == "warning" for problem in problems):
            problems += [*lost, *_gaps(evidence, bool(suites), language)]
        problems += _reply_problems(last, bool(evidence.readers))
    problems.sort(key=lambda problem: _ORDER.index(problem.kind))
    counts = [suite.run.tests for suite in suites if suite.run.tests]
    total = {name: sum(getattr(each, name) for each in counts) for name in Counts.model_fields}
    verdict = IterationVerdict(
        checks=runs,
        problems=[_masked(problem, evidence.secrets) for problem in problems[:_MOST_KEPT]],
        problem_count=len(problems),
        fingerprint=digest(sorted(map(_identity, problems))),
        tests_ran=bool(suites),
        tests=Counts(**total) if counts else None,
        tests_lost=bool(lost),
        unread=[
            path
            for path, labels in evidence.readers.items()
            if not labels and language_of(path).kind == "code"
        ],
    )
    return verdict, dict(Counter(tests_seen) | present)


def _is_a_test_run(run: CheckRun) -> bool:
    # pytest and unittest always give counts, unless the tested code ends the process first.
    cut_short = run.name in ("pytest", "unittest") and run.tests is None
    return run.kind == "test" and run.ran and not cut_short


def _tool_problems(evidence: CheckResults) -> Iterator[RunProblem]:
    first_reporter: dict[tuple[str, int, str, bool], str] = {}
    for run, problem in evidence.problems:
        # The bundled analyzers share rules with the linters, but word their messages differently.
        key = problem.file, problem.line, problem.rule or run.name, problem.warning
        if first_reporter.setdefault(key, run.name) != run.name:
            continue
        yield RunProblem(
            kind="warning" if problem.warning else run.kind,
            tool=run.name,
            file=shown_path(problem.file),
            line=problem.line,
            rule=problem.rule and plain(problem.rule, 200),
            test=problem.test and plain(problem.test, 2000),
            message=plain(problem.message, 4000),
        )
    for result in evidence.results:
        run = result.run
        if run.status == "error":
            yield RunProblem(kind="no_verdict", tool=run.name, message=f"No verdict: {run.reason}.")
        elif run.status == "failed" and not _is_explained(result, evidence):
            end = run.output.strip().rpartition("\n")[2]
            yield RunProblem(kind=run.kind, tool=run.name, message=f"Exit {run.exit_status}. {end}")


def _is_explained(result: CheckResult, evidence: CheckResults) -> bool:
    """Tell whether a failed check is already counted through a problem that is not a warning."""
    named = any(not problem.warning for problem in result.problems)
    return named and any(not problem.warning for _, problem in evidence.problems)


def _gaps(evidence: CheckResults, tests_ran: bool, language: str | None) -> Iterator[RunProblem]:
    runs = [result.run for result in evidence.results]
    ran, readers = {run.label for run in runs if run.ran}, evidence.readers

    def gap(what: str, skipped: Sequence[CheckRun]) -> RunProblem:
        why = [f"{run.label} was skipped: {run.reason}. {run.hint or ''}" for run in skipped]
        return RunProblem(kind="unchecked", message=" ".join([what, *why]).strip())

    if language and all(language_of(path).name != language for path in readers):
        yield RunProblem(kind="reply", message=f"No file in {language} has been written.")
    if missed := [path for path, labels in readers.items() if labels and ran.isdisjoint(labels)]:
        wanted = {label for path in missed for label in readers[path]}
        yield gap(f"No check ran on {_some(missed)}.", [r for r in runs if r.label in wanted])
    elif not any(readers.values()):
        yield gap(f"No known compiler, linter or test runner reads {_some(list(readers))}.", [])
    elif evidence.has_tests and not tests_ran:
        idle = [run for run in runs if run.kind == "test" and run.status == "skipped"]
        yield gap("There are test files, but no test ran.", idle)


def _reply_problems(last: Iteration, has_files: bool) -> Iterator[RunProblem]:
    for refusal in last.refused:
        yield RunProblem(kind="reply", message=f"Not written: {refusal.reason}.")
    if last.broke_off:
        yield RunProblem(
            kind="reply", message="The reply broke off, so files may still be missing."
        )
    if not has_files:
        yield RunProblem(kind="reply", message="No file with any content has been written.")


def _tests_that_ran(suites: Sequence[CheckResult], secrets: frozenset[str]) -> Counter[str]:
    """Count tests by name, without files and parameters, so a test may move or change its cases."""
    found: Counter[str] = Counter()
    for suite in suites:
        counts = suite.run.tests
        names = [name for name, outcome in suite.tests.items() if outcome != "skipped"]
        total = counts.passed + counts.failed if counts else len(names)
        found[_TOTAL] += total
        # If a runner names only failures, a name that disappears may be a test that now passes.
        if len(names) >= total and (not suite.failures or _names_passes(suite)):
            own = (short_name(name) for name in names if not name.endswith(UNLOADABLE))
            found.update(filter(None, mask("\n".join(own), secrets).split("\n")))
    return found


def _names_passes(suite: CheckResult) -> bool:
    return suite.run.name in ("pytest", "go test") or "passed" in suite.tests.values()


def short_name(test: str) -> str:
    bare = re.sub(r"(?s)\[.*| \([\w.]+\).*| #\d+$", "", test)
    bare = re.sub(r"(\.Test\w*)/.*", r"\1", bare)  # Go's subtests.
    return one_line(bare.rpartition("::")[2], 1000)


def _lost_tests(seen: Mapping[str, int], present: Counter[str]) -> list[RunProblem]:
    missing = Counter(seen) - present
    names = sorted(missing.keys() - {_TOTAL})
    which = _some(names) if names else f"{missing[_TOTAL]} of {seen.get(_TOTAL)}"
    message = f"Tests that ran earlier are now deleted or skipped: {which}. They must come back."
    return [RunProblem(kind="test", message=message)] if missing else []


def _some(names: Sequence[str]) -> str:
    rest = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(names[:8]) + rest


def _identity(problem: RunProblem) -> str:
    words = re.sub(r"0x[0-9a-f]+|\d+", "0", problem.message.partition("\n")[0][:300])
    return f"{problem.tool} {problem.rule} {problem.test or problem.file} {words}"


def _masked(problem: RunProblem, secrets: frozenset[str]) -> RunProblem:
    limits = {"message": 700, "test": 300, "rule": 80}
    texts = {name: text for name in limits if (text := getattr(problem, name))}
    return problem.model_copy(
        update={n: plain(mask(text, secrets).strip(), limits[n]) for n, text in texts.items()}
    )
