"""Find the placeholders that a change leaves in place of code."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from muscle_daemon.changes import text
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.versions import Change, Edit, File
from muscle_daemon.languages.syntax_trees import parts_of
from muscle_daemon.symbols.facts import Definition

_PARTS = (
    r"(?:code|file|function|method|class|implementation|logic|module|component|import|test|handler"
    r"|field|case|content|line|validation|body)"
)
_UNCHANGED = (
    r"(?:(?:(?:is|are|stays?|remains?) )?(?:the same|unchanged|as before|as is)"
    r"|omitted|(?:goes )?here|\.\.\.)\W*$"
)
_ELISION = re.compile(
    r"(?i)^\W*(?:\.\.\.|…)\W*(?:the )?"
    r"(?:rest|existing|previous|other|remaining|same|unchanged|keep|original)\b"
    rf"|^\W*(?:the )?(?:rest|remainder)\b(?: of)?(?: (?:the|this|your))?(?: \w+){{0,3}}\W*"
    rf"{_UNCHANGED}"
    rf"|^\W*(?:keep )?(?:existing|previous|other|remaining|original) (?:\w+ ){{0,2}}{_PARTS}\w*\W*"
    rf"{_UNCHANGED}|^\W*(?:your |actual |real )?{_PARTS} (?:goes here|omitted for brevity)"
)
_PROMISE = re.compile(
    r"(?i)\b(?:todo|fixme|xxx|stub(?:bed)?|placeholder|not (?:yet )?implemented|unimplemented"
    r"|implement (?:me|this|later)|for now|in a real (?:implementation|app\w*|system))\b"
)
_REFUSES = re.compile(
    r"raise NotImplementedError|(?:todo|unimplemented)!|UnsupportedOperationException"
    r"|throw new (?:System\.)?NotImplementedException"
    r"|(?:throw |raise [\"']|panic!?\(|return .*(?:errors\.New|Errorf)\().*"
    r"(?i:not (?:yet )?implemented|unimplemented|todo|implement me)"
)
_EMPTY_VALUE = (
    r"""(?:None|null|NULL|nullptr|undefined|nil|[Tt]rue|[Ff]alse|0(?:\.0)?|""|''|\[\]|\{\}|\(\)"""
    r"|[\w.\[\]*&]+\{\}|Vec::new\(\)|vec!\[\]|String::new\(\)|Ok\(\(\)\))"
)
_TRIVIAL = re.compile(
    rf"(?:pass|\.\.\.|(?:return ?)?(?:(?:{_EMPTY_VALUE}|\w+)(?:, {_EMPTY_VALUE})*)?);?"
)
_ABSTRACT = re.compile(
    r"abstract|overload|Protocol|\bABC\b|(?i:subclass|overrid)|\b(?:Base|Mock|Fake|Stub|Noop|Null)|Base\b"
)


def left(change: Change) -> Iterator[Hit]:
    removed = {
        edit.old.lines[n - 1].strip() for edit in change.edits for h in edit.hunks for n in h.old
    }
    for edit in (edit for edit in change.edits if edit.is_code and edit.added):
        if re.search(r"(?:^|/)(?:examples?|docs?|templates?)/|\.pyi$|\.d\.ts$", edit.path):
            continue
        fresh = {line for line in edit.added if edit.new.lines[line - 1].strip() not in removed}
        for line in sorted(fresh & edit.new.comments.keys()):
            if _ELISION.search(comment := edit.new.comments[line]) and _stands_alone(
                edit.new, line
            ):
                why = f"The comment {text.span(comment)} does nothing when the code runs."
                yield Hit("stub-left", edit.path, line, "A comment stands in place of code", why)
        if edit.is_comparable and not edit.is_test:
            yield from _functions(edit, fresh)


def _stands_alone(file: File, line: int) -> bool:
    """Tell whether a comment is no part of a longer one, such as an example in documentation."""
    return line - 1 not in file.comments and line + 1 not in file.comments


def _functions(edit: Edit, fresh: set[int]) -> Iterator[Hit]:
    old = {(d.owner, d.name): d for d in edit.old.facts.definitions if d.kind == "function"}
    for each in edit.new.facts.definitions:
        lines = range(each.first, each.last + 1)
        if each.kind != "function" or not each.name or fresh.isdisjoint(lines):
            continue
        if (statements := _statements(edit.new, each)) is None or len(statements) > 2:
            continue
        was = old.get((each.owner, each.name))
        earlier = _statements(edit.old, was) if was else None
        had_code = bool(earlier) and not all(
            _TRIVIAL.fullmatch(s) or _REFUSES.match(s) for s in earlier or []
        )
        if (not was or had_code) and _is_stub(edit.new, each, statements, had_code=had_code):
            name = text.span(each.name)
            title = (
                f"The body of {name} was replaced by a stub"
                if had_code
                else f"{name} is only a stub"
            )
            why = "Whatever calls it fails, or gets an answer that nothing worked out."
            yield Hit("stub-left", edit.path, each.first, title, why)


def _statements(file: File, function: Definition) -> list[str] | None:
    nodes = file.functions.get(function.first, [])
    body: SgNode | None = nodes[0].field("body") if nodes else None
    if nodes and not body and file.family == "ruby":
        return []
    if body and body.kind() == "arrow_expression_clause":
        value = " ".join(body.text().removeprefix("=>").split())
        return [value if value.startswith("throw ") else f"return {value}"]
    if not body or not re.search("block|^(?:compound|body)_statement", body.kind()):
        return None
    parts = (" ".join(each.text().split()) for each in parts_of(body))
    return [part for part in parts if not part.startswith(('"""', "'''"))]


def _is_stub(file: File, function: Definition, statements: list[str], *, had_code: bool) -> bool:
    comments = " ".join(file.comments.get(n, "") for n in range(function.first, function.last + 1))
    last = statements[-1] if statements else ""
    if not (_REFUSES.search(last) or _TRIVIAL.fullmatch(last)):
        return False
    if len(statements) == 2 and not re.match(
        r"(?i)_ = |let _ =|\(void\)|[\w.]*(?:log|print|warn|console)", statements[0]
    ):
        return False
    if re.search(r"(?i)\btodo\b", last) or _PROMISE.search(comments):
        return True
    owner = "".join(file.code[d.first - 1] for d in file.facts.by_name.get(function.owner, [])[:1])
    around = "\n".join(file.lines[max(0, function.first - 2) : function.last])
    if not _REFUSES.search(last) or _ABSTRACT.search(owner + around):
        return False
    # A method that only refuses is how a class says that it is abstract, or does not support it.
    says_later = re.search(r"(?i)\byet\b|implement me|later", last)
    return (
        had_code
        or bool(says_later)
        or (not function.owner and not function.local_to and "//go:build" not in file.text)
    )
