"""Remove the details that would tell another project, or the public, where a lesson came from."""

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
    # A reference is a commit's hash or a ticket's number, but not a public standard's number.
    "reference": r"\b(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,40}\b|(?<![\w&])#\d+\b"
    r"|(?i:\b(?:ticket|issue|bug|incident|pr|pull request) +\d{2,}\b)"
    r"|\b(?!(?:CVE|CWE|UTF|SHA|ISO|RFC|PEP|AES|RSA|TLS|HTTP|IEEE|CRC|ECMA)-)[A-Z]{2,10}-\d+\b",
}
_SECRET_IN_PROSE = re.compile(
    r"(?i)(\b(?:pass(?:word|phrase)|secret|token|key|pin) +(?:is|was) +)(?=\S*\d)[^\s,;]{4,}"
)
_DISTINCTIVE_LENGTH = 6
_PLACEHOLDER = rf"(?<=\[)(?:{'|'.join(_KINDS)}|name|MASKED)\]"
_WORD_START = r"(?:(?<![^\W_])|(?<=[a-z\d])(?=[A-Z]))"
_WORD_END = r"(?:(?![^\W\d_])|(?<=[a-z])(?=[A-Z])|(?=[A-Z][a-z]))"


class Scrubbed(NamedTuple):
    text: str
    removed: list[str]
    """This lists the kinds of detail that were removed, such as `secret` or `path`."""


def scrub(text: str, names: Collection[str], secrets: Collection[str] = ()) -> Scrubbed:
    """Replace secrets, addresses, paths, references and `names` in a text with placeholders.

    `names` are the project's name, its people's names, and the names that its code defines.
    """
    clean = _SECRET_IN_PROSE.sub(rf"\1{MASK}", mask(text, secrets))
    removed = ["secret"] if clean != text else []
    private = "|".join(map(_spellings, sorted(filter(str.strip, names), key=len, reverse=True)))
    forms = {kind: _KINDS[kind] for kind in ("email", "address", "path", "reference")}
    if private:  # A name also matches inside a longer one, as in `acme_client` and `newAcmeClient`.
        forms["name"] = rf"(?!{_PLACEHOLDER}){_WORD_START}(?i:{private}){_WORD_END}"
    for kind, pattern in forms.items():
        clean, count = re.subn(pattern, f"[{kind}]", clean)
        if count:
            removed.append(kind)
    return Scrubbed(clean, removed)


def _spellings(name: str) -> str:
    """Build a regex for a name's spellings: `acme-pay`, `acme_pay`, `Acme Pay` and `AcmePay`."""
    if name.isalnum() and len(name) >= _DISTINCTIVE_LENGTH:
        return "[_-]?".join(name)
    parts = re.split(r"(?<=[^\W_])[\s_.-]+(?=[^\W_])", name.strip())
    return r"[\s_.-]*".join(map(re.escape, parts))
