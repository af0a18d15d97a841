"""Gather the code and the history that a description of a bug points to. No model takes part."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.text import one_line
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.investigation.report import Gathered, Place, Why
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.symbols.index import Index
from muscle_daemon.workspace import clues, searching, skipping
from muscle_daemon.workspace.clues import Mention, Term
from muscle_daemon.workspace.past import FileDiff, Past
from muscle_daemon.workspace.searching import Match, Query
from muscle_daemon.workspace.tree import Tree, shown

_BEFORE, _AFTER = 5, 3
_EXCERPT_LINES = 25
_FILES_PER_TERM = 100
_FRAGMENTS = 5
_COMMON = 20
_USES = {"message": 2, "name": 3, "word": 1}
_MOST_COMMITS = 8
_DIFF_ROWS = 40
_DIFF_FILES = 12
_SAMPLE = re.compile(r"(?:^|/)(?:examples?|samples?|demos?|docs?|benchmarks?)/")
_COMMENT = re.compile(r"\s*(?:#|//|/?\*|:\w|\"\"\")|.*``")
_ABOUT_CI = re.compile(r"\bCI\b|(?i:\bin ci\b|continuous integration|github actions|jenkins)")
_CI_FILE = re.compile(
    r"\.(?:github/workflows|circleci|buildkite|ci)/|\.gitlab-ci\.yml$|\.travis\.yml$"
    r"|azure-pipelines\.yml$|Jenkinsfile$"
)


class _Clue(NamedTuple):
    term: Term
    query: Query
    paths: list[str]


async def gather(tree: Tree, text: str, target: str, most: int) -> Gathered:
    """Gather up to `most` places, searching under `target` but taking named files from anywhere."""
    mentions, terms = await anyio.to_thread.run_sync(
        lambda: (clues.mentions(text), clues.terms(text))
    )
    gatherer = _Gatherer(tree, target, most)
    await gatherer.follow(mentions)
    if target in tree.paths:
        await gatherer.whole(target, "target")
    if _ABOUT_CI.search(text):
        await gatherer.ci()
    try:
        await gatherer.search(terms)
    except RefusedError as error:
        gatherer.evidence.searched = False
        gatherer.evidence.gaps.append(f"The search was not finished. {error}")
    if gatherer.left_out:
        gatherer.evidence.gaps.append(f"{gatherer.left_out:,} more places were left out.")
    return gatherer.evidence


async def add_history(evidence: Gathered, past: Past, target: str) -> None:
    """Add git's log, diffs and blame to the evidence. It may raise `RefusedError` part-way."""
    try:
        evidence.commits = await past.log(evidence.files or [target], _MOST_COMMITS)
        changed = await past.uncommitted(target, evidence.files)
    except MuscleError as error:
        raise RefusedError(error.message) from None
    evidence.uncommitted = abridged(changed)
    for place in evidence.places:
        if place.why == "use" or not place.lines:
            continue
        # The line that fails is often not the one that changed, so all of the excerpt counts.
        try:
            blamed = await past.blame(place.file, place.start, place.start + len(place.lines) - 1)
        except RefusedError as error:
            place.uncommitted = any(diff.file == place.file for diff in changed)
            if not place.uncommitted:
                evidence.gaps.append(f"No blame for {place.file}. {error}")
            continue
        place.uncommitted = None in blamed.values()
        known = {c.commit: c for c in blamed.values() if c and c.commit not in past.boundary}
        place.last_change = known[await past.latest(list(known))] if known else None
    if past.boundary:
        evidence.gaps.append("This clone is shallow, so its older history was not seen.")


def abridged(diffs: Sequence[FileDiff]) -> list[FileDiff]:
    kept = []
    for diff in diffs[:_DIFF_FILES]:
        if (extra := len(diff.rows) - _DIFF_ROWS) > 0:
            rows = [*diff.rows[:_DIFF_ROWS], f"[cut: {extra:,} more lines]"]
            diff = FileDiff(file=diff.file, rows=rows)
        kept.append(diff)
    if len(diffs) > len(kept):
        kept[-1].rows.append(f"[cut: {len(diffs) - len(kept):,} more files]")
    return kept


class _Gatherer:
    def __init__(self, tree: Tree, target: str, most: int) -> None:
        self.evidence = Gathered()
        self.left_out = 0
        self._tree, self._target, self._most = tree, target, most
        self._index = Index(tree, None)

    async def follow(self, mentions: Sequence[Mention]) -> None:
        locate = clues.Locator(self._tree.paths, self._tree.git.root, self._target)
        missing = []
        for mention in mentions:
            paths = locate(mention.path)
            if mention.line and not paths:
                missing.append(mention.path)
            elif len(paths) > 2:
                self._gap(f"{one_line(mention.path, 100)} could be any of {len(paths)} files.")
                continue
            for path in paths:
                # A long trace must leave room for the searches.
                if len(self.evidence.places) >= self._most * 2 // 3:
                    self.left_out += 1
                else:
                    await self._named(path, mention)
        if missing := list(dict.fromkeys(missing)):
            rest = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
            names = one_line(", ".join(missing[:3]), 400)
            self._gap(f"Not among the project's readable files: {names}{rest}.")

    async def whole(self, path: str, why: Why) -> None:
        if path not in self.evidence.files and (lines := await self._lines(path)):
            self._add(path, 0, why, None, lines, 1, len(lines))

    async def ci(self) -> None:
        """Add the two CI files that mention tests most, since many others only run chores."""
        scores = {}
        for path in [path for path in self._tree.paths if _CI_FILE.match(path)][:50]:
            scores[path] = sum("test" in line.lower() for line in await self._lines(path))
        for path in sorted(scores, key=lambda path: -scores[path])[:2]:
            await self.whole(path, "ci")
        self.left_out += max(0, len(scores) - 2)

    async def search(self, terms: Sequence[Term]) -> None:
        tried = terms[: 2 * self._most]
        if len(tried) < len(terms):
            self._gap(f"{len(terms) - len(tried):,} more words were not searched for.")
        located = [clue for term in tried if (clue := await self._clue_for(term))]
        # A word that few files hold says the most about where to look.
        located.sort(key=lambda clue: (clue.term.kind == "word", len(clue.paths)))
        exact = any(place.line for place in self.evidence.places)
        uses: list[tuple[Term, Match]] = []
        for clue in located:
            term, vague = clue.term, clue.term.kind == "word"
            exact = exact or (not vague and bool(clue.paths))
            # Beside an exact clue, a plain word is worth following only if it is rare.
            if vague and len(clue.paths) > (3 if exact else _FILES_PER_TERM):
                continue
            defining, using = await self._matches(clue)
            for match in defining[:2]:
                lines = await self._tree.lines(match.path)
                around = (await self._index.facts(match.path)).around(match.line)
                end = next(each.last for each in around if each.name and each.name in match.text)
                self._add(match.path, match.line, "definition", term.text, lines, match.line, end)
            if term.kind == "message":
                for match in using[: _USES["message"]]:
                    await self._around(match.path, match.line, "message", clue.query.pattern)
            elif vague:
                if not exact:
                    uses += [(term, match) for match in using[: _USES["word"]]]
            # A name that is used all over and defined elsewhere is the language's or a library's.
            elif defining or len(using) <= _COMMON:
                uses += [(term, match) for match in using[: _USES["name"]]]
            if not vague:
                self.left_out += len(defining[2:]) + len(using[_USES[term.kind] :])
        for term, (path, line, _) in uses:
            self._add(path, line, "use", term.text, await self._tree.lines(path), line, line)

    async def _clue_for(self, term: Term) -> _Clue | None:
        parts = clues.fragments(term.text)[:_FRAGMENTS] if term.kind == "message" else []
        for pattern in [term.text, *parts]:
            query = Query(pattern, ignore_case=term.kind == "word")
            paths = await searching.candidates(self._tree, query, self._target)
            if paths := [p for p in paths if not skipping.by_name(p, self._target, None)]:
                return _Clue(term, query, paths)
        if term.kind != "word" and not re.fullmatch(r"\w+(?:Error|Exception)", term.text):
            self.evidence.not_found.append(one_line(term.text, 200))
        return None

    async def _matches(self, clue: _Clue) -> tuple[list[Match], list[Match]]:
        """Return a term's definitions and its uses, each with the likeliest first."""
        named, text = self.evidence.files, clue.term.text
        paths = sorted(
            clue.paths, key=lambda p: (not _is_code(p), _is_secondary(p), p not in named)
        )
        if len(paths) > _FILES_PER_TERM:
            self._gap(f"`{one_line(text, 60)}` was followed into {_FILES_PER_TERM} files only.")
        found = await searching.matches(self._tree, clue.query, paths[:_FILES_PER_TERM], 2000)
        if clue.term.kind == "message":
            return [], found
        whole = clue.term.kind == "name"
        # A plain word counts where it starts a name or a part of one.
        start = rf"(?<![A-Za-z])(?i:{re.escape(text)})|{re.escape(text.capitalize())}"
        fits = re.compile(rf"(?<![\w$]){re.escape(text)}(?![\w$])" if whole else start).search
        defining, using = [], []
        await self._index.load(match.path for match in found)
        seen = set()
        for match in (match for match in found if fits(match.text)):
            around = (await self._index.facts(match.path)).around(match.line)
            named_here = (d for d in around if fits(d.name) and d.name in match.text)
            # A definition's own name first occurs in its header. Later ones are uses.
            if (own := next(named_here, None)) and (match.path, own.first) not in seen:
                seen.add((match.path, own.first))
                defining.append((len(own.name), match))
            elif not re.match(r"\s*(?:import|from|use|#include)\b", match.text):
                using.append(match)
        using.sort(key=lambda match: bool(_COMMENT.match(match.text)) or not _is_code(match.path))
        closest = [match for _, match in sorted(defining)]
        return [match for match in closest if not _is_secondary(match.path)] or closest, using

    async def _named(self, path: str, mention: Mention) -> None:
        if not mention.line:
            await self.whole(path, "named")
        elif lines := await self._lines(path):
            if mention.line <= len(lines):
                await self._around(path, mention.line, "named", mention.name)
            else:
                self._gap(f"{path} has no line {mention.line}: the report may be of older code.")
                await self.whole(path, "named")

    async def _around(self, path: str, line: int, why: Why, term: str | None) -> None:
        lines = await self._tree.lines(path)
        first, last = max(1, line - _BEFORE), min(len(lines), line + _AFTER)
        self._add(path, line, why, term, lines, first, last)

    def _add(
        self,
        path: str,
        line: int,
        why: Why,
        term: str | None,
        lines: list[str],
        first: int,
        last: int,
    ) -> None:
        places, end = self.evidence.places, min(last, first + _EXCERPT_LINES - 1)
        for place in (place for place in places if place.file == path):
            # Each frame of a trace is kept, as its own line is what matters.
            seen = place.start <= line < place.start + len(place.lines) and why != "named"
            if place.line == line or (seen and (place.line or why == "use")):
                return
        if len(places) >= self._most:
            self.left_out += 1
            return
        excerpt = [shown(text) for text in lines[first - 1 : end]]
        term = term and one_line(term, 200)
        place = Place(
            file=path, line=line, why=why, term=term, start=first, lines=excerpt, more=last - end
        )
        places.append(place)

    async def _lines(self, path: str) -> list[str]:
        try:
            return await self._tree.lines(path)
        except RefusedError as error:
            self._gap(str(error))
            return []

    def _gap(self, text: str) -> None:
        if text not in self.evidence.gaps:
            self.evidence.gaps.append(text)


def _is_secondary(path: str) -> bool:
    """Tell whether a file is a test, an example, documentation or a benchmark."""
    return is_test(path) or _SAMPLE.search(path) is not None


def _is_code(path: str) -> bool:
    return language_of(path).kind == "code"
