"""Build a compact outline of the code that a bundle calls, and of the code that calls it."""

import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Literal, NamedTuple

import anyio

from muscle_daemon import languages
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import plain
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.languages import definitions, is_test, language_of
from muscle_daemon.stages import names
from muscle_daemon.stages.names import ImportingFile, Names
from muscle_daemon.stages.pieces import Piece
from muscle_daemon.stages.prompt import View
from muscle_daemon.workspace import searching, skipping
from muscle_daemon.workspace.searching import Match
from muscle_daemon.workspace.tree import Tree

_MOST_NAMES = 200
_MOST_FILES = 30
_MOST_TRIED = 12
_CALLERS_EACH = 3
_SHOWN_WHOLE = 10
_MOST_EXITS = 5
_WIDTH = 160
_LEAST_USEFUL_BYTES = 100
_EXIT = re.compile(r"\s*(?:.*[:{)] +)?(?:return|raise|throw|yield|panic)\b")
_DOC = ('"""', "'''", "* ", *languages.words("comments"))
# Each is valid both as a Perl regex and as an extended one.
_DEFINITION = (
    rf"\b({languages.any_word('definitions')}) +"
    r"(\([^()]*\) *)?(NAMES)\b|^([a-z]+ +)*(exports\.)?(NAMES) *[:=]|\b(NAMES)\(.*\{ *.?$"
)


class Neighbour(NamedTuple):
    kind: Literal["callee", "caller"]
    name: str
    path: str
    first: int
    last: int
    """`first` and `last` span the whole definition or call, however little of it `text` shows."""
    text: str
    cause: tuple[str, int] | None = None
    """For a caller of changed code, this holds the file and line of that change."""


class _Subject(NamedTuple):
    user: ImportingFile
    names: Names
    family: str | None


async def around(
    pieces: Sequence[Piece], views: Mapping[Source, View], tree: Tree, room: int
) -> list[Neighbour]:
    """Pick the most relevant callees and callers that fit `room` bytes, taking each in turn."""
    if not room:
        return []
    search, chosen = _Search(pieces, tree), dict[str, Neighbour]()
    defaults = await search.find_defaults()
    subjects = await anyio.to_thread.run_sync(_subjects, pieces, views, defaults)
    used, defined = (_ranked(subjects, side) for side in ("used", "defined"))
    if not used and not defined:
        return []
    await search.look_up(used, defined)
    async with (
        contextlib.aclosing(search.callees(used)) as callees,
        contextlib.aclosing(search.callers(defined)) as callers,
    ):
        streams = [callees, callers]
        while streams and room >= _LEAST_USEFUL_BYTES:
            if found := await anext(stream := streams.pop(0), None):
                streams.append(stream)
                if found.text not in chosen and (size := len(found.text.encode()) + 1) <= room:
                    chosen[found.text] = found
                    room -= size
    return list(chosen.values())


def _subjects(
    pieces: Sequence[Piece], views: Mapping[Source, View], defaults: Mapping[str, str]
) -> list[_Subject]:
    subjects = []
    for piece in pieces:
        path, kind = piece.source.path, piece.source.language.kind
        if kind in ("code", "prose"):
            view = views[piece.source]
            user = ImportingFile.of(path, view.lines, defaults)
            found = names.in_piece(piece, user, view.lines, view.old_lines)
            family = languages.family_of(path) if kind == "code" else None
            subjects.append(_Subject(user, found, family))
    return subjects


def _ranked(subjects: Sequence[_Subject], side: str) -> list[tuple[str, _Subject]]:
    rows = [
        (weight if is_test(subject.user.path) else 2 * weight, name, subject)
        for subject in subjects
        for name, weight in getattr(subject.names, side).items()
        if names.is_searchable(name) and not (side == "used" and name in subject.names.defined)
    ]
    rows.sort(key=lambda row: (-row[0] - (4 if row[1] in row[2].user.imported else 0), row[1]))
    kept = set(itertools.islice(dict.fromkeys(name for _, name, _ in rows), _MOST_NAMES))
    return [(name, subject) for _, name, subject in rows if name in kept]


class _Search:
    def __init__(self, pieces: Sequence[Piece], tree: Tree) -> None:
        self._pieces = pieces
        self._tree = tree
        self._definitions: defaultdict[str, list[Match]] = defaultdict(list)
        self._uses: defaultdict[str, list[Match]] = defaultdict(list)
        self._files: dict[str, list[str]] = {}
        self._users: dict[str, ImportingFile] = {}
        self._defaults: dict[str, str] = {}

    async def find_defaults(self) -> dict[str, str]:
        """Find the name of each file's default export, which importers may rename freely."""
        if any(languages.family_of(piece.source.path) == "javascript" for piece in self._pieces):
            for match in await self._grep(names.DEFAULT_EXPORT):
                found = re.match(names.DEFAULT_EXPORT, match.text)
                if found and found[3] not in ("function", "class", "async"):
                    self._defaults[match.path] = found[3]
        return self._defaults

    async def look_up(
        self, used: Sequence[tuple[str, _Subject]], defined: Sequence[tuple[str, _Subject]]
    ) -> None:
        own_names = {name for name, _ in defined}
        wanted = own_names | {name for name, _ in used}
        for match in await self._grep(_DEFINITION.replace("NAMES", "|".join(sorted(wanted)))):
            if (name := definitions.defined_in(match.text)) in wanted:
                self._definitions[name].append(match)
        if not own_names:
            return
        any_name = "|".join(sorted(own_names))
        forms = [rf"\b({any_name})\(|<({any_name})\b"]
        if constants := sorted(name for name in own_names if name.isupper()):
            forms.append(rf"\b({'|'.join(constants)})\b")
        forms.append(rf"\b({any_name}) as \w")
        exported = {
            re.escape(names.module_of(path)).replace("_", "[_-]")
            for path in {piece.source.path for piece in self._pieces}
            if self._defaults.get(path) in own_names
        }
        if exported:
            forms.append(rf"^import \w+.* from .*/({'|'.join(sorted(exported))})\b")
        for found in await self._grep("|".join(forms)):
            renames = own_names.intersection(re.findall(r"(\w+) as \w", found.text))
            if (default := names.DEFAULT_IMPORT.match(found.text)) and await self._lines(found):
                renames |= own_names & {self._user(found.path).renamed.get(default[1], "")}
            for match in await self._spelled_out(found) if renames else [found]:
                for name in (renames or own_names).intersection(names.used_in(match.text)):
                    if not self._is_shown(match):
                        self._uses[name].append(match)

    async def callees(
        self, used: Sequence[tuple[str, _Subject]]
    ) -> AsyncGenerator[Neighbour, None]:
        for name, (user, found, family) in used:
            homes = [
                match
                for match in self._definitions[name]
                if family in (None, languages.family_of(match.path))
                and (is_test(user.path) or not is_test(match.path))
            ]
            rivals = len({match.path for match in homes}) - 1
            ties = [
                names.match_confidence(user, found.lines[name], name, m.path, rivals) for m in homes
            ]
            best = [match for match, tie in zip(homes, ties, strict=True) if 0 < tie == max(ties)]
            for match in _likeliest(best, f".{name}" in found.lines[name]):
                lines = [] if self._is_shown(match) else await self._lines(match)
                if len(lines) >= match.line:
                    last = definitions.end_of(lines, match.line)
                    text = _excerpt(match.path, lines, _gist(lines, match.line, last))
                    yield Neighbour("callee", name, match.path, match.line, last, text)

    async def callers(
        self, defined: Sequence[tuple[str, _Subject]]
    ) -> AsyncGenerator[Neighbour, None]:
        """Yield callers of the defined names, every name's first before any name's second."""
        later: list[tuple[int, Neighbour]] = []
        for name, subject in defined:
            found = await self._callers_of(name, subject)
            later += enumerate(found[1:])
            for first in found[:1]:
                yield first
        for _, neighbour in sorted(later, key=lambda row: row[0]):
            yield neighbour

    async def _callers_of(self, name: str, subject: _Subject) -> list[Neighbour]:
        home, found = subject.user.path, list[Neighbour]()
        rivals = {match.path for match in self._definitions[name]} - {home}
        uses = [
            match
            for match in self._uses[name]
            if languages.family_of(match.path) == subject.family
            and match.path not in rivals
            and not names.is_mention(match.text)
            and definitions.defined_in(match.text) != name
        ]
        # Other files come first, each once: they are what the model cannot guess at.
        firsts = {match.path: match for match in reversed(uses)}
        uses.sort(key=lambda m: (is_test(m.path), firsts[m.path] is not m, m.path == home))
        for match in uses[:_MOST_TRIED]:
            if len(found) < _CALLERS_EACH and len(lines := await self._lines(match)) >= match.line:
                user, at = self._user(match.path), subject.names.changed_at.get(name)
                if names.match_confidence(
                    user, user.spelled_out(match.text), name, home, len(rivals)
                ):
                    cause = (home, at) if at else None
                    last = min(len(lines), match.line + 2)
                    text = _excerpt(match.path, lines, range(match.line, last + 1))
                    caller = Neighbour("caller", name, match.path, match.line, last, text, cause)
                    found.append(caller)
        return found

    async def _spelled_out(self, match: Match) -> list[Match]:
        lines, user = await self._lines(match), self._user(match.path)
        texts = (user.spelled_out(line[:500]) for line in lines)
        return [Match(match.path, number, text) for number, text in enumerate(texts, 1)]

    def _user(self, path: str) -> ImportingFile:
        if path not in self._users:
            self._users[path] = ImportingFile.of(path, self._files.get(path, []), self._defaults)
        return self._users[path]

    async def _grep(self, pattern: str) -> list[Match]:
        matches = await searching.located(self._tree, pattern)
        in_code = (match for match in matches if language_of(match.path).kind == "code")
        return [match for match in in_code if not skipping.by_name(match.path, "", None)]

    async def _lines(self, match: Match) -> list[str]:
        """Return the masked lines of a match's file, or no lines once too many files are open."""
        if match.path not in self._files and len(self._files) < _MOST_FILES:
            self._files[match.path] = []
            with contextlib.suppress(RefusedError):
                self._files[match.path] = await self._tree.lines(match.path)
        return self._files.get(match.path, [])

    def _is_shown(self, match: Match) -> bool:
        in_file = (piece for piece in self._pieces if piece.source.path == match.path)
        return any(piece.first <= match.line <= piece.last for piece in in_file)


def _likeliest(homes: list[Match], on_an_object: bool) -> list[Match]:
    """Choose among definitions in one file. The last wins, as earlier ones are mostly overloads."""
    methods = [match for match in homes if match.text[:1].isspace()]
    fitting = methods if on_an_object else [match for match in homes if match not in methods]
    is_clear = len({match.path for match in homes}) == 1 and not (on_an_object and methods[2:])
    return (fitting or homes)[-1:] if is_clear else []


def _gist(lines: Sequence[str], first: int, last: int) -> list[int]:
    """Choose lines to show: a short definition whole, or else its signature, summary and exits."""
    above = [first - 1] if first > 1 and lines[first - 2].lstrip().startswith(("//", "@")) else []
    body = range(first, last + 1)
    if len(body) <= _SHOWN_WHOLE:
        return [*above, *body]
    if re.search(r"\b(class|struct|interface|enum|trait) ", lines[first - 1]):
        start = next((n for n in body if re.search(r"\b(__init__|constructor)\(", lines[n - 1])), 0)
        return [*above, first, *_signature(lines, start or first + 1, last)]
    head = _signature(lines, first, last)
    rest = range(head[-1] + 1, last + 1)
    purpose = [n for n in rest[:1] if lines[n - 1].lstrip().startswith(_DOC)]
    exits = [n for n in rest if _EXIT.match(lines[n - 1][:_WIDTH])]
    return [*above, *head, *purpose, *exits[: _MOST_EXITS - 1], *exits[-1:]]


def _signature(lines: Sequence[str], first: int, last: int) -> list[int]:
    head = range(first, min(last, first + 7) + 1)
    end = next((n for n in head if lines[n - 1].rstrip().endswith((":", "{"))), head[-1])
    return list(range(first, end + 1))


def _excerpt(path: str, lines: Sequence[str], numbers: Sequence[int]) -> str:
    shown = (n for n in sorted(set(numbers)) if lines[n - 1].strip())
    return "\n".join([f"In {path}:", *(f"{n}|{plain(lines[n - 1], _WIDTH)}" for n in shown)])
