"""Our own structural rules, and outlines, through the bundled ast-grep."""

import functools
import json
import os
import re
from collections.abc import Collection

from muscle_daemon.analyzers import programs
from muscle_daemon.analyzers.hit import Hit, index_of
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import one_line
from muscle_daemon.system.scratch import put

RULES_FOLDER = os.path.join(os.path.dirname(__file__), "rules")
RULE_SETS = {"py": "python", "ts": "js", "tsx": "js", "go": "go", "rs": "rust", "java": "java"}

# Parsing is the cost, and ruff covers most of Python. Each rule of our own needs one of these.
_PYTHON_MARKS = (
    "async def",
    "request.args",
    "request.form",
    "request.GET",
    "request.POST",
    "md5(",
    "sha1(",
    "random.choice",
    "random.randint",
    "CERT_NONE",
    "verify_signature",
    ".sort()",
)
NO_IGNORES = [
    f"--no-ignore={kind}" for kind in ("hidden", "dot", "exclude", "global", "parent", "vcs")
]


def has_rules_for(source: Source) -> bool:
    suffix = source.language.suffix
    return suffix in RULE_SETS and (
        suffix != "py" or any(w in source.read() for w in _PYTHON_MARKS)
    )


@functools.cache
def rule_text(suffix: str) -> str:
    folder = os.path.join(RULES_FOLDER, RULE_SETS[suffix])
    documents = []
    for name in sorted(os.listdir(folder)):
        with open(os.path.join(folder, name), encoding="utf-8") as file:
            documents.append(file.read())
    text = "\n---\n".join(documents)
    if suffix == "tsx":  # A rule is bound to one grammar, and ids may not repeat.
        text = re.sub(
            r"(?m)^id: .*", r"\g<0>@tsx", text.replace("language: ts\n", "language: tsx\n")
        )
    return text


def prepare(folder: str, suffixes: Collection[str]) -> list[str]:
    """Write the rules into `folder`, and return the arguments that scan with them."""
    put(folder, "rules.yml", "\n---\n".join(map(rule_text, sorted(suffixes))))
    put(folder, "sgconfig.yml", "ruleDirs: []\n")  # Or one in a folder above would be read.
    rules = ["--rule", os.path.join(folder, "rules.yml")]
    return ["scan", *rules, "--json=stream", "--include-metadata", *NO_IGNORES]


async def scan(folder: str, suffixes: Collection[str]) -> list[Hit]:
    hits = []
    output = await programs.run("ast-grep", [*prepare(folder, suffixes), "."], folder)
    for line in output.split(b"\n")[:-1]:
        row = json.loads(line)
        if not (about := row.get("metadata")):
            continue  # One of ast-grep's own notes, such as on an unused `ast-grep-ignore`.
        first = row["range"]["start"]["line"] + 1
        last = first if about.get("first_line") else row["range"]["end"]["line"] + 1
        place = index_of(row["file"]), first, last
        rule = row["ruleId"].removesuffix("@tsx")
        kind = about["severity"].upper(), about["category"]
        words = one_line(row["message"], 160), row["note"], about["fix"]
        aliases = tuple(about.get("aliases", "").split())
        hits.append(Hit(*place, "ast-grep", rule, *kind, *words, aliases))
    return hits


async def outline(folder: str) -> dict[int, list[tuple[int, int]]]:
    """The first and last lines of each definition and member, for each text in `folder`."""
    put(folder, "sgconfig.yml", "ruleDirs: []\n")
    arguments = ["outline", "--json=stream", "--items=all", *NO_IGNORES, "."]
    spans = {}
    for line in (await programs.run("ast-grep", arguments, folder)).split(b"\n")[:-1]:
        row = json.loads(line)
        if not row["path"].endswith(".yml"):
            parts = [part for item in row["items"] for part in (item, *item.get("members", []))]
            ranges = [part["range"] for part in parts]
            spans[index_of(row["path"])] = [
                (r["start"]["line"] + 1, r["end"]["line"] + 1) for r in ranges
            ]
    return spans
