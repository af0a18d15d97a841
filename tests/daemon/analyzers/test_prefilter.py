"""The words that a file must hold for a rule to match. Asking for a wrong one loses a match."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_daemon.analyzers.prefilter import are_met, needs_of

ATOMS = st.sampled_from(["open", "read", "abc", "x", r"\.", r"\w", "[read]", r"\x61bc", "."])
REGEXES = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("{}|{}".format, inner, inner),
        st.builds("({}){}".format, inner, st.sampled_from(["", "?", "*", "+", "{0,2}"])),
        st.builds("{}{}".format, ATOMS, st.sampled_from(["?", "*", "+", "{0,2}", "+?"])),
    ),
    max_leaves=6,
)


@given(REGEXES, st.data())
def test_whatever_a_regular_expression_matches_has_the_words(regex, data):
    text = data.draw(st.from_regex(re.compile(regex, re.A), fullmatch=True))
    assert are_met(needs_of({"regex": regex}), text)


@pytest.mark.parametrize(
    ("rule", "needs"),
    [
        ({"pattern": "$CLIENT.fetch($$$ARGS)"}, [("fetch",)]),
        ({"any": [{"pattern": "$_.flush()"}, {"pattern": "close()"}]}, [("flush", "close")]),
        ({"any": [{"pattern": "$_.flush()"}, {"kind": "call"}]}, []),
        ({"kind": "call", "has": {"regex": r"\.(unwrap|expect)$"}}, [("unwrap", "expect")]),
        ({"kind": "call", "not": {"pattern": "escape($A)"}}, []),
        ({"regex": "(?i)token"}, []),
        ({"pattern": {"context": "class A { field = 1 }", "selector": "number"}}, []),
    ],
)
def test_a_rule_needs_the_words_of_what_it_must_match(rule, needs):
    assert needs_of(rule) == needs
