"""Decide how thorough a review is: its passes, the focus of each, and the limits on lookups."""

import re
from dataclasses import dataclass

from muscle_daemon.models.inquiry import Bounds
from muscle_daemon.system.prompts import BUNDLED, Prompts
from muscle_daemon.system.settings import Intensity

USUAL_FOCUS = ("failure", "race", "rollback", "design")

_PASSES: dict[Intensity, int] = {"minimal": 1, "moderate": 2, "intensive": 3, "exhaustive": 5}
_BOUNDS: dict[Intensity, Bounds] = {
    "minimal": Bounds(rounds=1, calls=0, bytes=0),
    "moderate": Bounds(rounds=3, calls=4, bytes=16_000),
    "intensive": Bounds(rounds=4, calls=5, bytes=24_000),
    "exhaustive": Bounds(rounds=6, calls=6, bytes=40_000),
}
_LENSES = (
    (),
    ("missed",),
    ("inputs", "auth", "failure", "race", "missed"),
    ("contracts", "missed"),
    ("data", "reliability", "missed"),
)
# In pressure mode all passes share one focus, so they differ in their approach instead.
_ANGLES = ((), ("walkthrough",), ("postmortem",), ("adversary",), ("scale",))


@dataclass(frozen=True)
class Depth:
    intensity: Intensity = "minimal"
    pressure: bool = False
    focus: tuple[str, ...] = ()
    challenge: str | None = None

    @property
    def bounds(self) -> Bounds:
        return _BOUNDS[self.intensity]

    @property
    def refutes(self) -> bool:
        return self.intensity != "minimal"

    def lenses(self, prompts: Prompts) -> list[str]:
        """Return the focus instructions for each pass. A plain review's first pass has none."""
        known = _sections(BUNDLED.text("lenses")) | _sections(prompts.text("lenses"))

        def line(name: str) -> str:
            return f"- {name}: {known[name.lower()]}" if name.lower() in known else f"- {name}"

        always = [*map(line, self.focus or USUAL_FOCUS)] if self.pressure else []
        if challenge := self.challenge:
            if challenge.lower() not in known:
                challenge = f"Show how this can turn out false: {challenge}"
            always.append(line(challenge))
        passes = (_ANGLES if self.pressure else _LENSES)[: _PASSES[self.intensity]]
        return ["\n".join([*always, *map(line, names)]) for names in passes]


def _sections(text: str) -> dict[str, str]:
    parts = re.split(r"(?m)^## +(.*)$", text)[1:]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return {name.strip().lower(): " ".join(body.split()) for name, body in pairs}
