"""Know how IPython differs from Python, so that a notebook can be analyzed as one program."""

import re
from collections.abc import Iterator, Sequence

# After a magic that defines names of its own choice, no name can be called undefined.
_ANY_NAMES = "from IPython import *"
_DEFINING = re.compile(r"%(?:run|store|pylab|load|Rpull|aimport)\b|%%(?:cython|pyx)|%%?R\b.*-o ")
_RUNS_PYTHON = re.compile(r"%%(?:time|timeit|capture|prun|debug|memit|px|\w*profile\w*)\b")
_NAMING = re.compile(
    r"%%(?:capture|bigquery)(?: +--?[\w-]+)* +(\w+)\s*$|%%?sql.*?(\w+) *<<|%%.* (?:--out|-o) +(\w+)"
)
_MAGIC = re.compile(
    r"[%!?/,;]|[\w.*\[\]'\"()]+\?\??\s*$|(?:ls|pwd|history)\s*$"
    r"|(?:pip|conda|cd|ls|cat|mkdir|rm|cp|mv|env|run|matplotlib|load_ext) +[\w\"'~$/.-]"
)
_ASSIGNED = re.compile(r"([\w.,()\[\] ]+= *)[%!]")
_TIMED = re.compile(r"%time +(?![%!])")
# A cell shows its last comparison, awaits, and imports or defines again what an earlier one did.
_USUAL = ("B015", "PLE1142", "F404", "F811")
# A default such as `limits=[0, 5]` is a constant, unless something changes it.
_EMPTY_DEFAULT = re.compile(r"= ?(?:\[\]|\{\}|\w+\((?:list|set|int)?\))")
_CHANGE = r"(?:\.(?:app|ext|ins|pop|rem|cle|sort|rev|upd|add|dis|setd)|\[.*\] *[-+*]?=[^=]| *[+|]=)"
_TOKEN = re.compile(r"""\\.|#.*|\"\"\"|\'\'\'|["'()\[\]{}]""")


def as_python(cell: Sequence[str]) -> list[str]:
    """Return as many lines as the cell has. What is already Python stays as it is."""
    first = next((line.strip() for line in cell if line.strip()[:1] not in ("", "#")), "")
    if not first.startswith("%%") or _RUNS_PYTHON.match(first):
        # IPython takes the indentation of a cell's first line off all of them.
        opening = next(filter(str.strip, cell), "")
        indent = opening[: len(opening) - len(opening.lstrip())]
        return list(_lines([line.removeprefix(indent) for line in cell]))
    return [_statement(first), *[""] * (len(cell) - 1)]


def is_usual(rule: str, line: str, text: str) -> bool:
    """Tell whether what ruff reports on a line of a notebook is how notebooks are written."""
    if rule == "B006" and not _EMPTY_DEFAULT.search(line):
        names = "|".join(re.findall(r"(\w+)(?::[^=,]+)? ?=", line))
        return not re.search(rf"\b(?:{names}){_CHANGE}", text)
    return rule in _USUAL


def _lines(cell: Sequence[str]) -> Iterator[str]:
    depth, quote, is_continued, in_magic = 0, "", False, False
    for line in cell:
        code, is_new = line.lstrip(), not (depth or quote or is_continued)
        indent, is_continued = line[: len(line) - len(code)], line.endswith("\\")
        if is_new and (timed := _TIMED.match(code)):
            line, in_magic = indent + code[timed.end() :], False
        elif is_new:
            in_magic = bool(_MAGIC.match(code) or _ASSIGNED.match(code))
        if in_magic:
            yield indent + _statement(code, is_nested=bool(indent)) if is_new else ""
            if depth or code.startswith("%time"):  # Its argument is Python, and may go on.
                depth, quote = _after(line, depth, quote)
            continue
        yield line
        depth, quote = _after(line, depth, quote)


def _statement(magic: str, *, is_nested: bool = False) -> str:
    if assigned := _ASSIGNED.match(magic):
        return f"{assigned[1]}get_ipython()"
    if named := _NAMING.match(magic):
        return f"{named[named.lastindex or 0]} = get_ipython()"
    return _ANY_NAMES if _DEFINING.match(magic) and not is_nested else "pass"


def _after(line: str, depth: int, quote: str) -> tuple[int, str]:
    """Return how many brackets and which quote are open at the end of a line."""
    position = 0
    while found := _TOKEN.search(line, position):
        token, position = found[0], found.end()
        if quote and token[0] == "#":
            position = found.start() + 1
        elif quote:
            if token.startswith(quote):
                position, quote = found.start() + len(quote), ""
        elif token[0] in "\"'":
            quote = token
        else:
            depth = max(0, depth + (token in "([{") - (token in ")]}"))
    return depth, quote if len(quote) == 3 or line.endswith("\\") else ""
