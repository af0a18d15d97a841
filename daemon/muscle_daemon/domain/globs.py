"""Patterns for paths. One without a `/` matches at any depth, and a folder covers all below it."""

import fnmatch
import functools
import re


@functools.lru_cache(maxsize=4096)
def compiled(*globs: str) -> re.Pattern[str]:
    variants = []
    for glob in filter(None, (glob.removeprefix("./").rstrip("/") for glob in globs)):
        anywhere = "/" not in glob or glob.startswith("**/")
        glob = glob.removeprefix("**/").lstrip("/")
        for stem in {glob, glob.replace("/**/", "/")}:
            starts = (stem, f"*/{stem}") if anywhere else (stem,)
            variants += [fnmatch.translate(start + end) for start in starts for end in ("", "/*")]
    return re.compile("|".join(variants) or "(?!)")


def matches(glob: str, path: str) -> bool:
    return compiled(glob).match(path) is not None


def folder_of(glob: str) -> str:
    """A folder that holds all that the glob can match. The root is the empty string."""
    fixed = re.split(r"[*?\[]", glob.removeprefix("./").lstrip("/").rstrip("/"))[0]
    return fixed.rpartition("/")[0]


def folders_above(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


def around(paths: list[str]) -> str:
    """A glob for these files and their like: the same kind of file, under the same folder."""
    shared = set.intersection(*(set(folders_above(path)) for path in paths))
    folder = re.sub(r"[*?\[]", r"[\g<0>]", max(shared, key=len))
    names = [path.rpartition("/")[2] for path in paths]
    suffixes = {name.rpartition(".")[2] if "." in name[1:] else "" for name in names}
    kind = f"/*.{min(suffixes)}" if len(suffixes) == 1 and min(suffixes).isalnum() else ""
    return f"{folder}/**{kind}".lstrip("/")
