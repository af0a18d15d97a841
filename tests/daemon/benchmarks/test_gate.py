import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_daemon.benchmarks import gate, scoring, suites
from muscle_daemon.benchmarks.cases import Bug, Case, Span
from muscle_daemon.domain.finding import Finding


def score(found=10, alarms=6, tokens=1000, seconds=10, requests=10):
    figures = {"found": found, "false_positives": alarms, "tokens": tokens, "seconds": seconds}
    return scoring.score("any", []).model_copy(update=figures | {"bugs": 20, "requests": requests})


@pytest.mark.parametrize(
    ("candidate", "tolerance", "passes"),
    [
        ({}, 0, True),
        ({"found": 9, "tokens": 1, "seconds": 0.1, "requests": 1}, 0, False),
        ({"found": 9, "tokens": 500}, 5, True),
        ({"found": 8, "tokens": 500}, 5, False),
        ({"found": 9, "seconds": 0.1, "requests": 9}, 5, False),
        ({"found": 9, "alarms": 3}, 0, True),
        ({"found": 9, "alarms": 4}, 0, False),
        ({"alarms": 7, "tokens": 1}, 0, False),
        ({"found": 13, "alarms": 8}, 0, True),
        ({"found": 13, "alarms": 9}, 0, False),
        ({"tokens": 1100}, 0, True),
        ({"tokens": 1101}, 0, False),
        ({"tokens": 9000, "found": 11}, 0, True),
        ({"seconds": 60, "requests": 20}, 0, False),
        ({"seconds": 60, "requests": 20, "alarms": 5}, 0, True),
    ],
)
def test_the_rule(candidate, tolerance, passes):
    assert gate.compare(score(), score(**candidate), tolerance).passed == passes


@given(st.integers(0, 20), st.integers(0, 12), st.integers(0, 3000), st.floats(0, 1e4))
def test_time_alone_changes_no_verdict(found, alarms, tokens, seconds):
    usual, stretched = score(found, alarms, tokens), score(found, alarms, tokens, seconds)
    assert gate.compare(score(), usual, 5) == gate.compare(score(), stretched, 5)


def scored(bugs, buggy, twin=(), leads=()):
    def findings(places):
        words = {"severity": "HIGH", "category": "c", "title": "t", "description": "", "source": ""}
        return [Finding(file="a", line=a, end_line=b, quote=f"{a}", **words) for a, b in places]

    case = Case("case", "python", None, [Bug("k", "", Span("a", *span)) for span in bugs])
    attempt = scoring.Attempt(case, [findings(buggy), findings(twin)], [findings(leads), []])
    result = scoring.score("any", [attempt])
    return result.found, result.false_positives, result.true_leads


def test_scoring_rewards_no_vague_or_repeated_finding():
    assert scored([(10, 10)], [(11, 11)]) == (1, 0, 0)
    assert scored([(10, 10)], [(12, 12)]) == (0, 1, 0)
    assert scored([(50, 50)], [(1, 99)]) == (0, 1, 0)
    assert scored([(10, 10), (12, 12)], [(10, 12)]) == (1, 0, 0)
    assert scored([(10, 10), (14, 14)], [(10, 14), (10, 10)]) == (2, 0, 0)
    assert scored([(10, 10)], [(10, 10), (10, 10)]) == (1, 0, 0)
    assert scored([(10, 10)], [(10, 10)], twin=[(10, 10)]) == (1, 1, 0)
    assert scored([(10, 10)], [], leads=[(10, 10)]) == (0, 0, 1)


@pytest.mark.parametrize("case", suites.load("all").cases, ids=lambda case: case.id)
def test_a_case_gives_nothing_away_and_keeps_its_bugs_apart(case):
    code = case.code
    for path, text in [*code.buggy.items(), *code.clean.items()]:
        assert not re.search(r"(?i)bug|fixme|todo|wrong|unsafe|vulnerab|planted", path + text)
    spans = sorted(bug.span for bug in case.bugs)
    for one, other in itertools.pairwise(spans):
        assert one.file != other.file or other.first - one.last > 2 * scoring.MARGIN
