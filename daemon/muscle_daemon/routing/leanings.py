"""Score a task by its single words, to cover the phrasings that no cue foresees.

The weights come from a logistic regression that `scripts/route_fitting.py` fits on top of the cues.
The fit also sets how far the cues are trusted, which calibrates the confidence.
"""

import functools
import json
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import NamedTuple


class Leanings(NamedTuple):
    trust: float
    """The factor by which the cues' scores are multiplied."""
    weights: dict[str, list[float]]
    """Each feature's weights, one for each tier in the order of `TIERS`."""

    def scores(self, from_cues: Sequence[float], features: Iterable[str]) -> list[float]:
        known = [self.weights[feature] for feature in features if feature in self.weights]
        return [self.trust * own + sum(w[at] for w in known) for at, own in enumerate(from_cues)]


@functools.cache
def fitted() -> Leanings:
    return Leanings(**json.loads((resources.files(__package__) / "leanings.json").read_bytes()))
