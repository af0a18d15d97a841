"""Find the errors that a change newly swallows."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import calls
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.versions import Change, Edit, File
from muscle_daemon.languages.syntax_trees import Handler, first_line, last_line

# Failing to tidy up, or to report something, is commonly ignored on purpose.
_BEST_EFFORT = re.compile(
    r"(?i)close|clean|remove|unlink|rm(?:tree|dir|sync)?$|kill|stop|cancel|terminate|shutdown|dispose"
    r"|destroy|rollback|release|disconnect|detach|flush|print|^log|debug|telemetry|setenv|chdir|abort"
    r"|event|metric|track|^__del__|^__destruct"
)
_NOT_SHIPPED = re.compile(r"(?:^|/)(?:bench(?:es|marks?)?|fuzz)/")


def swallowed(change: Change) -> Iterator[Hit]:
    edits = [e for e in change.edits if e.is_code and e.hunks and e.is_comparable]
    moved = Counter(_key(h) for e in edits if e.removed_code for h in _handlers(e.old))
    # A function with a new signature may no longer return an error.
    reshaped = {each.name for edit in edits for each in calls.with_new_header(edit)}
    for edit in (edit for edit in edits if not edit.is_deleted):
        for handler in _handlers(edit.new):
            moved[_key(handler)] -= 1
            is_new = moved[_key(handler)] < 0 and _is_touched(edit, handler)
            if edit.new.family in ("go", "c") and handler.node.kind() == "expression_statement":
                is_new &= reshaped.isdisjoint(handler.calls)
            if is_new and handler.outcome in ("dropped", "logged") and (why := _why(edit, handler)):
                yield Hit("error-swallowed", edit.path, first_line(handler.node), *why)


@functools.cache
def _handlers(file: File) -> list[Handler]:
    return list(file.syntax.handlers(file.root)) if file.syntax and file.text else []


def _key(handler: Handler) -> tuple[str | None, ...]:
    return handler.outcome, *text.tokens(handler.node.text())


def _is_touched(edit: Edit, handler: Handler) -> bool:
    first, last = first_line(handler.node), last_line(handler.node)
    return any(hunk.new.start <= last + 1 and first <= hunk.new.stop for hunk in edit.hunks)


def _why(edit: Edit, handler: Handler) -> tuple[str, str] | None:
    """Give a title and a description, if a new handler loses an error that matters."""
    if edit.is_test and "AssertionError" not in handler.node.text():
        return None
    if _NOT_SHIPPED.search(edit.path) or all(map(_BEST_EFFORT.search, handler.calls)):
        return None
    function = _function_of(edit.new, handler)
    old, new = (_around_the_same_calls(file, handler, function) for file in (edit.old, edit.new))
    then, now = (Counter(each.outcome for each in side) for side in (old, new))
    name, is_dropped = (
        text.span(function) if function else "this code",
        handler.outcome == "dropped",
    )
    is_explained = _is_explained(edit, handler)
    if now["raised"] < then["raised"] and now[handler.outcome] > then[handler.outcome]:
        is_retried = not handler.is_broad and _is_called_again(edit, handler)
        if is_retried or (is_explained and not is_dropped):
            return None
        fate = "dropped" if is_dropped else "only logged"
        why = (
            f"It used to be passed on, and is now {fate}, so callers carry on as if all went well."
        )
        return f"An error in {name} is no longer raised", why
    assert edit.new.syntax
    if not is_dropped or not edit.new.syntax.unchecked_calls_raise:
        return None
    if old:
        is_swallowed = not is_explained and _blanket_count(new) > _blanket_count(old)
    elif _wraps_old_code(edit, handler):
        is_swallowed = handler.is_broad
    else:
        is_usual = _BEST_EFFORT.search(function) or any(h.may_be_new for h in _handlers(edit.old))
        is_swallowed = handler.may_be_new and not is_usual and not is_explained
    why = "Whatever goes wrong there now passes without a trace."
    return (f"Errors in {name} are swallowed", why) if is_swallowed else None


def _around_the_same_calls(file: File, handler: Handler, function: str) -> list[Handler]:
    alike = (each for each in _handlers(file) if each.calls & handler.calls)
    return [each for each in alike if _function_of(file, each) == function]


def _blanket_count(handlers: Sequence[Handler]) -> int:
    return sum(each.is_broad and each.outcome == "dropped" for each in handlers)


def _is_explained(edit: Edit, handler: Handler) -> bool:
    lines = range(first_line(handler.node) - 1, last_line(handler.node) + 1)
    comments = (edit.new.comments.get(line, "") for line in lines if line in edit.added)
    return any(len(text.words(each)) >= 3 and "TODO" not in each for each in comments)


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
    old = "\n".join(edit.old.code_of(each.first, each.last) for each in same)
    called = handler.calls - {"catch"}
    if edit.new.family == "ruby":  # Its calls need no brackets.
        return bool(called) and called <= text.words(old)
    return bool(called) and all(f"{name}(" in old for name in called)
