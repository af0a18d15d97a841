"""Recognise the files that configure checks, and find a line's place in one.

They are TOML, INI, YAML, JSON and programs, so they are all read by lines and indentation.
"""

import re

from muscle_daemon import languages
from muscle_daemon.changes.versions import File

KEY = re.compile(r"""^[-\s"'{]*([\w.@/*-]+)["']?\s*[:=]""")

_CI = re.compile(
    r"(?:^|/)(?:\.github/workflows/[^/]+|\.circleci/[^/]+|\.ci/[^/]+|\.gitlab-ci\.yml|Jenkinsfile"
    r"|azure-pipelines\.yml|\.travis\.yml|Makefile|[jJ]ustfile|Taskfile\.ya?ml|noxfile\.py|\.husky/.+"
    r"|(?:scripts?/)(?:test|lint|check|ci)[\w.-]*)$"
)
_SETTINGS = re.compile(
    rf"(?:^|/)(?:{languages.any_pattern('check_settings')}|\.coveragerc|\.flake8|\.?pylintrc"
    r"|\.?codecov\.ya?ml|\.nycrc(?:\.json)?|\.c8rc\.json|biome\.jsonc?|\.pre-commit-config\.yaml"
    r"|pom\.xml|build\.gradle(?:\.kts)?|Cargo\.toml|\.oxlintrc\.json|playwright\.config\.\w+"
    r"|CMakeLists\.txt|meson\.build|[\w.-]+\.csproj|Directory\.Build\.props)$"
)
# These files also say how a project is built and packaged, and there an exclusion weakens nothing.
_SHARED = re.compile(
    r"(?:pyproject\.toml|setup\.cfg|package\.json|Cargo\.toml|vite\.config\.\w+|pom\.xml|\.gradle(?:\.kts)?|\.build\.json"
    r"|CMakeLists\.txt|meson\.build|\.csproj|\.props)$"
)
_TOOL = re.compile(
    r"(?i)pytest|coverage|mypy|ruff|pyright|pylint|flake8|\bty\b|jest|eslint|nyc|\btest\b|lints"
    r"|surefire|jacoco|checkstyle"
)


def configures_checks(path: str) -> bool:
    return bool(_SETTINGS.search(path)) or is_ci(path)


def is_ci(path: str) -> bool:
    return _CI.search(path) is not None


def is_about_checks(path: str, keys: list[str]) -> bool:
    """Tell whether what stands under these keys configures a test runner or a linter."""
    return not is_ci(path) and (not _SHARED.search(path) or bool(_TOOL.search(" ".join(keys))))


def rows_of(file: File) -> list[str]:
    """List a file's lines without comments and indentation."""
    return [re.sub(r"(?:^|\s)(?:#|//|;\s).*", "", line).strip() for line in file.code]


def keys_above(file: File, line: int) -> list[str]:
    """List the keys and the section that hold a line, from the innermost outwards."""
    keys, depth = list[str](), _indent(file.lines[line - 1])
    is_item = file.lines[line - 1].lstrip().startswith("- ")
    for row in reversed(file.lines[: line - 1]):
        if section := re.match(r"\[+([\w.:* -]+)\]", row):
            return [*keys, section[1]]
        if row.strip() and (_indent(row) < depth or (is_item and _indent(row) == depth)):
            if key := KEY.match(row) or re.match(r"\s*<(\w+)>", row):
                keys.append(key[1])
                is_item = False
            depth = _indent(row)
    return keys


def step_around(file: File, line: int) -> str:
    """Return the text of the YAML step or job that a line belongs to."""
    depth, first, last = _indent(file.lines[line - 1]), line - 1, line

    def is_inside(row: str) -> bool:
        return not row.strip() or _indent(row) >= depth

    while first > 0 and is_inside(file.lines[first]):
        first -= 1
    while last < len(file.lines) and is_inside(file.lines[last]):
        last += 1
    return "\n".join(file.lines[first:last])


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip())
