"""Match paths against glob patterns. A pattern for a folder covers everything below it.

Two kinds of pattern are stored, and each keeps its meaning. In settings and rules, `*` also
crosses folders, and a pattern with no `/` matches at any depth. In a Lane's scope, `*` stays
within one folder as in a shell, and only `**` crosses folders.
"""

import fnmatch
import functools
import re

_REGEX_PART = re.compile(r"(\\.)|\[\^?\]?(?:\\.|[^\]])*\]|\.", re.DOTALL)
"""This matches a regex's escapes (as group 1), and its sets and dots, which could match a `/`."""
_WILD = re.compile(r"[*?\[]")


@functools.lru_cache(maxsize=4096)
def compiled(*globs: str) -> re.Pattern[str]:
    variants = []
    for glob in filter(None, (glob.removeprefix("./").rstrip("/") for glob in globs)):
        anywhere = "/" not in glob or glob.startswith("**/")
        glob = glob.removeprefix("**/").lstrip("/")
        for stem in {glob, glob.replace("/**/", "/")}:
            starts = (stem, f"*/{stem}") if anywhere else (stem,)
            variants += [_regex(start + end) for start in starts for end in ("", "/*")]
    return _any_of(variants)


@functools.lru_cache(maxsize=256)
def compiled_scopes(*scopes: str) -> re.Pattern[str]:
    """Compile a Lane's scopes into a regex that matches paths written with a leading `/`."""

    def segment(part: str) -> str:
        if part == "**":
            return "(?:/[^/]+)*"
        # Frameworks have folders such as `[id]`, which a user means as written.
        return f"/(?:{re.escape(part)}|{_regex(part, crosses_folders=False)})"

    return _any_of(["".join(map(segment, segments(scope))) for scope in scopes])


def _regex(glob: str, *, crosses_folders: bool = True) -> str:
    regex = fnmatch.translate(glob)[:-2]  # This drops the final anchor.
    if crosses_folders:
        return regex
    return _REGEX_PART.sub(lambda part: part[1] or f"(?:(?!/){part[0]})", regex)


def _any_of(regexes: list[str]) -> re.Pattern[str]:
    return re.compile(rf"(?:{'|'.join(regexes) or '(?!)'})\Z")


def matches(glob: str, path: str) -> bool:
    return compiled(glob).match(path) is not None


def folder_of(glob: str) -> str:
    """Return a folder that holds every match of the glob. The root is the empty string."""
    fixed = _WILD.split(glob.removeprefix("./").lstrip("/").rstrip("/"))[0]
    return fixed.rpartition("/")[0]


def folders_above(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


def glob_for_paths(paths: list[str]) -> str:
    """Return a glob for the paths' common folder, limited to their suffix if they share one."""
    shared = set.intersection(*(set(folders_above(path)) for path in paths))
    folder = _WILD.sub(r"[\g<0>]", max(shared, key=len))
    names = [path.rpartition("/")[2] for path in paths]
    suffixes = {name.rpartition(".")[2] if "." in name[1:] else "" for name in names}
    kind = f"/*.{min(suffixes)}" if len(suffixes) == 1 and min(suffixes).isalnum() else ""
    return f"{folder}/**{kind}".lstrip("/")


def segments(scope: str) -> tuple[str, ...]:
    parts = [part for part in scope.split("/") if part not in ("", ".")] or ["**"]
    if len(parts) == 1 and _WILD.search(parts[0]) and not scope.endswith("/"):
        parts.insert(0, "**")
    # A name with a suffix is taken for a file. Anything else may be a folder, and covers it all.
    is_a_file = "." in parts[-1][1:] and not scope.endswith("/")
    return tuple(parts) if is_a_file else (*parts, "**")
