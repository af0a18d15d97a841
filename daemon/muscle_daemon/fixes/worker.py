"""Parse texts in a process of its own, since the parser holds Python's lock while it works.

For each text it counts the syntax errors, and finds the statements that hold given lines.
"""

import functools
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ast_grep_py import SgNode, SgRoot

from muscle_daemon import languages
from muscle_daemon.fixes import bare_bodies
from muscle_daemon.fixes.parsed import CodeSite, Function, Parsed, Span
from muscle_daemon.languages.parsable import parsable

_BLOCKS = frozenset(languages.nodes("blocks"))
_PROBES = {name: spec.probe for name, spec in languages.BY_GRAMMAR.items() if spec.probe}
_FUNCTIONS = frozenset(languages.nodes("functions"))
_NO_PLACE = re.compile(
    "comment|attribute_item|constructor_invocation|switch_label|hash_bang"
    "|^(?:rescue|ensure|else|heredoc_body|uninterpreted|block_parameters|block_body)$"
    "|^(?:php_tag|php_end_tag|declare_statement)$|^preproc_"
)
_MODIFIERS = ("if_modifier", "unless_modifier", "while_modifier", "until_modifier")
"""In Ruby these come after a statement, which may then not run although its line does."""
_TOP = {"java": "program"}
"""Maps a language to its root node if that node is named like a block but takes no statements."""


def examine_all(texts: Sequence[tuple[str, str, Sequence[Sequence[Span]]]]) -> list[Parsed]:
    """Parse (grammar, text, line groups) triples, finding the statements of each group."""
    return [_examine(*each) for each in texts]


def _examine(language: str, text: str, lines: Sequence[Sequence[Span]]) -> Parsed:
    code = parsable(language, text)
    root, errors, shape, functions = SgRoot(code, language).root(), 0, hashlib.sha256(), []
    leaves: defaultdict[int, list[SgNode]] = defaultdict(list)
    for node, depth in _walk(root):
        kind, span = node.kind(), node.range()
        # A node that the parser invented to recover from an error has no width.
        missing = node.is_leaf() and span.start.index == span.end.index and depth > 0
        errors += kind == "ERROR" or missing
        if _is_function(node, language):
            functions.append(node)
        if node.is_leaf():
            shape.update(f"{depth}:{node.text()}\0".encode())
            for line in range(span.start.line + 1, span.end.line + 2):
                leaves[line].append(node)

    if code != text and language == "php":
        # Markup takes no marks, and the tree's offsets are not those of the text.
        blind = [[CodeSite(_line_of(s), 0, None, 0, False) for s in group[:1]] for group in lines]
        return Parsed(errors, hashlib.sha256(text.encode()).hexdigest(), blind, [])

    def sites(nodes: Iterable[SgNode]) -> list[CodeSite]:
        found = (_site(node, language) for node in nodes)
        return list({site.start: site for site in found if site}.values())

    def changed(span: Span) -> list[CodeSite]:
        line = _line_of(span)
        touched = [node for node in leaves[line] if isinstance(span, int) or _touches(node, *span)]
        found = sites(touched or leaves[line][:1])
        # A lambda that takes no mark counts only if nothing else on its line has changed.
        return [site for site in found if site.is_markable] or found

    groups = [
        list({s.start: s for span in group for s in changed(span)}.values()) for group in lines
    ]
    # What looks like a function in misread C may be none, and a mark there would not compile.
    plain = (f for f in functions if language not in ("c", "cpp") or not bare_bodies.is_misread(f))
    entries = [site for site in sites(plain) if site.is_markable] if lines else []
    outermost = [_function(node) for node in functions if not _function_of(node, language)]
    return Parsed(errors, shape.hexdigest(), groups, entries, list(filter(None, outermost)))


def _line_of(span: Span) -> int:
    return span if isinstance(span, int) else span[0]


@functools.cache
def _lambdas(language: str) -> frozenset[str]:
    """Return a grammar's kinds of lambda. Ruby's `block` is one, and other grammars' is not."""
    probes = (each for name, each in _PROBES.items() if (name == "ruby") == (language == "ruby"))
    return frozenset(kind for probe in probes for kind in probe.lambdas.split())


def _is_function(node: SgNode, language: str) -> bool:
    kind = node.kind()
    return (kind in _FUNCTIONS or kind in _lambdas(language)) and node.is_named()


def _touches(node: SgNode, line: int, first: int, end: int) -> bool:
    span = node.range()
    start = span.start.column if span.start.line + 1 == line else 0
    stop = span.end.column if span.end.line + 1 == line else end + 1
    return start <= end and first <= stop if first == end else start < end and first < stop


def _function(node: SgNode) -> Function | None:
    if node.kind() == "lambda" or not (body := node.field("body")):
        return None
    parent = node.ancestors()[0]
    whole = (parent if parent.kind() == "decorated_definition" else node).range()
    owners = (each.field("name") or each.field("key") for each in (node, *node.ancestors()))
    name = ".".join(reversed([each.text() for each in owners if each]))
    first = next(iter(body.children()), None)
    start = first.range().end if first and _is_docstring(first) else body.range().start
    span = start.index, whole.end.index
    return Function(name, whole.start.line + 1, whole.end.line + 1, whole.start.index, span)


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


def _site(node: SgNode, language: str) -> CodeSite | None:
    """Find where to put a mark that shows a node has run. A signature runs with its body."""
    for here in (node, *node.ancestors()):
        parent = here.parent()
        if language in bare_bodies.LANGUAGES and (site := _bare_site(here, language)):
            return site
        if here.kind() == "heredoc_body" and (opening := _opening_of(here)):
            return _site(opening, language)
        if parent and parent.kind() in _MODIFIERS and here == parent.field("body"):
            return _site_at(here, language, wraps=True)
        if _is_function(here, language) and (end := _end_of_empty(here, language)):
            return _site_at(end, language, wraps=False)
        if _is_function(here, language) and (body := here.field("body")):
            if here.kind() in _lambdas(language) and body.kind() not in _BLOCKS:
                can_wrap = language in _PROBES and _PROBES[language].wrap is not None
                return _site_at(body, language, wraps=True)._replace(is_markable=can_wrap)
            statements = (s for s in _statements(body) if _takes_a_mark(s, language))
            if first := next(statements, None):
                return _site_at(first, language, wraps=False)
            if language in bare_bodies.LANGUAGES:
                break
        elif _takes_a_mark(here, language):
            return _site_at(here, language, wraps=False)
    if language in bare_bodies.LANGUAGES and (code := bare_bodies.code_around(node)):
        site = _site_at(code, language, wraps=True)
        return site._replace(function=site.start, is_markable=False)
    return None


def _bare_site(node: SgNode, language: str) -> CodeSite | None:
    """Find the site of a body that has no braces."""
    arrows = (each for each in node.children() if each.kind() == "arrow_expression_clause")
    body = next(arrows, node)
    if not (insertions := bare_bodies.insertions(body)) or _is_constant(body, language):
        return None
    site = _site_at(body, language, wraps=False)._replace(insertions=insertions)
    # A property is no function to the grammar, though it runs as one.
    return site._replace(function=site.start) if site.function is None else site


def _opening_of(heredoc: SgNode) -> SgNode | None:
    """Find where Ruby's here document is used. Its text stands outside that statement."""
    start = heredoc.range().start.index
    openings = heredoc.get_root().root().find_all(kind="heredoc_beginning")
    return next((each for each in reversed(openings) if each.range().end.index <= start), None)


def _end_of_empty(function: SgNode, language: str) -> SgNode | None:
    """Return the word that closes a function with no statements, where a mark can still go."""
    body = function.field("body")
    if language in ("php", *bare_bodies.LANGUAGES) and body and body.kind() in _BLOCKS:
        is_empty = not any(_takes_a_mark(each, language) for each in body.children())
        if language != "php":
            is_empty = len(body.children()) == 2 and not _is_constant(body, language)
        return body.children()[-1] if is_empty else None
    return function.children()[-1] if language == "ruby" and not body else None


def _statements(body: SgNode) -> Iterator[SgNode]:
    for child in body.children():
        yield from child.children() if child.kind() == "statement_list" else [child]


def _takes_a_mark(node: SgNode, language: str) -> bool:
    parent, previous = node.parent(), node.prev()
    if not parent or parent.kind() not in _BLOCKS or parent.kind() == _TOP.get(language):
        return False
    if not node.is_named() or node.kind() in ("statement_list", "case_statement"):
        return False
    if _is_docstring(node) or _NO_PLACE.search(node.kind()):
        return False
    if previous and previous.kind() in ("attribute_item", "case"):
        return False
    if language == "php" and node.kind() == "namespace_definition":
        return False
    return not _is_constant(node, language)


def _is_constant(node: SgNode, language: str) -> bool:
    """Tell whether the compiler may have to run this code itself, which a mark would prevent."""
    owner, keyword = _function_of(node, language), r"[^({]*\b(const (unsafe )?fn|constexpr)\b"
    return bool(owner and re.match(keyword, owner.text()[:200]))


def _function_of(node: SgNode, language: str) -> SgNode | None:
    return next((above for above in node.ancestors() if _is_function(above, language)), None)


def _site_at(node: SgNode, language: str, *, wraps: bool) -> CodeSite:
    span, owner = node.range(), _function_of(node, language)
    end, function = span.end.index if wraps else None, owner.range().start.index if owner else None
    return CodeSite(span.start.line + 1, span.start.index, end, function)
