"""Search the files that a model may see.

git finds candidates in the real files. A match then counts only if it does not depend on masked
text, because otherwise a series of searches could spell out a secret.
"""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.workspace import notebooks
from muscle_daemon.workspace.tree import Tree

_GREP = ("grep", "-z", "-I", "--no-color", "--no-column", "--no-line-number", "--no-textconv")
_FILES_AT_ONCE = 16


class Query(NamedTuple):
    pattern: str
    regex: bool = False
    ignore_case: bool = False


class Match(NamedTuple):
    path: str
    line: int
    text: str


async def candidates(tree: Tree, query: Query, folder: str) -> list[str]:
    """List the files that may hold a match. Show a model only what `matches` finds in them."""
    if "\n" in query.pattern:
        raise RefusedError("A pattern matches within one line, so it cannot hold a line break.")
    if tree.git.program is None:
        raise RefusedError("Searching needs git, which is not on the PATH.")
    # `--untracked` alone leaves out tracked files that an ignore rule also matches.
    forced = await tree.ask_git("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    found = await _grep(tree, query, ("-l", "--untracked"), [folder or "."])
    if forced:
        found += await _grep(tree, query, ("-l", "--no-untracked"), [folder or "."])
    return sorted(tree.paths.keys() & os.fsdecode(found).split("\0"))


async def matches(tree: Tree, query: Query, paths: Sequence[str], most: int) -> list[Match]:
    """Return the first `most` lines of these files that match the query, masked."""
    found: list[Match] = []
    for start in range(0, len(paths), _FILES_AT_ONCE):
        files = await _readable(tree, paths[start : start + _FILES_AT_ONCE])
        found += await _by_regex(tree, query, files) if query.regex else _by_text(query, files)
        if len(found) >= most:
            break
    return found[:most]


async def files_with(tree: Tree, words: Sequence[str]) -> dict[str, list[str]]:
    """Map each word to the files that hold it whole. This is for muscle's own words only."""
    if not words:
        return {}
    if tree.git.program is None:
        raise RefusedError("Searching needs git, which is not on the PATH.")
    # git is far quicker with one pattern than with many.
    pattern = rf"\b({'|'.join(map(re.escape, sorted(words)))})\b"
    output = await _grep(tree, Query(pattern, regex=True), ("-o", "--untracked"), ["."])
    found: dict[str, list[str]] = {}
    for row in dict.fromkeys(output.split(b"\n")):
        path, _, word = os.fsdecode(row).partition("\0")
        if path in tree.paths:
            found.setdefault(word, []).append(path)
    return found


async def _readable(tree: Tree, paths: Sequence[str]) -> dict[str, list[str]]:
    files = {}
    for path in paths:
        try:
            files[path] = await tree.lines(path)
        except RefusedError:
            continue  # Naming the file would reveal that it contains the pattern.
    return files


def _by_text(query: Query, files: dict[str, list[str]]) -> list[Match]:
    fold = str.lower if query.ignore_case else str
    wanted = fold(query.pattern)
    return [
        Match(path, number, line)
        for path, lines in files.items()
        for number, line in enumerate(lines, 1)
        if wanted in fold(line)
    ]


async def _by_regex(tree: Tree, query: Query, files: dict[str, list[str]]) -> list[Match]:
    # git counts a notebook's lines in its JSON, which a model never sees.
    if not (files := {p: lines for p, lines in files.items() if not notebooks.is_notebook(p)}):
        return []
    options = ("-n", "--untracked", "--no-exclude-standard")
    found = []
    for row in (await _grep(tree, query, options, list(files))).split(b"\n"):
        path, digits, *_ = *os.fsdecode(row).split("\0", 2), ""
        number = int(digits) if digits.isdigit() else 0
        if 0 < number <= len(files.get(path, ())) and number not in await tree.masked_lines(path):
            found.append(Match(path, number, files[path][number - 1]))
    return found


async def _grep(tree: Tree, query: Query, options: Sequence[str], paths: Sequence[str]) -> bytes:
    where = [tree.revision or "--cached"] if tree.revision is not None else []
    if where:
        options = [option for option in options if not option.startswith("--")]

    async def run(syntax: str) -> bytes:
        case = ["-i"] if query.ignore_case else []
        flags = (*_GREP, "--no-recurse-submodules", *options, syntax, *case)
        output = await tree.ask_git(*flags, "-e", query.pattern, *where, "--", *paths, accept=1)
        # git puts the commit before each path.
        return output.replace(f"{tree.revision}:".encode(), b"") if tree.revision else output

    try:
        return await run("-P" if query.regex else "-F")
    except RefusedError as error:
        if "USE_LIBPCRE" not in str(error):  # A git built without Perl regexes prints this.
            raise
    return await run("-E")
