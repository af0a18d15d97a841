"""Keep variables such as PHP's `$_GET` from being read as ast-grep's metavariables."""

import re
from collections.abc import Collection
from typing import Any

_LIKE_A_METAVARIABLE = re.compile(r"\$(?:_?[A-Z][A-Z\d_]*)\b")
_OWN = {
    "php": "$_GET $_POST $_REQUEST $_COOKIE $_SERVER $_SESSION $_FILES $_ENV $GLOBALS",
    "ruby": "$LOAD_PATH $PROGRAM_NAME $VERBOSE $DEBUG $CHILD_STATUS $ERROR_INFO",
}


def in_code(code: str) -> set[str]:
    """Return the words of some code that ast-grep would take for metavariables."""
    return set(_LIKE_A_METAVARIABLE.findall(code))


def meant_literally(language: str, example: str) -> set[str]:
    """Return a language's own variables of that form, and those that an example of it uses."""
    return {*_OWN[language].split(), *in_code(example)} if language in _OWN else set()


def pinned(rule: Any, names: Collection[str]) -> Any:
    """Make each pattern that holds one of these names match only code that holds it too."""
    if isinstance(rule, list):
        return [pinned(each, names) for each in rule]
    if not isinstance(rule, dict):
        return rule
    result = {key: each if key == "pattern" else pinned(each, names) for key, each in rule.items()}
    written = sorted(in_code(str(rule.get("pattern", ""))).intersection(names))
    if written and isinstance(others := result.get("all", []), list):
        result["all"] = [*others, *({"regex": rf"\{name}\b"} for name in written)]
    return result
