"""Run one pass of a model over one bundle, keeping the claims that can be found in the code."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import anyio

from muscle_daemon.domain import quotes
from muscle_daemon.domain.finding import Finding, with_code
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest, one_line
from muscle_daemon.models.answers import MOST_ITEMS
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.inquiry import Question
from muscle_daemon.models.session import ModelSession
from muscle_daemon.stages import pieces, placing, prompt
from muscle_daemon.stages.briefs import Brief, Briefs
from muscle_daemon.stages.bundles import Bundle
from muscle_daemon.stages.context import Briefing
from muscle_daemon.stages.depth import Depth
from muscle_daemon.stages.pieces import Piece
from muscle_daemon.stages.prompt import View
from muscle_daemon.stages.replies import Entry, NewReply, Passage, Replies

# How often a bundle may be halved. A cut-off reply has been paid for; a rejected prompt has not.
_HALVINGS = {"cut_off": 2, "timed_out": 2, "too_long": 6}


@dataclass
class FinderResult:
    findings: list[Finding] = field(default_factory=list)
    dropped: int = 0
    failures: list[tuple[Piece, str]] = field(default_factory=list)
    cached: bool = False
    by: Endpoint | None = None
    passages: list[Passage] = field(default_factory=list)
    tokens: int = 0


class Finder:
    def __init__(
        self, session: ModelSession, depth: Depth, briefs: Briefs, replies: Replies
    ) -> None:
        self.lenses = depth.lenses(session.prompts)
        self.briefings: dict[Bundle, Briefing] = {}
        self._session = session
        self._pressure = depth.pressure
        self._briefs = briefs
        self._replies = replies

    def keys(self, bundle: Bundle) -> list[str]:
        """Return the cache key of each pass over a bundle.

        Guidance and excerpts are left out, so that neither a new rule nor an edit elsewhere makes
        unchanged code cost another request. An answer records the callees that it was shown.
        """
        code = [(piece.source.path, piece.digest) for piece in bundle]
        given = self._briefs.orders(bundle), self._briefs.premises(bundle)
        common = digest(self._instructions(bundle), given, code)
        return [digest(common, lens) for lens in self.lenses]

    def question(
        self, bundle: Bundle, brief: Brief, lens: str, found: Sequence[Finding] = ()
    ) -> Question:
        rows = "\n".join(one_line(f"- {f.file}:{f.line}: {f.title}", 400) for f in found)
        number = self.lenses.index(lens) + 1
        # A provider charges little for a repeated opening. An agent pays in full, and can read.
        is_short = number > 1 and self._session.asks_an_agent("find")
        text = brief.short_text if is_short else brief.text
        sections = [text, prompt.section("FOUND", rows), prompt.section("LENS", lens)]
        instructions, opening = self._instructions(bundle), prompt.joined(sections)
        question = Question("find", instructions, opening, "findings", prompt.FINDING, 50)
        return question._replace(pass_number=number)

    async def run(
        self, bundle: Bundle, brief: Brief, lens: str, key: str, found: Sequence[Finding] = ()
    ) -> FinderResult:
        """Ask for the defects in a bundle, other than those that earlier passes have `found`."""
        result = FinderResult()

        async def ask() -> NewReply:
            nonlocal result
            result = await self._ask(bundle, brief, lens, found, halvings=0)
            by = None if result.failures else result.by
            return NewReply(_packed(bundle, result), by, result.passages)

        entry, shared = await self._replies.once("find", key, ask)
        return unpacked(bundle, entry, self._briefs.views) if shared else result

    def _instructions(self, bundle: Bundle) -> str:
        name = "finder"
        if self._pressure:
            prose = all(piece.source.language.kind == "prose" for piece in bundle)
            name = "design" if prose else "pressure"
        return prompt.joined(map(self._session.prompts.text, (name, "findings")))

    def _at_its_cause(self, claim: Any, bundle: Bundle, brief: Brief) -> Any:
        """Move a claim about code that a change broke or missed to the line of that change."""
        quote = claim.get("quote") if isinstance(claim, dict) else None
        needle = quotes.strip_whitespace(quotes.unnumbered(quote)) if isinstance(quote, str) else ""
        if len(needle) < quotes.MIN_QUOTE_LENGTH:
            return None
        for caller in brief.neighbours:
            code = quotes.strip_whitespace(quotes.unnumbered(caller.text.partition("\n")[2]))
            if caller.cause and claim.get("file") == caller.path and needle in code:
                path, line = caller.cause
                source = next(piece.source for piece in bundle if piece.source.path == path)
                lines = self._briefs.views[source].lines
                verb = "misses" if caller.kind == "leftover" else "breaks"
                # `harmed_place` reads this sentence.
                where = f"It {verb} {caller.path}:{caller.first}. {claim.get('description', '')}"
                place = {"file": path, "line": line, "quote": "".join(lines[line - 1 : line])}
                return claim | place | {"description": where, "fix": None}
        return None

    def _rested_on(self, findings: list[Finding], bundle: Bundle, brief: Brief) -> list[Passage]:
        """List the other code on which an answer rests: all callees, and what its findings name."""
        text = " ".join(f"{f.quote} {f.title} {f.description}" for f in findings)
        near = (n for n in brief.neighbours if n.kind == "callee" or n.name in text)
        # An agent reads with its own tools, so only its words show which files it used.
        named = {word.rstrip(".") for word in re.findall(r"[\w./-]+", text)}
        others = (named & self._briefs.tree.paths.keys()) - {piece.source.path for piece in bundle}
        return [*(Passage(n.path, n.first, n.last) for n in near), *map(Passage, sorted(others))]

    async def _ask(
        self, bundle: Bundle, brief: Brief, lens: str, found: Sequence[Finding], halvings: int
    ) -> FinderResult:
        answer, passages = await self._replies.ask(self.question(bundle, brief, lens, found))
        failure, paths = answer.failure, sorted({piece.source.path for piece in bundle})
        if not (failure and bundle in self.briefings):
            self.briefings[bundle] = Briefing(brief.lessons, paths, failure is None)
        place = functools.partial(placing.place, pieces=bundle, views=self._briefs.views)
        claims = answer.items[:MOST_ITEMS]
        placed = await anyio.to_thread.run_sync(
            lambda: [place(c) or place(self._at_its_cause(c, bundle, brief)) for c in claims]
        )
        findings = [finding for finding in placed if finding]
        dropped = len(answer.items) - len(findings)
        result = FinderResult(dropped=dropped, by=answer.by, tokens=answer.tokens)
        result.passages = self._rested_on(findings, bundle, brief) + (passages if findings else [])
        if failure and halvings < _HALVINGS.get(failure.kind, 0) and (halves := _halves(bundle)):
            for half in halves:
                half_brief = await self._briefs.for_finder(half)
                part = await self._ask(half, half_brief, lens, found, halvings + 1)
                result.failures += part.failures
                result.findings += part.findings
                result.passages += part.passages
                result.tokens += part.tokens
                result.dropped, result.by = max(result.dropped, part.dropped), part.by
        elif failure:
            result.failures = [(piece, failure.reason) for piece in bundle]
        # Findings salvaged from a broken reply are kept, unless the retry of a half repeats them.
        result.findings = _distinct(result.findings + findings)
        return result


def unpacked(bundle: Bundle, entry: Entry, views: Mapping[Source, View]) -> FinderResult:
    findings = [
        with_code(_shifted(Finding(**row), bundle[index].first), views[bundle[index].source].lines)
        for index, row in entry["findings"]
    ]
    return FinderResult(findings, entry["dropped"], cached=True)


def piece_with(finding: Finding, bundle: Bundle) -> int:
    return max(
        index
        for index, piece in enumerate(bundle)
        if piece.source.path == finding.file and piece.first <= finding.line
    )


def _packed(bundle: Bundle, result: FinderResult) -> Entry:
    """Make a cache entry with lines relative to their piece, which may move within its file."""
    rows = [
        (index, _shifted(finding, -bundle[index].first).model_dump(exclude={"frame"}))
        for finding in result.findings
        for index in [piece_with(finding, bundle)]
    ]
    return {"findings": rows, "dropped": result.dropped, "tokens": result.tokens}


def _shifted(finding: Finding, by: int) -> Finding:
    return finding.model_copy(update={"line": finding.line + by, "end_line": finding.end_line + by})


def _halves(bundle: Bundle) -> list[Bundle]:
    parts = tuple(pieces.halve(bundle[0])) if len(bundle) == 1 else bundle
    return [parts[: len(parts) // 2], parts[len(parts) // 2 :]] if len(parts) > 1 else []


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    first: dict[tuple[object, ...], Finding] = {}
    for finding in findings:
        first.setdefault((finding.file, finding.line, finding.title.lower()), finding)
    return list(first.values())
