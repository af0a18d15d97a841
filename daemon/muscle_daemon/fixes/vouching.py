"""Decide whether a test that passes has itself run each changed function."""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence

from muscle_daemon import languages
from muscle_daemon.domain.evaluation import CheckResult
from muscle_daemon.fixes import reach
from muscle_daemon.fixes.comparison import compare, failures, passes, shown_names
from muscle_daemon.fixes.environment import CheckEnvironment
from muscle_daemon.fixes.reach import ChangedCode, Reach, ReachProbe
from muscle_daemon.fixes.verifier import TestedChange
from muscle_daemon.languages.tooling.test_results import UNLOADABLE

_MOST_CRASHES = 8
_MARKS = (
    "To see what runs, muscle adds calls to a copy of the code. If the test command also lints, "
    "set checks.test to one that only runs tests."
)


async def judge_reach(
    subjects: Sequence[TestedChange],
    texts: Mapping[str, str],
    failing: set[str],
    worktree: Callable[[], Awaitable[CheckEnvironment]],
    results: Sequence[CheckResult] = (),
) -> None:
    """Mark as unverified each change that no passing test runs.

    `texts` include all changes, and `results` come from a run with them.
    """
    for subject in subjects:
        blind = [path for path in subject.lines if not reach.can_watch(path)]
        if not subject.verdict.proven and (blind or not subject.lines):
            subject.verdict.doubt(
                f"nothing shows that the tests run {shown_names(blind)}"
                if blind
                else "only data or settings have changed, and no test fails without that"
            )
    open_ones = [subject for subject in subjects if _is_open(subject)]
    if unseen := [subject for subject in open_ones if not subject.reach or not results]:
        results = await _probe(await worktree(), unseen, texts, results)
    for subject in open_ones:
        assert subject.reach
        if unknown := _apply(subject, subject.reach, results):
            await _rule_out_other_tests(await worktree(), subject, unknown, texts, results)


def _is_open(subject: TestedChange) -> bool:
    proof = subject.proof
    is_covered = proof and not proof.unloaded and all(code.has_run for code in proof.code)
    can_watch = any(map(reach.can_watch, subject.lines))
    return subject.verdict.verification == "passed" and can_watch and not is_covered


async def _probe(
    env: CheckEnvironment,
    subjects: Sequence[TestedChange],
    texts: Mapping[str, str],
    results: Sequence[CheckResult],
) -> Sequence[CheckResult]:
    """Learn what runs from a run of its own, with marks in the text."""
    probe = await env.watch(texts, subjects)
    with env.holding(_encoded({**env.without_linters, **texts, **probe.marked_texts()})):
        marked = await env.run(env.tests)
    silent = (r.run for r in marked if all(name.endswith(UNLOADABLE) for name in r.tests))
    copy_fails = any(run.status != "passed" and run.seconds for run in silent)
    for index, subject in enumerate(subjects):
        subject.reach = seen = probe.read(index, subject.lines)
        if (seen.unloaded or seen.missed) and copy_fails:
            reason = "the tests fail on a marked copy, so nothing shows that they run the change"
            subject.verdict.doubt(reason)
            subject.verdict.notes.append(_MARKS)
    return results or marked


def _apply(subject: TestedChange, seen: Reach, results: Sequence[CheckResult]) -> list[ChangedCode]:
    """Judge by what ran, and return the code of which it is not known which tests ran it."""
    verdict, proof = subject.verdict, subject.proof
    proven = {code.key for code in proof.code if code.has_run} if proof else set()
    code = [each for each in seen.code if each.key not in proven]
    unloaded = [path for path in seen.unloaded if not proof or path in proof.unloaded]
    missed = [each.place for each in code if not each.has_run and each.is_markable]
    # A template takes no marks at all, and so cannot show that it was loaded.
    templates = {each.path for each in seen.code if not each.is_markable and not each.sites[0].end}
    if unloaded := [path for path in unloaded if subject.mechanical or path not in templates]:
        verdict.doubt(f"no test runs the changed {shown_names(unloaded)}")
    elif missed and subject.mechanical:
        verdict.notes.append(f"Tests load the file, but do not run {shown_names(missed)}.")
    elif missed:
        verdict.doubt(f"no test runs the changed code at {shown_names(missed)}")
    elif seen.skipped and not proof:
        verdict.notes.append(f"No test runs the changed statements at {shown_names(seen.skipped)}.")
    if subject.mechanical:
        return []
    if blind := [each.place for each in code if not each.is_markable]:
        is_c = languages.family_of(blind[0].rpartition(":")[0]) == "c"
        what = "template" if templates else "code" if is_c else "lambda"
        verdict.doubt(f"nothing shows that the tests run the {what} at {shown_names(blind)}")
    passing, reported = passes(results), {name for result in results for name in result.tests}
    unknown = [each for each in code if not _has_a_voucher(each.tests, passing)]
    for each in unknown:
        # Other names are those of test files, of which only the first to import a module runs it.
        if each.tests and each.tests <= reported and each.function is not None:
            _doubt(subject, each, each.tests)
    return unknown if verdict.verification == "passed" else []


def _has_a_voucher(ran: Collection[str], passing: set[str]) -> bool:
    """Tell whether a passing test ran some code, or imported the module that ran it."""
    files = tuple(name[:-2] + end for name in ran if name.endswith("::") for end in (".", "::"))
    is_shared = "" in ran and bool(passing)
    return (
        is_shared or not passing.isdisjoint(ran) or any(f"{n}.".startswith(files) for n in passing)
    )


async def _rule_out_other_tests(
    env: CheckEnvironment,
    subject: TestedChange,
    unknown: list[ChangedCode],
    texts: Mapping[str, str],
    results: Sequence[CheckResult],
) -> None:
    """Make sure that it was not only failing, skipped or excused tests that ran some code."""
    probes = [each for code in unknown if (each := languages.spec_of(code.path).probe)]
    skipped = {n for result in results for n, how in result.tests.items() if how == "skipped"}
    others = failures(results) | (skipped if any(each.skips_late for each in probes) else set())
    has_excuses = _any_test_matches(env, "|".join({p.excuses for p in probes if p.excuses}))
    if not others and not has_excuses and not any(code.tests - {reach.UNNAMED} for code in unknown):
        return
    with env.holding(_encoded(texts)):
        probe = await env.watch(texts, [subject])
        if others and not has_excuses:
            ran = await _run_by(env, probe, subject, others, results)
            unknown = [code for code in unknown if ran is None or code.key in ran]
            if unknown and (ran := await _run_by(env, probe, subject, passes(results), results)):
                unknown = [code for code in unknown if code.key not in ran]
        for number, code in enumerate(unknown):
            if number == _MOST_CRASHES:
                subject.verdict.doubt("too many functions change to see which tests run each")
            elif not await _crash_fails_a_test(env, probe, code, results, skipped):
                _doubt(subject, code, others)
            if subject.verdict.verification != "passed":
                return


async def _run_by(
    env: CheckEnvironment,
    probe: ReachProbe,
    subject: TestedChange,
    names: set[str],
    results: Sequence[CheckResult],
) -> set[tuple[str, int]] | None:
    """Return the keys of the code that some tests run, or None if they cannot run by themselves."""
    if not (tools := env.only(names, results)):
        return None
    probe.clear()
    repeated = await env.run_marked(tools, probe)
    if not names <= {name for result in repeated for name in result.tests}:
        return None
    return {code.key for code in probe.read(0, subject.lines).code if code.has_run}


async def _crash_fails_a_test(
    env: CheckEnvironment,
    probe: ReachProbe,
    code: ChangedCode,
    results: Sequence[CheckResult],
    skipped: set[str],
) -> bool:
    with env.holding(_encoded({**env.without_linters, **probe.crashing(code)})):
        crashed = await env.run(env.tests)
    broken = compare(results, crashed).broken - skipped
    if code.function is None and passes(results):
        return bool(broken and passes(results) - passes(crashed))
    return any(code.function is None or not name.endswith(UNLOADABLE) for name in broken)


def _any_test_matches(env: CheckEnvironment, pattern: str) -> bool:
    tests = filter(languages.is_test, env.bench.selection.files if pattern else ())
    return any(re.search(pattern, env.bench.site.text("", path)) for path in tests)


def _doubt(subject: TestedChange, code: ChangedCode, others: Collection[str]) -> None:
    names = f"; failing, skipped or expected to fail: {shown_names(others)}" if others else ""
    subject.verdict.doubt(f"no test that passes runs the change at {code.place}{names}")


def _encoded(texts: Mapping[str, str]) -> dict[str, bytes | None]:
    return {path: text.encode() for path, text in texts.items()}
