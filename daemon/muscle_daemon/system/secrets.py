"""Recognise credentials in text.

Masking hides every candidate, since hiding too much costs little, but only `likely` ones are
reported as findings. Substring searches pick the few lines that the regexes then run on. This
module needs only the standard library, so that the scanning subprocess starts quickly.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from string import ascii_letters, digits
from typing import NamedTuple

from muscle_daemon.system.secret_formats import PASSWORDS, TOKENS
from muscle_daemon.system.secret_values import (
    ANY_NAME,
    NAME,
    PLACEHOLDER,
    REFERENCE,
    could_be_password,
    entropy,
    is_likely,
    is_opaque,
    is_password_name,
    is_words,
    looks_random,
)


class Secret(NamedTuple):
    start: int
    end: int
    rule: str
    label: str
    likely: bool


RULES = (*dict.fromkeys(each.rule for each in TOKENS), "private-key", "url-password", "credential")

TOKEN_RULES = frozenset(RULES) - {"credential", "jwt", "google-key"}
"""These need no context. A bundle is full of public web tokens and Google keys."""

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
_NAME_MARKS = "pass pwd _pw secret token key credential auth identified".split()  # noqa: SIM905
_NAMED_MARKS = {m for form in PASSWORDS for m in form.marks if any(n in m for n in _NAME_MARKS)}
"""These marks can only be on a line that has one of `_NAME_MARKS`."""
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
_BEFORE_A_NAME = re.compile(r"(?i)\b(?:key|name)[\"']? *[:=] *$")
_compiled: Callable[[str], re.Pattern[str]] = functools.cache(re.compile)
_FORM_REACH = 400
_SEALED_NAME = re.compile(
    r"(?i)(encrypted|cipher|hashed|sealed|public|publishable|page|next|csrf|xsrf)[\w.-]*\W*$"
)
_SEALED_BLOCK = re.compile(r"(?i)\W*(encrypted|sealed|ciphertext)\w*\W*$")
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


def find_tokens(text: str) -> list[Secret]:
    """Return only the secrets that their own form gives away, whatever text is around them."""
    found = (*_private_keys(text), *_tokens(text), *_addresses(text))
    return [secret for secret in found if secret.likely and secret.rule in TOKEN_RULES]


def _private_keys(text: str) -> Iterator[Secret]:
    if "PRIVATE KEY" in text:
        for header in _KEY_HEADER.finditer(text):
            if body := _KEY_BODY.match(text, header.end()):
                has_key = _BASE64_RUN.search(body[0]) is not None
                likely = has_key and "ENCRYPTED" not in header[0] + body[0][:40]
                # Code that builds a key from its header and footer has no key in between.
                if has_key or not re.search(r"[(){};]", body[0]):
                    yield Secret(*body.span(), "private-key", "Private key", likely)


def _tokens(text: str) -> Iterator[Secret]:
    # Every token holds a long unbroken run, and few lines do. Searching just those for each
    # issuer's mark is quicker than searching the whole text twenty times.
    shape = text.encode("ascii", "replace").translate(_SHAPES).decode()
    candidates = "".join(text[start:end] for start, end in _lines_with(["a" * 17], shape))
    for rule, label, marks, pattern, _ in TOKENS:
        if not any(mark in candidates for mark in marks):
            continue
        for match in _matches(_compiled(pattern), text, _lines_with(marks, text)):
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
        value = match["value"]
        likely = len(value) >= (24 if "Basic" in match[0] else 32) and looks_random(value)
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
    yield from _in_known_forms(text, lower, lines)


def _in_known_forms(text: str, lower: str, named: list[tuple[int, int]]) -> Iterator[Secret]:
    lines_with = functools.cache(lambda mark: _lines_with([mark], lower))
    about_secrets = "".join(lower[start:end] for start, end in named)
    for form in PASSWORDS:
        marks = (m for m in form.marks if m in about_secrets or m not in _NAMED_MARKS)
        for start, end in sorted({span for mark in marks for span in lines_with(mark)}):
            reach = _line_end(text, end + _FORM_REACH)
            if lower.find(form.needs, start, reach) < 0:
                continue
            for match in _compiled(form.pattern).finditer(text, start, reach):
                if match.start() > end:
                    break
                if not REFERENCE.search(value := match["value"]):
                    name = match.groupdict().get("name") or "password"
                    likely = is_likely(value, is_password_name(name))
                    likely = likely and not _is_ciphertext(text, match.start("value"))
                    yield Secret(*match.span("value"), "credential", "Credential", likely)


def _is_ciphertext(text: str, position: int) -> bool:
    """Tell whether a value's own name, or the YAML block that it is in, says it is encrypted."""
    *above, line = text[max(0, position - 20_000) : position].split("\n")
    depth = len(line) - len(line.lstrip())
    parent = next((row for row in above[::-1] if row.strip() and row[:depth].strip()), "")
    return bool(_SEALED_NAME.search(line[-80:]) or _SEALED_BLOCK.match(parent))


def _assigned(match: re.Match[str], code: bool) -> Iterator[Secret]:
    group = "quoted" if match["quoted"] else "bare"
    operator, value = match["operator"].strip(), match[group]
    is_data = not _BETWEEN_STRINGS.match(value) if group == "quoted" else _is_data(match, code)
    if not is_data or REFERENCE.search(value):
        return
    ending = _ENDS_IN_NAME.search(match["name"])
    word = ending[0].lower() if ending else ""
    assigned = bool(word) and operator in ("=", ":", ":=", "=>", ">")
    password = is_password_name(word)
    # Parsers have tokens too, and much that is merely named after a secret is not one.
    certain = (password and operator != ",") or (assigned and word[:4] not in _AMBIGUOUS_NAMES)
    unbroken = assigned and (re.fullmatch(r"\S{16,}", value) or could_be_password(value))
    # A shell exports a variable as in `API_TOKEN=value command`.
    exported = match["operator"] == "=" and match["name"].isupper() and group == "bare"
    if assigned and exported and re.fullmatch(r"(?=.*\d)\S{8,}", value):
        certain = True
    if (certain and len(value) >= 4) or unbroken or is_opaque(value):
        likely = assigned and is_likely(value, password)
        likely = likely and not _is_ciphertext(match.string, match.start(group))
        yield Secret(*match.span(group), "credential", "Credential", likely)


def _strings_on_line(text: str, start: int, end: int) -> Iterator[Secret]:
    """Find secrets among the strings on a line that mentions one, such as a variable's default."""
    password = _PASSWORD.search(text, start, end) is not None
    about_secrets = password or ANY_NAME.search(text, start, end)
    for match in _LITERAL.finditer(text, start, end):
        value = match["value"]
        if _names_a_setting(match, start, end):
            continue
        plausible = could_be_password(value) if about_secrets else looks_random(value)
        if plausible and (about_secrets or len(value) >= 16) and not REFERENCE.search(value):
            fallback = _FALLBACK.search(text, max(start, match.start() - 60), match.start())
            likely = fallback is not None and is_likely(value, password)
            yield Secret(*match.span("value"), "credential", "Credential", likely)


def _names_a_setting(literal: re.Match[str], start: int, end: int) -> bool:
    """Say whether a string on a line is a setting's name, as in `key="Db2Password" value=...`."""
    text, name = literal.string, literal["value"]
    if not re.fullmatch(r"[A-Za-z][\w.:-]{0,80}", name) or not ANY_NAME.search(name):
        return False
    before = text[max(start, literal.start() - 200) : literal.start()]
    after = text[literal.end() : min(end, literal.end() + 200)]
    has_a_value = _BEFORE_A_NAME.search(before) and "value" in (before + after).lower()
    return bool(has_a_value) or after.startswith((": ", ':"', " =>", "=>"))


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
