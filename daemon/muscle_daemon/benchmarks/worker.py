"""Find the places in code where a small fault can be planted. Parsing runs in a worker."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode, SgRoot

from muscle_daemon import languages

_OPPOSITES = {
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "==": "!=",
    "!=": "==",
    "===": "!==",
    "!==": "===",
    "is": "is not",
    "is not": "is",
    "in": "not in",
    "not in": "in",
    "and": "or",
    "or": "and",
    "&&": "||",
    "||": "&&",
    "+": "-",
    "-": "+",
    "*": "/",
    "/": "*",
    "//": "*",
    "+=": "-=",
    "-=": "+=",
}
_NEGATED_BOOLEANS = {"True": "False", "False": "True", "true": "false", "false": "true"}
_OPERATIONS = re.compile(
    "binary_(expression|operator)|(comparison|boolean)_operator"
    "|augmented_assignment.*|compound_assignment_expr|assignment_(expression|statement)"
)
_INTEGERS = re.compile("(decimal_)?integer(_literal)?|int_literal|number(_literal)?")
# A change in these kinds of node alters no behaviour that tests are there to guard.
_INERT = re.compile(
    r"type|type_\w+|\w+_type|decorator|attribute_item|\w*annotation|assert_statement"
)
_NOT_RUN = re.compile(r"if (\w+\.)?TYPE_CHECKING\b|if __name__ ==|(\w+\.)?TYPE_CHECKING = ")
_TEST_ATTRIBUTE = re.compile(languages.any_pattern("test_attributes"))


def faults_in(texts: list[tuple[str, str]]) -> list[list[tuple[int, int, str]]]:
    """List the possible faults in each of the given `(grammar, text)` pairs."""
    return [list(_faults(language, text)) for language, text in texts]


def _faults(language: str, text: str) -> Iterator[tuple[int, int, str]]:
    """Yield each possible fault as its start offset, end offset and replacement text."""
    pending = [SgRoot(text, language).root()]
    while pending:
        node = pending.pop()
        if _is_left_alone(node):
            continue
        for part, replacement in _changes(node, language):
            yield part.range().start.index, part.range().end.index, replacement
        pending += reversed(node.children())


def _changes(node: SgNode, language: str) -> Iterator[tuple[SgNode, str]]:
    kind, children = node.kind(), node.children()
    if _OPERATIONS.fullmatch(kind):
        # Subtracting text only crashes, which any test that runs the line notices.
        has_text = any("string" in child.kind() for child in children)
        for child in (child for child in children if not child.is_named()):
            word = child.text()
            joins_text = has_text and word in ("+", "+=", "*", "/")
            if word in _OPPOSITES and not joins_text and (word != "in" or language == "python"):
                yield child, _OPPOSITES[word]
    elif kind in ("not_operator", "unary_expression") and children[0].text() in ("not", "!"):
        yield node, node.text()[len(children[0].text()) :].lstrip(" ")
    elif kind in ("true", "false") and node.text() in _NEGATED_BOOLEANS:
        yield node, _NEGATED_BOOLEANS[node.text()]
    elif _INTEGERS.fullmatch(kind) and re.fullmatch(r"0|[1-9]\d{0,8}", node.text()):
        yield node, str(int(node.text()) + 1)


def _is_left_alone(node: SgNode) -> bool:
    kind = node.kind()
    if kind in ("if_statement", "expression_statement"):
        return _NOT_RUN.match(node.text()) is not None
    if kind in ("mod_item", "function_item"):
        above = node.prev()
        while above and above.kind() == "attribute_item":
            if _TEST_ATTRIBUTE.match(above.text()):
                return True
            above = above.prev()
    return _INERT.fullmatch(kind) is not None
