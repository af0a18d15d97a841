"""Find the uses of methods, classes and files that do not exist, in Ruby and PHP."""

import functools
import posixpath
import re
from collections.abc import Iterator, Sequence
from types import ModuleType

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import causes
from muscle_daemon.changes.breakage.causes import Break
from muscle_daemon.changes.versions import Change, Edit, File, Version
from muscle_daemon.languages.modules import Import, ProjectFiles
from muscle_daemon.languages.php import calls as php
from muscle_daemon.languages.php.imports import namespace_of
from muscle_daemon.languages.ruby import calls as ruby
from muscle_daemon.languages.syntax_trees import CallSite, first_line, last_line
from muscle_daemon.symbols import chains
from muscle_daemon.symbols.facts import Definition, Facts
from muscle_daemon.symbols.resolving import Resolver, Target

READERS: dict[str, ModuleType] = {"ruby": ruby, "php": php}

_MANIFESTS = ("composer.json", "Gemfile", ".gemspec")
_ASKS_FIRST = re.compile(r"respond_to\?|defined\?|(?:method|function|class|file)_exists|LoadError")


def breaks(change: Change, family: str, edits: Sequence[Edit]) -> Iterator[Break]:
    # What is gone may have moved to a package that the change adds.
    if not any(path.endswith(_MANIFESTS) for path in change.task.touched):
        yield from _to_removed_names(change, family, edits)
        yield from _to_missing_files(change, family, edits)
    yield from _to_invented_methods(change, family, edits)


@functools.cache
def calls_in(file: File) -> list[CallSite]:
    return list(READERS[file.family].calls(file.root))


def chain_of(call: CallSite) -> str:
    name = call.name.rstrip("?!")
    return chains.of_callee(f"{call.receiver}.{name}" if call.receiver else name)


def is_new(call: CallSite, edit: Edit) -> bool:
    lines = range(first_line(call.node), last_line(call.node) + 1)
    listed = call.node.field("block")
    code = call.node.text().removesuffix(listed.text() if listed else "")
    return not edit.added.isdisjoint(lines) and edit.new.text.count(code) > edit.old.text.count(
        code
    )


def is_in_sight(change: Change, file: File, target: Target) -> bool:
    """Tell whether a file can mean a definition. Ruby's loose methods are a script's own."""
    is_loose = target.definition.kind == "function" and not target.definition.owner
    if file.family != "ruby" or not is_loose or target.path == file.path:
        return True
    return any(target.path in _homes(change.after, file, each) for each in file.facts.imports)


def _to_removed_names(change: Change, family: str, edits: Sequence[Edit]) -> Iterator[Break]:
    removed = {
        edit: [d for d in causes.removed_by(edit) if _is_gone(change, edit, d)] for edit in edits
    }
    ghosts = {e.path: [d._replace(first=0, last=0) for d in gone] for e, gone in removed.items()}
    haunted = resolver_for(change, family, ghosts)
    for edit, gone in ((edit, each) for edit, every in removed.items() for each in every):
        ghost = Target(edit.path, gone._replace(first=0, last=0))
        is_lead = gone.kind == "function" and not _was_its_only_source(change, edit, gone)
        for file in (f for f in change.after.mentioning(gone.name, family) if f.parses):
            for call in calls_in(file):
                chain = chain_of(call).rpartition(".")[0] if gone.kind == "type" else chain_of(call)
                line = first_line(call.node)
                if chain.rpartition(".")[2] != gone.name or _is_guarded(file, line):
                    continue
                is_meant = haunted.resolve(file.path, chain, line) == [ghost]
                if is_meant and is_in_sight(change, file, ghost):
                    problem = f"{text.span(gone.name)} no longer exists"
                    cause = causes.removal_of(edit, gone)
                    yield Break("missing-name", file.path, line, problem, cause, is_lead)


def resolver_for(change: Change, family: str, ghosts: dict[str, list[Definition]]) -> Resolver:
    """Resolve names in the new version, as if its files still had what they have lost."""
    after = change.after

    @functools.cache
    def facts(path: str) -> Facts:
        own = after.file(path).facts
        return Facts([*own.definitions, *ghosts.get(path, ())], own.imports, own.references)

    @functools.cache
    def mentioning(word: str) -> list[str]:
        haunted = (path for path, gone in ghosts.items() if any(d.name == word for d in gone))
        return list({*haunted, *(file.path for file in after.mentioning(word, family))})

    def read(path: str) -> str:
        return (after if path in after.paths else change.before).file(path).text

    return Resolver(ProjectFiles({**after.paths, **ghosts}, read), facts, mentioning)


def _is_gone(change: Change, edit: Edit, gone: Definition) -> bool:
    """Tell whether nothing in the project may still provide a name that a file has lost."""
    family = edit.old.family
    if gone.kind == "value" or (gone.owner and READERS[family].ON_ANYTHING.fullmatch(gone.name)):
        return False
    if gone.name == READERS[family].CONSTRUCTOR:
        return False
    overrides = re.search(r"\bsuper\b|parent::", edit.old.code_of(gone.first, gone.last))
    return (gone.kind == "type" or not overrides) and not _is_provided(change, family, gone)


def _is_provided(change: Change, family: str, gone: Definition) -> bool:
    name = re.escape(gone.name)
    # A symbol or a string may make a method, as in `delegate :name` or a table's column.
    provides = re.compile(
        r"(?i:\b(?:def|function|class|module|interface|trait|enum|alias|as) "
        rf"&?(?:\w+(?:\.|::))*{name}\b)|\b{name} = [A-Z]|@method .*\b{name}\("
        + (rf"""|(?<![:\w])[:"']{name}\b""" if family == "ruby" and gone.kind != "type" else "")
    )
    return any(provides.search(file.text) for file in change.after.mentioning(gone.name, family))


def _was_its_only_source(change: Change, edit: Edit, gone: Definition) -> bool:
    """Tell whether a method that is gone cannot have been hiding one of a library's."""
    owners = [each for each in edit.new.facts.by_name.get(gone.owner, []) if each.kind == "type"]
    if not owners:
        return not gone.owner
    resolver = resolver_for(change, edit.new.family, {})
    # No library is likely to have a method with a name of several words.
    is_distinctive = re.search(r"[a-z](?:_[a-z]|[A-Z])", gone.name)
    is_renamed = any(
        each.owner == gone.owner and each.name not in edit.old.facts.by_name
        for each in edit.new.facts.definitions
    )
    is_closed = _is_closed(change, resolver, Target(edit.path, owners[0]))
    return is_closed or bool(is_distinctive and is_renamed)


def _is_closed(change: Change, resolver: Resolver, holder: Target, depth: int = 0) -> bool:
    """Tell whether all of a class's methods are written in it, or in its bases in the project."""
    file, own = change.after.file(holder.path), holder.definition
    written = "\n".join(file.lines[: own.last])
    is_a_mixin = not depth and file.code[own.first - 1].startswith("module")
    if depth > 8 or is_a_mixin or READERS[file.family].MAKES_MEMBERS.search(written):
        return False
    bases = [resolver.resolve(holder.path, chain, own.first - 1) for chain in own.types]
    return all(
        base
        and base[0].definition.kind == "type"
        and _is_closed(change, resolver, base[0], depth + 1)
        for base in bases
    )


def _is_guarded(file: File, line: int) -> bool:
    return bool(_ASKS_FIRST.search(file.code_of(max(1, line - 3), line + 2)))


def _to_invented_methods(change: Change, family: str, edits: Sequence[Edit]) -> Iterator[Break]:
    """Find new calls of a method that the receiver lacks, and that nothing else is called."""
    resolver = resolver_for(change, family, {})
    for edit in (edit for edit in edits if edit.added):
        for call in (call for call in calls_in(edit.new) if call.receiver and is_new(call, edit)):
            receiver, _, name = chain_of(call).rpartition(".")
            line = first_line(call.node)
            if not name.isidentifier() or READERS[family].ON_ANYTHING.fullmatch(name):
                continue
            if name == "new" or change.before.mentions(name, family) or _is_guarded(edit.new, line):
                continue
            absent = Definition(name, "function", 0, 0, "", 0, [], {})
            holder = _class_of(resolver, edit.path, receiver, line)
            if not holder or _is_provided(change, family, absent):
                continue
            if _is_closed(change, resolver, holder) and not _is_reopened(family, holder):
                problem = f"{text.span(holder.definition.name)} has no {text.span(call.name)}"
                yield Break("missing-name", edit.path, line, problem)


def _class_of(resolver: Resolver, path: str, chain: str, line: int) -> Target | None:
    """Return the class of a receiver. Asking for its `new` leads there through any variable."""
    meant = resolver.resolve(path, f"{chain}.new", line)
    return meant[0] if meant and meant[0].definition.kind == "type" else None


def _is_reopened(family: str, holder: Target) -> bool:
    """Tell whether a class of Ruby may only add to one that Ruby or a library defines."""
    stem = posixpath.basename(holder.path).removesuffix(".rb").replace("_", "")
    is_named_after_it = stem == holder.definition.name.lower()
    is_a_patch = re.search(r"ext|patch|initializers", holder.path)
    return family == "ruby" and (not is_named_after_it or bool(is_a_patch))


def _to_missing_files(change: Change, family: str, edits: Sequence[Edit]) -> Iterator[Break]:
    """Find the imports of a file or a class that has gone, or of a relative path that is wrong."""
    lost = {e.old.path: e for e in edits if e.is_deleted or e.old.path != e.path or _moves(e)}
    stems = {posixpath.basename(path).partition(".")[0] for path in lost}
    files = {f.path: f for stem in stems for f in change.after.mentioning(stem, family)}
    files |= {edit.path: edit.new for edit in edits if not edit.is_deleted}
    for file in files.values():
        old = change.by_path[file.path].old if file.path in change.by_path else file
        for each in file.facts.imports:
            if _homes(change.after, file, each) or not (line := _line_of(file, each)):
                continue
            edit = next((lost[p] for p in _homes(change.before, old, each) if p in lost), None)
            problem = f"{text.span(each.module.removeprefix('./'))} does not exist"
            if edit and each in old.facts.imports and _is_needed(file, each):
                cause = causes.removal_of_file(edit)
                if _moves(edit):
                    cause = causes.removal(edit, each.module, 1, 1)
                yield Break("missing-name", file.path, line, problem, cause)
            elif _is_a_wrong_path(change, old, file, each):
                yield Break("missing-name", file.path, line, problem)


def _moves(edit: Edit) -> bool:
    """Tell whether an edit puts a file of PHP into another namespace."""
    is_edited = not edit.is_new and not edit.is_deleted
    return is_edited and namespace_of(edit.old.text) != namespace_of(edit.new.text)


def _homes(version: Version, file: File, wanted: Import) -> list[str]:
    locate = file.spec.symbols and file.spec.symbols.locate
    return locate(version.project, file.path, wanted.module) if locate else []


def _line_of(file: File, wanted: Import) -> int:
    """Return the line of an import, or 0 if the code allows for its failure."""
    written = wanted.member or wanted.module.removeprefix("./")
    starts = re.compile(r"\b(?:use|require|include)").search
    lines = (n for n, code in enumerate(file.code, 1) if written in code and starts(code))
    line = next(lines, 0)
    return line if line and not _is_guarded(file, line) else 0


def _is_needed(file: File, wanted: Import) -> bool:
    """Tell whether an import can fail. PHP's `use` does nothing until its class is used."""
    return not wanted.member or sum(text.has_word(code, wanted.alias) for code in file.code) > 1


def _is_a_wrong_path(change: Change, old: File, file: File, wanted: Import) -> bool:
    was_fine = wanted not in old.facts.imports or bool(_homes(change.before, old, wanted))
    if not wanted.module.startswith("./") or not was_fine or "vendor/" in wanted.module:
        return False
    path = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), wanted.module))
    # It may be compiled, generated, or part of the site that the project is installed in.
    built = [path + suffix for suffix in ("", ".rb", ".so", ".bundle")]
    is_there = any(each in change.after.paths for each in built)
    return not (path.startswith("..") or is_there or change.is_ignored(*built))
