"""The static stage, which runs analyzers over the sources and caches results by content."""

from __future__ import annotations

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, NamedTuple

import anyio

from muscle_daemon.analyzers import declared, rewrites, running, suppression
from muscle_daemon.analyzers.hit import Hit
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.finding import Finding, Fix, Severity, identity_key, with_code
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import digest, one_line, split_lines
from muscle_daemon.languages import is_test
from muscle_daemon.languages.python import platforms
from muscle_daemon.stages.context import StageContext, StageResult, unreadable
from muscle_daemon.system.masking import MASK, mask
from muscle_daemon.system.secrets import is_secret_file

_BATCH_CHARACTERS = 24_000_000
_SAMPLE = re.compile(r"(^|/)(examples?|samples?|demos?)/|localhost|self.signed")


class Analyzer(NamedTuple):
    name: str
    version: str
    analyze: Callable[[Sequence[Source], str], Awaitable[running.Analysis]]


async def review(
    sources: Sequence[Source], context: StageContext, analyzer: Analyzer | None = None
) -> StageResult:
    """Analyze the sources with `analyzer`, or by default with the bundled analyzers."""
    outcome = StageResult()
    analyzer = analyzer or Analyzer("static", running.version(), running.analyze)
    versions = [version for source in sources for version in (source, source.before) if version]
    keys = {version: _key(version, analyzer) for version in versions}
    entries = await context.cache.get_again(analyzer.name, set(keys.values()))
    cached, problems = set(entries), {}
    if missing := {key: version for version, key in keys.items() if key not in entries}:
        async with context.locks.hold(digest(sorted(missing))):
            entries |= await context.cache.get(missing)
            cached = set(entries)
            todo = {key: version for key, version in missing.items() if key not in entries}
            problems = await _analyze(analyzer, todo, entries, context, outcome)
    for source in sources:
        key, earlier = keys[source], keys[source.before] if source.before else None
        if problem := problems.get(key) or problems.get(earlier or ""):
            outcome.failed.append(Gap(file=source.path, reason=problem, stage="static"))
            outcome.tally.failed += 1
        elif key in cached:
            outcome.tally.cached += 1
        else:
            outcome.tally.done += 1
        if source.language[:2] == ("notebook", "data") and analyzer.name == "static":
            reason = "not a valid notebook, so only scanned for secrets"
            outcome.skipped.append(Gap(file=source.path, reason=reason, stage="static"))
        if entry := entries.get(key):
            _report(source, entry, entries.get(earlier or ""), outcome)
    if any(finding.source == "ruff" for finding in outcome.findings + outcome.outside_change):
        await anyio.to_thread.run_sync(_apply_declarations, outcome, sources, context.checkout)
    return outcome


async def with_tokens(
    sources: Sequence[Source], unreviewed: Sequence[Source], context: StageContext
) -> StageResult:
    """Analyze the sources, and scan for tokens some other files, which do not count as covered."""
    outcome = await review(sources, context)
    if unreviewed:
        more = await review(
            unreviewed, context, Analyzer("tokens", running.version(), running.analyze)
        )
        outcome.findings += more.findings
        outcome.outside_change += more.outside_change
        outcome.silenced += more.silenced
        outcome.failed += more.failed
    return outcome


def _apply_declarations(outcome: StageResult, sources: Sequence[Source], root: str | None) -> None:
    """Silence the findings of ruff that the project's own settings, or a platform, answer."""
    by_path = {source.path: source for source in sources}
    declared_for = declared.reader(root) if root else lambda _: declared.Declared()

    def is_answered(finding: Finding) -> bool:
        if finding.source != "ruff" or finding.rule == "invalid-syntax":
            return False
        path, own = finding.file, declared_for(finding.file)
        if finding.rule == "F821" and (quoted := re.search(r"`(\w+)`", finding.title)):
            with contextlib.suppress(UnreadableError):
                name = quoted[1]
                if name in own.builtins or platforms.defines(by_path[path], name):
                    return True
        return own.is_ignored(path, finding.rule or "")

    for findings in (outcome.findings, outcome.outside_change):
        every, findings[:] = findings[:], []
        for finding in every:
            (outcome.silenced if is_answered(finding) else findings).append(finding)


def _key(source: Source, analyzer: Analyzer) -> str:
    traits = f"{running.name_key(source)}:{is_secret_file(source.path):d}"
    return f"{analyzer.version[:12]}:{source.digest}:{traits}"


async def _analyze(
    analyzer: Analyzer,
    todo: dict[str, Source],
    entries: dict[str, Any],
    context: StageContext,
    outcome: StageResult,
) -> dict[str, str]:
    """Analyze the sources in `todo`, fill in `entries`, and return any errors by cache key."""
    problems: dict[str, str] = {}
    done = 0
    for batch in _batches(todo):
        context.progress("static", done, len(todo))
        done += len(batch)
        gone = await anyio.to_thread.run_sync(unreadable, batch.values())
        problems |= {key: gone[source] for key, source in batch.items() if source in gone}
        keys = [key for key in batch if key not in problems]
        sources = [batch[key] for key in keys]
        analysis = await analyzer.analyze(sources, context.scratch)
        outcome.analyzer_runs += analysis.runs
        problems |= {keys[i]: one_line(mask(why), 300) for i, why in analysis.failures.items()}
        made = await anyio.to_thread.run_sync(_entries, sources, analysis.hits, context)
        entries.update(zip(keys, made, strict=True))
        await context.cache.put(analyzer.name, {k: entries[k] for k in keys if k not in problems})
    return problems


def _batches(todo: dict[str, Source]) -> Iterator[dict[str, Source]]:
    batch, size = {}, 0
    for key, source in todo.items():
        batch[key], size = source, size + source.size
        if size > _BATCH_CHARACTERS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _entries(sources: Sequence[Source], hits: Sequence[Hit], context: StageContext) -> list[Any]:
    by_text = defaultdict(list)
    for hit in hits:
        by_text[hit.text].append(hit)
    return [_entry(s, by_text[i], context) if by_text[i] else {} for i, s in enumerate(sources)]


def _entry(source: Source, hits: Sequence[Hit], context: StageContext) -> dict[str, Any]:
    """Build the cache entry for one text's matches, which holds no path and no secret."""
    original, masked = split_lines(source.read()), context.masked(source)
    shown = [MASK] * len(original) if is_secret_file(source.path) else split_lines(masked.text)
    findings: list[Any] = []
    silenced: list[Any] = []
    unparsed = min((hit.line for hit in hits if hit.category == "coverage"), default=None)
    hits = [hit for hit in hits if hit.category != "coverage"]
    may_switch = suppression.has_switches(original)  # Asking for each hit would be quadratic.
    for hit in {(hit.line, hit.rule, hit.title): hit for hit in hits}.values():
        first, last = (min(line, len(original)) for line in (hit.line, hit.end_line))
        fields = {name: getattr(hit, name) for name in Hit._fields if name in Finding.model_fields}
        title = one_line(mask(hit.title, masked.values), 200)
        fields |= {"line": first, "end_line": last, "title": title}
        fix = hit.rewrite and Fix(old=hit.rewrite[0], new=hit.rewrite[1])
        if fix and rewrites.holds_no_secret(fix, "\n".join([*shown, ""]), masked.values):
            fields |= {"fix": fix, "auto_fixable": True}
        row = with_code(Finding(file="", **fields), shown).model_dump(exclude_defaults=True)
        silent = suppression.is_silenced(
            original, first, last, (hit.rule, *hit.aliases), may_switch=may_switch
        )
        (silenced if silent or hit.is_silenced else findings).append(row)
    return {"findings": findings, "silenced": silenced, "unparsed": unparsed}


def _report(source: Source, entry: Any, earlier: Any, outcome: StageResult) -> None:
    """Report findings on changed lines, and findings that the change caused elsewhere in a file."""
    if entry["unparsed"]:
        reason = f"with syntax that could not be parsed (first at line {entry['unparsed']})"
        outcome.skipped.append(Gap(file=source.path, reason=reason, stage="static"))
    outcome.silenced += [Finding(**row | {"file": source.path}) for row in entry["silenced"]]
    old = Counter(identity_key(Finding(**row)) for row in (earlier or {}).get("findings", []))
    for row in entry["findings"]:
        finding = Finding(**row | {"file": source.path})
        finding.severity = _severity_at(finding)
        if source.touches(finding.line, finding.end_line) or not old[identity_key(finding)]:
            outcome.findings.append(finding)
        else:
            old[identity_key(finding)] -= 1
            outcome.outside_change.append(finding)


def _severity_at(finding: Finding) -> Severity:
    """Lower the severity in tests and samples, which use unsafe code and fake keys on purpose."""
    if finding.severity == "HIGH" and finding.file.endswith(
        (".md", ".mdx", ".rst", ".adoc", ".po", ".pot")
    ):
        return "INFO"  # A manual's `password = ...` is an example.
    made_up = finding.source == "secrets" and _SAMPLE.search(finding.file)
    if not is_test(finding.file) and not made_up:
        return finding.severity
    # Only a certain bug, or a token in a format that only its issuer makes, keeps its severity.
    kept: Severity = "CRITICAL" if finding.category == "security" else "HIGH"
    return kept if finding.severity == kept and finding.rule != "secret-private-key" else "INFO"
