"""Make checkouts, run the installed programs in them, and keep results, for all measurements."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from quality_cases import git


def recent_commits(clone: str, count: int) -> list[str]:
    """List the last commits of the main line, oldest first."""
    return git(clone, "rev-list", "--first-parent", "--reverse", f"-{count}", "HEAD").split()


def check_out(clone: str, commit: str, checkout: Path) -> None:
    """Make a repository at a commit, in which no branch or tag leads to anything later."""
    checkout.mkdir(parents=True)
    git(checkout, "init", "--quiet", "--initial-branch=main")
    # A partial clone cannot be fetched from, so its objects are borrowed.
    objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    (checkout / ".git/objects/info/alternates").write_text(objects)
    move_to(checkout, commit)


def move_to(checkout: Path, commit: str) -> None:
    """Check a commit out, less the large files that a partial clone lacks."""
    git(checkout, "update-ref", "HEAD", commit)
    subprocess.run(["git", "read-tree", "--reset", "-u", commit], cwd=checkout, capture_output=True)
    git(checkout, "reset", "--quiet", "--no-refresh")


def muscle(checkout: Path, *arguments: str) -> Any:
    return json.loads(_run(checkout, "muscle", [*arguments, "--json"], ""))


def read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1))


def hook(checkout: Path, session: str, event: str, **fields: object) -> str:
    payload = {"hook_event_name": event, "session_id": session, "cwd": str(checkout), **fields}
    return _run(checkout, "muscle-hook", [], json.dumps(payload))


def _run(checkout: Path, program: str, arguments: list[str], stdin: str) -> str:
    """Run an installed program with a home folder that holds no keys."""
    command = [str(Path(sys.executable).with_name(program)), *arguments]
    env = {"HOME": str(checkout.parent), "PATH": os.environ["PATH"]}
    return subprocess.run(
        command, cwd=checkout, env=env, input=stdin, capture_output=True, text=True
    ).stdout
