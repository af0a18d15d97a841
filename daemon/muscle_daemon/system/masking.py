"""Hide secrets before text reaches a model, the database or a log. Line numbers never change."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from muscle_daemon.system.secrets import find_secrets

MASK = "[MASKED]"

_SECRET_VARIABLE = re.compile(r"(?i)(key|token|secret|password|passwd)$")
_SHORTEST_REPEAT = 8
_SHORTENED = re.compile(r"(?<=['\"])([^\s'\"]{8,200})\.\.\.([^\s'\"]{8,200})(?=['\"])")
_TOLD = re.compile(
    r"(?i)(\b(?:pass(?:word|phrase|code)|pwd?|secret|token|key)\b(?: for \S{1,60})?"
    r"(?: (?:is|was|to)(?: now)?)?[ :=]{1,4}[\"'`]?)"
    r"(?=[^\s\"'`]{0,200}\d)(?=[^\s\"'`]{0,200}[a-z])(?![\w./-]{1,200}\.[a-z]{1,4}\b)"
    r"[^\s\"'`]{7,200}[^\s\"'`,.;)]"
)


class Masked(NamedTuple):
    text: str
    values: frozenset[str]
    """These secrets were hidden. They can be used to mask other text about the same file."""


def mask_source(text: str, known: Iterable[str] = (), *, code: bool = True) -> Masked:
    values, parts, position = set(known), [], 0
    for secret in find_secrets(text, code=code, thorough=True):
        value = text[secret.start : secret.end]
        lines = value.split("\n")
        parts += [text[position : secret.start], "\n".join(MASK if s.strip() else s for s in lines)]
        position = secret.end
        # A plain word such as "password" is hidden where it is assigned, not all over the file.
        values.update(
            line.strip()
            for line in lines
            if len(line.strip()) >= _SHORTEST_REPEAT and not re.fullmatch(r"[A-Za-z_]{,15}", line)
        )
    return Masked(_hide("".join(parts) + text[position:], values), frozenset(values))


def _hide(text: str, values: Collection[str]) -> str:
    """Mask known secrets, and the two ends of one that a test runner has shortened."""
    for value in sorted(values, key=len, reverse=True):
        text = text.replace(value, MASK)

    def ends(found: re.Match[str]) -> str:
        return MASK if any(found[1] in each or found[2] in each for each in values) else found[0]

    return _SHORTENED.sub(ends, text) if values and "..." in text else text


def mask(text: str, known: Iterable[str] = ()) -> str:
    return mask_source(text, known).text


def mask_told(text: str) -> str:
    """Mask a secret that someone gives in a sentence, as in "the password is s3same99"."""
    return _TOLD.sub(rf"\1{MASK}", text)


def mask_each(texts: Sequence[str], known: Collection[str] = ()) -> list[str]:
    """Mask many short texts, quickly if none of them holds a secret."""
    together = "\n".join(texts)
    return list(texts) if mask(together, known) == together else [mask(t, known) for t in texts]


def credentials_in(env: Mapping[str, str]) -> frozenset[str]:
    """Return the keys and passwords in an environment, which are secret whatever they look like."""
    return frozenset(
        value.strip()
        for name, value in env.items()
        if _SECRET_VARIABLE.search(name) and len(value.strip()) >= 12 and "\n" not in value.strip()
    )
