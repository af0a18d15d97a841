"""Find how to mark the code of C, C++ and C# that is not a statement of a block.

Without this, `if (x) return 1;` would count as run whenever its `if` is.
"""

import re

from ast_grep_py import SgNode

LANGUAGES = ("c", "cpp", "csharp")

_BRANCHES = re.compile(
    r"(?:if|for|foreach|while|do|labeled|using|lock)_statement|else_clause|for_range_loop"
)
_LISTS = re.compile(r"switch_section|preproc_(?:if|ifdef|else|elif|elifdef)")
_STATEMENT = re.compile(
    r"(?!compound_|case_|local_function)\w+_statement|for_range_loop|declaration"
)
_RUNS = re.compile(
    r"ERROR|preproc_function_def|function_definition|block|arrow_expression_clause|(?!empty_)\w+_statement"
)
_DIRECTIVE = re.compile(r"(?m)^\s*#")
_GIVES_NOTHING = re.compile(r"void|Task|ValueTask")


def insertions(node: SgNode) -> tuple[tuple[int, str], ...]:
    """Return the offsets and texts that put MARK before a node, if it is such code."""
    parent, start, end = node.parent(), node.range().start.index, node.range().end.index
    if parent and node.kind() == "arrow_expression_clause":
        return () if _DIRECTIVE.search(parent.text()) else _of_arrow(node, parent)
    if not parent or not _STATEMENT.fullmatch(node.kind()):
        return ()
    if _LISTS.fullmatch(parent.kind()):
        is_in_a_body = any(e.kind() in ("compound_statement", "block") for e in node.ancestors())
        return ((start, "MARK; "),) if is_in_a_body else ()
    is_a_body = _BRANCHES.fullmatch(parent.kind()) and "declaration" not in node.kind()
    return ((start, "{ MARK; "), (end, " }")) if is_a_body else ()


def is_misread(node: SgNode) -> bool:
    return bool(node.find(kind="ERROR")) or any(e.kind() == "ERROR" for e in node.ancestors())


def code_around(node: SgNode) -> SgNode | None:
    """Return the code around a node for which no mark was found, unless it is only a declaration.

    That is a macro, a `constexpr` function, or something that the grammar has misread.
    """
    return next((each for each in (node, *node.ancestors()) if _RUNS.fullmatch(each.kind())), None)


def _of_arrow(arrow: SgNode, member: SgNode) -> tuple[tuple[int, str], ...]:
    """Turn C#'s `=> value;` into a block, by putting the arrow inside a comment."""
    result = member.field("returns") or member.field("type")
    if member.kind() == "accessor_declaration":
        gives_a_value = any(each.kind() == "get" for each in member.children())
    elif result and _GIVES_NOTHING.fullmatch(result.text()):
        is_async = any(each.text() == "async" for each in member.children())
        gives_a_value = result.text() != "void" and not is_async
    else:
        gives_a_value = result is not None
    gives_a_value &= not re.match(r"=>\s*throw\b", arrow.text())
    is_a_property = member.kind() in ("property_declaration", "indexer_declaration")
    opening = f"{'{ get ' * is_a_property}{{ MARK; {'return ' * gives_a_value}/*"
    start, end = arrow.range().start.index, member.range().end.index
    return (start, opening), (start + len("=>"), "*/"), (end, " }" * (1 + is_a_property))
