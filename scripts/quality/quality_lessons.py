"""Measure lessons blind: learn from a project's fixes, pool the findings, and replay later edits.

docs/reference/quality.md gives the method. A folder holds one measurement:

    NAME/                  a checkout, with no later history
    NAME.json              the clone, the later commits, and the job that learns
    pool/NAME.json         the findings that muscle showed
    pool/NAME.labels.json  {"labels": [{"id", "real"}]}
"""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import click

from quality_cases import git
from quality_kit import check_out, hook, move_to, muscle, read, recent_commits, write

_FIXES = 30
_LATER_COMMITS = 200
_CONTEXT = 3
_CHECKOUT = click.argument("checkout", type=click.Path(path_type=Path, resolve_path=True))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@_CHECKOUT
@click.argument("clone")
def start(checkout: Path, clone: str) -> None:
    """Check a clone out as it was 200 commits ago, and start the job for an agent to answer."""
    base, *later = recent_commits(clone, _LATER_COMMITS + 1)
    check_out(clone, base, checkout)
    muscle(checkout, "init", "--non-interactive")
    job = muscle(checkout, "learn", "--provider", "agent", "--limit", str(_FIXES))["job_id"]
    write(_beside(checkout), {"clone": clone, "later": later, "job": job})
    click.echo(job)


@main.command()
@_CHECKOUT
def pool(checkout: Path) -> None:
    """List the findings for labelling, once the job has ended."""
    keys = "id", "file", "line", "title", "description"
    found = [{key: finding[key] for key in keys} for finding in _shown(checkout)]
    write(checkout.parent / "pool" / f"{checkout.name}.json", {"findings": found})


@main.command()
@_CHECKOUT
def table(checkout: Path) -> None:
    """Print the findings that are real, the fixes that led to one, and the requests."""
    labels = read(checkout.parent / "pool" / f"{checkout.name}.labels.json")["labels"]
    is_real, shown = {row["id"]: row["real"] for row in labels}, _shown(checkout)
    real = [finding for finding in shown if is_real[finding["id"]]]
    fixes = {finding["learned_from"]["commit"] for finding in real}
    result = _result(checkout)
    click.echo(
        f"{checkout.name}: {len(real)} of {len(shown)} real, from {len(fixes)} of {_FIXES} fixes; "
        f"{result['judged']} judged, {result['model_requests']} requests, "
        f"{result['tokens_used']} tokens"
    )


@main.command()
@_CHECKOUT
def replay(checkout: Path) -> None:
    """Make the later commits as an agent's edits, and count those of which a lesson speaks."""
    plan, counts = read(_beside(checkout)), Counter[str]()
    git(checkout, "fetch", "--quiet", plan["clone"], plan["later"][-1])
    muscle(checkout, "daemon", "start")
    for commit in plan["later"]:
        names = git(checkout, "diff", "--name-only", "-z", "--diff-filter=AM", "HEAD", commit)
        hook(checkout, commit, "SessionStart", source="startup")
        for name in names.split("\0")[:-1]:
            said = "".join(_edit(checkout, commit, name))
            counts["edits"] += 1
            counts["spoken"] += any(mark in said for mark in ("check-", "Lessons from this"))
        move_to(checkout, commit)
    click.echo(f"{checkout.name}: a lesson spoke in {counts['spoken']} of {counts['edits']} edits")


def _edit(checkout: Path, commit: str, name: str) -> Iterator[str]:
    """Change one file as the commit did, in one edit, and yield what the hooks say."""
    path, after = checkout / name, git(checkout, "show", f"{commit}:{name}")
    before = path.read_text(errors="replace") if path.is_file() else ""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    steps = [
        {
            "old_string": "".join(old[group[0][1] : group[-1][2]]),
            "new_string": "".join(new[group[0][3] : group[-1][4]]),
        }
        for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)
    ]
    call = {"tool_name": "MultiEdit", "tool_input": {"file_path": str(path), "edits": steps}}
    yield hook(checkout, commit, "PreToolUse", **call)
    git(checkout, "checkout", "--quiet", commit, "--", name)
    yield hook(checkout, commit, "PostToolUse", **call, tool_response={"originalFile": before})


def _beside(checkout: Path) -> Path:
    return checkout.with_name(f"{checkout.name}.json")


def _result(checkout: Path) -> Any:
    return muscle(checkout, "diagnosis", "--job-id", read(_beside(checkout))["job"])


def _shown(checkout: Path) -> list[Any]:
    return [finding for finding in _result(checkout)["siblings"] if finding["state"] != "lead"]


if __name__ == "__main__":
    main()
