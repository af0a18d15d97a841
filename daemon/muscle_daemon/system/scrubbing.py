"""Take out of a lesson what would tell another project, or the public, where it came from."""

import re
from collections.abc import Collection
from typing import NamedTuple

from muscle_daemon.system.masking import MASK, mask

_SUFFIXES = (
    "py|pyi|[cm]?[jt]sx?|go|rs|java|kt|rb|php|c|h|cc|cpp|hpp|cs|swift|sh|sql|vue|md|ya?ml|toml|json"
    "|ini|cfg|env|txt|csv|html|css"
)
_KINDS = {
    "address": r"\b[a-z][a-z+]{1,20}://[^\s`'\")]+|\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?\b"
    r"|(?<![\w.@-])(?:[\w-]+\.)+(?:com|org|net|io|dev|internal|corp|lan|example)\b(?![.(]\w|\()"
    r"|\b[a-z]+(?:-[a-z]+)+-?\d+\b",  # A machine, as in `db-prod-2`.
    "email": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    # `and/or` is no path, so one without a root needs two slashes, a last one, or a suffix.
    "path": r"(?<![\w/.-])(?:(?:~|\.{1,2})?/[\w.@-]+(?:/[\w.@*-]*)*|[A-Za-z]:\\[\w.\\-]+"
    rf"|(?:[\w.@*-]+/)*[\w*-][\w.-]*\.(?:{_SUFFIXES})\b(?![(.]\w|\()|(?:[\w.@-]+/){{2,}}[\w.*-]*"
    r"|[\w.@-]+/(?![\w/]))",
    # A commit's hash or a ticket's number. Those of public standards stay.
    "reference": r"\b(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,40}\b|(?<![\w&])#\d+\b"
    r"|(?i:\b(?:ticket|issue|bug|incident|pr|pull request) +\d{2,}\b)"
    r"|\b(?!(?:CVE|CWE|UTF|SHA|ISO|RFC|PEP|AES|RSA|TLS|HTTP|IEEE|CRC|ECMA)-)[A-Z]{2,10}-\d+\b",
}
_TOLD = re.compile(
    r"(?i)(\b(?:pass(?:word|phrase)|secret|token|key|pin) +(?:is|was) +)(?=\S*\d)[^\s,;]{4,}"
)
_SURELY_A_NAME = 6
_PLACED = rf"(?<=\[)(?:{'|'.join(_KINDS)}|name|MASKED)\]"
_OPENS = r"(?:(?<![^\W_])|(?<=[a-z\d])(?=[A-Z]))"
_CLOSES = r"(?:(?![^\W\d_])|(?<=[a-z])(?=[A-Z])|(?=[A-Z][a-z]))"


class Scrubbed(NamedTuple):
    text: str
    removed: list[str]
    """The kinds of thing that were taken out."""


def scrub(text: str, names: Collection[str], secrets: Collection[str] = ()) -> Scrubbed:
    """`names` are the project's own: its name, its people's, and those that its code defines."""
    clean = _TOLD.sub(rf"\1{MASK}", mask(text, secrets))
    removed = ["secret"] * (clean != text)
    private = "|".join(map(_spellings, sorted(filter(str.strip, names), key=len, reverse=True)))
    forms = {kind: _KINDS[kind] for kind in ("email", "address", "path", "reference")}
    # Also as part of a longer name, as in `acme_client` and `newAcmeClient`.
    forms |= {"name": rf"(?!{_PLACED}){_OPENS}(?i:{private}){_CLOSES}"} if private else {}
    for kind, pattern in forms.items():
        clean, count = re.subn(pattern, f"[{kind}]", clean)
        removed += [kind] * bool(count)
    return Scrubbed(clean, removed)


def _spellings(name: str) -> str:
    """`acme-pay` is also written `acme_pay`, `Acme Pay` and `AcmePay`, and the other way round."""
    if name.isalnum() and len(name) >= _SURELY_A_NAME:
        return "[_-]?".join(name)
    parts = re.split(r"(?<=[^\W_])[\s_.-]+(?=[^\W_])", name.strip())
    return r"[\s_.-]*".join(map(re.escape, parts))
