"""Choose, for each lesson, the most general rung that is still selective in the tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from muscle_daemon.domain.finding import Origin
from muscle_daemon.domain.memory import Trigger
from muscle_daemon.domain.text import squeeze
from muscle_daemon.lessons.mining import MOST_HITS

_MOST_CHECKS = 3
_MOST_ORIGINS = 10


@dataclass
class Admission:
    checks: dict[str, Trigger]
    """All that are known, by id. `admit` adds to it."""
    added: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    """Known checks whose edit was made again."""
    relevant: list[str] = field(default_factory=list)
    """Every check that the fixes led to, whether or not it changed."""

    def admit(
        self, lessons: Sequence[dict[str, Any]], survey: Mapping[str, Any], *, must_survive: bool
    ) -> None:
        """Take one fix's lessons. With `must_survive`, a fix that left no trace teaches nothing."""
        budget, taken = MOST_HITS, 0
        for lesson in lessons:
            origin, ladder = Origin(**lesson["origin"]), lesson["ladder"]
            if known := next((rung["id"] for rung in ladder if rung["id"] in self.checks), None):
                self._repeat(known, origin)
                continue
            fitting = (rung for rung in ladder if len(survey[rung["id"]]["hits"]) <= budget)
            rung = next(fitting, None)
            # Too common elsewhere to mean anything. It can still watch the place that was fixed.
            local, rung = rung is None, rung or ladder[-1]
            hits, conforming = len(survey[rung["id"]]["hits"]), survey[rung["id"]]["conforming"]
            if taken == _MOST_CHECKS or (must_survive and not conforming):
                continue
            budget, taken = budget - (0 if local else hits), taken + 1
            self.checks[rung["id"]] = Trigger(
                edit=lesson["kind"],
                pattern=rung["shown"],
                origins=[origin],
                conforming=conforming,
                violating=hits,
                local=local,
                **{name: rung[name] for name in ("rule", "fix", "languages", "needs")},
            )
            self.added.append(rung["id"])
            self.relevant.append(rung["id"])

    def _repeat(self, check_id: str, origin: Origin) -> None:
        check = self.checks[check_id]
        self.relevant.append(check_id)
        for index, old in enumerate(check.origins):
            same_place = (old.file, squeeze(old.before), old.neighbours) == (
                origin.file,
                squeeze(origin.before),
                origin.neighbours,
            )
            if same_place and old.commit is None and origin.commit:  # It has since been committed.
                check.origins[index] = origin
            if same_place and (None in (old.commit, origin.commit) or old.commit == origin.commit):
                return
        if len(check.origins) < _MOST_ORIGINS:
            before = check.fixes
            check.origins.append(origin)
            self.repeated += [check_id] * (check.fixes > before)
