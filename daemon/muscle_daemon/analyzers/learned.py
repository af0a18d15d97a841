"""Run a project's triggers, which are ast-grep rules, all in one pass over each file."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import anyio

from muscle_daemon import languages
from muscle_daemon.analyzers import astgrep, running
from muscle_daemon.analyzers.hit import Hit, index_of
from muscle_daemon.analyzers.running import Analysis
from muscle_daemon.domain.finding import Origin, Severity
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest, vocabulary
from muscle_daemon.languages import grammar_of
from muscle_daemon.system import bundled
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.scratch import put, scratch_folder

SOURCE = "learned"

_SUFFIXES = {name: spec.grammars[name] for name, spec in languages.BY_GRAMMAR.items()}
GRAMMAR_NAMES = {
    alias: name
    for name, spec in languages.BY_GRAMMAR.items()
    for alias in (name, spec.grammars[name], *spec.aliases.split())
}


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
    """This is true if a person confirmed the trigger. Otherwise it gates on evidence alone."""
    unknown_severity: str | None = None


def version(checks: Sequence[RunnableTrigger]) -> str:
    return digest(running.version(), [check[:4] for check in checks])


async def rule_error(checks: Sequence[RunnableTrigger], scratch: str) -> str | None:
    """Return the error with which ast-grep rejects these triggers, or None if it accepts them."""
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
        replace(s, language=s.language._replace(suffix=_SUFFIXES[grammar_of(s.language) or "c"]))
        for s in sources
    ]
    async with scratch_folder(scratch) as parent:
        folder = await running.mirror(parent, SOURCE, named, wanted)
        try:
            output = await bundled.run("ast-grep", [*_prepare(folder, used), "."], folder)
        except ProcessError as error:
            analysis.failures = dict.fromkeys(wanted, str(error))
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


def _worth_parsing(
    triggers: Sequence[RunnableTrigger], sources: Sequence[Source]
) -> tuple[list[int], list[RunnableTrigger]]:
    """Find the files that some trigger could match, and limit each such trigger to its files."""
    places = defaultdict(list)
    for index, source in enumerate(sources):
        words, grammar = vocabulary(source.read()), grammar_of(source.language)
        for number, trigger in enumerate(triggers):
            if trigger.language == grammar and all(map(words.__contains__, trigger.needs)):
                places[number].append(index)
    used = []
    for number, indexes in sorted(places.items()):
        trigger, suffix = triggers[number], _SUFFIXES[triggers[number].language]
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
