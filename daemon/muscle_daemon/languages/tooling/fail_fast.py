"""Whether a failing run of tests may have left others out. If so, it cannot clear a change."""

import re

from muscle_daemon.languages.tooling.tool import ToolSite

_RUNNER = re.compile(
    r"\b(?:pytest|unittest|jest|vitest|mocha|ava|ctest|tox|nox|(?:go|cargo|bun|deno|npm|yarn|pnpm)"
    r"(?: run)? test)\b|--test\b|(?:^|\s)\./\S*test"
)
_BAILS = re.compile(r"\s(?:-x|--bail|--exitfirst|--?failfast|--maxfail|--stepwise)\b")
_SAYS_SO = re.compile(r"(?m)stopping after \d+ failure|^Bail out!|(?:^|\"Output\":\")panic: ")


def may_stop_early(site: ToolSite, folder: str, line: str) -> bool:
    """For a command that someone else wrote. It looks into a make target or a script, one deep."""
    if goal := re.fullmatch(r"\s*make\s+(?:-\S+\s+)*([\w-]+)\s*", line):
        text = "".join(site.text(folder, name) for name in ("GNUmakefile", "makefile", "Makefile"))
        rule = re.search(rf"(?m)^{goal[1]}\s*:(.*)\n((?:\t.*\n?)*)", text)
        if (
            rule
            and "test" in rule[1]
            and len(rule[1].split()) + bool(rule[2]) > 1
            and not rule[2].count("./")
        ):
            return True
        line = rule[2] if rule else line
    elif script := re.fullmatch(r"\s*(?:(?:ba)?sh\s+)?([\w./-]+)\s*", line):
        line = site.text(folder, script[1])[:20_000] or line
    steps = [
        s for s in re.split(r"&&|;|\n", line) if _RUNNER.search(s) and not s.strip().startswith("#")
    ]
    cargo = any("cargo test" in step and "--no-fail-fast" not in step for step in steps)
    return len(steps) > 1 or cargo or any(map(_BAILS.search, steps))


def says_it_stopped(output: str) -> bool:
    return _SAYS_SO.search(output) is not None
