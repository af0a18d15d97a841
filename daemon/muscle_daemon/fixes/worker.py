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
"""Maps a language to its root node if that node is named like a block but takes no statements."""


def examine_all(texts: Sequence[tuple[str, str, Sequence[Sequence[int]]]]) -> list[Parsed]:
    """Parse (grammar, text, line groups) triples, finding the statements of each group."""
    return [_examine(*each) for each in texts]


def _examine(language: str, text: str, lines: Sequence[Sequence[int]]) -> Parsed:
    root, errors, shape, functions = SgRoot(text, language).root(), 0, hashlib.sha256(), []
    starts: dict[int, SgNode] = {}
    for node, depth in _walk(root):
        kind, span = node.kind(), node.range()
        # A node that the parser invented to recover from an error has no width.
        missing = node.is_leaf() and span.start.index == span.end.index and depth > 0
        errors += kind == "ERROR" or missing
        if kind in _FUNCTIONS:
            functions.append(node)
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
        """Return a line's first node, and any top-level functions that start on that line."""
        if line not in starts:
            return []
        inline = [f for f in functions if f.range().start.line + 1 == line and not _function_of(f)]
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
    if node.kind() != "expression_statement" or len(node.children()) != 1:
        return False
    first = node.children()[0]
    return first.kind() == "string" and "{" not in first.text()[:2]


def _site(node: SgNode, language: str, rows: list[str]) -> CodeSite | None:
    """Find where to put a mark that shows a node has run. A signature runs with its body."""
    for here in (node, *node.ancestors()):
        if here.kind() in _FUNCTIONS and (body := here.field("body")):
            if here.kind() == "arrow_function" and body.kind() not in _BLOCKS:
                return _site_at(body, wraps=True)
            statements = (s for s in _statements(body) if _takes_a_mark(s, language, rows))
            if first := next(statements, None):
                return _site_at(first, wraps=False)
        elif _takes_a_mark(here, language, rows):
            return _site_at(here, wraps=False)
    return None


def _statements(body: SgNode) -> Iterator[SgNode]:
    for child in body.children():
        yield from child.children() if child.kind() == "statement_list" else [child]


def _takes_a_mark(node: SgNode, language: str, rows: list[str]) -> bool:
    parent, start, previous = node.parent(), node.range().start, node.prev()
    if not parent or parent.kind() not in _BLOCKS or parent.kind() == _TOP.get(language):
        return False
    if not node.is_named() or node.kind() in ("statement_list", "case_statement"):
        return False
    if _is_docstring(node) or _NO_PLACE.search(node.kind()):
        return False
    if previous and previous.kind() in ("attribute_item", "case"):
        return False
    owner = _function_of(node)
    if owner and re.match(r"[^({]*\b(const (unsafe )?fn|constexpr)\b", owner.text()[:200]):
        return False
    return language != "python" or not rows[start.line][: start.column].strip()


def _function_of(node: SgNode) -> SgNode | None:
    return next((above for above in node.ancestors() if above.kind() in _FUNCTIONS), None)


def _site_at(node: SgNode, *, wraps: bool) -> CodeSite:
    span, owner = node.range(), _function_of(node)
    end, function = span.end.index if wraps else None, owner.range().start.index if owner else None
    return CodeSite(span.start.line + 1, span.start.index, end, function)
