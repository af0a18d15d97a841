import pytest


@pytest.fixture
def call(uninitialised):
    with uninitialised.client() as client:
        yield lambda command, **params: client.call(f"skills.{command}", **params)


@pytest.fixture
def source(make_project):
    return make_project("source", init=False)
