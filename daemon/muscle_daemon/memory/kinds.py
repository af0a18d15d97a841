"""Assign each finding to the rule for its kind of mistake. Near-duplicates share one rule."""

from collections import defaultdict

from sqlalchemy import Connection

from muscle_daemon.analyzers import running
from muscle_daemon.domain import globs, wording
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.text import now, one_line
from muscle_daemon.memory import loans, rules


class Kinds:
    def __init__(self, connection: Connection) -> None:
        self.created: dict[str, Rule] = {}
        """These are the candidate rules made for new kinds of finding. They are not yet stored."""
        self._borrowed = {loan.kind: loan.id for loan in loans.running(connection)}
        self._by_analyzer: dict[str, str] = {}
        self._by_term: defaultdict[str, list[tuple[frozenset[str], bool, str]]] = defaultdict(list)
        for heading in rules.headings(connection):
            self._index(*heading)

    def of(self, finding: Finding) -> str:
        """Return the id of a finding's rule, creating a candidate rule if its kind is new."""
        kind, text = None, wording.without_place(finding.title)
        if finding.rule:
            kind, text = running.mistake_of(finding.rule, finding.title)
        if found := self._by_analyzer.get(kind) if kind else self._closest(finding):
            return found
        rule = Rule(
            id=rules.id_for(kind) if kind and kind.startswith("check-") else rules.new_id(),
            text=text,
            advice=finding.suggestion or one_line(wording.first_sentence(finding.description), 200),
            category=finding.category,
            severity=finding.severity,
            scope=globs.glob_for_paths([finding.file]),
            status="candidate",
            origin=finding.source,
            kind=kind,
            borrowed=self._borrowed.get(kind),
            created_at=now(),
        )
        self.created[rule.id] = rule
        self._index(rule.id, rule.kind, rule.category, rule.text)
        return rule.id

    def _index(self, rule_id: str, kind: str | None, category: str, text: str) -> None:
        if kind:
            self._by_analyzer[kind] = rule_id
            return
        topic = wording.topic(text)
        for term in topic:
            self._by_term[term].append((topic, category == "security", rule_id))

    def _closest(self, finding: Finding) -> str | None:
        topic, security = wording.topic(finding.title), finding.category == "security"
        # Security is kept apart, since other kinds can go quiet and are published more freely.
        known = {row for term in topic for row in self._by_term[term] if row[1] == security}
        scored = [(wording.topic_overlap(topic, other), rule_id) for other, _, rule_id in known]
        score, best = max(scored, default=(0, ""))
        return best if score else None
