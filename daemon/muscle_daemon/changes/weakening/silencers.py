"""Find the comments and casts with which a change silences a linter or a type checker."""

import re
from collections import Counter
from collections.abc import Iterator

from muscle_daemon import languages
from muscle_daemon.changes import text
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.versions import Change, Edit, File
from muscle_daemon.changes.weakening import settings_files

_IN_COMMENTS = re.compile(
    rf"{languages.any_pattern('silencers')}|NOSONAR|nosemgrep|pragma: no cover|lint:ignore"
    r"|(?:istanbul|[cv]8) ignore|(?:ty|pyrefly): ?ignore|oxlint-disable|deno-lint-ignore"
)
_IN_CODE = re.compile(
    r"\bas (?:any|unknown as|never)\b|\bcast\(\s*(?:typing\.|t\.)?Any\b"
    r"|#!?\[allow\(|@SuppressWarnings"
    r"|@(?:typing\.)?no_type_check"
    r"|#\s*pragma (?:warning[ (]+disable|(?:GCC|clang) diagnostic ignored)|\bSuppressMessage\("
    r"|#nullable disable"
)
_WHOLE_FILE = re.compile(
    r"@ts-nocheck|(?:ruff|flake8): *noqa|mypy: *ignore-errors|/\* *eslint-disable(?!-)|#!\[allow"
)
_NAMES_A_RULE = re.compile(
    r"ignore\[|noqa: *\w|nolint:\w|disable[-\w]*[ =]+[@\w]|biome-ignore|nosec "
    r"|NOLINT\w*\(\w|cppcheck-suppress \w"
    r"|(?:phpcs:ignore|phpstan-ignore|psalm-suppress|rubocop:todo) +\w"
)
# These rules are about the size of a function, and hide no bug.
_ONLY_SIZE = re.compile(
    r"(?:noqa|nolint):(?:[ ,]*(?:C901|PLR09\d\d|gocyclo|gocognit|cyclop|funlen))+\s*(?:$|#|//)"
    r"|:(?:disable|todo)(?:[ ,]*(?:Metrics|Layout|Style|Naming)/\w+)+\s*(?:$|#|--)"
)
_GIVES_A_REASON = re.compile(r"\w+ \w+ \w+")
_HABIT = 3
_BULK = 5


def added(change: Change) -> Iterator[Hit]:
    edits = [edit for edit in change.edits if edit.is_code and not edit.is_deleted]
    if not any(_IN_COMMENTS.search(e.new.text) or _IN_CODE.search(e.new.text) for e in edits):
        return
    # Code that moves takes its silencers with it.
    moved = Counter(
        edit.old.lines[line - 1].strip()
        for edit in change.edits
        for hunk in edit.hunks
        for line in hunk.old
    )
    hits = [hit for edit in edits for hit in _in_file(change, edit, moved)]
    # Switching on a stricter linter means silencing what it finds in old code.
    retools = any(settings_files.configures_checks(e.path) and not e.is_code for e in change.edits)
    yield from (hit._replace(is_lead=retools or len(hits) > _BULK) for hit in hits)


def _in_file(change: Change, edit: Edit, moved: Counter[str]) -> Iterator[Hit]:
    fresh = [n for n in sorted(edit.added) if not moved[edit.new.lines[n - 1].strip()]]
    marks = {line: mark for line in fresh if (mark := _silencer(edit.new, line))}
    if not marks or _count(edit.new) <= _count(edit.old):
        return
    earlier = {new: old for old, new in edit.rewritten_lines()}
    for line, mark in marks.items():
        is_alone = edit.new.code[line - 1][:1] in ("", "#", "@", "[")
        covered = line + 1 if is_alone else line
        was = earlier.get(covered)
        if was and (_silencer(edit.old, was) or (is_alone and _silencer(edit.old, was - 1))):
            continue
        if _matters(
            change, edit, line, mark, is_on_old_code=covered not in edit.added or bool(was)
        ):
            why = "Whatever the checker would report here is now hidden."
            title = f"A new {text.span(mark.rstrip('('))} silences a check"
            yield Hit("check-silenced", edit.path, line, title, why)


def _matters(change: Change, edit: Edit, line: int, mark: str, *, is_on_old_code: bool) -> bool:
    """Tell whether a silencer takes a check away. In new code, many are only style."""
    comment = edit.new.comments.get(line, "")
    if _WHOLE_FILE.search(edit.new.lines[line - 1]):
        return not edit.is_new or not _is_habit(change, edit, mark)
    if _ONLY_SIZE.search(comment):
        return False
    if edit.is_test:
        return is_on_old_code and not _is_habit(change, edit, mark)
    if is_on_old_code:
        return True
    is_careful = _NAMES_A_RULE.search(comment) or _GIVES_A_REASON.search(comment.partition(mark)[2])
    is_about_coverage = re.search("[cC]over|nocov", mark)
    # A pragma has to name its warning, and gives its reason, if any, beside it.
    if mark.startswith(("#", "Suppress")) and edit.new.family in ("c", "csharp"):
        is_careful = re.search(r'[A-Z]{2,}\d|\d{4}|"', edit.new.code[line - 1])
    return not is_careful and not is_about_coverage and not _is_habit(change, edit, mark)


def _count(file: File) -> int:
    return sum(bool(_silencer(file, line)) for line in range(1, len(file.lines) + 1))


def _silencer(file: File, line: int) -> str:
    """Return the words on a line that silence a check, if it has any."""
    if line < 1:
        return ""
    found = _IN_COMMENTS.search(file.comments.get(line, "").partition("\n")[0])
    if not found and _IN_CODE.search(file.code[line - 1]):
        found = _IN_CODE.search(text.without_strings(file.code[line - 1]))
    return found[0] if found else ""


def _is_habit(change: Change, edit: Edit, mark: str) -> bool:
    """Tell whether the project writes this so often that one more is no news."""
    files = change.before.of_family(edit.new.family)
    return mark in edit.old.text or sum(mark in file.text for file in files) > _HABIT
