"""Ask the worker to choose, apply or test filters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from muscle_daemon.filters import worker
from muscle_daemon.filters.definitions import Filter, built_in, built_in_for
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.workers import Worker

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
    index = (await _apply(filters, command, [], failed=False))["index"]
    return None if index is None else filters[index]


async def apply(
    filters: Sequence[Filter], command: str, files: Sequence[str], *, failed: bool
) -> Shortened | None:
    """None if no filter matches, or the first that does finds nothing to cut."""
    answer = await _apply(filters, command, files, failed=failed)
    index = answer.pop("index")
    return Shortened(filters[index], **answer) if answer.get("removed") else None


async def test(filters: Sequence[Filter]) -> list[list[str]]:
    """For each filter, how its inline tests fail."""
    return await Worker(worker.test, timeout=_SECONDS).run([each.model_dump() for each in filters])


async def _apply(
    filters: Sequence[Filter], command: str, files: Sequence[str], *, failed: bool
) -> dict[str, Any]:
    rules = [each.model_dump(exclude={"tests"}) for each in filters]
    answer = await Worker(worker.apply, timeout=_SECONDS).run(rules, command, files, failed)
    if "error" in answer:
        raise ProcessError(answer["error"])
    return answer
