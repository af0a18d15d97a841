"""Build the prompt that the model is sent in each iteration of a session."""

from collections.abc import Sequence

from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.generation.records import Iteration, IterationVerdict, Strategy
from muscle_daemon.generation.survey import ShownFile, Survey
from muscle_daemon.models import schemas
from muscle_daemon.models.dialects import Prompt
from muscle_daemon.system.prompts import BUNDLED, Prompts

_MOST_PROBLEMS = 30
_MOST_OUTPUTS = 3
_MOST_NAMES = 200
_MOST_ATTEMPTS = 4
_ABOUT_PACKS = (
    "For reading only. Its paths start at the project's root, and `12|` is a line number."
)
_FILE = {
    "path": schemas.text(400),
    "note": schemas.text(400),
    # No bound: servers that turn a schema into a grammar spell out every repetition.
    "content": {"type": "string"},
    "delete": {"type": "boolean"},
}
_SCHEMA = schemas.list_under("files", schemas.record(_FILE, "note", "delete"), 100)


def build(
    task: str,
    language: str | None,
    strategy: Strategy,
    survey: Survey,
    verdict: IterationVerdict | None,
    earlier: Sequence[Iteration],
    advice: Sequence[str],
    pack: str = "",
    prompts: Prompts = BUNDLED,
) -> Prompt:
    sections = [
        _section("TASK", [task, f"Write it in {language}."] if language else [task]),
        _section("CONTEXT PACK", [_ABOUT_PACKS, pack] if pack else []),
        *map(_file, survey.shown),
        _section("FILES NOT SHOWN", _bullets(survey.unshown, _MOST_NAMES, len(survey.unshown))),
        *(_problem_sections(verdict) if verdict else []),
        _section("EARLIER ATTEMPTS", _attempts(earlier) if strategy != "repair" else []),
        _section("WHAT HELPED BEFORE", advice),
        _section("WHAT TO DO NOW", [prompts.text(strategy)]),
    ]
    return Prompt(prompts.text("generator"), "\n\n".join(filter(None, sections)), _SCHEMA)


def _file(file: ShownFile) -> str:
    lines = ["(read-only)" if file.locked else "", file.text.removesuffix("\n"), "### END OF FILE"]
    return _section(f"FILE {file.path}", lines)


def _problem_sections(verdict: IterationVerdict) -> list[str]:
    problems = [problem.text for problem in verdict.problems]
    with_output = [run for run in verdict.checks if run.output][:_MOST_OUTPUTS]
    return [
        _section("PROBLEMS", _bullets(problems, _MOST_PROBLEMS, verdict.problem_count)),
        *(_section(f"OUTPUT OF {run.label}", [run.output]) for run in with_output),
    ]


def _attempts(earlier: Sequence[Iteration]) -> list[str]:
    """Summarise recent attempts, which the model would repeat, as each request stands alone."""
    lines = []
    for iteration in earlier[-_MOST_ATTEMPTS:]:
        notes = "; ".join(f"{change.path}: {change.note}" for change in iteration.changes)
        left = iteration.verdict.problem_count if iteration.verdict else 0
        lines.append(f"- {one_line(notes, 600) or 'No file changed.'} Problems left: {left}.")
    return lines


def _bullets(items: Sequence[str], most: int, total: int) -> list[str]:
    rest = [f"- ... and {total - most:,} more"] if total > most else []
    return [f"- {plain(item, 1000)}".replace("\n", "\n  ") for item in items[:most]] + rest


def _section(title: str, lines: Sequence[str]) -> str:
    return "\n".join([f"### {title}", *lines]) if lines else ""
