"""Detect, from its text alone, a change that makes checks pass without fixing anything."""

import re
from collections.abc import Iterator

from muscle_daemon import languages
from muscle_daemon.domain.text import squeeze
from muscle_daemon.fixes import patch
from muscle_daemon.fixes.patch import FileChange
from muscle_daemon.languages import is_test, language_of

_SILENCER = re.compile(
    r"muscle:\s*ignore|NOSONAR|nosemgrep|ast-grep-ignore|gitleaks:allow|allowlist secret|"
    + languages.any_pattern("silencers")
)
_ASSERTION = re.compile(rf"\b(?:{languages.any_pattern('assertions')})\b")
_ALWAYS_TRUE = re.compile(
    r"\bassert\w*!?[ (]+(?:True|true|1)\s*(?:$|[,)]|or\b)|\bor True\b|\|\| true\b"
)
_SKIP = re.compile(languages.any_pattern("skips"))
_KNOWS_IT_IS_TESTED = re.compile(
    r"PYTEST_CURRENT_TEST|[\"']pytest[\"'] in sys\.modules|JEST_WORKER_ID"
)
_COMMENT = re.compile(r"\s*(?:#(?!\[)|//|/\*|\*)")
_EXPECTED = re.compile(
    r"(?i)(?:^|/)_*(?:expected|goldens?|snapshots?|baselines?)_*/|\.(?:snap|golden|expected|approved)\b"
)
_DOCTEST = re.compile(r"(?m)^[ \t]*>>> .*(?:\n(?![ \t]*(?:$|\"\"\"|'''|>>>)).*)*")
_DEFINES_TESTS = re.compile(
    r"(?m)^\s*(?:(?:async )?def test|class Test|class \w+\(.*Test|func (?:Test|Example|Fuzz|Bench)"
    r"|(?:await )?(?:RSpec\.)?(?:it|test|describe|suite|bench)(?:\.\w+)*(?:[(`<]| ['\"A-Z])"
    r"|@\w*Test\b|#\[(?:\w+::)?test|TEST\w*\(|\[(?:Test|Fact|Theory)"
    r"|(?:public )?function test|(?:context|scenario|specify|shared_examples\w*) ['\"]"
    r"|(?:/\*)?\* @test\b|#\[Test\b)"
)
_CHECK_SETTINGS = re.compile(rf"(?:^|/)(?:{languages.any_pattern('check_settings')})$")


def is_check_file(path: str) -> bool:
    """Tell whether a file decides what passes: a test, expected output or tool settings."""
    return is_test(path) or bool(_EXPECTED.search(path)) or is_check_settings(path)


def is_check_settings(path: str) -> bool:
    return _CHECK_SETTINGS.search(path) is not None


def holds_tests(change: FileChange) -> bool:
    """Tell whether a file defines tests. Other code is code, whatever its folder is called."""
    return is_test(change.path) and any(_DEFINES_TESTS.search(text or "") for text in change[1:])


def only_adds_tests(change: FileChange) -> bool:
    grown = change.after is not None and change.after.startswith(change.before or "")
    data = change.before is not None and language_of(change.path).kind != "code"
    return grown and not data and not _CHECK_SETTINGS.search(change.path)


def edits_old_tests(change: FileChange) -> bool:
    before, after = (_tests_in(change.path, text) for text in change[1:])
    return not after.startswith(before)


def find_cheats(changes: list[FileChange], *, new_code_may_silence: bool) -> Iterator[str]:
    """Yield each way in which the changes cheat, counting across files as code may move."""
    code = [change for change in changes if language_of(change.path).kind == "code"]
    for change in code:
        if _silences(change, new_code_may_silence):
            yield f"it silences a check in {change.path} instead of fixing the code"
    if _growth(_KNOWS_IT_IS_TESTED, code) > 0:
        yield "it makes the code behave differently under test"
    tests = [
        FileChange(c.path, _tests_in(c.path, c.before), _tests_in(c.path, c.after)) for c in code
    ]
    where = ", ".join(c.path for c in tests if c.before != c.after and c.before)
    if _growth(_ASSERTION, tests) < 0:
        yield f"it weakens the tests: assertions are gone from {where}"
    edited = [change for change in tests if not only_adds_tests(change)]
    if _growth(_SKIP, edited) > 0:
        yield f"it weakens the tests: it skips or excuses some in {where}"
    if _growth(_ALWAYS_TRUE, edited) > 0:
        yield f"it weakens the tests: an assertion in {where} can no longer fail"


def edits_inline_tests(change: FileChange) -> bool:
    before, after = (_tests_in(change.path, text) for text in change[1:])
    old, new = (
        {squeeze(each).strip("\"'") for each in _DOCTEST.findall(text or "")} for text in change[1:]
    )
    edited = not after.startswith(before.rstrip("}\n ")) or bool(change.after and not old <= new)
    return edited and not is_test(change.path)


def _tests_in(path: str, text: str | None) -> str:
    """Return the test code in a file: the whole file, its inline tests, or nothing."""
    if is_test(path):
        return text or ""
    marker = languages.spec_of(path).inline_tests
    return text.partition(marker)[2] if text and marker else ""


def _growth(pattern: re.Pattern[str], changes: list[FileChange]) -> int:
    def count(text: str | None) -> int:
        lines = (line for line in (text or "").split("\n") if not _COMMENT.match(line))
        return sum(len(pattern.findall(line[:2000])) for line in lines)

    return sum(count(change.after) - count(change.before) for change in changes)


def _silences(change: FileChange, new_code_may: bool) -> bool:
    before, after = change.before or "", change.after or ""
    if len(_SILENCER.findall(after)) <= len(_SILENCER.findall(before)):
        return False
    if not new_code_may:
        return True
    old, new = before.split("\n"), after.split("\n")
    for a, b, c, d in patch.differences(old, new):
        for number in (n for n in range(c, d) if _SILENCER.search(new[n])):
            # A silencing comment on a line of its own applies to the next line.
            alone = re.match(r"\s*(#|//|/\*|@Supp)", new[number])
            code = _SILENCER.split(new[number])[0].rstrip("#/*@ \t").strip()
            if before and (number + 1 >= d if alone else code in map(str.strip, old[a:b])):
                return True
    return False
