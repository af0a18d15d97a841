"""Choose which passages of the files go into a context pack, within its token limit."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from muscle_client.wire.errors import MuscleError
from muscle_daemon.context_packs import packs, words
from muscle_daemon.context_packs.packs import Omission, Pack, Part
from muscle_daemon.domain.tokens import CODE_BYTES
from muscle_daemon.languages import language_of
from muscle_daemon.languages.definitions import defined_in, end_of
from muscle_daemon.workspace.tree import shown

NOT_NEEDED = "little in it fits the task"

_MAX_PASSAGE_LINES = 40
_MAX_SIGNATURE_LENGTH = 160
_MAX_OMISSIONS = 500
_LESSONS, _OUTLINES, _OMISSIONS = 0.15, 0.2, 0.1
"""The shares of a pack that guidance, outlines and omissions may take. Excerpts get the rest."""
_MIN_SCORE_SHARE = 0.15
"""The fraction of the best passage's score that a passage needs in order to be shown."""


class Text(NamedTuple):
    path: str
    digest: str
    lines: Sequence[str]
    """The file's lines, with secrets masked."""
    score: float


class _Passage(NamedTuple):
    path: str
    span: range
    name: str | None
    """The name of the definition that the passage holds or is part of."""
    signature: int | None
    """The number of the definition's first line, if that line is in this passage."""
    counts: Counter[str]


def distil(
    blank: Pack, texts: Sequence[Text], lessons: Sequence[str], gaps: Sequence[Omission]
) -> Pack:
    """Fill a blank pack with guidance, excerpts and outlines from `texts`, which are best first.

    A pack with a scope uses all its room. Without a scope, weak passages are left out.
    """
    ranked = _ranked(f"{blank.task}\n{blank.acceptance or ''}", texts)
    least = 0 if blank.scope or not ranked else _MIN_SCORE_SHARE * ranked[0][0]
    wanted = [passage for score, passage in ranked if score >= least]
    draft = _Draft(blank, texts, gaps, {passage.path for passage in wanted})
    total = blank.max_tokens * CODE_BYTES
    if (room := total - draft.size()) < 0:
        needed = -(-draft.size() // CODE_BYTES)
        message = f"The task alone takes {needed:,} tokens, and the bound is {blank.max_tokens:,}."
        raise MuscleError("TOO_LARGE", message, "Raise --max-tokens, or shorten the task.")
    draft.add_lessons(lessons, draft.size() + room * _LESSONS)
    ceiling = total - min(room * _OMISSIONS, 60 * (len(texts) + len(gaps)))
    draft.add(wanted, ceiling - room * _OUTLINES, whole=True)
    draft.add([passage for _, passage in ranked if passage.signature], ceiling, whole=False)
    draft.add(wanted, ceiling, whole=True)
    while draft.pack.named < len(draft.pack.left_out) and draft.size() <= total:
        draft.pack.named += 1
    draft.pack.named -= draft.size() > total
    return draft.pack


class _Draft:
    """A pack being built. Each addition is measured in the final text, so the limit holds."""

    def __init__(
        self, blank: Pack, texts: Sequence[Text], gaps: Sequence[Omission], wanted: set[str]
    ) -> None:
        self._wanted = wanted
        self.pack, self._gaps = blank.model_copy(deep=True), gaps
        self._texts = {text.path: text for text in texts}
        self._chosen = dict.fromkeys(self._texts, (frozenset[int](), frozenset[int]()))
        """The line numbers chosen from each file, for its excerpts and for its outline."""
        self._parts: dict[str, Part] = {}
        self._update_pack()

    def size(self) -> int:
        return len(packs.markdown(self.pack).encode())

    def add_lessons(self, lessons: Sequence[str], ceiling: float) -> None:
        for lesson in lessons:
            self.pack.lessons.append(lesson)
            if self.size() > ceiling:
                self.pack.lessons.pop()

    def add(self, passages: Sequence[_Passage], ceiling: float, *, whole: bool) -> None:
        size = self.size()
        for passage in passages:
            path = passage.path
            before = excerpt, outline = self._chosen[path]
            span = passage.span if whole else [passage.signature or 0]
            added = (len(self._texts[path].lines[n - 1][:400]) + 3 for n in span)
            if span[0] in excerpt or size + sum(added) > ceiling:
                continue
            chosen = (excerpt.union(span), outline) if whole else (excerpt, outline.union(span))
            self._choose(path, chosen)
            if (grown := self.size()) <= ceiling:
                size = grown
            else:
                self._choose(path, before)

    def _choose(self, path: str, chosen: tuple[frozenset[int], frozenset[int]]) -> None:
        text, (excerpt, outline) = self._texts[path], chosen
        self._chosen[path] = chosen
        self._parts[path] = Part(
            file=path,
            digest=text.digest,
            lines=len(text.lines),
            outline=[_row(text, n)[:_MAX_SIGNATURE_LENGTH] for n in sorted(outline - excerpt)],
            excerpt=list(_rows(text, sorted(excerpt))),
            shown=len(excerpt),
        )
        self._update_pack()

    def _update_pack(self) -> None:
        used = [path for path in self._texts if any(self._chosen[path])]
        unused = [
            Omission(file=path, reason="no room" if path in self._wanted else NOT_NEEDED)
            for path in self._texts
            if path not in used
        ]
        self.pack.parts = [self._parts[path] for path in used]
        self.pack.left_out = [*unused, *self._gaps[:_MAX_OMISSIONS]]
        self.pack.left_out_count = len(unused) + len(self._gaps)


def _ranked(task: str, texts: Sequence[Text]) -> list[tuple[float, _Passage]]:
    counter, names = words.TermCounter(set(words.terms(task))), set(words.names(task))
    passages = [passage for text in texts for passage in _passages(text, counter)]
    frequency = Counter(term for passage in passages for term in passage.counts)
    rarity = {term: math.log(1 + len(passages) / holders) for term, holders in frequency.items()}
    best = max((text.score for text in texts), default=0) or 1
    file_weights = {text.path: (0.1 + text.score / best) ** 2 for text in texts}

    def score(passage: _Passage) -> float:
        in_name = set(words.stems(passage.name or ""))
        fit = math.fsum(
            rarity[term] * (times / (times + 1) + (term in in_name))
            for term, times in passage.counts.items()
        )
        return file_weights[passage.path] * (0.1 + fit) * (4 if passage.name in names else 1)

    return sorted(((score(passage), passage) for passage in passages), key=lambda pair: -pair[0])


def _passages(text: Text, counter: words.TermCounter) -> Iterator[_Passage]:
    """Split a file at its definitions, so that an excerpt starts where a reader would."""
    lines, is_code = text.lines, language_of(text.path).kind == "code"
    names = {n: name for n, line in enumerate(lines, 1) if is_code and (name := defined_in(line))}
    defined = {_with_preamble(lines, number): number for number in names}
    starts = sorted({1, *defined}) if lines else []
    for start, following in zip(starts, [*starts[1:], len(lines) + 1], strict=False):
        definition = defined.get(start)
        end = end_of(lines, definition) + 1 if definition else start
        for first in range(start, following, _MAX_PASSAGE_LINES):
            span = range(first, min(first + _MAX_PASSAGE_LINES, following))
            body = words.identifiers("\n".join(line[:400] for line in lines[first - 1 : span[-1]]))
            name = names[definition] if definition and first < end else None
            signature = definition if definition in span else None
            yield _Passage(text.path, span, name, signature, counter.counts(body))


def _with_preamble(lines: Sequence[str], number: int) -> int:
    """Return the line where a definition starts, including decorators and comments above it."""
    while number > 1 and lines[number - 2].lstrip().startswith(("@", "#", "//", "/*", "*")):
        number -= 1
    return number


def _rows(text: Text, numbers: Sequence[int]) -> Iterator[str]:
    for before, number in zip([0, *numbers], numbers, strict=False):
        if 0 < before < number - 1:
            yield "..."
        yield _row(text, number)


def _row(text: Text, number: int) -> str:
    return f"{number}|{shown(text.lines[number - 1])}"
