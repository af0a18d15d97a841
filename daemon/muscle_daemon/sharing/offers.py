"""Turn a project's rules into offers, the parts of them that another project may see."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from muscle_daemon.analyzers import running
from muscle_daemon.domain import wording
from muscle_daemon.domain.borrowing import Offer
from muscle_daemon.domain.finding import CATEGORIES, Origin
from muscle_daemon.domain.memory import OPENED, UNINSTRUCTIVE, Rule, Trigger
from muscle_daemon.domain.text import one_line, squeeze
from muscle_daemon.languages import language_of
from muscle_daemon.sharing.privacy import Privacy

_PLACEHOLDER = r"\[(?:name|code|path|address|email|reference|MASKED)\]"
_WORD = re.compile(r"(?<![\w$])[A-Za-z_]\w+")


@dataclass
class Offers:
    by_rule: dict[str, Offer] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    scrubbed: Counter[str] = field(default_factory=Counter)
    """The number of rules from which each kind of private detail was removed."""


def of(rules: Sequence[Rule], privacy: Privacy, is_hostile: Callable[[str], bool]) -> Offers:
    offers, bundled = Offers(), running.rule_names()
    for rule in rules:
        removed: list[str] = []
        if not rule.is_own:
            made: Offer | str = "borrowed"
        elif rule.check:
            made = _trigger_offer(rule, privacy, removed)
        elif rule.kind and (rule.kind not in bundled or rule.kind in UNINSTRUCTIVE):
            made = "project_specific"
        else:
            made = _text_offer(rule, privacy, removed)
        if isinstance(made, Offer) and is_hostile(f"{made.text} {made.advice or ''}"):
            made = "unsafe"
        if isinstance(made, str):
            offers.left_out[made] += 1
        else:
            offers.by_rule[rule.id] = made
            offers.scrubbed.update(set(removed))
    return offers


def texts_of(rules: Sequence[Rule]) -> Iterator[str]:
    """Yield every text in these rules that could be passed to another project."""
    for rule in rules:
        if trigger := rule.check:
            yield from (trigger.pattern, trigger.fix or "", *trigger.needs, *_code_in(trigger.rule))
        else:
            yield from (rule.text, rule.advice or "")


def _text_offer(rule: Rule, privacy: Privacy, removed: list[str]) -> Offer | str:
    # muscle has its own wording for most of what the bundled analyzers find.
    if rule.kind and (mistake := running.mistake_of(rule.kind, "")[1]):
        return _offer(rule, mistake, None)
    text, lost = privacy.prose(one_line(rule.text, 500))
    text = re.sub(rf"{_PLACEHOLDER}(?:[\s.,_/-]*{_PLACEHOLDER})+", "[name]", text)
    text = re.sub(rf"\s+(?:in|at|inside|within|under)\s+{_PLACEHOLDER}(?=[.,;:]|$)", "", text)
    if len(wording.terms(re.sub(_PLACEHOLDER, " ", text))) < (2 if lost else 1):
        return "project_specific"
    # Advice that names things describes the place, and little of it would be left.
    advice, advice_lost = privacy.prose(one_line(rule.advice or "", 300))
    removed += lost + advice_lost
    return _offer(rule, squeeze(text), None if advice_lost else advice or None)


def _trigger_offer(rule: Rule, privacy: Privacy, removed: list[str]) -> Offer | str:
    """Offer a rule's trigger without its original fix, or return the reason why not.

    The pattern is offered unchanged or not at all.
    """
    trigger = rule.check
    assert trigger
    is_learned = re.fullmatch(r"check-[0-9a-f]+", rule.kind or "")
    if trigger.local or trigger.is_written or not trigger.origins or not is_learned:
        return "project_specific"
    shown = trigger.pattern.removeprefix("the result of ").replace("for (name ...)", "for")
    parts = [*_code_in(trigger.rule), *trigger.needs]
    # A pattern that names a variable but has no metavariable is simply a quote.
    if not privacy.is_generic(shown, most="$" in shown) or not all(map(privacy.is_clean, parts)):
        return "private_code"
    fix = trigger.fix if trigger.fix and privacy.is_generic(trigger.fix) else None
    pattern = one_line(trigger.pattern, 120)
    if fix and OPENED not in fix:
        after, text = fix, f"`{pattern}` became `{one_line(fix, 120)}`"
    elif added := one_line(fix.removeprefix(OPENED)[:-1], 80) if fix else _added(trigger, parts):
        after, text = f"{pattern} with {added}", f"`{pattern}` lacked `{added}`"
    else:
        after, text = f"{pattern} with its {trigger.edit}", f"`{pattern}`"
    blank = Origin(
        commit=None, subject="", file="", line=0, before=pattern, after=after, neighbours=[]
    )
    changes = {"fix": fix, "origins": [blank], "conforming": 0, "violating": 0}
    removed += ["code", "path", "reference"]
    offer = _offer(rule, f"{trigger.edit.capitalize()} in another project: {text}", None)
    return offer.model_copy(update={"check": trigger.model_copy(update=changes)})


def _added(trigger: Trigger, parts: Sequence[str]) -> str:
    """Name what the fix added, using only words that the trigger itself already holds."""
    origin = trigger.origins[0]
    had = " ".join([origin.before, trigger.pattern, *_code_in(trigger.rule, negated=False)])
    named = set(_WORD.findall(" ".join(parts))) - set(_WORD.findall(had))
    words = [word for word in dict.fromkeys(_WORD.findall(origin.after)) if word in named]
    return "" if trigger.edit == "guard added" else ", ".join(words[:3])


def _code_in(node: Any, key: str = "", *, negated: bool = True) -> Iterator[str]:
    """Yield each text of an ast-grep rule that may be from the code; under `not` if `negated`."""
    if isinstance(node, dict):
        for name, value in node.items():
            if negated or name != "not":
                yield from _code_in(value, name, negated=negated)
    elif isinstance(node, list):
        for value in node:
            yield from _code_in(value, key, negated=negated)
    elif isinstance(node, str) and key == "regex":
        yield " ".join(_WORD.findall(re.sub(r"\[[^\]]*\]", " ", re.sub(r"\\.", " ", node))))
    elif isinstance(node, str) and key not in ("kind", "selector", "stopBy", "field"):
        yield node.removeprefix("func f() {")  # Go parses a pattern only inside a function.


def _offer(rule: Rule, text: str, advice: str | None) -> Offer:
    # The folder means nothing elsewhere, but the kind of file does.
    suffix = re.search(r"\.\w+$", rule.scope)
    typed = suffix and language_of(f"file{suffix[0]}").name != "other"
    return Offer(
        text=text,
        advice=advice,
        category=rule.category if rule.category in CATEGORIES else "correctness",
        severity=rule.severity,
        scope=f"**/*{suffix[0]}" if suffix and typed else "**",
        kind=rule.kind,
        check=None,
    )
