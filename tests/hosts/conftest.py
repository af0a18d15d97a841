import sys

import pytest

from tests.support.hosts import Claude, Codex, isolation


@pytest.fixture
def make_host(project, needs):
    def make(kind):
        needs(kind.name, "node")
        if sys.platform != "linux" or isolation() is None:
            # The hosts call out even when told not to, so they never run without it.
            pytest.skip("needs a network namespace (`unshare -n`)")
        return kind(project)

    return make


@pytest.fixture(params=[Claude, Codex], ids=["claude", "codex"])
def host(request, make_host):
    return make_host(request.param)


@pytest.fixture
def claude(make_host):
    return make_host(Claude)


@pytest.fixture
def codex(make_host):
    return make_host(Codex)
