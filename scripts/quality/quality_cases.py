"""Choose the changes that a review is measured on, and check each out without its future."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from muscle_daemon.languages import is_test, language_of

_FIX = re.compile(r"(?i)(?:[\w-]+: )?(?:bug)?fix")
_NOT_A_BUG = re.compile(
    r"(?i)\b(?:typos?|docs?|lint\w*|ci|tests?|build|deps?|types?|typing|style|format\w*|clippy"
    r"|warnings?|comments?|flaky|spelling|wording|css|ui|i18n|examples?)\b"
)
_LARGEST_FIX = 30
_LINES = range(20, 501)
_MOST_FILES = 15
_OLDEST_SECONDS = 180 * 86400


class Case(NamedTuple):
    name: str
    repository: str
    base: str
    head: str
    known: list[str]
    """What is known to be wrong with the change: review comments, or the later fix."""
    is_blamed: bool = False


def git(folder: str | Path, *arguments: str) -> str:
    command = ["git", "-C", str(folder), *arguments]
    done = subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
    return done.stdout


def pull_request(dataset: Path, repository: str, name: str, number: int) -> Case:
    """Take one pull request, with its verified comments, from AACR-Bench's positive samples."""
    rows = json.loads(dataset.read_bytes())
    row = next(row for row in rows if row["githubPrUrl"].endswith(f"/{name}/pull/{number}"))
    head = row["target_commit"]
    base = git(repository, "merge-base", row["source_commit"], head).strip()
    known = [f"{each['path']}:{each['from_line']}: {each['note']}" for each in row["comments"]]
    return Case(f"{name}-{number}", repository, base, head, known)


def blamed(repository: str, name: str, until: str) -> Iterator[Case]:
    """Yield the commits that a small fix blames, going back through the fixes before `until`."""
    seen = set()
    for line in git(repository, "log", "--no-merges", f"--until={until}", "--format=%H %s").split(
        "\n"
    ):
        fix, _, subject = line.partition(" ")
        if not _FIX.match(subject) or _NOT_A_BUG.search(subject):
            continue
        code = {path: lines for path, lines in _changed(repository, fix).items() if _is_code(path)}
        if not 0 < sum(code.values()) <= _LARGEST_FIX:
            continue
        culprits = {commit for path in code for commit in _authors(repository, fix, path)}
        if len(culprits) != 1 or (head := culprits.pop()) in seen:
            continue
        changed = _changed(repository, head)
        age = _time_of(repository, fix) - _time_of(repository, head)
        fits = sum(changed.values()) in _LINES and len(changed) <= _MOST_FILES
        if fits and age <= _OLDEST_SECONDS:
            seen.add(head)
            known = git(repository, "show", "--format=%B", fix, "--", *code)
            base = git(repository, "rev-parse", f"{head}^").strip()
            yield Case(f"{name}-{head[:7]}", repository, base, head, [known], is_blamed=True)


def check_out(case: Case, folder: Path) -> None:
    """Make a repository of two commits, `main` and `change`, with nothing that came later."""
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet", "--initial-branch=main")
    borrowed = folder / ".git/objects/info/alternates"
    objects = git(case.repository, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    borrowed.write_text(objects)
    span = f"{case.base}..{case.head}"
    messages = git(case.repository, "log", "--reverse", "--no-merges", "--format=%B", span)
    _commit_tree(folder, case.base, "Before the change")
    git(folder, "switch", "--quiet", "--create", "change")
    _commit_tree(folder, case.head, messages)
    git(folder, "repack", "--quiet", "-a", "-d")
    borrowed.unlink()
    git(folder, "reset", "--quiet", "--hard")


def _commit_tree(folder: Path, commit: str, message: str) -> None:
    """Commit another commit's files, less those that a partial clone lacks."""
    git(folder, "read-tree", commit)
    objects = git(folder, "rev-list", "--objects", "--missing=print", f"{commit}^{{tree}}")
    missing = set(re.findall(r"(?m)^\?(\w+)", objects))
    for entry in git(folder, "ls-files", "--stage", "-z").split("\0")[:-1]:
        if entry.split()[1] in missing:
            git(folder, "update-index", "--force-remove", "--", entry.partition("\t")[2])
    author = "-c", "user.name=Author", "-c", "user.email=author@example.com"
    git(folder, *author, "commit", "--quiet", "--message", message)


def _is_code(path: str) -> bool:
    language = language_of(path)
    return language.kind == "code" and language.name != "css" and not is_test(path)


def _changed(repository: str, commit: str) -> dict[str, int]:
    output = git(repository, "show", "--numstat", "--no-renames", "--format=", commit)
    rows = (line.split("\t") for line in output.splitlines())
    return {path: int(added) + int(removed) for added, removed, path in rows if added != "-"}


def _authors(repository: str, fix: str, path: str) -> set[str]:
    """Return the commits that wrote the lines which a fix removed from a file."""
    diff = git(repository, "show", "--unified=0", "--format=", fix, "--", path)
    hunks = re.findall(r"(?m)^@@ -(\d+)(?:,(\d+))? ", diff)
    ranges = [f"-L{first},+{count or 1}" for first, count in hunks if count != "0"]
    if not ranges:
        return set()
    blame = git(repository, "blame", "-w", "-M", "--porcelain", *ranges, f"{fix}^", "--", path)
    return set(re.findall(r"(?m)^([0-9a-f]{40}) ", blame))


def _time_of(repository: str, commit: str) -> int:
    return int(git(repository, "show", "--no-patch", "--format=%ct", commit))
