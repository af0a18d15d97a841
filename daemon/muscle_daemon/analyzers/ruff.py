"""Analyze Python with the bundled ruff and a short list of its rules."""

import functools
import json
import os
import re
from typing import Any

from muscle_client.wire.files import read_or_empty
from muscle_daemon import languages
from muscle_daemon.analyzers import rewrites
from muscle_daemon.analyzers.hit import Hit, index_of
from muscle_daemon.domain.text import split_lines
from muscle_daemon.languages.tooling import diagnostics
from muscle_daemon.system import bundled
from muscle_daemon.system.process import ProcessError

RULES_PATH = os.path.join(os.path.dirname(languages.__file__), "python", "ruff.json")

_SYNTAX = "invalid-syntax"
_MOST_ARGUMENTS = 200


def arguments() -> list[str]:
    # The newest Python accepts all syntax. What the project leaves out is silenced afterwards.
    fixed = ["--isolated", "--no-cache", "--exit-zero", "--target-version", "py314"]
    codes = ",".join(code for code in rules() if code != _SYNTAX)
    return ["check", *fixed, "--no-respect-gitignore", "--output-format", "json", "--select", codes]


@functools.cache
def rules() -> dict[str, dict[str, Any]]:
    with open(RULES_PATH, encoding="utf-8") as file:
        return {code: rule for rule in json.load(file) for code in rule["codes"].split()}


async def scan(folder: str) -> list[Hit]:
    rows = json.loads(await bundled.run("ruff", [*arguments(), "--ignore-noqa", "."], folder))
    # ruff does not say what its comments silence, so files that have any are checked both ways.
    quiet = {name for name in {row["filename"] for row in rows} if _has_comments(name)}
    heard = set()
    if quiet:
        names = sorted(quiet) if len(quiet) < _MOST_ARGUMENTS else ["."]
        again = json.loads(await bundled.run("ruff", [*arguments(), *names], folder))
        heard = set(map(_place, again))
    hits, broken = [], set()
    for row in rows:
        code, text = row["code"] or _SYNTAX, index_of(row["filename"])
        if (rule := rules().get(code)) is None:
            raise ProcessError(f"ruff failed: {row['message']}")
        # After the first syntax error, later errors usually just follow from it.
        if text in broken or re.search(rule.get("unless", "^$"), row["message"]):
            continue
        if code == _SYNTAX:
            broken.add(text)
        first, end = row["location"]["row"], row["end_location"]
        last = max(first, end["row"] - (end["column"] == 1))
        if "needs" in rule and not re.search(rule["needs"], _code(row["filename"], first, last)):
            continue
        title = rule.get("title", "{}").format(row["message"])
        kind = rule["severity"], rule["category"]
        aliases = (f"B{code[1:]}",) if code[0] == "S" else ()  # Bandit's number, for `nosec`.
        words = title, rule["why"], rule["fix"]
        hit = Hit(text, first, last, "ruff", code, *kind, *words, aliases, _rewrite(row))
        hits.append(hit._replace(is_silenced=row["filename"] in quiet and _place(row) not in heard))
    return hits


def _code(path: str, first: int, last: int) -> str:
    return "\n".join(split_lines(read_or_empty(path))[first - 1 : last])


def _has_comments(path: str) -> bool:
    text = read_or_empty(path)
    return "ruff:" in text or "noqa" in text.lower()


def _place(row: Any) -> tuple[str, str, int, int]:
    return row["filename"], row["code"], row["location"]["row"], row["location"]["column"]


def _rewrite(row: Any) -> tuple[str, str] | None:
    edits = diagnostics.ruff_rewrite(row)
    fix = rewrites.as_fix(split_lines(read_or_empty(row["filename"])), edits) if edits else None
    return (fix.old, fix.new) if fix else None
