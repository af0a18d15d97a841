"""Read Ruby's calls and signatures, so that a change that breaks a caller can be found."""

import math
import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from muscle_daemon.languages.syntax_trees import (
    Arity,
    CallSite,
    Signature,
    of_kind,
    parts_of,
    text_of,
)

CONSTRUCTOR = "initialize"
MAKES_MEMBERS = re.compile(
    r"method_missing|define_(?:singleton_)?method|(?:class|module)_eval|delegate_missing_to"
    r"|class \w+ < .*[(.]|\b(?:extend|prepend) (?!self)"
)
"""This matches code that gives a class methods which are not written in it."""
ON_ANYTHING = re.compile(
    r"(?:to|instance|singleton|public|private|respond|method|const|class|define|deep|is|kind)_\w+"
    r"|new|name|hash|inspect|dup|clone|freeze|frozen|nil|eql|equal|send|__send__|method|methods|tap"
    r"|then|try|class|display|extend|itself|object_id|present|presence|blank|in|as_json|with|each"
    r"|format|open|print|puts|test|select|load|system|sleep|warn|fail|exit|loop|rand|p|pp|should"
    r"|stubs?|expects|any_instance|ancestors|constants|allocate|include|(?:must|wont)_\w+"
)
"""Every object or class has these methods, from Ruby, Rails or a test framework."""

_KEEPS_SELF = re.compile(
    r"(?:each|find|filter|sort|group|min|max|with|transform)\w*|(?:flat_)?map|select|reject|sum"
    r"|(?:any|all|none)\?|inject|reduce|times|loop|tap|then|fetch|open|transaction|synchronize"
)
_SPREADS = ("splat_argument", "hash_splat_argument", "forward_argument")


def calls(root: SgNode) -> Iterator[CallSite]:
    for node in of_kind(root, "call identifier"):
        parent = node.ancestors()[0]
        if node in (parent.field("left"), parent.field("name")) and parent.kind() != "binary":
            continue
        if text_of(node.field("receiver")) in ("", "self") and _may_have_another_self(node):
            continue
        if node.kind() == "identifier":
            if node != parent.field("method") and not _is_a_variable(node):
                yield CallSite(node, "", node.text(), 0)
            continue
        given = [e for e in parts_of(node.field("arguments")) if e.kind() != "block_argument"]
        given = [each for each in given if each.kind() != "heredoc_body"]
        keys = [each.field("key") for each in given if each.kind() == "pair"]
        names = frozenset(text_of(key).strip(":") for key in keys)
        is_spread = any(each.kind() in _SPREADS for each in given)
        size = None if is_spread else len(given) - len(keys)
        receiver, name = text_of(node.field("receiver")), text_of(node.field("method"))
        yield CallSite(node, receiver, name, size, names)


def _may_have_another_self(node: SgNode) -> bool:
    """Tell whether code is in a block that may run on some other object, as a DSL's does."""
    for above in node.ancestors():
        if above.kind().endswith("method"):
            return False
        if above.kind() in ("block", "do_block"):
            owner = above.ancestors()[0]
            if not _KEEPS_SELF.fullmatch(text_of(owner.field("method"))):
                return True
    return False


def _is_a_variable(name: SgNode) -> bool:
    """Tell whether a bare name may be a variable. Outside a method, it is taken for one."""
    method = next((e for e in name.ancestors() if e.kind().endswith("method")), None)
    if method is None:
        return True
    binds = re.compile("parameter|left_assignment|exception_variable|pattern|^for$|^in_clause$")
    for twin in method.find_all(kind="identifier", regex=f"^{re.escape(name.text())}$"):
        parent = twin.ancestors()[0]
        is_assigned = parent.kind().endswith("assignment") and parent.field("left") == twin
        if is_assigned or binds.search(parent.kind()):
            return True
    return f"<{name.text()}>" in method.text()  # A group of a regular expression binds it.


def signature(function: SgNode) -> Signature:
    listed = parts_of(function.field("parameters"))
    kinds = [each.kind() for each in listed]
    plain = ("identifier", "destructured_parameter", "optional_parameter")
    positional = [text_of(e.field("name") or e) for e in listed if e.kind() in plain]
    named = [each for each in listed if each.kind() == "keyword_parameter"]
    has_rest = "splat_parameter" in kinds or "forward_parameter" in kinds
    takes_any = "hash_splat_parameter" in kinds or "forward_parameter" in kinds
    least = len(positional) - kinds.count("optional_parameter")
    return Signature(
        positional,
        Arity(least, math.inf if has_rest else len(positional)),
        None if takes_any else frozenset(text_of(each.field("name")) for each in named),
        frozenset(text_of(each.field("name")) for each in named if not each.field("value")),
    )


def as_received(call: CallSite, wanted: Signature) -> CallSite:
    """Return a call as a method sees it. One that takes no keywords gets them as one hash."""
    if call.keywords and call.positional is not None and wanted.keywords == frozenset():
        return call._replace(positional=call.positional + 1, keywords=frozenset())
    return call


def can_reach(call: CallSite, function: SgNode) -> bool:
    """Tell whether a call and a method are both the class's own, or both its objects'."""
    if call.name == "new" and text_of(function.field("name")) == CONSTRUCTOR:
        return True
    if call.receiver in ("", "self"):
        around = (each for each in call.node.ancestors() if each.kind().endswith("method"))
        caller = next(around, None)
        on_a_class = caller is None or _is_of_the_class(caller)
    else:
        on_a_class = bool(re.fullmatch(r"[\w:]*\b[A-Z]\w*", call.receiver))
    holders = [each.kind() for each in function.ancestors() if each.kind() in ("class", "module")]
    # A module's methods can become either.
    fits = holders[:1] != ["class"] or on_a_class == _is_of_the_class(function)
    return fits and text_of(function.field("name")) == call.name


def _is_of_the_class(method: SgNode) -> bool:
    kinds = (each.kind() for each in (method, *method.ancestors()[:2]))
    return any(kind.startswith("singleton_") for kind in kinds)
