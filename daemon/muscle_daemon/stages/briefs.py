"""Build the context that a model is sent with the code: guidelines, guidance and outlines."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import anyio

from muscle_daemon.domain.finding import Finding, by_severity
from muscle_daemon.domain.memory import GuidanceLine
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import one_line
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.stages import change_map, guidelines, neighbours, planning, prompt
from muscle_daemon.stages.bundles import Bundle
from muscle_daemon.stages.change_map import Change, kind_of
from muscle_daemon.stages.context import StageContext
from muscle_daemon.stages.guidelines import Guidelines
from muscle_daemon.stages.neighbours import Neighbour
from muscle_daemon.stages.pieces import Piece
from muscle_daemon.stages.prompt import View
from muscle_daemon.symbols.index import Index
from muscle_daemon.system.process import ProcessError
from muscle_daemon.workspace.tree import Tree

_MOST_KNOWN = 15
_LEAST_OUTLINE_BYTES = 2000
_SOURCE_PER_OUTLINE = 4


class Brief(NamedTuple):
    text: str
    lessons: list[GuidanceLine]
    neighbours: list[Neighbour]
    short_text: str = ""
    """This has no excerpts, and of a diff only the changed lines and those beside them."""


class Briefs:
    def __init__(
        self,
        context: StageContext,
        tree: Tree,
        rules: Guidelines,
        outline_bytes: int,
        known: Iterable[Finding],
        background: str,
        *,
        is_narrow: bool,
        intent: str = "",
        change: Change | None = None,
    ) -> None:
        """`intent` says what the work is for, and `change` is given when a diff is reviewed."""
        self.change = change
        self.index = Index(tree, context.cache)
        self.leftovers: list[Neighbour] = []
        self._intent = intent
        self._is_narrow = is_narrow
        self.tree = tree
        self.views: dict[Source, View] = {}
        self.warnings: set[str] = set()
        self._context = context
        self._rules = rules
        self._outline_bytes = outline_bytes
        self._background = guidelines.quoted(background)
        self._known: defaultdict[str, list[Finding]] = defaultdict(list)
        for finding in known:
            self._known[finding.file].append(finding)

    @property
    def may_read_others(self) -> bool:
        return self._outline_bytes > 0

    async def view(self, source: Source) -> View:
        if source not in self.views:
            view = functools.partial(prompt.view_of, source, self._context)
            self.views[source] = await anyio.to_thread.run_sync(view)
        return self.views[source]

    def orders(self, bundle: Bundle) -> list[str]:
        """Return the user's instructions for a bundle. Changing them invalidates cached answers."""
        rules, cut = self._rules.fitted([piece.source.path for piece in bundle])
        self.warnings.update(cut)
        return [prompt.section("GUIDELINES", rules), prompt.section("BACKGROUND", self._background)]

    def premises(self, bundle: Bundle) -> list[object]:
        """Return what else, beside the code and the orders, an answer about a bundle rests on.

        Commit messages are left out, so that committing reviewed work costs no second review.
        """
        shared = self.change.shared_files if self.change else []
        locks = [p for p in self.change.paths if kind_of(p) == "lock file"] if self.change else []
        left = [(each.path, each.text.rpartition("|")[2]) for each in self._leftovers_of(bundle)]
        return [self._intent, [(s.path, s.digest) for s in shared], locks, left]

    def purpose(self) -> str:
        said = [self._intent, self.change.history if self.change else ""]
        return prompt.section("INTENT", guidelines.quoted("\n".join(said)))

    def code(self, piece: Piece, *, tight: bool = False) -> str:
        view, in_a_diff = self.views[piece.source], self.change is not None
        return prompt.code(piece, view, in_a_diff=in_a_diff, tight=tight)

    @contextlib.contextmanager
    def warning_on_failure(self) -> Iterator[None]:
        """Turn a failed search or parse into a warning, as a review can go on without it."""
        try:
            yield
        except (RefusedError, ProcessError) as error:
            self.warnings.add(f"The model was not shown all callers and callees. {error}")

    async def for_finder(self, bundle: Bundle) -> Brief:
        paths, recall = sorted({piece.source.path for piece in bundle}), self._context.lessons_for
        guidance = await recall(paths) if recall else []
        # A diff or one file needs the most context. A folder's bundles hold much of their own.
        share = sum(piece.size for piece in bundle) // _SOURCE_PER_OUTLINE
        room = self._outline_bytes if self._is_narrow else max(share, _LEAST_OUTLINE_BYTES)
        near = await self.outline(bundle, room) + self._leftovers_of(bundle)
        sections = [
            *self.orders(bundle),
            self.purpose(),
            await self.change_section({piece.source for piece in bundle}),
            prompt.section("LESSONS", "\n".join(f"- {line.text}" for line in guidance)),
            prompt.section("ANALYZERS", self._analyzed(bundle)),
        ]
        text = prompt.joined([*sections, *outlined(near), *map(self.code, bundle)])
        short_text = prompt.joined([*sections, *(self.code(p, tight=True) for p in bundle)])
        return Brief(text, guidance, near, short_text)

    async def outline(self, bundle: Bundle, room: int) -> list[Neighbour]:
        for piece in bundle:
            await self.view(piece.source)
        with self.warning_on_failure():
            room = min(room, self._outline_bytes)
            return await neighbours.around(bundle, self.views, self.tree, room, self.index)
        return []

    async def change_section(self, shown: Collection[Source]) -> str:
        if self.change is None:
            return ""
        shared = self.change.shared_files if self.may_read_others else []
        sendable = [s for s in shared if not planning.reason_to_withhold(s, named=True)]
        views = {}
        for source in sendable:
            with contextlib.suppress(UnreadableError):
                views[source] = await self.view(source)
        described = change_map.describe(self.change, shown, views, self.tree.paths)
        return prompt.section("CHANGE", described)

    def _leftovers_of(self, bundle: Bundle) -> list[Neighbour]:
        return [
            leftover
            for leftover in self.leftovers
            for source, first, last, *_ in bundle
            if leftover.cause and leftover.cause[0] == source.path
            if first <= leftover.cause[1] <= last
        ]

    def _analyzed(self, bundle: Bundle) -> str:
        inside = [
            finding
            for piece in bundle
            for finding in self._known.get(piece.source.path, [])
            if piece.first <= finding.line <= piece.last and finding.severity != "INFO"
        ]
        rows = []
        for finding in sorted(inside, key=by_severity)[:_MOST_KNOWN]:
            verb = "suspected" if finding.state == "lead" else "reported"
            rows.append(f"- {verb} at {finding.file}:{finding.line}: {finding.title}")
        return "\n".join(one_line(row, 300) for row in rows)


def outlined(near: Sequence[Neighbour]) -> list[str]:
    rows: dict[str, list[str]] = {"callee": [], "caller": [], "leftover": []}
    for neighbour in sorted(near, key=lambda neighbour: (neighbour.path, neighbour.first)):
        heading, _, code = neighbour.text.partition("\n")
        rows[neighbour.kind] += [code] if heading in rows[neighbour.kind] else [heading, code]
    return [prompt.section(f"{kind.upper()}S", "\n".join(lines)) for kind, lines in rows.items()]
