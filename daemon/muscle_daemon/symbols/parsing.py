"""Read facts from syntax trees. This runs in a worker process, as parsing holds Python's lock."""

import functools
import gc
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ast_grep_py import SgNode, SgRoot

from muscle_daemon import languages
from muscle_daemon.domain.language import Language
from muscle_daemon.languages import embedded
from muscle_daemon.languages.c import keywords
from muscle_daemon.languages.parsable import parsable_as
from muscle_daemon.languages.spec import SymbolSyntax
from muscle_daemon.symbols import chains
from muscle_daemon.symbols.facts import Definition, Facts, Kind

_GRAMMARS = {"javascript": "tsx", "c": "cpp", "shell": "bash"}
_CONSTANT = re.compile(r"_[A-Z\d_]*[A-Z\d]\b")
_WHOLE_CONSTANT = re.compile(r"(?<![\w.$])(?:[\w$]+(?:\.|::))*_?[A-Z][A-Z\d]*(?:_[A-Z\d]+)+\b")
_ANNOTATION = re.compile(r"@[\w.]+(?:\([^()]*\))?")
_FUNCTION_NAME = re.compile(r"((?:\w+(?:::|\.))*~?\w+)\s*(?:<[^()]*>)?\s*(\([^{]*\))")
_TYPE_NAME = re.compile(r"\b(?:class|interface|object)\s+(\w+)")
_PROPERTY = re.compile(r"\b(?:val|var)\s+(\w+)\s*(?::([^=]+))?(?:=\s*(.*))?", re.S)
_SELF = ("self", "this", "$this")
_EXPORTS = ("exports", "module.exports")
_OTHER_BINDINGS = (
    "block_parameters",
    "exception_variable",
    "use_declaration",
    "const_element",
    "property_element",
    "property_promotion_parameter",
)
_NO_OWNER = "?"
_HEADER = 400
_COMMENT = re.compile(r"(?<!\S)# .*")


class _Scope(NamedTuple):
    end: int
    definition: Definition


def parse_all(files: Sequence[tuple[Language, str]]) -> list[str]:
    """Return the facts of each text, as JSON."""
    gc.disable()  # Nothing here makes a cycle, and the process is about to end.
    return [parse(language, text).dumps() for language, text in files]


def grammar_for(language: Language) -> str | None:
    return _GRAMMARS.get(language.inner or language.name) or languages.grammar_of(language)


def parse(language: Language, text: str) -> Facts:
    syntax = languages.symbol_syntax(language)
    if syntax is None:
        return Facts()
    if language.name in embedded.COMPONENTS:
        language = embedded.of_component(language, text)
    grammar, text = grammar_for(language), embedded.code_in(language, text)
    assert grammar
    reader = _Reader(syntax)
    handlers, rule = _handlers(syntax, grammar)
    root = SgRoot(parsable_as(language, grammar, text), grammar).root()
    for node in root.find_all(any=rule):
        handlers[node.kind()](reader, node)
    reader.read_constants(text)
    if language.name == "c":
        return Facts.loads(keywords.as_written(reader.facts.dumps()))
    return reader.facts


class _Reader:
    """Collects facts from nodes that arrive in the order of the source."""

    def __init__(self, syntax: SymbolSyntax) -> None:
        self.facts = Facts()
        self._syntax = syntax
        self._scopes: list[_Scope] = []

    def read_call(self, node: SgNode) -> None:
        if callee := node.field("function") or node.field("constructor") or node.field("type"):
            text = callee.text()
        elif callee := node.field("name") or node.field("method"):
            receiver = node.field("object") or node.field("receiver") or node.field("scope")
            text = f"{receiver.text()}.{callee.text()}" if receiver else callee.text()
            if node.kind() == "call":
                self._read_ruby_declaration(node, text)
                text = text.rstrip("?!")
        elif node.kind() == "identifier":
            callee, text = node, node.text() if self._is_bare_call(node) else ""
        elif callee := next((child for child in node.children() if child.is_named()), None):
            text = callee.text()
        else:
            return
        if chain := chains.of_callee(text):
            self.facts.references.setdefault(chain, []).append(callee.range().end.line + 1)

    def _read_ruby_declaration(self, node: SgNode, callee: str) -> None:
        """Read the calls with which Ruby imports files, mixes modules in and makes accessors."""
        outer, given = self._enter(node), _text(node.field("arguments"))
        if callee in ("require", "require_relative"):
            self.read_import(node)
        elif outer and outer.kind == "type" and callee in ("include", "extend", "prepend"):
            outer.types.extend(chains.bases_in(given))
        elif outer and outer.kind == "type" and callee in ("attr_reader", "attr_accessor"):
            for name in chains.names_in(given):
                self._define(node, name, "value", "", [f"@{name}"], {})

    def _is_bare_call(self, node: SgNode) -> bool:
        """Tell whether a name in a Ruby method is no variable, and so calls a method."""
        outer, parent = self._enter(node), node.ancestors()[0]
        if not outer or outer.kind != "function" or node.text() in outer.variables:
            return False
        return node not in (parent.field("method"), parent.field("name"))

    def read_constants(self, text: str) -> None:
        """Note the uses of names like `MAX_SIZE`. Asking the tree for them costs far more."""
        line, position = 1, 0
        for hint in _CONSTANT.finditer(text):
            if hint.start() >= position:
                start = text.rfind("\n", 0, hint.start()) + 1
                line += text.count("\n", position, start)
                position = text.find("\n", start) % (len(text) + 1)
                code = chains.without_literals(text[start : min(position, start + _HEADER)])
                for chain in _WHOLE_CONSTANT.findall(code):
                    self.facts.references.setdefault(chain.replace("::", "."), []).append(line)

    def read_import(self, node: SgNode) -> None:
        if read := self._syntax.read_imports:
            # An address may hold a password, and never names a file of the project.
            self.facts.imports += (each for each in read(node.text()) if ":/" not in each.module)

    def read_function(self, node: SgNode) -> None:
        listed = node.field("parameters") or node.field("parameter")
        # Ruby's `save` and `save!` count as overloads, as an index of words cannot tell them apart.
        name, parameters = _text(node.field("name")).rstrip("?!"), _text(listed)
        is_method = node.kind() == "method_definition"
        parent = None if name else node.parent()
        if parent and node in (parent.field("value"), parent.field("right")):
            name = _text(_target(parent) or parent.field("key"))
            is_method = parent.kind() == "pair"
        if not listed and (header := _FUNCTION_NAME.search(_header(node))):
            name, parameters = name or header[1], header[2]
        follows = self._syntax.type_follows_name
        variables = chains.of_parameters(parameters, type_follows_name=follows)
        owner, _, name = chains.of_callee(name).rpartition(".")
        if receiver := node.field("receiver"):
            own = chains.of_parameters(receiver.text(), type_follows_name=follows)
            owner, variables = (
                next(iter(own.values()), "") or chains.of_type(receiver.text()),
                own | variables,
            )
        fields = ("return_type", "result", "returns", "type")
        result = next(filter(None, map(node.field, fields)), None)
        types = [chains.of_type(result.text())] if result else []
        self._define(node, name, "function", owner, types, variables, is_member=is_method)

    def read_type(self, node: SgNode) -> None:
        if node.kind().endswith("_specifier") and not node.field("body"):
            return  # In C, `struct name` is also how the type is used.
        header, name = _header(node), _text(node.field("name"))
        if not name and (parent := node.parent()) and parent.kind() == "type_definition":
            name = _text(parent.field("declarator"))
        if not name and (found := _TYPE_NAME.search(header)):
            name = found[1]
        *outside, own = chains.of_callee(name).split(".")
        # Ruby's `class Admin::User` is not the `User` of the top level.
        owner = outside[-1] if outside and node.kind() in ("class", "module") else ""
        if own:
            bases = chains.bases_in(header.partition(name if owner else own)[2])
            self._define(node, own, "type", owner, bases, {})

    def read_extension(self, node: SgNode) -> None:
        name = chains.of_type(_text(node.field("type"))).rpartition(".")[2]
        self._enter(node)
        extended = Definition(name or _NO_OWNER, "type", 0, 0, "", 0, [], {})
        self._scopes.append(_Scope(node.range().end.index, extended))

    def read_variable(self, node: SgNode) -> None:
        if node.kind() in _OTHER_BINDINGS:
            self._read_other_binding(node)
            return
        if node.kind() in ("declaration", "field_declaration") and _declares_no_variable(node):
            return
        target, value = _target(node), node.field("right") or node.field("value")
        if node.kind() == "variable_declarator" and not value and len(node.children()) > 2:
            value = node.children()[-1] if node.children()[-2].kind() == "=" else None  # C#
        if value and value.kind() in self._function_kinds:
            return
        name, given = _text(target), _text(value)
        if given.startswith("require(") or name == "module.exports":
            self.read_import(node)
            return
        written = node.field("type")
        if not written and node.kind().endswith("_declarator") and (parent := node.parent()):
            written = parent.field("type")
        declared = _text(written)
        if not name and (found := _PROPERTY.search(_header(node))):
            name, declared, given = found.groups("")
        outer = self._enter(node)
        chain = chains.of_type(declared) if declared and declared not in ("var", "auto") else ""
        if not chain and not node.kind().startswith(("for", "range_", "enhanced_")):
            known = outer.variables.get(given) if outer else None
            chain = known or chains.of_value(given)
        if not name:
            if outer and outer.kind == "type" and chain:  # Go embeds a type by naming it alone.
                outer.types.append(chain)
                self._define(node, chain.rpartition(".")[2], "value", "", [chain], {})
        elif "." in name or "->" in name or name.startswith("@"):
            owner, _, member = chains.of_callee(name).rpartition(".")
            if owner in _SELF + _EXPORTS or member.startswith("@"):
                self._define(node, member, "value", owner or "self", [chain], {})
        elif outer and outer.kind == "function":
            self._bind(outer.variables, name, chain)
        elif name.isidentifier() and not node.kind().startswith("for_"):
            self._define(node, name, "value", "", [chain], {})

    def _read_other_binding(self, node: SgNode) -> None:
        """Read the variables of Ruby's blocks, and the traits and members of PHP's classes."""
        kind, outer = node.kind(), self._enter(node)
        if kind in ("block_parameters", "exception_variable"):
            if outer and outer.kind == "function":
                outer.variables.update(dict.fromkeys(chains.names_in(node.text()), ""))
        elif kind == "use_declaration":
            if outer:
                outer.types.extend(chains.bases_in(node.text().partition("{")[0]))
        elif kind == "const_element":
            self._define(node, node.children()[0].text(), "value", "", [""], {})
        else:
            written = node.field("type") or node.ancestors()[0].field("type")
            name = _text(node.field("name")).lstrip("&$")
            self._define(node, name, "value", "self", [chains.of_type(_text(written))], {})

    @functools.cached_property
    def _function_kinds(self) -> list[str]:
        return self._syntax.functions.split()

    def _bind(self, variables: dict[str, str], pattern: str, chain: str) -> None:
        if pattern.isidentifier():
            # A variable that is given two types has no known type.
            variables[pattern] = chain if variables.get(pattern, chain) == chain else ""
        elif not pattern.endswith("]") or pattern.startswith("["):
            names = chains.names_in(pattern)
            variables |= dict.fromkeys(names, "")
            if names and (self._syntax.type_follows_name or pattern.startswith("$")):
                # In Go the first of several results has the type, and PHP's names start with `$`.
                variables[pattern if pattern.startswith("$") else names[0]] = chain

    def _enter(self, node: SgNode) -> Definition | None:
        """Leave the scopes that end before a node, and return the one that holds it."""
        scopes, start = self._scopes, node.range().start.index
        while scopes and scopes[-1].end <= start:
            scopes.pop()
        return scopes[-1].definition if scopes else None

    def _define(
        self,
        node: SgNode,
        name: str,
        kind: Kind,
        owner: str,
        types: list[str],
        variables: dict[str, str],
        *,
        is_member: bool = False,
    ) -> None:
        outer, span, local_to = self._enter(node), node.range(), 0
        if owner in _EXPORTS:
            owner = ""
        elif owner in _SELF:
            classes = [s.definition.name for s in self._scopes if s.definition.kind == "type"]
            owner = classes[-1] if classes else _NO_OWNER
        elif outer and not owner and outer.kind == "function":
            owner, local_to = _NO_OWNER if is_member else "", outer.first
        elif not owner:
            owner = outer.name if outer else _NO_OWNER if is_member else ""
        last = span.end.line + bool(span.end.column)
        made = Definition(name, kind, span.start.line + 1, last, owner, local_to, types, variables)
        if name or variables:
            self.facts.definitions.append(made)
        if kind != "value" or not owner:
            self._scopes.append(_Scope(span.end.index, made))


@functools.cache
def _handlers(
    syntax: SymbolSyntax, grammar: str
) -> tuple[dict[str, Callable[[_Reader, SgNode], None]], list[Any]]:
    """Return the method that reads each kind of node, and the rules that find those nodes."""
    roles = (
        (syntax.calls, _Reader.read_call),
        (syntax.imports, _Reader.read_import),
        (syntax.functions, _Reader.read_function),
        (syntax.types, _Reader.read_type),
        (syntax.extensions, _Reader.read_extension),
        (syntax.variables, _Reader.read_variable),
    )
    handlers = {kind: handler for kinds, handler in roles for kind in kinds.split()}
    kinds = [kind for kind in handlers if grammar != "typescript" or not kind.startswith("jsx_")]
    return dict(handlers), [{"kind": kind} for kind in kinds]


def _text(node: SgNode | None) -> str:
    return node.text() if node else ""


def _header(node: SgNode) -> str:
    """Return the text of a definition before its body, without annotations."""
    text, body = node.text(), node.field("body")
    head = text[: body.range().start.index - node.range().start.index] if body else text
    return _ANNOTATION.sub("", _COMMENT.sub("", head[: 4 * _HEADER])).partition("{")[0][:_HEADER]


def _target(node: SgNode) -> SgNode | None:
    """Return the node that names what an assignment or a declaration binds."""
    target = node.field("left") or node.field("name") or node.field("pattern")
    if target is None:
        while inner := (target or node).field("declarator"):
            target = inner
    return target.children()[-1] if target and target.kind() == "reference_declarator" else target


def _declares_no_variable(node: SgNode) -> bool:
    """Tell whether a declaration of C is a prototype, or is read through its initialiser."""
    declarator = node.field("declarator")
    if not declarator or declarator.kind() == "init_declarator":
        return declarator is not None
    is_prototype = re.match(r"[^(]*\w\s*\(", declarator.text())
    # Inside a function, `Store kept(path);` looks the same and makes an object.
    is_local = node.ancestors()[0].kind() == "compound_statement"
    return node.text().startswith("extern") or (is_prototype is not None and not is_local)
