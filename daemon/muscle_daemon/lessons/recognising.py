"""Recognise the kind of an edit, which decides the parts of the code that may be generalised."""

import re
from collections.abc import Collection

from ast_grep_py import SgNode

from muscle_daemon.domain.rewriting import OPENED
from muscle_daemon.lessons import guards, shapes, syntax
from muscle_daemon.lessons.diffing import TreeEdit
from muscle_daemon.lessons.lesson import MESSAGES, Lesson, other_arguments
from muscle_daemon.lessons.shapes import Holes, PatternLevel
from muscle_daemon.lessons.syntax import as_call, as_member, named, normal_form, span
from muscle_daemon.lessons.wrappers import wrapper_added

_EQUALITIES = ({"is", "=="}, {"isnot", "!="}, {"==", "==="}, {"!=", "!=="})
_ORDERINGS = ({"<", "<="}, {">", ">="}, {"/", "//"}, {"||", "??"})
_DEFINITION = r"^(pub |async |export |public |static |private )*(def|func|fn|function|\w+ \w+\()"


def recognise(edit: TreeEdit, language: str, redefined: Collection[str]) -> Lesson | None:
    """Return the lesson that an edit teaches, or None if it teaches nothing.

    `redefined` holds the names whose definitions this fix changes. Edits to their callers only
    follow from that change, so they teach nothing.
    """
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
        # The new `if` either wraps existing statements, or exits before the ones that follow it.
        leaves = re.search(r"\b(return|raise|throw|continue|break)\b", new.text())
        later = {
            normal_form(n)
            for n in (*syntax.descendants(new, 3), *(new.next_all()[:3] if leaves else []))
        }
        found = guards.guard(
            [condition], [n for n in named(old) if normal_form(n) in later], language
        )
    elif edit.inner and (
        new.kind() in syntax.BINARY or re.match("conditional|ternary", new.kind())
    ):
        others = [n for n in named(new) if normal_form(n) != normal_form(edit.inner)]
        after = new.kind() in syntax.BINARY and normal_form(named(new)[0]) == normal_form(
            edit.inner
        )
        found = None if after else guards.guard(others, [old], language)
    else:
        return None
    return found and Lesson("guard added", found[0], new, found[1])


def _handler_widened(edit: TreeEdit, language: str) -> Lesson | None:
    kind = syntax.GRAMMARS[language].try_kind
    for old, new in edit.path[:4]:
        if old.kind() == kind:
            before, after = _caught(old), _caught(new)
            added = [name for name in after if name not in before]
            same_body = normal_form(named(old)[0]) == normal_form(named(new)[0])
            widened = before and added and same_body
            if widened and (found := guards.handler(old, before[0], added[0], language)):
                return Lesson("handler widened", found[0], new, found[1])
    return None


def _caught(try_node: SgNode) -> list[str]:
    clauses = [n.text() for n in named(try_node) if n.kind() in ("except_clause", "catch_clause")]
    return [
        name
        for text in clauses
        for name in re.findall(r"\b[A-Z]\w+|(?<=\.)(?:error|timeout)\b", re.split("[:{]", text)[0])
    ]


def _argument_added(edit: TreeEdit, language: str, redefined: Collection[str]) -> Lesson | None:
    is_named = edit.new.kind() in syntax.NAMED_ARGUMENTS
    calls = [(a, b) for a, b in edit.path[: 5 if is_named else 2] if as_call(a)]
    is_argument = is_named or edit.old.kind().startswith("argument")
    if not calls or not edit.new.is_named() or not is_argument:
        return None
    old, new = calls[0]
    call, after = as_call(old), as_call(new)
    assert call and after
    name, grew = call.name.text(), len(after.arguments) > len(call.arguments)
    if name in redefined or MESSAGES.match(name) or not (is_named or grew):
        return None
    # Do not generalise a call of constants, which is a declaration, or a list that just grew.
    values = tuple(map(shapes.value_of, call.arguments))
    declares = len(values) > 1 and all(map(syntax.is_literal, values))
    if declares or not (is_named or span(after.arguments[-1]) == span(edit.new)):
        return _lesson("argument added", old, new, [], language)
    owners = [holes for holes in shapes.receivers(old) if shapes.is_distinctive(name) or not holes]
    ladder = []
    if is_named:
        key = re.escape(named(edit.new)[0].text().strip("\"'"))
        mentions_key = rf"\b{key}\W?\s*[=:]|[{{,]\s*{key}\s*[,}}]"
        given = {"has": {"field": "arguments", "regex": mentions_key}}
        unknown = {"has": {"field": "arguments", "regex": r"\*\*|\.\.\."}}
        value = shapes.value_of(edit.new)
        portable = value is not edit.new and syntax.is_literal(value) and "$" not in value.text()
        fix = f"{OPENED} {edit.new.text()})" if portable else None
        for holes in owners:
            text = shapes.any_arguments(old, holes)
            found = shapes.pattern(old, text, language)
            missing = found | {"not": {"any": [given, unknown]}}
            ladder.append(PatternLevel(missing, found | given, [name], text, fix))
        owners = owners[-1:]
    spelled = [
        holes
        for holes in shapes.generalisations(old)
        if any(set(map(span, o)) <= set(map(span, holes)) for o in owners)
    ]
    general = [(*holes, *values) for holes in owners if shapes.is_distinctive(name)]
    options = shapes.distinct([*general, *spelled, ()])
    ladder += [shapes.pattern_level(old, new, holes, language) for holes in options]
    return Lesson("argument added", old, new, ladder)


def _callee_replaced(edit: TreeEdit, language: str, redefined: Collection[str]) -> Lesson | None:
    old, new = edit.old, edit.new
    before, after = as_call(old), as_call(new)
    assert before and after
    names = before.name.text(), after.name.text()
    if names[0] in redefined or any(map(MESSAGES.match, names)):
        return None
    # With different values it is an unrelated call, and not a correction of this one.
    if not {normal_form(a) for a in before.arguments} <= _operand_forms(after):
        return None
    has_new_name = {"field": "name", "regex": f"^{re.escape(names[1])}$"}
    outside = {"not": {"inside": {"stopBy": "end", "has": has_new_name, "regex": _DEFINITION}}}
    # Swapping everyday names, such as `pop` for `get`, says nothing about other places.
    everyday = names[0] != names[1] and not any(map(shapes.is_distinctive, names))
    options = [()] if everyday else shapes.generalisations(old)
    ladder = [shapes.pattern_level(old, new, holes, language, outside) for holes in options]
    return Lesson("callee replaced", old, new, ladder)


def _operand_forms(call: syntax.CallExpression) -> set[str]:
    return {normal_form(node) for node in (call.receiver, *call.arguments) if node}


def _operator_replaced(edit: TreeEdit, language: str) -> Lesson | None:
    old, new = edit.path[0]
    sides, pair = named(old), {normal_form(edit.old), normal_form(edit.new)}
    if old.kind() not in syntax.BINARY or len(sides) != 2 or pair not in _EQUALITIES + _ORDERINGS:
        return None
    if [normal_form(side) for side in sides] != [normal_form(side) for side in named(new)]:
        return None
    ladder = _binary_levels(old, new, language, one_side=pair in _EQUALITIES or "??" in pair)
    return Lesson("operator replaced", old, new, ladder)


def _compared_by_call(edit: TreeEdit, language: str) -> Lesson | None:
    """Recognise an operator that became a call, as when `a == b` becomes `a.equals(b)`."""
    call = as_call(next((n for n in syntax.descendants(edit.new, 1) if as_call(n)), edit.new))
    if edit.old.kind() not in syntax.BINARY or not call:
        return None
    if not {normal_form(n) for n in named(edit.old)} <= _operand_forms(call):
        return None
    ladder = _binary_levels(edit.old, edit.new, language, one_side=True)
    return Lesson("operator replaced", edit.old, edit.new, ladder)


def _binary_levels(
    old: SgNode, new: SgNode, language: str, *, one_side: bool
) -> list[PatternLevel]:
    left, right = named(old)[0], named(old)[-1]
    loose = [(n,) if syntax.is_variable(n) else shapes.generalisations(n)[0] for n in (left, right)]
    both = (*loose[0], *loose[1])
    options = [(*loose[0], right), (left, *loose[1]), both] if one_side else [both]
    options = [holes for holes in options if shapes.has_distinctive_name(old, holes)]
    calls = filter(None, map(as_call, (left, right)))
    inner = [a for call in calls for a in call.arguments if syntax.is_variable(a)]
    if inner and not one_side:
        options.append(tuple({span(h): h for h in (*both, *inner)}.values()))
    # Comparing with None is right whichever operator is used.
    not_null = {"not": {"has": {"regex": "^(None|null|undefined|nil|True|False)$"}}}
    tests = [] if re.search(r"\b(None|null|undefined|True|False)\b", old.text()) else [not_null]
    ladder = [
        shapes.pattern_level(old, new, h, language, *tests) for h in shapes.distinct([*options, ()])
    ]
    # Comparing by identity with a string is a mistake whichever string it is.
    if language in ("python", "java") and one_side and "string" in right.kind():
        general = shapes.pattern_level(
            old, new, (left, right), language, {"has": {"kind": right.kind()}}
        )
        ladder.insert(0, general._replace(fixed=None))
    return ladder


def _value_changed(edit: TreeEdit, language: str, redefined: Collection[str]) -> Lesson | None:
    literal = syntax.is_literal(edit.old) and syntax.is_literal(edit.new)
    if literal and re.search(r"\w \w+ \w", edit.old.text()):
        return None
    member = edit.path and as_member(edit.path[0][0])
    top = next((pair for pair in edit.path[:2] if as_call(pair[0])), None)
    if member and top and span(member[0]) == span(edit.old):
        # The receiver changed, which matters for a module: `pickle.loads` became `json.loads`.
        if shapes.receivers(top[0]) != [()] or edit.old.text() in redefined:
            return None
        return _callee_replaced(edit._replace(old=top[0], new=top[1]), language, redefined)
    variables = syntax.is_variable(edit.old) and syntax.is_variable(edit.new) and not member
    if edit.old.text() in redefined or (variables and not edit.old.text()[:1].isupper()):
        return None
    if member and span(member[1]) == span(edit.old) and len(edit.path) > 1:
        old, new = edit.path[1]
        if old.kind() in syntax.ASSIGNMENTS and span(named(old)[0]) == span(edit.path[0][0]):
            # Setting a property such as `innerHTML` is treated like calling a function.
            setters: list[Holes] = []
            if shapes.is_distinctive(edit.old.text()):
                setters.append((member[0], named(old)[-1]))
            return _lesson("callee replaced", old, new, setters, language)
    for old, new in edit.path[:4]:
        call = as_call(old)
        if call and span(call.brackets)[0] < span(edit.old)[0]:
            if MESSAGES.match(call.name.text()) or call.name.text() in redefined:
                return None
            kind = "literal corrected" if literal else "argument changed"
            return _lesson(kind, old, new, _holes_in_call(edit, old), language)
        if "statement" in old.kind() or "block" in old.kind():
            break
    return _operand_corrected(edit, language) if literal else None


def _holes_in_call(edit: TreeEdit, call: SgNode) -> list[Holes]:
    """List ways to generalise a call around a changed constant. Other values depend on context."""
    if not (syntax.is_literal(edit.old) or edit.old.text()[:1].isupper()):
        return []
    parent, rest = edit.path[0][0], other_arguments(call, edit.old)
    operands = named(parent) if parent.kind() in syntax.BINARY else []
    beside = [n for n in operands if syntax.is_variable(n) and span(n) != span(edit.old)]
    options = [(*holes, *rest, *beside) for holes in shapes.receivers(call)]
    return [holes for holes in options if shapes.has_distinctive_name(call, holes)]


def _operand_corrected(edit: TreeEdit, language: str) -> Lesson | None:
    kinds = (*syntax.BINARY, *syntax.ASSIGNMENTS, *syntax.GRAMMARS[language].access)
    for old, new in edit.path[:2]:
        if old.kind() in kinds:
            other = next((n for n in named(old) if span(n) != span(edit.old)), None)
            options = []
            if other and as_member(other) and old.kind() not in syntax.ASSIGNMENTS:
                options = [
                    h for h in shapes.receivers(other)[:1] if shapes.has_distinctive_name(old, h)
                ]
            return _lesson("literal corrected", old, new, options, language)
    return None


def _lesson(kind: str, old: SgNode, new: SgNode, options: list[Holes], language: str) -> Lesson:
    levels = [
        shapes.pattern_level(old, new, holes, language) for holes in shapes.distinct([*options, ()])
    ]
    return Lesson(kind, old, new, levels)


def _variable_declared(edit: TreeEdit) -> Lesson | None:
    """Recognise a `var` or `let` added to a JavaScript loop variable, which had been a global."""
    if not edit.path or not re.match(r"(var|let|const)\b", edit.new.text()):
        return None
    old, new = edit.path[0]
    undeclared, declared = r"^for\s*\(\s*[\w$]+\s*(=|in\b|of\b)", r"^for\s*\(\s*(var|let|const)\b"
    if not old.kind().startswith("for_") or not re.match(undeclared, old.text()):
        return None
    loops = {"any": [{"kind": "for_statement"}, {"kind": "for_in_statement"}]}
    rule, fixed = loops | {"regex": undeclared}, loops | {"regex": declared}
    level = PatternLevel(rule, fixed, ["for"], "for (name ...)")
    return Lesson("declaration added", old, new, [level])
