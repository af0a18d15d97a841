"""Choose how to ask next, from how the iterations so far have gone."""

from collections.abc import Sequence

from muscle_daemon.generation.records import Iteration, IterationVerdict, Strategy

_ESCALATION: dict[Strategy, Strategy | None] = {
    "generate": "repair",
    "repair": "diagnose",
    "diagnose": "rewrite",
    "rewrite": None,
}


def following(iterations: Sequence[Iteration]) -> Strategy | None:
    """None means that all have been tried. There must be at least one checked iteration."""
    verdicts = [iteration.verdict for iteration in iterations if iteration.verdict]
    stalled = 0
    for index in range(1, len(verdicts)):
        fell = verdicts[index].problem_count < verdicts[index - 1].problem_count
        stalled = 0 if fell and not _repeats(verdicts[: index + 1]) else stalled + 1
    # Mending one error often uncovers others, which deserve a plain repair of their own.
    if stalled == 0 or (stalled == 1 and not _repeats(verdicts)):
        return "repair"
    return _ESCALATION[iterations[-1].strategy]


def cannot_be_checked(iterations: Sequence[Iteration]) -> bool:
    """The model gets one chance to supply what the tools lack, such as a manifest."""
    return len(iterations) >= 2 and all(
        each.verdict and {fault.kind for fault in each.verdict.problems} == {"unchecked"}
        for each in iterations[-2:]
    )


def _repeats(verdicts: Sequence[IterationVerdict]) -> bool:
    """Going back to any earlier state counts, or two fixes could undo each other for ever."""
    return verdicts[-1].fingerprint in {verdict.fingerprint for verdict in verdicts[:-1]}
