"""Extract file locations and search terms from the description of a bug."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from muscle_client.wire.project import is_within
from muscle_daemon import languages
from muscle_daemon.domain import wording
from muscle_daemon.system.masking import MASK

_LONGEST_LINE = 1000
_PYTHON = re.compile(r'File "(?P<path>[^"]+)", line (?P<line>\d{1,9})(?:, in (?P<name>\w+))?')
_JAVA = re.compile(
    r"\bat (?:[\w.@-]*/)*(?P<package>(?:\w+\.)*)[\w$]+\.(?P<name>[\w$<>-]+)"
    r"\((?P<path>[\w$-]+\.\w+):(?P<line>\d{1,9})\)"
)
# Node puts an absolute path in brackets, so there it may hold spaces.
_NODE = re.compile(r"\bat (?:(?:async|new) )?\S+ \((?P<path>[^()]+?):(?P<line>\d{1,9}):\d+\)")
_PATH = re.compile(
    r"(?<![\w./\\@+~-])(?P<path>(?:node:)?[\w./\\@+~-]*\w)"
    r"(?:(?::|\(|#L|,? line )(?P<line>\d{1,9}))?"
)
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{0,9}$|(?:^|/)(?:\w*[a-z]file|\.\w+)$")
_INSTALLED = re.compile(r".*/(?:site-packages|dist-packages|node_modules)/")
_RUNTIME = re.compile(languages.any_pattern("runtime_paths"))

_QUOTED = re.compile(r"""(?<!\w)(["'`])(\S(?:(?!\1).){1,198}?)\1(?!\w)""")
_ERROR = re.compile(
    r"(?:Error|Exception|Warning|\bpanic|\b[Ee]rror(?:\[\w+\])?|\bfatal|^(?:\w+\.)+[A-Z]\w+)"
    r": +(.{6,})"
)
_VALUE = re.compile(r"""(?<!\w)(["'`]).*?\1|\S*[\d/=]\S*|[:;,()\[\]{}]|\.(?:\s|$)""")
_NAME = re.compile(r"(?<![\w$])[^\W\d][\w$]{2,79}(?![\w$])")
_SNAKE_OR_CAMEL = re.compile(r"\w_|_\w|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}")
# These words occur in any bug report or stack trace, and say nothing about where this bug is.
_STOP_WORDS = frozenset(
    "about after again also always another anything assert because been before being between "  # noqa: SIM905
    "both break breaks broke broken bugs call called calls cannot cause caused causes code come "
    "comes could crash crashes does doesn during each either else error errors even ever every "
    "exception expected explain fail failed failing fails failure false file files find fine from "
    "function gets getting give gives goes going happen happens have help here instead into "
    "investigate issue just keeps know last like line locally longer look looks main make makes "
    "many module more most much never none nothing null only other over panic panicked pass passes "
    "please problem raise raises recent recently regression return returned returns running runs "
    "same seems self should shows since some something sometimes started still stopped such "
    "suddenly test tests than that their them then there these they thing this those though thread "
    "throws traceback true twice under until used uses using very want were what when where "
    "whether which while will with without work worked working works would wrong your".split()
)


class Mention(NamedTuple):
    path: str
    """The path is kept as the text wrote it, so it may belong to another machine."""
    line: int
    name: str | None


class Term(NamedTuple):
    text: str
    kind: Literal["message", "name", "word"]


def mentions(text: str) -> list[Mention]:
    """List the files that a text names, starting with a stack trace's innermost frame.

    Mentions with a line number come before those without.
    """
    python: list[Mention] = []
    others: list[Mention] = []
    for row in _rows(text):
        if match := _PYTHON.search(row):
            python.insert(0, Mention(match["path"], int(match["line"]), match["name"]))
        elif match := _JAVA.search(row):
            path = match["package"].replace(".", "/") + match["path"]
            others.append(Mention(path, int(match["line"]), match["name"]))
        elif match := _NODE.search(row):
            others.append(Mention(match["path"], int(match["line"]), None))
        else:
            files = (m for m in _PATH.finditer(row) if _FILE_NAME.search(m["path"]))
            others += [Mention(m["path"], int(m["line"] or 0), None) for m in files]
    return sorted(dict.fromkeys(python + others), key=lambda mention: not mention.line)


class Locator:
    """Maps a path written in a bug report to the project files that it could mean."""

    def __init__(self, paths: Iterable[str], root: str, target: str) -> None:
        self._root, self._target = root, target
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._by_name[posixpath.basename(path)].append(path)

    def __call__(self, written: str) -> list[str]:
        path = posixpath.normpath(re.sub(r"^\w+:/+", "/", written.replace("\\", "/")))
        known = self._by_name.get(posixpath.basename(path), [])
        if is_within(path, self._root):
            return [name for name in known if name == posixpath.relpath(path, self._root)]
        if installed := _INSTALLED.match("/" + path):
            # The project itself may be installed, but a bare `utils.py` is somebody else's.
            tail = path[installed.end() - 1 :]
            return self._ending_with(tail, known) if "/" in tail else []
        if _RUNTIME.search(path):
            return []
        path = re.sub(r"^(?:\.\./)+", "", path)
        if not path.startswith("/") and (longer := self._ending_with(path, known)):
            return longer
        # On another machine the root differs, so look for a project path that ends the given one.
        return sorted((name for name in known if path.endswith("/" + name)), key=len)[-1:]

    def _ending_with(self, tail: str, known: Sequence[str]) -> list[str]:
        found = [name for name in known if f"/{name}".endswith("/" + tail)]
        near = [name for name in found if self._target and is_within(name, self._target)]
        return near or ([tail] if tail in found else found)


def terms(text: str) -> list[Term]:
    """Return the search terms in a text: error messages, then identifiers, then plain words."""
    found: dict[str, Term] = {}
    rows = list(_rows(text))
    for before, row in zip(["", *rows], rows, strict=False):
        if any(frame.search(row) for frame in (_PYTHON, _JAVA, _NODE)):
            continue
        # Python prints each frame's code, which adds nothing to the frame's location.
        if _PYTHON.search(before) and row.startswith("    "):
            continue
        # Rust prints a panic's message on the line after its location.
        panicked = "panicked at" in before and before.endswith(":")
        for term in _terms_in(row, panicked):
            if term.text not in found or found[term.text].kind == "word":
                found[term.text] = term
    order = ("message", "name", "word")
    return sorted(found.values(), key=lambda term: order.index(term.kind))


def fragments(message: str) -> list[str]:
    """Split an error message into parts to search for, since values may have been filled in."""
    runs = [run.split() for run in _VALUE.sub("\n", message).split("\n")]
    whole = [" ".join(run) for run in runs if len(run) > 1]
    triples = [" ".join(run[at : at + 3]) for run in runs for at in range(len(run) - 2)]
    parts = [*sorted(whole, key=len, reverse=True), *sorted(triples, key=len, reverse=True)]
    return [part for part in dict.fromkeys(parts) if len(part) >= 10 and part != message]


def _rows(text: str) -> Iterator[str]:
    return (row[:_LONGEST_LINE].rstrip() for row in text.replace(MASK, "*").split("\n"))


def _terms_in(row: str, is_message: bool) -> Iterator[Term]:
    error = _ERROR.search(row)
    message = error[1] if error else ""
    if is_message:
        message = row.strip()
    if " " in message:
        yield Term(message[:200], "message")
    for match in _QUOTED.finditer(row):
        quoted = match[2].strip().removesuffix("()")
        if _NAME.fullmatch(quoted):
            if quoted.lower() not in _STOP_WORDS:
                yield Term(quoted, "name")
        elif len(quoted) >= 4:
            yield Term(quoted, "message")
    # The folders of a path are no clue, though what follows `::` in a test's id is one.
    row = _PATH.sub(lambda m: " " if "/" in m["path"] or m["line"] else m[0], row)
    for match in _NAME.finditer(row):
        word, is_code = match[0], row[match.end() : match.end() + 1] == "("
        if word.startswith("__") and word.endswith("__"):
            continue
        if _SNAKE_OR_CAMEL.search(word) or (is_code and word.lower() not in _STOP_WORDS):
            yield Term(word, "name")
        elif len(word) >= 4 and word.lower() not in _STOP_WORDS:
            # A stem also matches the word's other forms, but a short stem matches too much.
            start = wording.stem(word.lower()).removesuffix("y")
            yield Term(start if len(start) >= 4 else word.lower(), "word")
