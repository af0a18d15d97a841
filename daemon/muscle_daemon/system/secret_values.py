"""Judge from its form whether a value is a name, a reference, a placeholder or a credential."""

import math
import re
from collections import Counter

NAME = (
    r"passw(?:or)?d|passphrase|passcode|pwd|(?:_|(?-i:\b(?=p)|(?:^|(?<=[a-z]))(?=Pa)))pass(?![a-z])|_pw\b|secret_key_base|secret|token|credentials?"
    r"|(?:api|access|private|secret|signing|encryption|auth|account|master|license|app|subscription|shared)[_-]?key"
)
ANY_NAME = re.compile(rf"(?i){NAME}")
PLACEHOLDER = re.compile(
    r"(?i)example|sample|dummy|fake|placeholder|change.?(me|this|it)|your|redacted|masked"
    r"|x{4}|\*{3}|\.\.\.|0{8}|_test_|^password\d{0,4}!?$|abcd(ef)?123|^hunter2\d*$|^test|^my|^(pass|secret|token)\w{0,4}$"
)
# Symfony's parameters, and the tokens that deployment tools replace.
_PARAMETER = r"%env\([^\s%]+\)%|%[A-Za-z_]\w*(?:[.-]\w+)+%"
_TOKEN = r"[#%@]\{[\w.:|\[\] -]+\}[#%@]?"
_RULE_NAME = (
    r"(?:required|prohibited|exclude)(?:_[a-z_]+)?|nullable|sometimes|optional|omitempty|present"
    r"|filled|bail|confirmed|string|integer|numeric|alpha_?(?:num|dash)[a-z_]*|permit_empty|trim"
)
_RULE_WITH_A_LIMIT = (
    r"(?:(?:min|max|exact)_?(?:[lL]en(?:gth)?|digits)?|len(?:gth)?|size|digits|(?:digits_)?between)"
    r"[:=\[(]\d{1,5}(?:[,.]+\d{1,5})?[\])]?"
)
_RULE_WITH_A_FIELD = (
    r"(?:required_[a-z_]+|same|different|unique|exists|current_password|eqfield|matches)"
    r"[:=\[][a-z_][a-z_.,]*\d?\]?|(?:not_)?regex(?:_match)?[:\[][/#~^].*"
)
# These are lists such as `required|min:8` and `required,len=64`, with one well-known rule at least.
_VALIDATION = (
    r"^(?![a-z_]+$)(?:[a-z_]+(?:[:=\[][^|\s]{0,60}?)?[|,] ?){0,3}"
    rf"(?:{_RULE_NAME}|{_RULE_WITH_A_LIMIT}|{_RULE_WITH_A_FIELD})"
    r"(?:$|[|,] ?(?:$|[a-z][a-z_]+\d{0,3}(?:$|[|,:=\[(])))"
)
REFERENCE = re.compile(
    r"^\$([A-Z_][A-Z\d_]*|[a-z_]+|\d|\([\w ./-]*\)?)$|\$\{\w[^}]*\}|\{\{.*\}\}"
    r"|^[#$]?\{[\w.!:()\[\]'\" ]*\}$"
    r"|^%([sdr]|\(\w+\)s|\w+%)$|^<[\w .-]+>$|^\[MASKED\]|^(?i:true|false|null|none)$"
    rf"|^(?:(?:{_PARAMETER}|{_TOKEN})[:/_.-]?)+$|{_VALIDATION}"
)
_CIPHERTEXT = (
    r"ENC[\[(]|EJ\[|\{(?i:cipher|[a-z]*sha\d*|md5|b?crypt|pbkdf2|argon2|aes\d*|xor)\}|\{[\w+/]+=*\}$"
    r"|\$ANSIBLE_VAULT|!vault|(?i:encrypted|enc|kms|sha\d+|md5|scrypt|pbkdf2\w*|argon2\w*)[:$-]"
    r"|\$(?:\d\w?|argon2\w*|apr1|y|P|scrypt|pbkdf2[\w-]*)\$|SCRAM-SHA|md5[a-f\d]{32}$|\*[A-F\d]{40}$"
    r"|AQICAH|AQAAAA|gAAAAA|U2FsdGVkX1|Ag[A-D][\w+/]{300}"
)
_IN_A_STORE = (
    r"arn:aws|projects/[^/]+/secrets/|@Microsoft\.KeyVault|ref\+|[.~]{0,2}/[\w.-]+/[a-z]|![A-Za-z]+$"
    r"|(?i:vault|env|file|ssm|secrets?(?:manager|ref)?|keyring|keychain|classpath|exec|cmd|os\.environ)[:/]"
    r"|(?:var|local|data|module|random_\w+|aws_\w+)\.\w|[*&][a-z_-]+\d?$|__\w+__$|@[\w.]+@$"
)
_INTERPOLATED = (
    r"\$[A-Za-z_]\w*(?:\[.*\]|->\w)|(?<![^\s:/_.-])\$(?:env:)?(?:[a-z][A-Za-z_]*|[A-Z_]+)\d?(?![^\s:/@.-])"
    r"|[#$%]\{.*\}|\{\$?[a-z_][\w.]*(?:[\[(:!][^{}]*)?\}|\{\d\}"
    r"|\$\([A-Za-z_]{3}[\w ./-]*\)|<%.*%>|(?<![^\s:/_.=-])%[sdv](?![A-Za-z\d])|\\\("
    rf"|{_PARAMETER}|(?<![^\s:/_.-])%[A-Za-z_]\w{{2,}}%(?![^\s:/@_.-])"
)
_REGEX = r"\[.*(?:a-z|A-Z|0-9).*\]"
# These are a publishable key, an option, an Ethereum address and a GPG fingerprint.
_NO_SECRET = r"pk_(?:live|test)_|[a-z_]{5,}=\w|0x[a-fA-F\d]{40}$|[A-F\d]{40}$"
_STAND_IN = re.compile(rf"^(?:{_CIPHERTEXT}|{_IN_A_STORE}|{_NO_SECRET})|{_INTERPOLATED}|{_REGEX}")


def is_password_name(name: str) -> bool:
    return re.search(r"(?i)pass|pwd?$", name) is not None


def is_likely(value: str, password: bool) -> bool:
    """Say whether a value is worth a finding. Ciphertext, references and templates are not."""
    if _STAND_IN.search(value[:1000]):
        return False
    if password and not PLACEHOLDER.search(value):
        if could_be_password(value):
            return len(value) >= 10 or looks_random(value)
        if _is_a_phrase(value):
            return True
    is_a_name = re.fullmatch(r"(?:[a-z]+[_-]){2,}v?\d{1,4}", value)
    return len(value) >= 12 and looks_random(value) and not is_a_name


def _is_a_phrase(value: str) -> bool:
    """Say whether words are strung together as in a password, such as `Maple-canyon-47`."""
    if not re.fullmatch(r"(?=.*[a-z])[^\s\\/<>()\[\]|]{10,64}", value) or ANY_NAME.search(value):
        return False
    has_a_number = re.search(r"\d\d|[a-z]\d[a-z]", value) and not re.search(r"\.[a-z]+$", value)
    return bool(re.search("[A-Z]", value) and (has_a_number or re.search(r"\w[!#%&*]\w", value)))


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
