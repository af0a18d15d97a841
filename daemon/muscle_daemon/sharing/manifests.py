"""Read a project's package names and dependencies from its package manifests."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from muscle_daemon.system import toml_text


class PackageManifest(NamedTuple):
    names: list[str]
    dependencies: list[str]


def is_manifest(path: str) -> bool:
    return _reader(path) is not None


def parse(path: str, text: str) -> PackageManifest:
    """Parse a manifest of any known format. A malformed file gives empty lists."""
    try:
        reader = _reader(path)
        names, needed = reader(text) if reader else ([], [])
        return PackageManifest(
            [name for name in names if isinstance(name, str)],
            [name.lower().replace("_", "-")[:100] for name in needed],
        )
    except (ValueError, TypeError, AttributeError, RecursionError):
        return PackageManifest([], [])


def _reader(path: str) -> Callable[[str], PackageManifest] | None:
    name = path.rpartition("/")[2]
    listed = re.search(r"(^|/)requirements([\w.-]*|/[\w.-]+)\.(txt|in)$", path)
    return _requirements if listed else _READERS.get(name)


def _requirements(text: str) -> PackageManifest:
    return PackageManifest([], re.findall(r"(?m)^\s*([A-Za-z][\w.-]*)(?![\w.+-]*[:/])", text))


def _toml(text: str) -> PackageManifest:
    document = toml_text.loads(text)
    poetry = document.get("tool", {}).get("poetry", {})
    sections = (document.get("project", {}), document.get("package", {}), poetry)
    lines = "\n".join(_dependency_lines(document, inside=False))
    needed = [name for name in _requirements(lines).dependencies if name != "python"]
    return PackageManifest([section.get("name") for section in sections], needed)


def _dependency_lines(table: dict[str, Any], *, inside: bool) -> Iterator[str]:
    for key, value in table.items():
        groups = key in ("optional-dependencies", "dependency-groups")
        if inside or (key.endswith("dependencies") and not groups):
            yield from (item for item in value if isinstance(item, str))
        elif isinstance(value, dict):
            yield from _dependency_lines(value, inside=groups)


def _package_json(text: str) -> PackageManifest:
    document = json.loads(text)
    keys = ("dependencies", "devDependencies", "peerDependencies", "require")
    needed = [name for key in keys for name in document.get(key) or {}]
    needed = [name for name in needed if not name.startswith("@types/")]
    return PackageManifest([document.get("name")], needed)


def _go_mod(text: str) -> PackageManifest:
    needed = re.findall(r"(?m)^(?:require)?[ \t]+([\w./-]+) v\S+[ \t]*$", text)
    return PackageManifest(re.findall(r"(?m)^module +(\S+)", text), needed)


def _pom(text: str) -> PackageManifest:
    own, _, rest = re.sub(r"(?s)<parent>.*?</parent>", "", text).partition("<dependencies>")
    return PackageManifest(*(re.findall(r"<artifactId>([\w.-]+)<", part) for part in (own, rest)))


_READERS: dict[str, Callable[[str], PackageManifest]] = {
    "pyproject.toml": _toml,
    "Cargo.toml": _toml,
    "package.json": _package_json,
    "composer.json": _package_json,
    "go.mod": _go_mod,
    "pom.xml": _pom,
    "Gemfile": lambda text: PackageManifest([], re.findall(r"(?m)^\s*gem ['\"]([\w-]+)", text)),
    **dict.fromkeys(
        ("build.gradle", "build.gradle.kts"),
        lambda text: PackageManifest([], re.findall(r"['\"][\w.-]+:([\w.-]+)[:'\"]", text)),
    ),
}
