"""Measure reviews blind: pick changes, pool what each reviewer said, and count the labels.

docs/reference/quality.md gives the method. A folder holds one measurement:

    cases.json             the changes, and what is known to be wrong with each
    ARM/CASE/              a checkout for one reviewer
    ARM/CASE.json          its findings: {"findings": [...]}, or a `muscle review --json` report
    pool/CASE.json         every arm's findings, shuffled and without their origin
    pool/CASE.labels.json  {"labels": [{"id", "real", "defect", "known"}]}
"""

import hashlib
import itertools
import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

import quality_cases
from quality_kit import read, write

_UNTIL = "2025-12-31"
_BLAMED_EACH = 4
_PULL_REQUESTS = {
    "build": "sveltejs/svelte#15250 infiniflow/ragflow#6691 infiniflow/ragflow#5065 "
    "wavetermdev/waveterm#1755 gofr-dev/gofr#1325 browser-use/browser-use#857 "
    "alibaba/spring-ai-alibaba#869",
    "measure": "sveltejs/svelte#16232 infiniflow/ragflow#6553 wavetermdev/waveterm#1793 "
    "wavetermdev/waveterm#1998 gofr-dev/gofr#1395 browser-use/browser-use#3172 ollama/ollama#8938",
}
_BLAMED = {
    "build": "usememos/memos infiniflow/ragflow",
    "measure": "honojs/hono pydantic/pydantic-ai charmbracelet/crush atuinsh/atuin "
    "marimo-team/marimo",
}
_FOLDER = click.argument("folder", type=click.Path(path_type=Path))
_ARMS = click.argument("arms", nargs=-1, required=True)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@_FOLDER
@click.option("--set", "which", type=click.Choice(list(_BLAMED)), required=True)
@click.option("--dataset", type=click.Path(path_type=Path), required=True)
@click.option("--clones", required=True, help="A clone's path, with {owner} and {name} in it.")
def pick(folder: Path, which: str, dataset: Path, clones: str) -> None:
    """Choose the changes of a set. --dataset is AACR-Bench's positive_samples.json."""
    cases = []
    for each in (_PULL_REQUESTS[which] + " " + _BLAMED[which]).split():
        owner, name, *number = each.replace("#", "/").split("/")
        clone = clones.format(owner=owner, name=name)
        if number:
            cases.append(quality_cases.pull_request(dataset, clone, name, int(number[0])))
        else:
            cases += itertools.islice(quality_cases.blamed(clone, name, _UNTIL), _BLAMED_EACH)
    write(folder / "cases.json", [case._asdict() for case in cases])


@main.command()
@_FOLDER
@_ARMS
def checkout(folder: Path, arms: list[str]) -> None:
    """Give each arm a checkout of every change."""
    for case, arm in itertools.product(_cases(folder), arms):
        quality_cases.check_out(case, folder / arm / case.name)


@main.command()
@_FOLDER
@_ARMS
def pool(folder: Path, arms: list[str]) -> None:
    """Pool the arms' findings for labelling. The order is that of their digests."""
    for case in _cases(folder):
        found = {row["id"]: row for arm in arms for row in _findings(folder, arm, case.name)}
        pooled = {"known": case.known, "findings": [found[key] for key in sorted(found)]}
        write(folder / "pool" / f"{case.name}.json", pooled)


@main.command()
@_FOLDER
@_ARMS
def table(folder: Path, arms: list[str]) -> None:
    """Print each arm's findings, distinct real defects and precision, for each kind of change."""
    click.echo("changes  arm  findings  real  defects  precision  known  mean tokens  most tokens")
    cases = _cases(folder)
    pulls = [case for case in cases if not case.is_blamed]
    kinds = {"pulls": pulls, "blamed": [case for case in cases if case.is_blamed], "all": cases}
    for (kind, chosen), arm in itertools.product(kinds.items(), arms):
        counts = [_count(folder, arm, case.name) for case in chosen]
        total = sum(counts, Counter[str]())
        precision = f"{total['real'] / max(1, total['findings']):.0%}"
        tokens = total["tokens"] // len(chosen), max(count["tokens"] for count in counts)
        row = total["findings"], total["real"], total["defects"], precision, total["known"]
        click.echo("  ".join(map(str, (kind, arm, *row, *tokens))))


def _count(folder: Path, arm: str, name: str) -> Counter[str]:
    labels = {row["id"]: row for row in read(folder / "pool" / f"{name}.labels.json")["labels"]}
    given = [labels[finding["id"]] for finding in _findings(folder, arm, name)]
    real = [label for label in given if label["real"]]
    return Counter(
        findings=len(given),
        real=len(real),
        defects=len({label["defect"] for label in real}),
        known=len({label["defect"] for label in real if label["known"]}),
        tokens=read(folder / arm / f"{name}.json").get("prompt_tokens", 0),
    )


def _findings(folder: Path, arm: str, name: str) -> list[dict[str, Any]]:
    report = read(folder / arm / f"{name}.json")
    rows = []
    for finding in report.get("findings", report.get("issues")):
        row = {key: finding[key] for key in ("file", "line", "title", "description")}
        rows.append({"id": hashlib.sha256(json.dumps(row).encode()).hexdigest()[:6]} | row)
    return rows


def _cases(folder: Path) -> list[quality_cases.Case]:
    return [quality_cases.Case(**row) for row in read(folder / "cases.json")]


if __name__ == "__main__":
    main()
