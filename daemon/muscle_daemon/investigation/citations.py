"""Verify the citations in a model's causes, and drop each cause that has no real citation."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, get_args

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain import quotes
from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.investigation.report import Cause, CauseCitation, Confidence
from muscle_daemon.workspace.past import Past
from muscle_daemon.workspace.tree import Tree, checked_path, shown

_MOST_CAUSES = 12
_MOST_CITATIONS = 10
_QUOTE_LINES = 8
_CONFIDENCES: dict[str, Confidence] = {name: name for name in get_args(Confidence)}


class CheckedCauses(NamedTuple):
    causes: list[Cause]
    dropped_causes: int
    dropped_citations: int


async def check(
    claims: Sequence[Any], tree: Tree, past: Past | None, only: Collection[str] | None
) -> CheckedCauses:
    """Keep the causes with a real citation, in order. `only` limits which commits may be cited."""
    causes: list[Cause] = []
    dropped = 0
    for claim in claims[:_MOST_CAUSES]:
        if not isinstance(claim, dict):
            continue
        given = cited if isinstance(cited := claim.get("citations"), list) else []
        placed = [await _cite(item, tree, past, only) for item in given[:_MOST_CITATIONS]]
        dropped += len(given) - sum(map(bool, placed))
        citations = [c for index, c in enumerate(placed) if c and c not in placed[:index]]
        title, explanation, confirm = (
            tree.mask(_text(claim, name)[:20_000]) for name in ("title", "explanation", "confirm")
        )
        if citations and (title or explanation):
            cause = Cause(
                rank=len(causes) + 1,
                title=one_line(title or explanation, 200),
                explanation=plain(explanation, 2000),
                confidence=_CONFIDENCES.get(_text(claim, "confidence").lower(), "low"),
                citations=citations,
                confirm=plain(confirm, 1000),
            )
            causes.append(cause)
    return CheckedCauses(causes, len(claims) - len(causes), dropped)


async def _cite(
    item: Any, tree: Tree, past: Past | None, only: Collection[str] | None
) -> CauseCitation | None:
    if not isinstance(item, dict):
        return None
    file, quote, commit = (_text(item, name)[:4000] for name in ("file", "quote", "commit"))
    in_file = await _in_file(tree, file, quote, quotes.line_hint(item.get("line")))
    in_commit = await _in_commit(past, commit, quote) if past else None
    if in_commit is None or (only is not None and in_commit.commit not in only):
        return in_file
    if in_file is None:
        return in_commit
    return in_file.model_copy(update={"commit": in_commit.commit, "subject": in_commit.subject})


async def _in_file(tree: Tree, file: str, quote: str, hint: int) -> CauseCitation | None:
    try:
        path = checked_path(file)
        # Leading folders may be missing, if only one file fits.
        fitting = (
            [path] if path in tree.paths else [p for p in tree.paths if p.endswith(f"/{path}")]
        )
        if len(fitting) != 1:
            return None
        lines = await tree.lines(fitting[0])
    except RefusedError:
        return None
    for form in (quote, quotes.unnumbered(quote)):
        spans = await anyio.to_thread.run_sync(quotes.spans, form, lines, [(1, len(lines))], hint)
        if spans:
            first, last = min(spans, key=lambda span: quotes.distance(span, hint))
            rows = [shown(line) for line in lines[first - 1 : last]]
            if len(rows) > _QUOTE_LINES:
                rows[_QUOTE_LINES:] = [f"[cut: {len(rows) - _QUOTE_LINES} more lines]"]
            return CauseCitation(file=fitting[0], line=first, end_line=last, quote="\n".join(rows))
    return None


async def _in_commit(past: Past, name: str, quote: str) -> CauseCitation | None:
    # A name such as HEAD~1 can be guessed, so citing it proves nothing.
    if not re.fullmatch(r"[0-9a-fA-F]{7,64}", name):
        return None
    try:
        commit = await past.find(name)
        quote = quotes.unnumbered(quote)
        if quote and not await _commit_contains(
            past, commit.commit, quotes.strip_whitespace(quote)
        ):
            return None
    except (RefusedError, MuscleError):
        return None
    excerpt = plain(quote, 800) or None
    return CauseCitation(commit=commit.commit, subject=commit.subject, quote=excerpt)


async def _commit_contains(past: Past, commit: str, needle: str) -> bool:
    """Tell whether the text is in the commit's message, or in either side of its diff."""
    texts = [await past.message(commit)]
    for diff in await past.diff(commit):
        rows = [row.partition("|") for row in diff.rows]
        texts.append([code for mark, _, code in rows if mark != "-"])
        texts.append([code for mark, _, code in rows if not mark.endswith("+")])
    return len(needle) >= quotes.MIN_QUOTE_LENGTH and any(
        needle in quotes.strip_whitespace("".join(text)) for text in texts
    )


def _text(claim: dict[str, Any], name: str) -> str:
    value = claim.get(name)
    if isinstance(value, list):  # Steps to confirm a cause often come as a list.
        value = "\n".join(item for item in value if isinstance(item, str))
    return value.strip() if isinstance(value, str) else ""
