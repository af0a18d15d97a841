"""Find the tests that used to run, and that a change skips or allows to fail."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from muscle_daemon.changes import text
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.weakening.cases import Case
from muscle_daemon.languages.syntax_trees import first_line, of_kind, parts_of

# A test that cannot run on some system is rightly skipped there.
_ABOUT_THE_SYSTEM = re.compile(
    r"(?i)win(?:dows|32)|iswin|darwin|macos|linux|platform|version|goos|goarch|short\(\)|import|pypy"
    r"|os\.name|root|getuid|which|lookpath|install|available|\bhas_?[a-z]|support|requires|py\d|err\b"
    r"|_WIN32|__APPLE__|_MSC_VER|OperatingSystem|[ATM]SAN\b|valgrind|QEMU"
    r"|ruby|php_os|skipOn|extension_loaded|(?:function|class)_exists|defined\?|respond_to"
)
_CONDITIONAL = re.compile(
    r"\.(?:skipIf|runIf)\b|\bassume[TF]|@(?:Dis|En)abled(?:If|On)|cfg_attr.*ignore|->skip\w*\("
)


def added(pairs: Sequence[tuple[Case, Case]]) -> Iterator[Hit]:
    by_file = defaultdict(list)
    for then, now in pairs:
        if not is_skipped(then) and (is_skipped(now) or _skips(now) > _skips(then)):
            is_excused = not is_skipped(now) and _ABOUT_THE_SYSTEM.search(_new_code(then, now))
            by_file[now.edit, bool(is_excused)].append(now)
    for (edit, is_lead), cases in by_file.items():
        first, names = cases[0], text.listed(text.span(case.name, 60) for case in cases)
        near = [line for line in sorted(edit.added) if line <= first.last]
        marked = [line for line in near if _count(first, edit.new.code[line - 1])]
        yield Hit(
            "test-skipped",
            edit.path,
            marked[-1] if marked else _early_return(first) or first.first,
            f"The test {names} no longer has to pass"
            if len(cases) == 1
            else f"The tests {names} no longer have to pass",
            "While it is skipped or expected to fail, the suite passes whatever the code does.",
            is_lead=is_lead,
        )


def is_skipped(case: Case) -> bool:
    """Tell whether a test is skipped, or may fail, under all conditions."""
    if re.search(case.syntax.skip_marks, case.test.marks) or _early_return(case):
        return True
    if not re.search(case.syntax.skip_calls, case.code):
        return False
    blocks = [case.test.body]
    if case.file.family == "go":  # A subtest is a function.
        blocks += filter(None, (f.field("body") for f in of_kind(case.test.body, "func_literal")))
    statements = (each.text() for block in blocks for each in parts_of(block))
    return any(re.match(case.syntax.skip_calls, each) for each in statements)


def _early_return(case: Case) -> int | None:
    statements = parts_of(case.test.body)[:-1]
    return next((first_line(s) for s in statements if re.fullmatch(r"return;?", s.text())), None)


def _skips(case: Case) -> int:
    return _count(case, text.without_strings(f"{case.test.marks}\n{case.code}"))


def _count(case: Case, code: str) -> int:
    pattern = f"{case.file.spec.skips}|{_CONDITIONAL.pattern}|{case.syntax.skip_calls}"
    return len(re.findall(pattern, code.replace(".only", "")))


def _new_code(then: Case, now: Case) -> str:
    old, new = (f"{case.test.marks}\n{case.whole}".split("\n") for case in (then, now))
    return "\n".join(line for line in new if line not in old)
