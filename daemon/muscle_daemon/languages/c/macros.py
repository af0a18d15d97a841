"""Blank out the macros that only annotate C and C++, which the grammar takes for types or names."""

import re

_WORD = r"_*[A-Z][A-Z\d_]*"
_ANNOTATES = (
    rf"(?:{_WORD}_|_*|WIN)(?:API|EXPORT(?:ED)?|EXTERN|PUBLIC|LOCAL|(?:NO|FORCE|ALWAYS_)?INLINE"
    r"|FUNC|CONSTEXPR\d*|NODISCARD|NORETURN|UNUSED|CALL|C?DECL|DEPRECATED)"
)
_ANNOTATIONS = (
    rf"(?:class|struct) +({_WORD}(?:\([^()\n]*\))?) +\w+\s*(?:final\b\s*)?[:{{]",
    rf"\n[ \t]*({_WORD})[ \t]+(?:void|int|char|bool|unsigned|long|double|struct|static|inline)\b",
    rf"\n[ \t]*(?:[\w*]+[ \t]+){{0,3}}?(?=[A-Z_])({_ANNOTATES})[ \t]+(?=[A-Za-z_][\w:<>*& ]*[(\n])",
    r" ((?:[A-Z]+_)*(?:GUARDED_BY|LOCKS_REQUIRED|LOCKS_EXCLUDED|LOCK_FUNCTION)\([^()\n]*\))",
    r"\n[ \t]*(Q_OBJECT|[A-Z\d_]*(?:BEGIN|END)_(?:NAMESPACE|DECLS|EXPORT|TEST)\w*)[ \t]*$",
    r'\n(#\s*if[^\n]*__cplusplus\)?\s*(?:extern "C"\s*\{|\}[^\n]*)\s*#\s*endif)',
)
_PATTERNS = [re.compile(each, re.M) for each in _ANNOTATIONS]


def parsable(text: str) -> str:
    """Return the text without those macros. Everything else keeps its place."""
    # A pattern is found far faster by a line break than by `^`.
    text = f"\n{text}"
    # A declaration may have two of them, as in `API INLINE int f()`.
    for pattern in (*_PATTERNS, _PATTERNS[2]):
        text = pattern.sub(_blanked, text)
    return text[1:]


def _blanked(found: re.Match[str]) -> str:
    first, end = (at - found.start() for at in found.span(1))
    return found[0][:first] + re.sub(".", " ", found[1]) + found[0][end:]
