import pytest

from tests.support import forges
from tests.support.project import CLEAN


@pytest.fixture(params=["GitHub", "GitLab"])
def forge(request, project):
    """A service with a request from `topic`, for which `project` is set up as CI would be."""
    project.commit({"a.py": CLEAN})
    project.git("checkout", "-qb", "topic")
    server = getattr(forges, request.param)(project)
    assert server.url.startswith("http://127.0.0.1:")
    project.env |= server.env
    yield server
    server.close()
