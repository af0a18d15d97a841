"""Check again the packages of a monorepo that have a tsconfig.json of their own.

The root's tsconfig.json often includes them too, so tsc's first errors rest on wrong options.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from muscle_client.wire.project import is_within
from muscle_daemon.domain.evaluation import CheckResult, Problem
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.domain.text import shown_path
from muscle_daemon.languages.javascript import tools as node
from muscle_daemon.languages.tooling.tool import Selection, ToolSite
from muscle_daemon.toolchain.running import ToolRunner

_MOST_RERUNS = 4
# Not all of TS1xxx: many of those are about options, and come with the errors of types.
_SYNTAX = {f"TS{n}" for n in (1002, 1003, 1005, 1010, 1109, 1110, 1128, 1160, 1161, 1434, 17008)}


async def rerun_packages(
    bench: ToolRunner, results: Sequence[CheckResult], *, every: bool = False
) -> tuple[list[CheckResult], list[str]]:
    """Rerun tsc in packages with their own tsconfig, and return results and unchecked files.

    Each run takes seconds, so only a few packages are rerun unless `every` is set.
    """
    site, selection, kept = bench.site, bench.selection, []
    wanted, doubted = set(selection.files), defaultdict[str, set[str]](set)
    for result in results:
        own = []
        for problem in result.problems:
            home = _package_of(site, problem) if result.run.name == "tsc" else ""
            if home in ("", result.run.folder) or is_within(result.run.folder, home):
                own.append(problem)
            elif problem.file in wanted:
                doubted[home].add(problem.file)
        kept.append(_with_only(result, own))
    # Sample folders are not part of the project, and seldom have their dependencies installed.
    proper = set(selection.folders())
    homes = [h for h in sorted(doubted) if h in proper or len(doubted) <= _MOST_RERUNS]
    again = {home: doubted.pop(home) for home in homes[: None if every else _MOST_RERUNS]}
    tools = [
        tool
        for home, files in again.items()
        for tool in node.detect(site, Selection(sorted(files), home))
        if tool.name.startswith("tsc")
    ]
    for tool, result in zip(tools, await bench.run(tools) if tools else [], strict=True):
        # A package's run also covers the packages it imports, again with the wrong options.
        own = [p for p in result.problems if not p.file or _package_of(site, p) == tool.folder]
        kept.append(_with_only(result, own))
    return kept, sorted(set().union(*doubted.values()))


def left_out(doubted: Sequence[str]) -> str:
    example = shown_path(doubted[0])
    return f"{len(doubted):,} files that have a tsconfig.json of their own, such as {example}"


def _package_of(site: ToolSite, problem: Problem) -> str:
    above = reversed(folders_above(problem.file))
    return next((folder for folder in above if site.has(folder, "tsconfig.json")), "")


def _with_only(result: CheckResult, problems: list[Problem]) -> CheckResult:
    """Keep only the given problems in a result. A failure that names no file stays a failure."""
    if problems or not any(problem.file for problem in result.problems):
        return replace(result, problems=problems or result.problems)
    # While any file does not parse, tsc checks no types.
    if broken := next((p for p in result.problems if p.rule in _SYNTAX), None):
        reason = f"a syntax error in {shown_path(broken.file)} kept it from checking types"
        return CheckResult(result.run.model_copy(update={"status": "error", "reason": reason}))
    reason = "its errors are all in packages with a tsconfig.json of their own"
    run = result.run.model_copy(update={"status": "passed", "reason": reason, "output": ""})
    return CheckResult(run)
