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
from muscle_daemon.symbols.facts import Definition

_MOST_FILES = 60
_NEAR = 6
_MOST_OF_IT = 0.7
_MOST_OTHER_TOKENS = 8
# Beyond so many other changed lines, a reversal is only a lead.
_MOST_NEARBY = 8
_MOST_BESIDE_A_PART = 40
_MOST_BESIDE_A_WHOLE_FIX = 300
_SAYS_NOTHING = re.compile(
    rf"^(?:{languages.any_word('imports')}|from)\b|^\W*$|^(?:\w+ )?\"[\w./-]*\"$"
    r"|^[\w.]*(?i:log(?:ger|ging)?|console)\.\w+\("
    r"|^(?:print|fmt\.F?[pP]rint|e?println!|debug)|^assert |^(?:try|finally)\W*$"
    r"|^(?:var|let) \w+[^=(]*$"
)
_BINDS = re.compile(
    r"(?m)^[\w ,*:.()\[\]{}|]*?(?:=(?!=)|,$)|\bfor [\w ,()]+ (?:in|of)\b|\bas \w+"
    r"|\b(?:def|func|function|fn|class) .*"
)
_GUARD = re.compile(r"^(?:if|unless|guard)\b[\s\S]*\b(?:return|raise|throw|continue|break|panic)\b")
_KEYWORDS = text.words(
    "if else elif return raise throw new not and or is in None null nil undefined true false True "
    "False self this const let var err try except catch finally for while continue break"
)
_CONDITIONS = frozenset(["&&", "and", "||", "or", "?.", "??"])
_COMPARISONS = text.words("is not") | {"<", "<=", ">", ">=", "==", "===", "!=", "!==", "!"}
_FILLER = text.words("const let var else return self this") | {"=", ":="}
_LAYOUT = frozenset([*'(){}[]:".', "pub", "export", "public", "private", "protected", "final"])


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
        fixes = [fix for fix in history[edit.old.path] if _may_concern(fix.edit, edit)]
        deltas = _deltas(edit) if fixes else []
        for fix in fixes:
            if fix.commit not in told and (
                pairs := list(_reversals(change, edit, deltas, fix.edit))
            ):
                hit = _hit(change, edit, fix, pairs)
                if (edit.path, hit.line) not in told:
                    told |= {fix.commit, (edit.path, hit.line)}
                    yield hit


def _may_concern(fix: Edit, edit: Edit) -> bool:
    """Tell quickly whether an edit removes a line that a fix wrote, or adds one that it removed."""
    (was, became), (lost, gained) = fix.line_changes, edit.line_changes
    return any(text.words(line) for line in (became & lost) | (was & gained))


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
        if _tokens(old) != _tokens(new):
            found.append(_Delta(whole, old, new, now - then, then - now))
    return found


def _significant(file: File, numbers: Sequence[int]) -> list[str]:
    return [line for n in numbers if not _SAYS_NOTHING.search(line := file.code[n - 1])]


def _only_declares(edit: Edit, hunk: Hunk) -> bool:
    """Tell whether an edit changes nothing but imports, or types that do not run."""
    old, new = (
        text.tokens("\n".join(file.untyped[line - 1] for line in lines))
        for file, lines in ((edit.old, hunk.old), (edit.new, hunk.new))
    )
    return old == new


def _tokens(lines: Sequence[str]) -> list[str]:
    return [token for token in text.tokens("\n".join(lines)) if token not in _LAYOUT]


def _counted(lines: Sequence[str]) -> Counter[str]:
    return Counter(_tokens(lines))


def _reversals(
    change: Change, edit: Edit, deltas: Sequence[_Delta], fix: Edit
) -> Iterator[tuple[_Delta, _Delta]]:
    """Pair each part of a fix with the edit that takes it back."""
    for then in filter(_changes_behaviour, _deltas(fix)):
        for now in filter(_changes_behaviour, deltas):
            is_reversal = _is_exact(then, now) or _drops_a_guard(then, now)
            # Without a syntax tree, nothing tells what took the place of a fix's code.
            if edit.new.syntax and not is_reversal:
                is_reversal = _reverses(then, now) or _rewords(then, now)
            if (
                is_reversal
                and (
                    _is_exact(then, now) or not (_renames(edit, now) or _was_moved(fix, then, now))
                )
                and _is_same_place(fix, then, edit, now)
                and not _lives_on(change, edit, now)
                and not _only_declares(edit, now.hunk)
            ):
                yield then, now


def _hit(change: Change, edit: Edit, fix: PastFix, pairs: Sequence[tuple[_Delta, _Delta]]) -> Hit:
    then, now = max(pairs, key=lambda pair: (pair[1].plus + pair[1].minus).total())
    was, became = (text.span(" ".join(lines), 160) for lines in (then.old, then.new))
    what = (
        f"replaced {was} with {became}"
        if then.old and then.new
        else f"added {became}"
        if then.new
        else f"removed {was}"
    )
    return Hit(
        "fix-undone",
        edit.path,
        now.hunk.new.start,
        f"This undoes the fix {text.span(fix.subject, 140)}",
        f"Commit {fix.commit[:10]} {what}, and this change takes that back.",
        removed=(now.hunk.old.start, now.hunk.old.stop - 1) if now.hunk.old else None,
        is_lead=_may_be_a_redesign(change, edit, fix.edit, pairs),
        undoes=(fix.commit, fix.subject),
    )


def _may_be_a_redesign(
    change: Change, edit: Edit, fix: Edit, pairs: Sequence[tuple[_Delta, _Delta]]
) -> bool:
    """Tell whether so much else changes that the bug may be ruled out in another way."""

    def other_lines(each: Edit, taken: Sequence[Hunk], within: range | None = None) -> int:
        hunks = [
            hunk
            for hunk in each.hunks
            if not any(t.old.start <= hunk.old.start <= t.old.stop for t in taken)
            if within is None or hunk.new.start in within
        ]
        return sum(
            len(_significant(each.old, h.old) + _significant(each.new, h.new)) for h in hunks
        )

    undoing = [now.hunk for _, now in pairs]
    is_reworded = not any(
        test(*pair) for pair in pairs for test in (_is_exact, _drops_a_guard, _reverses)
    )
    function = _function_now(edit, undoing[0])
    if (
        function
        and other_lines(edit, undoing, range(function.first, function.last + 1)) > _MOST_NEARBY
    ):
        return True
    sources = [each for each in change.edits if each.is_code and not each.is_test]
    others = sum(other_lines(each, undoing if each is edit else []) for each in sources)
    is_whole = not other_lines(fix, [then.hunk for then, _ in pairs])
    # One `return` or `else` of a larger fix says little about what that was for.
    if not is_whole and all((then.plus + then.minus).keys() <= _KEYWORDS for then, _ in pairs):
        return True
    if is_reworded:
        return others > _MOST_NEARBY or not is_whole
    return others > (_MOST_BESIDE_A_WHOLE_FIX if is_whole else _MOST_BESIDE_A_PART)


def _changes_behaviour(delta: _Delta) -> bool:
    """Rule out the edits that only reword a message, which may be joined from several strings."""
    old, new = (
        re.sub(r'"_"|[\s+,]', "", text.without_strings("\n".join(side)))
        for side in (delta.old, delta.new)
    )
    is_prose = re.search(r"""["'`][^"'`]*\w \w+ \w""", " ".join(delta.new + delta.old))
    return old != new or not is_prose


def _is_exact(fix: _Delta, edit: _Delta) -> bool:
    return (edit.old, edit.new) == (fix.new, fix.old)


def _renames(edit: Edit, now: _Delta) -> bool:
    """Tell whether an edit only calls something by a name that its function did not use before."""
    old, new = _tokens(now.old), _tokens(now.new)
    if len(old) != len(new):
        return False
    function = _function_of(edit.old, now.hunk.old)
    code = edit.old.code_of(function.first, function.last) if function else edit.old.text
    known = text.words(text.without_strings(code)) | _KEYWORDS
    bound = text.words(" ".join(_BINDS.findall(edit.added_code)))
    changed = {b for a, b in zip(old, new, strict=True) if a != b}
    return changed <= bound and changed.isdisjoint(known)


def _was_moved(fix: Edit, then: _Delta, now: _Delta) -> bool:
    """Tell whether the names that an edit takes out were there before the fix, which moved them."""
    lost = {name for name in now.minus & then.plus if name.isidentifier()} - _KEYWORDS
    old, new = (_counted(file.code) for file in (fix.old, fix.new))
    return bool(lost) and 2 * sum(new[name] > old[name] for name in lost) < len(lost)


def _reverses(fix: _Delta, edit: _Delta) -> bool:
    if not fix.new or not set(fix.new) <= set(edit.old) or not fix.plus + fix.minus:
        return False
    if fix.plus - edit.minus or fix.minus - edit.plus:
        return False
    return (edit.plus - fix.minus).total() <= 1 and (edit.minus - fix.plus).total() <= 1


def _rewords(fix: _Delta, edit: _Delta) -> bool:
    """Tell whether an edit takes out what a fix put in, and brings nothing in its place."""
    if not edit.new or 2 * len(set(fix.new) & set(edit.old)) <= len(set(fix.new)):
        return False
    # Names and values that the old code lacked altogether say most about what the fix was for.
    put_in = fix.plus.keys() - _FILLER
    telling = put_in - {*_tokens(fix.old), *_KEYWORDS} or put_in
    taken_out = telling & edit.minus.keys() - set(_tokens(edit.new))
    if not telling or len(taken_out) < _MOST_OF_IT * len(telling) or _widens(fix, edit):
        return False
    brought, code = edit.plus - fix.minus, text.without_strings(" ".join(edit.new))
    replacements = {"".join(pair) for pair in re.findall(r"(\w+)!?\(|\.(\w+)", code)} - _KEYWORDS
    if not any(token.isidentifier() for token in telling - _KEYWORDS):
        replacements |= _CONDITIONS | _COMPARISONS  # A condition can be written in many ways.
    if all(token[0].isdigit() for token in telling):  # A third number is no return to the first.
        replacements |= {token for token in brought if token[0].isdigit()}
    is_small = max(brought.total(), (edit.minus - fix.plus).total()) <= _MOST_OTHER_TOKENS
    return is_small and replacements.isdisjoint(brought)


def _drops_a_guard(fix: _Delta, edit: _Delta) -> bool:
    """Tell whether an edit only deletes a condition that is one part of what a fix added."""
    if edit.plus or not edit.old or edit.minus - fix.plus or not set(edit.old) <= set(fix.new):
        return False
    if not edit.new:
        return bool(_GUARD.match(" ".join(edit.old))) and edit.old[0] not in fix.old
    return not _widens(fix, edit) and not {*_CONDITIONS, "await"}.isdisjoint(edit.minus)


def _widens(fix: _Delta, edit: _Delta) -> bool:
    """Tell whether an edit drops a condition of what a fix added, which then runs more often."""
    is_an_action = not fix.old and not _GUARD.match(" ".join(fix.new))
    return is_an_action and edit.new[0].startswith("if") and bool({"and", "&&"} & edit.minus.keys())


def _is_same_place(fix: Edit, then: _Delta, edit: Edit, now: _Delta) -> bool:
    """Tell whether an edit is where the fix was made, and that function still exists."""
    fixed, edited = _function_of(fix.new, then.hunk.new), _function_of(edit.old, now.hunk.old)
    if edited and not _function_now(edit, now.hunk):
        return False
    if fixed and edited and fixed.name == edited.name:
        return True
    return bool(_neighbours(fix.new, then.hunk.new) & _neighbours(edit.old, now.hunk.old))


def _function_of(file: File, lines: range) -> Definition | None:
    first = next((line for line in lines if file.code[line - 1]), lines.start - 1)
    return file.function_at(first)


def _function_now(edit: Edit, hunk: Hunk) -> Definition | None:
    """Find the new version of the function that an edit was made in."""
    old = _function_of(edit.old, hunk.old)
    same = (
        [d for d in edit.new.facts.by_name.get(old.name, []) if d.owner == old.owner] if old else []
    )
    return min(same, key=lambda each: abs(each.first - hunk.new.start), default=None)


def _neighbours(file: File, lines: range) -> set[str]:
    numbers = [*range(lines.start - 3, lines.start), *range(lines.stop, lines.stop + 3)]
    return set(_significant(file, [n for n in numbers if 0 < n <= len(file.code)]))


def _lives_on(change: Change, edit: Edit, now: _Delta) -> bool:
    """Tell whether what an edit removes is moved, reworded, or gone with all that it served."""
    lost = {token for token in now.minus if re.fullmatch(r"[^\W\d]\w+", token)} - _KEYWORDS
    # A call of one of the project's helpers does its work wherever it stands.
    helpers = {
        name
        for name in lost & set(re.findall(r"(?<![\w.])(\w+)\(", " ".join(now.old)))
        if any(name in each.new.facts.by_name for each in change.edits)
    }
    function = _function_now(edit, now.hunk)
    for other in (each for each in change.edits if each.is_code and not each.is_test):
        for hunk in other.hunks:
            if other is edit and now.hunk.old.start <= hunk.old.start <= now.hunk.old.stop:
                continue
            added, removed = (
                _significant(f, n) for f, n in ((other.new, hunk.new), (other.old, hunk.old))
            )
            gained = _counted(added) - _counted(removed)
            if (now.old and set(now.old) <= set(added)) or helpers & gained.keys():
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
