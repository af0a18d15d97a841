"""Quote the user's requests from a writer's transcript, and let source notes cite them."""

import os
import re
from collections.abc import Callable, Sequence

from pydantic import Field

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, plain, shown_path
from muscle_daemon.hosts import dialogue
from muscle_daemon.lanes.bookmarks import said_at
from muscle_daemon.lanes.deltas import Delta
from muscle_daemon.lanes.lane import Lane, RequestPlace, SourceGap
from muscle_daemon.system.masking import mask_told

Mask = Callable[[str], str]

WHOLE = 20_000
"""This is the most characters of one request that are ever shown."""

_MOST_QUOTED = 30
_ROOM = 8000
_ANSWER = 1500
_IN_A_NOTE = 2000
_MOST_TODOS = 20
_MOST_MASKED = 200_000
_CITATION = re.compile(r"(?s)((?:R\d{1,9}(?:, ?| )?)+)(?::(.*))?")


class Quote(Record):
    id: str = Field(description="What `lane save --source` cites.")
    at: str
    text: str
    gap: int | None = Field(default=None, description="The save that followed it, if one has.")
    delivered: bool = Field(default=True, description="False if the agent was never given it.")


class Conversation(Record):
    """What was said since the last save. It is read from the host's transcript, and not stored."""

    requests: list[Quote] = Field(
        default=[], description="The user's words, oldest first. They overrule the next action."
    )
    cut: bool = Field(default=False, description="Whether `lane requests` has more of them.")
    missing: str | None = Field(default=None, description="Why some cannot be quoted.")
    last_answer: str | None = None
    answered: bool = Field(default=False, description="Whether it came after the last request.")
    todos: list[str] = Field(default=[], description="What is open on the agent's to-do list.")
    outdated: bool = Field(
        default=False,
        description="Whether another clone saved after some of them. Then ask which holds.",
    )
    earlier: list[str] = Field(
        default=[], description="The ids of the latest requests in source gaps, not quoted here."
    )


def conversation(lane: Lane, prompts: int, masked: Mask) -> Conversation:
    """Quote what was said since the last save, after which hooks saw `prompts` requests."""
    places = [place for place in lane.requests if place.gap is None]
    whole = quotes(places[-_MOST_QUOTED:], masked)
    texts = fitted([quote.text for quote in whole], _ROOM)
    found = Conversation(
        requests=[q.model_copy(update={"text": t}) for q, t in zip(whole, texts, strict=True)],
        missing=why_missing(lane, places[-_MOST_QUOTED:], whole, prompts),
        earlier=[place.id for place in lane.requests if place.gap][-_MOST_QUOTED:],
    )
    found.outdated = any(quote.at[:19] <= lane.imported_save[:19] for quote in whole if quote.at)
    found.cut = len(places) > _MOST_QUOTED or found.requests != whole
    for bookmark in lane.bookmarks:
        if answer := said_at(bookmark.path, bookmark.answer):
            found.last_answer = _shown(answer.text, masked, _ANSWER)
            found.answered = all(quote.at <= answer.at and quote.delivered for quote in whole)
        listed = said_at(bookmark.path, bookmark.todos)
        todos = listed.text.splitlines() if listed else dialogue.open_tasks(bookmark.path)
        found.todos = [_shown(todo, masked, 200) for todo in todos[:_MOST_TODOS]] or found.todos
    return found


def quotes(places: Sequence[RequestPlace], masked: Mask) -> list[Quote]:
    return [quote for place in places if (quote := _quote(place, masked))]


def why_missing(
    lane: Lane, places: Sequence[RequestPlace], quoted: Sequence[Quote], prompts: int
) -> str | None:
    ids = {quote.id for quote in quoted}
    lost = [place.path for place in places if place.id not in ids]
    gone = [each.path for each in lane.bookmarks if not os.path.isfile(each.path)]
    if not lost and (prompts <= len(places) or (lane.bookmarks and not gone)):
        return None
    number = max(len(lost), prompts - len(places) + len(lost))
    cause = "the host named no transcript"
    if path := next(iter(lost + gone), None):
        state = "has changed" if os.path.isfile(path) else "is gone"
        cause = f"the transcript {one_line(shown_path(path), 300)} {state}"
    return (
        f"{number:,} of the user's requests cannot be quoted, as {cause}. "
        "They may overrule the next action, so ask the user what they were."
    )


def fitted(texts: Sequence[str], room: int) -> list[str]:
    """Cut the longest texts until all fit, so that a pasted log pushes no short request out."""
    lengths = sorted(map(len, texts))
    for index, length in enumerate(lengths):
        if length > (share := room // (len(lengths) - index)):
            return [_ends(text, share) for text in texts]
        room -= length
    return list(texts)


def with_citations(lane: Lane, delta: Delta, masked: Mask) -> Delta:
    """Put the user's words into the source notes that cite requests, as `R2` or `R2: why` does."""
    places, notes = {place.id: place for place in lane.requests}, []
    cited, has_own_words = list[str](), False
    for note in delta.sources:
        found = _CITATION.fullmatch(note) if lane.requests_seen else None
        ids = re.findall(r"R\d+", found[1]) if found else []
        unknown = [each for each in ids if not 0 < int(each[1:]) <= lane.requests_seen]
        if found and unknown and found[2] is None:
            message = f"Lane {lane.label} has no request {unknown[0]}, so nothing was saved."
            hint = f"`muscle lane requests {lane.label}` lists them."
            raise MuscleError("INVALID_PARAMS", message, hint)
        if not found or unknown:
            notes.append(note)
            has_own_words = True
            continue
        remark = f" ({found[2].strip()})" if (found[2] or "").strip() else ""
        for each in ids:
            quote = _quote(places[each], masked) if each in places else None
            words = f': "{_ends(quote.text, _IN_A_NOTE)}"' if quote else ""
            notes.append(f"{each}{words}{remark}")
        cited += ids
    if not cited:
        return delta
    items = delta.items | {"source": notes}
    return delta.model_copy(
        update={"items": items, "cited": cited, "only_cites": not has_own_words}
    )


def account_for(lane: Lane, delta: Delta, covered: set[int], prompts: int) -> None:
    """Strike off the requests and gaps that a save accounts for, and note the gap that it leaves.

    A source note in the writer's own words accounts for every request since the last save.
    """
    left = [p for p in lane.requests if p.id not in delta.cited and p.gap not in covered]
    # A request that no agent got stays in the brief, unless a later writer accounts for it.
    own = {each.path for each in lane.bookmarks if lane.is_written_by(each.session)}
    for_all = bool(delta.sources) and not delta.only_cites
    waiting = [p for p in left if p.is_queued and (p.path in own or not for_all)]
    unsaved = [place for place in left if place.gap is None and place not in waiting]
    gaps = [gap for gap in lane.gaps if gap.version not in covered]
    for gap in [*gaps]:
        if cited := sum(p.gap == gap.version and p.id in delta.cited for p in lane.requests):
            remaining = sum(place.gap == gap.version for place in left)
            gap.requests = max(gap.requests - cited, remaining)
            if not remaining:
                gaps.remove(gap)
    if not delta.sources or (delta.only_cites and unsaved):
        number = len(unsaved) if delta.sources else max(prompts, len(unsaved))
        gaps.append(SourceGap(version=lane.version + 1, requests=number))
        for place in unsaved:
            place.gap = lane.version + 1
    lane.gaps, lane.requests = gaps, [place for place in left if place.gap or place in waiting]


def _quote(place: RequestPlace, masked: Mask) -> Quote | None:
    said = said_at(place.path, place.offset)
    if not said or said.kind not in ("request", "queued") or said.at != place.at:
        return None
    text = _shown(said.text, masked, WHOLE)
    return Quote(id=place.id, at=said.at, text=text, gap=place.gap, delivered=not place.is_queued)


def _shown(text: str, masked: Mask, limit: int) -> str:
    # Masking comes first, since half of a secret would not be recognised.
    return plain(_ends(mask_told(masked(_ends(text, _MOST_MASKED))), limit), 6 * limit)


def _ends(text: str, limit: int) -> str:
    """Cut out a text's middle. What the user wants comes before or after what they pasted."""
    if len(text) <= limit:
        return text
    half = max(limit - 5, 2) // 2
    return f"{text[:half]} […] {text[-half:]}"
