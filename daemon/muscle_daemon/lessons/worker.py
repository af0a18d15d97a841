"""The parts of learning that parse code. They run in a worker process."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from ast_grep_py import SgNode, SgRoot

from muscle_daemon.domain.text import vocabulary
from muscle_daemon.lessons import diffing, syntax
from muscle_daemon.lessons.lesson import Lesson
from muscle_daemon.lessons.recognising import recognise
from muscle_daemon.lessons.shapes import PatternLevel

_MOST_EDITS = 60
_LONGEST_SITE = 600
_SIGNATURE_LINES = 15
_FAMILY = ("javascript", "typescript", "tsx")
_DEFINES = re.compile(
    r"\b(?:def|class|function|fn|func(?: \([^)]*\))?|struct|type)\s+(\w+)"
    r"|^\s*(?:(?:public|private|protected|static|async)\s+)+[\w<>\[\], ]*?(\w+)\s*\("
    r"|^(\w+)\s*=|^(?:export )?(?:const|let|var) (\w+)\s*="
)


def mine_all(fixes: list[list[dict[str, str]]]) -> list[list[dict[str, Any]]]:
    return [mine(files) for files in fixes]


def mine(files: list[dict[str, str]]) -> list[dict[str, Any]]:
    """The lessons in one fix. Each has the rungs that match before it and not after."""
    redefined = {name for file in files for name in _redefined(file["before"], file["after"])}
    lessons = []
    for file in files:
        language = file["language"]
        before, after = (SgRoot(file[side], language).root() for side in ("before", "after"))
        try:
            edits = list(diffing.edits(before, after))
        except RecursionError:
            continue
        renamed = redefined | _renamed(edits)
        for edit in edits if len(edits) <= _MOST_EDITS else []:
            lesson = recognise(edit, language, renamed)
            if lesson and (
                len(lesson.site.text()) <= _LONGEST_SITE or lesson.kind == "declaration added"
            ):
                ladder = [
                    _described(rung, language)
                    for rung in lesson.ladder
                    if _separates(rung, lesson, before, after)
                ]
                place = {
                    "file": file["path"],
                    "lines": syntax.lines(lesson.site),
                    "fixed_lines": syntax.lines(lesson.fixed_site),
                }
                lessons += [{"kind": lesson.kind, "ladder": ladder} | place] if ladder else []
    return lessons


def survey(
    rungs: list[dict[str, Any]], files: list[dict[str, str]], most: int
) -> list[dict[str, Any]]:
    """For each rung, its hits in these files, and how many places have the fixed form.

    Each file is parsed once, and only if it holds some rung's words. Counting stops past `most`.
    """
    results: list[dict[str, Any]] = [{"hits": [], "conforming": 0} for _ in rungs]
    for file in files:
        text, root = file["text"], None
        holds = functools.cache(vocabulary(text).__contains__)
        for rung, result in zip(rungs, results, strict=True):
            if (
                file["language"] not in rung["languages"]
                or len(result["hits"]) > most
                or not all(map(holds, rung["words"]))
            ):
                continue
            root = root or SgRoot(text, file["language"]).root()
            if all(map(holds, rung["needs"])):
                places = {
                    syntax.lines(node)[0]: syntax.lines(node)[1]
                    for node in _find(root, rung["rule"]) or []
                }
                result["hits"] += [[file["path"], *place] for place in places.items()]
            if rung["fixed"] and rung["words"] != [""]:
                result["conforming"] += len(_find(root, rung["fixed"]) or [])
    return results


def _separates(rung: PatternLevel, lesson: Lesson, before: SgNode, after: SgNode) -> bool:
    def at(site: SgNode, found: list[SgNode]) -> int:
        first, last = syntax.span(site)
        return sum(a <= first < b or first <= a < last for a, b in map(syntax.span, found))

    old, new = _find(before, rung.rule) or [], _find(after, rung.rule) or []
    return (
        bool(at(lesson.site, old))
        and len(new) < len(old)
        and at(lesson.fixed_site, new) < at(lesson.site, old)
    )


def _described(rung: PatternLevel, language: str) -> dict[str, Any]:
    family = _FAMILY if language in _FAMILY else (language,)
    languages = [name for name in family if _find(SgRoot("", name).root(), rung.rule) is not None]
    literal = rung.rule.get("pattern")
    needs = re.findall(r"(?<![$\w])[A-Za-z_]\w+", rung.shown) if literal else []
    words, needs = (_plain_words(group) for group in (rung.words, needs or rung.words))
    return rung._asdict() | {"languages": languages, "words": words, "needs": needs}


def _plain_words(names: list[str]) -> list[str]:
    return sorted({word for name in names for word in vocabulary(name).split()}) or [""]


def _find(root: SgNode, rule: Any) -> list[SgNode] | None:
    """None if this grammar cannot take the rule."""
    try:
        return root.find_all({"rule": rule})
    except (RuntimeError, ValueError):
        return None


def _redefined(before: str, after: str) -> Iterator[str]:
    """Names whose signature the fix changed or removed."""
    old, new = before.split("\n"), after.split("\n")
    kept = set(new)
    # What both start and end with holds no change, and is nearly all of a file.
    head, tail = _alike(old, new), _alike(old[::-1], new[::-1])
    for number in range(max(0, head - _SIGNATURE_LINES), len(old) - tail):
        line = old[number]
        if match := _DEFINES.search(line):
            end = next(
                (
                    n
                    for n in range(number, min(number + _SIGNATURE_LINES, len(old)))
                    if ")" in old[n] or "(" not in line
                ),
                number,
            )
            if (
                not kept.issuperset(old[number : end + 1])
                or "\n".join(old[number : end + 1]) not in after
            ):
                yield next(filter(None, match.groups()))


def _alike(old: list[str], new: list[str]) -> int:
    """How many lines both start with."""
    differing = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _renamed(edits: list[diffing.TreeEdit]) -> set[str]:
    """A name that is replaced where it is set has been renamed, wherever else it appears."""
    names = set()
    for edit in edits:
        if (
            edit.how == "replaced"
            and edit.old.is_leaf()
            and edit.old.is_named()
            and not syntax.is_literal(edit.old)
        ):
            # Another object's property is that object's to name.
            member = syntax.as_member(edit.path[0][0]) if edit.path else None
            foreign = member is not None and member[0].text() not in ("self", "this")
            for above, _ in () if foreign else edit.path[:3]:
                if above.kind() in syntax.ASSIGNMENTS + syntax.DECLARATIONS:
                    target = syntax.span(syntax.named(above)[0])
                    names |= {edit.old.text()} if syntax.span(edit.old)[1] == target[1] else set()
    return names
