"""Tell what a change did to the code that its tests are about."""

import re
from functools import cached_property

from muscle_daemon import languages
from muscle_daemon.changes import text
from muscle_daemon.changes.versions import Change, Edit, File
from muscle_daemon.changes.weakening.cases import Case

_SHORTEST_NAME = 3
_LEAST_SHRINKING = 4
_WITHOUT_BRACKETS = re.compile(r"(?m)(?:\.|^\s*(?=\w+[?!]?(?:$| [^=])))([a-z_]\w*)")
_RUBY_FRAMEWORK = re.compile(
    r"(?:not_)?to(?:_not)?|eql?|be(?:_\w+)?|have_\w+|(?:refute|must|wont)\w*|include|match|end"
    r"|raise_error|is_expected|new"
)


class Subjects:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._sources = [
            e for e in change.edits if not e.is_test and e.new.language.kind != "prose"
        ]
        self.has_changed = any(edit.is_code and edit.removed_code for edit in self._sources)
        self._still_there: dict[str, bool] = {}

    def is_gone(self, code: str) -> bool:
        """Tell whether test code names something that the change took out of the project."""
        named = text.words(code)
        if named & self._removed_definitions:
            return True
        return any(
            not self._is_anywhere(word, edit.old.family)
            for edit, lost in self._lost_words.items()
            for word in named & lost
        )

    def has_shrunk(self, code: str) -> bool:
        """Tell whether a file lost a good deal of code, with words that this test code has too."""
        named = text.words(code)
        return any(
            named & lost and len(edit.old.lines) - len(edit.new.lines) >= _LEAST_SHRINKING
            for edit, lost in self._lost_words.items()
        )

    def was_rewritten(self, code: str) -> bool:
        """Tell whether test code has a string that the change took out of the code under test."""
        strings = re.findall(r"""["'`]([^"'`\n]{4,})["'`]""", code)
        return any(
            each in edit.removed_code and each not in edit.new.text
            for edit in self._sources
            for each in strings
        )

    def was_moved(self, code: str) -> bool:
        """Tell whether the change adds this same test code somewhere."""
        return f" {' '.join(text.tokens(code))} " in self._added_tokens

    def named_in(self, code: str) -> set[str]:
        """Return what test code calls, other than its assertions."""
        called = set(re.findall(r"(\w+)\(", text.without_strings(code)))
        return {
            name for name in called if not re.match(r"(?i)assert|expect|to[A-Z]|errorf|fatal", name)
        }

    def called_in(self, case: Case) -> set[str]:
        """Return what a test calls, other than its assertions. Ruby's calls need no brackets."""
        called = self.named_in(case.code)
        if case.file.family != "ruby":
            return called
        bare = _WITHOUT_BRACKETS.findall(text.without_strings(case.code))
        called |= self.named_in("".join(f"{name}(" for name in bare))
        return {name for name in called if not _RUBY_FRAMEWORK.fullmatch(name)}

    @cached_property
    def _added_tokens(self) -> str:
        added = (edit.added_code for edit in self._change.edits if edit.is_code)
        return f" {' '.join(text.tokens(' '.join(added)))} "

    @cached_property
    def _lost_words(self) -> dict[Edit, set[str]]:
        """Map each edit to the words that its file no longer has, apart from its own tests."""
        lost = {}
        for edit in self._sources:
            old, new = (text.words(_without_tests(file)) for file in (edit.old, edit.new))
            if edit.is_deleted:
                old.add(edit.path.rpartition("/")[2].partition(".")[0])
            lost[edit] = {word for word in old - new if len(word) >= _SHORTEST_NAME}
        return lost

    @cached_property
    def _removed_definitions(self) -> set[str]:
        def defined(file: File) -> set[tuple[str, str]]:
            last = _without_tests(file).count("\n") + 1
            own = (d for d in file.facts.definitions if not d.local_to and d.first <= last)
            return {(each.owner, each.name) for each in own if each.name}

        old = {each for edit in self._sources for each in defined(edit.old)}
        new = {each for edit in self._sources for each in defined(edit.new)}
        return {name for _, name in old - new} - {
            "__init__",
            "constructor",
            "initialize",
            "__construct",
        }

    def _is_anywhere(self, word: str, family: str) -> bool:
        if word not in self._still_there:
            files = self._change.after.mentioning(word, family)
            own = (file for file in files if not languages.is_test(file.path))
            is_there = any(text.has_word(_without_tests(file), word) for file in own)
            # A keyword or a built-in name that only tests still use was never a subject.
            others = [f for f in files if f.path not in self._change.by_path]
            self._still_there[word] = is_there or bool(others) or word in _COMMON
        return self._still_there[word]


_COMMON = text.words(
    "and not for None True False nil null true false len str int err error return round sum"
)


def _without_tests(file: File) -> str:
    code, marker = "\n".join(file.code), file.spec.inline_tests
    return code.partition(marker)[0] if marker else code
