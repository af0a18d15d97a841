"""Let the grammar of C++ read C, in which words such as `new` and `template` are plain names.

Such a name is respelled with a capital at its end, so that all the code keeps its place.
"""

import re

# The grammar already reads the other keywords of C++ as names, where a name must stand.
_KEYWORDS = (
    "class co_await co_return co_yield compl concept consteval constexpr constinit decltype delete "
    "explicit final mutable namespace new not operator override requires template this throw try "
    "typename using virtual"
)
_RESPELLED = {word: word[:-1] + word[-1].upper() for word in _KEYWORDS.split()}
_KEYWORD = re.compile(rf"\b(?:{'|'.join(_RESPELLED)})\b")
_RESPELLING = re.compile(rf"\b(?:{'|'.join(_RESPELLED.values())})\b")
_NO_CODE = re.compile(
    r"//.*|/\*[\s\S]*?(?:\*/|\Z)|\"(?:\\[\s\S]|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'"
    r"|#[ \t]*(?:include|error|warning|pragma)\b[^\n/]*(?:/\w[^\n/]*)*"
)
_ONLY_IN_CPP = re.compile(
    r"(?m)\w::[A-Za-z_~]|\btemplate\s*<\s*(?:>|\w+(?:[\s.]+\w|\s*>))|\bdelete\s*\[\]"
    r"|(?<!struct )(?<!union )\b(?:class\s+\w[\w\s]{0,200}[:{]|(?:namespace|try)\s*\{"
    r"|(?:namespace|using|friend|new|delete|throw|virtual|explicit|mutable|typename)"
    r"[ \t]+[A-Za-z_~])"
    r"|^[ \t]*(?:public|private|protected):|\boperator(?:[-+*/<>=!]+|\[\]|\(\)) ?\("
    r"|\) (?:const )?(?:override ?[;{]|final ?\{|= delete;)|\bstruct \w+ final ?[:{]"
)
# C has these too, since C23 or through <iso646.h>.
_ALSO_IN_C = re.compile(r"\b(constexpr|compl|not)[ \t]+\w")


def as_names(text: str) -> str:
    """Respell the keywords of C++ in a text, unless it is C++, as a header may be."""
    code = _NO_CODE.sub(lambda found: " " * len(found[0]), text)
    uses = list(_KEYWORD.finditer(code))
    if not uses or _ONLY_IN_CPP.search(code):
        return text
    kept, parts, position = set(_ALSO_IN_C.findall(code)), [], 0
    for use in (use for use in uses if use[0] not in kept):
        parts += [text[position : use.start()], _RESPELLED[use[0]]]
        position = use.end()
    return "".join(parts) + text[position:]


def as_written(text: str) -> str:
    """Give the respelled names in a text, which came from a syntax tree, their own spelling."""
    return _RESPELLING.sub(lambda found: found[0].lower(), text)
