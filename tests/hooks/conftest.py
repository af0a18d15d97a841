import pytest

from tests.support.hooks import Agent


@pytest.fixture
def agent(project):
    """An agent at work in a project whose daemon is running."""
    project.run("daemon", "start")
    return Agent(project)
