"""Run the inline tests of filters, and warn about filters that cannot work as written."""

import contextlib
import os
from collections.abc import Sequence
from typing import Literal

import anyio
from pydantic import Field

from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE, MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.filters import definitions, running, shortening
from muscle_daemon.filters.definitions import Filter, FilterFile, InvalidFileError
from muscle_daemon.filters.shortening import FILE
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import trust
from muscle_daemon.system.process import ProcessError
from muscle_daemon.workspace import ignore_file

_MOST_FAULTS = 10


class Tested(Record):
    name: str
    source: Literal["project", "builtin"]
    passed: bool
    tests: int = 0
    reason: str | None = Field(default=None, description="Why it failed, a line for each fault.")
    warnings: list[str] = Field(default_factory=list)


class FiltersVerified(Record):
    passed: bool
    filter_count: int
    trusted: bool | None = Field(description="Null if the project has no filters file.")
    results: list[Tested]
    warnings: list[str]
    exit_code: int


async def verify(request: Request, name: str | None, require_all: bool) -> FiltersVerified:
    source, own, results, warnings = None, list[Filter](), list[Tested](), list[str]()
    try:
        if source := definitions.read(shortening.project_file(request.project)):
            own = await anyio.to_thread.run_sync(definitions.parse, source.data)
    except InvalidFileError as error:
        reason = request.masked(str(error))
        results.append(Tested(name=FILE, source="project", passed=False, reason=reason))
    filters = shortening.with_built_in(own)
    chosen = [each for each in filters if name in (None, each.name)]
    if not chosen and not results:
        message = f"There is no filter named `{one_line(name or '', 80)}`."
        hint = f"Choose from {', '.join(each.name for each in filters)}."
        raise MuscleError("FILTER_NOT_FOUND", message, hint)
    trusted = False if results else None
    if source and not results:
        trusted = trust.trusts_filters(request.project, request.caller, source.digest)
        if not trusted:
            warnings.append(f"{shortening.UNTRUSTED} {shortening.HOW_TO_TRUST}")
        warnings += await make_committable(request, source)
    results += await run_tests(request, chosen, own, require_all)
    passed = all(each.passed for each in results)
    return FiltersVerified(
        passed=passed,
        filter_count=len(chosen),
        trusted=trusted,
        results=results,
        warnings=warnings,
        exit_code=0 if passed else EXIT_GATE,
    )


async def run_tests(
    request: Request, chosen: Sequence[Filter], own: Sequence[Filter], require_all: bool
) -> list[Tested]:
    try:
        outcomes = await running.test(chosen)
    except ProcessError as error:
        message, hint = f"The filters' tests did not run: {error}.", "Try one at a time: --filter."
        raise MuscleError("FILTERS_FAILED", message, hint, EXIT_INCOMPLETE) from error
    results = []
    for each, faults in zip(chosen, outcomes, strict=True):
        if require_all and not each.tests:
            faults.append("it has no tests")
        if len(faults) > _MOST_FAULTS:
            faults[_MOST_FAULTS:] = [f"and {len(faults) - _MOST_FAULTS} more"]
        results.append(
            Tested(
                name=each.name,
                source="project" if each in own else "builtin",
                passed=not faults,
                tests=len(each.tests),
                reason=plain(request.masked("\n".join(faults)), 6000) or None,
                warnings=_warnings(each, own, require_all),
            )
        )
    return results


def _warnings(rule: Filter, own: Sequence[Filter], require_all: bool) -> list[str]:
    warnings = [] if rule.tests or require_all else ["it has no tests"]
    if bool(rule.success_message) != bool(rule.unless):
        warnings.append("`success_message` and `unless` do nothing unless both are given")
    earlier = own[: own.index(rule)] if rule in own else own
    if rival := next((e for e in earlier if e.command_regex in (None, rule.command_regex)), None):
        warnings.append(f"it never applies, as `{rival.name}` matches its commands first")
    return warnings


async def make_committable(request: Request, source: FilterFile) -> list[str]:
    """Let git see the filters file, and return a warning if git still ignores it."""
    with contextlib.suppress(OSError, MuscleError):
        if not request.services.private:
            ignore_file.let_git_see_filters(os.path.dirname(source.path))
        if request.project.git_dir:
            git = request.git.using(GIT_LITERAL_PATHSPECS="0")
            if not (await git.attempt("check-ignore", "-q", source.path)).status:
                return [f"git ignores {FILE}. `git check-ignore -v {FILE}` names the rule."]
    return []
