"""Recognise a finding as one already in the ledger, after its code moved or its words changed."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from muscle_daemon.domain import wording
from muscle_daemon.domain.finding import Finding, rank, with_code
from muscle_daemon.domain.memory import Change, Entry
from muscle_daemon.domain.text import squeeze

MARGIN = 10
"""This many lines are kept on each side of a model's finding, as its fix is often only nearby."""

_COMMENT = re.compile(r"#(?![\[!]|include|define|if)|//|/\*|\* |\*/|-- ")
_NEAR = 2
_EDITED = 0.75
_MOST_PAIRS = 40_000


def is_from_model_or_agent(finding: Finding) -> bool:
    """Tell whether a finding is from a model or an agent, and so may not be reported every time."""
    return finding.rule is None


def relocate(entries: Sequence[Entry], lines: Sequence[str]) -> dict[str, Entry]:
    """Find each entry's quoted code in these lines, and return those found, moved there, by id."""
    starts = defaultdict(list)
    for number, line in enumerate(lines, 1):
        starts[squeeze(line)[:200]].append(number)
    groups: defaultdict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[squeeze(entry.quote), entry.rule or entry.seen.digest].append(entry)
    moved: dict[str, Entry] = {}
    for (quote, _), group in groups.items():
        first = group[0]
        numbers = starts[squeeze(first.quote.partition("\n")[0])[:200]]
        candidates = (with_code(_at(first, line), lines) for line in numbers)
        places = [place for place in candidates if squeeze(place.quote) == quote]
        # Several opinions about one line move together.
        leaders = list({entry.line: entry for entry in group}.values())
        copies = _pair_copies(places, leaders)
        found = {entry.line: places[index].line for index, entry in copies.items()}
        moved |= {e.id: _at(e, found[e.line]) for e in group if e.line in found}
        if not places:
            moved |= {
                e.id: place for e in group if (place := _rewrapped(e, lines) or _renamed(e, lines))
            }
    return moved


def pair(
    findings: Sequence[Finding], entries: Sequence[Entry], located: dict[str, Entry]
) -> dict[int, Entry]:
    """Match one file's findings with entries, by each finding's index. No entry is used twice.

    `located` says where the code of each entry from a model or an agent is now, if it is still
    there.
    """
    pairs: dict[int, Entry] = {}
    indexes, known = defaultdict(list), defaultdict(list)
    for index, finding in enumerate(findings):
        indexes[finding.rule, squeeze(finding.quote)].append(index)
    for entry in entries:
        known[entry.rule, squeeze(entry.quote)].append(entry)
    for key, group in indexes.items():
        if key[0] is not None and key in known:
            copies = _pair_copies([findings[index] for index in group], known[key])
            pairs |= {group[position]: entry for position, entry in copies.items()}
    taken = {entry.id for entry in pairs.values()}
    loose = [index for index in range(len(findings)) if index not in pairs]
    free = [entry for entry in entries if entry.id not in taken]
    if len(loose) * len(free) <= _MOST_PAIRS:
        scored = (
            ((score, entry.state != "fixed"), index, entry)
            for index in loose
            for entry in free
            if (score := _affinity(findings[index], entry, located.get(entry.id)))
        )
        pairs |= _best_first(scored)
    return pairs


def lines_of(quote: str) -> set[str]:
    return {squeeze(line) for line in quote.split("\n")} - {""}


def home_score(entry: Entry, lines: frozenset[str]) -> float:
    """Score how likely it is that an entry's code moved to the file with these squeezed lines."""
    around = {squeeze(line) for line in entry.frame.lines} - {""} if entry.frame else set()
    share = len(around & lines) / max(1, len(around))
    return share if share > 0.5 and lines_of(entry.quote) <= lines else 0


def share_of_frame(entry: Entry, lines: frozenset[str]) -> float:
    """Return the fraction of the lines right beside an entry's code that are among `lines`."""
    around = {line for _, line in _neighbours(entry)}
    return len(around & lines) / max(1, len(around))


def change_near(entry: Entry, lines: Sequence[str]) -> Change | None:
    """Find the edit to an entry's stored lines that is in the finding, or else nearest to it."""
    assert entry.frame
    old, start = entry.frame.lines, entry.frame.start
    first, last = entry.line - start, min(entry.end_line - start, len(old) - 1)
    offset = _best_offset(old, lines, start - 1)
    if offset is None:
        return None
    low = max(0, offset - MARGIN)
    new = lines[low : offset + len(old) + 2 * MARGIN]
    sides = [[squeeze(line)[:200] for line in side] for side in (old, new)]
    edits = []
    for tag, a, b, c, d in difflib.SequenceMatcher(None, sides[0], sides[1], False).get_opcodes():
        # What lies beyond either end of the kept lines is not known to be new.
        if a == 0:
            c = max(c, d - (b - a) - (_NEAR if start == 1 else 0))
        if b == len(old):
            d = min(d, c + (b - a) + (_NEAR if tag == "replace" else 0))
        has_code = any(line and not _COMMENT.match(line) for line in sides[0][a:b] + sides[1][c:d])
        if tag != "equal" and has_code and _bare("".join(old[a:b])) != _bare("".join(new[c:d])):
            edits.append((max(a - last, first - b + 1, 0), old[a:b], new[c:d]))
    if not edits:
        return None
    _, before, after = min(edits, key=lambda edit: edit[0])
    return Change(before=_excerpt(before), after=_excerpt(after))


def survives(code: str, lines: Sequence[str]) -> bool:
    """Tell whether any line of `code` is still among `lines`, even if lightly edited."""
    present = {squeeze(line) for line in lines}
    wanted = [line for line in map(squeeze, code.split("\n")) if len(line) > 3]
    return not wanted or any(
        line in present or difflib.get_close_matches(line, present, 1, _EDITED) for line in wanted
    )


def _at(entry: Entry, line: int) -> Entry:
    return entry.model_copy(update={"line": line, "end_line": line + entry.end_line - entry.line})


def _pair_copies(places: Sequence[Finding], entries: Sequence[Entry]) -> dict[int, Entry]:
    """Pair copies of the same code with entries by their neighbouring lines, then by order."""
    if len(places) == len(entries) == 1:
        return {0: entries[0]}
    order = sorted(range(len(places)), key=lambda index: places[index].line)
    entries = sorted(entries, key=lambda entry: (entry.state == "fixed", entry.line))
    if len(places) * len(entries) > _MOST_PAIRS:
        return dict(zip(order, entries, strict=False))
    around_entries = [_neighbours(entry) for entry in entries]
    return _best_first(
        ((len(around_place & around_entries[m]), entry.state != "fixed", -abs(n - m)), index, entry)
        for n, index in enumerate(order)
        for around_place in [_neighbours(places[index])]
        for m, entry in enumerate(entries)
    )


def _best_first(scored: Iterable[tuple[Any, int, Entry]]) -> dict[int, Entry]:
    pairs, taken = {}, set()
    for _, index, entry in sorted(scored, key=lambda row: row[0], reverse=True):
        if index not in pairs and entry.id not in taken:
            pairs[index] = entry
            taken.add(entry.id)
    return pairs


def _affinity(finding: Finding, entry: Entry, now_at: Entry | None) -> float:
    """Score how likely a finding and an entry are the same, where quotes alone cannot tell."""
    if finding.rule != entry.rule:
        return 0
    words = wording.terms(finding.title), wording.terms(entry.title)
    agreement = len(words[0] & words[1]) / max(1, len(words[0] | words[1]))
    same_mistake = (
        wording.topic_overlap(wording.topic(finding.title), wording.topic(entry.title)) > 0
    )
    if now_at is not None:
        # Dismissing one finding on a line must not hide a security hole in the same line.
        hole = finding.category == "security" != entry.category
        graver = not same_mistake and (hole or rank(entry.severity) - rank(finding.severity) > 1)
        overlaps = finding.line <= now_at.end_line and now_at.line <= finding.end_line
        score = 2 + agreement + (finding.category == entry.category)
        return score if overlaps and not graver else 0
    if is_from_model_or_agent(entry) and not same_mistake:
        return 0
    old, new = _bare(entry.quote), _bare(finding.quote)
    # Rewrapped code contains the old quote or is part of it. Renaming variables keeps the shape.
    rewrapped = old in new or (len(new) > 8 and new in old)
    renamed = _shape(entry.quote) == _shape(finding.quote)
    distance = abs(finding.line - entry.line)
    in_place = (
        not distance
        or (rewrapped and distance <= MARGIN)
        or _neighbours(finding) & _neighbours(entry)
        or (renamed and entry.state != "fixed" and _has_like_neighbours(finding, entry))
    )
    if not in_place:
        return 0
    floor = 0.8 if renamed else 0
    likeness = 1 if rewrapped else max(difflib.SequenceMatcher(None, old, new).ratio(), floor)
    return likeness + agreement / 2 - distance / 10_000 if likeness >= _EDITED else 0


def _has_like_neighbours(finding: Finding, entry: Entry) -> bool:
    shapes = [{(side, _shape(line)) for side, line in _neighbours(f)} for f in (finding, entry)]
    return bool(shapes[0]) and shapes[0] == shapes[1]


def _bare(code: str) -> str:
    """Strip from code what a formatter may change: whitespace, trailing commas and quote style."""
    return re.sub(r",(?=[)\]}]|$)", "", "".join(code.split())).replace("'", '"')


def _shape(code: str) -> str:
    """Replace the names of variables in code with `_`, keeping those of members and functions."""
    return re.sub(r"(?<![\w.\"])[A-Za-z_]\w*\b(?![(\"])", "_", _bare(code))


def _rewrapped(entry: Entry, lines: Sequence[str]) -> Entry | None:
    """Move an entry to its code, if only the code's layout has changed and it occurs just once."""
    wanted, found = _bare(entry.quote), []
    if len(wanted) <= 8:
        return None
    for start, line in enumerate(lines):
        if (text := _bare(line)) and (wanted.startswith(text) or text.startswith(wanted)):
            ends = range(start + 1, start + 2 * MARGIN)
            if end := next((n for n in ends if _bare("".join(lines[start:n])) == wanted), None):
                found.append(entry.model_copy(update={"line": start + 1, "end_line": end}))
    return found[0] if len(found) == 1 else None


def _renamed(entry: Entry, lines: Sequence[str]) -> Entry | None:
    """Move an entry to its code, if that and the lines beside it differ only in new names."""
    if not entry.frame or entry.rule:
        return None
    first, old = entry.line - entry.frame.start, entry.frame.lines
    above = min(first, _NEAR)
    block = old[first - above : first + entry.end_line - entry.line + _NEAR + 1]
    shapes, words = list(map(_shape, block)), set(re.findall(r"\w+", "\n".join(old)))
    wanted, quoted = shapes[above : above + 1], set(re.findall(r"\w+", entry.quote))
    for start in range(len(lines) - len(block) + 1):
        new = lines[start : start + len(block)]
        if list(map(_shape, new[above : above + 1])) == wanted and list(map(_shape, new)) == shapes:
            sides = (re.findall(r"\w+", "\n".join(side)) for side in (block, new))
            pairs = Counter(zip(*sides, strict=False))
            changed = [pair for pair in pairs if pair[0] != pair[1] and pair[0] in quoted]
            # A name that is replaced in one place only, or by one that was in use, may be a fix.
            if changed and all(pairs[a, b] > 1 and b not in words for a, b in changed):
                return _at(entry, start + above + 1)
    return None


def _neighbours(finding: Finding) -> set[tuple[bool, str]]:
    if finding.frame is None:
        return set()
    return {
        (number < finding.line, squeeze(line))
        for number, line in enumerate(finding.frame.lines, finding.frame.start)
        if line.strip()
        and (0 < finding.line - number <= _NEAR or 0 < number - finding.end_line <= _NEAR)
    }


def _best_offset(old: Sequence[str], lines: Sequence[str], was: int) -> int | None:
    """Return the offset in `lines` at which most of `old` lines up, preferring one near `was`."""
    positions = defaultdict(list)
    for index, line in enumerate(old):
        if line.strip():
            positions[squeeze(line)].append(index)
    votes: defaultdict[int, int] = defaultdict(int)
    for number, line in enumerate(lines):
        for index in positions.get(squeeze(line), []):
            votes[number - index] += len(line.strip())
    # With nothing left to line up by, only a file that was all of `old` can be compared.
    whole = was if was == 0 and len(lines) <= len(old) + MARGIN else None
    return max(votes, key=lambda offset: (votes[offset], -abs(offset - was)), default=whole)


def _excerpt(lines: Sequence[str]) -> str:
    return "\n".join(line[:200] for line in lines[:8]).strip()
