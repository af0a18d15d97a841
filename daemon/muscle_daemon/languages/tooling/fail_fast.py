"""Tell whether a failing test run may have stopped early, so that it cannot verify a change."""

import re

from muscle_daemon.languages.tooling.tool import ToolSite

_RUNNER = re.compile(
    r"\b(?:pytest|unittest|jest|vitest|mocha|ava|ctest|tox|nox|(?:go|cargo|bun|deno|npm|yarn|pnpm)"
    r"(?: run)? test)\b|--test\b|(?:^|\s)\./\S*test"
)
_FAIL_FAST_FLAG = re.compile(r"\s(?:-x|--bail|--exitfirst|--?failfast|--maxfail|--stepwise)\b")
_STOPPED_MESSAGE = re.compile(
    r"(?m)stopping after \d+ failure|^Bail out!|(?:^|\"Output\":\")panic: "
)


def may_stop_early(site: ToolSite, folder: str, line: str) -> bool:
    """Guess if a test command stops at a failure, looking one level into make or a script."""
    if goal := re.fullmatch(r"\s*make\s+(?:-\S+\s+)*([\w-]+)\s*", line):
        text = "".join(site.text(folder, name) for name in ("GNUmakefile", "makefile", "Makefile"))
        rule = re.search(rf"(?m)^{goal[1]}\s*:(.*)\n((?:\t.*\n?)*)", text)
        if rule:
            prerequisites, line = rule.groups()
            has_several_steps = len(prerequisites.split()) + bool(line) > 1
            if "test" in prerequisites and has_several_steps and "./" not in line:
                return True
    elif script := re.fullmatch(r"\s*(?:(?:ba)?sh\s+)?([\w./-]+)\s*", line):
        line = site.text(folder, script[1])[:20_000] or line
    commands = re.split(r"&&|;|\n", line)
    steps = [step for step in commands if _RUNNER.search(step) and not step.strip().startswith("#")]
    cargo = any("cargo test" in step and "--no-fail-fast" not in step for step in steps)
    return len(steps) > 1 or cargo or any(map(_FAIL_FAST_FLAG.search, steps))


def says_it_stopped(output: str) -> bool:
    return _STOPPED_MESSAGE.search(output) is not None
