"""Build patterns for fixes that test a value before it is used, or catch one more exception."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ast_grep_py import SgNode

from muscle_daemon.lessons import shapes, syntax
from muscle_daemon.lessons.shapes import PatternLevel
from muscle_daemon.lessons.syntax import GRAMMARS, as_call, as_member, normal_form, span

# Calling or reading one of these members tests a value, and does not count as using it.
_QUERY = r"\.(is_\w+|is[A-Z]\w*|has\w*|contains\w*|length|size|len)(\(.*\))?$"
_EXITS = r"\b(return|raise|throw|continue|break|panic|[eE]xit|Fatal\w*|bail|abort)\b"
_NOT_NULL = r"^\(?[\w.]+\s*(!==?|is not)\s*(nil|null|None|undefined)\)?$"


def guard(
    condition: Sequence[SgNode], guarded: Sequence[SgNode], language: str
) -> tuple[SgNode, list[PatternLevel]] | None:
    """Find the use in the old `guarded` code that a new `condition` protects, and its patterns."""
    uses = [
        use for node in guarded for use in syntax.descendants(node) if _dereferences(use, language)
    ]
    for value in (value for part in condition for value in _tested(part, language)):
        for use in uses:
            if normal_form(syntax.named(use)[0]) == normal_form(value):
                return use, list(_guard_levels(use, language))
    return None


def handler(
    attempt: SgNode, caught: str, added: str, language: str
) -> tuple[SgNode, list[PatternLevel]] | None:
    """Build patterns for a call inside a `try` that catches `caught` but does not catch `added`."""
    body = attempt.field("body")
    calls = [node for node in syntax.descendants(body) if as_call(node)] if body else []
    if not calls or len(calls) > 3:
        return None
    clause = GRAMMARS[language].handler

    def catching(names: str) -> dict[str, Any]:
        has = {"kind": clause, "regex": rf"^[^:{{]*\b({names})\b"}
        return {"inside": {"stopBy": "end", "kind": GRAMMARS[language].try_kind, "has": has}}

    call, wide = calls[0], catching(f"{re.escape(added)}|Exception|BaseException|Throwable")
    in_body = {"not": {"inside": {"stopBy": {"kind": GRAMMARS[language].try_kind}, "kind": clause}}}
    levels, name = [], _callee_name(call)
    for holes in [h for h in shapes.receivers(call) if not h or shapes.is_distinctive(name)]:
        text = shapes.any_arguments(call, holes)
        found = shapes.pattern(call, text, language)
        rule = found | {"all": [catching(re.escape(caught)), in_body, {"not": wide}]}
        levels.append(PatternLevel(rule, found | catching(re.escape(added)), [name], text))
    return call, levels


def _callee_name(node: SgNode) -> str:
    call = as_call(node)
    return call.name.text() if call else ""


def _dereferences(node: SgNode, language: str) -> bool:
    is_test = re.search(_QUERY, node.text()) and "(" in node.text()
    if is_test or node.kind() not in GRAMMARS[language].access:
        return False
    return node.kind() != "method_invocation" or node.field("object") is not None


def _tested(node: SgNode, language: str) -> Iterator[SgNode]:
    """Yield the values that a condition tests."""
    call = as_call(node)
    if re.search(_QUERY, node.text()) and (owner := syntax.receiver_of(node)):
        yield owner
    elif call:
        yield from (value for argument in call.arguments for value in _tested(argument, language))
    elif as_member(node) or syntax.is_variable(node):
        if node.text() not in ("self", "cls"):
            yield node
    elif node.kind() not in GRAMMARS[language].access:
        yield from (value for child in syntax.named(node) for value in _tested(child, language))


def _guard_levels(use: SgNode, language: str) -> Iterator[PatternLevel]:
    value = syntax.named(use)[0]
    access: dict[str, Any] = {"any": [{"kind": kind} for kind in GRAMMARS[language].access]}
    access |= {"not": {"regex": r"^[^(\[]*\?\.|" + _QUERY.replace("|length", "")}}
    exact = shapes.pattern(use, shapes.text_of(use, ()), language)
    itself = {"kind": value.kind(), "regex": f"^{_escaped(value.text())}$"}
    if member := as_member(value):
        if shapes.is_distinctive(name := member[1].text()):
            field = {"kind": value.kind(), "regex": rf"\.{_escaped(name)}$", "pattern": "$VALUE"}
            general = access | {"all": [{"has": {"nthChild": 1} | field}]}
            yield _unguarded(general, field, [name], f"$_.{name}.$_", language)
        general = access | {"all": [{"has": {"nthChild": 1} | itself}]}
        yield _unguarded(general, itself, [member[1].text()], f"{value.text()}.$_", language)
    elif source := _assigned_from(value, language):
        assignment, call = source
        variable, name = {"kind": "identifier", "pattern": "$VALUE"}, _callee_name(call)
        for holes in shapes.receivers(call):
            text = shapes.any_arguments(call, holes)
            if shapes.is_distinctive(name) or (not holes and "." in text):
                origin = _follows_assignment(assignment, shapes.pattern(call, text, language))
                general = access | {"all": [{"has": {"nthChild": 1} | variable}, origin]}
                yield _unguarded(general, variable, [name], f"the result of {text}", language)
    yield _unguarded({"all": [exact]}, itself, shapes.words_of(use, ()), use.text(), language)


def _unguarded(
    use: dict[str, Any], value: dict[str, Any], words: list[str], shown: str, language: str
) -> PatternLevel:
    grammar = GRAMMARS[language]
    reached = {
        "nthChild": 1,
        "inside": {"any": [{"kind": k} for k in grammar.access], "not": {"regex": _QUERY}},
    }
    mention = value | {"not": reached}
    mentions = {"any": [mention, {"has": {"stopBy": "end"} | mention}]}
    test = {"has": {"field": "condition"} | mentions}
    # An earlier `if` protects what follows only by exiting, or by assigning the value.
    supplies = {
        "has": {
            "stopBy": "end",
            "nthChild": 1,
            "regex": "^[\\w.]+$",
            "any": [value, {"has": value}],
            "precedes": {"regex": "^=$"},
        }
    }
    exits = {"regex": _EXITS}
    earlier_if = {
        "kind": grammar.if_kind,
        "all": [
            test,
            {"has": {"field": "consequence", "any": [exits, supplies]}},
            {"not": {"has": {"field": "condition", "regex": _NOT_NULL}}},
        ],
    }
    earlier = [earlier_if, {"kind": "expression_statement", "has": earlier_if}]
    around = [test, {"kind": grammar.logical, "has": {"field": "left"} | mentions}]
    if language == "python":
        earlier.append({"kind": "assert_statement"} | mentions)
        around.append({"kind": "conditional_expression", "has": {"nthChild": 2} | mentions})
    around.append({"follows": {"stopBy": "end", "any": earlier}})
    # A field may have changed by the time that a nested function runs. A local variable has not.
    reach = "end" if value.get("kind") == "identifier" else {"kind": grammar.nested}
    safe = {"inside": {"stopBy": reach, "any": around}}
    unguarded = use | {"all": [*use["all"], {"not": safe}]}
    return PatternLevel(unguarded, use | {"all": [*use["all"], safe]}, words, shown)


def _assigned_from(variable: SgNode, language: str) -> tuple[SgNode, SgNode] | None:
    """Return the last assignment to a local variable before this use, and the call it assigns."""
    function = next((node for node in variable.ancestors() if syntax.is_function(node)), None)
    if not function or not syntax.is_variable(variable):
        return None
    found = None
    for node in syntax.descendants(function):
        assigns = node.kind() in syntax.ASSIGNMENTS + syntax.DECLARATIONS
        if assigns and span(node)[1] <= span(variable)[0]:
            left, right = syntax.named(node)[0], syntax.named(node)[-1]
            if right.kind() in ("expression_list", "await", "await_expression"):
                right = syntax.named(right)[0]
            if re.match(rf"{re.escape(variable.text())}\b(?![.\[])", left.text()):
                found = (node, right) if as_call(right) else None
    return found


def _follows_assignment(assignment: SgNode, call: dict[str, Any]) -> dict[str, Any]:
    # Go puts even a single target in a list.
    listed = syntax.named(assignment)[0].kind() == "expression_list"
    first = {"nthChild": 1, "pattern": "$VALUE"}
    target = {"nthChild": 1, "kind": "expression_list", "has": first} if listed else first
    last = {
        "nthChild": {"position": 1, "reverse": True},
        "any": [call, {"regex": r"^(await\b|[\w.]+\()", "has": call}],
    }
    assigns = {"kind": assignment.kind(), "all": [{"has": target}, {"has": last}]}
    earlier = {"stopBy": "end", "any": [assigns, {"has": assigns}]}
    return {"inside": {"stopBy": "end", "follows": earlier}}


def _escaped(text: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)
