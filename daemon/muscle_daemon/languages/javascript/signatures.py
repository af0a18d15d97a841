"""End the member of a TypeScript type that comes before a generic call signature.

Without a semicolon there, the grammar reads the `<T>` of `<T>(value: T): T` as arguments of the
type that ends the line above.
"""

import re

# An arrow function starts in the same way, but comes after an operator or has `=>` and a body.
_SIGNATURE = re.compile(
    r"(?m)^(?![ \t]*(?://|/?\*))(?P<member>.*[\w>\])}'\"])[ \t]*\n"
    r"(?:[ \t]*(?://.*|/?\*.*)?\n)*[ \t]*(?P<indent>[ \t])"
    r"<(?:\n\s*)?(?:const )?[A-Z]\w*(?=>\(|,| extends | = )"
)
_OPENS = re.compile(r"\n[ \t]+<(?:\n\s*)?(?:const )?[A-Z]\w*(?:>\(|,| extends | = )")


def parsable(text: str) -> str:
    """Put a semicolon in place of one space before each such signature."""

    def ended(found: re.Match[str]) -> str:
        if re.search(r"=>$|//|^\s*(?:return|else|default)\b|^\s*<[a-z/]", found["member"]):
            return found[0]
        at = found.start("indent") - found.start()
        return f"{found[0][:at]};{found[0][at + 1 :]}"

    return _SIGNATURE.sub(ended, text) if _OPENS.search(text) else text
