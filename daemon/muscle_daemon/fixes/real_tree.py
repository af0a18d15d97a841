"""Make sure that what fails in a copy, with a change and without it, fails in the real tree too."""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence

from muscle_daemon.domain.evaluation import CheckResult
from muscle_daemon.domain.text import one_line
from muscle_daemon.fixes.comparison import failures
from muscle_daemon.fixes.environment import CheckEnvironment


def causes(results: Sequence[CheckResult]) -> dict[str, str]:
    """Map each failing test to its error, without the numbers and paths that differ by run."""
    found = dict.fromkeys(failures(results), "")
    for name, message in _messages(results).items():
        found[name] = re.sub(r"\S*/\S*|\b(?:0x)?[\da-f-]*\d[\w.]*", "", message)
    return found


async def difference(
    results: Sequence[CheckResult],
    names: Collection[str],
    checkout: Callable[[], Awaitable[CheckEnvironment]],
) -> str | None:
    """Run tests that failed in a copy in the user's own tree, and describe one that differs."""
    if not names:
        return None
    env = await checkout()
    env.is_built = True  # A build would change the user's files.
    theirs, ours = causes(await env.still_failing(names, results)), causes(results)
    for name in sorted(names):
        if theirs.get(name) != ours[name]:
            how = "in another way" if name in theirs else "only there"
            words = _messages(results).get(name, "")
            return (
                f"a copy of the project is not like your own tree, as {one_line(name, 120)} "
                f"fails {how}: {words}".rstrip(": ")
            )
    return None


def _messages(results: Sequence[CheckResult]) -> dict[str, str]:
    problems = (problem for result in results for problem in result.problems)
    return {p.test: one_line(p.message.partition("\n")[0], 300) for p in problems if p.test}
