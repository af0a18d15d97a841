"""Ask a model, in batches, whether the places that lessons match make their mistakes."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import get_args

from muscle_daemon.analyzers.learned import RunnableTrigger
from muscle_daemon.domain.finding import Origin
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.domain.tool import RefusedError, clipped
from muscle_daemon.languages import is_test
from muscle_daemon.lessons import places, verdicts
from muscle_daemon.lessons.places import Place
from muscle_daemon.lessons.verdicts import MatchVerdict, Word
from muscle_daemon.memory import transaction
from muscle_daemon.models import schemas
from muscle_daemon.models.dialects import Prompt
from muscle_daemon.models.session import ModelSession
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import neighbours, prompt
from muscle_daemon.stages.context import StageContext, StageResult
from muscle_daemon.symbols.index import Index
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.settings import Settings
from muscle_daemon.system.tasks import gather
from muscle_daemon.workspace.tree import Tree

_BATCH_BYTES = 45_000
_BATCH_PLACES = 30
_MOST_BATCHES = 100
_LEAST_AROUND = 10
_MOST_AROUND = 40
_MOST_NAMES = 4
_DEFINITION_LINES = 40


@dataclass
class Judge:
    request: Request
    settings: Settings
    session: ModelSession
    tree: Tree
    context: StageContext
    store: bool = True
    warnings: list[str] = field(default_factory=list)
    asked: int = 0
    """This counts the places that got a new verdict."""

    async def settle(
        self, outcome: StageResult, triggers: Sequence[RunnableTrigger], sources: Sequence[Source]
    ) -> None:
        """Get a verdict on each of a stage's leads that has none, and apply all verdicts."""
        matches = outcome.findings + outcome.outside_change
        found = await places.of(matches, triggers, sources, self.context)
        known = await self.request.database.read(verdicts.by_id, [place.key for place in found])
        shown = set(map(id, outcome.findings))
        leads = [p for p in found if p.finding.state == "lead" and id(p.finding) in shown]
        fresh = await self.verdicts_on([place for place in leads if place.key not in known])
        places.apply(outcome, found, known | {verdict.id: verdict for verdict in fresh})

    async def verdicts_on(self, unjudged: Sequence[Place]) -> list[MatchVerdict]:
        sections = {}
        for place in sorted(unjudged, key=lambda place: place.trigger.id):
            with contextlib.suppress(RefusedError):  # The model may not see that file.
                sections[place.key] = place, _shown(place, await self.tree.lines(place.source.path))
        index = Index(self.tree, self.context.cache)
        lessons = {place.trigger.id: place.trigger for place, _ in sections.values()}
        described = {name: await self._lesson(each, index) for name, each in lessons.items()}
        batches = itertools.islice(_batches([*sections.values()]), _MOST_BATCHES)
        answers = await gather(functools.partial(self._ask, batch, described) for batch in batches)
        given = [verdict for answer in answers for verdict in answer]
        self.asked += len(given)
        return given

    async def _ask(
        self, batch: Sequence[tuple[Place, str]], lessons: dict[str, str]
    ) -> list[MatchVerdict]:
        sections = []
        for name, own in itertools.groupby(batch, lambda pair: pair[0].trigger.id):
            sections += [lessons[name], *(text for _, text in own)]
        by_id = {place.id: place for place, _ in batch}
        item = {
            "place": {"type": "string", "enum": list(by_id)},
            "reason": schemas.text(400),
            "verdict": {"type": "string", "enum": list(get_args(Word))},
        }
        schema = schemas.list_under("verdicts", schemas.record(item, "reason"), len(by_id) + 2)
        listed = tuple(
            {
                "id": name,
                "file": p.finding.file,
                "line": p.finding.line,
                "end_line": p.finding.end_line,
            }
            for name, p in by_id.items()
        )
        instructions = self.session.prompts.text("judge")
        question = Prompt(instructions, prompt.joined(sections), schema, places=listed)
        answer = await self.session.ask("judge", question, "verdicts")
        given = []
        for row in (row for row in answer.items if isinstance(row, dict)):
            word = next((w for w in get_args(Word) if w == str(row.get("verdict")).lower()), None)
            if word and (place := by_id.pop(str(row.get("place")), None)):
                given.append(
                    MatchVerdict(
                        id=place.key,
                        lesson=place.trigger.id,
                        file=place.source.path,
                        line=place.finding.line,
                        verdict=word,
                        reason=one_line(self.tree.mask(str(row.get("reason") or "")[:2000]), 400),
                        by=answer.by.label if answer.by else "model",
                    )
                )
        if by_id:
            why = answer.failure.reason if answer.failure else "the reply left them out"
            self.warnings.append(f"Matches of lessons stay leads, to be judged later: {why}.")
        if given and self.store:
            await transaction.run(
                self.request, lambda c: verdicts.record(c, given, self.settings.memory)
            )
        return given

    async def _lesson(self, trigger: RunnableTrigger, index: Index) -> str:
        rows = [f"Mistake: {trigger.title}", f"Question: {trigger.question}"]
        rows = [one_line(row, 700) for row in rows]
        for origin in trigger.origins[:1]:
            rows.append(one_line(f"It was fixed in {origin.file}: {origin.subject}", 400))
            rows += (trigger.diff or _excerpt(origin)).split("\n")
        if self.settings.review.context_bytes:
            with contextlib.suppress(RefusedError, ProcessError):
                rows += await self._definitions(f"{trigger.title} {trigger.question}", index)
        return prompt.section("LESSON", "\n".join(rows))

    async def _definitions(self, words: str, index: Index) -> list[str]:
        """Quote what a lesson names in code spans, where the project defines that name once."""
        names = [*dict.fromkeys(neighbours.CODE_SPAN.findall(words))][:_MOST_NAMES]
        excerpts = []
        for targets in (await index.defining(names)).values():
            if len(own := [each for each in targets if not is_test(each.path)]) == 1:
                [(path, definition)] = own
                last = min(definition.last, definition.first + _DEFINITION_LINES)
                numbers = range(definition.first, last + 1)
                excerpts.append(neighbours.excerpt(path, await self.tree.lines(path), numbers))
        return [clipped(text, 2500) for text in excerpts]


def _excerpt(origin: Origin) -> str:
    """Show the few lines of a fix that a rule file keeps."""
    sides = ("-", origin.before), ("+", origin.after)
    return "\n".join(sign + line for sign, text in sides for line in text.split("\n") if line)


def _shown(place: Place, lines: Sequence[str]) -> str:
    """Quote the function that holds a match. Of a long one, quote its heading and the near part."""
    match = place.finding
    first = max(1, min(place.first, match.line - _LEAST_AROUND), match.line - _MOST_AROUND)
    last = min(len(lines), max(place.last, match.end_line + 3), match.end_line + _MOST_AROUND)
    rows = [
        f"{number}{'>' if match.line <= number <= match.end_line else ''}|{plain(text, 200)}"
        for number in sorted({place.first, *range(first, last + 1)})
        for text in lines[number - 1 : number]
        if text.strip()
    ]
    return prompt.section(f"PLACE {place.id} {prompt.heading(match.file)}", "\n".join(rows))


def _batches(sections: Sequence[tuple[Place, str]]) -> Iterator[list[tuple[Place, str]]]:
    batch: list[tuple[Place, str]] = []
    size = 0
    for place, text in sections:
        if batch and (len(batch) == _BATCH_PLACES or size + len(text) > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append((place, text))
        size += len(text)
    if batch:
        yield batch
