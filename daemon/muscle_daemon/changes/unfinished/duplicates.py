"""Find the new functions that are near copies of a function which the project already has."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from muscle_daemon import languages
from muscle_daemon.changes import text
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.versions import Change, Edit, File
from muscle_daemon.symbols.facts import Definition

_TOKENS = range(25, 1500)
_MOST_FUNCTIONS = 10
_MOST_FILES = 4
_ALIKE = 0.9


def copied(change: Change) -> Iterator[Hit]:
    new = ((edit, each) for edit in change.edits for each in _new_functions(edit))
    for edit, function in itertools.islice(new, _MOST_FUNCTIONS):
        own = _shape(edit.new, function)
        for file in _likeliest_files(change, edit, set(own)):
            if found := next(
                (d for d in _functions(file) if _is_copy(change, file, d, function, own)), None
            ):
                place = f"{file.path}:{found.first}"
                title = f"{text.span(function.name)} is a near copy of {text.span(found.name)}"
                why = f"That is at {place}. A later fix to one would leave the other out."
                yield Hit("duplicate-function", edit.path, function.first, title, why, is_lead=True)
                break


def _functions(file: File) -> list[Definition]:
    return [d for d in file.facts.definitions if d.kind == "function" and d.name and not d.local_to]


def _new_functions(edit: Edit) -> list[Definition]:
    if edit.is_test or not edit.added or not edit.new.syntax:
        return []
    new = (each for each in _functions(edit.new) if each.name not in edit.old.facts.by_name)
    return [each for each in new if len(_shape(edit.new, each)) in _TOKENS]


def _shape(file: File, function: Definition) -> list[str]:
    """List a function's tokens, with its own name and its variables all spelt the same."""
    own = {function.name, *function.variables}
    tokens = text.tokens(file.code_of(function.first, function.last))
    return ["_" if token in own else token for token in tokens]


def _likeliest_files(change: Change, edit: Edit, tokens: set[str]) -> list[File]:
    names = sorted((t for t in tokens if re.fullmatch(r"\w{3,}", t)), key=len)[-8:]
    files = [
        file
        for file in change.before.of_family(edit.new.family)
        if change.is_own(file.path)
        and not languages.is_test(file.path)
        and file.path in change.after.paths
    ]
    scores = Counter({file: sum(name in file.text for name in names) for file in files})
    best = sorted(
        (f for f in files if scores[f] >= 0.8 * len(names)), key=lambda f: (-scores[f], len(f.text))
    )
    return [change.after.file(file.path) for file in best[:_MOST_FILES]]


def _is_copy(
    change: Change, file: File, old: Definition, new: Definition, shape: list[str]
) -> bool:
    # Methods of one name in two types implement one interface, and are alike by design.
    if (old.name == new.name and new.owner) or old is new:
        return False
    if file.path in change.by_path and old.name not in change.by_path[file.path].old.facts.by_name:
        return False
    matcher = SequenceMatcher(None, shape, _shape(file, old), autojunk=False)
    return (
        matcher.real_quick_ratio() >= _ALIKE
        and matcher.quick_ratio() >= _ALIKE
        and matcher.ratio() >= _ALIKE
    )
