"""Check that changed files still parse, and find where their statements are."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from muscle_daemon import languages
from muscle_daemon.fixes.parsed import Parsed, Span
from muscle_daemon.fixes.patch import FileChange
from muscle_daemon.languages import language_of
from muscle_daemon.languages.embedded import code_in
from muscle_daemon.system import yaml_text
from muscle_daemon.system.workers import NotImported, Worker

if TYPE_CHECKING:
    from muscle_daemon.fixes import worker
else:
    worker = NotImported("muscle_daemon.fixes.worker")

_EXAMINE = Worker(worker.examine_all, "parsing the changed code")
# These grammars reject valid code, such as macros and new syntax, so ruff or the compiler decides.
_CHECKED_BY_OTHERS = ("python", "c", "cpp", "csharp")


def grammar_of(path: str) -> str | None:
    if path.endswith(".h"):  # It may hold C++.
        return "cpp"
    return "bash" if path.endswith((".sh", ".bash")) else languages.grammar_of(language_of(path))


async def parse(texts: Sequence[tuple[str, str, Sequence[Sequence[Span]]]]) -> list[Parsed]:
    """Parse (path, text, line groups) triples in a worker, finding each group's statements."""
    if not texts:
        return []
    requests = [(grammar_of(path) or "", text, lines) for path, text, lines in texts]
    return await _EXAMINE.run(requests)


async def compare_syntax(changes: Sequence[FileChange]) -> tuple[list[str], list[str]]:
    """List the files that no longer parse, and the files where only comments or layout changed."""
    present = [change for change in changes if change.after is not None]
    code = [change for change in present if grammar_of(change.path)]
    parsed = await parse([(c.path, text or "", []) for c in code for text in (c.before, c.after)])
    pairs = list(zip(code, parsed[::2], parsed[1::2], strict=True))
    broken = [c.path for c, old, new in pairs if new.errors > old.errors]
    broken = [path for path in broken if grammar_of(path) not in _CHECKED_BY_OTHERS]
    broken += [c.path for c in present if _loads(c.path, c.before) and not _loads(c.path, c.after)]
    broken += await _broken_inside([change for change in present if change not in code])
    return broken, [c.path for c, old, new in pairs if old.shape == new.shape]


async def _broken_inside(changes: Sequence[FileChange]) -> list[str]:
    """List the components and scripts whose code no longer parses."""
    requests, paths = list[tuple[str, str, Sequence[Sequence[Span]]]](), []
    for path, before, after in changes:
        language = languages.language_in(path, after or "")
        if (grammar := languages.grammar_of(language)) and grammar not in _CHECKED_BY_OTHERS:
            requests += [(grammar, code_in(language, text or ""), []) for text in (before, after)]
            paths.append(path)
    parsed = await _EXAMINE.run(requests) if requests else []
    pairs = zip(paths, parsed[::2], parsed[1::2], strict=True)
    return [path for path, old, new in pairs if new.errors > old.errors]


def _loads(path: str, text: str | None) -> bool:
    try:
        if text is not None and path.endswith(".json"):
            json.loads(text)
        elif text is not None and path.endswith((".yml", ".yaml")):
            yaml_text.check_syntax(text)
    except (ValueError, RecursionError):
        return False
    return True
