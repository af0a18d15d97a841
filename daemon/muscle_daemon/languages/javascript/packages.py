"""Read a project's packages: which depend on which, and which must be built before tests run."""

import glob
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from muscle_daemon.languages import is_test
from muscle_daemon.languages.tooling.tool import Selection, ToolSite
from muscle_daemon.system import yaml_text

_LINTS = re.compile(
    r"(?:(?:npx|npm|pnpm|yarn|bun)(?: run| exec)? )?"
    r"(?:(?:test:|check:)?(?:lint|format|fmt|style|types|typecheck|type-check)(?:[:-]\S*)?"
    r"|eslint|prettier|biome|oxlint|standard|xo|tsc .*--noEmit)(?:\s|$)"
)
_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_ENTRIES = ("main", "module", "exports", "bin")
_OUTPUTS = ("dist", "build", "lib", "out", "es", "esm", "cjs")
_IMPORTED = re.compile(r"""(?:from |require\(|import\()["']((?:@[\w.-]+/)?[\w.-]+)""")
_MOST_TESTS_READ = 2000


@dataclass(frozen=True, eq=False)
class Package:
    site: ToolSite
    folder: str

    @cached_property
    def manifest(self) -> dict[str, Any]:
        try:
            found = json.loads(self.site.text(self.folder, "package.json"))
        except (ValueError, RecursionError):
            return {}
        return found if isinstance(found, dict) else {}

    @property
    def name(self) -> str:
        return str(self.manifest.get("name", ""))

    @property
    def needs(self) -> set[str]:
        tables = (self.manifest.get(key) for key in _DEPENDENCIES)
        return {name for table in tables if isinstance(table, dict) for name in table}

    @property
    def build_script(self) -> str | None:
        return next(filter(self.script, ("build", "compile")), None)

    @property
    def has_no_hooks(self) -> bool:
        return not self.script("pretest") and not self.script("posttest")

    def script(self, name: str) -> str:
        scripts = self.manifest.get("scripts")
        script = scripts.get(name) if isinstance(scripts, dict) else None
        return script if isinstance(script, str) and "no test specified" not in script else ""

    def without_linters(self) -> dict[str, str]:
        """Return package.json with no linter ahead of the tests, or nothing if it has none."""
        *before, last = self.script("test").split("&&")
        steps = {"pretest": self.script("pretest").split("&&"), "test": before}
        kept = {name: [s for s in steps[name] if not _LINTS.match(s.strip())] for name in steps}
        if kept == steps:
            return {}
        scripts = {"pretest": "&&".join(kept["pretest"]), "test": "&&".join([*kept["test"], last])}
        manifest = self.manifest | {"scripts": self.manifest["scripts"] | scripts}
        return {f"{self.folder}/package.json".lstrip("/"): json.dumps(manifest, indent=2)}

    def holds(self, path: str) -> bool:
        return not self.folder or path.startswith(f"{self.folder}/")

    def relative(self, path: str) -> str:
        return path[len(self.folder) :].lstrip("/")


def members(site: ToolSite, folder: str) -> list[str]:
    """List the folders of the packages in the workspace whose root is `folder`."""
    patterns: Any = Package(site, folder).manifest.get("workspaces")
    try:
        patterns = yaml_text.load(site.text(folder, "pnpm-workspace.yaml")) or patterns
    except ValueError:
        return []
    patterns = patterns.get("packages") if isinstance(patterns, dict) else patterns
    found: set[str] = set()
    for pattern in _strings(patterns):
        # `**` would lead into `node_modules`, so it stands for a few levels.
        depths = ("*", "*/*", "*/*/*") if "**" in pattern else ("",)
        shapes = (f"{pattern.lstrip('!').replace('**', depth)}/package.json" for depth in depths)
        paths = (path for shape in shapes for path in glob.glob(shape, root_dir=site.path(folder)))
        matched = {os.path.normpath(os.path.join(folder, os.path.dirname(p))) for p in paths}
        found = found - matched if pattern.startswith("!") else found | matched
    outside = re.compile(r"node_modules|^\.\.?(?:/|$)|^/")
    return sorted(each for each in found if each != folder and not outside.search(each))


def every(site: ToolSite, selection: Selection) -> list[Package]:
    homes = [f for f in ["", *selection.folders()] if site.has(f, "package.json")]
    folders = {*homes, *(member for home in homes for member in members(site, home))}
    return [Package(site, folder) for folder in sorted(folders)]


def owner(packages: Iterable[Package], path: str) -> Package | None:
    return max((p for p in packages if p.holds(path)), key=lambda p: len(p.folder), default=None)


def with_dependencies(start: Iterable[Package], packages: Collection[Package]) -> list[Package]:
    """List some packages and all that they depend on in the project, dependencies first."""
    by_name, seen, ordered = {each.name: each for each in packages}, set(), []

    def visit(package: Package) -> None:
        if package.folder not in seen:
            seen.add(package.folder)
            for name in sorted(package.needs & by_name.keys()):
                visit(by_name[name])
            ordered.append(package)

    for package in start:
        visit(package)
    return ordered


def run_as_built(
    tested: Collection[str], packages: Collection[Package], selection: Selection
) -> list[Package]:
    """List the packages whose built output the tests in some folders run, in building order."""
    # A test script may run the tests of the packages below it.
    inside = tuple(f"{folder}/".lstrip("/") for folder in tested)
    users = [each for each in packages if f"{each.folder}/".startswith(inside)]
    tests = {each.folder: _test_texts(each, packages, selection) for each in users}
    users = [each for each in users if each.folder in tested or tests[each.folder]]
    declared = {name for each in with_dependencies(users, packages) for name in each.needs}
    # A workspace lets a package import another that it does not declare.
    others = [p for p in packages if p.name not in declared and _enters_by_output(p, selection)]
    undeclared = _imported_by(users, others, packages, selection)
    needed = with_dependencies([*undeclared, *users], packages)
    imported = {name for each in needed for name in each.needs} | {p.name for p in undeclared}
    return [
        each
        for each in needed
        if (each.name in imported and _enters_by_output(each, selection))
        or (
            not _builds_itself(each)
            and _tests_its_output(each, tests.get(each.folder, ""), selection)
        )
    ]


def builder_of(package: Package, packages: Collection[Package]) -> Package | None:
    """Find the package whose script builds this one: itself, or the nearest around it."""
    return owner((each for each in packages if each.build_script), f"{package.folder}/")


def _imported_by(
    users: Collection[Package],
    candidates: Collection[Package],
    packages: Collection[Package],
    selection: Selection,
) -> list[Package]:
    by_name, found = {each.name: each for each in candidates if each.name and each.folder}, []
    for path in selection.files if by_name else ():
        if (user := owner(packages, path)) in users:
            names = _IMPORTED.findall(user.site.text("", path)) if user else []
            found += [by_name[name] for name in names if by_name.get(name, user) is not user]
    return list(dict.fromkeys(found))


def runs_its_output(package: Package, packages: Collection[Package], selection: Selection) -> bool:
    return _tests_its_output(package, _test_texts(package, packages, selection), selection)


def installed_copies(user: Package, packages: Collection[Package]) -> list[str]:
    """List the project's packages of which `user` has a copy in `node_modules`, and no link."""
    site, copies = user.site, []
    for package in (p for p in with_dependencies([user], packages) if p.name in user.needs):
        places = (site.path(folder, "node_modules", package.name) for folder in (user.folder, ""))
        installed = next(filter(os.path.exists, places), None)
        tables = (user.manifest.get(key) for key in _DEPENDENCIES)
        asked = "".join(str(t.get(package.name, "")) for t in tables if isinstance(t, dict))
        is_local = asked.startswith(("workspace:", "file:"))
        if is_local and installed and os.path.realpath(installed) != site.path(package.folder):
            copies.append(package.folder)
    return copies


def _builds_itself(package: Package) -> bool:
    return bool(re.search("build|compile|tsc", package.script("pretest") + package.script("test")))


def _enters_by_output(package: Package, selection: Selection) -> bool:
    entries = [os.path.normpath(e) for key in _ENTRIES for e in _strings(package.manifest.get(key))]
    code = [entry for entry in entries if not entry.endswith((".json", ".d.ts"))]
    if not code:
        return not package.site.has(package.folder, "index.js", "index.ts")
    sources = {package.relative(path) for path in selection.files if package.holds(path)}
    return any(entry not in sources or _is_output(entry, sources) for entry in code)


def _is_output(path: str, sources: Collection[str]) -> bool:
    """Tell whether a path lies in a folder of built files, which git may track."""
    folder = path.partition("/")[0]
    has_own = any(each.startswith(f"{folder}/") for each in sources)
    has_src = any(each.startswith("src/") for each in sources)
    return folder in _OUTPUTS and (has_src or not has_own)


def _tests_its_output(package: Package, tests: str, selection: Selection) -> bool:
    sources = {package.relative(path) for path in selection.files if package.holds(path)}
    names = "|".join(_OUTPUTS)
    folders = re.findall(rf"""["'`](?:\.\.?/)*({names})["'`/]""", tests)
    folders += re.findall(rf"(?:^|[\s=])(?:\./)?({names})/", package.script("test"))
    itself = rf"""["'](?:{re.escape(package.name or "..")}(?:/[\w./-]+)?|[./]*\.\./?)["']"""
    is_imported = re.search(rf"(?:from |require\(|import\(){itself}", tests)
    return any(_is_output(folder, sources) for folder in set(folders)) or bool(
        is_imported and _enters_by_output(package, selection)
    )


def _test_texts(package: Package, packages: Collection[Package], selection: Selection) -> str:
    tests = (path for path in selection.files if package.holds(path) and is_test(path))
    own = [path for path in tests if owner(packages, path) is package][:_MOST_TESTS_READ]
    return "\n".join(package.site.text("", path) for path in own)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
