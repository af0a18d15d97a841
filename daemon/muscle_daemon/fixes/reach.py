"""Find out whether tests run changed code, by inserting statements that create marker files.

Python is instrumented as it is imported, so the run that checks a change also answers this. Other
languages need a run of their own, on an instrumented copy in a worktree.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from muscle_client.wire.files import read_or_empty
from muscle_daemon import languages
from muscle_daemon.fixes import structure
from muscle_daemon.fixes.parsed import CodeSite, Parsed

_PROBES = {name: spec.probe for name, spec in languages.BY_GRAMMAR.items() if spec.probe}


def can_watch(path: str) -> bool:
    return structure.grammar_of(path) in _PROBES


class Reach(NamedTuple):
    unloaded: list[str]
    """Lists the changed files in which no marked code ran."""
    missed: list[str]
    """Lists the first changed line of each function in which no changed statement ran."""
    skipped: list[str]
    """Lists the changed statements that did not run, as in a branch that no test takes."""
    tests: set[str] | None
    """Names the tests that ran changed statements, if the runner reports the current test."""


@dataclass(frozen=True)
class ReachProbe:
    """Tracks whether the statements of several changes run. Each change is known by its index."""

    folder: str
    texts: Mapping[str, str]
    parsed: Mapping[str, Parsed]

    @classmethod
    async def of(
        cls, folder: str, texts: Mapping[str, str], changes: Sequence[Mapping[str, Sequence[int]]]
    ) -> "ReachProbe":
        """Build a probe from `texts` with all changes applied, and each change's lines by file."""
        paths = [path for path in texts if can_watch(path) and any(path in c for c in changes)]
        requests = [(path, texts[path], [c.get(path, ()) for c in changes]) for path in paths]
        return cls(folder, texts, dict(zip(paths, await structure.parse(requests), strict=True)))

    def on_import(self) -> dict[str, dict[int, str]]:
        return {
            path: {0: self._mark(path, None)}
            | {site.line: self._mark(path, site) for group in parsed.sites for site in group}
            for path, parsed in self.parsed.items()
            if structure.grammar_of(path) == "python"
        }

    def marked_texts(self) -> dict[str, str]:
        texts = {}
        for path, parsed in self.parsed.items():
            probe = _PROBES[structure.grammar_of(path) or ""]
            whole = probe.mark.replace("PATH", self._mark(path, None))
            code = {} if probe.interpreted else dict.fromkeys(parsed.entries, whole)
            for site in (site for group in parsed.sites for site in group):
                code[site] = probe.mark.replace("PATH", self._mark(path, site))
            text = _inserted(path, self.texts[path], code)
            if probe.interpreted:
                text += f"\n{whole}\n"
            if code or probe.interpreted:
                text = probe.prepare(text)
            texts[path] = text
        return texts

    def crashing_texts(self, change: int) -> dict[str, str]:
        """Return versions of the files in which every test that runs the given change fails."""
        texts = {}
        for path, parsed in self.parsed.items():
            if sites := [site for site in parsed.sites[change] if site.function is not None]:
                crash = _PROBES[structure.grammar_of(path) or ""].crash
                texts[path] = _inserted(path, self.texts[path], dict.fromkeys(sites, crash))
        return texts

    def read(self, change: int, paths: Collection[str]) -> Reach:
        """Report, after a test run, which statements of a change ran in its files, `paths`."""
        unloaded, missed, skipped, tests = [], [], [], set[str]()
        for path in (path for path in paths if path in self.parsed):
            parsed, functions = self.parsed[path], defaultdict(list)
            every = [None, *(site for group in parsed.sites for site in group)]
            if not any(os.path.exists(self._mark(path, site)) for site in every):
                unloaded.append(path)
            for site in parsed.sites[change]:
                functions[site.function].append(site)
            # A new import always runs, so top-level code counts only if no function changed.
            for sites in [v for k, v in functions.items() if k is not None] or functions.values():
                marks = [self._mark(path, site) for site in sites]
                not_run = [site for site in sites if not os.path.exists(self._mark(path, site))]
                if not_run == sites:
                    missed.append(f"{path}:{min(sites).line}")
                skipped += [f"{path}:{site.line}" for site in not_run]
                tests.update(name for mark in marks for name in read_or_empty(mark).splitlines())
        reported = {_as_reported(name) for name in tests if name}
        return Reach(unloaded, missed, skipped, reported or None)

    def _mark(self, path: str, site: CodeSite | None) -> str:
        """Return the marker path for a statement, or for the whole file if `site` is None."""
        return os.path.join(self.folder, f"{list(self.parsed).index(path)}-{site and site.start}")


def _inserted(path: str, text: str, code: Mapping[CodeSite, str]) -> str:
    insertions = []
    for site, statement in code.items():
        if site.end is not None:
            insertions += [(site.start, f"({statement}, "), (site.end, ")")]
        elif structure.grammar_of(path) == "python":
            indent = text[text.rfind("\n", 0, site.start) + 1 : site.start]
            if not text.startswith("from __future__", site.start):
                insertions.append((site.start, f"{statement}\n{indent}"))
        else:
            insertions.append((site.start, f"{statement}; "))
    for at, addition in sorted(insertions, reverse=True):
        text = text[:at] + addition + text[at:]
    return text


def _as_reported(running: str) -> str:
    """Convert pytest's `a/b.py::C::d[e] (call)` to `a.b.C::d[e]`, the test's name in a report."""
    name, bracket, parameters = running.rpartition(" (")[0].partition("[")
    file, *parts = name.split("::")
    owner = ".".join([file.removesuffix(".py").replace("/", "."), *parts[:-1]])
    return f"{owner}::{''.join(parts[-1:])}{bracket}{parameters}"
