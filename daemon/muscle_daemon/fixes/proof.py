"""Prove a change: find a test that runs it, fails twice without it, and passes twice with it."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence

from muscle_daemon.domain.evaluation import CheckResult
from muscle_daemon.fixes import reach
from muscle_daemon.fixes.comparison import failures, passes
from muscle_daemon.fixes.environment import CheckEnvironment
from muscle_daemon.fixes.reach import Reach
from muscle_daemon.fixes.verifier import TestedChange

_MOST_TRIED = 20

Rerun = Callable[[set[str]], Awaitable[Sequence[CheckResult]]]


async def confirm(
    subjects: Sequence[TestedChange],
    texts: Mapping[str, str],
    results: Sequence[CheckResult],
    without: Rerun,
    worktree: Callable[[], Awaitable[CheckEnvironment]],
) -> None:
    """Run the tests that seem mended once more without the changes, and once more with `texts`."""
    wanted = {subject: _tried(subject) for subject in subjects}
    if not (names := set[str]().union(*wanted.values())):
        return
    before = await without(names)
    if not (names := names & _failed(before)):
        return
    env = await worktree()
    with env.holding({path: text.encode() for path, text in texts.items()}):
        probe = await env.watch(texts, subjects)
        names &= _passed(await env.again(names, results, probe), names)
    for index, subject in enumerate(subjects):
        record(subject, names & wanted[subject], probe.read(index, subject.lines))


def record(subject: TestedChange, names: set[str], seen: Reach) -> set[str]:
    """Prove a change by those of some steady tests that ran it, and return them."""
    if seen.names_all and any(code.function is not None for code in seen.code):
        names = names & (seen.tests or set())
        own = [c._replace(has_run=c.has_run and not c.tests.isdisjoint(names)) for c in seen.code]
        seen = seen._replace(code=own)
    # Where no mark can show what ran, as in a data file, the steady difference is all there is.
    watched = [path for path in subject.lines if reach.can_watch(path)]
    has_run = any(code.has_run or not code.is_markable for code in seen.code)
    is_loaded = not seen.code and len(seen.unloaded) < len(watched)
    if not names or not (has_run or is_loaded or len(watched) < max(1, len(subject.lines))):
        return set()
    subject.verdict.prove(names)
    subject.proof = seen._replace(
        code=[code._replace(has_run=code.has_run or not code.is_markable) for code in seen.code]
    )
    return names


def _tried(subject: TestedChange) -> set[str]:
    names, seen = subject.mended, subject.reach
    if subject.verdict.verification != "passed":
        return set()
    if seen and seen.names_all and any(code.function is not None for code in seen.code):
        names = names & (seen.tests or set())
    return set(sorted(names)[:_MOST_TRIED])


def _failed(results: Collection[CheckResult]) -> set[str]:
    """Name the failing tests, and the runners that fail without naming any."""
    nameless = (r.run.label for r in results if r.run.status == "failed" and not r.tests)
    return failures(results).union(nameless)


def _passed(results: Collection[CheckResult], names: set[str]) -> set[str]:
    """Pick the tests that passed, where some runners name only those that fail."""
    listed = {name for result in results for name in result.tests}
    has_a_verdict = any(r.run.ran for r in results) and not any(r.partial for r in results)
    unlisted = names - listed - _failed(results) if has_a_verdict else set()
    return (names & passes(results)) | unlisted
