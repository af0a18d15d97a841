"""Find the near copies of the code that a fix changed, which may still have its bug.

Each edit is cut out as tokens, with the code around it. Short runs of those tokens vote for places
in the tree, and the likeliest places are aligned with the code before and after the edit.
"""

import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import islice, pairwise
from sys import intern
from typing import Any, NamedTuple

from muscle_daemon import languages

_CONTEXT = 30  # This many tokens are compared on each side of an edit.
_LONGEST = 80  # A longer edit is compared in parts.
_LARGEST_HUNK = 4000  # A hunk with more tokens is a table or a rewrite, and slow to compare.
_CANDIDATES = 12  # This many places are aligned with each edit.
_COMMON = 150  # A seed that is found in more places says nothing about where a copy is.
_LEAST_SCORE = 0.45

_IMPORT = (
    rf"^[ \t]*(?:from [\w.]+ |pub )?(?:{languages.any_word('imports')})[ \t]+"
    r"(?:[^\n({=]*(?:\([^)=]*\)|\{[^}=(]*\}))?[^\n=({]*$"
    r"|^(?:const|let|var) [^=\n]+= require\([^)\n]*\)"
)
_DOCSTRING = r'^[ \t]*r?"{3}(?:[^"]|"(?!""))*"{3}(?![ \t]*[,.]|\s*\))'
_STRING = r""""{3}[\s\S]*?"{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`\n]*`"""
_TOKEN = re.compile(r"\w+|[<>=!:]=+|&&|\|\||[^\s,;\\]")
_MINIFIED = re.compile(r"^.{1000,}", re.M)
_DEFINITION = re.compile(rf"((async|export|pub) )*({languages.any_word('definitions')}) [\w(]")

_Tokens = tuple[str, ...]
_Step = tuple[int, int, int, int]
_Lines = set[tuple[str, int]]
_Index = dict[object, list[tuple[str, int]]]
_Row = dict[str, Any]


class _Code(NamedTuple):
    tokens: _Tokens
    lines: Sequence[int]


class _Edit(NamedTuple):
    """Holds the tokens around one edit. `span` and `removed` index `old`; `added` indexes `new`."""

    path: str
    old: _Tokens
    lines: Sequence[int]
    new: _Tokens
    span: range
    removed: list[int]
    added: list[int]

    def nearness(self, at: int) -> float:
        return math.exp(-max(0, self.span.start - 1 - at, at - self.span.stop) / 12)


def near_copies(
    fixes: Sequence[Sequence[Mapping[str, str]]], files: Mapping[str, str], most: int
) -> list[list[_Row]]:
    """List for each fix, best first, at most `most` places that look as its code did before."""
    families = {languages.family_of(change["path"]) for fix in fixes for change in fix}
    tree = {p: _read(p, text) for p, text in files.items() if languages.family_of(p) in families}
    parsed = [_edits(fix, tree) for fix in fixes]
    # Only the seeds of the edits are indexed, which keeps the index of a large tree small.
    index: _Index = {s: [] for edits, _ in parsed for edit in edits for _, s in _seeds(edit.old)}
    counts: Counter[str] = Counter()
    for path, code in tree.items():
        counts.update(code.tokens)
        for at, seed in _seeds(code.tokens):
            if seed in index and len(index[seed]) <= _COMMON:
                index[seed].append((path, at))
    total = counts.total() + 5000  # In a tiny tree, every word would otherwise seem common.
    rarity = {t: min(6.0, max(1.0, math.log(total / (n + 1)) - 2)) for t, n in counts.items()}
    results = []
    for edits, fixed in parsed:
        rows = []
        for edit in edits:
            places = islice(_places(edit, index), _CANDIDATES)
            found = (_compare(edit, path, tree[path], at, rarity) for path, at in places)
            for rank, row in enumerate(_best(filter(None, found), fixed)):
                # An edit to boilerplate has many copies, which must not crowd out the others'.
                rows.append(row | {"score": round(row["score"] - 0.04 * rank, 3)})
        results.append(_best(rows, fixed)[:most])
    return results


def _best(rows: Iterable[_Row], fixed: _Lines) -> list[_Row]:
    """Sort the good rows, and drop those that overlap a better one or the fix itself."""
    best, taken = [], set(fixed)
    for row in sorted(rows, key=lambda row: (-row["score"], row["file"], row["line"])):
        lines = [(row["file"], n) for n in range(row["line"] - 2, row["end_line"] + 3)]
        if row["score"] >= _LEAST_SCORE and taken.isdisjoint(lines[2:-2]):
            taken.update(lines)
            best.append(row)
    return best


def _read(path: str, text: str) -> _Code:
    """Split a file into tokens, without comments, imports, separators or minified lines."""
    marks = languages.spec_of(path).comments.split()
    comments = [r"/\*[\s\S]*?\*/" if mark == "/*" else re.escape(mark) + ".*" for mark in marks]
    # Strings are matched only so that a comment's mark inside one is left alone.
    pattern = re.compile("|".join([_IMPORT, _DOCSTRING, *comments, f"({_STRING})"]), re.M)
    text = _MINIFIED.sub("", text.removeprefix("\ufeff"))
    text = pattern.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)
    tokens: list[str] = []
    lines = array("I")
    for number, line in enumerate(text.replace("'", '"').split("\n"), 1):
        tokens += map(intern, _TOKEN.findall(line))
        lines.extend([number] * (len(tokens) - len(lines)))
    return _Code(tuple(tokens), lines)


def _steps(old: Sequence[object], new: Sequence[object]) -> list[_Step]:
    opcodes = SequenceMatcher(None, old, new, autojunk=len(new) > 1000).get_opcodes()
    return [(a, b, c, d) for tag, a, b, c, d in opcodes if tag != "equal"]


def _line_starts(lines: Sequence[int]) -> list[int]:
    return [at for at, line in enumerate(lines) if not at or lines[at - 1] != line]


def _hunks(old: _Code, new: _Code) -> list[_Step]:
    """List the bounds, in tokens of `old` and then of `new`, of each run of changed lines."""
    one, other = ([*_line_starts(code.lines), len(code.lines)] for code in (old, new))
    before = [old.tokens[a:b] for a, b in pairwise(one)]
    after = [new.tokens[a:b] for a, b in pairwise(other)]
    return [(one[a], one[b], other[c], other[d]) for a, b, c, d in _steps(before, after)]


def _edits(
    fix: Sequence[Mapping[str, str]], tree: Mapping[str, _Code]
) -> tuple[list[_Edit], _Lines]:
    """Return a fix's edits, and the lines of the tree where they are now."""
    edits: list[_Edit] = []
    fixed: _Lines = set()
    for change in fix:
        path = change["path"]
        old, new = _read(path, change["before"]), _read(path, change["after"])
        now = tree.get(path, new)
        drift = _hunks(new, now) if now != new else []
        for a, b, c, d in _hunks(old, new):
            heads = (new.tokens[c + at : c + at + 4] for at in _line_starts(new.lines[c:d]))
            # What stands beside a new function or type has nothing to do with it.
            defines = a == b and any(_DEFINITION.match(" ".join(head)) for head in heads)
            if not defines and max(b - a, d - c) <= _LARGEST_HUNK:
                edits += _split(path, old, new, (a, b, c, d))
            first, last = (c - 1, d + 1) if a == b or c == d else (c, d)
            first += sum(m - k - (j - i) for i, j, k, m in drift if j <= first)
            last += sum(m - k - (j - i) for i, j, k, m in drift if i < last)
            fixed.update((path, line) for line in now.lines[max(0, first) : last])
    return edits, fixed


def _split(path: str, old: _Code, new: _Code, hunk: _Step) -> Iterator[_Edit]:
    """Narrow a hunk to the tokens that changed, and yield each cluster of them as an edit."""
    a, b, c, d = hunk
    groups: list[list[_Step]] = []
    for i, j, k, m in _steps(old.tokens[a:b], new.tokens[c:d]):
        if not groups or a + j - groups[-1][0][0] > _LONGEST:
            groups.append([])
        groups[-1].append((a + i, a + min(j, i + _LONGEST), c + k, c + min(m, k + _LONGEST)))
    for group in groups:
        (a, _, c, _), (_, b, _, d) = group[0], group[-1]
        if a == b:  # An insertion within a line is placed by its neighbours in that line.
            a, b = max(hunk[0], a - 1), min(hunk[1], b + 1)
        left, start = max(0, a - _CONTEXT), max(0, c - _CONTEXT)
        yield _Edit(
            path,
            old.tokens[left : b + _CONTEXT],
            old.lines[left : b + _CONTEXT],
            new.tokens[start : d + _CONTEXT],
            range(a - left, b - left),
            [n - left for i, j, _, _ in group for n in range(i, j)],
            [n - start for _, _, k, m in group for n in range(k, m)],
        )


def _shape(tokens: _Tokens) -> str:
    """Return one character for each token, which is `w` for any word, so that names vanish."""
    return re.sub(r"\w", "w", "".join([token[0] for token in tokens]))


def _seeds(tokens: _Tokens) -> Iterator[tuple[int, object]]:
    """Yield each token, each three tokens, and the shape of each fourteen, with their positions."""
    shape = _shape(tokens)
    yield from enumerate(tokens)
    yield from enumerate(zip(tokens, tokens[1:], tokens[2:], strict=False))
    yield from enumerate([shape[at : at + 14] for at in range(len(shape) - 13)])


def _places(edit: _Edit, index: _Index) -> Iterator[tuple[str, int]]:
    """Yield roughly where copies of the edit's tokens may start, likeliest first."""
    votes: dict[tuple[str, int], float] = defaultdict(float)
    for offset, seed in _seeds(edit.old):
        if len(places := index[seed]) <= _COMMON:
            vote = edit.nearness(offset) ** 2 / math.sqrt(len(places) + 2)
            for path, at in places:
                # The cells overlap, so that a copy with a few more tokens still gathers its votes.
                votes[path, (at - offset) // 8] += vote
                votes[path, (at - offset) // 8 + 1] += vote
    tried: set[tuple[str, int]] = set()
    for path, cell in sorted(votes, key=votes.__getitem__, reverse=True):
        if (path, cell) not in tried and languages.family_of(path) == languages.family_of(
            edit.path
        ):
            tried.update((path, cell + step) for step in (-1, 0, 1))
            yield path, cell * 8


def _alignments(one: _Tokens, other: _Tokens) -> Iterator[tuple[dict[int, int], list[float]]]:
    """Pair tokens by text, and then by shape. Yield the pairs, and how well each of `one` fits."""
    shape, other_shape = _shape(one), _shape(other)
    for left, right in ((one, other), (shape, other_shape)):
        pairs: dict[int, int] = {}
        for _, a, b, c, d in SequenceMatcher(None, left, right, False).get_opcodes():
            if shape[a:b] == other_shape[c:d]:
                pairs.update(zip(range(a, b), range(c, d), strict=True))
        names = Counter((one[i], other[j]) for i, j in pairs.items())
        uses = Counter(one[i] for i in pairs)
        in_step = Counter(j - i for i, j in pairs.items())
        fits = [0.0] * len(one)
        for i, j in pairs.items():
            if one[i] == other[j]:
                fits[i] = float(shape[i] == "w" or in_step[j - i] > 2)
            elif names[one[i], other[j]] == uses[one[i]]:
                # A renaming is believed if it recurs, or if much of the code around is in step.
                fits[i] = 0.8 if uses[one[i]] > 1 or in_step[j - i] >= 20 else 0.3
        yield pairs, fits


def _weights(tokens: _Tokens, rarity: Mapping[str, float]) -> list[float]:
    kinds = zip(tokens, _shape(tokens), strict=True)
    return [rarity.get(token, 6.0) if kind == "w" else 0.7 for token, kind in kinds]


def _share(fits: list[float], weights: list[float], part: Sequence[int], doubt: float) -> float:
    """Return how much of a part fits. `doubt` holds down a part that has little weight."""
    return sum(fits[i] * weights[i] for i in part) / (sum(weights[i] for i in part) + doubt)


def _compare(
    edit: _Edit, path: str, code: _Code, at: int, rarity: Mapping[str, float]
) -> _Row | None:
    """Return a row for the code at about `at`, unless it lacks the bug or has the fix."""
    old, span, start = edit.old, edit.span, max(0, at - 12)
    text = code.tokens[start : max(0, at + len(old) + 12)]
    weights = [
        0 if old[i] in ("async", "await") and i not in edit.removed else weight * edit.nearness(i)
        for i, weight in enumerate(_weights(old, rarity))
    ]
    whole = range(len(old))
    pairs, fits = max(_alignments(old, text), key=lambda way: _share(way[1], weights, whole, 1))
    for i in edit.removed:
        # The very word that was wrong cannot be taken for renamed on the strength of its place.
        if i in pairs and old[i] != text[pairs[i]] and old.count(old[i]) == 1:
            fits[i] = 0.3
    if edit.removed and _share(fits, weights, edit.removed, 0) <= 0.6:
        return None
    # A pasted block ends somewhere, so one side that fits well counts for more than the other.
    left, right = (_share(fits, weights, s, 10) for s in (whole[: span.stop], whole[span.start :]))
    score = 0.6 * _share(fits, weights, whole, 10) + 0.4 * max(left, right)
    like = min(span.start, len(old) - 1)
    first, last = edit.lines[like], edit.lines[max(like, span.stop - 1)]
    if span:
        changed = [i for i in whole if first <= edit.lines[i] <= last]
        score = (score + _share(fits, weights, changed, 8)) / 2
    found = [start + pairs[i] for i in span if i in pairs]
    if not span:
        # New lines belong between their neighbours, or beside the better one if those are apart.
        found = [start + pairs[i] for i in range(span.start - 2, span.stop + 2) if i in pairs][-3:]
        if found and code.lines[found[-1]] - code.lines[found[0]] > 6:
            found = found[:1] if left > right else found[-1:]
    if score < _LEAST_SCORE or not found:
        return None
    kept = {start + j for i, j in pairs.items() if old[i] == text[j] and i in span}
    if edit.added and _has_fix(edit, code.tokens, found, kept, rarity):
        return None
    line = code.lines[found[0]]
    end_line = min(code.lines[found[-1]], line + 9)
    place = {"file": path, "line": line, "end_line": end_line}
    return place | {"score": score, "like_file": edit.path, "like_line": first}


def _has_fix(
    edit: _Edit, tokens: _Tokens, found: list[int], kept: set[int], rarity: Mapping[str, float]
) -> bool:
    """Tell whether what the edit added is already at `found`, other than as the tokens `kept`."""
    reach = len(edit.added) + 8
    start, skip = max(0, found[0] - reach), max(0, edit.added[0] - 8)
    new, added = edit.new[skip : edit.added[-1] + 9], [i - skip for i in edit.added]
    weights = _weights(new, rarity)
    for pairs, fits in _alignments(new, tokens[start : found[-1] + reach]):
        fresh = [0 if start + pairs.get(i, -1) in kept else fit for i, fit in enumerate(fits)]
        if _share(fresh, weights, added, 0) >= 0.75:
            return True
    return False
