"""Read-only tools over a checkout. Each result is masked and bounded, and marks its cuts."""

import functools
import itertools
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any

from pydantic import Field

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain import globs
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.tool import LookupTool, RefusedError, clipped
from muscle_daemon.workspace import searching
from muscle_daemon.workspace.past import Past, diff_text
from muscle_daemon.workspace.tree import Tree, checked_path, numbered, shown

_RESULT_BYTES = 12_000
_MOST_LINES = 200
_MOST_MATCHES = 50
_MOST_NAMES = 150
_MOST_COMMITS = 20
_MESSAGE_LINES = 30

_Text = Annotated[str, Field(max_length=500)]


class _Range(Record):
    path: _Text
    start: int = Field(default=1, ge=0)
    end: int = Field(default=0, ge=0)


class _Search(Record):
    pattern: _Text = Field(min_length=1)
    path: _Text = ""
    regex: bool = False
    ignore_case: bool = False


class _List(Record):
    path: _Text = ""
    glob: str = Field(default="", max_length=100)


class _Log(Record):
    path: _Text = ""
    text: _Text = ""


class _Show(Record):
    commit: _Text
    path: _Text = ""


def tools(tree: Tree, past: Past | None) -> list[LookupTool]:
    """Without `past`, there are none that read history."""
    search = (
        "lines that hold the text, or match it as a Perl regex, in the project or under a path. "
        "Binary and oversized files are not searched, and a regex skips lines that hold a secret."
    )
    found = [
        _tool("read", f"up to {_MOST_LINES} numbered lines of a file.", _Range, _read, tree),
        _tool("search", search, _Search, _search, tree),
        _tool("list", "the files under a path, or those that fit a glob.", _List, _list, tree),
    ]
    if past is None:
        return found
    log = "the latest commits, of a path if given. With `text`, those that added or removed it."
    return [
        *found,
        _tool("log", log, _Log, _log, past),
        _tool(
            "blame", "lines with the commits that last changed them.", _Range, _blame, tree, past
        ),
        _tool("show", "a commit's message and diff, or one path's part.", _Show, _show, past),
    ]


def overview(paths: Sequence[str], folder: str, most: int) -> str:
    """The files, or if they are too many, the folders at the greatest depth that fits."""
    if len(paths) <= most:
        return "\n".join(paths)
    rows: list[str] = []
    for depth in itertools.count(folder.count("/") + bool(folder) + 1):
        counts = Counter("/".join(path.split("/")[:depth]) for path in paths)
        if rows and len(counts) > most:
            break
        files = set(paths)
        rows = [name if name in files else f"{name}/ ({n:,} files)" for name, n in counts.items()]
    return "\n".join(rows[:most] + [f"[cut: {len(rows) - most:,} more]"] * (len(rows) > most))


def _tool(
    name: str, text: str, kind: type[Record], look: Callable[..., Awaitable[str]], *bound: object
) -> LookupTool:
    async def run(arguments: Any) -> str:
        try:
            return clipped(await look(*bound, arguments), _RESULT_BYTES, "ask for less")
        except MuscleError as error:
            raise RefusedError(error.message) from None

    return LookupTool(name, text, kind, run)


async def _read(tree: Tree, call: _Range) -> str:
    path, first, lines, rest = await _part(tree, call)
    return "\n".join([f"FILE {path}", *numbered(lines, first), rest])


async def _part(tree: Tree, call: _Range) -> tuple[str, int, list[str], str]:
    lines = await tree.lines(path := checked_path(call.path))
    first = max(call.start, 1)
    if first > len(lines):
        raise RefusedError(f"{path} has {len(lines):,} lines.")
    if 0 < call.end < first:
        raise RefusedError("`end` comes before `start`.")
    asked = min(call.end or len(lines), len(lines))
    last = min(asked, first + _MOST_LINES - 1)
    rest = f"[cut: go on from line {last + 1}; " if last < asked else "["
    return path, first, lines[first - 1 : last], f"{rest}the file has {len(lines):,} lines]"


async def _search(tree: Tree, call: _Search) -> str:
    query = searching.Query(call.pattern, call.regex, call.ignore_case)
    paths = await searching.candidates(tree, query, _existing(tree, call.path))
    found = await searching.matches(tree, query, paths, _MOST_MATCHES + 1)
    rows = [f"{m.path}:{m.line}|{shown(m.text)}" for m in found[:_MOST_MATCHES]]
    rows += ["[cut: there are more; narrow the pattern or the path]"] * (len(found) > len(rows))
    return "\n".join(rows) or "No match."


async def _list(tree: Tree, call: _List) -> str:
    paths = tree.under(folder := _existing(tree, call.path))
    if call.glob:
        paths = list(filter(functools.partial(globs.matches, call.glob), paths))
    return overview(paths, folder, _MOST_NAMES) or "No file."


def _existing(tree: Tree, name: str) -> str:
    if (path := checked_path(name)) and not tree.under(path):
        raise RefusedError(f"{path} does not exist, is a link, or git ignores it.")
    return path


async def _log(past: Past, call: _Log) -> str:
    path, most = checked_path(call.path), _MOST_COMMITS + 1
    found = await (past.pickaxe(call.text, path, most) if call.text else past.log([path], most))
    rows = [str(commit) for commit in found[:_MOST_COMMITS]] or ["No commit."]
    if len(found) == most:
        rows.append("[cut: there are older ones]")
    elif past.boundary:
        rows.append("[cut: this clone is shallow]")
    return "\n".join(rows)


async def _blame(tree: Tree, past: Past, call: _Range) -> str:
    path, first, lines, rest = await _part(tree, call)
    blamed = await past.blame(path, first, first + len(lines) - 1)
    rows = [f"FILE {path}"]
    for commit, run in itertools.groupby(
        enumerate(numbered(lines, first), first), lambda row: blamed.get(row[0])
    ):
        older = " [or an older one: the clone ends here]"
        label = f"COMMIT {commit}{older * (commit.commit in past.boundary)}" if commit else None
        rows += [label or "NOT COMMITTED", *(row for _, row in run)]
    return "\n".join([*rows, rest])


async def _show(past: Past, call: _Show) -> str:
    path, commit = checked_path(call.path), await past.find(call.commit)
    body = (await past.message(commit.commit))[1:]
    rows = [f"COMMIT {commit}", *(f"  {shown(line)}" for line in body[:_MESSAGE_LINES] if line)]
    rows += ["[cut: the message goes on]"] * (len(body) > _MESSAGE_LINES)
    diffs = await past.diff(commit.commit, path)
    if len(diffs) > 1:  # The diff may be cut, and the names are what to ask for then.
        rows += ["CHANGED", overview([diff.file for diff in diffs], path, 40)]
    return "\n".join([*rows, diff_text(diffs) or "No file changed."])
