"""Read PHP's calls and signatures, so that a change that breaks a caller can be found."""

import math
import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from muscle_daemon.languages.syntax_trees import (
    Arity,
    CallSite,
    Signature,
    of_kind,
    parts_of,
    text_of,
)

CONSTRUCTOR = "__construct"
MAKES_MEMBERS = re.compile(
    r"function __call|@(?:method|mixin)\b|\binterface \w+|\babstract\b|\btrait "
)
"""This matches a type whose objects may have methods that are not written in it."""
ON_ANYTHING = re.compile(r"__\w+|cases|from|tryFrom|expects|method|should[A-Z]\w+")
"""An enum or a mock has these methods without declaring them."""

_CALLS = (
    "function_call_expression member_call_expression nullsafe_member_call_expression "
    "scoped_call_expression object_creation_expression"
)


def calls(root: SgNode) -> Iterator[CallSite]:
    for node in of_kind(root, _CALLS):
        parts = parts_of(node)
        given = parts_of(parts[-1]) if parts[-1].kind() == "arguments" else []
        names = frozenset(text_of(each.field("name")) for each in given) - {""}
        is_spread = any(each.text().startswith("...") for each in given)
        size = None if is_spread else len(given) - len(names)
        if node.kind() == "object_creation_expression":
            yield CallSite(node, parts[0].text(), "new", size, names)
        else:
            receiver = text_of(node.field("object") or node.field("scope"))
            name = text_of(node.field("name") or node.field("function"))
            yield CallSite(node, receiver, name, size, names)


def signature(function: SgNode) -> Signature:
    listed = parts_of(function.field("parameters"))
    plain = [each for each in listed if each.kind() != "variadic_parameter"]
    names = [text_of(each.field("name")).lstrip("&$") for each in plain]
    needed = [n for n, each in enumerate(plain, 1) if not each.field("default_value")]
    has_rest = len(plain) < len(listed) or "func_get_arg" in function.text()
    least = max(needed, default=0)
    return Signature(
        names,
        Arity(least, math.inf if has_rest else len(names)),
        None if has_rest else frozenset(names),
        frozenset(names[:least]),
    )


def as_received(call: CallSite, wanted: Signature) -> CallSite:
    """Return a call as a function sees it. A parameter has its name, however it is passed."""
    if not call.keywords:
        return call._replace(keywords=frozenset(wanted.positional[: call.positional]))
    names = call.keywords | frozenset(wanted.positional[: call.positional])
    return call._replace(positional=max(call.positional or 0, wanted.arity.least), keywords=names)


def can_reach(call: CallSite, function: SgNode) -> bool:
    """Tell whether a call means this function. One that is defined under an `if` may be PHP's."""
    is_conditional = any(each.kind() == "if_statement" for each in function.ancestors())
    return not is_conditional and (function.kind() == "method_declaration") == bool(call.receiver)
