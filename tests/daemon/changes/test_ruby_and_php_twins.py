"""The checks on a change find each mistake in Ruby and PHP. `test_twins` describes the cases."""

import pytest

from muscle_daemon.domain.change_rules import RULES
from tests.daemon.changes import test_twins

pytestmark = pytest.mark.parametrize("name", ["ruby", "php"])


@pytest.mark.long
def test_mistakes_are_found_and_their_twins_are_not(project, name):
    test_twins.test_mistakes_are_found_and_their_twins_are_not(project, name)


def test_every_rule_has_a_case(name):
    covered = {rule for (rule, *_), _ in test_twins.cases(name)}
    assert covered == RULES.keys() - {"duplicate-function"}
