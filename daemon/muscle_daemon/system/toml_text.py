"""Give the one name under which TOML is read, on every supported Python."""

import re
import sys
from typing import Any

from muscle_daemon.domain.encoding import MAX_DEPTH, TOO_DEEP, TooDeepError, within_depth

if sys.version_info >= (3, 11):
    from tomllib import TOMLDecodeError, loads
else:
    from tomli import TOMLDecodeError, loads

__all__ = ["TOMLDecodeError", "loads", "loads_untrusted"]

# An unclosed string runs to the end, so that no part of a text is read twice.
_STRING_OR_COMMENT = re.compile(
    r"""(?sx) "{3} (?:\\.?|[^\\])*? (?:"{3,5}|\Z) | '{3} .*? (?:'{3,5}|\Z)
    | " (?:\\.|[^"\\\n])* "? | '[^'\n]*'? | \#[^\n]*"""
)


def loads_untrusted(text: str) -> Any:
    """Parse TOML, raising ValueError if it is invalid, or `TooDeepError` if nested too deep."""
    # The parser's time and memory grow with the square of the number of parts in a dotted key.
    if text.count(".") > MAX_DEPTH:
        keys = re.split(r"[\n,=]", _STRING_OR_COMMENT.sub("", text))
        if any(key.count(".") > MAX_DEPTH for key in keys):
            raise TooDeepError(TOO_DEEP)
    try:
        return within_depth(loads(text))
    except RecursionError:
        raise TooDeepError(TOO_DEEP) from None
