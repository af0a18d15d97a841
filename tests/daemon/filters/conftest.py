import pytest

NOISE = """\
filters:
  - name: drop-noise
    command_regex: noisy
    strip_regexes: ["NOISE"]
    tests: [{input: "a\\nNOISE b", expected: "a"}]
"""


@pytest.fixture
def write_filters(project):
    def write(text=NOISE, *, trust=True):
        path = project.write(".muscle/filters.yaml", text)
        if trust:
            project.run("filters", "trust")
        return path

    return write
