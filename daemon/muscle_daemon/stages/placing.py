"""Turn a model's claims into findings, keeping only claims whose quote is in the code."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from muscle_daemon.domain import quotes
from muscle_daemon.domain.finding import CATEGORIES, SEVERITIES, Finding, Fix, Severity, with_code
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.stages.pieces import Piece, deletions
from muscle_daemon.stages.prompt import View, heading
from muscle_daemon.system.masking import MASK, mask

_SEVERITY_WORDS: dict[str, Severity] = {name.lower(): name for name in SEVERITIES}
_SEVERITY_WORDS |= {"blocker": "CRITICAL", "error": "HIGH", "major": "HIGH", "minor": "LOW"}


def place(claim: Any, pieces: Sequence[Piece], views: Mapping[Source, View]) -> Finding | None:
    """Return the finding that `claim` describes, or None if it is malformed or about other code."""
    if not isinstance(claim, dict):
        return None
    file, quote, title, description = (
        value if isinstance(value := claim.get(name), str) else ""
        for name in ("file", "quote", "title", "description")
    )
    quote = quote or str(claim.get("code") or claim.get("snippet") or "")
    pieces = _named(file, pieces)
    if not pieces or not (title or description).strip():
        return None
    source = pieces[0].source
    view, hint = views[source], quotes.line_hint(claim.get("line"))
    forms = [quote, quotes.unnumbered(quote), mask(quote[:4000], view.secrets)]
    spans = next(filter(None, (_spans(text, pieces, view, hint) for text in forms)), None)
    if not spans:
        return None
    first, last = min(spans, key=lambda s: (quotes.distance(s, hint), not source.touches(*s)))
    fix = _fix(claim.get("fix"), view)
    category = str(claim.get("category")).strip().lower().replace(" ", "_")
    finding = Finding(
        file=source.path,
        line=first,
        end_line=last,
        severity=severity_of(claim) or "MEDIUM",
        category=category if category in CATEGORIES else "correctness",
        title=one_line(mask((title.strip() or description)[:20_000], view.secrets), 200),
        description=plain(mask(description[:20_000].strip(), view.secrets), 2000),
        source="model",
        fix=fix,
        auto_fixable=fix is not None,
    )
    return with_code(finding, view.lines)


def severity_of(claim: Mapping[str, Any]) -> Severity | None:
    return _SEVERITY_WORDS.get(str(claim.get("severity")).strip().lower())


def _named(file: str, pieces: Sequence[Piece]) -> list[Piece]:
    """Find the named file's pieces. The name may omit leading folders if only one file fits."""
    file = file.strip().removeprefix("./")
    exact = [p for p in pieces if file in (p.source.path, heading(p.source.path))]
    close = exact or [p for p in pieces if file and p.source.path.endswith("/" + file)]
    return close if len({piece.source for piece in close}) == 1 else []


def _spans(quote: str, pieces: Sequence[Piece], view: View, hint: int) -> list[tuple[int, int]]:
    if not (needle := quotes.strip_whitespace(quote)):
        return []
    spans = quotes.spans(quote, view.lines, [(piece.first, piece.last) for piece in pieces], hint)
    return spans or [span for piece in pieces for span in _deleted(needle, piece, view)]


def _deleted(needle: str, piece: Piece, view: View) -> Iterator[tuple[int, int]]:
    """Find a quote among a piece's deleted lines, and yield the line where they used to be."""
    for at, old, count in deletions(piece.source, piece.first, piece.last):
        gone = [quotes.strip_whitespace(line) for line in view.old_lines[old - 1 : old - 1 + count]]
        if needle in (gone if len(needle) < quotes.MIN_QUOTE_LENGTH else "".join(gone)):
            line = max(1, min(at, piece.last))
            yield line, line


def _fix(value: Any, view: View) -> Fix | None:
    """Return the model's proposed fix if it replaces existing code and involves no secret."""
    old, new = (value.get(side) if isinstance(value, dict) else None for side in ("old", "new"))
    if not isinstance(old, str) or not isinstance(new, str) or old == new or not old.strip():
        return None
    safe = all(
        MASK not in t and plain(t, 4000) == t and mask(t, view.secrets) == t for t in (old, new)
    )
    return Fix(old=old, new=new) if safe and old in "\n".join([*view.lines, ""]) else None
