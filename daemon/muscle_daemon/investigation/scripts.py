"""Find the user's files that a bisect command needs, and copy them into each commit's copy."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from muscle_client.wire.project import STATE_NAME, is_within
from muscle_daemon.languages import is_test
from muscle_daemon.workspace.git import Git

_LONG_AGO = 10**9
_RUNNER = re.compile(
    r"(?:ba|da|z|k)?sh|python[\d.]*|pypy\d*|node|deno|bun|tsx|ruby|perl|php|lua|java|Rscript"
    r"|pytest|jest|vitest|mocha|run|source|\."
)
_WRAPPER = re.compile(r"!|env|exec|time|timeout|nice|if|then|else|do|\{|\w+=.*|\d+[smh]?")


class Script(NamedTuple):
    path: str
    content: bytes
    mode: int
    always: bool
    """If this is false, the script is copied only into commits that lack their own version."""


async def needed_by(command: str, git: Git, head: str) -> list[Script]:
    """Read the files that the command needs now, so that later edits cannot affect any step."""
    scripts = []
    for path, is_run in dict(sorted(_named(command, git.root))).items():
        entry = (await git.run("ls-tree", head, "--", path)).split()
        # A tracked file that is only looked at, as by grep, is the thing under test.
        if entry and not is_run:
            continue
        edited = not entry or entry[2].decode() != await git.line("hash-object", "--", path)
        with open(os.path.join(git.root, path), "rb") as file:
            scripts.append(Script(path, file.read(), os.fstat(file.fileno()).st_mode, edited))
    return scripts


def put(script: Script, root: str) -> bool:
    """Write the script into the copy at `root` if it belongs there, and tell whether it did."""
    target = os.path.join(root, script.path)
    folder = os.path.dirname(target)
    # In the copy a folder can be a link into the user's tree, as a virtual environment is.
    if os.path.realpath(folder) != folder or (os.path.lexists(target) and not script.always):
        return False
    os.makedirs(folder, exist_ok=True)
    if os.path.isdir(target) and not os.path.islink(target):
        shutil.rmtree(target)
    elif os.path.lexists(target):
        os.unlink(target)
    with open(target, "xb") as file:
        file.write(script.content)
    os.chmod(target, script.mode & 0o777)
    # In `make && ./app` the file is a product of the build, and must not look up to date.
    os.utime(target, (_LONG_AGO, _LONG_AGO))
    return True


def relocated(command: str, checkout: str, root: str) -> str:
    """Redirect a command's absolute paths to the copy, or each step would test the checkout."""
    return re.sub(rf"(?<![\w./-]){re.escape(checkout)}(?![^/\s\"';&|)])", lambda _: root, command)


def _named(command: str, checkout: str) -> Iterator[tuple[str, bool]]:
    """Yield each file that the command names, with whether the command runs it."""
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # The shell will say what is wrong with it.
        return
    folder, starts, runner, before = checkout, True, False, ""
    for word in words:
        if word in (";", "&&", "||", "|", "&", "(", ")"):
            starts, runner = True, False
        elif before == "cd":
            folder = os.path.normpath(os.path.join(folder, word))
        elif not (starts and _WRAPPER.fullmatch(word)):
            path = _file(word.partition("::")[0].rpartition("=")[2], folder, checkout)
            if path and ">" not in before:
                yield path, starts or runner or is_test(path)
            runner = bool(_RUNNER.fullmatch(os.path.basename(word))) or (runner and not path)
            starts = False
        before = word


def _file(name: str, folder: str, checkout: str) -> str | None:
    full = os.path.normpath(os.path.join(folder, name))
    if not is_within(full, checkout) or os.path.realpath(full) != full or not os.path.isfile(full):
        return None
    path = os.path.relpath(full, checkout)
    return None if {".git", STATE_NAME} & set(path.split("/")) else path
