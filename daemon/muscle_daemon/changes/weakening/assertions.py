"""Compare the assertions of one test before and after a change."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from muscle_daemon.changes import text
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.weakening import skips, strength
from muscle_daemon.changes.weakening.cases import Assertion, Case
from muscle_daemon.changes.weakening.subjects import Subjects

_FRAMEWORK = re.compile(
    r"(?i)assert.*|expect|to[A-Z].*|require|self|t|if|is|not|in|or|and|none|nil|null|true|false|len"
    r"|length|isinstance|pytest|(?:not)?(?:equal|nil|empty|zero)\w*|contains|greater\w*|is_\w+|any"
)


_NO_ERROR = re.compile(r"(?i)^if (?:.*; )?\w*err != nil$|\.NoError\(|To\(HaveOccurred|To\(Succeed")
# This only tells a type checker what the next line relies on.
_NARROWS = re.compile(r"assert (?:[\w.]+\.\w+(?: is not None)?|isinstance\([\w.]+, [\w.]+\))")


def weakened(
    then: Case, now: Case, moved: Collection[tuple[str, ...]], subjects: Subjects
) -> Iterator[Hit]:
    """Report a test that demands less. `moved` has the keys of what new tests assert."""
    if skips.is_skipped(then):
        return
    added = _only_in(now.assertions, then.assertions)
    removed = [
        each
        for each in _only_in(then.assertions, now.assertions)
        if each.key not in moved and not subjects.was_moved(each.code)
        if not subjects.is_gone(each.code) and not _only_guards_a_step(each, now)
        if each.key not in {kept.key for kept in now.assertions} or _sees_a_new_state(then, each)
        if not (_NARROWS.fullmatch(each.code) and now.assertions)
    ]
    # An assertion that was only reworded takes the place of one, and of no other.
    for new in list(added):
        if old_form := next((each for each in removed if _rewords(each, new)), None):
            added.remove(new)
            removed.remove(old_form)
    name = text.span(now.name, 60)
    for old in removed:
        if looser := _looser_form(old, added, removed):
            was = f"It was {text.span(old.code, 160)}, so results that used to fail now pass."
            title = f"An assertion in {name} was loosened"
            yield Hit("assertion-weakened", now.edit.path, looser.first, title, was)
            return
    # A call that is new may be a helper, which now makes the assertions.
    has_helper = subjects.called_in(now) - subjects.called_in(then)
    has_helper = {name for name in has_helper if not re.match(r"Logf?$|print|log$", name)}
    if removed and not added and not has_helper:
        first = removed[0]
        is_explained = (
            subjects.has_shrunk(a.code) or subjects.was_rewritten(a.code) for a in removed
        )
        yield Hit(
            "assertion-weakened",
            now.edit.path,
            then.edit.new_line(first.first) if then.edit is now.edit else now.first,
            f"{'An assertion was' if len(removed) == 1 else 'Assertions were'} removed from {name}",
            f"Nothing checks {text.span(first.code, 160)} any more.",
            removed=(first.first, first.last) if then.edit is now.edit else None,
            is_lead=all(is_explained),
        )


def _only_guards_a_step(assertion: Assertion, now: Case) -> bool:
    """Tell whether an assertion only said that a step worked, and went with that step."""
    if not _NO_ERROR.search(strength.condition(assertion.code)):
        return False
    return not any(
        line.startswith(("_ =", "_, _ =")) or ", _ :=" in line for line in _new_lines(now)
    )


def _new_lines(case: Case) -> list[str]:
    return [case.file.code[n - 1] for n in range(case.first, case.last + 1) if n in case.edit.added]


def _sees_a_new_state(case: Case, repeated: Assertion) -> bool:
    """Tell whether anything but assertions stands between an assertion and its repeat."""
    same = [each for each in case.assertions if each.key == repeated.key]
    between = set(range(same[0].last + 1, same[-1].first))
    between -= {line for each in case.assertions for line in range(each.first, each.last + 1)}
    return any(case.file.code[line - 1] for line in between)


def _only_in(these: Sequence[Assertion], those: Sequence[Assertion]) -> list[Assertion]:
    others, own = Counter(each.key for each in those), []
    for each in these:
        others[each.key] -= 1
        if others[each.key] < 0:
            own.append(each)
    return own


def _looser_form(
    old: Assertion, added: Sequence[Assertion], removed: Sequence[Assertion]
) -> Assertion | None:
    """Find the assertion that took another's place and demands less, if no stricter one did too."""
    level, about = _strength(old), _subject(old)
    heirs = [
        new
        for new in added
        if (_subject(new)[:1] and _subject(new)[0] in about) or _strength(new) == strength.NOTHING
    ]
    as_strict = [new for new in heirs if _strength_in_place_of(old, new) >= level]
    rivals = [e for e in removed if _strength(e) >= level and _subject(e)[:1] == about[:1]]
    # Several checks of its parts can say as much as one comparison of the whole.
    if len(as_strict) >= len(rivals) or len(added) > len(removed):
        return None
    looser = [new for new in heirs if new not in as_strict]
    return max(looser, key=lambda new: text.likeness(old.key, new.key), default=None)


def _rewords(old: Assertion, new: Assertion) -> bool:
    is_as_strict = _strength_in_place_of(old, new) >= _strength(old)
    return is_as_strict and _subject(old) == _subject(new)


def _strength_in_place_of(old: Assertion, new: Assertion) -> int:
    """Tell how much an assertion demands of what the one before it was about."""
    if _known_strength(new) is None:
        return strength.EXACT
    if new.demand:
        return _strength(new)
    if strength.says_the_same(old.code, new.code):
        return strength.EXACT
    if "toMatchObject" in new.code and text.words(old.code) - {"toBe"} <= text.words(new.code):
        return strength.EXACT  # It names the same field and the same value.
    # The length of something else is only an expected value.
    about = _subject(old)
    level = strength.of(
        re.sub(r"\blen\((\w+)", lambda m: m[0] if m[1] in about else m[1], new.code)
    )
    return strength.EXACT if level is None else level


def _strength(assertion: Assertion) -> int:
    """Tell the least that an assertion demands. Any of them demands more than nothing."""
    level = _known_strength(assertion)
    return strength.WEAK if level is None else level


def _known_strength(assertion: Assertion) -> int | None:
    demand = assertion.demand
    return strength.BY_WORD[demand.strength] if demand else strength.of(assertion.code)


def _subject(assertion: Assertion) -> list[str]:
    """List the names that an assertion is about, in order."""
    about = assertion.demand.subject.replace("$this", "") if assertion.demand else assertion.code
    names = re.findall(r"[^\W\d]\w*", strength.condition(about))
    return [name for name in names if not _FRAMEWORK.fullmatch(name)]
