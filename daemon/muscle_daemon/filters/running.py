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
    """The index of the first stream that lost a line."""

    def with_note(self, status: int | None, whole: str) -> list[str]:
        """Return the streams with a note that says what was cut and if the command failed."""
        ending = "did not finish" if status is None else f"FAILED with exit status {status}"
        failure = "" if status == 0 else f"the command {ending}. "
        cut = f"cut {self.removed:,} of {self.lines:,} lines"
        note = f"[muscle: {failure}Filter {self.filter.name} {cut}. Whole output: {whole}]\n"
        return [text + note if n == self.first_cut else text for n, text in enumerate(self.streams)]


async def choose(filters: Sequence[Filter], command: str) -> Filter | None:
    """Return the first filter that matches the command. Raise ProcessError if the worker fails."""
    if filters == built_in():
        return built_in_for(command)
    index = (await _apply(filters, command, [], failed=False))["index"]
    return None if index is None else filters[index]


async def apply(
    filters: Sequence[Filter], command: str, files: Sequence[str], *, failed: bool
) -> Shortened | None:
    """Apply the first matching filter. Return None if none matches or nothing is cut."""
    answer = await _apply(filters, command, files, failed=failed)
    index = answer.pop("index")
    return Shortened(filters[index], **answer) if answer.get("removed") else None


async def test(filters: Sequence[Filter]) -> list[list[str]]:
    """Run each filter's inline tests, and return a list of failures for each filter."""
    return await Worker(worker.test, timeout=_SECONDS).run([each.model_dump() for each in filters])


async def _apply(
    filters: Sequence[Filter], command: str, files: Sequence[str], *, failed: bool
) -> dict[str, Any]:
    rules = [each.model_dump(exclude={"tests"}) for each in filters]
    answer = await Worker(worker.apply, timeout=_SECONDS).run(rules, command, files, failed)
    if "error" in answer:
        raise ProcessError(answer["error"])
    return answer
