"""Ask the worker to choose, apply or test filters."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from muscle_client.wire.launch import python_command
from muscle_daemon.filters.definitions import Filter, built_in, built_in_for
from muscle_daemon.system import process
from muscle_daemon.system.process import ProcessError

_WORKER = "muscle_daemon.filters.worker"
_SECONDS = 45


class Shortened(NamedTuple):
    filter: Filter
    streams: list[str]
    lines: int
    removed: int
    first_cut: int
    """The first stream that lost a line."""

    def with_note(self, status: int | None, whole: str) -> list[str]:
        """The streams, with a last line that says what was cut, and whether the command failed."""
        ending = "did not finish" if status is None else f"FAILED with exit status {status}"
        note = (
            f"[muscle: {f'the command {ending}. ' * (status != 0)}Filter {self.filter.name} cut "
            f"{self.removed:,} of {self.lines:,} lines. Whole output: {whole}]\n"
        )
        return [text + note * (n == self.first_cut) for n, text in enumerate(self.streams)]


async def choose(filters: Sequence[Filter], command: str) -> Filter | None:
    """The first that matches. Like the others here, it may raise ProcessError."""
    if filters == built_in():
        return built_in_for(command)
    index = (await _ask("apply", filters, command=command, files=[]))["index"]
    return None if index is None else filters[index]


async def apply(
    filters: Sequence[Filter], command: str, files: Sequence[str], *, failed: bool
) -> Shortened | None:
    """None if no filter matches, or the first that does finds nothing to cut."""
    answer = await _ask("apply", filters, command=command, files=files, failed=failed)
    index = answer.pop("index")
    return Shortened(filters[index], **answer) if answer.get("removed") else None


async def test(filters: Sequence[Filter]) -> list[list[str]]:
    """For each filter, how its inline tests fail."""
    faults: list[list[str]] = await _ask("test", filters)
    return faults


async def _ask(task: str, filters: Sequence[Filter], **more: Any) -> Any:
    rules = [each.model_dump(exclude=None if task == "test" else {"tests"}) for each in filters]
    request = json.dumps({"task": task, "filters": rules, **more}).encode()
    command, env = python_command(_WORKER)
    done = await process.run(command, cwd="/", env=env, stdin=request, timeout=_SECONDS)
    if done.status:
        raise ProcessError(done.complaint)
    answer = json.loads(done.stdout)
    if "error" in answer:
        raise ProcessError(answer["error"])
    return answer
