"""Choose the faults to plant: the same ones for the same code, spread over its files and lines."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from muscle_daemon import languages
from muscle_daemon.domain.text import digest
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.system.workers import NotImported, Worker

if TYPE_CHECKING:
    from muscle_daemon.benchmarks import worker
else:
    worker = NotImported("muscle_daemon.benchmarks.worker")

GRAMMARS = tuple(name for name, spec in languages.BY_GRAMMAR.items() if spec.probe)

_FIND = Worker(worker.faults_in, "parsing the code")
_BUILD_SCRIPTS = languages.words("build_scripts")


class Fault(NamedTuple):
    file: str
    line: int
    start: int
    end: int
    code: str

    def planted_in(self, text: str) -> str:
        return text[: self.start] + self.code + text[self.end :]


def eligible_files(paths: Sequence[str]) -> list[str]:
    """List the files that can take faults, in hash order, which is stable and favours no folder."""
    fit = (
        path
        for path in paths
        if languages.grammar_of(language_of(path)) in GRAMMARS and not is_test(path)
        if not path.endswith((".pyi", ".d.ts")) and path.rpartition("/")[2] not in _BUILD_SCRIPTS
    )
    return sorted(fit, key=digest)


async def possible(texts: Mapping[str, str]) -> list[list[Fault]]:
    """List each file's possible faults, in the order in which they would be chosen."""
    request = [
        (languages.grammar_of(language_of(path)) or "", text) for path, text in texts.items()
    ]
    found = zip(texts.items(), await _FIND.run(request), strict=True)
    return [_ordered(path, text, places) for (path, text), places in found]


def choose(by_file: Sequence[Sequence[Fault]], limit: int) -> list[Fault]:
    """Choose up to `limit` faults, taking one from each file before a second from any."""
    turns = (fault for turn in itertools.zip_longest(*by_file) for fault in turn if fault)
    return sorted(itertools.islice(turns, limit))


def _ordered(path: str, text: str, places: Sequence[tuple[int, int, str]]) -> list[Fault]:
    """Order a file's faults: one on each line before a second on any, and numbers after logic.

    Lines are sorted by a hash of their text, so adding the test for a missed fault, or editing
    elsewhere, leaves the choice much as it was.
    """
    lines, turns = text.split("\n"), Counter[int]()
    faults, line, counted_to = [], 1, 0
    for start, end, code in sorted(places):
        line, counted_to = line + text.count("\n", counted_to, start), start
        faults.append(Fault(path, line, start, end, code))
    faults.sort(key=lambda f: (f.code.isdigit(), digest(lines[f.line - 1].strip(), f.code)))
    ranks = {}
    for fault in faults:
        ranks[fault] = turns[fault.line]
        turns[fault.line] += 1
    return sorted(faults, key=ranks.__getitem__)
