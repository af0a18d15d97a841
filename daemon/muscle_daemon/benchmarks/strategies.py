"""Define the review strategies that a benchmark compares, and choose the default pairs."""

from typing import Literal, NamedTuple, get_args

from muscle_client.wire.errors import MuscleError
from muscle_daemon.system.settings import Intensity

Name = Literal[
    "static",
    "learned",
    "minimal",
    "moderate",
    "intensive",
    "exhaustive",
    "model-pack",
    "legacy",
    "review-smart",
    "review-comprehensive",
    "review-fix-verify",
]

PACK = "minimax-m3-core"

_OLD_NAMES = {"legacy": "minimal", "review-smart": "moderate", "review-comprehensive": "intensive"}


class Strategy(NamedTuple):
    name: str
    learns: bool = True
    intensity: Intensity | None = None
    """An intensity of None means that the strategy uses no model."""
    pack: str | None = None

    @property
    def rung(self) -> int:
        """Give the run order: a sandbox only gains knowledge, so those that need less go first."""
        return get_args(Name).index(self.name)


class Pair(NamedTuple):
    baseline: Strategy
    candidate: Strategy


def pairs(
    baseline: Name | None, candidate: Name | None, suite: str, usual: Intensity, *, has_model: bool
) -> list[Pair]:
    """Choose the pairs of strategies to compare. `usual` is the caller's review intensity."""
    old, new = (_current_name(name) if name else None for name in (baseline, candidate))
    if new is None and suite == "model-pack":
        new = "model-pack"
    if old is None and new is None:
        names = [("static", "learned")]
        if has_model:
            names.append(("learned", usual))
    elif new is None:
        names = [(old or "", "learned" if old == "static" else _next_intensity(old or "", usual))]
    else:
        names = [(old or {"learned": "static", "model-pack": usual}.get(new, "learned"), new)]
    if same := [first for first, second in names if first == second]:
        message = f"The baseline and the candidate are both `{same[0]}`."
        raise MuscleError("INVALID_PARAMS", message, "Name another with --baseline or --candidate.")
    return [Pair(_strategy(first, usual), _strategy(second, usual)) for first, second in names]


def _next_intensity(name: str, usual: Intensity) -> str:
    depths: tuple[str, ...] = get_args(Intensity)
    return depths[min(depths.index(name) + 1, len(depths) - 1)] if name in depths else usual


def _current_name(name: str) -> str:
    if name == "review-fix-verify":
        raise MuscleError(
            "INVALID_PARAMS",
            "There is no `review-fix-verify` strategy: a benchmark scores findings, not fixes.",
            "Use `--candidate moderate`, which checks each finding. To try fixes, run "
            "`muscle review --mode auto-fix`.",
        )
    return _OLD_NAMES.get(name, name)


def _strategy(name: str, usual: Intensity) -> Strategy:
    if name == "model-pack":
        return Strategy(name, intensity=usual, pack=PACK)
    intensity = next((each for each in get_args(Intensity) if each == name), None)
    return Strategy(name, name != "static", intensity)
