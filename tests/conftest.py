import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from muscle_client.wire.project import locate
from muscle_daemon.project.setup import initialise
from tests.support.mcp import connect  # noqa: F401
from tests.support.model import ScriptedModel
from tests.support.project import MUSCLE, Project
from tests.support.warm import warm_command

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")

# A shell ignores SIGINT in what it runs in the background, and our commands would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the slow suites too")
    parser.addoption("--long", action="store_true", help="add the tests that take several seconds")
    parser.addoption("--cold", action="store_true", help="start every process as a user does")


def pytest_xdist_auto_num_workers():
    return (os.cpu_count() or 1) + 1  # Some tests spend their time waiting.


def pytest_collection_modifyitems(config, items):
    """Tests that drive other programs are slow, and so are those that say so."""
    slow = [i for i in items if "needs" in i.fixturenames or i.get_closest_marker("slow")]
    if not config.getoption("--long"):
        slow += [i for i in items if i.get_closest_marker("long") and i not in slow]
    named = any(os.path.isfile(argument.partition("::")[0]) for argument in config.args)
    if not config.getoption("--all") and not named:
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]


@pytest.fixture(scope="session")
def fresh_state(tmp_path_factory):
    """What `muscle init` writes, made once: copying it saves each test a second."""
    folder = tmp_path_factory.mktemp("state")
    initialise(locate(str(folder)), {}, set())
    return folder / ".muscle"


@pytest.fixture(scope="session")
def warm_muscle():
    with warm_command() as program:
        yield program


@pytest.fixture
def make_project(request, tmp_path, fresh_state):
    made, home = [], tmp_path.resolve() / "home"
    cold = request.config.getoption("--cold") or request.node.get_closest_marker("cold")
    program = MUSCLE if cold else request.getfixturevalue("warm_muscle")

    def make(name="project", *, git=True, init=True):
        home.mkdir(exist_ok=True)
        made.append(project := Project(tmp_path.resolve() / name, home, program))
        if git:
            project.git("init", "-q")
        if init:
            shutil.copytree(fresh_state, project.root / ".muscle")
        return project

    yield make
    for project in made:
        project.stop()


@pytest.fixture
def project(make_project):
    return make_project()


@pytest.fixture
def uninitialised(make_project):
    return make_project(init=False)


@pytest.fixture
def make_model():
    made = []

    def make(**options):
        made.append(ScriptedModel(**options))
        return made[-1]

    yield make
    for server in made:
        server.close()


@pytest.fixture
def model(project, make_model):
    """A scripted model that `project` is set up to use."""
    server = make_model()
    project.env |= server.env
    return server


@pytest.fixture
def needs(project, tmp_path_factory):
    """Skip, saying so, unless these programs are there. In CI, their absence is a failure."""

    def require(*programs):
        if absent := [name for name in programs if not shutil.which(name)]:
            lacking = pytest.fail if os.environ.get("MUSCLE_TEST_TOOLS") else pytest.skip
            lacking(f"needs {', '.join(absent)}; scripts/toolchains.sh installs what tests use")
        shared = tmp_path_factory.getbasetemp().parent / "go-cache"
        project.env |= {"GOCACHE": str(shared), "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
        project.env.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))

    return require


@pytest.fixture
def test_data():
    if not (folder := os.environ.get("MUSCLE_TEST_DATA")):
        pytest.skip("needs MUSCLE_TEST_DATA")
    return Path(folder)
