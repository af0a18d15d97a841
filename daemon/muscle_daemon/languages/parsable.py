"""Rewrite the valid code that a grammar cannot read into a form that it can."""

import importlib
from typing import cast

from muscle_daemon.domain.language import Language
from muscle_daemon.languages.c import keywords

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


def parsable_as(language: Language, grammar: str | None, text: str) -> str:
    """Return the text to give to a grammar that may be another language's, as C++'s is for C."""
    if language.name == "c" and grammar == "cpp":
        text = keywords.as_names(text)
    return parsable(grammar, text)
