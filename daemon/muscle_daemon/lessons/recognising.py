"""Name the kind of an edit, since the kind says what about it is general."""

import re
from collections.abc import Collection

from ast_grep_py import SgNode

from muscle_daemon.domain.rewriting import OPENED
from muscle_daemon.lessons import guards, shapes, syntax
from muscle_daemon.lessons.diffing import TreeEdit
from muscle_daemon.lessons.lesson import MESSAGES, Lesson, other_arguments
from muscle_daemon.lessons.shapes import Holes, PatternLevel
from muscle_daemon.lessons.syntax import as_call, as_member, form, named, span
from muscle_daemon.lessons.wrappers import wrapper_added

_EQUALITIES = ({"is", "=="}, {"isnot", "!="}, {"==", "==="}, {"!=", "!=="})
_ORDERINGS = ({"<", "<="}, {">", ">="}, {"/", "//"}, {"||", "??"})
_DEFINITION = r"^(pub |async |export |public |static |private )*(def|func|fn|function|\w+ \w+\()"


def recognise(edit: TreeEdit, language: str, redefined: Collection[str]) -> Lesson | None:
    """`redefined` are the names whose definitions this fix changes. Their callers only follow."""
    if widened := _handler_widened(edit, language):
        return widened
    if edit.how == "wrapped":
        return _guard_added(edit, language) or wrapper_added(edit, language)
    if edit.how == "inserted":
        return (
            _guard_added(edit, language)
            or _argument_added(edit, language, redefined)
            or _variable_declared(edit)
        )
    if as_call(edit.old) and as_call(edit.new):
        return _callee_replaced(edit, language, redefined)
    if not edit.old.is_named():
        return _guard_added(edit, language) or _operator_replaced(edit, language)
    return (
        _variable_declared(edit)
        or _compared_by_call(edit, language)
        or _value_changed(edit, language, redefined)
    )


def _guard_added(edit: TreeEdit, language: str) -> Lesson | None:
    old, new = edit.old, edit.new
    statement = named(new)[0] if new.kind() == "expression_statement" and named(new) else new
    condition = statement.field("condition") if statement.kind() in syntax.IFS else None
    if new.kind() == "optional_chain" or new.text() == "?.":
        old, new = edit.path[0]
        found = guards.guard(named(new)[:1], [old], language)
    elif condition and edit.how == "wrapped":
        found = guards.guard([condition], [old], language)
    elif condition:
        # The new `if` either holds statements that were there, or leaves before those that follow.
        leaves = re.search(r"\b(return|raise|throw|continue|break)\b", new.text())
        later = {form(n) for n in (*syntax.below(new, 3), *(new.next_all()[:3] if leaves else []))}
        found = guards.guard([condition], [n for n in named(old) if form(n) in later], language)
    elif edit.inner and (
        new.kind() in syntax.BINARY or re.match("conditional|ternary", new.kind())
    ):
        others = [n for n in named(new) if form(n) != form(edit.inner)]
        after = new.kind() in syntax.BINARY and form(named(new)[0]) == form(edit.inner)
        found = None if after else guards.guard(others, [old], language)
    else:
        return None
    return found and Lesson("guard added", found[0], new, found[1])


def _handler_widened(edit: TreeEdit, language: str) -> Lesson | None:
    kind = syntax.GRAMMARS[language].try_kind
    for old, new in edit.path[:4]:
        if old.kind() == kind:
            before, after = (_caught(node) for node in (old, new))
            added = [name for name in after if name not in before]
            same_body = form(named(old)[0]) == form(named(new)[0])
            if (
                before
                and added
                and same_body
                and (found := guards.handler(old, before[0], added[0], language))
            ):
                return Lesson("handler widened", found[0], new, found[1])
    return None


def _caught(attempt: SgNode) -> list[str]:
    clauses = [
        node.text() for node in named(attempt) if node.kind() in ("except_clause", "catch_clause")
    ]
    return [
        name
        for text in clauses
        for name in re.findall(r"\b[A-Z]\w+|(?<=\.)(?:error|timeout)\b", re.split("[:{]", text)[0])
    ]


def _argument_added(edit: TreeEdit, language: str, redefined: Collection[str]) -> Lesson | None:
    option = edit.new.kind() in syntax.NAMED_ARGUMENTS
    tops = [(a, b) for a, b in edit.path[: 5 if option else 2] if as_call(a)]
    if (
        not tops
        or not edit.new.is_named()
        or not (option or edit.old.kind().startswith("argument"))
    ):
        return None
    old, new = tops[0]
    call, after = as_call(old), as_call(new)
    assert call and after
    name = call.name.text()
    if (
        name in redefined
        or MESSAGES.match(name)
        or (not option and len(after.arguments) <= len(call.arguments))
    ):
        return None
    # A call made of constants declares something of its own, and one with a list in it just grows.
    declares = call.arguments and all(syntax.is_literal(shapes.value_of(a)) for a in call.arguments)
    if (declares and len(call.arguments) > 1) or not (
        option or span(after.arguments[-1]) == span(edit.new)
    ):
        return Lesson("argument added", old, new, [shapes.rung(old, new, (), language)])
    owners = [holes for holes in shapes.receivers(old) if shapes.is_telling(name) or not holes]
    ladder = []
    if option:
        key = re.escape(named(edit.new)[0].text().strip("\"'"))
        given = {
            "has": {"field": "arguments", "regex": rf"\b{key}\W?\s*[=:]|[{{,]\s*{key}\s*[,}}]"}
        }
        unknown = {"has": {"field": "arguments", "regex": r"\*\*|\.\.\."}}
        value = shapes.value_of(edit.new)
        portable = value is not edit.new and syntax.is_literal(value) and "$" not in value.text()
        fix = f"{OPENED} {edit.new.text()})" if portable else None
        for holes in owners:
            text = shapes.any_arguments(old, holes)
            found = shapes.pattern(old, text, language)
            ladder.append(
                PatternLevel(
                    found | {"not": {"any": [given, unknown]}}, found | given, [name], text, fix
                )
            )
        owners = owners[-1:]
    spelled = [
        holes
        for holes in shapes.loosened(old)
        if any(set(map(span, o)) <= set(map(span, holes)) for o in owners)
    ]
    general = [
        (*holes, *map(shapes.value_of, call.arguments))
        for holes in owners
        if shapes.is_telling(name)
    ]
    ladder += [
        shapes.rung(old, new, holes, language)
        for holes in shapes.distinct([*general, *spelled, ()])
    ]
    return Lesson("argument added", old, new, ladder)


def _callee_replaced(edit: TreeEdit, language: str, redefined: Collection[str]) -> Lesson | None:
    old, new = edit.old, edit.new
    before, after = as_call(old), as_call(new)
    assert before and after
    ours, theirs = ({form(n) for n in (c.receiver, *c.arguments) if n} for c in (before, after))
    names = before.name.text(), after.name.text()
    # Other values make it another call, and not the same one done right.
    if (
        not {form(a) for a in before.arguments} <= theirs
        or names[0] in redefined
        or any(map(MESSAGES.match, names))
    ):
        return None
    if not ours & theirs and before.arguments:
        return None
    outside = {
        "not": {
            "inside": {
                "stopBy": "end",
                "has": {"field": "name", "regex": f"^{re.escape(names[1])}$"},
                "regex": _DEFINITION,
            }
        }
    }
    # `get` for `pop` is a matter of what this place means to do.
    everyday = names[0] != names[1] and not any(map(shapes.is_telling, names))
    options = [()] if everyday else shapes.loosened(old)
    ladder = [shapes.rung(old, new, holes, language, outside) for holes in options]
    return Lesson("callee replaced", old, new, ladder)


def _operator_replaced(edit: TreeEdit, language: str) -> Lesson | None:
    old, new = edit.path[0]
    sides, pair = named(old), {form(edit.old), form(edit.new)}
    if (
        old.kind() not in syntax.BINARY
        or len(sides) != 2
        or pair not in (*_EQUALITIES, *_ORDERINGS)
    ):
        return None
    if [form(side) for side in sides] != [form(side) for side in named(new)]:
        return None
    return Lesson(
        "operator replaced",
        old,
        new,
        _binary_rungs(old, new, language, one_side=pair in _EQUALITIES or "??" in pair),
    )


def _compared_by_call(edit: TreeEdit, language: str) -> Lesson | None:
    """As when `a == b` becomes `a.equals(b)`."""
    call = as_call(next((n for n in syntax.below(edit.new, 1) if as_call(n)), edit.new))
    if edit.old.kind() not in syntax.BINARY or not call:
        return None
    if not {form(n) for n in named(edit.old)} <= {
        form(n) for n in (call.receiver, *call.arguments) if n
    }:
        return None
    return Lesson(
        "operator replaced",
        edit.old,
        edit.new,
        _binary_rungs(edit.old, edit.new, language, one_side=True),
    )


def _binary_rungs(old: SgNode, new: SgNode, language: str, *, one_side: bool) -> list[PatternLevel]:
    left, right = named(old)[0], named(old)[-1]
    loose = [
        (side,) if syntax.is_variable(side) else shapes.loosened(side)[0] for side in (left, right)
    ]
    options = [(*loose[0], right), (left, *loose[1])] if one_side else []
    inner = tuple(
        a
        for side in (left, right)
        if (c := as_call(side))
        for a in c.arguments
        if syntax.is_variable(a)
    )
    options = [
        holes for holes in (*options, (*loose[0], *loose[1])) if shapes.says_something(old, holes)
    ]
    options += (
        [tuple({span(h): h for h in (*loose[0], *loose[1], *inner)}.values())]
        if inner and not one_side
        else []
    )
    # Comparing with None is right whichever operator is used.
    not_null = {"not": {"has": {"regex": "^(None|null|undefined|nil|True|False)$"}}}
    tests = [] if re.search(r"\b(None|null|undefined|True|False)\b", old.text()) else [not_null]
    ladder = [shapes.rung(old, new, h, language, *tests) for h in shapes.distinct([*options, ()])]
    # Where identity was used for equality, the mistake is in the string, whichever one it is.
    by_identity = language in ("python", "java") and one_side and "string" in right.kind()
    strings = {"has": {"kind": right.kind()}}
    general = shapes.rung(old, new, (left, right), language, strings) if by_identity else None
    return [general._replace(fixed=None), *ladder] if general else ladder


def _value_changed(edit: TreeEdit, language: str, redefined: Collection[str]) -> Lesson | None:
    literal = syntax.is_literal(edit.old) and syntax.is_literal(edit.new)
    if literal and re.search(r"\w \w+ \w", edit.old.text()):
        return None
    member = edit.path and as_member(edit.path[0][0])
    if (
        member
        and span(member[0]) == span(edit.old)
        and (top := next((p for p in edit.path[:2] if as_call(p[0])), None))
    ):
        # `pickle.loads` became `json.loads`.
        modules = shapes.receivers(top[0]) == [()] and edit.old.text() not in redefined
        return (
            _callee_replaced(edit._replace(old=top[0], new=top[1]), language, redefined)
            if modules
            else None
        )
    if edit.old.text() in redefined or (
        syntax.is_variable(edit.old)
        and syntax.is_variable(edit.new)
        and not member
        and not edit.old.text()[:1].isupper()
    ):
        return None
    if member and span(member[1]) == span(edit.old) and len(edit.path) > 1:
        old, new = edit.path[1]
        if old.kind() in syntax.ASSIGNMENTS and span(named(old)[0]) == span(edit.path[0][0]):
            # Setting a property is a call in all but form, as with `innerHTML`.
            setters = [(member[0], named(old)[-1])] * shapes.is_telling(edit.old.text())
            return Lesson(
                "callee replaced",
                old,
                new,
                [shapes.rung(old, new, h, language) for h in (*setters, ())],
            )
    for old, new in edit.path[:4]:
        call = as_call(old)
        if call and span(call.brackets)[0] < span(edit.old)[0]:
            if MESSAGES.match(call.name.text()) or call.name.text() in redefined:
                return None
            kind = "literal corrected" if literal else "argument changed"
            return _ladder(kind, old, new, _holes_in_call(edit, old), language)
        if "statement" in old.kind() or "block" in old.kind():
            break
    return _operand_corrected(edit, language) if literal else None


def _holes_in_call(edit: TreeEdit, call: SgNode) -> list[Holes]:
    """Only a constant is wrong whatever stands around it."""
    if not (syntax.is_literal(edit.old) or edit.old.text()[:1].isupper()):
        return []
    parent, rest = edit.path[0][0], other_arguments(call, edit.old)
    operands = named(parent) if parent.kind() in syntax.BINARY else []
    beside = [n for n in operands if syntax.is_variable(n) and span(n) != span(edit.old)]
    options = [(*holes, *rest, *beside) for holes in shapes.receivers(call)]
    return [holes for holes in options if shapes.says_something(call, holes)]


def _operand_corrected(edit: TreeEdit, language: str) -> Lesson | None:
    for old, new in edit.path[:2]:
        if (
            old.kind() in syntax.BINARY + syntax.ASSIGNMENTS
            or old.kind() in syntax.GRAMMARS[language].access
        ):
            others = [n for n in named(old) if span(n) != span(edit.old)]
            owners = [
                holes for n in others[:1] if as_member(n) for holes in shapes.receivers(n)[:1]
            ]
            options = [
                holes
                for holes in owners
                if shapes.says_something(old, holes) and old.kind() not in syntax.ASSIGNMENTS
            ]
            return _ladder("literal corrected", old, new, options, language)
    return None


def _ladder(kind: str, old: SgNode, new: SgNode, options: list[Holes], language: str) -> Lesson:
    rungs = [shapes.rung(old, new, holes, language) for holes in shapes.distinct([*options, ()])]
    return Lesson(kind, old, new, rungs)


def _variable_declared(edit: TreeEdit) -> Lesson | None:
    """In JavaScript, a loop variable with no `var` or `let` is a global."""
    if (
        not edit.path
        or not edit.path[0][0].kind().startswith("for_")
        or not re.match(r"(var|let|const)\b", edit.new.text())
    ):
        return None
    old, new = edit.path[0]
    undeclared, declared = r"^for\s*\(\s*[\w$]+\s*(=|in\b|of\b)", r"^for\s*\(\s*(var|let|const)\b"
    loops = {"any": [{"kind": "for_statement"}, {"kind": "for_in_statement"}]}
    if not re.match(undeclared, old.text()):
        return None
    return Lesson(
        "declaration added",
        old,
        new,
        [
            PatternLevel(
                loops | {"regex": undeclared},
                loops | {"regex": declared},
                ["for"],
                "for (name ...)",
            )
        ],
    )
