"""Find the imports of JavaScript and TypeScript that name a missing file or a missing export."""

import fnmatch
import functools
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ast_grep_py import SgNode

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import causes, libraries
from muscle_daemon.changes.breakage.causes import Break, Cause
from muscle_daemon.changes.versions import Change, Edit, File, Version
from muscle_daemon.languages.javascript import imports
from muscle_daemon.languages.syntax_trees import first_line, of_kind, parts_of, text_of

_GENERATED = re.compile(r"(?:^|/)(?:dist|build|node_modules|[.+$]\w+)(?:/|$)|\.gen|generated")
_SAMPLE = re.compile(r"fixture|template|__snapshots__")
_ASSET = re.compile(
    r"\.(?:css|scss|less|json|svg|png|vue|svelte|astro|wasm|node|html|md|txt|ya?ml)$|[?!]"
)
_OPAQUE = re.compile(r"(?m)^export\s*=|^declare (?:module|global)|@flow|\bdefine\(")
_MOST_DEPTH = 8


class Use(NamedTuple):
    module: str
    name: str
    """The name is empty where only the module itself is needed."""
    line: int


def breaks(change: Change, edits: Sequence[Edit]) -> Iterator[Break]:
    hints = {word for edit in edits for word in _lost_by(change, edit)}
    files = {f.path: f for word in hints for f in change.after.mentioning(word, "javascript")}
    files |= {edit.path: edit.new for edit in edits if not edit.is_deleted}
    for file in (file for file in files.values() if file.syntax and change.is_own(file.path)):
        edit = change.by_path.get(file.path)
        old = edit.old if edit else file
        known = {use[:2] for use in uses_in(old)}
        for use in uses_in(file):
            was_used = use[:2] in known
            if problem := _problem(change.after, file.path, use):
                was_fine = was_used and not _problem(change.before, old.path, use)
                cause = _cause_of(change, old.path, use) if was_fine else None
                if (was_fine or not was_used) and not _is_built(change, file.path, use):
                    yield Break("missing-name", file.path, use.line, problem, cause)
            elif (
                not was_used
                and use.name
                and libraries.npm_lacks(change, file.path, use.module, use.name)
            ):
                problem = f"The installed {text.span(use.module)} has no {text.span(use.name)}"
                yield Break("missing-name", file.path, use.line, problem)


def uses_in(file: File) -> list[Use]:
    """List what a file takes from other modules, unless it expects that to fail."""
    if not file.text or not file.syntax:
        return []
    found = []
    for node in of_kind(file.root, "import_statement export_statement call_expression"):
        source = node.field("source")
        if node.kind() == "call_expression":
            if text_of(node.field("function")) not in ("require", "import"):
                continue
            source = next(iter(parts_of(node.field("arguments"))), None)
            if any(each.kind() in ("try_statement", "arguments") for each in node.ancestors()):
                continue
        line = first_line(node)
        if source and source.kind() == "string" and "@ts-" not in file.lines[max(0, line - 2)]:
            module = source.text()[1:-1]
            found += [Use(module, "", line), *(Use(module, *each) for each in _names(file, node))]
    return found


def _names(file: File, node: SgNode) -> Iterator[tuple[str, int]]:
    if node.kind() == "call_expression":
        pattern = node.ancestors()[0].field("name")
        if pattern and pattern.kind() == "object_pattern" and node.text().startswith("require"):
            for each in (
                each for each in parts_of(pattern) if not re.search(r"=|\.\.\.", each.text())
            ):
                yield text_of(each.field("key")) or each.text(), first_line(each)
        return
    for each in of_kind(node, "import_specifier export_specifier import_clause namespace_import"):
        if each.kind() == "import_clause":
            if parts_of(each)[0].kind() == "identifier":
                yield "default", first_line(each)
        elif each.kind() == "namespace_import":
            alias = parts_of(each)[0].text()
            is_shadowed = any(alias in d.variables for d in file.facts.definitions)
            for use in [] if is_shadowed else file.root.find_all(pattern=f"{alias}.$NAME"):
                if not re.match(r"\s*(?:\?|\|\|)", text_of(use.next())):
                    yield text_of(use.field("property")), first_line(use)
        else:
            yield text_of(each.field("name")), first_line(each)


def _problem(version: Version, importer: str, use: Use) -> str | None:
    found = imports.locate(version.project, importer, use.module)
    if not found and _is_not_exported(version, use.module):
        return None if use.name else f"There is no module {text.span(use.module)}"
    if not found:
        is_code = use.module.startswith(".") and not _ASSET.search(use.module)
        return f"There is no module {text.span(use.module)}" if is_code and not use.name else None
    # A package's name is matched to its sources by convention, which may be wrong.
    is_sure = use.module.startswith((".", "@/", "~/")) or use.name != "default"
    names = _exports(version, found[0], 0) if use.name and is_sure else None
    if names is None or use.name in names:
        return None
    return f"{text.span(use.module)} does not export {text.span(use.name)}"


def _is_not_exported(version: Version, module: str) -> bool:
    """Tell whether a module is a path in one of the project's packages that it does not offer."""
    for manifest in version.files(version.project.ending("package.json")):
        named = re.search(r'"name"\s*:\s*"([^"]+)"', manifest.text)
        if named and module.startswith(f"{named[1]}/") and '"exports"' in manifest.text:
            offered = re.findall(r'"\./([^"]*)"\s*:', manifest.text)
            wanted = module.removeprefix(f"{named[1]}/")
            return not any(fnmatch.fnmatchcase(wanted, each) for each in offered)
    return False


@functools.cache
def _exports(version: Version, path: str, depth: int) -> frozenset[str] | None:
    """Return the names that a file exports, or None if they cannot all be known."""
    file = version.file(path)
    declared = re.sub(r"\.([cm]?)jsx?$", r".d.\1ts", path)
    if not file.syntax or depth > _MOST_DEPTH or _OPAQUE.search(file.text) or not file.parses:
        return None
    if re.fullmatch(r"[\w./@-]+", file.text):  # This is how git stores a symbolic link.
        return None
    if path.endswith(".d.ts") or (declared != path and declared in version.paths):
        return None
    statements = [each for each in file.root.children() if each.kind() == "export_statement"]
    if not statements:
        is_common = re.search(r"\b(?:exports|module)\b", "\n".join(file.bare))
        return _common_exports(file) if is_common or not file.text else frozenset(["default"])
    names = set(re.findall(r"@(?:typedef|callback)\s+(?:\{.*\}\s+)?(\w+)", file.text))
    if file.syntax_errors:
        names |= text.words(
            " ".join(re.findall(r"\bexport\b(?:[\w\s]*\{[^}]*\}|.*)", "\n".join(file.bare)))
        )
    for statement in statements:
        source, kinds = statement.field("source"), [each.kind() for each in statement.children()]
        if source and "*" in kinds:
            found = imports.locate(version.project, path, source.text()[1:-1])
            if not found or (more := _exports(version, found[0], depth + 1)) is None:
                return None
            names |= more - {"default"}
        else:
            names |= {"default"} if "default" in kinds else _declared(statement)
    return None if "@typedef" in file.text else frozenset(names)


def _declared(statement: SgNode) -> set[str]:
    declaration = statement.field("declaration")
    while declaration and declaration.kind() in ("ambient_declaration", "expression_statement"):
        declaration = parts_of(declaration)[0]
    if declaration:
        parts = [each for each in parts_of(declaration) if each.kind() == "variable_declarator"]
        bound = " ".join(text_of(each.field("name")) for each in parts or [declaration])
        return set(re.findall(r"[\w$]+", bound.strip() or declaration.text()[:100]))
    listed = of_kind(statement, "export_specifier")
    names = {text_of(each.field("alias") or each.field("name")).strip("'\"") for each in listed}
    return names | {parts_of(each)[0].text() for each in of_kind(statement, "namespace_export")}


def _common_exports(file: File) -> frozenset[str] | None:
    """Read the exports of a CommonJS file that gives them as one object, or one by one."""
    code = "\n".join(file.code)
    names = re.findall(r"\bexports\.([\w$]+)\s*=", code)
    objects = file.root.find_all(pattern="module.exports = $VALUE")
    values = [each.field("right") for each in objects]
    if not (names or objects) or len(re.findall(r"\bexports\b(?!\.)", code)) != len(objects):
        return None
    for value in values:
        if not value or value.kind() != "object" or re.search(r"\.\.\.|[{,]\s*\[", value.text()):
            return None
        names += [
            (text_of(e.field("key") or e.field("name")) or e.text()).strip("'\"")
            for e in parts_of(value)
        ]
    return frozenset([*names, "default"])


def _lost_by(change: Change, edit: Edit) -> set[str]:
    """Return words, one of which is in every file that an edit may have broken."""
    if edit.is_new or not edit.old.syntax:
        return set()
    stem = posixpath.basename(edit.old.path.replace("/index.", ".")).partition(".")[0]
    if edit.is_deleted or edit.old.path != edit.path:
        return {stem, "index"} if "index." in edit.old.path else {stem}
    old, new = _exports(change.before, edit.path, 0), _exports(change.after, edit.path, 0)
    lost = (old or frozenset()) - (new or frozenset())
    return {stem if name == "default" else name for name in lost}


def _cause_of(change: Change, importer: str, use: Use) -> Cause | None:
    found = imports.locate(change.before.project, importer, use.module)
    edits = sorted(change.of_family("javascript"), key=lambda edit: [edit.old.path] != found)
    for edit in edits:
        if not use.name:
            is_gone = [edit.old.path] == found and edit.old.path not in change.after.paths
            return causes.removal_of_file(edit) if is_gone else None
        if edit.is_new or use.name not in (_exports(change.before, edit.old.path, 0) or ()):
            continue
        if edit.is_deleted or use.name not in (_exports(change.after, edit.path, 0) or ()):
            removed = [line for hunk in edit.hunks for line in hunk.old]
            lines = [n for n in removed if text.has_word(edit.old.code[n - 1], use.name)] or removed
            if lines:
                line = min(lines, key=lambda n: "export" not in edit.old.code[n - 1])
                return causes.removal(edit, use.name, line, line)
    return None


def _is_built(change: Change, importer: str, use: Use) -> bool:
    """Tell whether a module that git does not list is build output, or a sample's."""
    if (
        use.name
        or not use.module.startswith(".")
        or imports.locate(change.before.project, importer, use.module)
    ):
        return False
    target = posixpath.normpath(posixpath.join(posixpath.dirname(importer), use.module))
    if target.startswith("..") or _GENERATED.search(target) or _SAMPLE.search(importer):
        return True
    stem, project = re.sub(r"\.[cm]?[jt]sx?$", "", target), change.after.project
    # A bundler may choose among `name.ios.js` and the like, or by a manifest.
    beside = project.inside(posixpath.dirname(target), "")
    if any(path.startswith(f"{stem}.") for path in beside) or project.first(f"{stem}/package.json"):
        return True
    # Where git ignores all compiled files, a TypeScript module still has a source.
    if importer.endswith(".ts") and change.is_ignored(f"{importer.removesuffix('.ts')}.js"):
        return change.is_ignored(f"{stem}.ts")
    return change.is_ignored(f"{stem}.ts", f"{stem}.js", f"{stem}/index.js")
