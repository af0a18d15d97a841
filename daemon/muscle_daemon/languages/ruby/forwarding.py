"""Name the anonymous block argument that ends a line, as the grammar cannot read it there."""

import re

_LAST_ARGUMENT = re.compile(r" &(?=[ \t]*\n\s*\))")


def parsable(text: str) -> str:
    """Return a text of the same length, with `&_` in place of each such `&`."""
    return _LAST_ARGUMENT.sub("&_", text)
