"""Recognise credentials in text.

Masking acts on every candidate, since hiding too much costs little. Only `likely` ones are
reported. Substring searches pick the few lines that the patterns then see. This module needs only
the standard library, so that the scanning subprocess starts quickly.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from string import ascii_letters, digits
from typing import NamedTuple


class Secret(NamedTuple):
    start: int
    end: int
    rule: str
    label: str
    likely: bool


_TOKENS = [
    (rule, label, marks.split(), re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\n))(?:{pattern})"))
    for rule, label, marks, pattern in [
        ("aws-key", "AWS access key", "AKIA ASIA", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
        (
            "github-token",
            "GitHub token",
            "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_",
            r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
        ),
        ("gitlab-token", "GitLab token", "glpat-", r"glpat-[\w-]{20,}"),
        ("slack-token", "Slack token", "xox", r"xox[abeprs]-[A-Za-z0-9-]{12,}"),
        ("slack-webhook", "Slack webhook", "hooks.slack", r"hooks\.slack\.com/services/[\w/]{24,}"),
        ("stripe-key", "Stripe key", "k_live_ k_test_", r"[sr]k_(?:live|test)_[A-Za-z0-9]{12,}"),
        ("model-key", "Model API key", "sk-", r"(?<!-)sk-(?=[\w-]{0,200}[A-Z0-9])[\w-]{20,}"),
        ("google-key", "Google API key", "AIza", r"AIza[\w-]{35}"),
        ("npm-token", "npm token", "npm_", r"npm_[A-Za-z0-9]{36}"),
        ("pypi-token", "PyPI token", "pypi-Ag", r"pypi-Ag[\w-]{40,}"),
        ("huggingface-token", "Hugging Face token", "hf_", r"hf_[A-Za-z0-9]{34,}"),
        ("sendgrid-key", "SendGrid key", "SG.", r"SG\.[\w-]{22}\.[\w-]{43}"),
        ("jwt", "Signed web token", ".eyJ", r"eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{16,}"),
    ]
]
_SHAPES = bytes.maketrans((ascii_letters + digits + "_-/").encode(), b"a" * 65)
_KEY_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
# With no footer in sight, as in a pasted fragment, the body ends where the base64 does.
_KEY_BODY = re.compile(
    r"(?s)(?:(?!-----BEGIN).){1,16000}?(?=-----END)|(?:(?:\s|\\n){1,40}[A-Za-z0-9+/=]{16,})+"
)
_BASE64_RUN = re.compile(r"[A-Za-z0-9+/]{40}")
_LONG_STRING = re.compile(r"[\"'`]([\w+/=-]{32,512})[\"'`]")
_URL = re.compile(r"://[^\s:/@'\"`]{0,100}:(?P<value>[^\s/'\"`]{3,200})@(?P<host>[\w.\[-]+)")
_HARMLESS_HOST = re.compile(r"(?i)localhost|127\.|0\.0\.0\.0|example|\.(test|invalid|local)$")
_HEADER = re.compile(r"\b(?:Bearer|Basic) (?P<value>(?=[\w.~+/=-]{0,200}[\d=])[\w.~+/=-]{16,})")

_VAGUE = ("toke", "cred")
_NAME_MARKS = ("passw", "passp", "pwd", "_pass", "secret", "token", "key", "credential")
_NAME = (
    r"passw(?:or)?d|passphrase|pwd|_pass(?![a-z])|secret|token|credentials?"
    r"|(?:api|access|private|secret|signing|encryption|auth|account|master|license)[_-]?key"
)
_ENDS_IN_NAME = re.compile(rf"(?i)(?:{_NAME})$")
_ASSIGNMENT = re.compile(
    rf"(?i)(?P<name>(?:{_NAME})[\w-]{{0,30}})[\"'\]]{{0,2}}"
    # An optional type, as in `key: &str =` and `var key string =`.
    r"(?: {0,3}: {0,3}[\w&'\[\]. |]{1,30}?(?= ?= )| string(?= =))?"
    r"(?P<operator>[ \t]{0,40}(?::=|=>|[=!]==?|[=:]|(?<=[\"']),|\(|>)[ \t]{0,40})"
    r"(?:\(?\s{0,40}[bru]?(?P<quote>\"\"\"|[\"'`])"
    r"(?P<quoted>(?:\\.|(?!(?P=quote))[^\\\n]){1,4000})(?P=quote)"
    r"|(?:[|>]-?\n {1,40})?(?P<bare>[^\s\"'`<;,(){}\[\]]{4,4000})(?![^\s\"'`<;,]))"
)
_PLACEHOLDER = re.compile(
    r"(?i)example|sample|dummy|fake|placeholder|change.?(me|this|it)|your|redacted|masked"
    r"|x{4}|\*{3}|\.\.\.|0{8}|_test_|^test|^my|^(pass|secret|token)\w{0,4}$"
)
_REFERENCE = re.compile(r"^[$%<]|\$\{|\{\{|^\{.*\}$|%[sd(]|^\[MASKED\]|^(?i:true|false|null|none)$")
_SECRET_FILE = re.compile(
    r"(?i)(^|/)(\.env(\.(?!example$|sample$|template$|dist$)[^/]+)?|\.envrc|\.(npmrc|pypirc|netrc)"
    r"|\.(pgpass|htpasswd|git-credentials|dockercfg)|id_(rsa|dsa|ecdsa|ed25519)(?![^/]*\.pub)[^/.]*"
    r"|\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|txt|properties|xml))?|kubeconfig"
    r"|service[-_]?account[^/]*\.json|\.docker/config\.json|\.kube/config"
    r"|[^/]+\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|tfvars|tfstate|kdbx))$"
)


def is_secret_file(path: str) -> bool:
    """Whether a file exists to hold credentials, so that no part of it may be shown or sent."""
    return _SECRET_FILE.search(path) is not None


def find_secrets(text: str, *, code: bool, nameless: bool = False) -> list[Secret]:
    """Candidates in order, none overlapping. In `code`, an unquoted value is an expression.

    `nameless` adds long random strings that nothing marks as secret, which are never `likely`.
    """
    found = [*_private_keys(text), *_tokens(text), *_addresses(text), *_assignments(text, code)]
    for match in _LONG_STRING.finditer(text) if nameless else ():
        if re.match(r"(?=.*[a-z])(?=.*[A-Z]).*\d", match[1]) and not _is_words(match[1]):
            found.append(Secret(*match.span(1), "credential", "Credential", False))
    kept: list[Secret] = []
    # The sort is stable, so at one place the more exact kind wins.
    for secret in sorted(found, key=lambda secret: secret.start):
        if not kept or secret.start >= kept[-1].end:
            kept.append(secret)
        else:
            first = secret if secret.likely and not kept[-1].likely else kept[-1]
            kept[-1] = first._replace(start=kept[-1].start, end=max(kept[-1].end, secret.end))
    return kept


def _private_keys(text: str) -> Iterator[Secret]:
    if "PRIVATE KEY" in text:
        for header in _KEY_HEADER.finditer(text):
            if body := _KEY_BODY.match(text, header.end()):
                likely = _BASE64_RUN.search(body[0]) is not None
                # Code that builds a key from its header and footer has no key in between.
                if likely or not re.search(r"[(){};]", body[0]):
                    yield Secret(*body.span(), "private-key", "Private key", likely)


def _tokens(text: str) -> Iterator[Secret]:
    # Every token holds a long unbroken run, and few lines do. Searching just those for each
    # issuer's mark is quicker than searching the whole text twenty times.
    shape = text.encode("ascii", "replace").translate(_SHAPES).decode()
    candidates = "".join(text[start:end] for start, end in _lines_with(["a" * 17], shape))
    for rule, label, marks, pattern in _TOKENS:
        if not any(mark in candidates for mark in marks):
            continue
        for match in _matches(pattern, text, _lines_with(marks, text)):
            likely = _entropy(match[0]) > 3 and not _PLACEHOLDER.search(match[0])
            yield Secret(*match.span(), rule, label, likely and not _is_words(match[0][3:]))


def _addresses(text: str) -> Iterator[Secret]:
    for match in _matches(_URL, text, _lines_with(["://"], text)):
        if not _REFERENCE.search(match["value"]):
            likely = _looks_random(match["value"]) and not _HARMLESS_HOST.search(match["host"])
            yield Secret(*match.span("value"), "url-password", "Password in a URL", likely)
    for match in _matches(_HEADER, text, _lines_with(["Bearer ", "Basic "], text)):
        likely = len(match["value"]) >= 32 and _looks_random(match["value"])
        yield Secret(*match.span("value"), "credential", "Credential", likely)


def _assignments(text: str, code: bool) -> Iterator[Secret]:
    # Lower-casing some letters changes their length, which would shift every offset.
    lower = text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()
    lines = _lines_with(_NAME_MARKS, lower)
    # The value may have been wrapped onto the next line.
    spans = [(a, _line_end(text, b + 1) if text[b - 1] in "(=:|>-" else b) for a, b in lines]
    for match in _matches(_ASSIGNMENT, text, spans):
        group = "quoted" if match["quoted"] else "bare"
        name, operator, value = match["name"], match["operator"], match[group]
        if _REFERENCE.search(value) or (group == "bare" and not _is_literal(match, code)):
            continue
        ending = _ENDS_IN_NAME.search(name)
        word = ending[0].lower() if ending else ""
        assigned = bool(word) and operator.strip() in ("=", ":", ":=", "=>", ">")
        password = "pass" in word or word == "pwd"
        # Parsers have tokens too, and much that is merely named after a secret is not one.
        certain = (password and operator.strip() != ",") or (assigned and word[:4] not in _VAGUE)
        opaque = " " not in value and len(value) >= 8 and not _is_words(value)
        if (
            (certain and len(value) >= 4)
            or opaque
            or (assigned and re.fullmatch(r"\S{16,}", value))
        ):
            likely = assigned and len(value) >= (8 if password else 12) and _looks_random(value)
            yield Secret(*match.span(group), "credential", "Credential", likely)


def _is_literal(match: re.Match[str], code: bool) -> bool:
    """Whether an unquoted value is data. In code, only a shell's NAME=value is."""
    if not code:
        return match["operator"].strip() in ("=", ":", ":=", ">")
    shell = match["operator"] == "=" and (match["name"].isupper() or not _is_words(match["bare"]))
    return shell and any(char.isdigit() for char in match["bare"])


def _line_end(text: str, position: int) -> int:
    return end if (end := text.find("\n", position)) >= 0 else len(text)


def _lines_with(marks: Iterable[str], text: str) -> list[tuple[int, int]]:
    spans = set()
    for mark in marks:
        end = 0
        while (at := text.find(mark, end)) >= 0:
            end = _line_end(text, at)
            spans.add((text.rfind("\n", 0, at) + 1, end))
    return sorted(spans)


def _matches(
    pattern: re.Pattern[str], text: str, spans: Iterable[tuple[int, int]]
) -> Iterator[re.Match[str]]:
    for start, end in spans:
        yield from pattern.finditer(text, start, end)


def _looks_random(value: str) -> bool:
    return (
        len(value) >= 8
        and re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[^\s\\()\[\]{}<>|]+", value) is not None
        and not re.search("://|%20", value)
        and _entropy(value) >= 2.8
        and not _PLACEHOLDER.search(value)
        and not _is_words(value)
    )


def _is_words(value: str) -> bool:
    """Whether this reads as a name or a path, such as `oauth2_token` or `X-Auth-Token`."""
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\w./:@#-]", value)
    odd = sum(len(part) < 3 or (part.isdigit() and len(part) > 3) for part in parts)
    words = sum(len(part) for part in parts if len(part) >= 3 and re.search("(?i)[aeiouy]", part))
    return odd <= 1 + len(parts) // 4 and words >= 0.7 * sum(map(len, parts))


def _entropy(value: str) -> float:
    shares = [count / len(value) for count in Counter(value).values()]
    return -sum(share * math.log2(share) for share in shares)
