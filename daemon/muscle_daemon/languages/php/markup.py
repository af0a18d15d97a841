"""Take the HTML out of a PHP file, since the grammar reads only the code between the tags."""

import re

_OPENING = re.compile(r"(?i)<\?(?:php\b|=|(?=\s))")
# A closing tag ends a line's comment, but is only text in a string or a block comment.
_CLOSING = re.compile(
    r"""(?s)'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"|/\*.*?(?:\*/|\Z)"""
    r"""|<<<[ \t]*["']?(?P<label>\w+)["']?\r?\n.*?(?<=\n)[ \t]*(?P=label)\b"""
    r"|(?P<closing>(?:(?://|#(?!\[))[^\n]*?)?\?>)|(?://|#(?!\[))[^\n]*"
)


def parsable(text: str) -> str:
    """Return the file as plain PHP, in which an `echo` stands for each piece of markup."""
    if text.startswith("<?php") and "?>" not in text.rstrip().removesuffix("?>"):
        return text
    pieces, position = ["<?php "], 0
    while opening := _OPENING.search(text, position):
        pieces.append(_echo(text[position : opening.start()]))
        closing = next((m for m in _CLOSING.finditer(text, opening.end()) if m["closing"]), None)
        code = text[opening.end() : closing.start() if closing else None]
        pieces += ["echo " * (opening[0] == "<?="), code]
        if not closing:
            return "".join(pieces)
        # The tag ends a statement, but nothing may come between a `switch` and its first `case`.
        pieces.append(" " if code.rstrip().endswith((":", "{", ";")) else ";")
        position = closing.end()
    return "".join([*pieces, _echo(text[position:])])


def _echo(markup: str) -> str:
    statement = "echo '';" if markup.strip() else ""
    return statement + "\n" * markup.count("\n")
