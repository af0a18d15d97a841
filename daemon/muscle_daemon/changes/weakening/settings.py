"""Find the edits to test, lint and CI settings that let more pass."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from muscle_daemon import languages
from muscle_daemon.changes import text
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.versions import Change, Edit
from muscle_daemon.changes.weakening import settings_files
from muscle_daemon.changes.weakening.settings_files import KEY, is_ci, rows_of

_COMMAND = re.compile(
    rf"\b(?:{languages.any_pattern('check_commands')}"
    r"|(?:make|mvnw?|gradlew?|just) .*(?:test|check|lint|verify))\b"
)
_IS_A_CHECK = re.compile(
    rf"(?i){_COMMAND.pattern}|\b(?:tests?|lint\w*|type-?check|vet|clippy|build|coverage|verify|audit|e2e)\b|check|vuln"
)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
_FLOOR = re.compile(
    r"(?i)(?:fail[-_]under|min(?:imum)?[-_]?cov\w*|<minimum>|coverage[-_]?threshold)\W*$"
)
_COVERAGE_FLOOR = re.compile(
    r"(?i)\b(?:branches|functions|lines|statements|target|minimum|total)\W*$"
)
_CEILING = re.compile(r"(?i)max[-_]?(?:warnings|complexity|issues\w*)\W*$|errorLevel\W*$")
_STRICT = (
    r"(?:strict\w*|noImplicit\w+|noUn(?:used|checked)\w+|disallow_\w+|warn_\w+|check_untyped_defs"
    r"|xfail_strict|failOn\w+|fail_ci_if_error|checkJs|checkCoverage|check-coverage"
    r"|TreatWarningsAsErrors|EnableNETAnalyzers|RunAnalyzers|CMAKE_COMPILE_WARNING_AS_ERROR|werror)"
)
_LAX = (
    r"(?:ignore_errors|ignoreBuildErrors|skipTests|testFailureIgnore|ignoreFailures|passWithNoTests"
    r"|dangerouslyIgnoreUnhandledErrors|informational)"
)
_SWITCHED_OFF = re.compile(
    rf"(?i)\b{_STRICT}\W+(?:false|0|off)\b|<Nullable>disable|\b{_LAX}\W+(?:true|1)\b"
)
_STRICT_FLAG = re.compile(
    r"--strict\b(?!-)|-D ?warnings|-W ?error|--cov-fail-under|--max-warnings| -race\b|fail_under"
    rf"|\b{_STRICT}(?=\W+[Tt]rue)"
)
_MAY_FAIL = re.compile(
    r"(?:continue-on-error|allow_failure|continueOnError|ignore_outcome)\W+[Tt]rue"
    r"|^if: (?:\$\{\{ )?false"
    r"|\|\| *(?:true|exit 0|:|echo)(?!\w)|--exit-zero|--issues-exit-code[= ]0"
    r"|--passWithNoTests|-DskipTests"
)
_LEAVES_OUT = re.compile(
    r"""--(?:ignore(?:-glob|-pattern)?|deselect|exclude|testPathIgnorePatterns)[= ]\S+"""
    r"""|-k ["']+not .+| -?-skip[= ]\S+"""
    r"""|--gtest_filter=\S*-\S+|(?<=ctest ).*(?<!\S)(?:-E|--exclude-regex) \S+"""
    r"""|--filter \S+![=~]\S+"""
)
_EXCLUSIONS = re.compile(
    r"(?i)^(?:extend[-_])?(?:ignores?|exclude\w*|exclusions|omit|norecursedirs|\w*IgnorePatterns|skip-(?:dirs|files)"
    r"|disable|disable_error_code|collect_ignore\w*|per-file-ignores|exclude-(?:dirs|files))$"
)
_INCLUSIONS = re.compile(r"(?i)^(?:files|include|testpaths|testMatch|select|enable)$")
_RULE_OFF = re.compile(r"""^["']?([@\w/-]+)["']?\s*[:=]\s*\[?["']?(off|warn|allow|none|0)\b""")
_RULE_CODE = re.compile(r"[A-Z]{1,4}\d{1,4}|[a-z]+(?:-[a-z]+)+")
_ONLY_REPORTS = re.compile(r"(?im)(?:name|uses):.*(?:upload|publish|report|comment|cache|codecov)")
_SMALL_BLOCK = 3
_ALLOWED_TO_FAIL = "A check is now allowed to fail"
_UNNOTICED = "What it covers can now fail unnoticed."


class _Line(NamedTuple):
    """Holds a new line of a file of settings, and the line that it replaces, if any."""

    change: Change
    edit: Edit
    number: int
    was: str
    now: str
    keys: list[str]

    @property
    def is_about_checks(self) -> bool:
        return settings_files.is_about_checks(self.edit.path, self.keys)


def relaxed(change: Change) -> Iterator[Hit]:
    for edit in (edit for edit in change.edits if not edit.is_new and not edit.is_deleted):
        is_sample = edit.is_test and edit.path.count("/") > 1 and not is_ci(edit.path)
        if settings_files.configures_checks(edit.path) and not is_sample:
            hits = [*_additions(change, edit), *_removals(change, edit)]
            yield from {hit.title: hit for hit in reversed(hits)}.values()


def _additions(change: Change, edit: Edit) -> Iterator[Hit]:
    old, new = rows_of(edit.old), rows_of(edit.new)
    earlier = {now: old[then - 1] for then, now in edit.rewritten_lines()}
    moved = {old[number - 1] for hunk in edit.hunks for number in hunk.old}
    for hunk in edit.hunks:
        written = [number for number in hunk.new if new[number - 1]]
        # A block that is new configures a check that is new, however lax it is.
        if len(written) > len(hunk.old) + _SMALL_BLOCK:
            written = [number for number in written if number in earlier]
        for number in (number for number in written if new[number - 1] not in moved):
            keys = settings_files.keys_above(edit.new, number)
            line = _Line(change, edit, number, earlier.get(number, ""), new[number - 1], keys)
            ways = _eased_threshold, _allowed_failure, _switch, _left_out, _rule_off, _exclusion
            if title := next(filter(None, (way(line) for way in ways)), None):
                why = f"It was {text.span(line.was)}." if line.was else _UNNOTICED
                yield Hit("check-relaxed", edit.path, number, title, why)


def _eased_threshold(line: _Line) -> str | None:
    if _NUMBER.sub("0", line.was) != _NUMBER.sub("0", line.now):
        return None
    context = " ".join([line.edit.path, *line.keys, line.now])
    is_coverage = re.search(r"(?i)cov|threshold|nyc|c8", context)
    for old, new in zip(_NUMBER.finditer(line.was), _NUMBER.finditer(line.now), strict=True):
        name, rise = line.now[: new.start()], float(new[0]) - float(old[0])
        if rise < 0 and (_FLOOR.search(name) or (is_coverage and _COVERAGE_FLOOR.search(name))):
            return "A threshold was lowered"
        if rise < 0 and "phpstan" in line.edit.path and name.startswith("level"):
            return "A threshold was lowered"
        if rise > 0 and _CEILING.search(name):
            return "A limit was raised"
    return None


def _allowed_failure(line: _Line) -> str | None:
    found = _MAY_FAIL.search(line.now)
    if not found or _MAY_FAIL.search(line.was):
        return None
    if found[0].startswith(("|", "-")):  # It ends a command, which must be old.
        return _ALLOWED_TO_FAIL if line.was and _IS_A_CHECK.search(line.now) else None
    step = settings_files.step_around(line.edit.new, line.number)
    is_a_job = re.search(r"(?m)^\s*(?:steps|script):", step)
    is_a_check = _IS_A_CHECK.search(step) and (is_a_job or not _ONLY_REPORTS.search(step))
    return _ALLOWED_TO_FAIL if is_a_check else None


def _switch(line: _Line) -> str | None:
    is_filter = "filterwarnings" in " ".join([line.now, *line.keys[:1]])
    if is_filter and "error" in text.words(line.edit.removed_code) - text.words(
        line.edit.added_code
    ):
        return "Warnings no longer fail the tests"
    found = _SWITCHED_OFF.search(line.now)
    if not found or _SWITCHED_OFF.search(line.was) or is_ci(line.edit.path):
        return None
    return f"A check was switched off with {text.span(found[0])}"


def _left_out(line: _Line) -> str | None:
    found = _LEAVES_OUT.search(line.now)
    if not found or text.words(found[0]) <= text.words(line.was) or found[0] in line.edit.old.text:
        return None
    is_a_check = line.is_about_checks or (line.was and _IS_A_CHECK.search(line.now))
    return f"A check now leaves something out: {text.span(found[0])}" if is_a_check else None


def _rule_off(line: _Line) -> str | None:
    cop = "".join(line.keys[:1])
    if line.now == "Enabled: false" and cop.startswith(("Lint/", "Security/")):
        return f"The rule {text.span(cop)} no longer fails"
    found = _RULE_OFF.match(line.now)
    holds_rules = re.search(r"(?i)rules|lints|pyright", " ".join(line.keys))
    if not found or not holds_rules or not line.is_about_checks or _RULE_OFF.match(line.was):
        return None
    is_lower = found[2] != "warn" or re.search("error|deny", line.was)
    return f"The rule {text.span(found[1])} no longer fails" if is_lower else None


def _exclusion(line: _Line) -> str | None:
    own = None if re.match(r"""["'][\w-]+:""", line.now) else KEY.match(line.now)
    if "testsuites" in line.keys:
        own = re.match(r"<(exclude)>", line.now)
    keys = [key.rpartition(".")[2] for key in (own[1] if own else "", *line.keys[:2])]
    if not line.is_about_checks or not any(map(_EXCLUSIONS.match, keys)):
        return None
    value = (line.now[own.end() :] if own else line.now).removesuffix("</exclude>")
    entries = _entries(value) - _entries(line.edit.removed_code)
    hidden = [each for each in sorted(entries) if _is_checked(line.change, line.edit, each)]
    return f"A check now leaves out {text.listed(map(text.span, hidden))}" if hidden else None


def _removals(change: Change, edit: Edit) -> Iterator[Hit]:
    old, new = rows_of(edit.old), rows_of(edit.new)
    elsewhere = [each.added_code for each in change.edits if each is not edit]
    rest = "\n".join(new + elsewhere)
    only_removes = not any(new[number - 1] for number in edit.added)
    for number in (number for hunk in edit.hunks for number in hunk.old):
        title = _lost_flag(edit, old[number - 1], rest)
        if only_removes and not title:
            title = _lost_step(change, edit, old[number - 1], rest) or _lost_entry(
                change, edit, number
            )
        if title:
            why = f"It was {text.span(old[number - 1])}."
            yield Hit("check-relaxed", edit.path, edit.new_line(number), title, why)


def _lost_flag(edit: Edit, was: str, rest: str) -> str | None:
    found = _STRICT_FLAG.search(was)
    if not found or found[0] in rest:
        return None
    # `strict` covers the single flags, and a settings file can inherit them from another.
    is_inherited = "extends" in edit.added_code or re.search(r"\bstrict\b", rest)
    is_rewritten = len(edit.old.lines) - len(edit.new.lines) > _SMALL_BLOCK
    return (
        None if is_inherited or is_rewritten else f"The setting {text.span(found[0])} was removed"
    )


def _lost_step(change: Change, edit: Edit, was: str, rest: str) -> str | None:
    found = _COMMAND.search(was) if is_ci(edit.path) else None
    if not found or found[0] in rest or re.search("install|name:|cache|build", was):
        return None
    others = change.after.files([p for p in change.after.paths if is_ci(p) and p != edit.path])
    if any(found[0] in file.text for file in others):
        return None
    return f"CI no longer runs {text.span(found[0])}"


def _lost_entry(change: Change, edit: Edit, number: int) -> str | None:
    keys, was = settings_files.keys_above(edit.old, number), rows_of(edit.old)[number - 1]
    is_listed = keys and _INCLUSIONS.match(keys[0]) and not KEY.match(was)
    if not is_listed or not settings_files.is_about_checks(edit.path, keys):
        return None
    # Without the whole list, the tool checks everything.
    if not re.search(rf"\b{keys[0]}\b", edit.new.text):
        return None
    lost = [each for each in sorted(_entries(was)) if _is_checked(change, edit, each)]
    return f"A check now leaves out {text.listed(map(text.span, lost))}" if lost else None


def _entries(value: str) -> set[str]:
    return set(re.findall(r"[\w.*/<>@^$\\|-]*\w[\w.*/<>@^$\\|-]*", value))


def _is_checked(change: Change, edit: Edit, entry: str) -> bool:
    """Tell whether an entry names a rule, or code that was there before and still is."""
    if not re.search(r"[/.*]", entry):
        # A new rule set, or a new version of the linter, comes with exceptions.
        brings_rules = re.search(r"select|enable|\d\.\d", edit.added_code) or len(change.edits) > 10
        if _RULE_CODE.fullmatch(entry) or entry.isupper() or "golangci" in edit.path:
            return not brings_rules
        entry = f"{entry}/"
    parts = re.split(r"<\w+>|\.?\*+|[$^|]", entry.replace("\\", ""))
    names = [part.removeprefix("./").lstrip("/") for part in parts if part.strip("./")]
    return bool(names) and any(
        all(name in path for name in names) and languages.language_of(path).kind == "code"
        for path in change.before.paths
        if change.is_own(path) and path in change.after.paths
    )
