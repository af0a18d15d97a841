"""Choose the tests that a change can affect, for `verify --quick`."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

import anyio

from muscle_daemon.domain.evaluation import CheckResult, Usage
from muscle_daemon.fixes import guards, structure
from muscle_daemon.fixes.comparison import key
from muscle_daemon.fixes.environment import CheckEnvironment
from muscle_daemon.fixes.parsed import Function
from muscle_daemon.fixes.patch import FileChange
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.languages.tooling.tool import Subset, Tool

_DOCUMENTS = (".md", ".mdx", ".rst")
_TEST_MODULE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")


class _CannotTellError(Exception):
    """The change may affect any test, for the reason that the message gives."""


async def narrow(
    env: CheckEnvironment, changes: Sequence[FileChange], baseline: Sequence[CheckResult]
) -> list[str]:
    """Narrow each of an environment's test tools, and return why some of them run in full."""
    reasons, earlier = [], {key(result.run): result for result in baseline}
    try:
        changes = await anyio.to_thread.run_sync(_code_among, env, changes)
    except _CannotTellError as error:
        return [str(error)]
    for tool in (tool for tool in env.tests if not tool.skip):
        result = earlier.get(tool.key)
        try:
            if not result or (result.run.status != "passed" and not result.failures):
                raise _CannotTellError(f"{tool.name} gave no results before the change")
            if result.usage:
                subset: Subset | str = await _of_pytest(env, tool, changes, result)
            elif tool.affected:
                subset = await tool.affected(tool, [change.path for change in changes])
            else:
                subset = f"muscle cannot tell which of the tests of {tool.name} run what"
        except _CannotTellError as error:
            subset = str(error)
        if isinstance(subset, str):
            reasons.append(subset)
        elif subset.tool != tool:
            env.subsets[tool.key] = subset
    return list(dict.fromkeys(reasons))


def _code_among(env: CheckEnvironment, changes: Sequence[FileChange]) -> list[FileChange]:
    """Leave out documents that nothing reads, and give up on any other file that is not code."""
    code = []
    for change in changes:
        path, suffix = change.path, os.path.splitext(change.path)[1]
        if suffix in _DOCUMENTS and not _any_file_matches(
            env, rf"\{suffix}\b['\"`]|go:embed|doctest-glob"
        ):
            continue
        if guards.is_check_settings(path):
            raise _CannotTellError(f"{path} holds settings or fixtures")
        if language_of(path).kind != "code" or (is_test(path) and not guards.holds_tests(change)):
            raise _CannotTellError(f"any test may use {path}")
        if change.after is None:
            raise _CannotTellError(f"{path} was deleted")
        code.append(change)
    if not code:
        raise _CannotTellError("no code has changed")
    return code


async def _of_pytest(
    env: CheckEnvironment, tool: Tool, changes: Sequence[FileChange], result: CheckResult
) -> Subset:
    """Leave out each test that is known to run none of the changed functions."""
    known = {name for usage in result.usage for name in usage.tests}
    wanted, has_new_tests = _users(result.usage, "", range(1)), False
    if not known:
        raise _CannotTellError(f"{tool.name} did not run pytest")
    if tool.bails or not result.tests or result.passes - known:
        raise _CannotTellError(f"not all the tests of {tool.name} were recorded")
    for change in changes:
        path, stem = change.path, os.path.basename(change.path).removesuffix(".py")
        if not path.endswith(".py"):
            raise _CannotTellError(f"{path} is not Python")
        if not _TEST_MODULE.search(path):
            for lines in [range(1), *await _changed_functions(change)]:
                wanted |= _users(result.usage, path, lines)
        elif await anyio.to_thread.run_sync(
            _any_file_matches, env, rf"import.*\b{re.escape(stem)}\b|\b{re.escape(stem)} import"
        ):
            raise _CannotTellError(f"other files import {path}")
        else:
            wanted |= {name for name in known if stem in re.split(r"[.:]", name)}
            has_new_tests = True
    left_out = known - wanted
    runs_nothing = not has_new_tests and left_out >= result.passes | result.failures
    narrowed = None if runs_nothing else replace(tool, choice=(False, left_out))
    return Subset(narrowed, lambda name: name not in left_out)


def _users(recorded: Sequence[Usage], path: str, lines: range) -> set[str]:
    """Name the tests that ran a function which starts within some lines of a file."""
    names = set[str]()
    for usage in recorded:
        for line, number in usage.functions.get(path, {}).items():
            if int(line) not in lines:
                continue
            if (bits := int(number, 16)) < 0:
                where = f"{path}:{line}"
                raise _CannotTellError(f"{where} runs at import, or its result is kept for later")
            names.update(name for index, name in enumerate(usage.tests) if bits >> index & 1)
    return names


async def _changed_functions(change: FileChange) -> list[range]:
    """Return the old lines of each function whose body has changed, if nothing else has."""
    path, before, after = change.path, change.before or "", change.after or ""
    old, new = (
        p.functions for p in await structure.parse([(path, t, []) for t in (before, after)])
    )
    helpers = [each for each in new if _is_a_new_helper(each, before, after)]
    new = [each for each in new if each not in helpers]
    if change.before is None or _outline(before, old, []) != _outline(after, new, helpers):
        raise _CannotTellError(f"code that runs at import has changed in {path}")
    return [
        range(then.first, then.last + 1)
        for then, now in zip(old, new, strict=True)
        if before[slice(*then.body)] != after[slice(*now.body)]
    ]


def _is_a_new_helper(function: Function, before: str, after: str) -> bool:
    """Tell whether a function is new, private, and runs nothing when it is defined."""
    heading = after[function.start : function.body[0]]
    is_plain = re.match(r"(?:async )?def _\w+\([^()]*\)", heading) and "." not in function.name
    return bool(is_plain) and function.name not in before


def _outline(text: str, functions: Sequence[Function], helpers: Sequence[Function]) -> list[str]:
    cuts = [each.body for each in functions] + [(each.start, each.body[1]) for each in helpers]
    for start, end in sorted(cuts, reverse=True):
        text = text[:start] + text[end:]
    return [line.rstrip() for line in text.split("\n") if line.strip()]


def _any_file_matches(env: CheckEnvironment, pattern: str) -> bool:
    files = env.bench.selection.files
    texts = (
        env.bench.site.text("", path)
        for path in files
        if language_of(path).kind == "code" or path.endswith((".ini", ".cfg"))
    )
    return any(map(re.compile(pattern).search, texts))
