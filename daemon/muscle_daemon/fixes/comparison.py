"""Find what became worse, and what became better, between two runs of a project's checks."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from muscle_daemon.domain.evaluation import CheckResult, CheckRun, Counts, Problem
from muscle_daemon.domain.text import one_line
from muscle_daemon.languages.tooling.test_results import UNLOADABLE

_MOST_NAMED = 3
_MOST_OLD_FAILURES = 20
_CAUSES = (
    re.compile(r"\w+(?:Error|Exception): |\berror\b.*: "),
    re.compile(r"(?i)^\W*(fail|error)"),
)
_WRAPPER = re.compile(r"npm (?:error|ERR!)|make(?:\[\d+\])?: \*|ELIFECYCLE")


@dataclass
class Comparison:
    results: list[CheckResult]
    """These are the results of the later of the two runs."""
    worse: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Lists reasons why the later run proves nothing, even if nothing became worse."""
    notes: list[str] = field(default_factory=list)
    mended: set[str] = field(default_factory=set)
    broken: set[str] = field(default_factory=set)
    """Names the tests that newly fail, and runners that newly fail without naming a test."""
    flaky: set[str] = field(default_factory=set)
    """Names the tests that newly failed once, and then passed."""
    was_marked: bool = False
    """This is true if the later run had marks in the text of the changed files."""

    @property
    def failing(self) -> set[str]:
        return failures(self.results)


def failures(results: Iterable[CheckResult]) -> set[str]:
    return {name for result in results for name in result.failures}


def passes(results: Iterable[CheckResult]) -> set[str]:
    return {name for result in results for name in result.passes}


def cause_of(result: CheckResult) -> str:
    """Return the line in which a tool that failed says why."""
    lines = [line.strip() for line in result.run.output.split("\n") if line.strip()]
    own = [line for line in lines if not _WRAPPER.match(line)] or lines
    worded = (line for pattern in _CAUSES for line in reversed(own) if pattern.search(line))
    return one_line(next(worded, "".join(own[-1:])).removeprefix("E "), 200)


def key(run: CheckRun) -> tuple[str, str, str]:
    return run.name, run.kind, run.folder


def compare(before: Sequence[CheckResult], after: Sequence[CheckResult]) -> Comparison:
    found, earlier = Comparison(list(after)), {key(result.run): result for result in before}
    pairs = [(earlier.pop(key(new.run), None), new) for new in after]
    found.worse += [f"{old.run.label} no longer runs" for old in earlier.values() if old.run.ran]
    # Code that did not compile hid its other problems, so they do not count as new.
    newly_compiles = any(
        (old.run.status, new.run.status) == ("failed", "passed")
        for old, new in pairs
        if old and new.run.kind == "compile"
    )
    for old, new in pairs:
        old = old or CheckResult(new.run.model_copy(update={"status": "skipped", "tests": None}))
        if new.partial and new.run.status == "skipped" and not old.run.ran:
            found.doubts.append(f"{new.run.label} did not run: {new.run.reason}")
        elif not new.run.ran:
            _no_verdict(old.run, new.run, found)
        elif old.run.status == "error" and new.run.status == "failed":
            found.doubts.append(f"{new.run.label} fails, and gave no verdict before the change")
        elif new.partial and new.run.kind == "compile" and old.run.status == "failed":
            _compare_problems(old, new, found)
            found.doubts.append(f"{new.run.label} fails before and after: {cause_of(new)}")
        elif new.run.kind == "test":
            _compare_tests(old, new, found)
        elif not newly_compiles:
            _compare_problems(old, new, found)
    if not any(_passed_some(result.run) for result in after) and not found.doubts:
        found.doubts.append(_why_untested([r for r in after if r.run.kind == "test"]))
    return found


def shown_names(names: Collection[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(one_line(name, 120) for name in sorted(names)[:_MOST_NAMED]) + rest


def _passed_some(run: CheckRun) -> bool:
    return run.kind == "test" and bool(run.tests.passed if run.tests else run.status == "passed")


def _why_untested(results: Sequence[CheckResult]) -> str:
    runs = [result.run for result in results]
    if any(run.ran for run in runs):
        messages = (problem.message for result in results for problem in result.problems)
        cause = one_line(next(messages, "").partition("\n")[0], 200)
        return f"no test passes, so the tests say nothing about the change: {cause}".rstrip(": ")
    why = "; ".join(f"{run.label}: {run.reason}. {run.hint or ''}".strip(". ") for run in runs)
    return f"no tests ran ({why})" if why else "no tests ran, as none were found"


def _no_verdict(old: CheckRun, new: CheckRun, found: Comparison) -> None:
    if old.ran:
        found.worse.append(f"{new.label} ran before, and now {new.reason}")
    elif new.status == "error":
        cause = "" if "finish" in (new.reason or "") else cause_of(CheckResult(new))
        found.doubts.append(f"{new.label} gave no verdict: {new.reason}: {cause}".rstrip(": "))
    elif new.kind != "test":
        found.notes.append(f"{new.label} was skipped: {new.reason}.")


def _compare_problems(old: CheckResult, new: CheckResult, found: Comparison) -> None:
    def kind(problem: Problem) -> tuple[str | None, str]:
        # Digits are dropped because messages hold line numbers, which an edit shifts.
        return problem.rule, re.sub(r"\d+", "", problem.message)

    # Problems are counted across all files, since code may move between files.
    surplus = Counter(map(kind, new.problems)) - Counter(map(kind, old.problems))
    places = {(p.file, kind(p)) for p in old.problems}
    fresh = sorted(
        (p for p in new.problems if surplus[kind(p)]), key=lambda p: (p.file, kind(p)) in places
    )
    if fresh:
        first = f"{fresh[0].file}:{fresh[0].line}: {one_line(fresh[0].message, 160)}"
        more = f", and {surplus.total() - 1:,} more" if surplus.total() > 1 else ""
        found.worse.append(f"{new.run.label} has a new complaint, {first}{more}")
    elif new.run.status == "failed" and old.run.status != "failed":
        found.worse.append(f"{new.run.label} now fails: {cause_of(new)}".rstrip(": "))
    elif new.run.status == "failed" and not new.problems:
        found.notes.append(f"{new.run.label} fails before and after, without saying where.")


def _compare_tests(old: CheckResult, new: CheckResult, found: Comparison) -> None:
    then, now, label = old.run.tests or Counts(), new.run.tests or Counts(), new.run.label
    gone = old.failures - new.tests.keys()
    failed_outright = old.run.status == "failed" and not old.tests and not then.passed
    hidden = failed_outright or any(name.endswith(UNLOADABLE) for name in gone)
    names_passes = "passed" in old.tests.values() or not then.passed
    broken = {
        name
        for name in new.failures - old.failures
        # A test that could not even start before is not made worse by failing.
        if name in old.tests or name.endswith(UNLOADABLE) or not (hidden and names_passes)
    }
    ran_before = (name for name, outcome in old.tests.items() if outcome != "skipped")
    dropped = {name for name in ran_before if new.tests.get(name) == "skipped"}
    if "passed" in new.tests.values():
        dropped |= {name for name in gone if not name.endswith(UNLOADABLE)}
    fewer = then.passed + then.failed - now.passed - now.failed
    expected = {p.test for p in new.problems if p.test and p.message.startswith("[XPASS(strict)]")}
    if broken and broken <= expected:
        reason = f"{shown_names(broken)} now passes, so its xfail marker has to go with the fix"
        found.doubts.append(reason)
    elif broken:
        found.broken |= broken
        files = {p.file for p in new.problems if p.test in broken and p.file and "::" not in p.test}
        where = shown_names(files) or (label if new.run.folder != "." else "")
        found.worse.append(f"it breaks {shown_names(broken)}" + (f" ({where})" if where else ""))
    elif new.run.status == "failed" and not new.failures:
        if failed_outright:
            reason = f"{label} fails before and after, without saying which tests: {cause_of(new)}"
            found.doubts.append(reason.rstrip(": "))
        else:
            found.broken.add(label)
            reason = f"{label} now fails, with exit status {new.run.exit_status}: {cause_of(new)}"
            found.worse.append(reason.rstrip(": "))
    elif dropped or (fewer > 0 and not hidden):
        lost = dropped or old.tests.keys() - new.tests.keys()
        found.worse.append(
            f"fewer tests run than before{f': not {shown_names(lost)}' if lost else ''}"
        )
    else:
        found.mended |= old.failures - new.failures
        if old.run.status == "failed" and not old.tests and new.run.status == "passed":
            found.mended.add(label)
        if new.partial:
            at = shown_names(new.failures) or "a failure"
            found.doubts.append(
                f"{label} stops at {at}, which failed before too, so later tests may not have run"
            )
        elif now.failed > max(now.passed, _MOST_OLD_FAILURES):
            cause = (
                one_line(new.problems[0].message.partition("\n")[0], 200) if new.problems else ""
            )
            found.doubts.append(
                f"most tests of {label} fail before and after: {cause}".rstrip(": ")
            )
        elif new.failures:
            found.notes.append(f"Failing before and after: {shown_names(new.failures)}.")
