"""Operations that test, trust and apply output filters."""

import os

import anyio
from pydantic import Field

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.filters import definitions, shortening, verifying
from muscle_daemon.filters.definitions import InvalidFileError
from muscle_daemon.filters.shortening import FILE
from muscle_daemon.filters.verifying import FiltersVerified
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import home, trust


class VerifyFiltersParams(Params):
    filter: str | None = option(None, "Only this filter.", metavar="NAME")
    require_all: bool = option(False, "Fail a filter that has no tests.")


@operation("filters.verify", effect="record", place="either")
async def verify(request: Request, params: VerifyFiltersParams) -> FiltersVerified:
    """Run the inline tests of the built-in filters and of .muscle/filters.yaml, trusted or not.

    The exit code is 1 if a test fails or the file is not valid.
    """
    return await verifying.verify(request, params.filter, params.require_all)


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
        for each in await verifying.run_tests(request, own, own, False)
        if not each.passed
    ]
    path = trust.grant_filters(request.project, request.caller, source.path, source.digest)
    return FiltersTrusted(
        trusted=True,
        filters=[each.name for each in own],
        filters_sha256=source.digest,
        trust_path=shown_path(path),
        warnings=warnings + await verifying.make_committable(request, source),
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
