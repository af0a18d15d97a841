"""Choose the prompting strategy for a session's next iteration from its progress so far."""

from collections.abc import Sequence

from muscle_daemon.generation.records import Iteration, IterationVerdict, Strategy

_ESCALATION: dict[Strategy, Strategy | None] = {
    "generate": "repair",
    "repair": "diagnose",
    "diagnose": "rewrite",
    "rewrite": None,
}


def next_strategy(iterations: Sequence[Iteration]) -> Strategy | None:
    """Choose the next strategy, or None if all were tried. It needs a checked iteration."""
    verdicts = [iteration.verdict for iteration in iterations if iteration.verdict]
    stalled = 0
    for index in range(1, len(verdicts)):
        fell = verdicts[index].problem_count < verdicts[index - 1].problem_count
        stalled = 0 if fell and not _repeats(verdicts[: index + 1]) else stalled + 1
    # Fixing one error often uncovers others, which deserve a plain repair of their own.
    if stalled == 0 or (stalled == 1 and not _repeats(verdicts)):
        return "repair"
    return _ESCALATION[iterations[-1].strategy]


def cannot_be_checked(iterations: Sequence[Iteration]) -> bool:
    """Tell whether no check could judge the files in the last two iterations.

    It takes two, so that the model has a chance to supply what the tools lack, such as a manifest.
    """
    return len(iterations) >= 2 and all(
        each.verdict and {fault.kind for fault in each.verdict.problems} == {"unchecked"}
        for each in iterations[-2:]
    )


def _repeats(verdicts: Sequence[IterationVerdict]) -> bool:
    """Tell whether the last verdict repeats any earlier one, as when two fixes undo each other."""
    return verdicts[-1].fingerprint in {verdict.fingerprint for verdict in verdicts[:-1]}
