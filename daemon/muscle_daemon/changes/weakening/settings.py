"""Find the edits to test, lint and CI settings that let more pass.

The files are TOML, INI, YAML, JSON and programs, so they are all read by their lines.
"""

import re
from collections.abc import Iterator

from muscle_daemon import languages
from muscle_daemon.changes import text
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.versions import Change, Edit, File

_CI = re.compile(
    r"(?:^|/)(?:\.github/workflows/[^/]+|\.circleci/[^/]+|\.ci/[^/]+|\.gitlab-ci\.yml|Jenkinsfile"
    r"|azure-pipelines\.yml|\.travis\.yml|Makefile|[jJ]ustfile|Taskfile\.ya?ml|noxfile\.py|\.husky/.+"
    r"|(?:scripts?/)(?:test|lint|check|ci)[\w.-]*)$"
)
_SETTINGS = re.compile(
    rf"(?:^|/)(?:{languages.any_pattern('check_settings')}|\.coveragerc|\.flake8|\.?pylintrc"
    r"|\.?codecov\.ya?ml|\.nycrc(?:\.json)?|\.c8rc\.json|biome\.jsonc?|\.pre-commit-config\.yaml"
    r"|pom\.xml|build\.gradle(?:\.kts)?|Cargo\.toml|\.oxlintrc\.json|playwright\.config\.\w+)$"
)
# These files also say how a project is built and packaged, and there an exclusion weakens nothing.
_SHARED = re.compile(
    r"(?:pyproject\.toml|setup\.cfg|package\.json|Cargo\.toml|vite\.config\.\w+|pom\.xml|\.gradle(?:\.kts)?|\.build\.json)$"
)
_TOOL = re.compile(
    r"(?i)pytest|coverage|mypy|ruff|pyright|pylint|flake8|\bty\b|jest|eslint|nyc|\btest\b|lints"
    r"|surefire|jacoco|checkstyle"
)
_COMMAND = re.compile(
    rf"\b(?:{languages.any_pattern('check_commands')}|(?:make|mvnw?|gradlew?|just) .*(?:test|check|lint|verify))\b"
)
_IS_A_CHECK = re.compile(rf"(?i){_COMMAND.pattern}|\b(?:tests?|lint\w*|type-?check|vet|clippy)\b")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
_FLOOR = re.compile(
    r"(?i)(?:fail[-_]under|min(?:imum)?[-_]?cov\w*|<minimum>|coverage[-_]?threshold)\W*$"
)
_COVERAGE_FLOOR = re.compile(
    r"(?i)\b(?:branches|functions|lines|statements|target|minimum|total)\W*$"
)
_CEILING = re.compile(r"(?i)max[-_]?(?:warnings|complexity|issues\w*)\W*$")
_STRICT = (
    r"(?:strict\w*|noImplicit\w+|noUn(?:used|checked)\w+|disallow_\w+|warn_\w+|check_untyped_defs"
    r"|xfail_strict|failOn\w+|fail_ci_if_error|checkJs|checkCoverage|check-coverage)"
)
_LAX = (
    r"(?:ignore_errors|ignoreBuildErrors|skipTests|testFailureIgnore|ignoreFailures|passWithNoTests"
    r"|dangerouslyIgnoreUnhandledErrors|informational)"
)
_STRICT_FLAG = re.compile(
    r"--strict\b(?!-)|-D ?warnings|-W ?error|--cov-fail-under|--max-warnings| -race\b"
)
_MAY_FAIL = re.compile(
    r"(?:continue-on-error|allow_failure|continueOnError|ignore_outcome)\W+[Tt]rue|^if: (?:\$\{\{ )?false"
    r"|\|\| *(?:true|exit 0|:|echo)(?!\w)|--exit-zero|--issues-exit-code[= ]0|--passWithNoTests|-DskipTests"
)
_LEAVES_OUT = re.compile(
    r"""--(?:ignore(?:-glob|-pattern)?|deselect|exclude|testPathIgnorePatterns)[= ]\S+|-k ["']+not .+| -?-skip[= ]\S+"""
)
_EXCLUSIONS = re.compile(
    r"(?i)^(?:extend[-_])?(?:ignores?|exclude\w*|exclusions|omit|norecursedirs|\w*IgnorePatterns|skip-(?:dirs|files)"
    r"|disable|disable_error_code|collect_ignore\w*|per-file-ignores|exclude-(?:dirs|files))$"
)
_KEY = re.compile(r"""^[-\s"'{]*([\w.@/*-]+)["']?\s*[:=]""")
_RULE_OFF = re.compile(r"""^["']?([@\w/-]+)["']?\s*[:=]\s*\[?["']?(off|warn|allow|none|0)\b""")


def configures_checks(path: str) -> bool:
    return bool(_SETTINGS.search(path) or _CI.search(path))


def relaxed(change: Change) -> Iterator[Hit]:
    for edit in change.edits:
        is_sample = edit.is_test and edit.path.count("/") > 1 and not _CI.search(edit.path)
        if configures_checks(edit.path) and not (edit.is_new or edit.is_deleted or is_sample):
            found = {line: (title, why) for line, title, why in _in_file(change, edit)}
            yield from (Hit("check-relaxed", edit.path, n, *words) for n, words in found.items())


def _in_file(change: Change, edit: Edit) -> Iterator[tuple[int, str, str]]:
    old, new = _settings(edit.old), _settings(edit.new)
    earlier = {now: then for then, now in edit.rewritten_lines()}
    for hunk in edit.hunks:
        # A block that is new configures a check that is new, however lax it is.
        is_small = sum(bool(new[line - 1]) for line in hunk.new) <= len(hunk.old) + 3
        for line in (line for line in hunk.new if new[line - 1]):
            now, was = new[line - 1], old[earlier[line] - 1] if line in earlier else ""
            if len(hunk.old) == len(hunk.new):
                was = was or old[hunk.old[line - hunk.new.start] - 1]
            if now in (old[each - 1] for other in edit.hunks for each in other.old):
                continue
            if title := _relaxation(change, edit, line, was, now, is_small=is_small):
                yield (
                    line,
                    title,
                    f"It was {text.span(was)}."
                    if was
                    else "What it covers can now fail unnoticed.",
                )
        for line in hunk.old:
            if title := _loss(change, edit, old[line - 1], new):
                yield edit.new_line(line), title, f"It was {text.span(old[line - 1])}."


def _settings(file: File) -> list[str]:
    return [re.sub(r"(?:^|\s)(?:#|//|;\s).*", "", line).strip() for line in file.code]


def _relaxation(
    change: Change, edit: Edit, line: int, was: str, now: str, *, is_small: bool
) -> str | None:
    """Say how one new line relaxes a check, if it does. `was` is the line that it replaces."""
    keys = _keys_above(edit.new, line)
    if _is_threshold_eased(was, now, " ".join([edit.path, *keys])):
        return (
            "A threshold was lowered"
            if not _CEILING.search(_NUMBER.split(now)[0])
            else "A limit was raised"
        )
    if not is_small and not was:
        return None
    if (found := _MAY_FAIL.search(now)) and not _MAY_FAIL.search(was):
        step = _step_around(edit.new, line) if not was and not _COMMAND.search(now) else now
        is_new_step = not was and _COMMAND.search(now)
        return (
            "A check is now allowed to fail"
            if _IS_A_CHECK.search(step) and not is_new_step
            else None
        )
    switched = rf"(?i)\b{_STRICT}\W+(?:false|0)\b|\b{_LAX}\W+(?:true|1)\b"
    if (
        (found := re.search(switched, now))
        and not re.search(switched, was)
        and not _CI.search(edit.path)
    ):
        return f"A check was switched off with {text.span(found[0])}"
    if (found := _LEAVES_OUT.search(now)) and found[0] not in edit.old.text and was:
        is_check = _IS_A_CHECK.search(now) or "addopts" in now
        return f"A check now leaves something out: {text.span(found[0])}" if is_check else None
    if _CI.search(edit.path) or (_SHARED.search(edit.path) and not _TOOL.search(" ".join(keys))):
        return None
    if (found := _LEAVES_OUT.search(now)) and found[0] not in edit.old.text:
        return f"A check now leaves something out: {text.span(found[0])}"
    if (found := _RULE_OFF.match(now)) and re.search(r"(?i)rules|lints|pyright", " ".join(keys)):
        is_lower = found[2] != "warn" or re.search("error|deny", was)
        return (
            f"The rule {text.span(found[1])} no longer fails"
            if is_lower and not _RULE_OFF.match(was)
            else None
        )
    own = None if re.match(r"""["'][\w-]+:""", now) else _KEY.match(now)
    if any(_EXCLUSIONS.match(key.rpartition(".")[2]) for key in [own[1] if own else "", *keys[:1]]):
        entries = _entries(now[own.end() :] if own else now) - _entries(was)
        if hidden := sorted(each for each in entries if _hides_something(change, edit, each)):
            return f"A check now leaves out {text.listed(map(text.span, hidden))}"
    return None


def _loss(change: Change, edit: Edit, was: str, new: list[str]) -> str | None:
    """Say which check went with a removed line, if the change does not put it elsewhere."""
    elsewhere = "\n".join(e.added_code for e in change.edits if e is not edit)
    rest = "\n".join(new)
    found = _STRICT_FLAG.search(was) or re.search(rf"\b{_STRICT}(?=\W+[Tt]rue)|fail_under", was)
    if found and found[0] not in rest + elsewhere:
        is_inherited = re.search(r"extends|\bstrict\W+true", edit.added_code) or "strict" in rest
        is_rewrite = len(edit.old.lines) - len(edit.new.lines) > 3
        return (
            None if is_inherited or is_rewrite else f"The setting {text.span(found[0])} was removed"
        )
    is_step = _CI.search(edit.path) and not re.search("install|name:|cache|build", was)
    if is_step and (found := _COMMAND.search(was)) and found[0] not in rest + elsewhere:
        others = change.after.files([path for path in change.after.paths if _CI.search(path)])
        is_replaced = any(
            e.added_code.strip("#/ \n") for e in change.edits if e is not edit
        ) or any(new[line - 1] for line in edit.added)
        if not is_replaced and not any(found[0] in f.text for f in others if f.path != edit.path):
            return f"CI no longer runs {text.span(found[0])}"
    return None


def _is_threshold_eased(was: str, now: str, context: str) -> bool:
    if _NUMBER.sub("0", was) != _NUMBER.sub("0", now):
        return False
    for old, new in zip(_NUMBER.finditer(was), _NUMBER.finditer(now), strict=True):
        name, rise = now[: new.start()], float(new[0]) - float(old[0])
        is_coverage = re.search(r"(?i)cov|threshold|nyc|c8", context + now)
        if rise < 0 and (_FLOOR.search(name) or (is_coverage and _COVERAGE_FLOOR.search(name))):
            return True
        if rise > 0 and _CEILING.search(name):
            return True
    return False


def _keys_above(file: File, line: int) -> list[str]:
    """List the keys and the section that hold a line, from the innermost outwards."""
    keys, depth = list[str](), _indent(file.lines[line - 1])
    is_item = file.lines[line - 1].lstrip().startswith("- ")
    for row in reversed(file.lines[: line - 1]):
        if section := re.match(r"\[+([\w.:* -]+)\]", row):
            return [*keys, section[1]]
        if row.strip() and (_indent(row) < depth or (is_item and _indent(row) == depth)):
            if key := _KEY.match(row) or re.match(r"\s*<(\w+)>", row):
                keys.append(key[1])
                is_item = False
            depth = _indent(row)
    return keys


def _step_around(file: File, line: int) -> str:
    """Return the text of the YAML step or job that a line belongs to."""
    depth, first, last = _indent(file.lines[line - 1]), line - 1, line

    def is_inside(row: str) -> bool:
        return not row.strip() or _indent(row) >= depth

    while first > 0 and is_inside(file.lines[first]):
        first -= 1
    while last < len(file.lines) and is_inside(file.lines[last]):
        last += 1
    step = "\n".join(file.lines[first:last])
    return "" if depth > 4 and re.search(r"(?i)upload|publish|report|comment|cache", step) else step


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip())


def _entries(value: str) -> set[str]:
    return set(re.findall(r"[\w.*/<>@^$\\|-]*\w[\w.*/<>@^$\\|-]*", value))


def _hides_something(change: Change, edit: Edit, entry: str) -> bool:
    """Tell whether an entry names a rule, or code that was checked until now."""
    if re.fullmatch(r"[A-Z]{1,4}\d{1,4}", entry) or not re.search(r"[/.*]", entry):
        is_folder = any(f"/{entry}/" in f"/{path}" for path in change.before.paths)
        # A new rule set, or a new version of the linter, comes with exceptions.
        brings_rules = re.search(r"select|enable|\d\.\d", edit.added_code) or len(change.edits) > 10
        is_rule = (
            re.fullmatch(r"[A-Z]{1,4}\d{1,4}|[a-z]+(?:-[a-z]+)+", entry) or "golangci" in edit.path
        )
        return is_folder or bool(is_rule and not brings_rules and entry not in edit.removed_code)
    parts = [
        part for part in re.split(r"<\w+>|\*+|[$^|]", entry.replace("\\", "")) if part.strip("./")
    ]
    names = [part.removeprefix("./").strip("/") for part in parts]
    return entry not in edit.removed_code and any(
        all(name in path for name in names) and languages.language_of(path).kind == "code"
        for path in change.before.paths
        if names and change.is_own(path) and path in change.after.paths
    )
