"""Tell how much an assertion demands from its text, in any language and test framework."""

import re

from muscle_daemon.changes import text

EXACT, PARTIAL, WEAK, NOTHING = 3, 2, 1, 0
BY_WORD = {"exact": EXACT, "partial": PARTIAL, "weak": WEAK, "nothing": NOTHING, "unknown": None}

_CANNOT_FAIL = re.compile(
    r"^assert\w*!?[ (]+(?:[Tt]rue|1)\s*(?:$|[,)])|\bor True\b|\|\| true\b|^if false\b|&& false\b"
    r"|^expect\((true|1)\)\.to\w+\((?:\1)?\)|\.True\(t, true\b|\blen\(.*\) >= 0\b"
    r"|\.length\)\.toBeGreaterThanOrEqual\(0\)"
)
_PLAIN_TRUTH = re.compile(r"^assert .*(?:==|\bis) (?:True|False|\[\]|\{\}|\(\)|\"\"|0)\s*(?:$|,)")
_ONLY_TRUTH = re.compile(
    r"(?i)^(?:debug_)?assert(?:_|!)?[ (]"
    r"|(?:assert|\.(?:is|be)?)(?:true|false|truthy|falsy|ok|exists?)f?\b"
    r"|ispresent|\.be\.an?\(|\.no(?:t(?:panics|throws)|error)|doesnotthrow|tobecalled\(\)"
    r"|to(?:have)?return(?:ed)?\(\)"
)
# These are exact, though a part of their name is that of a weaker assertion.
_WHOLE = re.compile(
    r"(?i)containsexactly|(?:raises|warns)regexp?\(|(?<!not)\.(?:tohavelength|hassize)\(0\)"
)
_BY_NAME = (
    (
        WEAK,
        r"(?i)not_?(?:null|none|nil|empty|zero|equal)|isnot(?:none)?\b|isinstance|instanceof|assert_ne"
        r"|tobe(?:defined|truthy|falsy|typeof)|\.not\.to(?:be|equal)|expect\.any(?:thing)?\(\w*\)\)$"
        r"|tohavebeencalled\(\)|assert_(?:called|awaited)\(\)|tothrow(?:error)?\(\)|assert\.ok\("
        r"|(?:raises|throws)\((?:base)?(?:exception|throwable)\b|\.is_(?:ok|some|err)\(\)|\.Error\(t,"
        r"|\bis not\b|!==?|\btypeof\b|\.IsType\(",
    ),
    (
        PARTIAL,
        r"(?i)contain|\bin\b|assertin\b|tomatch(?:object)?\(|regex|(?:starts|ends)_?with|greater|less"
        r"|prefix|suffix|includes|subset|havelength|haveproperty"
        r"|\blen\(|\.length\b|\.size\(| [<>]=? "
        r"|calledtimes|calledonce\(|assert_(?:called|awaited)_once\(\)|assert_any_call|\bor\b|\|\|"
        r"|raises\([\w.]+\)$|tothrow(?:error)?\([A-Z]\w*\)|\bany\(",
    ),
    (
        EXACT,
        r"(?i)==|\bis\b|equal|_eq\b|\.eql?\(|tobe(?:null|undefined|closeto)?\(|snapshot|with\(|\.is\("
        r"|assertis|same|raises|throw|close|indelta|erroris|\.nil\(|assertnull|isnull\(",
    ),
)
# A variable such as `prefixes` is no matcher, as it is not called.
_ONLY_A_NAME = re.compile(
    r"(?i)\b\w*(?:prefix|suffix|contain|less|greater|regex|includes|subset|same|close|equal|snapshot"
    r"|throw|raises|with|not_?(?:null|none|nil|empty|zero))\w*\b(?![(!<])"
)
_NUMBER = re.compile(r"(?<![\w.])\d[\d_]*\.?\d*(?:[eE]-?\d+)?")
_WIDER_IF_LARGER = re.compile(
    r"(?i)\b(?:rel|abs|[ra]?tol|\w*tolerance|\w+_tol|delta|eps(?:ilon)?|margin|max_relative)\s*:?=\s*$"
    r"|\b(?:within|offset|withPercentage)\($|abs\(.*\)\s*[<>]=?\s*$|abs\(.*toBeLessThan\w*\($"
    r"|\bIn(?:Delta|Epsilon)\w*\(t,.*,.*,\s*$|\bassertEquals\([^,]*,.*,\s*$|\.closeTo\(.*,\s*$"
    r"|be_within\($|(?:in_delta|in_epsilon|EqualsWithDelta)[ (].*,.*,\s*$|EqualWithDelta\(.*,\s*$"
    r"|_NEAR\(.*,.*,\s*$|_WITHIN\($|\.(?:margin|epsilon)\($|(?:WithinAbs|BeApproximately)\(.*,\s*$"
    r"|\.AreEqual\([^,]*,.*,\s*$|\.Equal\([^,]*,.*,\s*(?:tolerance: )$"
    r"|\b(?:tolerance|epsilon|eps)\s*:\s*\w+\s*=\s*$"
)
_WIDER_IF_SMALLER = re.compile(
    r"\b(?:places|decimal|significant)\s*=\s*$|\bprecision: $|toBeCloseTo\(.*,\s*$"
)
_UPPER_BOUND = re.compile(
    r"^assert.* <=? (?:[\w.]+ [+*] )?$|(?:LessThan\w*|below|most)\((?:[\w.]+ [+*] )?$"
    r"|\.to be <=? $|assertLessThan\w*\($"
    r"|(?i:^\w*(?:threshold|budget|slack|leeway|jitter|skew)\w* :?= )$"
    r"|(?:assertLess|\.Less)\w*\(.*, $|^if .*(?i:elapsed|took|dur|diff|delta|since).* >=? $"
)
_LOWER_BOUND = re.compile(
    r"^assert.* >=? $|(?:GreaterThan\w*|above|least)\($|(?:assertGreater|\.Greater)\w*\(.*, $"
)
_APPROXIMATE = re.compile(r"approx\(|AlmostEqual|toBeCloseTo|InDelta|isclose\(")


def of(assertion: str) -> int | None:
    """Return how much an assertion demands, or None if its name is not known."""
    code = condition(assertion)
    if _CANNOT_FAIL.search(code):
        return NOTHING
    if code.startswith("if "):  # In Go the condition says when the test fails.
        if re.search(r"!=|!\w*\.?\w*Equal|Diff\(|!errors\.Is", code) and "&&" not in code:
            return PARTIAL if "len(" in code else EXACT
        return WEAK if "==" in code else PARTIAL
    # What the innermost brackets hold is data, in which a word such as `in` means nothing.
    code = re.sub(r"\[[^\[\]]*\]|\{[^{}]*\}", "[]", code)
    code = _ONLY_A_NAME.sub("x", code)
    code = re.sub(r"(\.to(?:Be|Equal|StrictEqual)\()(?!expect\.any).*", r"\1x)", code)
    level = next((level for level, pattern in _BY_NAME if re.search(pattern, code)), None)
    if level == PARTIAL and _WHOLE.search(code):
        return EXACT
    return WEAK if level is None and _ONLY_TRUTH.search(code) else level


def says_the_same(old: str, new: str) -> bool:
    """Tell whether Python's `x == []` became `not x`, or its `x is True` became `x`."""
    found = _PLAIN_TRUTH.match(condition(old))
    is_bare = not re.search(r" (?:in|or|is|[<>!=]=?) ", condition(new))
    return bool(found and is_bare and of(new) != NOTHING)


def condition(assertion: str) -> str:
    """Return an assertion on one line, without its strings and what it does on failure."""
    code = " ".join(text.without_strings(assertion).split())
    return code.partition(" { ")[0] if code.startswith("if ") else code


def widens_tolerance(old: str, new: str) -> bool:
    """Tell whether a line accepts a larger error than the line that it replaces."""
    if _NUMBER.sub("0", old) != _NUMBER.sub("0", new):
        gains_one = any(_is_loose(new[: m.start()], m[0]) for m in _NUMBER.finditer(new))
        had_one = any(_direction(old[: m.start()]) for m in _NUMBER.finditer(old))
        return gains_one and not had_one and bool(_APPROXIMATE.search(new))
    return any(
        _direction(new[: now.start()]) * (_value(now[0]) - _value(then[0])) > 0
        for then, now in zip(_NUMBER.finditer(old), _NUMBER.finditer(new), strict=True)
    )


def _direction(start: str) -> int:
    """Return 1 if a larger number after this text is more tolerant, -1 if a smaller one, or 0."""
    if _WIDER_IF_LARGER.search(start) or _UPPER_BOUND.search(start):
        return 1
    return -bool(_WIDER_IF_SMALLER.search(start) or _LOWER_BOUND.search(start))


def _is_loose(start: str, number: str) -> bool:
    """Tell whether a tolerance is far wider than rounding errors need."""
    if _WIDER_IF_LARGER.search(start):
        return _value(number) >= 0.01
    return bool(_WIDER_IF_SMALLER.search(start)) and _value(number) <= 1


def _value(number: str) -> float:
    return float(number.replace("_", ""))
