"""Find the new imports of packages that no manifest declares."""

import contextlib
import glob
import json
import os
import posixpath
import re
import sys
from collections.abc import Callable, Iterator

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import javascript, python_context, type_checker
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.unfinished.manifests import canonical
from muscle_daemon.changes.versions import Change, File
from muscle_daemon.languages.javascript import imports as javascript_imports
from muscle_daemon.languages.modules import folders_up_from

_Found = Iterator[tuple[str, int, str]]
"""Each item is a package, the line that imports it, and the manifest that lacks it."""

_NOT_SHIPPED = re.compile(
    r"(?:^|/)(?:examples?|samples?|docs?|fixtures?|templates?|testdata|bench\w*|playground)/"
)
_PYTHON_MANIFEST = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|Pipfile|tox\.ini|environment\.ya?ml|[^/]*requirements[^/]*(?:/[^/]*)?\.(?:txt|in))$"
)
# These modules come from a distribution whose name does not contain theirs.
_DISTRIBUTIONS = {
    "PIL": "pillow",
    "cv2": "opencv",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "bs4": "beautifulsoup",
    "fitz": "pymupdf",
    "bson": "pymongo",
    "gridfs": "pymongo",
    "MySQLdb": "mysqlclient",
    "rest_framework": "djangorestframework",
    "pkg_resources": "setuptools",
    "mpl_toolkits": "matplotlib",
    "google": "protobuf",
    "googleapiclient": "google-api",
    "_pytest": "pytest",
}
_ALWAYS_THERE = text.words(
    "_typeshed typing_extensions setuptools pip tomllib annotationlib compression conftest __main__"
)
_NODE = text.words(
    "assert async_hooks buffer child_process cluster console constants crypto dgram "
    "diagnostics_channel dns domain events fs http http2 https inspector module net os path "
    "perf_hooks process punycode querystring readline repl stream string_decoder timers tls tty "
    "url util v8 vm wasi worker_threads zlib bun vscode electron k6"
)
_RUBY = text.words(
    "English abbrev base64 benchmark bigdecimal bundler cgi continuation coverage csv date "
    "delegate did_you_mean digest drb erb etc expect fcntl fiber fiddle fileutils find forwardable "
    "getoptlong io ipaddr irb json logger mkmf monitor mutex_m net nkf objspace observer open "
    "open3 openssl optparse ostruct pathname pp prettyprint prism pstore psych pty random rbconfig "
    "rdoc readline reline resolv ripper rubygems securerandom set shellwords singleton socket "
    "stringio strscan syslog tempfile thread time timeout tmpdir tsort un uri weakref yaml zlib "
    # Rails has these in a gem of another name.
    "abstract_controller action_controller action_dispatch"
)
# PHP and its extensions have these namespaces.
_PHP = text.words(
    "BcMath Dba Dom Ds FFI FTP Filter IMAP LDAP MongoDB Odbc OpenSwoole Pdo PgSql Random Relay "
    "Soap Swoole Uri Composer JetBrains parallel"
)
_RUST = text.words("std core alloc proc_macro test crate self super")


def undeclared(change: Change) -> Iterator[Hit]:
    told = set()
    for edit in change.edits:
        find = _FINDERS.get(edit.new.family)
        if not find or not edit.added or not edit.is_comparable or _NOT_SHIPPED.search(edit.path):
            continue
        for package, line, manifest in find(change, edit.new):
            if (
                line in edit.added
                and package not in told
                and not _was_imported(change, edit.new, package)
            ):
                told.add(package)
                yield Hit(
                    "undeclared-import",
                    edit.path,
                    line,
                    f"{text.span(package)} is imported, but is not in {text.span(manifest)}",
                    "A fresh install may lack it, and then this import fails.",
                    is_lead=_is_locked(change, edit.new, package),
                )


def _was_imported(change: Change, file: File, package: str) -> bool:
    """Tell whether the project used a package before, and so gets it from somewhere."""
    users = (each for each in change.before.of_family(file.family) if package in each.text)
    modules = (each.module for user in users for each in user.facts.imports)
    return any(re.match(rf"{re.escape(package)}(?![\w-])", module) for module in modules)


def _is_locked(change: Change, file: File, package: str) -> bool:
    """Tell whether a Python package comes with another one, which is a common way to get it."""
    names = ("uv.lock", "poetry.lock", "pdm.lock") if file.family == "python" else ()
    locks = change.after.files(
        [path for name in names for path in change.after.project.ending(name)]
    )
    return any(f'name = "{canonical(package)}"' in lock.text for lock in locks)


def _of_python(change: Change, file: File) -> _Found:
    paths = list(filter(_PYTHON_MANIFEST.search, change.after.paths))
    paths.sort(key=lambda path: (path.count("/"), "pyproject" not in path, path))
    declared = "\n".join("\n".join(each.code) for each in change.after.files(paths))
    has_list = re.search(r"dependenc|install_requires|\[packages", declared) or any(
        "requirements" in p for p in paths
    )
    if not has_list or "# /// script" in file.text:
        return
    declared = canonical(re.sub(r"#.*", "", declared))
    for line, code in enumerate(file.code, 1):
        found = re.match(r"(?:import (\w+)(?:$|[.,]| as )|from (\w+)[\w.]* import )", code)
        if (
            not found
            or (top := found[1] or found[2]) in sys.stdlib_module_names
            or top in _ALWAYS_THERE
        ):
            continue
        if not any(each.module.partition(".")[0] == top for each in file.facts.imports):
            continue
        if any(canonical(name) in declared for name in _spellings(top)):
            continue
        is_own = any(
            re.search(rf"(?:^|/){top}(?:/|\.\w+$)", path)
            for version in (change.after, change.before)
            for path in version.paths
            if top in path
        )
        if is_own or python_context.is_guarded(file, line, is_import=True):
            continue
        if not any(canonical(name) in declared for name in _installed_by(change, top)):
            yield top, line, posixpath.basename(paths[0])


def _spellings(module: str) -> list[str]:
    return [
        module,
        module.replace("_", ""),
        module.removeprefix("py"),
        _DISTRIBUTIONS.get(module, module),
        *(part for part in module.split("_")[:1] if len(part) > 4),
    ]


def _installed_by(change: Change, module: str) -> Iterator[str]:
    """Name the installed distributions that hold a module."""
    for folder in type_checker.site_packages(type_checker.environment(change.task)):
        for record in glob.glob(f"{glob.escape(folder)}/*.dist-info/RECORD"):
            with contextlib.suppress(OSError), open(record, errors="replace") as file:
                if re.search(rf"(?m)^{module}[/.]", file.read()):
                    yield os.path.basename(os.path.dirname(record)).partition("-")[0]


def _of_javascript(change: Change, file: File) -> _Found:
    manifests = _above(change, file, "package.json")
    if not manifests or _above(change, file, "deno.json"):
        return
    declared = "".join(each.text for each in manifests)
    for use in (use for use in javascript.uses_in(file) if not use.name):
        found = re.match(r"(?:@\w[\w.-]*/)?[a-z0-9][\w.-]*(?=/|$)", use.module)
        if not found or (package := found[0]) in _NODE:
            continue
        names = package, f"@types/{package.removeprefix('@').replace('/', '__')}"
        if (
            any(f"{json.dumps(name)}:" in declared.replace('" :', '":') for name in names)
            or f'"name": "{package}"' in declared
        ):
            continue
        if not javascript_imports.locate(
            change.after.project, file.path, use.module
        ) and not _is_alias(change, package):
            yield package, use.line, manifests[0].path


def _is_alias(change: Change, package: str) -> bool:
    """Tell whether a bundler's settings or a folder of the project may give a name its meaning."""
    head = package.partition("/")[0]
    settings = [path for path in change.after.paths if re.search(r"config[^/]*$|\.d\.ts$", path)]
    is_named = re.compile(rf"""["'`]{re.escape(head)}[/"'`]""").search
    is_folder = any(f"/{head.lstrip('@')}/" in f"/{path}" for path in change.after.paths)
    return is_folder or any(is_named(file.text) for file in change.after.files(settings))


def _of_go(change: Change, file: File) -> _Found:
    manifests = _above(change, file, "go.mod")
    if not manifests or "//go:build ignore" in file.text:
        return
    in_project = change.after.files(change.after.project.ending("go.mod"))
    modules = re.findall(r"(?m)^(?:require)?\s+(\S+) v", manifests[0].text)
    modules += [
        name for each in in_project for name in re.findall(r"(?m)^module\s+(\S+)", each.text)
    ]
    for module in {
        each.module for each in file.facts.imports if "." in each.module.partition("/")[0][1:]
    }:
        if not any(f"{module}/".startswith(f"{known}/") for known in modules):
            line = next((n for n, code in enumerate(file.code, 1) if f'"{module}"' in code), 1)
            yield module, line, manifests[0].path


def _of_rust(change: Change, file: File) -> _Found:
    manifests = _above(change, file, "Cargo.toml")
    declared = manifests[0].text.replace("-", "_") if manifests else ""
    for line, code in enumerate(file.code if manifests else [], 1):
        found = re.match(r"(?:pub\S* )?use ([a-z]\w*)::", code)
        if found and (crate := found[1]) not in _RUST and not text.has_word(declared, crate):
            is_local = re.compile(rf"\b(?:mod|as) {crate}\b|[:{{,]\s*{crate}\b").search
            if not any(is_local(each.text) for each in change.after.mentioning(crate, "rust")):
                yield crate, line, manifests[0].path


def _of_ruby(change: Change, file: File) -> _Found:
    """Name the required gems that the bundle lacks. Only a lock file lists all that it has."""
    if not (locks := _above(change, file, "Gemfile.lock")):
        return
    folder = posixpath.dirname(locks[0].path)
    beside = change.after.files(change.after.project.inside(folder, "Gemfile", ".gemspec"))
    declared = re.sub(r"[-_]", "", "".join(each.text for each in (locks[0], *beside)).lower())
    for line, code in enumerate(file.lines, 1):
        # An indented `require` is often optional, and guarded.
        found = re.match(r"""require[ (]["'](([a-zA-Z]\w*)[\w/-]*)["']\)?\s*(?:#|$)""", code)
        if not found or (top := found[2]) in _RUBY or top.lower().replace("_", "") in declared:
            continue
        if not any(re.search(rf"(?:^|/){top}[/.-]", path) for path in change.after.paths):
            yield found[1], line, posixpath.join(folder, "Gemfile")


def _of_php(change: Change, file: File) -> _Found:
    """Name the imported namespaces that neither the project nor a locked package has."""
    locks, manifests = (_above(change, file, f"composer.{kind}") for kind in ("lock", "json"))
    if not locks or not manifests:
        return
    declared = (locks[0].text + manifests[0].text).lower()
    for line in (n for n, code in enumerate(file.lines, 1) if code.startswith("use ")):
        found = re.match(r"use \\?(\w+)\\", file.lines[line - 1])
        if not found or (top := found[1]) in _PHP or top.lower() in declared:
            continue
        others = (each for each in change.after.mentioning(top, "php") if each is not file)
        is_own = re.compile(rf"\bnamespace {top}\b").search(file.text)
        was_there = any(each.path not in change.by_path for each in others)
        is_new = any(f"namespace {top}" in edit.new.text for edit in change.edits)
        if not (is_own or was_there or is_new):
            yield top, line, manifests[0].path


def _above(change: Change, file: File, name: str) -> list[File]:
    paths = (posixpath.join(folder, name) for folder in folders_up_from(file.path))
    return change.after.files([path for path in paths if path in change.after.paths])


_FINDERS: dict[str, Callable[[Change, File], _Found]] = {
    "python": _of_python,
    "javascript": _of_javascript,
    "go": _of_go,
    "rust": _of_rust,
    "ruby": _of_ruby,
    "php": _of_php,
}
