"""Find the linters for shell scripts, GitHub workflows and Dockerfiles, where they are installed.

A project that has not configured one gets only its checks for bugs, and not those for style.
"""

import contextlib
import json
import re
from collections.abc import Iterator

from muscle_daemon.domain.evaluation import Problem
from muscle_daemon.languages import language_of
from muscle_daemon.languages.tooling.tool import Output, ParsedOutput, Selection, Tool, ToolSite

NAMES = ("shellcheck", "actionlint", "hadolint")

_MOST_FILES = 2000
_WORKFLOW = re.compile(r"\./\.github/workflows/[^/]+\.ya?ml$")
_DOCKERFILE = re.compile(r"(?i)[/.](docker|container)file(\.(?!dockerignore|md|j2|in|tm?pl)\w+)?$")
_OTHER_SHELL = re.compile(r"\.(zsh|fish)\n|\n#!.*\b(zsh|fish)\b")
# These are about `#!` lines, about variables and files that other scripts provide, and about idiom.
_SHELL_STYLE = (
    "--exclude=SC1008,SC1071,SC2096,SC2148,SC1090,SC1091,SC2034,SC2154,"
    "SC2046,SC2155,SC2164,SC2206,SC2207"
)
# These ask for pinned versions, and for idioms.
_DOCKER_STYLE = (
    "3002 3003 3006 3007 3008 3013 3016 3018 3025 3028 3033 3037 3041 3042 3045 4001 4006"
)
# Exit status 1 means only that shellcheck has something to say, which may be just a warning.
_LENIENT = ["/bin/sh", "-c", '"$@"; [ $? -le 1 ]', "sh"]


def detect(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    paths = selection.under("")
    if (program := site.program("shellcheck")) and (files := _scripts(site, paths)):
        plain = [] if site.has("", ".shellcheckrc") else ["--severity=warning", _SHELL_STYLE]
        command = [*_LENIENT, program, "--format=json", *plain, *files]
        yield Tool("shellcheck", "lint", "", command, _read, sets_verdict=True)
    if (program := site.program("actionlint")) and (files := _matching(_WORKFLOW, paths)):
        # Without a configuration, it cannot know the labels of a project's own runners.
        is_set_up = site.has(".github", "actionlint.yaml", "actionlint.yml")
        plain = [] if is_set_up else ["-ignore", 'label ".+" is unknown']
        command = [program, "-format", "{{json .}}", *plain, *files]
        env = {"SHELLCHECK_OPTS": f"--severity=error {_SHELL_STYLE}"}
        yield Tool("actionlint", "lint", "", command, _read_actionlint, env)
    if (program := site.program("hadolint")) and (files := _matching(_DOCKERFILE, paths)):
        codes = [
            *(f"DL{code}" for code in _DOCKER_STYLE.split()),
            *re.findall(r"SC\d+", _SHELL_STYLE),
        ]
        is_set_up = site.has("", ".hadolint.yaml", ".hadolint.yml")
        plain = [] if is_set_up else [f"--ignore={code}" for code in codes]
        command = [program, "--format=json", "--no-fail", *plain, *files]
        yield Tool("hadolint", "lint", "", command, _read, sets_verdict=True)


def _matching(pattern: re.Pattern[str], paths: list[str]) -> list[str]:
    return [*filter(pattern.search, paths)][:_MOST_FILES]


def _scripts(site: ToolSite, paths: list[str]) -> list[str]:
    found = []
    for path in paths:
        if language_of(path).name in ("shell", "other"):
            first_line = _first_line(site.path(path))
            is_shell = language_of(path, first_line).name == "shell"
            if is_shell and not _OTHER_SHELL.search(f"{path}\n{first_line}"):
                found.append(path)
    return found[:_MOST_FILES]


def _first_line(path: str) -> str:
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return file.readline(200).rstrip()
    return ""


def _read(output: Output) -> ParsedOutput:
    """Read the errors and warnings of shellcheck or hadolint, whose formats are alike."""
    problems = []
    for row in json.loads(output.stdout):
        rule = f"SC{row['code']}" if isinstance(row["code"], int) else row["code"]
        if row["level"] in ("error", "warning"):
            is_warning = row["level"] == "warning"
            problems.append(Problem(row["file"], row["line"], row["message"], rule, is_warning))
    return ParsedOutput(problems)


def _read_actionlint(output: Output) -> ParsedOutput:
    rows = json.loads(output.stdout) or []
    return ParsedOutput([Problem(r["filepath"], r["line"], r["message"], r["kind"]) for r in rows])
