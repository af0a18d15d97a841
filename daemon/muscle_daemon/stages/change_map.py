"""Describe the whole of a change, for requests that each see only a part of it."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import one_line
from muscle_daemon.domain.tool import clipped
from muscle_daemon.languages.modules import folders_up_from
from muscle_daemon.stages import planning
from muscle_daemon.stages.prompt import View

_MAP_BYTES = 3000
_DIFF_BYTES = 800
_ALL_DIFFS_BYTES = 2400
_MOST_NAMES = 6
_LOCK_FILES = {
    "package.json": "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock",
    "pyproject.toml": "uv.lock poetry.lock pdm.lock",
    "Pipfile": "Pipfile.lock",
    "go.mod": "go.sum",
    "Cargo.toml": "Cargo.lock",
    "Gemfile": "Gemfile.lock",
    "composer.json": "composer.lock",
    "pubspec.yaml": "pubspec.lock",
    "mix.exs": "mix.lock",
    "Package.swift": "Package.resolved",
}
_KINDS = {
    "lock file": rf"(^|/)({'|'.join(map(re.escape, ' '.join(_LOCK_FILES.values()).split()))})$",
    "manifest": rf"(^|/)({'|'.join(map(re.escape, _LOCK_FILES))}|requirements[\w.-]*\.txt"
    r"|setup\.(py|cfg)|pom\.xml|build\.gradle(\.kts)?|[\w.]+\.csproj)$",
    "migration": r"(^|/)(migrations?|migrate|alembic/versions)/",
    "schema": r"\.(proto|graphql|gql|prisma|avsc|xsd|sql|thrift)$|(^|[/._-])schemas?[./]"
    r"|(^|/)(openapi|swagger)[\w.-]*\.(json|ya?ml)$",
}


@dataclass
class Change:
    sources: Sequence[Source]
    skipped: Sequence[Gap]
    """These files changed too, but are not reviewed, as with deleted files and lock files."""
    origin: str
    """This says which two versions are compared, for a model that can read the checkout itself."""
    history: str
    """This holds the branch's name and the commit messages, masked."""
    definitions: dict[Source, list[str]] = field(default_factory=dict)
    """Maps each source to the names of the definitions that were changed or removed in it."""
    sweeps: list[str] = field(default_factory=list)
    repeats: set[Source] = field(default_factory=set)
    """These sources are not sent, because they only repeat one of the sweeps."""

    @property
    def paths(self) -> list[str]:
        return [*(source.path for source in self.sources), *(gap.file for gap in self.skipped)]

    @property
    def shared_files(self) -> list[Source]:
        """List the manifests, schemas and migrations, which matter to all parts of a change."""
        return [source for source in self.sources if kind_of(source.path) not in ("", "lock file")]


def kind_of(path: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, path)), "")


def describe(
    change: Change, shown: Collection[Source], views: Mapping[Source, View], paths: Collection[str]
) -> str:
    """Write the map for a request that has the `shown` sources. `paths` are the project's files."""
    rows = {gap.file: f"{gap.reason}, not shown" for gap in change.skipped}
    rows |= {source.path: _summary(source, change, source in shown) for source in change.sources}
    listed = [
        one_line(f"- {path}{f' ({kind})' if kind else ''}: {rows[path]}", 400)
        for path in sorted(rows, key=lambda path: (not kind_of(path), path))
        for kind in [kind_of(path)]
    ]
    elsewhere = [
        source for source in change.shared_files if source not in shown and source in views
    ]
    diffs = [clipped(_diff(source, views[source]), _DIFF_BYTES) for source in elsewhere]
    parts = [
        change.origin,
        clipped("\n".join(listed), _MAP_BYTES),
        *_unchanged_lock_files(rows, paths),
        *(f"Repeated edit, shown once: {sweep}" for sweep in change.sweeps),
        clipped("\n".join(diffs), _ALL_DIFFS_BYTES),
    ]
    return "\n".join(filter(None, parts))


def _summary(source: Source, change: Change, is_shown: bool) -> str:
    if source.before is None:
        said = [f"new, {source.line_count} lines"]
    else:
        said = [f"+{sum(h.added for h in source.hunks)} -{sum(h.removed for h in source.hunks)}"]
        if source.before.path != source.path:
            said.append(f"was {source.before.path}")
    if is_shown:
        said.append("below")
    elif source in change.repeats:
        said.append("only the repeated edit, not shown")
    elif planning.reason_to_withhold(source, named=False):
        said.append("not shown in any request")
    elif names := change.definitions.get(source):
        said.append(f"in {', '.join(names[:_MOST_NAMES])}{', ...' if names[_MOST_NAMES:] else ''}")
    return "; ".join(said)


def _unchanged_lock_files(changed: Collection[str], paths: Collection[str]) -> Iterator[str]:
    for manifest in sorted(changed):
        names = _LOCK_FILES.get(posixpath.basename(manifest), "").split()
        near = (posixpath.join(at, name) for at in folders_up_from(manifest) for name in names)
        lock = next((path for path in near if path in paths), None)
        if lock and lock not in changed:
            yield one_line(f"{manifest} changed, and its lock file {lock} did not.", 400)


def _diff(source: Source, view: View) -> str:
    rows = [f"+|{line}" for line in view.lines] if source.before is None else []
    for start, added, old_start, removed in source.hunks:
        rows += [f"-|{line}" for line in view.old_lines[old_start - 1 : old_start - 1 + removed]]
        rows += [f"+|{line}" for line in view.lines[start - 1 : start - 1 + added]]
    return "\n".join(one_line(row, 200) for row in [f"Changed in {source.path}:", *rows[:200]])
