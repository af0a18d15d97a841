"""Hide secrets before text reaches a model, the database or a log. Line numbers never change."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from muscle_daemon.system.secrets import find_secrets

MASK = "[MASKED]"

_SECRET_VARIABLE = re.compile(r"(?i)(key|token|secret|password|passwd)$")
_SHORTEST_REPEAT = 8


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
    text = "".join(parts) + text[position:]
    for value in sorted(values, key=len, reverse=True):
        text = text.replace(value, MASK)
    return Masked(text, frozenset(values))


def mask(text: str, known: Iterable[str] = ()) -> str:
    return mask_source(text, known).text


def credentials_in(env: Mapping[str, str]) -> frozenset[str]:
    """Return the keys and passwords in an environment, which are secret whatever they look like."""
    return frozenset(
        value.strip()
        for name, value in env.items()
        if _SECRET_VARIABLE.search(name) and len(value.strip()) >= 12 and "\n" not in value.strip()
    )
