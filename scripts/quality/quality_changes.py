"""Measure the checks on a change blind: on a project's commits, and on mistakes planted in it.

docs/reference/quality.md gives the method. A folder holds one measurement:

    NAME/                  a checkout
    NAME.plants/*.patch    the planted mistakes
    pool/NAME.json         the findings in its last commits
    pool/NAME.labels.json  {"labels": [{"id", "real", "wanted", "bug"}]}
"""

from pathlib import Path
from typing import Any

import click

from quality_cases import git
from quality_kit import check_out, muscle, read, write

_COMMITS = 200
_CHECKOUT = click.argument("checkout", type=click.Path(path_type=Path, resolve_path=True))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@_CHECKOUT
@click.argument("clone")
def start(checkout: Path, clone: str) -> None:
    """Make a checkout of a clone's latest commit."""
    check_out(clone, git(clone, "rev-parse", "HEAD").strip(), checkout)


@main.command()
@_CHECKOUT
def pool(checkout: Path) -> None:
    """Review each of the last 200 commits that are no merges, and list the findings."""
    muscle(checkout, "init", "--non-interactive")
    found, gaps = [], []
    for commit in git(checkout, "rev-list", "--no-merges", f"-{_COMMITS}", "HEAD").split():
        issues, missed = _review(checkout, "--commit", commit)
        found += [each | {"id": f"{commit[:7]}-{each['id']}", "commit": commit} for each in issues]
        gaps += [f"{commit[:7]}: {reason}" for reason in missed]
    muscle(checkout, "daemon", "stop")
    write(checkout.parent / "pool" / f"{checkout.name}.json", {"findings": found, "gaps": gaps})


@main.command()
@_CHECKOUT
def table(checkout: Path) -> None:
    """Print the real high findings, the commits with an unwanted finding, and the bugs."""
    folder = checkout.parent / "pool"
    labels = {row["id"]: row for row in read(folder / f"{checkout.name}.labels.json")["labels"]}
    pooled = read(folder / f"{checkout.name}.json")
    found = [finding | labels[finding["id"]] for finding in pooled["findings"]]
    high = [finding for finding in found if finding["severity"] == "HIGH"]
    unwanted = {finding["commit"] for finding in found if not finding["wanted"]}
    click.echo(
        f"{checkout.name}: {len(found)} findings, {sum(f['real'] for f in found)} real; "
        f"{len(high)} high, {sum(f['real'] for f in high)} real; "
        f"unwanted in {len(unwanted)} of {_COMMITS} commits; {len(pooled['gaps'])} gaps"
    )
    for finding in (finding for finding in found if finding["bug"]):
        click.echo(f"  {finding['commit'][:9]} {finding['rule']}: {finding['bug']}")


@main.command()
@_CHECKOUT
def planted(checkout: Path) -> None:
    """Apply each planted mistake in turn, and print what a review says of it."""
    for patch in sorted(checkout.with_name(f"{checkout.name}.plants").glob("*.patch")):
        git(checkout, "apply", str(patch))
        try:
            issues, _ = _review(checkout, "--changed", sources=("change", "ruff", "ast-grep"))
        finally:
            git(checkout, "apply", "--reverse", str(patch))
        said = "; ".join(f"{each['rule']}: {each['title']}" for each in issues)
        click.echo(f"{checkout.name} {patch.stem}: {said or 'MISSED'}")


def _review(
    checkout: Path, *scope: str, sources: tuple[str, ...] = ("change",)
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the findings of a review with no model, and why any checks did not run."""
    report = muscle(checkout, "review", *scope, "--no-linters", "--no-db")
    if "error" in report:
        return [], [report["error"]["message"]]
    keys = "id", "rule", "severity", "file", "line", "title", "description"
    issues = [{key: f[key] for key in keys} for f in report["issues"] if f["source"] in sources]
    gaps = report["coverage"]["failed"] + report["coverage"]["skipped"]
    return issues, [gap["reason"] for gap in gaps if gap["stage"] == "changes"]


if __name__ == "__main__":
    main()
