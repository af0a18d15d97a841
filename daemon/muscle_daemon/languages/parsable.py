"""Rewrite the valid code that a grammar cannot read into a form that it can."""

import importlib
from typing import cast

_MODULES = {
    "c": "c.macros",
    "cpp": "c.macros",
    "php": "php.markup",
    "ruby": "ruby.forwarding",
    "typescript": "javascript.signatures",
    "tsx": "javascript.signatures",
}


def parsable(grammar: str | None, text: str) -> str:
    """Return the text to give to a grammar. Every line keeps its number."""
    if grammar not in _MODULES:
        return text
    module = importlib.import_module(f"{__package__}.{_MODULES[grammar]}")
    return cast(str, module.parsable(text))
