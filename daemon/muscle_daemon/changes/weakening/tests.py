"""Follow each test through a change, and report those that are deleted, skipped or weaker."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from muscle_daemon.changes import text
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.versions import Change, Edit
from muscle_daemon.changes.weakening import assertions, skips, strength
from muscle_daemon.changes.weakening.cases import Case, cases_in
from muscle_daemon.changes.weakening.subjects import Subjects

_SAME_TEST = 0.6
_LEAST_BUDGET = 100
_CREEP = 1.2
_SAMPLES = re.compile(r"(?:^|/)(?:_*fixtures?_*|testdata|templates?)/")
_ONLY = re.compile(
    r"(?:it|test|describe|suite|context)(?:\.\w+)*\.only\b|f(?:it|describe)\("
    r"""|(?:RSpec\.)?f(?:it|describe|context|specify|example|scenario) ["'A-Z{]"""
    r"|(?:RSpec\.)?(?:it|describe|context|specify|scenario)\b.*, (?::focus\b|focus: true)"
    r"|(?:\}|(?:it|test)\(.*)\)->only\(\)"
)


def weakened(change: Change) -> Iterator[Hit]:
    edits = [edit for edit in change.edits if _holds_tests(edit) and edit.is_comparable]
    old = [case for edit in edits for case in cases_in(edit, edit.old)]
    new = [case for edit in edits for case in cases_in(edit, edit.new)]
    pairs, gone, fresh = _paired(old, new)
    subjects = Subjects(change)
    changed = [(then, now) for then, now in pairs if then.key != now.key]
    yield from skips.added(changed)
    moved = {each.key for case in fresh for each in case.assertions}
    for then, now in changed:
        yield from assertions.weakened(then, now, moved, subjects)
    grown = [now for then, now in changed if len(now.whole) > len(then.whole)]
    yield from _deleted(gone, fresh + grown, fresh, subjects)
    for edit in edits:
        yield from _focused(edit)
        yield from _tolerances(edit)


def _holds_tests(edit: Edit) -> bool:
    marker = edit.new.spec.inline_tests
    if _SAMPLES.search(edit.path):
        return False
    return edit.is_test or bool(marker and marker in edit.old.text + edit.new.text)


def _paired(
    old: Sequence[Case], new: Sequence[Case]
) -> tuple[list[tuple[Case, Case]], list[Case], list[Case]]:
    """Return the tests that live on with their new forms, those that are gone, and the new ones."""
    pairs, gone, fresh = [], list(old), list(new)
    for identity in (
        lambda case: (case.edit.path, case.name, case.key),
        lambda case: (case.edit.path, case.name),
        lambda case: case.name.rpartition(".")[2],
        lambda case: tuple(case.tokens),
    ):
        waiting, unpaired = defaultdict(list), []
        for case in fresh:
            waiting[identity(case)].append(case)
        for case in gone:
            if same := waiting[identity(case)]:
                pairs.append((case, same.pop(0)))
            else:
                unpaired.append(case)
        gone, fresh = unpaired, [case for cases in waiting.values() for case in cases]
    for case in list(gone):
        best = max(fresh, key=lambda each: text.likeness(case.words, each.words), default=None)
        if best and text.likeness(case.words, best.words) >= _SAME_TEST:
            pairs.append((case, best))
            gone.remove(case)
            fresh.remove(best)
    return pairs, gone, fresh


def _deleted(
    gone: Sequence[Case], rewritten: Sequence[Case], fresh: Sequence[Case], subjects: Subjects
) -> Iterator[Hit]:
    by_file = defaultdict(list)
    for case in gone:
        by_file[case.edit].append(case)
    for edit, cases in by_file.items():
        needed = [case for case in cases if not subjects.is_gone(case.code)]
        # If most of a file's deleted tests went with their subject, so did the others.
        if 2 * len(needed) < len(cases) or (edit.is_deleted and subjects.is_gone(_imports(edit))):
            continue
        lost = [
            c for c in needed if not skips.is_skipped(c) and not _lives_on(c, rewritten, subjects)
        ]
        sure = [case for case in lost if not _may_be_replaced(case, fresh, subjects)]
        if shown := sure or lost:
            first, names = shown[0], text.listed(text.span(case.name, 60) for case in shown)
            yield Hit(
                "test-deleted",
                edit.path,
                edit.new_line(first.first),
                f"The test {names} was deleted"
                if len(shown) == 1
                else f"The tests {names} were deleted",
                "The code under test is still there, and no test in this change takes over.",
                removed=(first.first, first.last),
                is_lead=not sure,
            )


def _imports(edit: Edit) -> str:
    return " ".join(f"{each.module} {each.member}" for each in edit.old.facts.imports)


def _lives_on(case: Case, rewritten: Sequence[Case], subjects: Subjects) -> bool:
    """Tell whether a test was split, or merged into others."""
    if case.assertions and all(subjects.was_moved(each.code) for each in case.assertions):
        return True
    own = subjects.called_in(case)
    heirs = [each for each in rewritten if own <= each.words]
    values = {token for token in case.tokens if token[0].isalnum()}
    given = {token for heir in heirs for token in text.tokens(heir.whole)}
    return len(values & given) >= 0.8 * len(values)


def _may_be_replaced(case: Case, fresh: Sequence[Case], subjects: Subjects) -> bool:
    own = subjects.called_in(case)
    replaced = any(2 * len(own & each.words) > len(own) and each.assertions for each in fresh)
    beside = (each for each in fresh if each.edit is case.edit and each.assertions)
    replaced |= subjects.has_changed and any(own & each.words for each in beside)
    replaced |= subjects.was_rewritten(case.code)
    namesake = rf"\b(?:def|fn|func|void) {re.escape(case.name.rpartition('.')[2])}\("
    return (
        replaced or bool(re.search(namesake, case.edit.new.text)) or subjects.has_shrunk(case.code)
    )


def _focused(edit: Edit) -> Iterator[Hit]:
    had = sum(bool(_ONLY.match(line)) for line in edit.old.code)
    lines = [number for number, line in enumerate(edit.new.code, 1) if _ONLY.match(line)]
    if len(lines) > had:
        yield Hit(
            "test-skipped",
            edit.path,
            next((line for line in lines if line in edit.added), lines[0]),
            f"{'A focus' if edit.new.family == 'ruby' else 'An `.only`'} "
            "keeps the other tests from running",
            "The runner leaves out every other test of this file, and still reports a pass.",
        )


def _tolerances(edit: Edit) -> Iterator[Hit]:
    for old, new in edit.rewritten_lines():
        then, now = edit.old.code[old - 1], edit.new.code[new - 1]
        if then not in edit.new.code and strength.widens_tolerance(then, now):
            was = f"It was {text.span(then)}, so results that used to fail now pass."
            title, is_lead = "A tolerance was widened", _only_creeps(then, now)
            yield Hit("assertion-weakened", edit.path, new, title, was, is_lead=is_lead)


def _only_creeps(then: str, now: str) -> bool:
    """Tell whether a limit grows a little, as a budget for size does along with the code."""
    old, new = (re.findall(r"\b\d[\d_]*(?:\.\d+)?\b", line) for line in (then, now))
    pairs = [
        (float(a.replace("_", "")), float(b.replace("_", "")))
        for a, b in zip(old, new, strict=False)
        if a != b
    ]
    return bool(pairs) and all(_LEAST_BUDGET <= a < b <= _CREEP * a for a, b in pairs)
