"""Choose what of some files goes into a pack, within its bound."""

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

_PASSAGE = 40
"""The most lines in one."""
_SIGNATURE = 160
_MOST_OMISSIONS = 500
_LESSONS, _OUTLINES, _OMISSIONS = 0.15, 0.2, 0.1
"""The shares of the room that these may take. Excerpts get the rest."""
_WORTH_SHOWING = 0.15
"""Of the best passage's worth."""


class Text(NamedTuple):
    path: str
    digest: str
    lines: Sequence[str]
    """Masked."""
    score: float


class _Passage(NamedTuple):
    path: str
    span: range
    name: str | None
    """What it defines, or is a part of."""
    signature: int | None
    """The line that defines it, if that is in this passage."""
    counts: Counter[str]


def distil(
    blank: Pack, texts: Sequence[Text], lessons: Sequence[str], gaps: Sequence[Omission]
) -> Pack:
    """`texts` come the best first. With a scope, spare room is filled; without, it is saved."""
    ranked = _ranked(f"{blank.task}\n{blank.acceptance or ''}", texts)
    least = 0 if blank.scope or not ranked else _WORTH_SHOWING * ranked[0][0]
    wanted = [passage for worth, passage in ranked if worth >= least]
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
    """Each addition is measured in the finished text, so the bound cannot be missed."""

    def __init__(
        self, blank: Pack, texts: Sequence[Text], gaps: Sequence[Omission], wanted: set[str]
    ) -> None:
        self._wanted = wanted
        self.pack, self._gaps = blank.model_copy(deep=True), gaps
        self._texts = {text.path: text for text in texts}
        self._chosen = dict.fromkeys(self._texts, (frozenset[int](), frozenset[int]()))
        """For each file, the lines of its excerpts and of its outline."""
        self._parts: dict[str, Part] = {}
        self._settle()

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
            lines = self._texts[path].lines
            if (
                span[0] in excerpt
                or size + sum(len(lines[n - 1][:400]) + 3 for n in span) > ceiling
            ):
                continue
            self._choose(
                path, (excerpt.union(span), outline) if whole else (excerpt, outline.union(span))
            )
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
            outline=[_row(text, n)[:_SIGNATURE] for n in sorted(outline - excerpt)],
            excerpt=list(_rows(text, sorted(excerpt))),
            shown=len(excerpt),
        )
        self._settle()

    def _settle(self) -> None:
        used = [path for path in self._texts if any(self._chosen[path])]
        unused = [
            Omission(file=path, reason="no room" if path in self._wanted else NOT_NEEDED)
            for path in self._texts
            if path not in used
        ]
        self.pack.parts = [self._parts[path] for path in used]
        self.pack.left_out = [*unused, *self._gaps[:_MOST_OMISSIONS]]
        self.pack.left_out_count = len(unused) + len(self._gaps)


def _ranked(task: str, texts: Sequence[Text]) -> list[tuple[float, _Passage]]:
    tally, names = words.TermCounter(set(words.terms(task))), set(words.names(task))
    passages = [passage for text in texts for passage in _passages(text, tally)]
    spread = Counter(term for passage in passages for term in passage.counts)
    rarity = {term: math.log(1 + len(passages) / holders) for term, holders in spread.items()}
    best = max((text.score for text in texts), default=0) or 1
    standing = {text.path: (0.1 + text.score / best) ** 2 for text in texts}

    def worth(passage: _Passage) -> float:
        in_name = set(words.stems(passage.name or ""))
        fit = math.fsum(
            rarity[term] * (times / (times + 1) + (term in in_name))
            for term, times in passage.counts.items()
        )
        return standing[passage.path] * (0.1 + fit) * (4 if passage.name in names else 1)

    return sorted(((worth(passage), passage) for passage in passages), key=lambda pair: -pair[0])


def _passages(text: Text, tally: words.TermCounter) -> Iterator[_Passage]:
    """A file cut at its definitions, so that an excerpt starts where a reader would."""
    lines, is_code = text.lines, language_of(text.path).kind == "code"
    names = {n: name for n, line in enumerate(lines, 1) if is_code and (name := defined_in(line))}
    defined = {_with_preamble(lines, number): number for number in names}
    starts = sorted({1, *defined}) if lines else []
    for start, following in zip(starts, [*starts[1:], len(lines) + 1], strict=False):
        own = defined.get(start)
        end = end_of(lines, own) + 1 if own else start
        for first in range(start, following, _PASSAGE):
            span = range(first, min(first + _PASSAGE, following))
            body = words.identifiers("\n".join(line[:400] for line in lines[first - 1 : span[-1]]))
            name = names[own] if own and first < end else None
            yield _Passage(text.path, span, name, own if own in span else None, tally.counts(body))


def _with_preamble(lines: Sequence[str], number: int) -> int:
    """Decorators and comments belong to the definition below them."""
    while number > 1 and lines[number - 2].lstrip().startswith(("@", "#", "//", "/*", "*")):
        number -= 1
    return number


def _rows(text: Text, numbers: Sequence[int]) -> Iterator[str]:
    for before, number in zip([0, *numbers], numbers, strict=False):
        yield from ["..."] * (0 < before < number - 1)
        yield _row(text, number)


def _row(text: Text, number: int) -> str:
    return f"{number}|{shown(text.lines[number - 1])}"
