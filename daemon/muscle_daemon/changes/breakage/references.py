"""Find the uses of names that a change removed, or that never existed, by following `symbols`."""

import functools
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from ast_grep_py import SgNode

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import causes, native
from muscle_daemon.changes.breakage.causes import Break
from muscle_daemon.changes.versions import Change, Edit, File, Version
from muscle_daemon.languages.syntax_trees import first_line, last_line, of_kind
from muscle_daemon.symbols import chains
from muscle_daemon.symbols.facts import Definition, Facts
from muscle_daemon.symbols.resolving import Resolver, Target

_NAMES = {
    "javascript": "identifier property_identifier",
    "go": "identifier field_identifier type_identifier",
    "rust": "identifier field_identifier type_identifier",
    "java": "identifier type_identifier",
    "c": "identifier field_identifier",
    "csharp": "identifier",
}
_ACCESSES = {
    "javascript": "member_expression",
    "go": "selector_expression",
    "rust": "field_expression scoped_identifier",
    "java": "method_invocation",
    "c": "field_expression",
    "csharp": "member_access_expression",
}
FAMILIES = tuple(_NAMES)

_BINDINGS = ("variable_declarator", "function_declaration", "let_declaration", "var_spec")
_BINDS = re.compile(
    r"(?m)^(?:export |pub |declare )?(?:const|let|var|function|use|import|static|type)\b[^=;(\n]*"
)
_MEMBERS = (
    "member_expression",
    "selector_expression",
    "qualified_type",
    "field_expression",
    "scoped_identifier",
    "scoped_type_identifier",
    "field_access",
    "member_access_expression",
    "qualified_identifier",
)
# Every object has these, or they belong to a wrapper that `symbols` looks through.
_ON_ANYTHING = re.compile(
    r"then|catch|finally|call|apply|bind|constructor|prototype|name|length|valueOf|hasOwnProperty"
    r"|to[A-Z_]\w*|equals|hashCode|getClass|clone|wait|notify(?:All)?|values|ordinal|compareTo"
    r"|default|from|(?:try_|as_|into_|is_|unwrap|map|or_|and_|ok_|borrow|deref|with_)\w*|into|expect|ok|err"
    r"|eq|ne|cmp|partial_cmp|hash|fmt|lock|context|iter|get|orElse\w*|isPresent|ifPresent|isEmpty|type_id"
)


def resolver_for(
    version: Version, family: str, ghosts: Mapping[str, Sequence[Definition]]
) -> Resolver:
    """Resolve names in a version, as if it still had the `ghosts` of each file."""
    known: dict[str, Facts] = {}

    def facts(path: str) -> Facts:
        if path not in known:
            own, extra = version.file(path).facts, ghosts.get(path, ())
            known[path] = Facts([*own.definitions, *extra], own.imports, own.references)
        return known[path]

    @functools.cache
    def mentioning(word: str) -> list[str]:
        files = version.mentioning(word, family)
        if family in native.FAMILIES:  # Any of them may define it, and parsing them all is slow.
            files = [f for f in files if f.path in ghosts or native.may_define(f, word)]
        return [file.path for file in files]

    @functools.cache
    def may_define(path: str, name: str) -> bool:
        content = version.file(path).text
        if family == "csharp":  # Only a type is looked for by its name alone.
            return path in ghosts or native.declares_type(content, name)
        if family == "c":
            return path in ghosts or native.may_define(version.file(path), name)
        if path in ghosts or family != "go":
            return path in ghosts or text.has_word(content, name)
        starts = (
            content.rfind("\n", 0, at.start()) + 1 for at in re.finditer(re.escape(name), content)
        )
        declares = (
            rf"(?:func (?:\([^)]*\) )?|(?:type |var |const |\t)(?:\w+, )*){re.escape(name)}\b"
        )
        lines = filter(None, (re.compile(declares).match(content, start) for start in starts))
        return any(
            line[0][0] != "\t" or content[line.end() : line.end() + 1] not in "(." for line in lines
        )

    files = version.project
    if deleted := [path for path in ghosts if path not in version.paths]:
        files = type(files)([*version.paths, *deleted], files.read)
    return Resolver(files, facts, mentioning, may_define)


def to_removed_names(change: Change, family: str, edits: Sequence[Edit]) -> Iterator[Break]:
    removed = {
        edit: [d for d in causes.removed_by(edit) if _is_traceable(edit, d)] for edit in edits
    }
    ghosts = {e.path: [d._replace(first=0, last=0) for d in gone] for e, gone in removed.items()}
    haunted, present = (
        resolver_for(change.after, family, ghosts),
        resolver_for(change.after, family, {}),
    )
    defined = {key for edit in edits for key in causes.members(edit.new.facts.definitions)}
    for edit, definitions in removed.items():
        for gone in definitions:
            if gone.owner and (
                (gone.owner, gone.name) in defined
                or not is_closed(change, family, edit.path, gone.owner)
            ):
                continue
            if family in native.FAMILIES and native.may_still_exist(change, edit, gone):
                continue
            for file in change.after.mentioning(gone.name, family):
                # Inside `mod tests { ... }`, `super` is the file itself.
                if family == "rust" and not gone.owner and gone.name in file.facts.by_name:
                    continue
                for chain, line in uses(file, gone.name) if file.syntax and file.parses else ():
                    meant = haunted.resolve(file.path, chain, line)
                    if gone.owner and not has_known_receiver(present, file, chain, line):
                        continue
                    is_ghost = any(
                        (path, each.first, each.owner, each.name)
                        == (edit.path, 0, gone.owner, gone.name)
                        for path, each in meant
                    )
                    if (
                        is_ghost
                        and not present.resolve(file.path, chain, line)
                        and not _is_imported(file, chain, edit)
                    ):
                        problem = f"{text.span(chain)} no longer exists"
                        yield Break(
                            "missing-name", file.path, line, problem, causes.removal_of(edit, gone)
                        )


def to_invented_members(change: Change, family: str, edits: Sequence[Edit]) -> Iterator[Break]:
    """Find new uses of a member that the receiver's type lacks."""
    resolver = resolver_for(change.after, family, {})
    removed = {gone.name for edit in edits for gone in causes.removed_by(edit)}
    for edit in edits:
        for chain, line in _new_member_uses(edit):
            receiver, _, name = chain.rpartition(".")
            if name in removed or (family != "go" and _ON_ANYTHING.fullmatch(name)):
                continue
            # In Go a type has only what is declared. Elsewhere the name must be new to the project.
            if family != "go" and (
                change.before.mentions(name, family) or _is_defined(change, family, name)
            ):
                continue
            holder = _type_of(resolver, resolver.resolve(edit.path, receiver, line))
            if not holder or resolver.resolve(edit.path, chain, line):
                continue
            owner = holder.definition.name
            is_absent = family != "go" or not _go_may_have(change, edit, holder, chain, line)
            is_absent &= not native.may_be_an_extension(change, edit.new, name)
            if is_absent and is_closed(change, family, holder.path, owner):
                yield Break(
                    "missing-name", edit.path, line, f"{text.span(owner)} has no {text.span(name)}"
                )


def _new_member_uses(edit: Edit) -> Iterator[tuple[str, int]]:
    """Yield the chain and line of each use of a member that the file did not have before."""
    file, seen = edit.new, set()
    for node in of_kind(file.root, _ACCESSES[file.family]) if edit.added else ():
        if (
            line := last_line(node) if file.family != "java" else first_line(node)
        ) not in edit.added:
            continue
        name = node.field("name") if node.kind() == "method_invocation" else node.children()[-1]
        is_called = (
            node.kind() == "method_invocation" or node.ancestors()[0].field("function") == node
        )
        chain = _chain_ending_in(name) if name and (is_called or file.family == "go") else ""
        if "." in chain and chain not in seen and chain not in edit.old.text:
            seen.add(chain)
            yield chain, line


def _go_may_have(change: Change, edit: Edit, holder: Target, chain: str, line: int) -> bool:
    """Tell whether `symbols` may have missed a member, or taken a variable for its namesake."""
    head, name = chain.partition(".")[0], chain.rpartition(".")[2]
    home, owner = change.after.file(holder.path), holder.definition
    if text.has_word(home.code_of(owner.first, owner.last), name) or change.has_unlisted(
        posixpath.dirname(holder.path), ".go"
    ):
        return True
    # A method can be declared in any file of the package, its tests included.
    method = re.compile(rf"(?m)^func \([^)]*\b{owner.name}\b[^)]*\) {name}\b")
    if any(method.search(file.text) for file in change.after.mentioning(name, "go")):
        return True
    outer = edit.new.facts.around(line)[-1:]
    code = edit.new.code_of(outer[0].first, outer[0].last) if outer else ""
    bindings = re.findall(
        rf"\b{head}\b(?=[\w, ]*:=)|\bvar {head}\b|[(,] ?{head}(?:, \w+)* [*\w\[]", code
    )
    return (
        len(bindings) != 1
        or "(" in edit.new.bare[line - 1].partition(f".{name}")[0].rpartition(head)[2]
    )


def has_known_receiver(resolver: Resolver, file: File, chain: str, line: int) -> bool:
    """Rule out a field whose own name is that of a type, and whose real type is a library's."""
    receiver = chain.rpartition(".")[0]
    if not receiver or file.family == "javascript":
        return True
    return _type_of(resolver, resolver.resolve(file.path, receiver, line)) is not None


def is_closed(change: Change, family: str, path: str, name: str) -> bool:
    """Tell whether all of a type's members are written in the project, under that type."""
    if family in native.FAMILIES:
        return native.is_closed(change.after, family, name)
    homes = [change.after.file(path), *change.after.mentioning(name, family)]
    defining = (
        f for f in homes if re.search(rf"\b(?:class|struct|enum|type|record) {name}\b", f.text)
    )
    found = [(f, d) for f in defining for d in f.facts.by_name.get(name, []) if d.kind == "type"]
    if not found:
        return False
    file, definition = found[0]
    header = file.code_of(max(1, definition.first - 3), definition.first)
    if family == "rust":
        is_extended = any(re.search(rf"\bDeref\b.* for {name}\b", f.text) for f in homes)
        derives = text.words("".join(re.findall(r"#\[.*", header))) - _PLAIN_DERIVES
        return not is_extended and not derives and "type " not in file.code[definition.first - 1]
    body = file.code_of(definition.first, definition.last)
    if family == "go":
        embeds = definition.types or re.search(
            r"(?m)(?:^|[{;])\s*\*?[\w.]+(?:\[.*\])?\s*(?:$|[;}])", body
        )
        return not embeds and bool(re.search(r"\b(?:struct|interface) ?\{", header))
    is_dynamic = re.search(
        r"Object\.(?:assign|define)|this\[|Proxy|\[\w+: string\]|\.prototype|lombok",
        body + file.text[:3000],
    )
    is_a_class = re.search(rf"\bclass {name}\b", header) and f"interface {name}" not in file.text
    is_plain = not re.search(r"\b(?:extends|implements)\b|(?m:^@)", header + body.partition("{")[0])
    return bool(is_a_class and is_plain and not is_dynamic)


_PLAIN_DERIVES = text.words(
    "derive Debug Clone Copy PartialEq Eq PartialOrd Ord Hash Default Serialize Deserialize "
    "allow must_use"
)


def uses(file: File, name: str) -> Iterator[tuple[str, int]]:
    """Yield the chain and the line of each place where a name is used, and not declared."""
    kinds = [{"kind": kind} for kind in _NAMES[file.family].split()]
    nodes = file.root.find_all(any=kinds, regex=f"^{re.escape(name)}$")  # type: ignore[arg-type]
    # `symbols` does not see the variables of a function that has no name and no parameters.
    is_local = any(node.ancestors()[0].kind() in _BINDINGS and _is_declared(node) for node in nodes)
    for node in filter(_is_plain_use, nodes) if file.family in native.FAMILIES else nodes:
        if (chain := _chain_ending_in(node)) and not (is_local and chain == name):
            yield chain, first_line(node)


def _is_plain_use(node: SgNode) -> bool:
    """Tell whether a name in C or C# is called, made or read as a member, and so is no variable."""
    parent = node.ancestors()[0]
    if parent.kind() == "member_access_expression":
        return True
    whole = parent if parent.kind() in _MEMBERS else node
    holder = whole.ancestors()[0]
    return whole in (holder.field("function"), holder.field("type"))


def _is_declared(node: SgNode) -> bool:
    parent = node.ancestors()[0]
    return node in (parent.field("name"), parent.field("pattern"), parent.field("key"))


def _chain_ending_in(node: SgNode) -> str:
    parent = node.ancestors()[0]
    if parent.kind() in _MEMBERS and parent.children()[-1] == node:
        grandparent = parent.ancestors()[0]
        is_assigned = (
            grandparent.kind() == "assignment_expression" and grandparent.field("left") == parent
        )
        return "" if is_assigned or "?." in parent.text() else chains.of_callee(parent.text())
    if parent.kind() == "method_invocation" and parent.field("name") == node:
        receiver = parent.field("object")
        return chains.of_callee(f"{receiver.text()}.{node.text()}" if receiver else node.text())
    if _is_declared(node) or node.kind() in ("property_identifier", "field_identifier"):
        return ""
    is_called = node in (parent.field("function"), parent.field("constructor"))
    # `symbols` does not know every way to bind a local, and those are plain words in lower case.
    looks_global = not node.text().islower() or "_" in node.text()
    is_data = (
        parent.kind() in ("literal_element", "token_tree", "use_list") or "import" in parent.kind()
    )
    return (
        node.text()
        if is_called or node.kind() == "type_identifier" or (looks_global and not is_data)
        else ""
    )


def _is_traceable(edit: Edit, gone: Definition) -> bool:
    """Tell whether the uses of a removed name can be told from those of its namesakes."""
    if gone.owner and _ON_ANYTHING.fullmatch(gone.name) and edit.old.family != "go":
        return False
    # The name may now be bound in a way that `symbols` does not read, as by destructuring.
    if not gone.owner and text.has_word(" ".join(_BINDS.findall(edit.new.text)), gone.name):
        return False
    if edit.old.family == "javascript" and not gone.owner:
        return bool(re.search(r"(?m)^(?:import|export)\b|\brequire\(|\bexports\b", edit.old.text))
    if edit.old.family == "go" and not gone.owner and gone.name in ("min", "max", "clear"):
        return False  # Since Go 1.21, a built-in function takes its place.
    return gone.name not in ("init", "main", "_", "constructor", gone.owner)


def _is_imported(file: File, chain: str, home: Edit) -> bool:
    """Tell whether the name comes from an import, which is checked by itself."""
    head = chain.partition(".")[0]
    is_imported = any(each.alias == head and each.member for each in file.facts.imports)
    if file.family == "javascript":
        return "." not in chain and is_imported
    is_starred = file.family != "go" and any(
        e.alias == "*" for e in set(file.facts.imports) - set(home.old.facts.imports)
    )
    return "." not in chain and file.path == home.path and (is_imported or is_starred)


def _is_defined(change: Change, family: str, name: str) -> bool:
    """Tell whether a name occurs anywhere other than after a dot."""
    bare = re.compile(rf"(?<![\w.:])(?<!->){name}\b|\.{name}\s*=")
    return any(bare.search("\n".join(file.code)) for file in change.after.mentioning(name, family))


def _type_of(resolver: Resolver, meant: Sequence[Target]) -> Target | None:
    for _ in range(3):
        if not meant or meant[0].definition.kind == "type":
            break
        path, definition = meant[0]
        meant = resolver.resolve(path, "".join(definition.types[:1]), definition.first)
    return meant[0] if meant and meant[0].definition.kind == "type" else None
