"""Find the calls that pass a function more or fewer arguments than it takes."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ast_grep_py import SgNode

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import causes, native, references
from muscle_daemon.changes.breakage.causes import Break
from muscle_daemon.changes.versions import Change, Edit, File, Version
from muscle_daemon.languages.c import keywords
from muscle_daemon.languages.syntax_trees import (
    Arity,
    first_line,
    is_misread,
    of_kind,
    parts_of,
    text_of,
)
from muscle_daemon.symbols import chains
from muscle_daemon.symbols.facts import Definition
from muscle_daemon.symbols.resolving import Resolver, Target

_MOST_NEW_CALLS = 400
_CALLS = {
    "java": "method_invocation object_creation_expression",
    "javascript": "call_expression new_expression",
    "python": "call",
    "csharp": "invocation_expression object_creation_expression",
}
_BINDINGS = {
    "javascript": "variable_declarator formal_parameters",
    "go": "short_var_declaration var_spec parameter_declaration",
    "csharp": "parameter variable_declarator",
}
_SPREADS = (
    "spread_element",
    "variadic_argument",
    "list_splat",
    "parameter_pack_expansion",
    "ERROR",
)
_PLAIN_CALLEES = (
    "attribute",
    "identifier",
    "type_identifier",
    "member_expression",
    "selector_expression",
    "field_expression",
    "scoped_identifier",
    "qualified_identifier",
    "member_access_expression",
)


class Call(NamedTuple):
    file: File
    node: SgNode
    chain: str
    size: int

    @property
    def name(self) -> str:
        return self.chain.rpartition(".")[2]

    @property
    def code(self) -> str:
        return keywords.as_written(self.node.text())


def misfits(change: Change, family: str, edits: Sequence[Edit]) -> Iterator[Break]:
    changed = {(e.path, d.owner, d.name) for e in edits for d in with_new_header(e)}
    names = {owner if name in ("constructor", owner) else name for _, owner, name in changed}
    if family == "c":  # An object is made by declaring it, which is no call.
        names -= {owner for _, owner, _ in changed}
    users = {file.path: file for name in names for file in change.after.mentioning(name, family)}
    users |= {edit.path: edit.new for edit in edits if not edit.is_deleted}
    resolver, budget = references.resolver_for(change.after, family, {}), _MOST_NEW_CALLS
    for file in (file for file in users.values() if file.syntax and file.parses):
        edit = change.by_path.get(file.path)
        imports = [] if family in native.FAMILIES else file.facts.imports
        aliases = {each.alias for each in imports if each.member in {*names, "default"}}
        for call in calls_in(file):
            is_fresh = edit is not None and is_new(call, edit)
            budget -= is_fresh
            if call.name not in names | aliases and not (is_fresh and budget > 0):
                continue
            targets = _functions(change, resolver, call)
            if not targets or not (problem := _misfit(change.after, call, targets)):
                continue
            if not _is_certain(change, resolver, call, targets[0]):
                continue
            path, definition = targets[0]
            home = change.by_path.get(path)
            if home and (path, definition.owner, definition.name) in changed:
                old = causes.members(home.old.facts.definitions)[definition.owner, definition.name]
                if is_fresh or not _misfit(change.before, call, [Target(home.old.path, old)]):
                    cause = causes.new_signature(home, definition)
                    yield Break("broken-call", file.path, first_line(call.node), problem, cause)
            elif is_fresh and _is_checked(change, call, targets[0]):
                yield Break("broken-call", file.path, first_line(call.node), problem)


def with_new_header(edit: Edit) -> Iterator[Definition]:
    if edit.is_new or edit.is_deleted:
        return
    headers = []
    for file in (edit.old, edit.new):
        found: dict[tuple[str, str], list[str]] = {}
        for each in file.facts.definitions:
            if each.kind == "function" and each.name and not each.local_to:
                node = node_of(file, each)
                header = text_of(node).removesuffix(text_of(node and node.field("body")))
                found.setdefault((each.owner, each.name), []).append(header)
        headers.append(found)
    for key, each in causes.members(edit.new.facts.definitions).items():
        if key in headers[0] and key in headers[1] and headers[0][key] != headers[1][key]:
            yield each


def calls_in(file: File) -> Iterator[Call]:
    for node in of_kind(file.root, _CALLS.get(file.family, "call_expression")):
        callee = (
            node.field("function")
            or node.field("constructor")
            or node.field("type")
            or node.field("name")
        )
        listed = node.field("arguments")
        if not callee or callee.kind() not in _PLAIN_CALLEES or not text_of(listed).startswith("("):
            continue
        arguments = [each for each in parts_of(listed) if each.kind() != "attribute_item"]
        if any(each.kind() in _SPREADS for each in arguments):
            continue
        receiver = node.field("object")
        if chain := chains.of_callee(
            f"{receiver.text()}.{callee.text()}" if receiver else callee.text()
        ):
            yield Call(file, node, keywords.as_written(chain), len(arguments))


def is_new(call: Call, edit: Edit) -> bool:
    span = call.node.range()
    is_touched = any(
        h.new.start <= span.end.line + 1 and span.start.line + 1 < h.new.stop + (not h.new)
        for h in edit.hunks
    )
    return is_touched and call.code not in edit.old.text


def _functions(change: Change, resolver: Resolver, call: Call) -> list[Target]:
    """Return the function that a call means, with its overloads, if that is certain."""
    file, line = call.file, first_line(call.node)
    if "@ts-" in "".join(file.lines[max(0, line - 2) : line]):
        return []
    targets = resolver.resolve(file.path, call.chain, line)
    if targets and targets[0].definition.kind == "type" and call.node.text().startswith("new"):
        path, made = targets[0]
        named = change.after.file(path).facts.by_name
        own = named.get("constructor", []) + named.get(made.name, [])
        return [Target(path, d) for d in own if d.kind == "function" and d.owner == made.name]
    if not targets or any(each.kind != "function" or each.local_to for _, each in targets):
        return []
    return [] if file.family == "javascript" and len(targets) > 1 else targets


def _is_certain(change: Change, resolver: Resolver, call: Call, target: Target) -> bool:
    """Rule out the ways in which a call can mean another method than the one that was found."""
    file, owner = call.file, target.definition.owner
    if not owner or call.node.text().startswith("new"):
        return not _is_shadowed(call)
    if file.family == "go" and call.chain.rpartition(".")[0].rpartition(".")[2] == owner:
        return False  # A method expression takes the receiver as an argument.
    if file.family == "java":
        types = change.after.file(target.path).facts.by_name.get(owner, [])
        has_bases = any(each.types for each in types if each.kind == "type")
        if has_bases or call.name in ("equals", "toString", "hashCode", "valueOf", "wait"):
            return False  # It may inherit an overload.
    return references.has_known_receiver(resolver, file, call.chain, first_line(call.node))


def _is_shadowed(call: Call) -> bool:
    """Tell whether the statement around a call binds its name anew, as a callback can."""
    head = call.chain.partition(".")[0]
    statement = call.node.ancestors()[-2]
    bindings = (
        of_kind(statement, _BINDINGS[call.file.family]) if call.file.family in _BINDINGS else []
    )
    return any(
        text.has_word(text_of(n.field("name") or n.field("left") or n), head) for n in bindings
    )


def _is_checked(change: Change, call: Call, target: Target) -> bool:
    """Tell whether a new call that does not fit is an error for certain."""
    home = target.path
    if call.file.family == "c":
        return native.sees_declaration(change.after, call.file, target)
    if call.file.family == "javascript":
        return call.file.language.name == "typescript" and home.endswith((".ts", ".tsx", ".mts"))
    # In Rust, a wrapper such as `Arc` or a trait can have a method of the same name.
    is_method = text_of(call.node.field("function")).count(".") > call.chain.startswith("self.")
    return call.file.family != "rust" or not is_method


def _misfit(version: Version, call: Call, targets: Sequence[Target]) -> str | None:
    nodes = [node_of(version.file(path), definition) for path, definition in targets]
    problem = misfit(call, list(filter(None, nodes))) if all(nodes) else None
    if problem and call.file.family in native.FAMILIES:
        others = native.declarations(version, call.file, targets[0])
        # A macro among the arguments can stand for several.
        is_unknown = call.file.family == "c" and re.search(r"#|\b[A-Z_]+ARGS?\b", call.node.text())
        return (
            None
            if others is None or is_unknown or (others and not misfit(call, others))
            else problem
        )
    return problem


def misfit(call: Call, functions: Sequence[SgNode]) -> str | None:
    """Say what is wrong with a call, if it fits none of these overloads."""
    arity_of = call.file.syntax.arity if call.file.syntax else None
    arities = [each for node in functions if arity_of and (each := arity_of(node, call.node))]
    if len(arities) < len(functions):
        return None
    name, first = text.span(call.name), arities[0]
    if not any(each.least <= call.size <= each.most for each in arities):
        problem = f"{name} takes {_wanted(first)}, and is given {call.size}"
    elif first.results is not None and (taken := _results_taken(call.node)) not in (
        None,
        first.results,
    ):
        problem = f"{name} returns {first.results} values, and {taken} are assigned"
    else:
        return None
    return None if any(map(is_misread, (call.node, *functions))) else problem


def _results_taken(call: SgNode) -> int | None:
    values, statement = call.ancestors()[:2]
    is_assigned = statement.kind() in ("short_var_declaration", "assignment_statement")
    is_alone = is_assigned and statement.field("right") == values and len(parts_of(values)) == 1
    return len(parts_of(statement.field("left"))) if is_alone else None


def _wanted(arity: Arity) -> str:
    if arity.least == arity.most:
        return f"{arity.least} argument{'s' * (arity.least != 1)}"
    return (
        f"at least {arity.least}"
        if arity.most == math.inf
        else f"{arity.least} to {arity.most} arguments"
    )


def node_of(file: File, definition: Definition) -> SgNode | None:
    nodes = file.functions.get(definition.first, [])
    named = [node for node in nodes if text_of(node.field("name")) in ("", definition.name)]
    is_accessor = named and named[0].text().startswith(("get ", "set "))
    return named[0] if named and not is_accessor else None
