"""Run muscle's own structural rules, and outline files, with the bundled ast-grep."""

import functools
import json
import os
import re
from collections.abc import Collection

from muscle_daemon import languages
from muscle_daemon.analyzers.hit import Hit, index_of
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import one_line
from muscle_daemon.languages.c import keywords
from muscle_daemon.system import bundled
from muscle_daemon.system.scratch import put

RULE_SETS = {
    suffix: spec.module.rpartition(".")[2]
    for spec in languages.ALL
    if spec.has_rules
    for suffix in spec.extensions.values()
    if suffix != "pyi"
}
"""Maps each file suffix to the folder under `languages/` that holds its rules."""
RULES_FOLDER = os.path.dirname(languages.__file__)

NO_IGNORES = [
    f"--no-ignore={kind}" for kind in ("hidden", "dot", "exclude", "global", "parent", "vcs")
]


def has_rules_for(source: Source) -> bool:
    if source.language.suffix not in RULE_SETS:
        return False
    # Parsing is most of the cost, so a file that no rule could match is left out.
    marks = languages.spec_for(source.language).rule_marks
    return not marks or any(mark in source.read() for mark in marks)


@functools.cache
def rule_text(suffix: str) -> str:
    folder = os.path.join(RULES_FOLDER, RULE_SETS[suffix], "rules")
    documents = []
    for name in sorted(os.listdir(folder)):
        with open(os.path.join(folder, name), encoding="utf-8") as file:
            documents.append(file.read())
    text = "\n---\n".join(documents)
    if suffix == "tsx":  # A rule is bound to one grammar, and ids may not repeat.
        text = text.replace("language: ts\n", "language: tsx\n")
        text = re.sub(r"(?m)^id: .*", r"\g<0>@tsx", text)
    return text


def prepare(folder: str, suffixes: Collection[str]) -> list[str]:
    """Write the rules into `folder`, and return the arguments that scan with them."""
    put(folder, "rules.yml", "\n---\n".join(map(rule_text, sorted(suffixes))))
    put(folder, "sgconfig.yml", "ruleDirs: []\n")  # This hides any config in a parent folder.
    rules = ["--rule", os.path.join(folder, "rules.yml")]
    return ["scan", *rules, "--json=stream", "--include-metadata", *NO_IGNORES]


async def scan(folder: str, suffixes: Collection[str]) -> list[Hit]:
    hits = []
    output = await bundled.run("ast-grep", [*prepare(folder, suffixes), "."], folder)
    for line in output.split(b"\n")[:-1]:
        row = json.loads(line)
        if not (about := row.get("metadata")):
            continue  # One of ast-grep's own notes, such as on an unused `ast-grep-ignore`.
        first = row["range"]["start"]["line"] + 1
        last = first if about.get("first_line") else row["range"]["end"]["line"] + 1
        place = index_of(row["file"]), first, last
        rule = row["ruleId"].removesuffix("@tsx")
        kind = about["severity"].upper(), about["category"]
        words = one_line(keywords.as_written(row["message"]), 160), row["note"], about["fix"]
        aliases = tuple(about.get("aliases", "").split())
        hits.append(Hit(*place, "ast-grep", rule, *kind, *words, aliases))
    return hits
