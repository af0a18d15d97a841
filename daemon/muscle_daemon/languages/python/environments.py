"""Find the environment in which a Python project's dependencies are installed."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from muscle_client.wire.files import read_or_empty
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.languages.tooling.tool import ToolSite
from muscle_daemon.system import process


class _Manager(NamedTuple):
    """Describes a program that keeps a project's environment outside the project."""

    name: str
    files: str
    tables: str
    questions: tuple[str, ...]
    """These arguments make it print an environment's folder."""
    install: str


_MANAGERS = (
    _Manager("poetry", "poetry.lock", r"poetry[.\]]", ("env info --path",), "poetry install"),
    _Manager("pdm", "pdm.lock", r"pdm[.\]]", (), "pdm install"),
    _Manager("pipenv", "Pipfile", r"pipenv\]", ("--venv",), "pipenv install --dev"),
    _Manager(
        "hatch",
        "hatch.toml",
        r"hatch[.\]]",
        ("env find test", "env find hatch-test", "env find default"),
        "hatch env create",
    ),
    _Manager("uv", "uv.lock", r"uv[.\]]", (), "uv sync"),
)
_CONDA_FILES = ("environment.yml", "environment.yaml")
_SECONDS = 30


def environment_of(site: ToolSite, folder: str) -> str | None:
    """Find the project's virtual environment, or else the environment that the caller is in."""
    return _first([*_own(site, folder), *_active(site)])


async def find(site: ToolSite, folder: str) -> tuple[str | None, bool]:
    """Find the environment, asking its manager if need be, and say if it is the project's own."""
    if own := _first(list(_own(site, folder))) or await _from_manager(site, folder):
        return own, True
    active = _first(_active(site))
    return active, any(active.startswith(f"{home}/") for home in site.homes) if active else False


def install_command(site: ToolSite, folder: str) -> str | None:
    """Return the command that installs the project's dependencies, if a lock file shows which."""
    locked = (
        manager.install
        for above in reversed(folders_above(folder + "/"))
        for manager in _MANAGERS
        if site.has(above, *manager.files.split())
    )
    return next(locked, None)


def _places(site: ToolSite, folder: str) -> list[str]:
    # Managers know a project by its path, so a copy has to use the checkout's.
    above = folders_above(folder + "/")[::-1]
    return [os.path.normpath(os.path.join(home, each)) for home in site.homes for each in above]


def _own(site: ToolSite, folder: str) -> Iterator[str]:
    for place in _places(site, folder):
        if os.path.exists(f"{place}/uv.lock") and (named := site.env.get("UV_PROJECT_ENVIRONMENT")):
            yield os.path.join(place, named)
        if python := read_or_empty(f"{place}/.pdm-python").strip():
            yield os.path.dirname(os.path.dirname(python))
        yield from (os.path.join(place, name) for name in (".venv", "venv", "env", ".env"))
        yield from (f"{place}/.conda", f"{place}/.pixi/envs/default")
        yield from _of_conda(site, place)


def _of_conda(site: ToolSite, place: str) -> list[str]:
    """List the environments that conda or mamba has made under the name that the project gives."""
    declared = "".join(read_or_empty(os.path.join(place, name)) for name in _CONDA_FILES)
    if not (named := re.search(r"""(?m)^name:\s*["']?([\w.-]+)""", declared)):
        return []
    made = read_or_empty(f"{site.env.get('HOME')}/.conda/environments.txt").splitlines()
    found = [path for path in made if os.path.basename(path) == named[1]]
    active = site.env.get("CONDA_PREFIX")
    return sorted(found, key=lambda path: path != active)


def _active(site: ToolSite) -> list[str]:
    return list(filter(None, map(site.env.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))))


async def _from_manager(site: ToolSite, folder: str) -> str | None:
    for place in _places(site, folder):
        settings = read_or_empty(f"{place}/pyproject.toml")
        for manager in _MANAGERS:
            has_file = any(os.path.exists(f"{place}/{name}") for name in manager.files.split())
            is_used = has_file or re.search(rf"(?m)^\[tool\.{manager.tables}", settings)
            program = site.program(manager.name) if is_used else None
            for question in manager.questions if program else ():
                if found := await _ask(site, [program or "", *question.split()], place):
                    return found
    return None


async def _ask(site: ToolSite, command: list[str], place: str) -> str | None:
    with contextlib.suppress(process.ProcessError):
        done = await process.run(command, cwd=place, env=site.env, timeout=_SECONDS)
        paths = os.fsdecode(done.stdout).splitlines() if not done.status else []
        return _first(paths[::-1])
    return None


def _first(places: list[str]) -> str | None:
    return next((place for place in places if os.path.exists(f"{place}/bin/python")), None)
