"""Keep the results of the checks on a tree, by that tree's content and the environment."""

import contextlib
import hashlib
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from pydantic import Field, ValidationError
from pydantic_core import PydanticSerializationError

from muscle_client.wire.files import read_or_empty, remove_if_present, write_atomically
from muscle_client.wire.project import is_within
from muscle_client.wire.version import VERSION
from muscle_daemon.domain.evaluation import CheckResult
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest
from muscle_daemon.fixes.environment import CheckEnvironment

_KEPT = 8
# These differ between two terminals, or two turns of an agent, and no test depends on them.
_PASSING = re.compile(
    r"_|(?:OLD)?PWD|SHLVL|COLUMNS|LINES|GPG_TTY|WINDOWID|.*(?:SESSION|_PID).*"
    r"|(?:TERM|SSH_|TMUX|VSCODE_|CLAUDE|CODEX_|MUSCLE_).*"
)
_NOISE = re.compile(r"\.(?:log|tsbuildinfo|DS_Store|eslintcache|coverage(?:\..*)?)$")
_BUILT = re.compile(r"(?:^|/)(?:dist|build|lib|out|es|esm|cjs)$")


class Baseline(Record):
    results: list[CheckResult]
    real_failures: dict[str, str] = Field(
        default={}, description="The failing tests that the user's own tree has too, with causes."
    )
    tried_recording: bool = Field(
        default=False, description="Whether pytest was to record its tests whatever that costs."
    )


def key_of(env: CheckEnvironment, ignored: Collection[str]) -> str:
    """Digest all that the checks in a fresh copy depend on. Call this in a thread."""
    site, builds = env.bench.site, any(tool.builds for tool in env.tools)
    left_out = {p for p in ignored if _NOISE.search(p) or (builds and _BUILT.search(p))}
    programs = [tool.command[0] for tool in env.tools if tool.command] + [
        site.program("node") or ""
    ]
    libraries = [folder for tool in env.tools for folder in tool.libraries]
    return digest(
        VERSION,
        site.homes,
        list(_contents(env.root, "", {".git", *left_out})),
        [(tool.key, tool.skip) for tool in env.tools],
        [_stamp(path, env.root) for path in programs + libraries],
        sorted(pair for pair in site.env.items() if not _PASSING.fullmatch(pair[0])),
        env.settings.checks.model_dump(),
    )


def load(folder: str, key: str) -> Baseline | None:
    try:
        baseline = Baseline.model_validate_json(read_or_empty(path := _path(folder, key)))
        os.utime(path)
    except (ValidationError, OSError):
        return None
    return baseline


def store(folder: str, key: str, baseline: Baseline) -> None:
    """Keep a baseline in which every tool gave a verdict. Failing to do so only costs time."""
    if any(result.run.status == "error" for result in baseline.results):
        return
    # A suite that could not start excuses any later failure, though its cause may have passed.
    tests = (result for result in baseline.results if result.run.kind == "test")
    if any(each.run.status == "failed" and not each.tests for each in tests):
        return
    kept = baseline.model_copy(update={"results": _without_code(baseline.results)})
    with contextlib.suppress(OSError, PydanticSerializationError):
        os.makedirs(folder, 0o700, exist_ok=True)
        write_atomically(_path(folder, key), kept.model_dump_json().encode(), 0o600)
        paths = [os.path.join(folder, name) for name in os.listdir(folder)]
        for path in sorted(paths, key=os.path.getmtime)[:-_KEPT]:
            remove_if_present(path)


def _path(folder: str, key: str) -> str:
    return os.path.join(folder, f"{key}.json")


def _without_code(results: Sequence[CheckResult]) -> list[CheckResult]:
    return [replace(r, problems=[p._replace(rewrite=()) for p in r.problems]) for r in results]


def _contents(root: str, folder: str, left_out: Collection[str]) -> Iterator[tuple[str, object]]:
    with os.scandir(os.path.join(root, folder)) as listed:
        entries = sorted(listed, key=lambda entry: entry.name)
    for entry in entries:
        if (path := os.path.join(folder, entry.name)) in left_out:
            continue
        if entry.is_symlink():
            yield path, (os.readlink(entry.path).replace(root, ""), _stamp(entry.path, root))
        elif entry.is_dir():
            yield from _contents(root, path, left_out)
        else:
            content = hashlib.sha256()
            with contextlib.suppress(PermissionError), open(entry.path, "rb") as file:
                while block := file.read(1 << 20):
                    content.update(block)
            yield path, (content.hexdigest(), os.access(entry.path, os.X_OK))


def _stamp(path: str, root: str) -> object:
    """Describe a program or a folder of libraries that lies outside the copy."""
    with contextlib.suppress(OSError):
        if path and not is_within(real := os.path.realpath(path), root):
            return real, os.stat(real).st_mtime_ns
    return None
