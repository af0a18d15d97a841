"""Score the search for a task's files on a repository's own history.

Each commit's subject is the task, and a clone is put at the commit's parent, so the search sees
neither the change nor any later one. Commits that modify from one to ten files count.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from muscle_client import Client

_TOP = 5
_WIDEST = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="it is cloned, and not changed")
    parser.add_argument("--commits", type=int, default=200, help="how many of the newest to try")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        _git(folder, "clone", "--quiet", str(options.repository.resolve()), ".")
        limit = f"--max-count={options.commits}"
        commits = _git(folder, "rev-list", "--min-parents=1", "--no-merges", limit, "HEAD")
        with Client(folder) as client:
            trials = [trial for sha in commits if (trial := _trial(client, folder, sha))]
    print(f"{len(trials)} of the {len(commits)} commits up to {commits[0][:12]} count.")
    for index, label in enumerate(("The search", "The most changed files")):
        shares = [trial[index] for trial in trials] or [0]
        print(
            f"{label}: a changed file is in the top {_TOP} for"
            f" {sum(map(bool, shares)) / len(shares):.0%} of commits,"
            f" and on average {sum(shares) / len(shares):.0%} of a commit's files are."
        )


def _trial(client: Client, folder: str, sha: str) -> tuple[float, float] | None:
    """Return the shares of a commit's files that the search and a most-changed-files guess find."""
    changed = set(_git(folder, "diff", "--name-only", "--diff-filter=M", f"{sha}^", sha))
    subject = "".join(_git(folder, "log", "-1", "--format=%s", sha))
    if not subject or not 0 < len(changed) <= _WIDEST:
        return None
    _git(folder, "checkout", "--quiet", "--force", f"{sha}^")
    answer = client.call("foresight", task=subject, limit=_TOP, no_write=True)
    found = {each["file"] for each in answer["files"]}
    lately = Counter(_git(folder, "log", "-100", "--no-merges", "--name-only", "--format="))
    guessed = {path for path, _ in lately.most_common(_TOP)}
    return len(found & changed) / len(changed), len(guessed & changed) / len(changed)


def _git(folder: str, *arguments: str) -> list[str]:
    command = ["git", "-c", "core.quotePath=false", *arguments]
    output = subprocess.check_output(command, cwd=folder, text=True, errors="replace")
    return [line for line in output.split("\n") if line]


if __name__ == "__main__":
    main()
