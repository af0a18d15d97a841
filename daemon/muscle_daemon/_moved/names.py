"""Released functions that guess at names from text alone. The daemon uses `symbols` instead."""

import functools
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from muscle_daemon import languages
from muscle_daemon.languages import definitions, language_of
from muscle_daemon.stages.pieces import Piece, deletions

_USE = re.compile(
    r"(?<![\w$])(?:([A-Za-z_]\w{2,})(?=\(|<\w+>\()|([A-Z][A-Z\d]*_[A-Z\d_]+)\b)", re.A
)
_TAG = re.compile(r"<([A-Z]\w{2,})[\s/>]", re.A)
_IN_PROSE = re.compile(r"`(?:[\w.]*\.)?([A-Za-z_]\w{2,})(?:\([^`]*)?`", re.A)
_COMMENT = ("* ", *languages.words("comments"))
_IMPORT = re.compile(
    r"^[ \t]*(?:from \S+ import (?:\([^)]*\)|.*)"
    r"|(?:import|export|use) +(?:type +)?[\w:]*[({][^)}]*[)}].*"
    rf"|(?:{languages.any_word('imports')})\b.*"
    r"|.{0,200}\brequire\(.*)",
    re.M,
)
DEFAULT_IMPORT = re.compile(r"""\bimport (\w+)(?:, *\{[^}]*\})? from ['"]([.@~#][^'"]*)['"]""")
# Valid both as a Perl regex and as an extended one.
DEFAULT_EXPORT = (
    r"^export default (async |abstract )?(function\*? *|class )?(\w+)\s*([(<{;]|ext|impl|$)"
)
_CHANGED_WEIGHT = 20


class Names(NamedTuple):
    used: Counter[str]
    defined: Counter[str]
    """Both counters weigh names by importance. In a diff, only touched definitions are counted."""
    lines: dict[str, str]
    """Maps each used name to a line that uses it."""
    changed_at: dict[str, int]
    """In a diff, this maps each touched definition's name to its first changed line."""


class ImportingFile(NamedTuple):
    """Holds a file's path and imports, which show whose definitions the file may be using."""

    path: str
    imported: frozenset[str]
    renamed: dict[str, str]
    """Maps each import alias to the real name, such as `y` to `x` for `x as y`."""

    @classmethod
    def of(
        cls, path: str, lines: Sequence[str], defaults: Mapping[str, str] | None = None
    ) -> "ImportingFile":
        """Read a file's imports. `defaults` maps other files to their default export's name."""
        # A document names what it means in code spans.
        form = _IN_PROSE if language_of(path).kind == "prose" else _IMPORT
        imports = " ".join(form.findall("\n".join(lines)))
        renamed = {alias: name for name, alias in re.findall(r"(\w+) as (\w+)", imports)}
        if defaults:
            for alias, module in DEFAULT_IMPORT.findall(imports):
                if name := _default_of(path, module, defaults):
                    imports += f" {name}"
                    if name != alias:
                        renamed[alias] = name
        return cls(path, frozenset(re.findall(r"\w+", imports.replace("-", "_"))), renamed)

    def spelled_out(self, line: str) -> str:
        """Replace the import aliases in a line with the real names that they stand for."""
        if not self.renamed:
            return line
        return re.sub(r"(?<![\w.])\w+", lambda word: self.renamed.get(word[0], word[0]), line)


def _default_of(path: str, module: str, defaults: Mapping[str, str]) -> str | None:
    """Name the default export of a module that `path` imports, as `./cart` or as `@/cart`."""
    relative = module.startswith(".")
    wanted = os.path.join(os.path.dirname(path), module) if relative else module.partition("/")[2]
    wanted = _as_imported(os.path.normpath(wanted))
    found = [
        name
        for home, name in defaults.items()
        if _as_imported(home) == wanted
        or (not relative and _as_imported(home).endswith(f"/{wanted}"))
    ]
    return found[0] if len(found) == 1 else None


def _as_imported(path: str) -> str:
    return re.sub(r"\.[cm]?[jt]sx?$", "", path).removesuffix("/index")


def in_piece(
    piece: Piece, user: ImportingFile, lines: Sequence[str], old_lines: Sequence[str]
) -> Names:
    source, names = piece.source, Names(Counter(), Counter(), {}, {})
    prose = source.language.kind == "prose"
    touches = functools.partial(source.touches, beside_deletions=True)
    for number in range(piece.first, piece.last + 1):
        line = user.spelled_out(lines[number - 1][:500])
        if not prose and line.lstrip().startswith(_COMMENT):
            continue
        own = None if prose else definitions.defined_in(line)
        changed = source.before and touches(number, number)
        for name in _IN_PROSE.findall(line) if prose else used_in(line):
            if name != own:
                names.used[name] += _CHANGED_WEIGHT if changed else 1
                names.lines.setdefault(name, line)
        if own and (not source.before or touches(number, definitions.end_of(lines, number))):
            names.defined[own] += _CHANGED_WEIGHT if changed else 1
            if source.before:
                touched = (n for n in range(number, piece.last + 1) if touches(n, n))
                names.changed_at[own] = next(touched, number)
    for at, start, count in deletions(source, piece.first, piece.last):
        gone = map(definitions.defined_in, old_lines[start - 1 : start - 1 + count])
        for name in filter(None, gone):
            names.defined[name] += _CHANGED_WEIGHT
            names.changed_at.setdefault(name, max(1, min(at, piece.last)))
    return names


def is_searchable(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z_]\w{2,80}", name, re.A) is not None and not name.endswith("__")


def is_distinctive(name: str) -> bool:
    """Tell whether a name is distinctive, so that it is unlikely to be a library's method too."""
    return re.search(r"[a-z\d][A-Z]|\w_\w|^[A-Z_]", name) is not None


def is_mention(line: str) -> bool:
    """Tell whether a line is a comment or an import, which mentions names without using them."""
    return line.lstrip().startswith(_COMMENT) or _IMPORT.match(line) is not None


def module_of(path: str) -> str:
    folder, stem = os.path.basename(os.path.dirname(path)), os.path.basename(path).partition(".")[0]
    spec = languages.spec_of(path)
    by_folder = spec.folder_is_module or stem in spec.index_files.split()
    return (folder if by_folder else stem).replace("-", "_")


def match_confidence(user: ImportingFile, line: str, name: str, home: str, rivals: int) -> int:
    """Score the confidence, 0 for none, that `name` in this line is the one defined in `home`.

    `rivals` is the number of other files that define the same name.
    """
    module = module_of(home)
    owners = re.findall(rf"([\w$]*)(?:\.|::|->){name}\b", line)
    if module in owners and user.path != home:
        return 4
    if owners and not is_distinctive(name) and not {"self", "this"} & set(owners):
        return 0
    if user.path == home:
        return 5
    if module in user.imported:
        if name in user.imported:
            return 3
        return 2 if owners or is_distinctive(name) else 0
    # Where a folder is one namespace, its files use each other without an import.
    beside = os.path.dirname(user.path) == os.path.dirname(home)
    if beside and languages.spec_of(home).folder_is_namespace:
        return 2
    # A name that is qualified by another imported module belongs to that module.
    if owners and set(owners) <= user.imported and not set(owners) & set(home.split("/")):
        return 0
    return int(not rivals and (name in user.imported or is_distinctive(name)))


def used_in(line: str) -> list[str]:
    return [call or constant for call, constant in _USE.findall(line)] + _TAG.findall(line)
