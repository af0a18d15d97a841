"""Read the names and parameters of functions in C and C++, where they lie deep in a declarator."""

import math
import re

from ast_grep_py import SgNode

from muscle_daemon.languages.c import keywords
from muscle_daemon.languages.syntax_trees import Arity, of_kind, parts_of, text_of


def declarator_of(function: SgNode) -> SgNode | None:
    """Return the node that holds a function's name and parameters."""
    if function.kind() == "function_declarator":
        return function
    outer = function.field("declarator")
    return outer.find(kind="function_declarator") if outer else None


def name_of(function: SgNode) -> str:
    """Return a function's name, without its class or namespace."""
    declarator = declarator_of(function)
    name = text_of(declarator and declarator.field("declarator")).rpartition("::")[2]
    return keywords.as_written(name)


def arity(function: SgNode, call: SgNode) -> Arity | None:
    declarator = declarator_of(function)
    listed = declarator and declarator.field("parameters")
    # A macro in the list can stand for any number of parameters.
    if (
        not listed
        or of_kind(listed, "ERROR")
        or re.search(r"#|[(,]\s*[A-Z_]{2,}\s*[,()]", listed.text())
    ):
        return None
    kinds = [each.kind() for each in parts_of(listed) if each.text() != "void"]
    least = kinds.count("parameter_declaration")
    return Arity(least, math.inf if "..." in listed.text() else len(kinds))
