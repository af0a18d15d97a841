"""Answer questions about a project's symbols, parsing only the files that a question needs."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, TypeVar

import anyio

from muscle_daemon import languages
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.languages.modules import ProjectFiles
from muscle_daemon.store.cache import Cache
from muscle_daemon.symbols import loading
from muscle_daemon.symbols.facts import CONSTRUCTORS, Definition, Facts
from muscle_daemon.symbols.resolving import Resolver, Target
from muscle_daemon.workspace import searching, skipping
from muscle_daemon.workspace.tree import Tree

T = TypeVar("T")

_MOST_MENTIONS = 60
_MOST_ROUNDS = 10
_MANIFESTS = ("go.mod", "Cargo.toml", "package.json", "config.json", ".base.json", ".app.json")


class Reference(NamedTuple):
    path: str
    chain: str
    line: int


class Index:
    """Holds the facts of the files in a tree. Methods raise `ProcessError` if parsing fails."""

    def __init__(self, tree: Tree, cache: Cache | None) -> None:
        self.parsed = 0
        """Counts the files that were parsed, because the cache did not have their content."""
        self._tree = tree
        self._cache = cache
        self._encoded: dict[str, str] = {}
        self._facts: dict[str, Facts] = {}
        self._mentions: dict[str, list[str]] = {}
        self._wanted_files: set[str] = set()
        self._wanted_words: set[str] = set()
        self._resolver: Resolver | None = None
        self._lock = anyio.Lock(fast_acquire=True)

    async def load(self, paths: Iterable[str]) -> None:
        """Load the facts of these files. A file that cannot be read has none."""
        new = [path for path in dict.fromkeys(paths) if path not in self._encoded]
        code = [path for path in new if languages.spec_of(path).symbols]
        sources = await self._tree.sources(code)
        encoded = (await self._load_sources(sources)).encoded
        self._encoded |= dict.fromkeys(new, "") | {s.path: text for s, text in encoded.items()}

    async def facts(self, path: str) -> Facts:
        await self.load([path])
        return self._loaded(path)

    async def removed_by(self, sources: Sequence[Source]) -> dict[str, list[Definition]]:
        """List by path what a change removes. References to those then resolve, at line 0."""
        edited = {source.before: source.path for source in sources if source.before}
        await self.load(edited.values())
        removed, earlier = {}, await self._load_sources(edited)
        for before, path in edited.items():
            old, now = earlier.facts(before), self._loaded(path)
            kept = {(each.owner, each.name) for each in now.definitions if each.first}
            kept |= {("", each.alias) for each in now.imports}
            gone = [d for d in old.definitions if d.name and not d.local_to]
            removed[path] = [each for each in gone if (each.owner, each.name) not in kept]
            marks = [each._replace(first=0, last=0) for each in removed[path]]
            present = [each for each in now.definitions if each.first]
            self._facts[path] = Facts(present + marks, now.imports, now.references)
        return removed

    async def resolve(self, references: Sequence[Reference]) -> list[list[Target]]:
        """Return each reference's definition with its overloads, or nothing if it is unknown."""
        return await self._settled(lambda resolver: [resolver.resolve(*r) for r in references])

    async def defining(self, names: Collection[str]) -> dict[str, list[Target]]:
        """Find what has each name anywhere in the project, for text that has no imports."""
        await self._search(names)
        await self.load(path for name in names for path in self._mentioning(name))
        return {
            name: [
                Target(path, definition)
                for path in self._mentioning(name)
                for definition in self._loaded(path).by_name.get(name, [])
                if definition.first and not definition.local_to
            ]
            for name in names
        }

    async def callers(self, targets: Sequence[Target]) -> list[list[Reference]]:
        """Return the references to each definition, from a bounded number of files for each."""
        await self.load(target.path for target in targets)
        names = [{_called_as(target.definition)} for target in targets]
        # The second round finds the users of a name that another file passes on under a new one.
        for _ in range(2):
            words = [own | self._module_words(t) for t, own in zip(targets, names, strict=True)]
            await self._search(set().union(*words))
            places = [
                _nearest_first(target.path, {p for word in each for p in self._mentions[word]})
                for target, each in zip(targets, words, strict=True)
            ]
            await self.load(path for paths in places for path in paths)
            for own, paths in zip(names, places, strict=True):
                imports = [each for path in paths for each in self._loaded(path).imports]
                own |= {each.alias for each in imports if each.member in own} - {"default"}

        def find(resolver: Resolver) -> list[list[Reference]]:
            return [
                [use for path in paths for use in self._uses(resolver, path, target, own)]
                for target, own, paths in zip(targets, names, places, strict=True)
            ]

        return await self._settled(find)

    def _module_words(self, target: Target) -> set[str]:
        """Return the file's name if a definition is its default export, which importers rename."""
        is_default = ("default", "", _called_as(target.definition)) in self._loaded(
            target.path
        ).imports
        stem = os.path.basename(target.path.replace("/index.", ".")).partition(".")[0]
        return {stem} if is_default and stem else set()

    def _uses(
        self, resolver: Resolver, path: str, target: Target, names: set[str]
    ) -> list[Reference]:
        facts, name = self._loaded(path), _called_as(target.definition)
        owner = target.definition.owner if name == target.definition.name else ""
        names = names | {each.alias for each in facts.imports if each.member == "default"}
        return [
            Reference(path, chain, line)
            for chain, lines in facts.references.items()
            if chain.removesuffix(".new").rpartition(".")[2] in names or chain.endswith(f".{name}")
            for line in lines
            if any(
                (home, found.owner, found.name) == (target.path, owner, name)
                for home, found in resolver.resolve(path, chain, line)
            )
        ]

    async def _settled(self, question: Callable[[Resolver], T]) -> T:
        """Ask again and again, each time loading what the last attempt found to be missing."""
        async with self._lock:
            if self._resolver is None:
                await self._tree.fetch(
                    path for path in self._tree.paths if path.endswith(_MANIFESTS)
                )
                files = await anyio.to_thread.run_sync(ProjectFiles, self._tree.paths, self._read)
                self._resolver = Resolver(files, self._loaded, self._mentioning)
            for _ in range(_MOST_ROUNDS):
                self._wanted_files, self._wanted_words = set(), set()
                answer = await anyio.to_thread.run_sync(question, self._resolver)
                if not self._wanted_files and not self._wanted_words:
                    break
                await self._search(self._wanted_words)
                await self.load(sorted(self._wanted_files))
            return answer

    def _loaded(self, path: str) -> Facts:
        if path not in self._encoded:
            self._wanted_files.add(path)
            return Facts()
        if path not in self._facts:
            self._facts[path] = Facts.loads(text) if (text := self._encoded[path]) else Facts()
        return self._facts[path]

    def _mentioning(self, word: str) -> list[str]:
        if word not in self._mentions:
            self._wanted_words.add(word)
        paths = self._mentions.get(word, [])
        # Some of very many files cannot show that a name is defined only once.
        return paths if len(paths) <= 5 * _MOST_MENTIONS else []

    def _read(self, path: str) -> str:
        with contextlib.suppress(RefusedError):
            return self._tree.text_of(path)
        return ""

    async def _search(self, words: Collection[str]) -> None:
        new = [word for word in words if word not in self._mentions]
        found = await searching.files_with(self._tree, new)
        self._mentions |= {word: [*filter(_is_own_code, found.get(word, []))] for word in new}

    async def _load_sources(self, sources: Collection[Source]) -> loading.Loaded:
        loaded = await loading.load(sources, self._cache)
        self.parsed += loaded.parsed
        return loaded


def _called_as(definition: Definition) -> str:
    is_constructor = definition.name in (*CONSTRUCTORS, definition.owner)
    return definition.owner if is_constructor and definition.owner else definition.name


def _is_own_code(path: str) -> bool:
    return languages.spec_of(path).symbols is not None and not skipping.by_name(path, "", None)


def _nearest_first(home: str, paths: Iterable[str]) -> list[str]:
    def distance(path: str) -> tuple[bool, int, str]:
        return languages.is_test(path), -len(os.path.commonpath([home, path])), path

    family = languages.family_of(home)
    related = (path for path in paths if languages.family_of(path) == family)
    return sorted(related, key=distance)[:_MOST_MENTIONS]
