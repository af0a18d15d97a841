"""Whether changed files still parse, and where their statements are."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from muscle_daemon import languages
from muscle_daemon.fixes.parsed import Parsed
from muscle_daemon.fixes.patch import FileChange
from muscle_daemon.languages import language_of
from muscle_daemon.system import yaml_text
from muscle_daemon.system.workers import NotImported, Worker

if TYPE_CHECKING:
    from muscle_daemon.fixes import worker
else:
    worker = NotImported("muscle_daemon.fixes.worker")

_EXAMINE = Worker(worker.examine_all, "parsing the changed code")


def grammar_of(path: str) -> str | None:
    language = language_of(path)
    return "bash" if path.endswith((".sh", ".bash")) else languages.grammar_of(language)


async def parse(texts: Sequence[tuple[str, str, Sequence[Sequence[int]]]]) -> list[Parsed]:
    """Each is a path with a grammar, its text, and groups of lines to find the statements of."""
    if not texts:
        return []
    return await _EXAMINE.run(
        [(grammar_of(path) or "", text, lines) for path, text, lines in texts]
    )


async def damage(changes: Sequence[FileChange]) -> tuple[list[str], list[str]]:
    """The files that no longer parse, and those in which only comments or layout changed."""
    present = [change for change in changes if change.after is not None]
    code = [change for change in present if grammar_of(change.path)]
    parsed = await parse([(c.path, text or "", []) for c in code for text in (c.before, c.after)])
    pairs = list(zip(code, parsed[::2], parsed[1::2], strict=True))
    # The grammar lags behind Python, for which the bundled ruff is asked instead.
    broken = [
        c.path
        for c, old, new in pairs
        if new.errors > old.errors and grammar_of(c.path) != "python"
    ]
    broken += [c.path for c in present if _loads(c.path, c.before) and not _loads(c.path, c.after)]
    return broken, [c.path for c, old, new in pairs if old.shape == new.shape]


def _loads(path: str, text: str | None) -> bool:
    try:
        if text is not None and path.endswith(".json"):
            json.loads(text)
        elif text is not None and path.endswith((".yml", ".yaml")):
            yaml_text.check_syntax(text)
    except (ValueError, RecursionError):
        return False
    return True
