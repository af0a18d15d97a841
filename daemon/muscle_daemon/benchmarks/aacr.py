"""Read AACR-Bench, a data set of public pull requests with their expected review comments."""

import codecs
import hashlib
import os
import re

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project, locate
from muscle_daemon.benchmarks.cases import Bug, Case, PullRequest, Span, Suite
from muscle_daemon.domain.text import one_line, shown_path

_ADDRESS = re.compile(r"github\.com/(\w[\w.-]*)/(\.?\w[\w.-]*)/pull/(\d+)")
_MOST_BYTES = 64 << 20
_COMMIT = r"^[0-9a-fA-F]{7,64}$"
_ABOUT = (
    "In the format of AACR-Bench (github.com/alibaba/aacr-bench), whose annotators verified its "
    "comments. Scored by location alone, so these are not its official figures, and a finding "
    "that matches no comment counts as a false positive although it may be right."
)


class _Comment(BaseModel):
    path: str
    note: str = ""
    side: str | None = None
    from_line: int | None = None
    to_line: int | None = None
    category: str | None = None


class _Entry(BaseModel):
    address: str = Field(alias="githubPrUrl", pattern=_ADDRESS.pattern)
    source_commit: str = Field(pattern=_COMMIT)
    target_commit: str = Field(pattern=_COMMIT)
    project_main_language: str = "unknown"
    comments: list[_Comment]


def load(path: str, warnings: list[str]) -> Suite:
    if not os.path.isfile(path):
        raise MuscleError("TARGET_NOT_FOUND", f"{shown_path(path)} is not a file.", "Check --aacr.")
    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise _format_error(path, f"it is larger than {_MOST_BYTES >> 20} MiB")
        entries = TypeAdapter(list[_Entry]).validate_json(data.removeprefix(codecs.BOM_UTF8))
    except OSError as error:
        message = f"Cannot read {shown_path(path)}: {error.strerror}."
        raise MuscleError("BAD_INPUT", message, "Check --aacr.") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        cause = f"at {where}: {first['msg']}" if where else first["msg"]
        raise _format_error(path, cause) from error
    cases = [_case(entry) for entry in entries]
    if not any(case.bugs for case in cases):
        raise _format_error(path, "it has no comment on a line of new code")
    if left := sum(len(e.comments) for e in entries) - sum(len(case.bugs) for case in cases):
        warnings.append(f"Comments on removed code or on no line are left out: {left:,}.")
    return Suite("aacr-bench", hashlib.sha256(data).hexdigest()[:32], _ABOUT, cases)


def clone_of(request: PullRequest, folder: str) -> Project | None:
    owner, name = request.owner, request.name
    for spelling in (f"{owner}/{name}", f"{owner}__{name}", name):
        path = os.path.realpath(os.path.join(folder, spelling))
        # A plain folder inside some other repository is no clone.
        if os.path.isdir(path) and (clone := locate(path)).git_dir and clone.checkout == path:
            return clone
    return None


def _case(entry: _Entry) -> Case:
    address = _ADDRESS.search(entry.address)
    assert address
    bugs = [
        Bug(
            one_line(comment.category or "other", 40),
            one_line(comment.note, 160),
            Span(comment.path, min(lines), max(lines)),  # Some ranges are written backwards.
        )
        for comment in entry.comments
        if (lines := [line for line in (comment.from_line, comment.to_line) if line])
        if (comment.side or "").strip().lower() != "left"
    ]
    code = PullRequest(address[1], address[2], entry.source_commit, entry.target_commit)
    language = one_line(entry.project_main_language.lower(), 40)
    return Case(f"{address[1]}/{address[2]}#{address[3]}", language, code, bugs)


def _format_error(path: str, cause: str) -> MuscleError:
    return MuscleError(
        "INVALID_DATASET",
        f"{shown_path(path)} is not in AACR-Bench's format: {one_line(cause, 200)}.",
        "Pass a positive_samples.json from github.com/alibaba/aacr-bench.",
    )
