"""Choose, for each lesson, the most general pattern that still matches few places in the tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from muscle_daemon.domain.finding import Origin
from muscle_daemon.domain.memory import Trigger
from muscle_daemon.domain.text import squeeze
from muscle_daemon.lessons.mining import MOST_HITS

_MOST_TRIGGERS = 3
_MOST_ORIGINS = 10


@dataclass
class Admission:
    checks: dict[str, Trigger]
    """This holds every known trigger by its id, and `admit` adds to it."""
    added: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    """These are the ids of known triggers whose edit was made again."""
    relevant: list[str] = field(default_factory=list)
    """These are the ids of all triggers that the fixes led to, changed or not."""

    def admit(
        self, lessons: Sequence[dict[str, Any]], survey: Mapping[str, Any], *, must_survive: bool
    ) -> None:
        """Admit one fix's lessons. With `must_survive`, the fixed form must be in the tree."""
        budget, taken = MOST_HITS, 0
        for lesson in lessons:
            origin, ladder = Origin(**lesson["origin"]), lesson["ladder"]
            if known := next((level["id"] for level in ladder if level["id"] in self.checks), None):
                self._repeat(known, origin)
                continue
            fitting = (level for level in ladder if len(survey[level["id"]]["hits"]) <= budget)
            level = next(fitting, None)
            # If every pattern is too common, the exact one still watches the place that was fixed.
            local, level = level is None, level or ladder[-1]
            hits, conforming = len(survey[level["id"]]["hits"]), survey[level["id"]]["conforming"]
            if taken == _MOST_TRIGGERS or (must_survive and not conforming):
                continue
            budget, taken = budget - (0 if local else hits), taken + 1
            self.checks[level["id"]] = Trigger(
                edit=lesson["kind"],
                pattern=level["shown"],
                origins=[origin],
                conforming=conforming,
                violating=hits,
                local=local,
                **{name: level[name] for name in ("rule", "fix", "languages", "needs")},
            )
            self.added.append(level["id"])
            self.relevant.append(level["id"])

    def _repeat(self, trigger_id: str, origin: Origin) -> None:
        trigger = self.checks[trigger_id]
        self.relevant.append(trigger_id)
        place = origin.file, squeeze(origin.before), origin.neighbours
        for index, old in enumerate(trigger.origins):
            if (old.file, squeeze(old.before), old.neighbours) == place:
                if old.commit is None and origin.commit:  # The fix has since been committed.
                    trigger.origins[index] = origin
                if None in (old.commit, origin.commit) or old.commit == origin.commit:
                    return
        if len(trigger.origins) < _MOST_ORIGINS:
            before = trigger.fixes
            trigger.origins.append(origin)
            if trigger.fixes > before:
                self.repeated.append(trigger_id)
