"""Fit the router's word weights to `route_tasks.jsonl`. Run it after changing those or the cues."""

import argparse
import json
import math
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from muscle_daemon.routing import leanings, tiers
from muscle_daemon.routing.cues import TIERS
from muscle_daemon.routing.leanings import Leanings
from route_accuracy import labelled

TASKS = Path(__file__).parent / "route_data/route_tasks.jsonl"
WEIGHTS = Path(leanings.__file__).with_suffix(".json")

_ROUNDS, _STEP, _PENALTY = 120, 0.3, 0.7
_LEAST_SEEN = 2
_FOLDS = 5


class Example(NamedTuple):
    from_cues: list[float]
    features: list[str]
    tier: int


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", action="store_true", help="only cross-validate")
    parser.add_argument("--check", action="store_true", help="only say if the weights are stale")
    options, examples = parser.parse_args(), []
    for task, tier in labelled(TASKS):
        worded = tiers.score_words(task)
        examples.append(Example(worded.scores, worded.features, TIERS.index(tier)))
    if options.folds:
        print(f"Cross-validated accuracy: {_cross_validated(examples):.1%}")
        return
    model = fit(examples)
    if options.check:
        sys.exit(None if _is_like(model, leanings.fitted()) else "Stale. Run route_fitting.py.")
    rows = (f"{json.dumps(name)}: {json.dumps(w)}" for name, w in sorted(model.weights.items()))
    WEIGHTS.write_text(f'{{"trust": {model.trust}, "weights": {{\n' + ",\n".join(rows) + "\n}}\n")


def fit(examples: Sequence[Example]) -> Leanings:
    """Fit the weights by deterministic AdaGrad gradient descent, starting from the cues alone."""
    seen = Counter(feature for example in examples for feature in example.features)
    weights = {name: [0.0] * len(TIERS) for name, times in seen.items() if times >= _LEAST_SEEN}
    travelled = {name: [1e-6] * len(TIERS) for name in weights}
    trust, trust_travelled = 1.0, 1e-6
    for _ in range(_ROUNDS):
        model, trust_slope = Leanings(trust, weights), 0.0
        slopes = {name: [_PENALTY * weight for weight in own] for name, own in weights.items()}
        for example in examples:
            odds = [math.exp(s) for s in model.scores(example.from_cues, example.features)]
            for at, own in enumerate(odds):
                error = own / sum(odds) - (at == example.tier)
                trust_slope += error * example.from_cues[at]
                for name in filter(weights.get, example.features):
                    slopes[name][at] += error
        for name, own_slopes in slopes.items():
            for at, slope in enumerate(own_slopes):
                travelled[name][at] += slope**2
                weights[name][at] -= _STEP * slope / travelled[name][at] ** 0.5
        trust_travelled += trust_slope**2
        trust -= _STEP * trust_slope / trust_travelled**0.5
    rounded = {name: [round(weight, 2) for weight in own] for name, own in weights.items()}
    return Leanings(round(trust, 2), rounded)


def _is_like(one: Leanings, other: Leanings) -> bool:
    """Say whether two fits are nearly equal, since platforms round `exp` differently."""
    return one.weights.keys() == other.weights.keys() and all(
        math.dist([one.trust, *own], [other.trust, *other.weights[name]]) < 0.03
        for name, own in one.weights.items()
    )


def _cross_validated(examples: Sequence[Example]) -> float:
    right = 0
    for fold in range(_FOLDS):
        model = fit([each for at, each in enumerate(examples) if at % _FOLDS != fold])
        for each in examples[fold::_FOLDS]:
            scores = model.scores(each.from_cues, each.features)
            right += scores.index(max(scores)) == each.tier
    return right / len(examples)


if __name__ == "__main__":
    main()
