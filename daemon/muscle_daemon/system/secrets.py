"""Recognise credentials in text.

Masking hides every candidate, since hiding too much costs little, but only `likely` ones are
reported as findings. Substring searches pick the few lines that the regexes then run on. This
module needs only the standard library, so that the scanning subprocess starts quickly.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from string import ascii_letters, digits
from typing import NamedTuple

from muscle_daemon.system.secret_values import (
    ANY_NAME,
    NAME,
    PLACEHOLDER,
    REFERENCE,
    could_be_password,
    entropy,
    is_likely,
    is_opaque,
    is_words,
    looks_random,
)


class Secret(NamedTuple):
    start: int
    end: int
    rule: str
    label: str
    likely: bool


# No letter or digit may precede a token, unless it ends `\n` or a colour code in a pasted log.
_BEFORE_A_TOKEN = r"(?:(?<![A-Za-z0-9])|(?<=\\n)|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=;\d{3}m))"
_TOKENS = [
    (rule, label, marks.split(), re.compile(rf"{_BEFORE_A_TOKEN}(?:{pattern})"))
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
RULES = (*(row[0] for row in _TOKENS), "private-key", "url-password", "credential")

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

_AMBIGUOUS_NAMES = ("toke", "cred")
_NAME_MARKS = "passw passp pwd _pass secret token key credential auth identified".split()  # noqa: SIM905
_ENDS_IN_NAME = re.compile(rf"(?i)(?:{NAME})$")
_ASSIGNMENT = re.compile(
    rf"(?i)(?P<name>(?:{NAME})[\w-]{{0,30}})[\"'\]]{{0,2}}"
    # An optional type, as in `key: &str =` and `var key string =`.
    r"(?: {0,3}: {0,3}[\w&'\[\]. |]{1,30}?(?= ?= )| string(?= =))?"
    r"(?P<operator>[ \t]{0,40}(?::=|=>|[=!]==?|[=:]|(?<=[\"']),|\(|>)[ \t]{0,40})"
    r"(?:\(?\s{0,40}[bru]?(?P<quote>\"\"\"|[\"'`])"
    r"(?P<quoted>(?:\\.|(?!(?P=quote))[^\\\n]){1,4000})(?P=quote)"
    r"|(?:[|>]-?\n {1,40})?(?P<bare>[^\s\"'`<;,(){}\[\]]{4,4000})(?![^\s\"'`<;,]))"
)
# In `"password='" + value + "'"`, what lies between the quotes is code.
_BETWEEN_STRINGS = re.compile(
    r"[\"'`]?(\s*[+.,%)]\s|\s*([+,])\s*[\w.()\[\]]+\s*\2\s*[\"'`]?$|\s*$)"
)
_IN_TEXT = re.compile(r"(^|\s)(#|//|--)|^[^\"']*([\"'])[^\"']*$")
_LITERAL = re.compile(r"([\"'`])(?P<value>(?:\\.|(?!\1)[^\\\n]){0,4000})\1")
_PASSWORD = re.compile(r"(?i)passw|passphrase|pwd|_pass\b|basic_?auth|identified by")
_FALLBACK = re.compile(rf"(?i)(?:{NAME})[\"']?\s*(?:,|\|\||\?\?|\)\s*or)\s*$")
_FALLBACK_MARK = re.compile(r"(?:,|\|\||\?\?| or) *[\"'][^\s\"']{8}")
# These patterns find passwords that are unquoted and not simply assigned.
_UNQUOTED_FORMS = [
    (
        marks.split(),
        re.compile(pattern.replace("VALUE", r"(?P<value>[^\s\"'`$<{-][^\s\"'`}]{3,200})")),
    )
    for marks, pattern in [
        ("--p --t --s --api", rf"(?i)--(?:{NAME}) +(?=\S*\d)VALUE"),
        ("sshpass", r"\bsshpass +-p *[\"']?VALUE"),
        ("mysql", r"\bmysql\w* .{0,200}? -pVALUE"),
        ("curl", r"\bcurl .{0,200}?(?:-u|--user) +[\w.@-]+:VALUE"),
        ("@tcp(", r"\w:(?P<value>[^\s\"'`:]{3,200})@tcp\("),
        (":-", rf"(?i)\$\{{\w{{0,40}}(?:{NAME}):-VALUE\}}"),
        ("env", rf"(?im)^ENV +\w{{0,40}}(?:{NAME}) +VALUE"),
        ("name:", rf"(?i)name: *[\"']?\w{{0,40}}(?:{NAME})[\"']?\n *value: *[\"']?VALUE"),
    ]
]
_SECRET_FILE = re.compile(
    r"(?i)(^|/)(\.env(\.(?!example$|sample$|template$|dist$)[^/]+)?|\.envrc|\.(npmrc|pypirc|netrc)"
    r"|\.(pgpass|htpasswd|git-credentials|dockercfg)|id_(rsa|dsa|ecdsa|ed25519)(?![^/]*\.pub)[^/.]*"
    r"|\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|txt|properties|xml))?|kubeconfig"
    r"|service[-_]?account[^/]*\.json|\.docker/config\.json|\.kube/config"
    r"|[^/]+\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|tfvars|tfstate|kdbx))$"
)


@functools.lru_cache(maxsize=16384)
def is_secret_file(path: str) -> bool:
    """Say whether a file's purpose is to hold credentials, so that none of it may be shown."""
    return _SECRET_FILE.search(path) is not None


def find_secrets(text: str, *, code: bool, thorough: bool = False) -> list[Secret]:
    """Return a text's possible secrets, in order and without overlaps.

    With `code`, an unquoted value is taken for an expression. `thorough` adds the candidates that
    are never `likely`, and so matter only for masking.
    """
    found = [*_private_keys(text), *_tokens(text), *_addresses(text), *_named(text, code, thorough)]
    if thorough:
        for match in _LONG_STRING.finditer(text):
            if re.match(r"(?=.*[a-z])(?=.*[A-Z]).*\d", match[1]) and not is_words(match[1]):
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
            likely = entropy(match[0]) > 3 and not PLACEHOLDER.search(match[0])
            yield Secret(*match.span(), rule, label, likely and not is_words(match[0][3:]))


def _addresses(text: str) -> Iterator[Secret]:
    for match in _matches(_URL, text, _lines_with(["://"], text)):
        value, host = match["value"], match["host"]
        if not REFERENCE.search(value):
            harmless = "%20" in value or _HARMLESS_HOST.search(host)
            likely = is_likely(value, True) and not harmless
            yield Secret(*match.span("value"), "url-password", "Password in a URL", likely)
    for match in _matches(_HEADER, text, _lines_with(["Bearer ", "Basic "], text)):
        likely = len(match["value"]) >= 32 and looks_random(match["value"])
        yield Secret(*match.span("value"), "credential", "Credential", likely)


def _named(text: str, code: bool, thorough: bool) -> Iterator[Secret]:
    """Find the values that look secret only because of the name next to them."""
    # Lower-casing some letters changes their length, which would shift every offset.
    lower = text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()
    lines = _lines_with(_NAME_MARKS, lower)
    # The value may have been wrapped onto the next line.
    spans = [(a, _line_end(text, b + 1) if text[b - 1] in "(=:|>-" else b) for a, b in lines]
    for match in _matches(_ASSIGNMENT, text, spans):
        yield from _assigned(match, code)
    for start, end in lines:
        # Here only a default value can be `likely`, and it follows one of a few operators.
        if thorough or _FALLBACK_MARK.search(text, start, end):
            yield from _strings_on_line(text, start, end)
    if not thorough:
        return
    for marks, pattern in _UNQUOTED_FORMS:
        spans = [(a, _line_end(text, b + 1)) for a, b in _lines_with(marks, lower)]
        for match in _matches(pattern, text, spans):
            yield Secret(*match.span("value"), "credential", "Credential", False)


def _assigned(match: re.Match[str], code: bool) -> Iterator[Secret]:
    group = "quoted" if match["quoted"] else "bare"
    operator, value = match["operator"].strip(), match[group]
    is_data = not _BETWEEN_STRINGS.match(value) if group == "quoted" else _is_data(match, code)
    if not is_data or REFERENCE.search(value):
        return
    ending = _ENDS_IN_NAME.search(match["name"])
    word = ending[0].lower() if ending else ""
    assigned = bool(word) and operator in ("=", ":", ":=", "=>", ">")
    password = "pass" in word or word == "pwd"
    # Parsers have tokens too, and much that is merely named after a secret is not one.
    certain = (password and operator != ",") or (assigned and word[:4] not in _AMBIGUOUS_NAMES)
    unbroken = assigned and (re.fullmatch(r"\S{16,}", value) or could_be_password(value))
    # A shell exports a variable as in `API_TOKEN=value command`.
    exported = match["operator"] == "=" and match["name"].isupper() and group == "bare"
    if assigned and exported and re.fullmatch(r"(?=.*\d)\S{8,}", value):
        certain = True
    if (certain and len(value) >= 4) or unbroken or is_opaque(value):
        likely = assigned and is_likely(value, password)
        yield Secret(*match.span(group), "credential", "Credential", likely)


def _strings_on_line(text: str, start: int, end: int) -> Iterator[Secret]:
    """Find secrets among the strings on a line that mentions one, such as a variable's default."""
    password = _PASSWORD.search(text, start, end) is not None
    about_secrets = password or ANY_NAME.search(text, start, end)
    for match in _LITERAL.finditer(text, start, end):
        value = match["value"]
        plausible = could_be_password(value) if about_secrets else looks_random(value)
        if plausible and (about_secrets or len(value) >= 16) and not REFERENCE.search(value):
            fallback = _FALLBACK.search(text, max(start, match.start() - 60), match.start())
            likely = fallback is not None and is_likely(value, password)
            yield Secret(*match.span("value"), "credential", "Credential", likely)


def _is_data(match: re.Match[str], code: bool) -> bool:
    """Say whether an unquoted value is literal: in code, only in a comment, string or script."""
    operator, name, value = match["operator"], match["name"], match["bare"]
    if operator.strip() not in ("=", ":", ":=", ">"):
        return False
    if not code:
        return True
    before = match.string[match.string.rfind("\n", 0, match.start()) + 1 : match.start()][-300:]
    if operator.strip() == ":" and _PASSWORD.search(name) and looks_random(value):
        return True
    shell = operator == "=" and (name.isupper() or not is_words(value))
    # Scripts and prose write `password=value`. In a call, a comma or a bracket would follow.
    shell |= bool(
        operator == "="
        and _PASSWORD.search(name)
        and value.isalnum()
        and not ANY_NAME.search(value)
        and not match.string.startswith(",", match.end())
    )
    return bool(shell or _IN_TEXT.search(before)) and any(map(str.isdigit, value))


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
