"""Run all bundled analyzers concurrently over a set of texts."""

import functools
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

import anyio

from muscle_client.wire.files import read_or_empty
from muscle_client.wire.version import VERSION, build_time
from muscle_daemon.analyzers import astgrep, ruff, secret_scan
from muscle_daemon.analyzers.hit import Hit
from muscle_daemon.domain.change_rules import RULES, SOURCE
from muscle_daemon.domain.finding import Finding, Severity
from muscle_daemon.domain.language import TOKENS_ONLY
from muscle_daemon.domain.record import nearest
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest, one_line
from muscle_daemon.languages import grammar_of, spec_for
from muscle_daemon.languages.embedded import code_in
from muscle_daemon.languages.parsable import parsable_as
from muscle_daemon.languages.python import magics
from muscle_daemon.system import bundled, process, secret_formats, secret_values, secrets
from muscle_daemon.system.scratch import put, scratch_folder
from muscle_daemon.system.tasks import gather
from muscle_daemon.system.workers import Worker

# Below this size, starting a worker takes longer than the scan would hold up the daemon.
_SCAN_IN_PROCESS = 300_000
_GUESSED = ("credential", "url-password", "jwt", "google-key")


@dataclass
class Analysis:
    hits: list[Hit] = field(default_factory=list)
    failures: dict[int, str] = field(default_factory=dict)
    runs: int = 0


@functools.cache
def version() -> str:
    """Return a digest that changes whenever the same text might get different findings."""
    patterns = [
        read_or_empty(module.__file__ or "") for module in (secrets, secret_formats, secret_values)
    ]
    rules = [ruff.rules(), *map(astgrep.rule_text, astgrep.RULE_SETS), patterns]
    programs = [bundled.fingerprint(name) for name in bundled.NAMES]
    return digest(VERSION, build_time(), programs, rules)


def has_rules(source: Source) -> bool:
    return source.language.suffix in (*astgrep.RULE_SETS, "pyi")


def is_bundled(finding: Finding) -> bool:
    """Tell whether a bundled analyzer makes this finding. A project's ruff has more rules."""
    ours = finding.source == "ruff" and finding.rule in ruff.rules()
    return ours or finding.source in ("ast-grep", "secrets", "git")


def is_from_a_linter(finding: Finding) -> bool:
    return finding.source not in ("model", "agent", "learned", SOURCE) and not is_bundled(finding)


def name_key(source: Source) -> str:
    """Return a key for everything about a file's name that affects how it is analyzed."""
    return f"{':'.join(source.language)}:{_is_package(source):d}"


async def analyze(sources: Sequence[Source], scratch: str) -> Analysis:
    """Run every bundled analyzer that applies to the sources, which must already have been read."""
    analysis = Analysis()

    async def attempt(indexes: Sequence[int], scan: Callable[[], Awaitable[list[Hit]]]) -> None:
        if not indexes:
            return
        analysis.runs += 1
        try:
            hits = await scan()
            analysis.hits += hits
        except process.ProcessError as error:
            analysis.failures |= dict.fromkeys(indexes, str(error))

    async def python() -> list[Hit]:
        hits = await ruff.scan(await mirror(folder, "ruff", sources, for_ruff))
        return [hit for hit in hits if not _is_usual_in_a_cell(hit, sources[hit.text])]

    async def structural() -> list[Hit]:
        suffixes = {sources[index].language.suffix for index in for_astgrep}
        hits = await astgrep.scan(await mirror(folder, "ast-grep", sources, for_astgrep), suffixes)
        return [hit for hit in hits if not _tells_svelte_of_a_change(hit, sources[hit.text])]

    for_ruff = [i for i, source in enumerate(sources) if spec_for(source.language).name == "python"]
    for_astgrep = [i for i, source in enumerate(sources) if astgrep.has_rules_for(source)]
    scans = [
        lambda: attempt(for_ruff, python),
        lambda: attempt(for_astgrep, structural),
        lambda: attempt(range(len(sources)), lambda: _secrets(sources)),
    ]
    async with scratch_folder(scratch) as folder:
        await gather(scans)
    own = ((index, s) for index, s in enumerate(sources) if s.language != TOKENS_ONLY)
    analysis.hits += [hit for index, source in own for hit in _conflicts(index, source)]
    return analysis


@functools.lru_cache(maxsize=1024)
def mistake_of(rule: str, title: str) -> tuple[str, str]:
    """Return the main rule among those that find this mistake, and a general wording of it."""
    if rule in RULES:
        return rule, RULES[rule].mistake
    if about := ruff.rules().get(rule):
        return about["codes"].split()[0], about["mistake"]
    for text in map(astgrep.rule_text, astgrep.RULE_SETS):
        if match := re.search(rf"(?m)^id: {re.escape(rule)}\n.*\nmessage: \"?(.*?)\"?$", text):
            return rule, re.sub(r"\$[A-Z]+", "x", match[1])
    return rule, title


def rule_names() -> set[str]:
    texts = map(astgrep.rule_text, astgrep.RULE_SETS)
    ours = {name for text in texts for name in re.findall(r"(?m)^id: ([\w-]+)", text)}
    leaks = (f"secret-{name}" for name in secrets.RULES)
    return {*ruff.rules(), *ours, *leaks, *RULES, "merge-conflict"}


async def mirror(parent: str, name: str, sources: Sequence[Source], indexes: Sequence[int]) -> str:
    """Write decoded copies, so that the analyzers see what the review sees, staged or not."""
    folder = os.path.join(parent, name)

    def write() -> None:
        os.mkdir(folder)
        for index in indexes:
            source = sources[index]
            if _is_package(source):
                os.mkdir(os.path.join(folder, str(index)))
            language = source.language
            grammar = "cpp" if language.suffix == "cpp" else grammar_of(language)
            text = parsable_as(language, grammar, code_in(language, source.read()))
            # ast-grep would drop what such a comment covers, which then could not be counted.
            text = text.replace("ast-grep-ignore", "ast-grep-IGNORE")
            put(folder, mirrored_name(index, source, source.language.suffix), text)

    await anyio.to_thread.run_sync(write)
    return folder


def mirrored_name(index: int, source: Source, suffix: str) -> str:
    return f"{index}/__init__.py" if _is_package(source) else f"{index}.{suffix}"


def _conflicts(index: int, source: Source) -> list[Hit]:
    text = source.read()
    if source.language.kind == "prose" or "\n>>>>>>> " not in text:
        return []
    lines = [text.count("\n", 0, m.start()) + 1 for m in re.finditer(r"(?m)^<{7} ", text)]
    why = "Both sides of a merge are in the file, with git's markers between them."
    words = ("Unresolved merge conflict", why, "Keep the right lines, and delete the markers.")
    return [Hit(index, n, n, "git", "merge-conflict", "HIGH", "correctness", *words) for n in lines]


def _is_usual_in_a_cell(hit: Hit, source: Source) -> bool:
    if source.language.name != "notebook":
        return False
    text = source.read()
    return magics.is_usual(hit.rule, "".join(text.split("\n")[hit.line - 1 : hit.line]), text)


def _tells_svelte_of_a_change(hit: Hit, source: Source) -> bool:
    """Tell whether a hit is an `items = items`, which makes Svelte draw the component again."""
    return source.language.name == "svelte" and hit.rule == "js-self-assignment"


def _is_package(source: Source) -> bool:
    return source.path.rpartition("/")[2] == "__init__.py"


async def _secrets(sources: Sequence[Source]) -> list[Hit]:
    texts = await anyio.to_thread.run_sync(
        lambda: [(source.read(), source.language.kind in ("code", "prose")) for source in sources]
    )
    brief = {index for index, source in enumerate(sources) if source.language == TOKENS_ONLY}
    if sum(source.size for source in sources) < _SCAN_IN_PROCESS:
        rows = await anyio.to_thread.run_sync(secret_scan.scan, texts, brief)
    else:
        rows = await Worker(secret_scan.scan, "the scan for secrets").run(texts, brief)
    return [_secret_hit(*row) for row in rows]


def _secret_hit(text: int, line: int, rule: str, label: str) -> Hit:
    severity: Severity = "HIGH" if rule in _GUESSED else "CRITICAL"
    why = "Anyone who can read the repository can use it, and git keeps it after it is deleted."
    fix = "Revoke it, then read its replacement from the environment or a secret store."
    title, aliases = f"{label} in the source", ("S105", "S106", "S107", "B105", "G101", "gosec")
    name = f"secret-{rule}"
    return Hit(text, line, line, "secrets", name, severity, "security", title, why, fix, aliases)


def unknown_rules(names: list[str]) -> list[str]:
    known = {name.lower(): name for name in rule_names()} if names else {}
    return [
        f"review.disabled_rules names `{one_line(name, 60)}`, which is no rule. "
        f"The nearest is `{known[nearest(name.lower(), known) or '']}`."
        for name in names
        if name not in known.values() and not name.startswith("check-")
    ]
