"""Find out whether tests run changed code, by inserting statements that create marker files.

Python is instrumented as it is imported, so the run that checks a change also answers this. Other
languages are instrumented in their text, and so only in a copy of the project.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from muscle_client.wire.files import read_or_empty
from muscle_daemon import languages
from muscle_daemon.domain.text import digest
from muscle_daemon.fixes import structure
from muscle_daemon.fixes.parsed import CodeSite, Parsed, Span
from muscle_daemon.system.masking import mask_each
from muscle_daemon.system.scratch import remove_tree

UNNAMED = "?"
"""Python writes this to a marker when no runner has said which test runs."""

_PROBES = {name: spec.probe for name, spec in languages.BY_GRAMMAR.items() if spec.probe}


def can_watch(path: str) -> bool:
    return structure.grammar_of(path) in _PROBES


class ChangedCode(NamedTuple):
    """Describes the changed statements of one function, or those at the top level of a file."""

    path: str
    number: int
    """This counts the changed functions of the file."""
    name: str
    sites: list[CodeSite]
    has_run: bool
    tests: set[str]
    """Names the tests that ran it. A test file's name ends in `::`, and "" is pytest's start."""

    @property
    def key(self) -> tuple[str, int]:
        return self.path, self.number

    @property
    def place(self) -> str:
        return f"{self.path}:{min(self.sites).line}"

    @property
    def function(self) -> int | None:
        return self.sites[0].function

    @property
    def is_markable(self) -> bool:
        return self.sites[0].is_markable


class Reach(NamedTuple):
    unloaded: list[str]
    """Lists the changed files in which no marked code ran."""
    missed: list[str]
    """Lists the first changed line of each function in which no changed statement ran."""
    skipped: list[str]
    """Lists the changed statements that did not run, as in a branch that no test takes."""
    tests: set[str] | None
    """Names the tests that ran changed statements, if the runner reports the current test."""
    code: Sequence[ChangedCode] = ()

    @property
    def names_all(self) -> bool:
        """Say whether `tests` has every test that the changed code can have affected."""
        ran = [each.tests for each in self.code if each.has_run]
        is_test = (name not in ("", UNNAMED) and name[-2:] != "::" for own in ran for name in own)
        return bool(ran) and all(ran) and all(is_test)


@dataclass(frozen=True)
class ReachProbe:
    """Tracks whether the statements of several changes run. Each change is known by its index."""

    folder: str
    texts: Mapping[str, str]
    parsed: Mapping[str, Parsed]
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    @classmethod
    async def of(
        cls, folder: str, texts: Mapping[str, str], changes: Sequence[Mapping[str, Sequence[Span]]]
    ) -> "ReachProbe":
        """Build a probe from `texts` with all changes applied, and each change's lines by file."""
        paths = [path for path in texts if can_watch(path) and any(path in c for c in changes)]
        requests = [(path, texts[path], [c.get(path, ()) for c in changes]) for path in paths]
        return cls(folder, texts, dict(zip(paths, await structure.parse(requests), strict=True)))

    def on_import(self) -> dict[str, dict[int | str, str]]:
        marks: dict[str, dict[int | str, str]] = {}
        for path in (path for path in self.parsed if structure.grammar_of(path) == "python"):
            marks[path] = {0: self._mark(path, None)}
            for site in self._sites(path):
                column = site.start - self.texts[path].rfind("\n", 0, site.start) - 1
                marks[path][f"{site.line}:{column}"] = self._mark(path, site)
        return marks

    def marked_texts(self) -> dict[str, str]:
        texts = {}
        for path, parsed in self.parsed.items():
            probe, whole = _PROBES[structure.grammar_of(path) or ""], self._statement(path, None)
            code = {} if probe.interpreted else dict.fromkeys(parsed.entries, whole)
            code |= {site: self._statement(path, site) for site in self._sites(path)}
            text = _inserted(path, self.texts[path], code)
            if probe.interpreted:
                text += f"\n{whole}\n"
            texts[path] = probe.prepare(text) if code or probe.interpreted else text
        return texts

    def marked_files(self) -> dict[str, bytes | None]:
        """Return the marked versions of the files that cannot be marked as they are imported."""
        texts = self.marked_texts().items()
        return {p: text.encode() for p, text in texts if structure.grammar_of(p) != "python"}

    def crashing(self, code: ChangedCode) -> dict[str, str]:
        """Return a version of a file in which every test that runs the given code fails."""
        crash = _PROBES[structure.grammar_of(code.path) or ""].crash
        return {
            code.path: _inserted(code.path, self.texts[code.path], dict.fromkeys(code.sites, crash))
        }

    def crashing_texts(self, change: int) -> dict[str, str]:
        """Return versions of the files in which every test that runs the given change fails."""
        texts: dict[str, str] = {}
        for path, parsed in self.parsed.items():
            if sites := [
                s for s in parsed.sites[change] if s.function is not None and s.is_markable
            ]:
                texts |= self.crashing(ChangedCode(path, 0, "", sites, False, set()))
        return texts

    def clear(self) -> None:
        """Forget what has run."""
        remove_tree(self.folder)
        os.mkdir(self.folder)

    def read(self, change: int, paths: Collection[str]) -> Reach:
        """Report, after a test run, which statements of a change ran in its files, `paths`."""
        unloaded, skipped, code = [], [], list[ChangedCode]()
        for path in (path for path in paths if path in self.parsed):
            parsed, functions = self.parsed[path], defaultdict(list)
            if not any(self._has_run(path, site) for site in [None, *self._sites(path)]):
                unloaded.append(path)
            for site in parsed.sites[change]:
                functions[site.function].append(site)
            # A new import always runs, so top-level code counts only if no function changed.
            groups = [v for k, v in functions.items() if k is not None] or list(functions.values())
            for number, sites in enumerate(groups):
                not_run = [site for site in sites if not self._has_run(path, site)]
                skipped += [f"{path}:{site.line}" for site in not_run]
                written = "".join(read_or_empty(self._mark(path, site)) for site in sites)
                tests = set(mask_each(list(set(written.splitlines())), self.secrets))
                names = (f.name for f in parsed.functions if f.start <= sites[0].start < f.body[1])
                code.append(
                    ChangedCode(path, number, next(names, ""), sites, not_run != sites, tests)
                )
        named = {name for each in code for name in each.tests} - {"", UNNAMED}
        missed = [each.place for each in code if not each.has_run]
        return Reach(unloaded, missed, skipped, named or None, code)

    def _sites(self, path: str) -> list[CodeSite]:
        return [site for group in self.parsed[path].sites for site in group if site.is_markable]

    def _has_run(self, path: str, site: CodeSite | None) -> bool:
        return os.path.exists(self._mark(path, site))

    def _mark(self, path: str, site: CodeSite | None) -> str:
        """Return the marker path for a statement, or for the whole file if `site` is None."""
        return os.path.join(self.folder, f"{list(self.parsed).index(path)}-{site and site.start}")

    def _statement(self, path: str, site: CodeSite | None) -> str:
        template, marker = _PROBES[structure.grammar_of(path) or ""].mark, self._mark(path, site)
        return template.replace("ID", digest(marker)[:10]).replace("PATH", marker)


def _inserted(path: str, text: str, code: Mapping[CodeSite, str]) -> str:
    grammar, insertions = structure.grammar_of(path) or "", []
    for site, statement in code.items():
        indent = text[text.rfind("\n", 0, site.start) + 1 : site.start]
        if site.insertions:
            insertions += [(at, new.replace("MARK", statement)) for at, new in site.insertions]
        elif site.end is not None and (wrap := _PROBES[grammar].wrap):
            insertions += [(site.start, wrap[0].replace("MARK", statement)), (site.end, wrap[1])]
        elif grammar != "python" or indent.strip():
            insertions.append((site.start, f"{statement}; "))
        elif not text.startswith("from __future__", site.start):
            insertions.append((site.start, f"{statement}\n{indent}"))
    for at, addition in sorted(insertions, reverse=True):
        text = text[:at] + addition + text[at:]
    return text
