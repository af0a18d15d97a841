"""Recognise the comments that silence a finding, both muscle's own and other linters'."""

import re
from collections.abc import Collection, Sequence

_OPENER = r"(?:#|//|/\*|--|<!--|;)"
_MUSCLE_IGNORE = re.compile(
    rf"{_OPENER}.*?\bmuscle:\s*ignore\b(?![-\w])(?:\s*[\[(]([^\])]*)[\])])?"
)
_ALONE = re.compile(rf"\s*\{{?{_OPENER}")
_NAMES = r"([\w@/.-]+(?:\s*,\s*[\w@/.-]+)*)"
_PHPCS = rf"phpcs:ignore\b(?:\s+(?!--){_NAMES})?"
_SAME_LINE = re.compile(
    rf"{_OPENER}\s*(?:(?i:noqa)\b(?::\s*{_NAMES})?|nolint\b(?::{_NAMES})?"
    rf"|#?nosec\b(?::?\s+([BG]\d+(?:[\s,]+[BG]\d+)*))?|eslint-disable-line\b(?:\s+(?!--){_NAMES})?"
    rf"|ast-grep-ignore\b(?::\s*{_NAMES})?|NOSONAR|NOPMD"
    rf"|NOLINT\b(?:\(([^)]*)\))?|(?:rubocop|standard)\s*:\s*(?:disable|todo)\s+{_NAMES}|{_PHPCS})"
)
_NEXT_LINE = re.compile(
    rf"{_OPENER}\s*(?:eslint-disable-next-line\b(?:\s+(?!--){_NAMES})?|nolint\b(?::{_NAMES})?"
    rf"|ast-grep-ignore\b(?::\s*{_NAMES})?|NOLINTNEXTLINE\b(?:\(([^)]*)\))?|{_PHPCS})"
    r"|#\[(?:allow|expect)\(([^)]*)\)\]"
)
_WHOLE_FILE = re.compile(rf"^{_OPENER}\s*ast-grep-ignore\b(?::\s*{_NAMES})?")
# These stand alone on a line, and switch the checks that they name off or on for the lines below.
_SWITCH = re.compile(
    r"\s*(?:#\s*pragma\s+warning\s+|#\s*(?:rubocop|standard)\s*:\s*|(?://|/\*|#)\s*(?:phpcs:|NOLINT))"
    rf"(?:(?P<off>disable|todo|BEGIN)|restore|enable|END)\b[ (]*(?!--)(?P<names>{_NAMES})?"
)
_ALLOWED_SECRET = re.compile(r"pragma: allowlist secret|gitleaks:allow")


def is_ignored(lines: Sequence[str], first: int, last: int, names: Collection[str]) -> bool:
    """Tell whether `muscle: ignore` is on a finding's first or last line, or alone above it."""
    places = [*lines[first - 1 : first], *lines[last - 1 : last], *_above(lines, first)]
    return any(_applies(_MUSCLE_IGNORE, line, names) for line in places)


def has_switches(lines: Sequence[str]) -> bool:
    return any(map(_SWITCH.match, lines))


def is_silenced(
    lines: Sequence[str], first: int, last: int, names: Collection[str], *, may_switch: bool = True
) -> bool:
    """Tell whether muscle's comment, or another linter's for the same rule, covers a finding."""
    own = [*lines[first - 1 : first], *lines[last - 1 : last]]
    secret = any(name.startswith("secret-") for name in names)
    return (
        is_ignored(lines, first, last, names)
        or any(_applies(_SAME_LINE, line, names) for line in own)
        or any(_applies(_NEXT_LINE, line, names) for line in _above(lines, first))
        or (may_switch and _is_switched_off(lines[: first - 1], names))
        or (lines[1:2] == [""] and _applies(_WHOLE_FILE, lines[0], names))
        or (secret and any(_ALLOWED_SECRET.search(line) for line in own))
    )


def covers_code(lines: Sequence[str], quote: str, rule: str) -> bool:
    """Tell whether quoted code remains under a silencing comment, where ruff reports nothing."""
    code, more = quote.partition("\n")[0].strip(), quote.count("\n")
    places = [number for number, line in enumerate(lines, 1) if line.strip().startswith(code)]
    whole_file = any(re.match(r"#\s*(ruff|flake8):\s*(noqa|disable)", line) for line in lines)
    return any(whole_file or is_silenced(lines, n, n + more, [rule]) for n in places)


def _above(lines: Sequence[str], first: int) -> list[str]:
    return [line for line in lines[max(0, first - 2) : first - 1] if _ALONE.match(line)]


def _applies(pattern: re.Pattern[str], line: str, names: Collection[str]) -> bool:
    # Only the end of a very long line can hold a comment, and the patterns are not linear.
    for match in pattern.finditer(line[-500:]):
        listed = re.split(r"[\s,]+", "".join(filter(None, match.groups())).strip())
        if listed == [""] or _names_any(listed, names):
            return True
    return False


def _is_switched_off(above: Sequence[str], names: Collection[str]) -> bool:
    """Tell whether the nearest switch for a rule is off. A bare one only switches on."""
    for switch in filter(None, map(_SWITCH.match, reversed(above))):
        listed = re.split(r"[\s,]+", switch["names"] or "all")
        if _names_any(listed, names) or (listed == ["all"] and not switch["off"]):
            return bool(switch["off"])
    return False


def _names_any(listed: Sequence[str], names: Collection[str]) -> bool:
    # A name may start with its plugin or its group, and one of phpcs may end in a message's code.
    parts = (part for name in listed for part in re.split("/|::", name)[-1].split("."))
    return any(part in names for part in parts)
