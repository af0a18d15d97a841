"""Rank a project's files for a task. This reads every file, so it runs only in the worker."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from muscle_daemon.context_packs import words
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.languages.definitions import defined_in

WEIGHTS = {
    "named": 6.0,
    "defines": 1.0,
    "text": 1.0,
    "path": 1.0,
    "outline": 0.25,
    "commits": 1.3,
    "activity": 0.4,
    "sort": 0.3,
}
"""The weight of each ranking signal. All range from 0 to 1 except `sort`, the kind of file."""

_PRIORS = ("activity", "sort")
_KIND_WORDS = {
    "prose": r"\b(docs?|documentation|document|readme|guide|tutorial|change ?log|markdown)\b",
    "test": r"\b(tests?|specs?|fixtures?)\b",
    "config": r"\b(ci|dependenc\w+|requirements|bump|pin|workflows?|packaging)\b",
    "data": r"\b(translations?|locales?)\b",
}
"""The words with which a task asks for a kind of file other than source code."""
_SHORTLIST = 40
_MAX_TERMS = 200
_SATURATION, _LENGTH_BIAS = 1.2, 0.5  # BM25's k1 and b.
_HALF_LIFE_COMMITS = 40


@dataclass
class RankedFile:
    path: str
    length: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    """The number of times that each of the task's terms occurs in the file."""
    holds_a_name: bool = False
    defines: list[str] = field(default_factory=list)
    signals: dict[str, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return sum(WEIGHTS[name] * value for name, value in self.signals.items())

    @property
    def has_evidence(self) -> bool:
        """Tell whether any signal ties the file to this task, rather than to tasks in general."""
        return any(value for name, value in self.signals.items() if name not in _PRIORS)


class Search:
    def __init__(self, task: str, named: Iterable[str]) -> None:
        self.candidates: dict[str, RankedFile] = {}
        self._terms = set(words.terms(task)[:_MAX_TERMS])
        self._spellings = words.spellings(task)
        self._names = words.names(task)[:_MAX_TERMS]
        self._named = set(named)
        asked = {kind: 2.0 for kind, cue in _KIND_WORDS.items() if re.search(cue, task, re.I)}
        self._kind_scores = {"code": 0.7} | asked
        self._counter = words.TermCounter(self._terms)
        self._rarity: dict[str, float] = {}

    def add(self, path: str, text: str) -> RankedFile:
        found = words.identifiers(text)
        candidate = self.candidates[path] = RankedFile(path, found.total())
        candidate.counts = self._counter.counts(found)
        candidate.holds_a_name = any(name.encode() in found for name in self._names)
        return candidate

    def ranked(
        self,
        commits: Sequence[tuple[str, Sequence[str]]],
        within: Iterable[str],
        masked_text: Callable[[str], str],
    ) -> list[RankedFile]:
        """Rank the files in `within`. `commits` are (subject, files) pairs, newest first."""
        every = list(self.candidates.values())
        frequency = Counter(term for candidate in every for term in candidate.counts)
        self._rarity = {term: _rarity(frequency[term], len(every)) for term in self._terms}
        mean_length = sum(candidate.length for candidate in every) / max(1, len(every)) or 1
        pool = [path for path in within if path in self.candidates]
        fixed = {
            "path": self._by_path(pool),
            "commits": self._by_commits(commits),
            "activity": _by_activity(commits),
            "named": dict.fromkeys(self._named, 1.0),
            "sort": {path: self._kind_scores.get(_kind_of(path), 0) for path in pool},
        }

        def best(paths: list[str], more: Mapping[str, Mapping[str, float]]) -> list[RankedFile]:
            found = [self.candidates[path] for path in paths]
            text = _scaled({each.path: self._bm25(each, mean_length) for each in found})
            for name, values in {**fixed, **more, "text": text}.items():
                for each in found:
                    each.signals[name] = values.get(each.path, 0)
            return sorted(found, key=lambda each: (-each.score, each.path))

        holders = {path: 1.0 for path in pool if self.candidates[path].holds_a_name}
        shortlist = [each.path for each in best(pool, {"defines": holders})[:_SHORTLIST]]
        # Read again with secrets masked, or a series of tasks could spell one out.
        outlines = {path: self._score_outline(path, masked_text(path)) for path in shortlist}
        definers = Counter(name for path in shortlist for name in self.candidates[path].defines)
        defines = {
            path: max((1 / definers[name] for name in self.candidates[path].defines), default=0)
            for path in shortlist
        }
        return best(shortlist, {"outline": _scaled(outlines), "defines": defines})

    def why(self, candidate: RankedFile) -> str:
        signals, parts = candidate.signals, []
        if signals["named"]:
            return "named in the task"
        if candidate.defines:
            parts.append(f"defines {', '.join(candidate.defines[:3])}")
        if in_path := self._terms.intersection(words.terms(candidate.path)):
            parts.append(f"path has {self._spelled(in_path)}")
        if in_text := candidate.counts.keys() - in_path:
            parts.append(f"mentions {self._spelled(in_text)}")
        if signals["commits"] > 0.3 or (signals["commits"] and not parts):
            parts.append("changed by like commits")
        return "; ".join(parts[:3]) or "in the scope"

    def _spelled(self, terms: Iterable[str]) -> str:
        rarest = sorted(terms, key=lambda term: (-self._rarity[term], term))[:3]
        return ", ".join(self._spellings.get(term, term) for term in rarest)

    def _score_outline(self, path: str, text: str) -> float:
        """Index a file again from `text`, and score how well its definitions fit the task."""
        candidate = self.add(path, text)
        if language_of(path).kind != "code":
            return 0
        defined = set(filter(None, map(defined_in, text.split("\n"))))
        candidate.defines = [name for name in self._names if name in defined]
        fit: defaultdict[str, float] = defaultdict(float)
        for stems in map(set, map(words.stems, defined)):
            for term in (shared := stems & self._terms):
                fit[term] = max(fit[term], len(shared) / len(stems))
        return math.fsum(self._rarity[term] * share for term, share in fit.items())

    def _bm25(self, candidate: RankedFile, mean_length: float) -> float:
        damping = _SATURATION * (1 - _LENGTH_BIAS + _LENGTH_BIAS * candidate.length / mean_length)
        return math.fsum(self._rarity[t] * n / (n + damping) for t, n in candidate.counts.items())

    def _by_path(self, pool: Sequence[str]) -> dict[str, float]:
        held = {path: self._terms.intersection(words.terms(path)) for path in self.candidates}
        frequency = Counter(term for terms in held.values() for term in terms)
        rarity = {term: _rarity(holders, len(held)) for term, holders in frequency.items()}
        most, scores = _rarity(1, len(held)), {}
        for path in filter(held.get, pool):
            own = set(words.terms(posixpath.splitext(posixpath.basename(path))[0]))
            scores[path] = math.fsum(
                rarity[t] / most * (len(own) ** -0.5 if t in own else 0.4) for t in held[path]
            )
        return _scaled(scores, at_least=1)

    def _by_commits(self, commits: Sequence[tuple[str, Sequence[str]]]) -> dict[str, float]:
        """Score the files that were changed by commits whose subjects resemble the task."""
        subjects = [set(words.terms(subject)) for subject, _ in commits]
        frequency = Counter(term for subject in subjects for term in subject)

        def mass(terms: Iterable[str]) -> float:
            return math.fsum(_rarity(frequency[term], len(commits)) ** 2 for term in terms)

        own = mass(self._terms & frequency.keys())
        scores: defaultdict[str, float] = defaultdict(float)
        for age, (subject, (_, paths)) in enumerate(zip(subjects, commits, strict=True)):
            if shared := subject & self._terms:
                likeness = mass(shared) ** 2 / (own * mass(subject))
                decay = 1 + age / (5 * _HALF_LIFE_COMMITS)
                for path in paths:
                    scores[path] += likeness / len(paths) ** 0.5 / decay
        return _scaled({path: score**0.5 for path, score in scores.items()}, at_least=0.5)


def is_source(path: str) -> bool:
    return _kind_of(path) == "code"


def _kind_of(path: str) -> str:
    if posixpath.basename(path).startswith("requirements") or "requirements/" in path:
        return "config"
    return "test" if is_test(path) else language_of(path).kind


def _by_activity(commits: Sequence[tuple[str, Sequence[str]]]) -> dict[str, float]:
    activity: defaultdict[str, float] = defaultdict(float)
    for age, (_, paths) in enumerate(commits):
        for path in paths:
            activity[path] += 0.5 ** (age / _HALF_LIFE_COMMITS)
    return _scaled({path: math.log1p(value) for path, value in activity.items()})


def _rarity(holders: int, total: int) -> float:
    return math.log(1 + (max(total, holders) - holders + 0.5) / (holders + 0.5))


def _scaled(scores: Mapping[str, float], at_least: float = 1e-9) -> dict[str, float]:
    """Scale scores so that the best is 1, unless even the best is below `at_least`."""
    top = max(at_least, max(scores.values(), default=0))
    return {path: score / top for path, score in scores.items()}
