"""Find the calls that still pass their arguments in the order that a function used to take."""

from collections.abc import Iterator, Sequence

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import calls, causes, references
from muscle_daemon.changes.breakage.causes import Break
from muscle_daemon.changes.versions import Change, Edit, File
from muscle_daemon.languages.c import keywords, signatures
from muscle_daemon.languages.syntax_trees import first_line, is_misread, parts_of, text_of
from muscle_daemon.symbols import chains
from muscle_daemon.symbols.facts import Definition

_NOT_PASSED = ("self", "cls", "this")


def reordered(change: Change, family: str, edits: Sequence[Edit]) -> Iterator[Break]:
    resolver = references.resolver_for(change.after, family, {})
    for edit in edits:
        old = causes.members(edit.old.facts.definitions)
        for function in calls.with_new_header(edit):
            then, now = (
                _names(edit.old, old[function.owner, function.name]),
                _names(edit.new, function),
            )
            moved = [n for n, name in enumerate(then) if name in now and now.index(name) != n]
            # A parameter that is new or gone is reported as that.
            if (
                not moved
                or sorted(then) != sorted(now)
                or len(edit.new.facts.by_name[function.name]) > 1
            ):
                continue
            name, place = text.span(then[moved[0]]), now.index(then[moved[0]]) + 1
            problem = f"{name} is now parameter {place}, and is still passed as {moved[0] + 1}"
            for file in (f for f in change.after.mentioning(function.name, family) if f.syntax):
                earlier = change.by_path[file.path].old if file.path in change.by_path else file
                for call in (call for call in calls.calls_in(file) if call.name == function.name):
                    line, is_old = first_line(call.node), call.code in earlier.text
                    if is_old and _positional(call) > moved[0] and not is_misread(call.node):
                        meant = resolver.resolve(file.path, call.chain, line)
                        if meant[:1] == [(edit.path, function)]:
                            cause = causes.new_signature(edit, function)
                            yield Break("broken-call", file.path, line, problem, cause)


def _names(file: File, function: Definition) -> list[str]:
    node, syntax = calls.node_of(file, function), file.spec.symbols
    assert syntax
    if node and is_misread(node):
        return []
    if node and file.family == "c":
        node = signatures.declarator_of(node)
    written = keywords.as_written(text_of(node and node.field("parameters")))
    names = chains.of_parameters(written, type_follows_name=syntax.type_follows_name)
    return [name for name in reversed(names) if name not in _NOT_PASSED or file.family == "c"]


def _positional(call: calls.Call) -> int:
    arguments = parts_of(call.node.field("arguments"))
    named = [
        e for e in arguments if e.kind() in ("keyword_argument", "argument") and e.field("name")
    ]
    return len(arguments) - len(named)
