"""Judge from its form whether a value is a name, a reference, a placeholder or a credential."""

import math
import re
from collections import Counter

NAME = (
    r"passw(?:or)?d|passphrase|pwd|_pass(?![a-z])|secret|token|credentials?"
    r"|(?:api|access|private|secret|signing|encryption|auth|account|master|license)[_-]?key"
)
ANY_NAME = re.compile(rf"(?i){NAME}")
PLACEHOLDER = re.compile(
    r"(?i)example|sample|dummy|fake|placeholder|change.?(me|this|it)|your|redacted|masked"
    r"|x{4}|\*{3}|\.\.\.|0{8}|_test_|^test|^my|^(pass|secret|token)\w{0,4}$"
)
REFERENCE = re.compile(
    r"^\$([A-Z_][A-Z\d_]*|[a-z_]+|\d|\([\w ./-]*\)?)$|\$\{\w[^}]*\}|\{\{.*\}\}"
    r"|^[#$]?\{[\w.!:()\[\]'\" ]*\}$"
    r"|^%([sdr]|\(\w+\)s|\w+%)$|^<[\w .-]+>$|^\[MASKED\]|^(?i:true|false|null|none)$"
)


def is_likely(value: str, password: bool) -> bool:
    if password and could_be_password(value) and not PLACEHOLDER.search(value):
        return len(value) >= 10 or looks_random(value)
    return len(value) >= 12 and looks_random(value)


def could_be_password(value: str) -> bool:
    """Say whether a value mixes letters and digits like a password, and is no name or path."""
    mixed = re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[^\s\\]{8,}", value) and "://" not in value
    named = re.search(r"[_./-]", value) or ANY_NAME.search(value)
    return bool(mixed) and not (named and is_words(value))


def is_opaque(value: str) -> bool:
    return len(value) >= 8 and " " not in value and not is_words(value)


def looks_random(value: str) -> bool:
    return (
        len(value) >= 8
        and re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[^\s\\]+", value) is not None
        and "://" not in value
        and entropy(value) >= 2.8
        and not PLACEHOLDER.search(value)
        and not is_words(value)
    )


def is_words(value: str) -> bool:
    """Say whether a value reads as a name or a path, such as `oauth2_token` or `X-Auth-Token`."""
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\w./:@#-]", value)
    odd = sum(len(part) < 3 or (part.isdigit() and len(part) > 3) for part in parts)
    words = sum(len(part) for part in parts if len(part) >= 3 and re.search("(?i)[aeiouy]", part))
    return odd <= 1 + len(parts) // 4 and words >= 0.7 * sum(map(len, parts))


def entropy(value: str) -> float:
    shares = [count / len(value) for count in Counter(value).values()]
    return -sum(share * math.log2(share) for share in shares)
