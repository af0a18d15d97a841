"""Decide whether a candidate review strategy is good enough to replace its baseline."""

from muscle_daemon.benchmarks.results import Change, Score, StrategyComparison

_TOKEN_BAND = 0.1
_SLOWER = 1.5
_LEAST_SECONDS = 5
_ALARMS_FOR_A_BUG = 3

RULE = (
    f"Each bug lost needs {_ALARMS_FOR_A_BUG} fewer false positives. Fewer tokens offset lost "
    "bugs only within --recall-tolerance.",
    "More false positives need more new bugs found than false positives added.",
    f"Over {_TOKEN_BAND:.0%} more tokens need more bugs found, or fewer false positives.",
    f"So does taking over {_SLOWER} times as long, if that is {_LEAST_SECONDS} seconds more and "
    "comes with more model requests. Being faster offsets nothing.",
)


def compare(baseline: Score, candidate: Score, tolerance: float) -> StrategyComparison:
    """Compare two scores. Saved tokens may offset up to `tolerance` percentage points of recall."""
    bugs = candidate.found - baseline.found
    alarms = candidate.false_positives - baseline.false_positives
    cost, spent = _cost(baseline, candidate)
    time = _time(baseline, candidate)
    better = bugs > 0 or alarms < 0
    gain = _counted(bugs, "more bug") if bugs > 0 else _counted(-alarms, "fewer false positive")
    # Each entry holds a regression, whether it is offset, and the gain that offsets it.
    losses: list[tuple[str, bool, str]] = []
    if bugs < 0:
        lost = f"It finds {_counted(-bugs, 'fewer bug')}"
        if cost == "gain" and -bugs * 100 <= tolerance * baseline.bugs:
            losses.append((lost, True, f"{spent}, within the tolerance of {tolerance:g} points"))
        else:
            losses.append((lost, -alarms >= -bugs * _ALARMS_FOR_A_BUG, gain))
    if alarms > 0:
        losses.append((f"It has {_counted(alarms, 'more false positive')}", bugs > alarms, gain))
    if cost == "regression":
        losses.append((f"It takes {spent}", better, gain))
    if time == "regression":
        slower = f"It takes {candidate.seconds:.0f} s against {baseline.seconds:.0f} s"
        losses.append((slower, better, gain))
    reasons = [
        f"{what}, offset by {by}." if offset else f"{what}, and no gain is enough to offset that."
        for what, offset, by in losses
    ]
    gains = [gain] if better else []
    if cost == "gain":
        gains.append(spent)
    unopposed = f"It gains {' and '.join(gains)}" if gains else "It gains nothing"
    return StrategyComparison(
        baseline=baseline.strategy,
        candidate=candidate.strategy,
        passed=all(offset for _, offset, _ in losses),
        axes={
            "recall": _change(bugs > 0, bugs < 0),
            "false_positives": _change(alarms < 0, alarms > 0),
            "tokens": cost,
            "time": time,
        },
        reasons=reasons or [f"{unopposed}, and no axis regresses."],
    )


def _cost(baseline: Score, candidate: Score) -> tuple[Change, str]:
    """Compare and describe the use of tokens, or of requests if a server counted no tokens."""
    old, new, unit = baseline.requests, candidate.requests, "requests"
    if baseline.tokens is not None and candidate.tokens is not None:
        old, new, unit = baseline.tokens, candidate.tokens, "tokens"
    change = _change(new < old * (1 - _TOKEN_BAND), new > old * (1 + _TOKEN_BAND))
    return change, f"{abs(new - old):,} {'more' if new > old else 'fewer'} {unit}"


def _time(baseline: Score, candidate: Score) -> Change:
    """Compare run times. As load can slow any run, slower counts only with more requests."""

    def is_slower(one: Score, other: Score) -> bool:
        least = max(other.seconds * _SLOWER, other.seconds + _LEAST_SECONDS)
        return one.seconds > least and one.requests > other.requests

    return _change(is_slower(baseline, candidate), is_slower(candidate, baseline))


def _change(better: bool, worse: bool) -> Change:
    if better:
        return "gain"
    return "regression" if worse else "same"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
