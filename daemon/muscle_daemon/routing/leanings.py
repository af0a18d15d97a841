"""How single words lean, for all the phrasings that no cue foresees.

The weights are those of a logistic regression, fitted by `scripts/route_fitting.py` on top of the
cues. It also sets how far the cues are trusted, which makes a confidence mean something.
"""

import functools
import json
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import NamedTuple


class Leanings(NamedTuple):
    trust: float
    """What the cues' scores are multiplied by."""
    weights: dict[str, list[float]]
    """For each feature, in the order of the tiers."""

    def scores(self, from_cues: Sequence[float], features: Iterable[str]) -> list[float]:
        known = [self.weights[feature] for feature in features if feature in self.weights]
        return [self.trust * own + sum(w[at] for w in known) for at, own in enumerate(from_cues)]


@functools.cache
def fitted() -> Leanings:
    return Leanings(**json.loads((resources.files(__package__) / "leanings.json").read_bytes()))
