"""Recognise the shell commands that run tests or linters, and tell whether they passed."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from muscle_daemon import languages

Purpose = Literal["test", "lint"]
"""What a check is for. `lint` includes compilers and type checkers."""

_CHECK = re.compile(
    r"(?:^|[;&|(\n] *)"
    r"(?:(?:\w+=\S*|env|time|timeout \S+|npx|bunx|\S*python[\d.]* -m|(?:uv|poetry|pdm|hatch) run"
    r"|(?:pnpm|bundle) exec|\S*muscle exec(?: --)?) )*(?:\S*/)?"
    rf"(?P<tool>{languages.any_pattern('check_commands')}"
    r"|scripts/test|muscle (?:check|verify|review)"
    r"|(?:mvnw?|gradlew?|dotnet|make|just) (?:\S+ )*?(?:test|check|verify|lint))\b(?![./])"
)
_TESTS = re.compile(r"test|tox|nox|jest|mocha|rspec|phpunit|verify|muscle check")
_REDIRECTION = re.compile(r"\d?>&\d|&>")
_FAILURE = re.compile(
    r"(?m)\b[1-9]\d* (?:failed|failing|errors?)\b|^(?:--- )?FAIL"
    r"|^error\b|\berror TS\d|^# fail [1-9]"
)
_SUCCESS = re.compile(r"(?m)\b\d+ pass(?:ed|ing)\b|^ok\s|^OK\b|^All checks passed|^Success:")
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-? ?['"\\]?([A-Za-z_]\w*)['"]?""")
_LONGEST = 2000


class CheckCommand(NamedTuple):
    purpose: Purpose
    tool: str
    rest: str
    """The part of the command line that follows the tool's name."""


def without_heredocs(command: str) -> str:
    """Remove the bodies of here-documents from a command, since they are data and not commands."""
    if "<<" not in command:
        return command
    lines, end = [], None
    for line in command.split("\n"):
        if end is None:
            lines.append(line)
            end = opening[1] if (opening := _HERE_DOCUMENT.search(line)) else None
        elif line.strip() == end:
            end = None
    return "\n".join(lines)


def check_in(command: str, own: Mapping[str, Purpose] | None = None) -> CheckCommand | None:
    """Find a test or lint command in a shell line. `own` adds those from the project's settings."""
    command = command[:_LONGEST].strip()
    if found := _CHECK.search(command):
        purpose: Purpose = "test" if _TESTS.search(found["tool"]) else "lint"
        return CheckCommand(purpose, found["tool"], command[found.end() :])
    for line, purpose in (own or {}).items():
        if named := re.search(rf"(?:^|[;&|(\n] *){re.escape(line)}(?![\w./-])", command):
            return CheckCommand(purpose, line, command[named.end() :])
    return None


def outcome(check: CheckCommand, status: int | None, output: str = "") -> str:
    """Return `passed`, `failed` or `unknown`, from the exit status or else from the output."""
    rest = _REDIRECTION.sub("", check.rest.strip())
    # After a pipe or a `;`, the status is another command's. After `&&`, a failure may be too.
    if status is None or re.search(r"[|;\n&]", rest.replace("&&", "" if status == 0 else "&")):
        end = output[-_LONGEST:]
        if _FAILURE.search(end):
            return "failed"
        return "passed" if _SUCCESS.search(end) else "unknown"
    return "failed" if status else "passed"
