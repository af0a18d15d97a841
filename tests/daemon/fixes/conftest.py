import pytest

from tests.support.fixing import make_shop


@pytest.fixture
def shop(project):
    make_shop(project)
    return project
