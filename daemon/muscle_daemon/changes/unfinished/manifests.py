"""Read which packages a project's manifests declare."""

import contextlib
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_REQUIREMENT = re.compile(r"\s*([\w.-]+)\s*(.*)", re.S)
# A gem under a condition may rightly be missing from the lock file.
_GEM = re.compile(r"""(?m)^[ \t]*gem[ (]["']([\w.-]+)["']((?:(?! if | unless )[^#\n])*)(?:#.*)?$""")
_GEM_VERSION = re.compile(r""", *["'][~<>=! ]*(\d[\w.]*)["']""")
_NPM_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies")


def dependencies(name: str, content: str) -> dict[str, str] | None:
    """Map each package to the version that is asked for, or return None if that cannot be read."""
    with contextlib.suppress(ValueError, AttributeError, TypeError, RecursionError):
        if name == "go.mod":
            return dict(re.findall(r"(?m)^(?:require)?\s+(\S+) (v\S+)(?: // indirect)?$", content))
        if name == "package.json":
            data = json.loads(content)
            return {
                k: str(v) for section in _NPM_SECTIONS for k, v in data.get(section, {}).items()
            }
        if name == "composer.json":
            data = json.loads(content)
            wanted = (
                pair for key in ("require", "require-dev") for pair in data.get(key, {}).items()
            )
            return {package: str(version) for package, version in wanted if "/" in package}
        if name == "Gemfile":
            return {
                gem: " ".join(_GEM_VERSION.findall(rest)) for gem, rest in _GEM.findall(content)
            }
        data = tomllib.loads(content)
        return dict(_of_python(data) if name == "pyproject.toml" else _of_tables(data))
    return None


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _of_python(data: dict[str, Any]) -> Iterator[tuple[str, str]]:
    project, tool = data.get("project", {}), data.get("tool", {})
    groups = [project.get("dependencies", []), tool.get("uv", {}).get("dev-dependencies", [])]
    groups += [
        *project.get("optional-dependencies", {}).values(),
        *data.get("dependency-groups", {}).values(),
    ]
    for requirement in (each for group in groups for each in group if isinstance(each, str)):
        if found := _REQUIREMENT.match(requirement):
            yield canonical(found[1]), "".join(found[2].split())
    yield from ((canonical(name), spec) for name, spec in _of_tables(tool.get("poetry", {})))


def _of_tables(table: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Read the tables of dependencies of Cargo, Poetry or Pipenv, at any depth."""
    for key, value in table.items():
        if isinstance(value, dict) and key.endswith(("dependencies", "packages")):
            for name, spec in value.items():
                details = spec if isinstance(spec, dict) else {"version": spec}
                yield str(details.get("package", name)), str(details.get("version", ""))
        elif isinstance(value, dict) and key != "metadata":
            yield from _of_tables(value)
