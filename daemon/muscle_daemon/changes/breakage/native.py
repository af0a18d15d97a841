"""What C, C++ and C# add to the search for broken calls and names.

In these languages one name can be declared in many files, by prototypes, overloads, macros, partial
classes and extension methods. A use is broken only if none of those accounts for it.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence

from ast_grep_py import SgNode

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import causes
from muscle_daemon.changes.breakage.causes import Break
from muscle_daemon.changes.versions import Change, Edit, File, Version
from muscle_daemon.languages.c import imports, signatures
from muscle_daemon.languages.syntax_trees import of_kind, text_of
from muscle_daemon.symbols.facts import Definition
from muscle_daemon.symbols.resolving import Target

FAMILIES = ("c", "csharp")

_TYPES = text.words(
    "class_specifier struct_specifier class_declaration struct_declaration "
    "interface_declaration record_declaration"
)
_HEADERS = (".h", ".hh", ".hpp", ".hxx")
_BEFORE_A_DEFINITION = re.compile(
    r"(?:\w+::)*|.*(?:[\w>\]?}]|\w\s?\))(?<!return)(?<!new)(?<!await)(?<!else)[\s*&]+(?:\w+::)*"
)
_BUILD_FILE = re.compile(r"\.(?:csproj|props|targets|cmake|in|proto)$|CMakeLists|meson\.build")
# Every object has these, or a common library adds them to every object.
_ON_ANY_OBJECT = re.compile(
    r"To[A-Z]\w*|Equals|Get(?:HashCode|Type)|Should\w*|Assert\w*|Received|DidNotReceive|Returns\w*"
    r"|Adapt\w*|Dump|Throw\w*|Deconstruct"
)
# `symbols` looks through a smart pointer, which has these itself.
_ON_A_POINTER = ("get", "reset", "release", "swap", "use_count")


def may_define(file: File, name: str) -> bool:
    """Tell whether a name stands where it might be defined: after a type, or at a line's start."""
    for found in re.finditer(rf"{re.escape(name)}\b", file.text):
        before = file.text[file.text.rfind("\n", 0, found.start()) + 1 : found.start()]
        if _BEFORE_A_DEFINITION.fullmatch(before[-200:]):
            return True
    return False


def declares_type(code: str, name: str) -> bool:
    declares = rf"(?:class|struct|interface|record|enum) (?:\w+ )?{re.escape(name)}\b"
    return name in code and re.search(declares, code) is not None


def declarations(version: Version, user: File, target: Target) -> list[SgNode] | None:
    """List all that a call of a function may mean, or return None if that is not known."""
    name, owner = target.definition.name, target.definition.owner
    files = version.mentioning(name, user.family)
    if user.family == "csharp":
        owners = _with_bases(version, owner) if name != owner else {owner}
        if owners is None or _ON_ANY_OBJECT.fullmatch(name):
            return None
        kinds = "method_declaration constructor_declaration class_declaration record_declaration"
        named = (
            n for f in files for n in of_kind(f.root, kinds) if text_of(n.field("name")) == name
        )
        return [
            node
            for node in named
            if _owner_of(node) in owners or "(this " in text_of(node.field("parameters"))
            if node.kind() not in _TYPES
        ]
    hides = rf"#\s*define\s+{name}\b|\busing\b[^;]*::{name};"
    if (owner and name in _ON_A_POINTER) or any(re.search(hides, file.text) for file in files):
        return None
    return [
        node
        for file in files
        for node in of_kind(file.root, "function_declarator")
        if signatures.name_of(node) == name and _owner_of(node) in (owner, "")
        if file.path in (user.path, target.path) or file.path.endswith(_HEADERS)
    ]


def _owner_of(function: SgNode) -> str:
    """Return the name of the type inside which a function is declared."""
    types = (each for each in function.ancestors() if each.kind() in _TYPES)
    return next((text_of(each.field("name")) for each in types), "")


def _with_bases(version: Version, name: str) -> set[str] | None:
    """Name a C# type and all that it inherits methods from, if the project has them all."""
    found, waiting = {name}, [name]
    while waiting:
        types = _types_named(version, "csharp", waiting.pop())
        if not types or any(_is_partial(file, each) for file, each in types):
            return None
        for file, each in types:
            is_interface = f"interface {each.name}" in file.text
            # A class has to declare the methods of its interfaces itself.
            bases = {b for b in each.types if is_interface or not re.match(r"I[A-Z]", b)}
            header = file.code_of(each.first, each.last).partition("{")[0]
            new = {
                base for base in bases if re.search(rf":[^:]*\b{re.escape(base)}\b", header)
            } - found
            found |= new
            waiting += new
    return found


def _types_named(version: Version, family: str, name: str) -> list[tuple[File, Definition]]:
    files = (file for file in version.mentioning(name, family) if declares_type(file.text, name))
    return [
        (f, each) for f in files for each in f.facts.by_name.get(name, []) if each.kind == "type"
    ]


def _is_partial(file: File, definition: Definition) -> bool:
    """Tell whether a C# type may have more members, as from a source generator."""
    return re.search(rf"\bpartial \w+ {definition.name}\b", file.text) is not None


def is_closed(version: Version, family: str, name: str) -> bool:
    """Tell whether all of a type's members are written in the project."""
    types = _types_named(version, family, name)
    if len(types) != 1 or not types[0][0].parses:
        return False
    if family == "csharp":
        return _with_bases(version, name) is not None
    file, definition = types[0]
    code = file.code_of(definition.first, definition.last)
    is_open = re.search(r"(?m)^(?:[A-Z][A-Z\d_]+\b|#\s*include)|operator ?->", code)
    return not is_open and ":" not in code.partition("{")[0]


def may_still_exist(change: Change, edit: Edit, gone: Definition) -> bool:
    """Tell whether a removed name may now come from elsewhere: a header, a library or the build."""
    family, name = edit.old.family, gone.name
    if any(_BUILD_FILE.search(each.path) and each.added for each in change.edits):
        return True
    files = change.after.mentioning(name, family)
    if family == "csharp":
        others = (each for file in files for each in file.facts.by_name.get(name, []))
        is_defined = any(each.owner == gone.owner or not gone.owner for each in others)
        is_extension = any(re.search(rf"\b{name}(?:<[^(]*>)?\(this ", file.text) for file in files)
        gains_library = re.search(r"(?m)^(?:global )?using [\w.]+;", _added_code(change, family))
        return bool(
            is_defined
            or is_extension
            or (gains_library and not gone.owner)
            or _ON_ANY_OBJECT.fullmatch(name)
            or (
                gone.owner
                and gone.kind == "value"
                and f" {name}," in edit.new.text.replace(")", ",")
            )
        )
    # Names that are not functions are declared in too many ways, and tested with `#ifdef`.
    if (
        gone.kind != "function"
        or name in _ON_A_POINTER
        or re.search(r"#\s*include\s*<", _added_code(change, family))
    ):
        return True
    # A function under `#if` often stands in for one that other systems have.
    above = "\n".join(edit.old.code[: gone.first])
    guards = len(re.findall(r"(?m)^#\s*if", above)) - len(re.findall(r"(?m)^#\s*endif", above))
    if guards > edit.old.path.endswith(_HEADERS):
        return True
    if any(re.search(rf"#\s*define\s+{name}\b", file.text) for file in files):
        return True
    if any(
        each.owner == gone.owner
        for f in files
        for each in f.facts.by_name.get(name, [])
        if each.kind == "function"
    ):
        return True
    # With its prototype left, it may be made by a macro, unless it was plainly renamed.
    prototypes = (n for file in files for n in of_kind(file.root, "function_declarator"))
    is_declared = any(
        signatures.name_of(n) == name and _owner_of(n) in (gone.owner, "") for n in prototypes
    )
    added = set(causes.members(edit.new.facts.definitions)) - set(
        causes.members(edit.old.facts.definitions)
    )
    return is_declared and not added and bool(edit.added_code.strip())


def may_be_an_extension(change: Change, file: File, name: str) -> bool:
    """Tell whether a library may have added a method to one of the project's types."""
    if file.family != "csharp":
        return file.family == "c" and name in _ON_A_POINTER
    used = {each.module.partition(".")[0] for each in file.facts.imports} - {"System", "Xunit"}
    code = [each.text for each in change.after.of_family("csharp")]
    is_own = all(any(f"namespace {word}" in each for each in code) for word in used)
    return not is_own or _ON_ANY_OBJECT.fullmatch(name) is not None


def _added_code(change: Change, family: str) -> str:
    return "\n".join(edit.added_code for edit in change.of_family(family) if not edit.is_new)


def sees_declaration(version: Version, user: File, target: Target) -> bool:
    """Tell whether a file of C has the project's function in view, and not a library's namesake."""
    if target.definition.owner or target.path == user.path:
        return True
    included = (imports.headers(version.project, user.path, e.module) for e in user.facts.imports)
    headers = version.files([path for paths in included for path in paths])
    is_declared = any(text.has_word("\n".join(f.code), target.definition.name) for f in headers)
    return is_declared and "using namespace std" not in user.text


def lost_headers(change: Change, edits: Sequence[Edit]) -> Iterator[Break]:
    """Find the includes of a header that was deleted or renamed."""
    for edit in edits:
        old = edit.old.path
        name = posixpath.basename(old)
        is_gone = not edit.is_new and old.endswith(_HEADERS) and old not in change.after.paths
        # The build may now generate it, or look for it in another folder.
        if not is_gone or any(name in each.added_code for each in change.edits if not each.is_code):
            continue
        if any(posixpath.basename(path).startswith(name) for path in change.after.paths):
            continue
        for file in change.after.mentioning(name, "c"):
            for number, line in enumerate(file.code, 1):
                found = re.match(r'#\s*include\s*"([^"]+)', line)
                if found and imports.headers(change.before.project, file.path, found[1]) == [old]:
                    problem = f"{text.span(found[1])} no longer exists"
                    cause = causes.removal_of_file(edit)
                    yield Break("missing-name", file.path, number, problem, cause)
