import pytest

from tests.support.project import CLEAN


@pytest.fixture
def team(project):
    """A repository in team mode, with all that this involves committed."""
    project.write("CLAUDE.md", "# Ours\n")
    project.run("settings", "set", "team.enabled", "true")
    project.commit({"a.py": CLEAN})
    return project


@pytest.fixture
def clone(make_project):
    def make(origin, name="clone", *, init=True):
        made = make_project(name, git=False, init=False)
        made.git("clone", "-q", origin.root, ".")
        if init:
            made.run("init")
        return made

    return make
