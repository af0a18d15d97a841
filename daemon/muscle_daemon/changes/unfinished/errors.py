"""Find the errors that a change newly swallows."""

import re
from collections import Counter
from collections.abc import Iterator

from muscle_daemon.changes import text
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.versions import Change, Edit, File
from muscle_daemon.languages.syntax_trees import Handler, first_line, last_line

# Failing to tidy up, or to report something, is commonly ignored on purpose.
_BEST_EFFORT = re.compile(
    r"(?i)close|clean|remove|unlink|rm(?:tree|dir|sync)?$|kill|stop|cancel|terminate|shutdown|dispose"
    r"|destroy|rollback|release|disconnect|detach|flush|print|^log|debug|telemetry|setenv|chdir|abort"
    r"|event|metric|track"
)


def swallowed(change: Change) -> Iterator[Hit]:
    edits = [e for e in change.edits if e.is_code and e.hunks and e.is_comparable]
    moved = Counter(_key(h) for e in edits if e.removed_code for h in _handlers(e.old))
    for edit in (edit for edit in edits if not edit.is_deleted):
        for handler in _handlers(edit.new):
            moved[_key(handler)] -= 1
            is_new = moved[_key(handler)] < 0 and _is_touched(edit, handler)
            if is_new and handler.outcome in ("dropped", "logged") and (why := _why(edit, handler)):
                yield Hit("error-swallowed", edit.path, first_line(handler.node), *why)


def _handlers(file: File) -> list[Handler]:
    return list(file.syntax.handlers(file.root)) if file.syntax and file.text else []


def _key(handler: Handler) -> tuple[str | None, ...]:
    return handler.outcome, *text.tokens(handler.node.text())


def _is_touched(edit: Edit, handler: Handler) -> bool:
    first, last = first_line(handler.node), last_line(handler.node)
    return any(hunk.new.start <= last + 1 and first <= hunk.new.stop for hunk in edit.hunks)


def _why(edit: Edit, handler: Handler) -> tuple[str, str] | None:
    """Give a title and a description, if a new handler loses an error that matters."""
    first, last = first_line(handler.node), last_line(handler.node)
    comments = [edit.new.comments.get(n, "") for n in range(first - 1, last + 1) if n in edit.added]
    is_explained = any(len(text.words(each)) >= 3 and "TODO" not in each for each in comments)
    if edit.is_test and "AssertionError" not in handler.node.text():
        return None
    if not handler.calls or all(map(_BEST_EFFORT.search, handler.calls)):
        return None
    function = _function_of(edit.new, handler)
    old, new = (
        [
            h
            for h in _handlers(file)
            if h.calls & handler.calls and _function_of(file, h) == function
        ]
        for file in (edit.old, edit.new)
    )
    then, now = (Counter(each.outcome for each in side) for side in (old, new))
    name = text.span(function) if function else "this code"
    if now["raised"] < then["raised"] and now[handler.outcome] > then[handler.outcome]:
        if not handler.is_broad and _is_called_again(edit, handler):
            return None
        fate = "only logged" if handler.outcome == "logged" else "dropped"
        if is_explained and (
            fate != "dropped" or "//" in "".join(comments) and not handler.is_broad
        ):
            return None
        why = (
            f"It used to be passed on, and is now {fate}, so callers carry on as if all went well."
        )
        return f"An error in {name} is no longer raised", why
    assert edit.new.syntax
    if handler.outcome != "dropped" or is_explained or not edit.new.syntax.unchecked_calls_raise:
        return None
    is_wider = handler.is_broad and any(not e.is_broad or e.outcome == "logged" for e in old)
    if is_wider and sum(e.is_broad and e.outcome == "dropped" for e in old) < sum(
        e.is_broad and e.outcome == "dropped" for e in new
    ):
        return f"{name} now hides every error", "A bug in that code now passes without a trace."
    if old or not (handler.is_broad or handler.may_be_new):
        return None
    is_usual = _BEST_EFFORT.search(function) or any(h.may_be_new for h in _handlers(edit.old))
    if _wraps_old_code(edit, handler) or (handler.may_be_new and not is_usual):
        why = "Whatever goes wrong there now passes without a trace, and no comment says why."
        return f"Errors in {name} are swallowed", why
    return None


def _is_called_again(edit: Edit, handler: Handler) -> bool:
    """Tell whether the change follows a failed attempt with another, or with a `raise`."""
    function, last = edit.new.function_at(first_line(handler.node)), last_line(handler.node)
    lines = (n for n in range(last + 1, function.last + 1 if function else 0) if n in edit.added)
    later = " ".join(edit.new.code[line - 1] for line in lines)
    return not text.words(later).isdisjoint({*handler.calls, "raise", "throw"})


def _function_of(file: File, handler: Handler) -> str:
    function = file.function_at(first_line(handler.node))
    return function.name if function else ""


def _wraps_old_code(edit: Edit, handler: Handler) -> bool:
    function = _function_of(edit.new, handler)
    same = [each for each in edit.old.facts.by_name.get(function, []) if function]
    old = "".join(edit.old.code_of(each.first, each.last) for each in same)
    calls = handler.calls - {"catch"}
    return bool(calls) and all(f"{name}(" in old for name in calls)
