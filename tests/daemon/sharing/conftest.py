import pytest


@pytest.fixture
def lender(make_project):
    return make_project("zorblat")
