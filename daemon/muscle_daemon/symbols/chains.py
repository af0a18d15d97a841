"""Reduce the text of expressions, types and parameter lists to chains of names."""

import functools
import re

_NAME = r"[^\W\d][\w$]*"
_CHAIN = re.compile(rf"[$#@]?{_NAME}(?:\.[$#@]?{_NAME})*")
_STRING = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`""")
_ARGUMENTS = re.compile(r"\([^()]*\)|(?:::)?<[^<>()]*>")
_DOT = re.compile(r"\s*(?:\.await\b)?[?!&]*\s*(?:\.|::|->|:(?=\w))\s*")
_BEFORE_A_VALUE = re.compile(r"(?:(?:await|new|try)\s+|&)*")
_BEFORE_A_TYPE = re.compile(
    r"""(?:[\s:*&?("']|->|\b(?:mut|const|dyn|impl|final|struct|readonly)\s)*"""
)
# Using one of these is much the same as using the value inside it.
_WRAPPER = re.compile(
    r"(?:\w+\.)?(?:Optional|Annotated|Final|Promise|Result|Arc|Rc|Box|(?:unique|shared)_ptr)[\[<]"
)
# Go asserts a type with `value.(*Type)`.
_ASSERTED = re.compile(r"\.\(\*?((?:\w+\.)?[A-Z]\w*)\)$")
_WORD = re.compile(r"[\w$]+")
_DEEPEST = 6
_LONGEST = 600


def of_callee(text: str) -> str:
    """Return the chain for what is being called, or nothing if it is not a chain of names."""
    if _CHAIN.fullmatch(text):
        return text
    # In PHP, calling a variable runs its `__invoke`, whose result is not of its own class.
    if len(text) > _LONGEST or re.match(r"\$\w+\(", text):
        return ""
    text, count = _STRING.sub('"', text), 1
    while count:
        text, count = _ARGUMENTS.subn("", text)
    text = _DOT.sub(".", text.removeprefix("await ").removeprefix("new ")).strip()
    return text if _CHAIN.fullmatch(text) else ""


def of_value(text: str) -> str:
    """Return the chain of the call or constructor that gives an expression its value, if any."""
    start = _BEFORE_A_VALUE.match(text)
    text = text[start.end() if start else 0 :].removesuffix("?").removesuffix(".await")
    if asserted := _ASSERTED.search(text[-_LONGEST:]):
        return asserted[1]
    if text.endswith("}"):
        return of_callee(text.partition("{")[0].rstrip())
    if not text.endswith(")"):
        # Ruby and PHP make an object without brackets.
        is_made = text.endswith(".new") or (start and "new" in start[0])
        return of_callee(text) if is_made else ""
    return of_callee(text) or (of_callee(text.partition("(")[0]) if _is_one_call(text) else "")


def _is_one_call(text: str) -> bool:
    return not re.search(r"\)\.|\)\s*\??->|^\$\w+\(", text)


@functools.lru_cache(maxsize=4096)
def of_type(text: str) -> str:
    """Return the chain for a written type, or nothing for a union, an array or a literal type."""
    text = re.sub(r"\s*\|\s*(?:None|null|undefined)\b|'\w+ ", "", text).replace("::", ".")
    for _ in range(_DEEPEST):
        start = _BEFORE_A_TYPE.match(text)
        text = text[start.end() if start else 0 :]
        if not (wrapper := _WRAPPER.match(text)):
            break
        text = text[wrapper.end() :]
    found = _CHAIN.match(text)
    return found[0] if found and "|" not in text and "[]" not in text else ""


def of_parameters(text: str, *, type_follows_name: bool) -> dict[str, str]:
    """Map each name in a parameter list to the chain of its type."""
    text = text[1:-1] if text[:1] in "(|" else text
    found, following = {}, ""
    # In Go, `a, b int` gives both the last one's type.
    for part in reversed(_split(text)):
        declared = part.partition("=")[0].strip()
        if declared.isidentifier():
            found[declared] = following
        elif declared.startswith(("{", "[", "(")):
            found |= dict.fromkeys(_WORD.findall(re.split(r"[}\])]\s*:", declared)[0]), "")
        elif type_follows_name:
            name, _, written = declared.partition(" ")
            found[name] = following = of_type(written)
        elif typed := re.search(r"([\w$]+)\??\s*:(?!:)", declared):
            found[typed[1]] = of_type(declared[typed.end() :])
        elif words := _WORD.findall(declared):
            written = re.sub(r"@\w+(?:\([^)]*\))?", "", declared.rpartition(words[-1])[0])
            found[words[-1]] = of_type(written)
    return {name: chain for name, chain in found.items() if _CHAIN.fullmatch(name)}


def bases_in(header: str) -> list[str]:
    """List the chains of the types named in a type's header, after the type's own name."""
    header = re.sub(r"\w+\s*=\s*[\w.]+|\[[^\]]*\]|<[^>]*>", "", _STRING.sub("", header))
    return [name for name in _CHAIN.findall(header.replace("::", ".")) if not name.islower()]


def names_in(pattern: str) -> list[str]:
    """List the names that a destructuring pattern may bind."""
    return re.findall(_NAME, _STRING.sub("", pattern[:_LONGEST]))


def without_literals(line: str) -> str:
    """Remove the strings and the comment from one line of code."""
    return re.split(r"#|//|/\*|^\s*\* ", _STRING.sub("", line))[0]


def _split(text: str) -> list[str]:
    """Split at the commas that are outside brackets and strings, leaving out comments."""
    text = re.sub(r"(?:#|//).*", "", _without_strings(text)).replace("=>", "  ")
    parts: list[str] = []
    depth = 0
    for part in text.split(","):
        if depth > 0:
            parts[-1] += f",{part}"
        else:
            parts.append(part)
        if not part.strip().isidentifier():
            depth += sum(map(part.count, "([{<")) - sum(map(part.count, ")]}>"))
    return parts


def _without_strings(text: str) -> str:
    """Blank out strings, except those that name a type."""
    return _STRING.sub(lambda s: s[0] if text[: s.start()].rstrip().endswith(":") else "0", text)
