"""Word a rule for publication. Host files are committed, so must reveal no open vulnerability."""

import re
from typing import NamedTuple

from muscle_daemon.domain.memory import Rule
from muscle_daemon.publishing import escaping

_OPENINGS = {"imported": "Imported rule", "team": "Team rule"}
_CLASSES = {
    "SQL injection": r"\bsql",
    "Command injection": r"\b(shell|command)\b",
    "Code injection": r"\b(eval|exec|code injection|template injection)\b",
    "Cross-site scripting": r"\bxss\b|cross.site script|unescaped",
    "Cross-site request forgery": r"\bcsrf\b|cross.site request",
    "Server-side request forgery": r"\bssrf\b|server.side request",
    "Path traversal": r"traversal",
    "Unsafe deserialization": r"deserial|pickle",
    "Open redirect": r"redirect",
    "Missing or faulty access check": r"\b(un)?auth|permission|access control|\bidor\b",
    "Exposed secret": r"secret|password|credential|api key|token",
    "Weak cryptography": r"crypt|\bmd5\b|\bsha1\b|random|certificate|\btls\b",
    "Untrusted input used unchecked": r"inject|untrusted|unsanit|unvalidated|user input",
}


class Statement(NamedTuple):
    rule: Rule
    text: str
    advice: str | None
    scope: str | None

    @property
    def line(self) -> str:
        where = f" ({escaping.code(self.scope, 80)})" if self.scope else ""
        advice = f" {self.advice}" if self.advice else ""
        if self.rule.origin == "user":
            return f"{self.text}{where}"
        opening = _OPENINGS.get(self.rule.origin, "Past mistake")
        if self.rule.origin == "team" and not self.rule.confirmed:
            opening = "Past mistake"
        return f'{opening}: "{self.text}"{where}.{advice}'


def hides_places(rule: Rule) -> bool:
    return rule.category == "security" and (rule.evidence.open > 0 or rule.origin == "imported")


def state(rule: Rule) -> Statement | None:
    """Return a rule as it may be published, or None if it is unfit to publish."""
    if rule.origin == "user":
        scope = None if rule.scope == "**" else rule.scope
        return Statement(rule, escaping.own_line(rule.text), None, scope)
    hidden, text = hides_places(rule), rule.text
    if hidden and (rule.kind is None or rule.check):
        # Free text can name the place in any number of ways, so only the general class is given.
        text = next((name for name, words in _CLASSES.items() if re.search(words, text, re.I)), "")
    if not text or escaping.is_hostile(text):
        return None
    shown = not hidden and rule.scope != "**" and not escaping.is_hostile(rule.scope)
    # An analyzer's advice ships with muscle, whereas a model's may describe the vulnerable place.
    advice = rule.advice if rule.kind and rule.origin not in ("learned", "team") else None
    text = escaping.line(text).replace('"', "'").rstrip(".")
    return Statement(rule, text, advice, rule.scope if shown else None) if text else None
