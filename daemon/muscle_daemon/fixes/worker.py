"""Parse texts in a process of its own, since the parser holds Python's lock while it works.

For each text it counts the syntax errors, and finds the statements that hold given lines.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence

from ast_grep_py import SgNode, SgRoot

from muscle_daemon import languages
from muscle_daemon.fixes.parsed import CodeSite, Parsed

_BLOCKS = frozenset(languages.nodes("blocks"))
_FUNCTIONS = frozenset(languages.nodes("functions"))
_NO_PLACE = re.compile("comment|attribute_item|constructor_invocation|switch_label|hash_bang")
_TOP = {"java": "program"}
"""Where a top level is a block by name, but takes no statements."""


def examine_all(texts: Sequence[tuple[str, str, Sequence[Sequence[int]]]]) -> list[Parsed]:
    """Each text comes with its grammar first, and groups of line numbers last."""
    return [_examine(*each) for each in texts]


def _examine(language: str, text: str, lines: Sequence[Sequence[int]]) -> Parsed:
    root, errors, shape, functions = SgRoot(text, language).root(), 0, hashlib.sha256(), []
    starts: dict[int, SgNode] = {}
    for node, depth in _walk(root):
        kind, span = node.kind(), node.range()
        # What the parser had to make up has no width.
        missing = node.is_leaf() and span.start.index == span.end.index and depth > 0
        errors += kind == "ERROR" or missing
        functions += [node] if kind in _FUNCTIONS else []
        if node.is_leaf():
            shape.update(f"{depth}:{node.text()}\0".encode())
            starts.setdefault(span.start.line + 1, node)
            for line in range(span.start.line + 2, span.end.line + 2):
                starts.setdefault(line, node)
    rows = text.split("\n")

    def sites(nodes: Iterator[SgNode]) -> list[CodeSite]:
        found = (_site(node, language, rows) for node in nodes)
        return list({site.start: site for site in found if site}.values())

    def holders(line: int) -> list[SgNode]:
        """At the top level, a function that starts on the line is what has to run."""
        if line not in starts:
            return []
        inline = [f for f in functions if f.range().start.line + 1 == line and not _owner(f)]
        return [starts[line], *inline]

    groups = [sites(node for n in group for node in holders(n)) for group in lines]
    return Parsed(errors, shape.hexdigest(), groups, sites(iter(functions)) if lines else [])


def _walk(root: SgNode) -> Iterator[tuple[SgNode, int]]:
    pending = [(root, 0)]
    while pending:
        node, depth = pending.pop()
        if "comment" not in node.kind() and not _is_docstring(node):
            yield node, depth
            pending += [(child, depth + 1) for child in reversed(node.children())]


def _is_docstring(node: SgNode) -> bool:
    first = node.child(0) if node.kind() == "expression_statement" else None
    return bool(
        first
        and first.kind() == "string"
        and "{" not in first.text()[:2]
        and len(node.children()) == 1
    )


def _site(node: SgNode, language: str, rows: list[str]) -> CodeSite | None:
    """Where to put a mark that shows this node has run. A function's head runs with its body."""
    for here in (node, *node.ancestors()):
        if here.kind() in _FUNCTIONS and (body := here.field("body")):
            if here.kind() == "arrow_function" and body.kind() not in _BLOCKS:
                return _described(body, wraps=True)
            statements = (s for s in _statements(body) if _takes_a_mark(s, language, rows))
            if first := next(statements, None):
                return _described(first, wraps=False)
        elif _takes_a_mark(here, language, rows):
            return _described(here, wraps=False)
    return None


def _statements(body: SgNode) -> Iterator[SgNode]:
    for child in body.children():
        yield from child.children() if child.kind() == "statement_list" else [child]


def _takes_a_mark(node: SgNode, language: str, rows: list[str]) -> bool:
    parent, start, previous = node.parent(), node.range().start, node.prev()
    if not parent or parent.kind() not in _BLOCKS or parent.kind() == _TOP.get(language):
        return False
    if (
        not node.is_named()
        or node.kind() in ("statement_list", "case_statement")
        or _is_docstring(node)
    ):
        return False
    if _NO_PLACE.search(node.kind()) or (
        previous and previous.kind() in ("attribute_item", "case")
    ):
        return False
    owner = _owner(node)
    if owner and re.match(r"[^({]*\b(const (unsafe )?fn|constexpr)\b", owner.text()[:200]):
        return False
    return language != "python" or not rows[start.line][: start.column].strip()


def _owner(node: SgNode) -> SgNode | None:
    return next((above for above in node.ancestors() if above.kind() in _FUNCTIONS), None)


def _described(node: SgNode, *, wraps: bool) -> CodeSite:
    span, owner = node.range(), _owner(node)
    end, function = span.end.index if wraps else None, owner.range().start.index if owner else None
    return CodeSite(span.start.line + 1, span.start.index, end, function)
