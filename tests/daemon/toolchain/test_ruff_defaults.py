"""Which rules the bundled ruff runs when it stands in for a project's own."""

import pytest

CODE = "import sys\nimport os\n\n\nclass A(object):\n    items = []\n\n\nl = os, sys\n"


@pytest.mark.parametrize(
    ("name", "settings", "rules"),
    [
        ("pyproject.toml", "[tool.ruff]\nline-length = 100", {"E741"}),
        ("ruff.toml", "[lint]\nextend-select = ['UP']\nignore = ['E741']", {"UP004"}),
        ("ruff.toml", "[lint]\nselect = ['RUF012', 'I']", {"RUF012", "I001"}),
    ],
)
def test_only_rules_that_the_project_can_have_meant_are_reported(project, name, settings, rules):
    project.commit({name: settings, "a.py": CODE})
    assert {finding["rule"] for finding in project.review()["issues"]} == rules
