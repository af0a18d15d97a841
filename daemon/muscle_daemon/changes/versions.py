"""Give the checks both versions of each changed file, and of the project around it."""

import contextlib
import functools
import importlib
import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, cast

from ast_grep_py import SgNode, SgRoot

from muscle_client.wire.decoding import decode
from muscle_daemon import languages
from muscle_daemon.changes import text
from muscle_daemon.changes.task import FileTexts, Task
from muscle_daemon.domain.differences import differences
from muscle_daemon.languages.modules import ProjectFiles
from muscle_daemon.languages.parsable import parsable_as
from muscle_daemon.languages.syntax_trees import ChangeSyntax, first_line, last_line, of_kind
from muscle_daemon.symbols import parsing
from muscle_daemon.symbols.facts import Definition, Facts

_GIT_SECONDS = 60
_MOST_UNREAD_LINES = 30

_DECLARATIONS = {
    "typescript": "type_annotation type_arguments interface_declaration type_alias_declaration "
    "import_statement",
    "javascript": "import_statement",
    "python": "type import_from_statement",
}
_INPUTS = re.compile(r"(?:^|/)(?:testdata|__fixtures__|__snapshots__)/")
_SAMPLES = re.compile(r"/_*(?:samples?|inputs?|expected|baselines?|golden)/")


class CheckError(Exception):
    """A check could not run, for the reason that the message gives."""


class File:
    """Holds one version of a file. A file that does not exist has no text."""

    def __init__(self, path: str, content: str) -> None:
        self.path, self.text = path, content
        self.language, self.spec = languages.language_of(path), languages.spec_of(path)
        self.family = languages.family_of(path)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def code(self) -> list[str]:
        """List the lines without their comments and indentation."""
        is_code = self.language.kind == "code"
        bare = text.without_comments(self.path, self.text) if is_code else self.text
        return [line.strip() for line in bare.split("\n")]

    @cached_property
    def bare(self) -> list[str]:
        """List the lines of `code` without the contents of their strings."""
        return text.without_strings("\n".join(self.code)).split("\n")

    @cached_property
    def untyped(self) -> list[str]:
        """List the lines without comments, imports, and types that are erased at run time."""
        kinds, kept = _DECLARATIONS.get(self.language.name), list(self.text)
        for node in of_kind(self.root, kinds) if kinds else ():
            # Python's libraries read the annotations of fields.
            if node.ancestors()[0].kind() != "assignment":
                first, end = node.range().start.index, node.range().end.index
                kept[first:end] = [each if each == "\n" else " " for each in kept[first:end]]
        return text.without_comments(self.path, "".join(kept)).split("\n")

    @cached_property
    def line_counts(self) -> Counter[str]:
        return Counter(map(str.strip, self.lines))

    @cached_property
    def comments(self) -> dict[int, str]:
        return text.comments_in(self.path, self.text)

    @cached_property
    def root(self) -> SgNode:
        """Parse a file whose language has `syntax`."""
        grammar = parsing.grammar_for(self.language)
        assert grammar
        return SgRoot(parsable_as(self.language, grammar, self.text), grammar).root()

    @cached_property
    def syntax_errors(self) -> list[range]:
        """List the lines that the grammar cannot read. It lacks a few rare forms of valid code."""
        return [range(first_line(e), last_line(e) + 1) for e in of_kind(self.root, "ERROR")]

    @property
    def parses(self) -> bool:
        """Say whether all of the file can be read, except perhaps for a few lines."""
        return all(len(lines) <= _MOST_UNREAD_LINES for lines in self.syntax_errors)

    @cached_property
    def facts(self) -> Facts:
        return parsing.parse(self.language, self.text) if self.text else Facts()

    @cached_property
    def functions(self) -> dict[int, list[SgNode]]:
        """Map each line to the functions that start on it."""
        found: dict[int, list[SgNode]] = {}
        for node in of_kind(self.root, self.spec.symbols.functions) if self.spec.symbols else ():
            found.setdefault(first_line(node), []).append(node)
        return found

    @property
    def syntax(self) -> ChangeSyntax | None:
        return _syntax_in(self.spec.module) if self.spec.has_changes else None

    def function_at(self, line: int) -> Definition | None:
        around = self.facts.around(line)
        return next((each for each in around if each.kind == "function" and each.name), None)

    def code_of(self, first: int, last: int) -> str:
        return "\n".join(self.code[first - 1 : last])


class Hunk(NamedTuple):
    """Holds the numbers of the lines that one edit removed, and of those that it added."""

    old: range
    new: range


class Edit:
    def __init__(self, texts: FileTexts) -> None:
        self.path = texts.path
        self.old = File(texts.old_path, texts.before or "")
        self.new = File(texts.path, texts.after or "")
        self.is_new, self.is_deleted = texts.before is None, texts.after is None
        self.is_test = languages.is_test(texts.path)
        self.is_code = self.new.language.kind == "code"

    @cached_property
    def hunks(self) -> list[Hunk]:
        """List the edits. A line that was only indented differently has not changed."""
        old, new = ([line.strip() for line in file.lines] for file in (self.old, self.new))
        spans = differences(old, new)
        return [Hunk(range(a + 1, b + 1), range(c + 1, d + 1)) for a, b, c, d in spans]

    @cached_property
    def line_changes(self) -> tuple[set[str], set[str]]:
        """Return the lines that the file has fewer of, and more of. This needs no diff."""
        old, new = self.old.line_counts, self.new.line_counts
        differing = {line for line, _ in old.items() ^ new.items()}
        lost = {line for line in differing if old[line] > new[line]}
        return lost, differing - lost

    @cached_property
    def added(self) -> set[int]:
        return {line for hunk in self.hunks for line in hunk.new}

    @cached_property
    def added_code(self) -> str:
        return "\n".join(self.new.code[line - 1] for hunk in self.hunks for line in hunk.new)

    @cached_property
    def removed_code(self) -> str:
        return "\n".join(self.old.code[line - 1] for hunk in self.hunks for line in hunk.old)

    @property
    def is_comparable(self) -> bool:
        """Say whether the language's tests and handlers are known, and the edit left it parsing."""
        if not (self.new.syntax and self.old.syntax):
            return False
        errors = self.new.syntax_errors
        is_broken = len(errors) > len(self.old.syntax_errors)
        return not is_broken and self.new.parses == self.old.parses

    def new_line(self, old_line: int) -> int:
        """Return where an old line is now, or else where it was removed."""
        shift = 0
        for hunk in self.hunks:
            if old_line in hunk.old:
                return hunk.new.start + min(old_line - hunk.old.start, max(0, len(hunk.new) - 1))
            if hunk.old.stop <= old_line:
                shift = hunk.new.stop - hunk.old.stop
        return old_line + shift

    def rewritten_lines(self) -> Iterator[tuple[int, int]]:
        """Pair each added line with the removed line that it most resembles, if any does."""
        for hunk in (hunk for hunk in self.hunks if 0 < len(hunk.old) * len(hunk.new) <= 10_000):
            removed = {line: text.tokens(self.old.code[line - 1]) for line in hunk.old}
            for line in hunk.new:
                own = text.tokens(self.new.code[line - 1])
                score, best = max((text.likeness(own, each), -n) for n, each in removed.items())
                if score >= (0.3 if len(hunk.old) == len(hunk.new) == 1 else 0.5):
                    yield -best, line


class Version:
    """Reads the whole project as it is on one side of the change."""

    def __init__(self, reader: "_Reader", paths: Iterable[str], changed: Iterable[File]) -> None:
        self._reader = reader
        self._files = {file.path: file for file in changed}
        self._families: dict[str, list[File]] = {}
        self.paths = dict.fromkeys([*paths, *self._files])

    @cached_property
    def project(self) -> ProjectFiles:
        return ProjectFiles(self.paths, lambda path: self.file(path).text)

    def file(self, path: str) -> File:
        return self.files([path])[0] if path in self.paths else File(path, "")

    def files(self, paths: Sequence[str]) -> list[File]:
        unchanged = self._reader.read([path for path in paths if path not in self._files])
        return [self._files.get(path) or unchanged[path] for path in paths]

    def of_family(self, family: str) -> list[File]:
        if family not in self._families:
            self._families[family] = self.files(self._by_family.get(family, []))
        return self._families[family]

    def mentioning(self, word: str, family: str) -> list[File]:
        return [file for file in self.of_family(family) if text.has_word(file.text, word)]

    def mentions(self, word: str, family: str) -> bool:
        return any(text.has_word(file.text, word) for file in self.of_family(family))

    @cached_property
    def _by_family(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.paths:
            found.setdefault(languages.family_of(path), []).append(path)
        return found


class Change:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.edits = [Edit(texts) for texts in task.files]
        self.by_path = {edit.path: edit for edit in self.edits}
        reader = _Reader(task)
        changed = {path for edit in self.edits for path in (edit.path, edit.old.path)}
        same = [path for path in task.paths if path not in changed]
        self.before = Version(reader, same, (e.old for e in self.edits if not e.is_new))
        self.after = Version(reader, same, (e.new for e in self.edits if not e.is_deleted))

    def of_family(self, family: str) -> list[Edit]:
        return [edit for edit in self.edits if family in (edit.new.family, edit.old.family)]

    def is_own(self, path: str) -> bool:
        """Tell whether a file is the project's code, and neither vendored nor a test's input."""
        is_an_input = _INPUTS.search(path) or (_SAMPLES.search(path) and languages.is_test(path))
        return path not in self.task.foreign and not is_an_input

    def has_unlisted(self, folder: str, part: str) -> bool:
        """Tell whether a folder has a file with `part` in its name that git does not list."""
        with contextlib.suppress(OSError):
            names = (
                name for name in os.listdir(os.path.join(self.task.root, folder)) if part in name
            )
            paths = [os.path.join(folder, name) for name in names]
            unlisted = [path for path in paths if path not in self.after.paths]
            return bool(unlisted) and self.is_ignored(*unlisted)
        return False

    def is_ignored(self, *paths: str) -> bool:
        asked = os.fsencode("\0".join(paths))
        return bool(git(self.task, "check-ignore", "-z", "--stdin", stdin=asked, accept=128))


def git(task: Task, *arguments: str, stdin: bytes = b"", accept: int = 0) -> bytes:
    """Run git, and fail on an exit status above `accept`."""
    env = {**task.env, "GIT_NO_LAZY_FETCH": "1"}
    if arguments[0] == "check-ignore":
        env["GIT_LITERAL_PATHSPECS"] = "0"
    try:
        done = subprocess.run(
            [*task.git, *arguments],
            cwd=task.root,
            env=env,
            input=stdin,
            capture_output=True,
            timeout=_GIT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CheckError(f"git {arguments[0]} took more than {_GIT_SECONDS} seconds") from None
    if not 0 <= done.returncode <= accept:
        raise CheckError(f"git failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def read_objects(task: Task, names: Sequence[str]) -> list[str]:
    """Return the text of each git object, or nothing if it is missing or binary."""
    asked = os.fsencode("".join(f"{name}\n" for name in names))
    data = git(task, "cat-file", "--batch", stdin=asked, accept=128) if names else b""
    texts, position = [], 0
    while (end := data.find(b"\n", position)) >= 0:
        last, position, content = data[position:end].rpartition(b" ")[2], end + 1, b""
        if last.isdigit():
            content, position = data[position : position + int(last)], position + int(last) + 1
        texts.append(decode(content) or "")
    return texts + [""] * (len(names) - len(texts))


class _Reader:
    """Reads the files that the change left alone, once for both versions."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._known: dict[str, File] = {}

    def read(self, paths: Sequence[str]) -> dict[str, File]:
        task, new = self._task, [path for path in paths if path not in self._known]
        if task.revision is None:
            texts = [self._from_disk(os.path.join(task.root, path)) for path in new]
        else:
            texts = read_objects(task, [f"{task.revision or ':0'}:{path}" for path in new])
        self._known.update(zip(new, map(File, new, texts), strict=True))
        return self._known

    def _from_disk(self, path: str) -> str:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with contextlib.suppress(OSError), open(os.open(path, flags), "rb") as file:
            return decode(file.read() or b"") or ""
        return ""


@functools.cache
def _syntax_in(module: str) -> ChangeSyntax:
    return cast(ChangeSyntax, importlib.import_module(f"{module}.changes").SYNTAX)
