"""Read and write the TOML files in which a team shares rules, notes and dismissals.

A new file is named after its content. So two clones never write different texts under one name,
and git can always merge what they add.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import anyio
from pydantic import ValidationError

from muscle_client.wire.errors import MuscleError, write_error
from muscle_client.wire.project import STATE_NAME, TEAM_NAME
from muscle_daemon.domain.encoding import TooDeepError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, one_line, shown_path
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import user_files
from muscle_daemon.system.masking import mask
from muscle_daemon.workspace import ignore_file, record_files
from muscle_daemon.workspace.record_files import Folder, FolderCache

RULES, NOTES, DISMISSALS = (
    f"{STATE_NAME}/{TEAM_NAME}/{name}" for name in ("rules", "notes", "dismissals")
)

R = TypeVar("R", bound=Record)

_WORDS_IN_A_NAME = 5
_IGNORED = (
    f"git ignores the files under {STATE_NAME}/, so they will not reach your team. Take "
    f"{STATE_NAME} out of your own ignore files: it has one that keeps local state out of git."
)


@dataclass
class Records(Generic[R]):
    version: str
    by_name: dict[str, R] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    memo: dict[object, Any] = field(default_factory=dict)
    """This holds what was worked out from these records, and goes when any of them changes."""

    @property
    def warnings(self) -> list[str]:
        problems = sorted(self.problems.items())
        return record_files.first_of([f"{shown_path(n)} was not used: {p}." for n, p in problems])


@dataclass
class _Parsed:
    latest: dict[str, tuple[Folder, Records[Any]]] = field(default_factory=dict)


async def texts(request: Request, folder: str, *, again: bool = True) -> Folder:
    cache = request.services.state(FolderCache)
    return await record_files.load(
        request.project, request.git, cache, folder, (".toml",), again=again
    )


async def load(request: Request, folder: str, kind: type[R], *, again: bool = True) -> Records[R]:
    """Return the records in one of the checkout's folders. Do not modify them."""
    if not (found := await texts(request, folder, again=again)).version:
        return Records("")
    latest = request.services.state(_Parsed).latest
    earlier, known = latest.get(folder, (record_files.EMPTY, Records("")))

    def parse_all() -> Records[R]:
        records = Records[R](found.version, problems=dict(found.problems))
        for name, text in found.texts.items():
            try:
                if shown_path(name) != name:  # The database keeps the name, as text.
                    raise record_files.MalformedError("its name is not UTF-8: rename it")
                is_same = name in known.by_name and earlier.texts[name] == text
                records.by_name[name] = known.by_name[name] if is_same else parse(text, kind)
            except record_files.MalformedError as error:
                records.problems[name] = str(error)
        return records

    if known.version != found.version:
        latest[folder] = found, (known := await anyio.to_thread.run_sync(parse_all))
    return known


def parse(text: str, kind: type[R]) -> R:
    from muscle_daemon.system import toml_text  # Most daemons never read one of these files.

    try:
        return kind.model_validate(toml_text.loads_untrusted(text))
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}"
    except TooDeepError as error:
        problem = str(error)
    except ValueError as error:
        is_conflict = re.search(r"(?m)^<{7} ", text)
        problem = "it has a merge conflict" if is_conflict else f"it is not TOML ({error})"
    raise record_files.MalformedError(one_line(mask(problem), 200))


def dump(record: Record) -> str:
    import tomli_w  # Few commands write these files.

    return tomli_w.dumps(record.model_dump(exclude_defaults=True), multiline_strings=True)


def name_for(folder: str, title: str, text: str) -> str:
    words = [word[:16] for word in re.findall(r"[a-z0-9]+", title.lower())[:_WORDS_IN_A_NAME]]
    return f"{folder}/{'-'.join([*words, digest(text)[:10]])}.toml"


async def show_to_git(request: Request, name: str) -> list[str]:
    """Let git see the team's files, and return a warning if it still ignores this one."""
    ignore_file.let_git_see_the_team(os.path.join(request.project.checkout, STATE_NAME))
    git = request.git.using(GIT_LITERAL_PATHSPECS="0")
    is_ignored = request.project.git_dir and await git.line("check-ignore", "--", name)
    return [_IGNORED] if is_ignored else []


def write(checkout: str, files: Mapping[str, str | None]) -> None:
    """Write files under the checkout's `.muscle/`, and delete those whose text is None."""
    for name, text in files.items():
        path = os.path.join(checkout, name)
        if os.path.realpath(path) != path:
            message = f"{shown_path(name)} is behind a link."
            raise MuscleError("WRITE_FAILED", message, "Make it a plain folder.")
        try:
            user_files.write(path, None if text is None else text.encode(errors="replace"))
        except OSError as error:
            raise write_error(error, path) from error
