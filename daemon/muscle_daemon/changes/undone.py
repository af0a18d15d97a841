"""Find the edits that take back what a past fix did.

A fix and an edit are each reduced to the tokens that they add and remove. An edit undoes a fix if
it changes the fix's own lines, and its tokens are the fix's in reverse.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from muscle_daemon import languages
from muscle_daemon.changes import past_fixes, text
from muscle_daemon.changes.past_fixes import PastFix
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.versions import Change, Edit, File, Hunk
from muscle_daemon.domain.text import one_line

_MOST_FILES = 60
_NEAR = 6
_MOST_OTHER_LINES = 40
_SAYS_NOTHING = re.compile(
    rf"^(?:{languages.any_word('imports')}|from)\b|^\W*$|^(?:\w+ )?\"[\w./-]*\"$"
    r"|^[\w.]*(?i:log(?:ger|ging)?|console)\.\w+\(|^(?:print|fmt\.F?[pP]rint|e?println!|debug)"
)
_GUARD = re.compile(r"^(?:if|unless|guard)\b[\s\S]*\b(?:return|raise|throw|continue|break|panic)\b")
_LAYOUT = frozenset('(){}[]:".')


class _Delta(NamedTuple):
    """Holds the lines of code on both sides of an edit, and the tokens in which they differ."""

    hunk: Hunk
    old: list[str]
    new: list[str]
    plus: Counter[str]
    minus: Counter[str]


def undone(change: Change) -> Iterator[Hit]:
    edits = [
        edit
        for edit in change.edits
        if edit.is_code and not (edit.is_test or edit.is_new or edit.is_deleted)
        if edit.removed_code.strip() or edit.added_code.strip()
    ][:_MOST_FILES]
    if not edits or not change.task.base:
        return
    history = past_fixes.of_files(change.task, [edit.old.path for edit in edits])
    told = set()
    for edit in edits:
        deltas = _deltas(edit)
        for fix in history[edit.old.path]:
            if _may_concern(fix.edit, edit) and fix.commit not in told:
                for hit in _undoing(change, edit, deltas, fix):
                    if (edit.path, hit.line) not in told:
                        told |= {fix.commit, (edit.path, hit.line)}
                        yield hit
                    break


def _may_concern(fix: Edit, edit: Edit) -> bool:
    """Tell quickly whether an edit removes a line that a fix wrote, or adds one that it removed."""
    was, became, old, new = (
        Counter(line.strip() for line in file.lines)
        for file in (fix.old, fix.new, edit.old, edit.new)
    )
    return bool((became - was) & (old - new) or (was - became) & (new - old))


def _deltas(edit: Edit) -> list[_Delta]:
    """List a file's edits. Those that are close count alone and together, as with a new `try`."""
    groups = [[hunk] for hunk in edit.hunks]
    for start, first in enumerate(edit.hunks):
        group = [first]
        for hunk in edit.hunks[start + 1 : start + 3]:
            if hunk.old.start - group[-1].old.stop > _NEAR:
                break
            groups.append(group := [*group, hunk])
    found = []
    for group in groups:
        old = _significant(edit.old, [line for hunk in group for line in hunk.old])
        new = _significant(edit.new, [line for hunk in group for line in hunk.new])
        then, now = _counted(old), _counted(new)
        whole = Hunk(*(range(a.start, b.stop) for a, b in zip(group[0], group[-1], strict=True)))
        if then != now:
            found.append(_Delta(whole, old, new, now - then, then - now))
    return found


def _significant(file: File, numbers: Sequence[int]) -> list[str]:
    return [line for n in numbers if not _SAYS_NOTHING.search(line := file.code[n - 1])]


def _counted(lines: Sequence[str]) -> Counter[str]:
    return Counter(token for token in text.tokens("\n".join(lines)) if token not in _LAYOUT)


def _undoing(change: Change, edit: Edit, deltas: Sequence[_Delta], fix: PastFix) -> Iterator[Hit]:
    for then in _deltas(fix.edit):
        if not _changes_behaviour(then):
            continue
        for now in deltas:
            if not (_reverses(then, now) or _drops_a_guard(then, now)):
                continue
            if not _is_same_place(fix.edit, then, edit, now) or _lives_on(change, edit, now):
                continue
            first, last = now.hunk.old.start, now.hunk.old.stop - 1
            what = f"It {'replaced' if then.old else 'added'} " + text.span(
                " ".join(then.old or then.new), 160
            )
            if then.old:
                what = (
                    what + f" with {text.span(' '.join(then.new), 160)}"
                    if then.new
                    else f"It removed {text.span(' '.join(then.old), 160)}"
                )
            others = (
                sum(len(hunk.old) + len(hunk.new) for hunk in edit.hunks)
                - len(now.hunk.old)
                - len(now.hunk.new)
            )
            is_exact = now.new == then.old and now.old == then.new
            yield Hit(
                "fix-undone",
                edit.path,
                now.hunk.new.start,
                f'This undoes the fix "{one_line(fix.subject, 120)}"',
                f"That is commit {fix.commit[:10]}. {what}, and this change takes that back.",
                removed=(first, last) if now.hunk.old else None,
                is_lead=others > _MOST_OTHER_LINES and not is_exact,
            )


def _changes_behaviour(fix: _Delta) -> bool:
    """Rule out the parts of a fix that only reword a message."""
    old, new = (text.tokens(text.without_strings("\n".join(side))) for side in (fix.old, fix.new))
    return old != new or not re.search(r"""["'`][^"'`]*\w \w+ \w""", " ".join(fix.new))


def _reverses(fix: _Delta, edit: _Delta) -> bool:
    if not set(fix.new) <= set(edit.old) or (not fix.new and edit.new != fix.old):
        return False
    if fix.plus - edit.minus or fix.minus - edit.plus:
        # The old behaviour may come back in other words, if only the fix's own part goes.
        return bool(fix.plus) and edit.minus == fix.plus and not edit.plus and edit.old == fix.new
    return (edit.plus - fix.minus).total() <= 1 and (edit.minus - fix.plus).total() <= 1


def _drops_a_guard(fix: _Delta, edit: _Delta) -> bool:
    """Tell whether an edit only deletes a condition that is one part of what a fix added."""
    if edit.plus or edit.minus - fix.plus or not set(edit.old) <= set(fix.new):
        return False
    is_guard = (
        not edit.new and _GUARD.match(" ".join(edit.old)) and not set(edit.old[:1]) & set(fix.old)
    )
    return bool(
        is_guard or (edit.new and {"and", "or", "&&", "||", "?.", "await"} & edit.minus.keys())
    )


def _is_same_place(fix: Edit, then: _Delta, edit: Edit, now: _Delta) -> bool:
    """Tell whether an edit is where the fix was made, and that code still exists."""
    sides = (fix.new, then.hunk.new), (edit.old, now.hunk.old), (edit.new, now.hunk.new)
    functions = [
        file.function_at(lines.start - (not lines)) or file.function_at(lines.start)
        for file, lines in sides
    ]
    names = [function.name if function else "" for function in functions]
    if names[1] != names[2] or (
        functions[1] and functions[1].first in now.hunk.old and not now.new
    ):
        return False
    around = [
        set(
            _significant(
                file,
                [
                    *range(max(1, lines.start - 3), lines.start),
                    *range(lines.stop, min(lines.stop + 3, len(file.code) + 1)),
                ],
            )
        )
        for file, lines in sides[:2]
    ]
    return bool(names[0] and names[0] == names[1]) or bool(around[0] & around[1])


def _lives_on(change: Change, edit: Edit, now: _Delta) -> bool:
    """Tell whether what an edit removes is moved, reworded, or gone with all that it served."""
    lost = {token for token in now.minus if re.fullmatch(r"[^\W\d]\w+", token)} - _KEYWORDS
    function = edit.new.function_at(now.hunk.new.start)
    for other in (each for each in change.edits if each.is_code and not each.is_test):
        for hunk in other.hunks:
            if other is edit and now.hunk.old.start <= hunk.old.start <= now.hunk.old.stop:
                continue
            added, removed = (
                _significant(f, n) for f, n in ((other.new, hunk.new), (other.old, hunk.old))
            )
            gained = _counted(added) - _counted(removed)
            if now.old and set(now.old) <= set(added):
                return True
            is_near = (
                other is edit and function and function.first <= hunk.new.start <= function.last
            )
            shared = len(lost & gained.keys())
            if lost and (2 * shared > len(lost) or (is_near and (shared or "(" in "".join(added)))):
                return True
            if not now.old and set(now.new) <= set(removed):
                return True
    removed_names = {
        name
        for each in change.edits
        for name in each.old.facts.by_name.keys() - each.new.facts.by_name.keys()
    }
    return bool(now.old and not now.new and lost & removed_names)


_KEYWORDS = text.words(
    "if else elif return raise throw new not and or is in None null nil undefined true false True False "
    "self this const let var err try except catch finally for while continue break"
)
