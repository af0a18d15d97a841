"""A rule as the public may read it. Host files are committed, so they reveal no open hole."""

from typing import NamedTuple

from muscle_daemon.domain.memory import Rule
from muscle_daemon.publishing import inert


class Statement(NamedTuple):
    rule: Rule
    text: str
    advice: str | None
    scope: str | None

    @property
    def line(self) -> str:
        where = f" ({inert.code(self.scope, 80)})" if self.scope else ""
        advice = f" {self.advice}" if self.advice else ""
        if self.rule.origin == "user":
            return f"{self.text}{where}"
        opening = "Imported rule" if self.rule.origin == "imported" else "Past mistake"
        return f'{opening}: "{self.text}"{where}.{advice}'


def hides_places(rule: Rule) -> bool:
    return rule.category == "security" and (rule.evidence.open > 0 or rule.origin == "imported")


def state(rule: Rule, anonymous_text: str) -> Statement | None:
    """`anonymous_text` is the rule's text with no name from the code. None if it is unfit."""
    hidden, own = hides_places(rule), rule.origin == "user"
    if not own and inert.is_hostile(rule.text):
        return None
    text = inert.line(
        anonymous_text if hidden and not own and not rule.kind else rule.text, 300 if own else 160
    )
    # An analyzer's advice is our own writing. A model's is not, and may describe the place.
    advice = rule.advice if rule.kind else None
    scope = None if (hidden and not own) or rule.scope == "**" else rule.scope
    if scope and not own and inert.is_hostile(scope):
        scope = None
    return (
        Statement(rule, text if own else text.replace('"', "'").rstrip("."), advice, scope)
        if text
        else None
    )
