"""Find the packages, and the names in packages, that Go code uses and that do not exist."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import calls, causes, libraries
from muscle_daemon.changes.breakage.causes import Break
from muscle_daemon.changes.versions import Change, Edit, File
from muscle_daemon.languages.go import imports
from muscle_daemon.languages.syntax_trees import first_line

_BUILT_IN = text.words(
    "append cap clear close complex copy delete imag len make max min new panic print println real "
    "recover any bool byte error rune string uintptr int int8 int16 int32 int64 uint uint8 uint16 "
    "uint32 uint64 float32 float64 complex64 complex128 func map struct"
)


def breaks(change: Change, edits: Sequence[Edit]) -> Iterator[Break]:
    for edit in edits:
        yield from _imports_of_lost_package(change, edit)
        if not edit.is_deleted and change.is_own(edit.path):
            yield from _missing_members(change, edit)
            yield from _missing_functions(change, edit)
            yield from _library_calls(change, edit)


def _imports_of_lost_package(change: Change, edit: Edit) -> Iterator[Break]:
    folder = posixpath.dirname(edit.old.path)
    was_there = change.before.project.inside(folder, ".go")
    if was_there[:1] != [edit.old.path] or change.after.project.inside(folder, ".go"):
        return
    for file in change.after.mentioning(posixpath.basename(folder), "go") if folder else ():
        for each in file.facts.imports:
            found = imports.locate(change.before.project, file.path, each.module)
            if each.module != "." and found and posixpath.dirname(found[0]) == folder:
                problem = f"There is no package {text.span(each.module)}"
                cause = causes.removal_of_file(edit)
                yield Break("missing-name", file.path, _line_of(file, each.module), problem, cause)


def _packages_in(file: File) -> dict[str, str]:
    """Map each name that can only mean an imported package to that package."""
    bound = {name for each in file.facts.definitions for name in (each.name, *each.variables)}
    return {e.alias: e.module for e in file.facts.imports if e.alias not in {*bound, "*", "C"}}


def _library_calls(change: Change, edit: Edit) -> Iterator[Break]:
    packages = _packages_in(edit.new)
    for call in (call for call in calls.calls_in(edit.new) if calls.is_new(call, edit)):
        if package := packages.get(call.chain.removesuffix(f".{call.name}")):
            source = libraries.go_source(change, edit.path, package)
            headers = re.findall(rf"(?m)^func {call.name}[\[(].*\{{$", source)
            declared = (File("library.go", f"package p\n{header}}}\n") for header in headers)
            nodes = [node for file in declared for node in file.functions.get(2, [])[:1]]
            if nodes and (problem := calls.misfit(call, nodes)):
                yield Break("broken-call", edit.path, first_line(call.node), problem)


def _missing_members(change: Change, edit: Edit) -> Iterator[Break]:
    file, packages = edit.new, _packages_in(edit.new)
    for line in sorted(edit.added):
        for alias, name in re.findall(r"(?<![\w.])(\w+)\.([A-Z]\w*)", file.bare[line - 1]):
            if alias not in packages or f"{alias}.{name}" in edit.old.text:
                continue
            if own := imports.locate(change.after.project, file.path, packages[alias]):
                is_missing = not _is_declared(change, posixpath.dirname(own[0]), name)
                # A name that the change removed is reported at its removal.
                is_missing &= not any(name in e.old.facts.by_name for e in change.of_family("go"))
            else:
                source = libraries.go_source(change, file.path, packages[alias])
                is_missing = bool(source) and not text.has_word(source, name)
            if is_missing:
                problem = f"The package {text.span(alias)} has no {text.span(name)}"
                yield Break("missing-name", file.path, line, problem)


def _missing_functions(change: Change, edit: Edit) -> Iterator[Break]:
    file, folder = edit.new, posixpath.dirname(edit.path)
    if any(each.alias == "*" and each.module != "." for each in file.facts.imports):
        return
    removed = {name for e in change.of_family("go") for name in e.old.facts.by_name}
    for name, lines in file.facts.references.items():
        line = next((line for line in lines if line in edit.added), 0)
        is_called = line and re.search(rf"(?<![\w.]){name}\(", file.bare[line - 1])
        if is_called and "." not in name and name not in _BUILT_IN | removed:
            declares = re.compile(rf"(?<![\w.]){name}\b(?!\()|\bfunc {name}\b")
            if not _is_declared(change, folder, name, declares):
                yield Break(
                    "missing-name", file.path, line, f"There is no function {text.span(name)}"
                )


def _is_declared(
    change: Change, folder: str, name: str, pattern: re.Pattern[str] | None = None
) -> bool:
    files = change.after.files(change.after.project.inside(folder, ".go"))
    # What `go generate` writes may not be tracked.
    if any("//go:generate" in file.text for file in files) or change.has_unlisted(folder, ".go"):
        return True
    bare = pattern or re.compile(rf"(?<![\w.]){name}\b")
    return any(bare.search("\n".join(file.code)) for file in files if name in file.text)


def _line_of(file: File, module: str) -> int:
    return next((n for n, line in enumerate(file.code, 1) if f'"{module}"' in line), 1)
