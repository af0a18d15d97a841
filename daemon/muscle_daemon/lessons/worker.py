"""Parse code to find the lessons in a fix and to count matches. This runs in a worker process."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from ast_grep_py import SgNode, SgRoot

from muscle_daemon.domain.rewriting import OPENED
from muscle_daemon.domain.text import vocabulary
from muscle_daemon.languages.parsable import parsable
from muscle_daemon.lessons import diffing, dollars, syntax
from muscle_daemon.lessons.lesson import Lesson
from muscle_daemon.lessons.recognising import recognise
from muscle_daemon.lessons.shapes import PatternLevel

_MOST_EDITS = 60
_LONGEST_SITE = 600
_SIGNATURE_LINES = 15
_JAVASCRIPT_FAMILY = ("javascript", "typescript", "tsx")
_DEFINES = re.compile(
    r"\b(?:def|class|function|fn|func(?: \([^)]*\))?|struct|type)\s+(\w+)"
    r"|^\s*(?:(?:public|private|protected|static|async)\s+)+[\w<>\[\], ]*?(\w+)\s*\("
    r"|^(\w+)\s*=|^(?:export )?(?:const|let|var) (\w+)\s*="
)


def mine_all(fixes: list[list[dict[str, str]]]) -> list[list[dict[str, Any]]]:
    return [mine(files) for files in fixes]


def mine(files: list[dict[str, str]]) -> list[dict[str, Any]]:
    """Return the lessons in one fix, each with the patterns that match before it and not after."""
    redefined = {name for file in files for name in _redefined(file["before"], file["after"])}
    lessons = []
    for file in files:
        language = file["language"]
        before, after = (_parse(file[side], language) for side in ("before", "after"))
        try:
            edits = list(diffing.edits(before, after))
        except RecursionError:
            continue
        if len(edits) > _MOST_EDITS:
            continue
        renamed = redefined | _renamed(edits)
        for edit in edits:
            if not (lesson := recognise(edit, language, renamed)):
                continue
            if len(lesson.site.text()) > _LONGEST_SITE and lesson.kind != "declaration added":
                continue
            levels = (_with_literal_dollars(level, lesson) for level in lesson.ladder)
            levels = (level for level in levels if _separates(level, lesson, before, after))
            if ladder := [_described(level, language) for level in levels]:
                place = {
                    "file": file["path"],
                    "lines": syntax.lines(lesson.site),
                    "fixed_lines": syntax.lines(lesson.fixed_site),
                }
                lessons.append({"kind": lesson.kind, "ladder": ladder} | place)
    return lessons


def survey(
    rungs: list[dict[str, Any]], files: list[dict[str, str]], most: int
) -> list[dict[str, Any]]:
    """Find each pattern's matches in these files, and count the places that have its fixed form.

    Each file is parsed once, and only if it holds some pattern's words. A pattern is no longer
    searched for once it has more than `most` matches.
    """
    results: list[dict[str, Any]] = [{"hits": [], "conforming": 0} for _ in rungs]
    for file in files:
        text, root = file["text"], None
        holds = functools.cache(vocabulary(text).__contains__)
        for level, result in zip(rungs, results, strict=True):
            if (
                file["language"] not in level["languages"]
                or len(result["hits"]) > most
                or not all(map(holds, level["words"]))
            ):
                continue
            root = root or _parse(text, file["language"])
            if all(map(holds, level["needs"])):
                places = dict(map(syntax.lines, _find(root, level["rule"]) or []))
                result["hits"] += [[file["path"], *place] for place in places.items()]
            if level["fixed"] and level["words"] != [""]:
                result["conforming"] += len(_find(root, level["fixed"]) or [])
    return results


def _parse(text: str, language: str) -> SgNode:
    return SgRoot(parsable(language, text), language).root()


def _with_literal_dollars(level: PatternLevel, lesson: Lesson) -> PatternLevel:
    """Keep code such as `$_GET` as it is written. A rewrite cannot hold it, and so is dropped."""
    names = dollars.in_code(f"{lesson.site.text()} {lesson.fixed_site.text()}")
    # ast-grep rejects a rewrite with a metavariable that its pattern does not bind.
    used = set(re.findall(r"\$[A-Z_][A-Z\d_]*", level.fix or "")) - {OPENED}
    is_valid = used <= dollars.in_code(level.shown) - names
    rule, fixed = (dollars.pinned(each, names) for each in (level.rule, level.fixed))
    return level._replace(rule=rule, fixed=fixed, fix=level.fix if is_valid else None)


def _separates(level: PatternLevel, lesson: Lesson, before: SgNode, after: SgNode) -> bool:
    """Tell whether the pattern matches the code that was fixed, and matches less after the fix."""

    def matches_at(site: SgNode, found: list[SgNode]) -> int:
        first, last = syntax.span(site)
        return sum(a <= first < b or first <= a < last for a, b in map(syntax.span, found))

    old, new = _find(before, level.rule) or [], _find(after, level.rule) or []
    return len(new) < len(old) and matches_at(lesson.fixed_site, new) < matches_at(lesson.site, old)


def _described(level: PatternLevel, language: str) -> dict[str, Any]:
    family = _JAVASCRIPT_FAMILY if language in _JAVASCRIPT_FAMILY else (language,)
    languages = [name for name in family if _find(SgRoot("", name).root(), level.rule) is not None]
    literal = level.rule.get("pattern")
    needs = re.findall(r"(?<![$\w])[A-Za-z_]\w+", level.shown) if literal else []
    words, needs = (_plain_words(group) for group in (level.words, needs or level.words))
    return level._asdict() | {"languages": languages, "words": words, "needs": needs}


def _plain_words(names: list[str]) -> list[str]:
    return sorted({word for name in names for word in vocabulary(name).split()}) or [""]


def _find(root: SgNode, rule: Any) -> list[SgNode] | None:
    """Return an ast-grep rule's matches, or None if the rule is not valid in this grammar."""
    try:
        return root.find_all({"rule": rule})
    except (RuntimeError, ValueError):
        return None


def _redefined(before: str, after: str) -> Iterator[str]:
    """Yield the names whose signature the fix changed or removed."""
    old, new = before.split("\n"), after.split("\n")
    kept = set(new)
    # Skip the lines that both versions start and end with, which are nearly all of a file.
    head, tail = _shared_prefix_length(old, new), _shared_prefix_length(old[::-1], new[::-1])
    for number in range(max(0, head - _SIGNATURE_LINES), len(old) - tail):
        line = old[number]
        if match := _DEFINES.search(line):
            span = range(number, min(number + _SIGNATURE_LINES, len(old)))
            end = next((n for n in span if ")" in old[n] or "(" not in line), number)
            signature = old[number : end + 1]
            if not kept.issuperset(signature) or "\n".join(signature) not in after:
                yield next(filter(None, match.groups()))


def _shared_prefix_length(old: list[str], new: list[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _renamed(edits: list[diffing.TreeEdit]) -> set[str]:
    """Return the names that were replaced where they are assigned, which makes them renames."""
    names = set()
    for edit in edits:
        old = edit.old
        is_name = old.is_leaf() and old.is_named() and not syntax.is_literal(old)
        if edit.how == "replaced" and is_name:
            # Assigning to another object's property does not rename that property.
            member = syntax.as_member(edit.path[0][0]) if edit.path else None
            if member and member[0].text() not in ("self", "this"):
                continue
            for above, _ in edit.path[:3]:
                assigns = above.kind() in syntax.ASSIGNMENTS + syntax.DECLARATIONS
                if assigns and syntax.span(old)[1] == syntax.span(syntax.named(above)[0])[1]:
                    names.add(old.text())
    return names
