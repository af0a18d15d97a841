"""Run a project's triggers, which are ast-grep rules, all in one pass over each file."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import anyio

from muscle_daemon import languages
from muscle_daemon.analyzers import astgrep, prefilter, running, text_search
from muscle_daemon.analyzers.hit import Hit, index_of
from muscle_daemon.analyzers.running import Analysis
from muscle_daemon.domain.finding import Origin, Severity
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest, vocabulary
from muscle_daemon.languages import grammar_of
from muscle_daemon.system import bundled
from muscle_daemon.system.process import ProcessError, TimedOutError
from muscle_daemon.system.scratch import put, scratch_folder
from muscle_daemon.system.workers import Worker

SOURCE = "learned"

TEXT = "text"
"""This is the language of a trigger that is a regular expression over a file's text."""

# ast-grep also parses these, of which muscle knows nothing else.
_MORE_GRAMMARS = {
    "bash": "sh bash zsh",
    "css": "css scss",
    "haskell": "hs",
    "hcl": "hcl tf tfvars",
    "html": "html htm",
    "json": "json",
    "nix": "nix",
    "solidity": "sol",
    "yaml": "yml yaml",
}
_MORE_BY_EXTENSION = {each: name for name, own in _MORE_GRAMMARS.items() for each in own.split()}
SUFFIXES = {name: spec.grammars[name] for name, spec in languages.BY_GRAMMAR.items()}
SUFFIXES |= {name: extensions.split()[0] for name, extensions in _MORE_GRAMMARS.items()}
GRAMMAR_NAMES = {
    alias: name
    for name, spec in languages.BY_GRAMMAR.items()
    for alias in (name, spec.grammars[name], *spec.aliases.split())
}
GRAMMAR_NAMES |= {name: name for name in _MORE_GRAMMARS} | _MORE_BY_EXTENSION
GRAMMAR_NAMES |= {"shell": "bash", "terraform": "hcl"}

_SEARCH = Worker(text_search.spans, timeout=60)
_LEAST_SECONDS = 20
_SECONDS_A_MEGABYTE = 10
_SECONDS_A_TRIGGER = 0.1


class RunnableTrigger(NamedTuple):
    id: str
    language: str
    body: dict[str, Any]
    """Holds the keys of the ast-grep rule that say what matches, and how to rewrite it."""
    needs: tuple[str, ...]
    """Lists words that a file must contain to match. A file without them is not parsed."""
    title: str
    severity: Severity
    category: str
    origins: tuple[Origin, ...]
    gating: bool
    local: bool
    """This is true if the trigger reports the bug only where it was once fixed."""
    skips_tests: bool
    note: str = ""
    files: tuple[str, ...] = ()
    ignores: tuple[str, ...] = ()
    vouched: bool = True
    """This is true if a person confirmed the trigger."""
    unknown_severity: str | None = None
    question: str = ""
    """This is what a judge must decide about a match. Only a written lesson has one."""
    good: str = ""
    is_copy: bool = False
    """This is true if it only points at the near copies of what one fix changed."""
    diff: str = ""
    rule_id: str = ""
    """This is the id of the shared rule in words for which the trigger was written, if any."""


def grammar_in(source: Source) -> str | None:
    """Return the grammar with which ast-grep reads a file, if it has one."""
    if source.language.name == "shell":
        return "bash"
    return grammar_of(source.language) or _MORE_BY_EXTENSION.get(source.path.rpartition(".")[2])


def version(checks: Sequence[RunnableTrigger]) -> str:
    return digest(running.version(), [check[:4] for check in checks])


async def rule_error(checks: Sequence[RunnableTrigger], scratch: str) -> str | None:
    """Return the error with which ast-grep rejects these triggers, or None if it accepts them."""
    for check in (check for check in checks if check.language == TEXT):
        try:
            re.compile(check.body["rule"]["regex"])
        except (re.error, KeyError, TypeError, RecursionError, OverflowError) as error:
            return f"it is not a valid `regex`: {error}"
    if not (checks := [check for check in checks if check.language != TEXT]):
        return None
    async with scratch_folder(scratch) as folder:
        try:
            await bundled.run("ast-grep", [*_prepare(folder, checks), "."], folder)
        except (ProcessError, TypeError, ValueError) as error:
            return str(error).removeprefix("ast-grep failed: ").lstrip("╰▻ ")
    return None


async def analyze(
    checks: Sequence[RunnableTrigger], sources: Sequence[Source], scratch: str
) -> Analysis:
    analysis = Analysis()
    wanted, used = await anyio.to_thread.run_sync(_worth_parsing, checks, sources)
    if not wanted:
        return analysis
    analysis.runs = 1
    named = [
        replace(s, language=s.language._replace(suffix=SUFFIXES[grammar_in(s) or "c"]))
        for s in sources
    ]
    async with scratch_folder(scratch) as parent:
        folder = await running.mirror(parent, SOURCE, named, wanted)
        megabytes = sum(sources[index].size for index in wanted) / 1e6
        limit = int(
            _LEAST_SECONDS + _SECONDS_A_MEGABYTE * megabytes + _SECONDS_A_TRIGGER * len(used)
        )
        try:
            output = await bundled.run("ast-grep", [*_prepare(folder, used), "."], folder, limit)
        except ProcessError as error:
            advice = ": look for a trigger that nests `stopBy: end`, and simplify it"
            reason = f"{error}{advice}" if isinstance(error, TimedOutError) else str(error)
            analysis.failures = dict.fromkeys(wanted, reason)
            return analysis
    for row in map(json.loads, output.split(b"\n")[:-1]):
        if row["ruleId"].startswith("n"):
            check, text = used[int(row["ruleId"][1:])], row["text"]
            first = row["range"]["start"]["line"] + 1
            # A match that holds a whole body, such as a loop, is shown by its first line.
            last = first if text.count("\n") > 8 else row["range"]["end"]["line"] + 1
            rewrite = (text, row["replacement"]) if "replacement" in row else None
            words = (check.id, check.severity, check.category, row["message"], "", "")
            hit = Hit(index_of(row["file"]), first, last, SOURCE, *words, rewrite=rewrite)
            analysis.hits.append(hit)
    return analysis


async def search(
    checks: Sequence[RunnableTrigger], sources: Sequence[Source], _scratch: str
) -> Analysis:
    """Run triggers that are regular expressions. A worker does it, as one may never end."""
    analysis = Analysis(runs=1)
    patterns = [check.body["rule"]["regex"] for check in checks]
    try:
        spans, slow = await _SEARCH.run(patterns, [source.read() for source in sources])
    except ProcessError as error:
        reason = f"the search for rules' regular expressions failed: {error}"
        analysis.failures = dict.fromkeys(range(len(sources)), reason)
        return analysis
    if slow:
        reason = (
            f"the `regex` of {checks[slow[0]].id} takes over {text_search.SECONDS_A_FILE} seconds "
            "on one file: simplify it, as by taking out a repeat inside a repeat"
        )
        analysis.failures = dict.fromkeys(range(len(sources)), reason)
    for number, index, first, last in spans:
        check = checks[number]
        words = (check.id, check.severity, check.category, check.title, "", "")
        analysis.hits.append(Hit(index, first, last, SOURCE, *words))
    return analysis


def _worth_parsing(
    triggers: Sequence[RunnableTrigger], sources: Sequence[Source]
) -> tuple[list[int], list[RunnableTrigger]]:
    """Find the files that some trigger could match, and limit each such trigger to its files."""
    places = defaultdict(list)
    needs = [prefilter.needs_of(trigger.body.get("rule")) for trigger in triggers]
    for index, source in enumerate(sources):
        words, grammar = vocabulary(source.read()), grammar_in(source)
        for number, trigger in enumerate(triggers):
            if (
                trigger.language == grammar
                and all(map(words.__contains__, trigger.needs))
                and prefilter.are_met(needs[number], words)
            ):
                places[number].append(index)
    used = []
    for number, indexes in sorted(places.items()):
        trigger, suffix = triggers[number], SUFFIXES[triggers[number].language]
        names = [f"**/{running.mirrored_name(index, sources[index], suffix)}" for index in indexes]
        if len(names) < 200:  # Trying a rule at every node of every file is most of the cost.
            trigger = trigger._replace(body=trigger.body | {"files": names})
        used.append(trigger)
    return sorted({index for indexes in places.values() for index in indexes}), used


def _prepare(folder: str, triggers: Sequence[RunnableTrigger]) -> list[str]:
    # JSON is YAML. Numbered ids cannot clash, whatever the files call their rules.
    rules = (
        {"id": f"n{number}", "language": trigger.language, "message": trigger.title} | trigger.body
        for number, trigger in enumerate(triggers)
    )
    put(folder, "rules.yml", "\n---\n".join(json.dumps(rule, ensure_ascii=False) for rule in rules))
    put(folder, "sgconfig.yml", "ruleDirs: []\n")
    path = os.path.join(folder, "rules.yml")
    return ["scan", "--rule", path, "--json=stream", *astgrep.NO_IGNORES]
