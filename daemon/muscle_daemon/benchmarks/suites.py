"""Load the bundled suites, whose cases are clean code plus the edits that plant its bugs."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from muscle_daemon.benchmarks.cases import Bug, Case, Planted, PlantedCommit, Span, Suite, Tree
from muscle_daemon.domain.text import digest
from muscle_daemon.system import yaml_text

_FOLDER = os.path.join(os.path.dirname(__file__), "data")
_ABOUT = (
    "Small, model-written and model-labelled, with knowledge of muscle's rules. "
    "It shows regressions between strategies, and does not predict recall on real code."
)


def load(name: str) -> Suite:
    texts = {}
    for folder in sorted(os.listdir(_FOLDER)) if name == "all" else [name]:
        for file in sorted(os.listdir(os.path.join(_FOLDER, folder))):
            with open(os.path.join(_FOLDER, folder, file), encoding="utf-8") as stream:
                texts[f"{folder}/{file.removesuffix('.yaml')}"] = stream.read()
    cases = [_case(key, yaml_text.load(text)) for key, text in texts.items()]
    return Suite(name, digest(texts), _ABOUT, cases)


def _case(name: str, data: Mapping[str, Any]) -> Case:
    clean = buggy = data["files"]
    for bug in data["bugs"]:
        buggy = _edited(buggy, bug["file"], bug["clean"], bug["planted"])
    bugs = [
        Bug(bug["kind"], bug["what"], _span(buggy, bug["file"], bug["planted"]))
        for bug in data["bugs"]
    ]
    donor = _history(data["donor"]) if "donor" in data else []
    return Case(name, data["language"], Planted(_history(data), buggy, clean, donor), bugs)


def _history(project: Mapping[str, Any]) -> list[PlantedCommit]:
    """Build a case's past commits, omitting files that would reveal the answers to `learn`."""
    fixes: Sequence[Mapping[str, str]] = project.get("history", [])
    # Only the files that were fixed are included, and those listed under `from_the_start`.
    known = {fix["file"] for fix in fixes} | set(project.get("from_the_start", []))
    tree: Tree = {path: text for path, text in project["files"].items() if path in known}
    commits = []
    for fix in reversed(fixes):
        commits.append(PlantedCommit(fix["subject"], tree))
        tree = _edited(tree, fix["file"], fix["after"], fix["before"])
    return [PlantedCommit("Start", tree), *reversed(commits)]


def _edited(tree: Tree, file: str, old: str, new: str) -> Tree:
    _span(tree, file, old)
    return {**tree, file: tree[file].replace(old, new)}


def _span(tree: Tree, file: str, code: str) -> Span:
    text = tree[file]
    if text.count(code) != 1:
        raise ValueError(f"{file} holds {code!r} {text.count(code)} times, not once")
    first = text.count("\n", 0, text.index(code)) + 1
    return Span(file, first, first + code.rstrip("\n").count("\n"))
