"""Age rules, counting only reviews that could have found a rule's mistake and did not."""

import bisect
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from muscle_daemon.domain import globs
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.text import digest
from muscle_daemon.memory import rules
from muscle_daemon.system.settings import MemorySettings

_VERSIONS_KEPT = 10


@dataclass(frozen=True)
class Sweep:
    """A review that read every file under a folder in full."""

    folder: str
    digests: Mapping[str, str]
    failed: frozenset[str]
    """These are the files and folders that some stage could not finish."""
    with_model: bool


def age(connection: Connection, sweep: Sweep, settings: MemorySettings) -> set[str]:
    """Count a clean review for each rule it covered, and return the ids of rules that aged out."""
    paths, aged = sorted(sweep.digests), []
    versions: dict[str, str | None] = {}
    for rule in rules.ageing(connection):
        if rule.evidence.open or not _could_find(rule, sweep):
            continue
        if rule.scope not in versions:
            versions[rule.scope] = _version(rule.scope, paths, sweep)
        if version := versions[rule.scope]:
            rule.clean_reviews += 1
            # Looking again at the same code is no new evidence.
            rule.clean_versions += version not in rule.versions
            rule.versions = [version, *(v for v in rule.versions if v != version)][:_VERSIONS_KEPT]
            if rule.clean_versions >= settings.archive_after and not rule.confirmed:
                rule.archived_by = "age"
            aged.append(rule)
    rules.save(connection, aged)
    return {rule.id for rule in aged if rule.archived_by}


def _could_find(rule: Rule, sweep: Sweep) -> bool:
    inside = sweep.folder in globs.folders_above(globs.folder_of(rule.scope) + "/")
    return inside and (rule.kind is not None or sweep.with_model)


def _version(scope: str, paths: list[str], sweep: Sweep) -> str | None:
    """Return a digest of the files in a scope, or None if the review did not cover them all."""
    if any(path.endswith("/") or globs.matches(scope, path) for path in sweep.failed):
        return None
    folder = globs.folder_of(scope)
    start, end = (bisect.bisect_left(paths, bound) for bound in (folder, folder + "\U0010ffff"))
    covered = [sweep.digests[path] for path in paths[start:end] if globs.matches(scope, path)]
    return digest(covered)[:12] if covered else None
