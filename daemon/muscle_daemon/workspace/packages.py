"""Find the declarations of the names that code imports from installed JavaScript packages."""

import contextlib
import itertools
import os
import re
from collections.abc import Collection, Iterator, Sequence

from muscle_client.wire.project import is_within
from muscle_daemon import languages
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import plain, shown_path
from muscle_daemon.languages import definitions

_IMPORT = re.compile(
    r"^\s*(?:import|const|let|var)\s([\w\s$,{}*:]{1,2000}?)(?:\bfrom\s|=\s*require\()\s*"
    r"['\"]((?:@\w[\w.-]*/)?\w[\w.-]*)['\"/]",
    re.M,
)
_DECLARATION = re.compile(
    r"(?:(?:export|default|declare|abstract|async) +)*"
    r"(?:function\*?|class|const|let|var|type|interface|enum) +([\w$]+)"
)
_TYPES, _CODE = (".d.ts", ".d.mts", ".d.cts"), (".ts", ".js", ".mjs", ".cjs")
_MOST_FILES = 400
_LARGEST_FILE = 512 * 1024
_LINES_EACH = 12
_WIDTH = 160
ROOM = 12_000


def declarations(
    homes: Sequence[str], sources: Sequence[Source], only: Collection[str]
) -> tuple[str, list[str]]:
    """Return the declarations that the sources import, in at most `ROOM` bytes, and warnings.

    `homes` are the checkouts that may hold a `node_modules`. If `only` names packages, all others
    are left out. Call this in a thread.
    """
    wanted: dict[tuple[str, str | None], set[str]] = {}
    for source in sources:
        if languages.family_of(source.path) != "javascript":
            continue
        with contextlib.suppress(UnreadableError):
            for package, names in _imports(source.read()):
                if not only or package in only:
                    folder = _installed(homes, source.path, package)
                    wanted.setdefault((package, folder), set()).update(names)
    parts, room, shown, cut = [], ROOM, set(), False
    found = {key: _declared(key[0], key[1], names) for key, names in wanted.items() if key[1]}
    # Packages take turns, so that a large one does not use up the room.
    rounds = itertools.zip_longest(*([(p, t) for t in texts] for (p, _), texts in found.items()))
    for package, text in filter(None, itertools.chain.from_iterable(rounds)):
        if (size := len(text.encode()) + 1) > room:
            cut = True
        elif text not in parts:
            parts.append(text)
            shown.add(package)
            room -= size
    warnings = [
        f"Nothing of {name} was shown: it is not installed, or nothing in scope names a part of it."
        for name in sorted(set(only) - shown)
    ]
    if cut:
        warnings.append("Not all imported declarations fit. --source-package chooses among them.")
    if not parts and not only:
        warnings.append("--fetch-sources found no import of an installed JavaScript package.")
    return "\n".join(parts), warnings


def _imports(text: str) -> Iterator[tuple[str, set[str]]]:
    for clause, package in _IMPORT.findall(text):
        names = set(re.findall(r"[\w$]+", clause)) - {"type", "as"}
        # Add the names that are reached through a default or namespace import, as in `z.object`.
        for whole in set(re.findall(r"[\w$]+", clause.partition("{")[0])) & names:
            names.update(re.findall(rf"(?<![\w$]){re.escape(whole)}\.([\w$]+)", text))
        yield package, names


def _installed(homes: Sequence[str], path: str, package: str) -> str | None:
    """Find a package's folder, following no link out of the checkouts or into project code."""
    typed = "@types/" + package.lstrip("@").replace("/", "__")
    for home, name, above in itertools.product(homes, (typed, package), folders_above(path)[::-1]):
        folder = os.path.realpath(os.path.join(home, above, "node_modules", name))
        inside = (folder[len(root) :] for root in homes if is_within(folder, root))
        if os.path.isdir(folder) and any("/node_modules/" in part for part in inside):
            return folder
    return None


def _declared(package: str, folder: str, names: set[str]) -> list[str]:
    found: dict[str, str] = {}
    for path in _files(folder):
        with contextlib.suppress(OSError), open(path, errors="replace", encoding="utf-8") as file:
            lines = file.read(_LARGEST_FILE).split("\n")
            for first, line in enumerate(lines, 1):
                if (named := _DECLARATION.match(line)) and named[1] in names - found.keys():
                    last = min(definitions.end_of(lines, first), first + _LINES_EACH - 1)
                    place = shown_path(f"{package}/{os.path.relpath(path, folder)}")
                    rows = (plain(row, _WIDTH) for row in lines[first - 1 : last])
                    found[named[1]] = "\n".join([f"In {place}:", *rows])
        if names <= found.keys():
            break
    return list(found.values())


def _files(folder: str) -> list[str]:
    """List a package's files: type declarations first, then shallow files before deep ones."""
    paths: list[str] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != "node_modules" and name[0] != ".")
        every = (os.path.join(parent, name) for name in files if name.endswith(_TYPES + _CODE))
        paths += [path for path in every if os.path.isfile(path) and not os.path.islink(path)]
    return sorted(paths, key=lambda p: (not p.endswith(_TYPES), p.count("/"), p))[:_MOST_FILES]
