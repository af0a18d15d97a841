"""Tell how much the assertions of C, C++ and C# demand, from their matchers and conditions."""

import re
from collections.abc import Sequence

from muscle_daemon.languages.syntax_trees import Demand, Strength

_WEAK = re.compile(
    r"^(?:Be|Is|Are)?(?:Not|NE$|Ne$)|NotEqual|NotNull|AnyThrow|ThrowsAny|NoThrow|Nothrow"
    r"|(?:Instance|Of|Is)Type|InstanceOf|Assignable|^(?:Succeed|Strne|Strcasene|PtrNe)$"
)
_PARTIAL = re.compile(
    r"(?:Gt|Ge|Lt|Le)$|Greater|Less|Contain|Substr|StartW|StartsW|EndW|EndsW|Match|Range|Positive"
    r"|Negative|Subset|AtLeast|AtMost|OneOf|AnyOf"
)
_EXACT = re.compile(
    r"Eq|eq$|Same|Null|Empty|Zero|True|False|Near|Close|Within|Approx|Throw|Count|Length|Single"
    r"|ElementsAre|^Be$|^Is$"
)
_CONSTANT = re.compile(r"""[-\d."']|(?:true|false|null|NULL|nullptr)$|(?i:expect|want)""")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def of_matcher(matcher: str, arguments: Sequence[str]) -> Demand:
    """Read an assertion such as `NotNull(x)`. What is expected may stand on either side."""
    subject = next((each for each in arguments[:2] if not _CONSTANT.match(each)), "")
    if len(arguments) > 1 and arguments[0] == arguments[1] and not _WEAK.search(matcher):
        return Demand("nothing", subject)
    return Demand(strength_of(matcher), subject)


def strength_of(matcher: str) -> Strength:
    if _WEAK.search(matcher):
        return "weak"
    if _PARTIAL.search(matcher):
        return "partial"
    return "exact" if _EXACT.search(matcher) else "unknown"


def of_condition(condition: str, *, is_true: bool = True) -> Demand:
    """Read an assertion that a condition is true, or that it is false."""
    code = _STRING.sub('""', condition).replace("->", ".")
    if is_true and re.search(r"^(?:true|1)$|\|\| (?:true|1)$", code):
        return Demand("nothing", condition)
    if re.search(r"\|\|| [<>]=? ", code):
        return Demand("partial", condition)
    equal, unequal = ("==", "!=") if is_true else ("!=", "==")
    # A condition with no operator is a truth of its own, and so says all there is to say.
    is_weak = unequal in code and equal not in code and not re.search(r"npos|\.end\(\)", code)
    return Demand("weak" if is_weak else "exact", condition)
