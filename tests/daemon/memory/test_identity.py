import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_daemon.domain import wording
from muscle_daemon.domain.finding import Finding, with_code
from muscle_daemon.domain.memory import Entry, Sighting
from muscle_daemon.memory import matching

BUG = "total = price * count"


def finding(lines, line, rule, title="Wrong total"):
    words = {"severity": "HIGH", "category": "correctness", "title": title, "description": ""}
    return with_code(
        Finding(file="a.py", line=line, end_line=line, source="x", rule=rule, **words), lines
    )


def entry(lines, line, rule, name):
    seen = Sighting(digest="old", commit=None, branches=[])
    return Entry(
        **dict(finding(lines, line, rule), id=name), seen=seen, first_seen_at="", last_seen_at=""
    )


def layout(names, gaps, indent=""):
    """Each name is a function that holds the same bug. Returns the lines, and each bug's line."""
    lines, places = [], {}
    for name, gap in zip(names, gaps, strict=False):
        lines += ["pass"] * gap + [f"def {name}():", indent + BUG, f"return {name}"]
        places[name] = len(lines) - 1
    return lines, places


NAMES = st.lists(st.sampled_from("abcdefgh"), min_size=1, unique=True)
GAPS = st.lists(st.integers(0, 30), min_size=8, max_size=8)


@given(NAMES, GAPS, GAPS, st.sampled_from([None, "R1"]), st.text(max_size=30), st.data())
def test_twins_keep_their_ids_through_moves_removals_additions_and_rewording(
    names, gaps, new_gaps, rule, title, data
):
    old, old_places = layout(names, gaps)
    entries = [entry(old, line, rule, name) for name, line in old_places.items()]
    kept = data.draw(st.permutations(names))
    if data.draw(st.booleans()):
        kept = kept[: data.draw(st.integers(1, len(kept)))]
    elif len(kept) < 8:
        kept.insert(data.draw(st.integers(0, len(kept))), "z")
    new, places = layout(kept, new_gaps, indent="\t")
    findings = [finding(new, line, rule, title) for line in places.values()]
    pairs = matching.pair(
        findings, entries, matching.relocate(entries, new) if rule is None else {}
    )
    assert {kept[index]: found.id for index, found in pairs.items()} == {
        n: n for n in kept if n != "z"
    }


@given(st.lists(st.sampled_from([BUG, "", "pass", "x = 1"]), min_size=1, max_size=30), st.data())
def test_no_entry_is_given_out_twice_or_to_another_rule(lines, data):
    spots = st.lists(
        st.tuples(st.integers(1, len(lines)), st.sampled_from([None, "R1", "R2"])), max_size=8
    )
    entries = [entry(lines, line, rule, str(n)) for n, (line, rule) in enumerate(data.draw(spots))]
    findings = [finding(lines, line, rule) for line, rule in data.draw(spots)]
    pairs = matching.pair(
        findings, entries, matching.relocate([e for e in entries if not e.rule], lines)
    )
    assert len({found.id for found in pairs.values()}) == len(pairs)
    assert all(findings[index].rule == found.rule for index, found in pairs.items())


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("SQL injection in get_user", "Possible SQL injection in `list_orders`", True),
        ("SQL injection", "SQL injection through string formatting", True),
        ("Unclosed file handle", "File handles unclosed in loadConfig()", True),
        ("Missing null check", "Missing bounds check", False),
        ("File handle is not closed", "File handle is closed twice", False),
        ("Lock is acquired but not released", "Lock is released but not acquired", False),
        ("SQL injection", "Shell injection", False),
        ("Status 404 is ignored", "Status 500 is ignored", False),
    ],
)
def test_titles_of_one_mistake(one, other, same):
    assert bool(wording.topic_overlap(wording.topic(one), wording.topic(other))) is same
