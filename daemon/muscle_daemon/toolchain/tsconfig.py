"""In a monorepo, the root's tsconfig.json often takes in packages that have one of their own.

What tsc then says of their files rests on the wrong options, so it is only a reason to ask again.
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

_MOST_ASKED_AGAIN = 4
# Not all of TS1xxx: many of those are about options, and come with the errors of types.
_SYNTAX = {f"TS{n}" for n in (1002, 1003, 1005, 1010, 1109, 1110, 1128, 1160, 1161, 1434, 17008)}


async def settled(
    bench: ToolRunner, results: Sequence[CheckResult], *, every: bool = False
) -> tuple[list[CheckResult], list[str]]:
    """The results with such packages checked by themselves, and the files left in doubt.

    Each run takes seconds, so only a few are made unless `every` package is wanted.
    """
    site, selection, kept = bench.site, bench.selection, []
    wanted, doubted = set(selection.files), defaultdict[str, set[str]](set)
    for result in results:
        own = []
        for problem in result.problems:
            home = _home(site, problem) if result.run.name == "tsc" else ""
            if home in ("", result.run.folder) or is_within(result.run.folder, home):
                own.append(problem)
            elif problem.file in wanted:
                doubted[home].add(problem.file)
        kept.append(_with_only(result, own))
    # Samples are no part of the project, and seldom have their packages.
    proper = set(selection.folders())
    homes = [h for h in sorted(doubted) if h in proper or len(doubted) <= _MOST_ASKED_AGAIN]
    again = {home: doubted.pop(home) for home in homes[: None if every else _MOST_ASKED_AGAIN]}
    tools = [
        tool
        for home, files in again.items()
        for tool in node.detect(site, Selection(sorted(files), home))
        if tool.name.startswith("tsc")
    ]
    for tool, result in zip(tools, await bench.run(tools) if tools else [], strict=True):
        # A package's run takes in its neighbours too, and is no better a judge of those.
        own = [p for p in result.problems if not p.file or _home(site, p) == tool.folder]
        kept.append(_with_only(result, own))
    return kept, sorted(set().union(*doubted.values()))


def left_out(doubted: Sequence[str]) -> str:
    return (
        f"{len(doubted):,} files that have a tsconfig.json of their own, such as "
        f"{shown_path(doubted[0])}"
    )


def _home(site: ToolSite, problem: Problem) -> str:
    above = reversed(folders_above(problem.file))
    return next((folder for folder in above if site.has(folder, "tsconfig.json")), "")


def _with_only(result: CheckResult, problems: list[Problem]) -> CheckResult:
    """A run that failed for no file's sake stays failed."""
    if problems or not any(problem.file for problem in result.problems):
        return replace(result, problems=problems or result.problems)
    # While any file does not parse, tsc checks no types.
    if broken := next((p for p in result.problems if p.rule in _SYNTAX), None):
        reason = f"a syntax error in {shown_path(broken.file)} kept it from checking types"
        return CheckResult(result.run.model_copy(update={"status": "error", "reason": reason}))
    reason = "its errors are all in packages with a tsconfig.json of their own"
    return CheckResult(
        result.run.model_copy(update={"status": "passed", "reason": reason, "output": ""})
    )
