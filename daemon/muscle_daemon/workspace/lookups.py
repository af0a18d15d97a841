"""Give a model read-only tools over a checkout. Results are masked, and any cut is marked."""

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
    """Return the tools that a model may call. The tools that read git history need `past`."""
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
    blame = "lines with the commits that last changed them."
    return [
        *found,
        _tool("log", log, _Log, _log, past),
        _tool("blame", blame, _Range, _blame, tree, past),
        _tool("show", "a commit's message and diff, or one path's part.", _Show, _show, past),
    ]


def overview(paths: Sequence[str], folder: str, most: int) -> str:
    """List the paths in at most `most` rows. With too many, list the deepest folders that fit."""
    if len(paths) <= most:
        return "\n".join(paths)
    rows: list[str] = []
    for depth in itertools.count(folder.count("/") + bool(folder) + 1):
        counts = Counter("/".join(path.split("/")[:depth]) for path in paths)
        if rows and len(counts) > most:
            break
        files = set(paths)
        rows = [name if name in files else f"{name}/ ({n:,} files)" for name, n in counts.items()]
    if len(rows) > most:
        rows[most:] = [f"[cut: {len(rows) - most:,} more]"]
    return "\n".join(rows)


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
    path, first, lines, rest = await _requested_lines(tree, call)
    return "\n".join([f"FILE {path}", *numbered(lines, first), rest])


async def _requested_lines(tree: Tree, call: _Range) -> tuple[str, int, list[str], str]:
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
    if len(found) > _MOST_MATCHES:
        rows.append("[cut: there are more; narrow the pattern or the path]")
    return "\n".join(rows) or "No match."


async def _list(tree: Tree, call: _List) -> str:
    paths = tree.under(folder := _existing(tree, call.path))
    if call.glob:
        paths = [path for path in paths if globs.matches(call.glob, path)]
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
    path, first, lines, rest = await _requested_lines(tree, call)
    blamed = await past.blame(path, first, first + len(lines) - 1)
    rows = [f"FILE {path}"]
    by_number = enumerate(numbered(lines, first), first)
    for commit, run in itertools.groupby(by_number, lambda row: blamed.get(row[0])):
        label = f"COMMIT {commit}" if commit else "NOT COMMITTED"
        if commit and commit.commit in past.boundary:
            label += " [or an older one: the clone ends here]"
        rows += [label, *(row for _, row in run)]
    return "\n".join([*rows, rest])


async def _show(past: Past, call: _Show) -> str:
    path, commit = checked_path(call.path), await past.find(call.commit)
    body = (await past.message(commit.commit))[1:]
    rows = [f"COMMIT {commit}", *(f"  {shown(line)}" for line in body[:_MESSAGE_LINES] if line)]
    if len(body) > _MESSAGE_LINES:
        rows.append("[cut: the message goes on]")
    diffs = await past.diff(commit.commit, path)
    if len(diffs) > 1:  # If the diff is cut, the model can ask for these files by name.
        rows += ["CHANGED", overview([diff.file for diff in diffs], path, 40)]
    return "\n".join([*rows, diff_text(diffs) or "No file changed."])
