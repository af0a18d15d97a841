"""Output filters."""

import contextlib
import os
from collections.abc import Sequence
from typing import Literal

import anyio
from pydantic import Field

from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE, MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, plain, shown_path
from muscle_daemon.filters import definitions, running, shortening
from muscle_daemon.filters.definitions import Filter, FilterFile, InvalidFileError
from muscle_daemon.filters.shortening import FILE
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import home, trust
from muscle_daemon.system.process import ProcessError
from muscle_daemon.workspace import ignore_file

_MOST_FAULTS = 10


class VerifyFiltersParams(Params):
    filter: str | None = option(None, "Only this filter.", metavar="NAME")
    require_all: bool = option(False, "Fail a filter that has no tests.")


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


@operation("filters.verify", effect="record", place="either")
async def verify(request: Request, params: VerifyFiltersParams) -> FiltersVerified:
    """Run the inline tests of the built-in filters and of .muscle/filters.yaml, trusted or not.

    The exit code is 1 if a test fails or the file is not valid.
    """
    source, own, results, warnings = None, list[Filter](), list[Tested](), list[str]()
    try:
        if source := definitions.read(shortening.project_file(request.project)):
            own = await anyio.to_thread.run_sync(definitions.parse, source.data)
    except InvalidFileError as error:
        reason = request.masked(str(error))
        results.append(Tested(name=FILE, source="project", passed=False, reason=reason))
    filters = shortening.with_built_in(own)
    chosen = [each for each in filters if params.filter in (None, each.name)]
    if not chosen and not results:
        message = f"There is no filter named `{one_line(params.filter or '', 80)}`."
        hint = f"Choose from {', '.join(each.name for each in filters)}."
        raise MuscleError("FILTER_NOT_FOUND", message, hint)
    trusted = False if results else None
    if source and not results:
        trusted = trust.trusts_filters(request.project, request.caller, source.digest)
        warnings += [f"{shortening.UNTRUSTED} {shortening.HOW_TO_TRUST}"] * (not trusted)
        warnings += await _make_committable(request, source)
    results += await _tested(request, chosen, own, params.require_all)
    passed = all(each.passed for each in results)
    return FiltersVerified(
        passed=passed,
        filter_count=len(chosen),
        trusted=trusted,
        results=results,
        warnings=warnings,
        exit_code=0 if passed else EXIT_GATE,
    )


class FiltersTrusted(Record):
    trusted: bool
    filters: list[str]
    filters_sha256: str
    trust_path: str
    warnings: list[str]


@operation("filters.trust", effect="record", place="either")
async def trust_(request: Request, params: Params) -> FiltersTrusted:
    """Approve .muscle/filters.yaml as it is now. Any edit ends the approval.

    It is recorded outside the repository, so a clone never arrives trusted.
    """
    try:
        if (source := definitions.read(shortening.project_file(request.project))) is None:
            hint = "Write it first. The built-in filters need no approval."
            raise MuscleError("NO_FILTERS", f"There is no {FILE}.", hint)
        own = await anyio.to_thread.run_sync(definitions.parse, source.data)
    except InvalidFileError as error:
        message = f"{FILE} is not valid: {request.masked(str(error)).rstrip('?')}."
        raise MuscleError("INVALID_FILTERS", message, "Correct it, then try again.") from None
    warnings = [
        f"The tests of `{each.name}` fail. See `muscle filters verify`."
        for each in await _tested(request, own, own, False)
        if not each.passed
    ]
    path = trust.grant_filters(request.project, request.caller, source.path, source.digest)
    return FiltersTrusted(
        trusted=True,
        filters=[each.name for each in own],
        filters_sha256=source.digest,
        trust_path=shown_path(path),
        warnings=warnings + await _make_committable(request, source),
    )


class FiltersUntrusted(Record):
    trusted: bool
    removed: bool
    trust_path: str | None


@operation("filters.untrust", effect="record", place="either")
async def untrust(request: Request, params: Params) -> FiltersUntrusted:
    """Withdraw the approval of this project's filters. The built-in ones still apply."""
    folder = home.home_of(request.caller)
    return FiltersUntrusted(
        trusted=False,
        removed=trust.revoke_filters(request.project, request.caller),
        trust_path=folder and shown_path(os.path.join(folder, home.TRUST_NAME)),
    )


class MatchParams(Params):
    command: str = option(..., "A command line. It is not run.")


class Matched(Record):
    filter: str | None
    warnings: list[str]


@operation("filters.match", effect="read", place="either", command=False)
async def match(request: Request, params: MatchParams) -> Matched:
    """Name the filter that would shorten a command's output."""
    warnings: list[str] = []
    found = await shortening.choose(request, params.command, warnings)
    return Matched(filter=found.name if found else None, warnings=warnings)


class ApplyFiltersParams(MatchParams):
    files: list[str] = option(
        ..., "Absolute paths: a file for each stream that it wrote.", min_length=1, max_length=2
    )
    status: int = option(..., "Its exit status.")


class FiltersApplied(Record):
    streams: list[str] | None = Field(description="Null if the output is to be shown as it is.")
    warnings: list[str]


@operation("filters.apply", effect="record", place="either", command=False)
async def apply(request: Request, params: ApplyFiltersParams) -> FiltersApplied:
    """Shorten the output of a command that the caller ran, and keep the whole of it."""
    if not all(os.path.isabs(path) and os.path.isfile(path) for path in params.files):
        message = "`files` names something that is not a file."
        raise MuscleError("INVALID_PARAMS", message, "Give absolute paths of regular files.")
    warnings: list[str] = []
    streams = await shortening.shorten_command(
        request, params.command, params.files, params.status, warnings
    )
    return FiltersApplied(streams=streams, warnings=warnings)


async def _tested(
    request: Request, chosen: Sequence[Filter], own: Sequence[Filter], require_all: bool
) -> list[Tested]:
    try:
        outcomes = await running.test(chosen)
    except ProcessError as error:
        message, hint = f"The filters' tests did not run: {error}.", "Try one at a time: --filter."
        raise MuscleError("FILTERS_FAILED", message, hint, EXIT_INCOMPLETE) from error
    results = []
    for each, faults in zip(chosen, outcomes, strict=True):
        faults += ["it has no tests"] * (require_all and not each.tests)
        faults[_MOST_FAULTS:] = [f"and {len(faults) - _MOST_FAULTS} more"] * (
            len(faults) > _MOST_FAULTS
        )
        results.append(
            Tested(
                name=each.name,
                source="project" if each in own else "builtin",
                passed=not faults,
                tests=len(each.tests),
                reason=plain(request.masked("\n".join(faults)), 6000) or None,
                warnings=_doubts(each, own, require_all),
            )
        )
    return results


def _doubts(rule: Filter, own: Sequence[Filter], require_all: bool) -> list[str]:
    doubts = ["it has no tests"] * (not rule.tests and not require_all)
    if bool(rule.success_message) != bool(rule.unless):
        doubts.append("`success_message` and `unless` do nothing unless both are given")
    earlier = own[: own.index(rule)] if rule in own else own
    if rival := next((e for e in earlier if e.command_regex in (None, rule.command_regex)), None):
        doubts.append(f"it never applies, as `{rival.name}` matches its commands first")
    return doubts


async def _make_committable(request: Request, source: FilterFile) -> list[str]:
    state = os.path.dirname(source.path)
    with contextlib.suppress(OSError, MuscleError):
        if not request.services.private:
            ignore_file.let_git_see_filters(state)
        if request.project.git_dir:
            git = request.git.using(GIT_LITERAL_PATHSPECS="0")
            if not (await git.attempt("check-ignore", "-q", source.path)).status:
                return [f"git ignores {FILE}. `git check-ignore -v {FILE}` names the rule."]
    return []
