"""Read the imports and exports of JavaScript and TypeScript, and find the files that they name."""

import posixpath
import re
from collections.abc import Iterator

from muscle_daemon.languages.modules import STAR, Import, ProjectFiles, folders_up_from

_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts")
_IMPORT = re.compile(
    r"""(import|export)\b\s*(?:type\b)?([\w$\s,*]*?)(?:\{([^}]*)\})?"""
    r"""\s*(?:\bfrom\s*['"]([^'"]+)['"]|;?$)"""
)
_REQUIRE = re.compile(
    r"""(?:([\w$]+)|\{([^}]*)\})\s*=\s*require\(\s*['"]([^'"]+)['"]\s*\)(?:\.([\w$]+))?$"""
)
_DEFAULT = re.compile(
    r"(?:export\s+default|module\.exports\s*=)\s*(?:async\s+|abstract\s+)?"
    r"(?:(?:function\b\s*\*?|class\b)\s*([\w$]+)|([\w$]+)\s*;?$)"
)
_NAME = re.compile(r"(?:\btype\s+)?([\w$]+|\*)(?:(?:\s+as\s+|\s*:\s*)([\w$]+))?")
_COMMENT = re.compile(r"(?m)(?:^|\s)//.*|/\*[^*]*\*/")
_ALIAS = re.compile(r'"([^"*]*)(\*?)"\s*:\s*\[\s*"([^"*]*)\*?"')
_LONGEST = 20_000


def read_imports(statement: str) -> Iterator[Import]:
    if found := _DEFAULT.match(statement):
        yield Import("default", "", found[1] or found[2])
        return
    if re.match(r"export\s+(?!type\s*[{*])\w", statement):
        return
    statement = " ".join(_COMMENT.sub(" ", statement[:_LONGEST]).split())
    if found := _REQUIRE.match(statement):
        whole, listed, module, member = found.groups("")
        if whole:
            yield Import(whole, module, member)
    elif found := _IMPORT.match(statement):
        _, bare, listed, module = found.groups("")
        for name, alias in _NAME.findall(bare):
            yield Import(alias or STAR, module) if name == "*" else Import(name, module, "default")
    else:
        return
    for name, alias in _NAME.findall(listed):
        if module or alias:
            yield Import(alias or name, module, name)


def locate(files: ProjectFiles, importer: str, module: str) -> list[str]:
    if module.startswith("."):
        return _file(files, posixpath.join(posixpath.dirname(importer), module))
    above = folders_up_from(importer)
    for folder in above:
        for target in _aliased(files, folder, module):
            if found := _file(files, target):
                return found
    # Bundlers' settings are programs, so the usual aliases are tried where they usually point.
    if usual := re.fullmatch(r"[@~#]/(.*)|\$(lib\b.*)", module):
        rest = usual[1] or usual[2]
        targets = [posixpath.join(f, top, rest) for f in above for top in ("src", "")]
        found = [path for target in targets for path in _file(files, target)]
        anywhere = [path for suffix in _SUFFIXES for path in files.ending(rest + suffix)]
        return found[:1] or (anywhere if len(anywhere) == 1 else [])
    return _in_workspace(files, module)


def _file(files: ProjectFiles, target: str) -> list[str]:
    # TypeScript imports a source file by the name of the file that it is compiled to.
    stem = re.sub(r"\.[cm]?jsx?$", "", target)
    forms = [stem + index + suffix for index in ("", "/index") for suffix in _SUFFIXES]
    return files.first(target, *forms)


def _aliased(files: ProjectFiles, folder: str, module: str) -> Iterator[str]:
    """Yield what a module may stand for by the `paths` and `baseUrl` of a folder's settings."""
    for path in files.inside(folder, "tsconfig.json", "jsconfig.json", ".base.json", ".app.json"):
        settings = files.read(path)
        base_url = re.search(r'(?m)^[^/]*?"baseUrl"\s*:\s*"([^"]*)"', settings)
        base = posixpath.join(folder, base_url[1] if base_url else "")
        for prefix, star, target in _ALIAS.findall(settings.partition('"paths"')[2].split("}")[0]):
            if module.startswith(prefix) if star else module == prefix:
                yield posixpath.join(base, target + module.removeprefix(prefix))
        if base_url:
            yield posixpath.join(base, module)


def _in_workspace(files: ProjectFiles, module: str) -> list[str]:
    """Find a module in another package of the same repository."""
    for manifest in files.ending("package.json"):
        named = re.search(r'"name"\s*:\s*"([^"]+)"', files.read(manifest))
        if named and f"{module}/".startswith(f"{named[1]}/"):
            folder, rest = posixpath.dirname(manifest), module[len(named[1]) + 1 :] or "index"
            source = _file(files, posixpath.join(folder, "src", rest))
            return source or _file(files, posixpath.join(folder, rest))
    return []
