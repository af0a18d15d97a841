"""Follow a reference to its definition through scopes, imports and declared types.

Nothing is guessed from a name alone: a reference that cannot be followed has no definition.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from muscle_daemon import languages
from muscle_daemon.languages.modules import OWN_FOLDER, STAR, ProjectFiles, opening_of
from muscle_daemon.languages.spec import SymbolSyntax
from muscle_daemon.symbols.facts import Definition, Facts

_SELF = ("self", "this", "cls", "Self", "$this", "static")
_SUPER = {"csharp": "base", "php": "parent"}
"""These languages have another word for `super`. Elsewhere, those are ordinary names."""
_GLOBAL = ("ruby", "php", "c", "csharp")
"""In these languages, a name that is not imported may still be defined in any file."""
_CONSTRUCTS = "new"
_MOST_STEPS = 200


class Target(NamedTuple):
    path: str
    definition: Definition


class _Module(NamedTuple):
    importer: str
    name: str


_Meaning = list[Target] | _Module
"""A name means a module, or a definition with its overloads. An empty list means it is unknown."""


class Resolver:
    def __init__(
        self,
        files: ProjectFiles,
        facts: Callable[[str], Facts],
        mentioning: Callable[[str], Sequence[str]],
        may_define: Callable[[str, str], bool] = lambda path, name: True,
    ) -> None:
        """`facts` gives a file's facts, and `mentioning` the files in which a word occurs.

        `may_define` can rule out files of a large package, so that their facts are not needed.
        """
        self._may_define = may_define
        self._files = files
        self._facts = facts
        self._mentioning = mentioning
        self._steps = 0
        self._locate = functools.cache(self._files_of)

    def resolve(self, path: str, chain: str, line: int) -> list[Target]:
        """Return the definition that a chain means at a line, with its overloads."""
        self._steps = 0
        try:
            meaning = self._chain(path, chain, line)
        except RecursionError:  # A circle of imports can fill the stack before the steps run out.
            return []
        return [] if isinstance(meaning, _Module) else meaning

    def _chain(self, path: str, chain: str, line: int) -> _Meaning:
        # Imports and bases can be circular, and `a = a.next()` defines a name by itself.
        self._steps += 1
        if not chain or self._steps > _MOST_STEPS:
            return []
        head, *rest = chain.split(".")
        for each in self._facts(path).imports:
            if "." in each.alias and chain.startswith(f"{each.alias}."):
                head, rest = each.alias, chain[len(each.alias) + 1 :].split(".")
        meaning = self._name(path, head, line)
        if meaning is None and rest and languages.family_of(path) == "c":
            return self._in_namespace(path, head, ".".join(rest))
        if meaning is None:
            # Rust names a module without importing it.
            meaning = _Module(path, head) if rest and path.endswith(".rs") else []
        for name in rest:
            meaning = self._member(meaning, name)
        return meaning

    def _in_namespace(self, path: str, namespace: str, chain: str) -> _Meaning:
        """Follow what comes after C++'s `name::`, if that leads to a file with this namespace."""
        found = self._chain(path, chain, 0)
        if isinstance(found, list) and found:
            return found if opening_of(namespace) in self._facts(found[0].path).imports else []
        return []

    def _name(self, path: str, name: str, line: int) -> _Meaning | None:
        """Look a bare name up from the innermost scope outwards. None means that none has it."""
        facts = self._facts(path)
        scopes = facts.around(line)
        owner = next((each.owner for each in scopes if each.owner and each.kind != "type"), "")
        owner = next((each.name for each in scopes if each.kind == "type"), owner)
        is_super = name == _SUPER.get(languages.spec_of(path).name, "super")
        if owner and (is_super or name in _SELF):
            own = self._type_named(path, owner)
            return [base for each in own for base in self._bases(each)] if is_super else own
        for scope in scopes:
            if local := [d for d in facts.by_name.get(name, []) if d.local_to == scope.first]:
                return [Target(path, each) for each in local]
            if name in scope.variables:
                value = Definition(name, "value", line, line, "", line, [scope.variables[name]], {})
                return [Target(path, value)]
        is_attribute = _syntax(path).implicit_self or name.startswith("@")
        if owner and is_attribute and (found := self._member(self._type_named(path, owner), name)):
            return found
        if name[:1].isupper() and languages.family_of(path) == "ruby":
            around = (self._anywhere(path, s.name, name) for s in scopes if s.kind == "type")
            if nested := next(filter(None, around), None):
                return nested
        return self._top_level(path, name, from_inside=True)

    def _type_named(self, path: str, name: str) -> list[Target]:
        own = [Target(path, d) for d in self._facts(path).by_name.get(name, []) if d.kind == "type"]
        found = own or self._top_level(path, name, from_inside=True)
        return found if isinstance(found, list) else []

    def _top_level(self, path: str, name: str, *, from_inside: bool) -> _Meaning | None:
        self._steps += 1
        facts, syntax = self._facts(path), _syntax(path)
        if own := _members(path, facts, "", name):
            return own
        # Only Python, JavaScript and Rust pass on the names that they import.
        passes_on = not languages.spec_of(path).folder_is_namespace and not syntax.implicit_self
        if self._steps > _MOST_STEPS or not (from_inside or passes_on):
            return None
        for each in facts.imports:
            if each.alias == name and not each.module:
                return self._top_level(path, each.member, from_inside=True)
            if each.alias == name:
                module = _Module(path, each.module)
                return self._member(module, each.member) if each.member else module
        starred = [each.module for each in facts.imports if each.alias == STAR]
        for module_name in starred or ([] if passes_on else [OWN_FOLDER]):
            if found := self._in_module(_Module(path, module_name), name):
                return found
        is_global = not syntax.locate or languages.family_of(path) in _GLOBAL
        return self._anywhere(path, "", name) if is_global else None

    def _member(self, holder: _Meaning, name: str) -> _Meaning:
        if isinstance(holder, _Module):
            dot = "" if holder.name.endswith(".") else "."
            return self._in_module(holder, name) or holder._replace(name=holder.name + dot + name)
        self._steps += 1
        if not holder or self._steps > _MOST_STEPS:
            return []
        path, definition = holder[0]
        if found := self._declared_members(path, definition, name):
            return found
        if definition.kind == "type":
            if name == _CONSTRUCTS and languages.family_of(path) in _GLOBAL:
                return holder  # It makes an object of this class, and not of a base.
            inherited = (self._member([base], name) for base in self._bases(holder[0]))
            return next(filter(None, inherited), holder if name == _CONSTRUCTS else [])
        chain = next((each.types[0] for _, each in holder if each.types and each.types[0]), "")
        line = definition.first if chain in _SELF or definition.kind == "value" else 0
        return self._member(self._chain(path, chain, line), name)

    def _declared_members(self, path: str, holder: Definition, name: str) -> list[Target]:
        if holder.kind == "function" or (holder.local_to and holder.kind == "value"):
            return []
        if found := _members(path, self._facts(path), holder.name, name):
            return found
        # In these languages, any file can add to a class.
        if not _syntax(path).locate or languages.family_of(path) in ("ruby", "c", "csharp"):
            return self._anywhere(path, holder.name, name) or []
        # Go's methods may be in any file of the package.
        beside = self._locate(path, OWN_FOLDER) if languages.spec_of(path).folder_is_module else []
        beside = [at for at in beside if self._may_define(at, name)]
        return [each for at in beside for each in _members(at, self._facts(at), holder.name, name)]

    def _bases(self, target: Target) -> list[Target]:
        # Ruby looks for a base in the modules around the class.
        line = target.definition.first - 1 if languages.family_of(target.path) == "ruby" else 0
        meanings = (self._chain(target.path, chain, line) for chain in target.definition.types)
        found = [each for meaning in meanings if isinstance(meaning, list) for each in meaning]
        return [each for each in found if each.definition.kind == "type" and each != target]

    def _in_module(self, module: _Module, name: str) -> _Meaning | None:
        paths = self._locate(*module)
        if len(paths) > 1:
            paths = [path for path in paths if self._may_define(path, name)]
        named_after_it = [path for path in paths if path.endswith(f"/{name}.java")]
        # Every file is asked, so that all those which are not loaded yet are loaded together.
        found = [self._exported(path, module, name) for path in named_after_it or paths]
        return next(filter(None, found), None)

    def _exported(self, path: str, module: _Module, name: str) -> _Meaning | None:
        steps = self._steps
        found = self._top_level(path, name, from_inside=False)
        if self._steps == steps + 1:
            self._steps = steps  # Looking through a large package is no sign of a circle.
        # Java's static imports name a class as if it were a module.
        return found or _members(path, self._facts(path), module.name.rpartition(".")[2], name)

    def _anywhere(self, path: str, owner: str, name: str) -> list[Target] | None:
        """Find a name in a language with one namespace, provided that one file defines it."""
        family = languages.family_of(path)
        homes = [each for each in self._mentioning(name) if languages.family_of(each) == family]
        if family in ("c", "csharp"):
            homes = [each for each in homes if self._may_define(each, owner or name)]
        found = [each for at in homes for each in _members(at, self._facts(at), owner, name)]
        if family == "ruby" and found and all(each.kind == "type" for _, each in found):
            # They are one class or module, whose main file is named after it.
            own = f"/{name.lower()}.rb"
            return sorted(found, key=lambda each: own not in f"/{each.path}".replace("_", ""))[:1]
        return found if len({each.path for each in found}) == 1 else None

    def _files_of(self, importer: str, module: str) -> list[str]:
        locate = _syntax(importer).locate
        return locate(self._files, importer, module) if locate else []


def _members(path: str, facts: Facts, owner: str, name: str) -> list[Target]:
    named: Iterable[Definition] = facts.by_name.get(name, [])
    return [Target(path, each) for each in named if each.owner == owner and not each.local_to]


@functools.lru_cache(maxsize=4096)
def _syntax(path: str) -> SymbolSyntax:
    return languages.spec_of(path).symbols or SymbolSyntax("", "", "", "")
