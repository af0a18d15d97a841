"""Match paths against glob patterns. A pattern for a folder covers everything below it.

Two kinds of pattern are stored, and each keeps its meaning. In settings and rules, `*` also
crosses folders, and a pattern with no `/` matches at any depth. In a Lane's scope, `*` stays
within one folder as in a shell, and only `**` crosses folders. Both take `{a,b}`. In a list of
the first kind, a glob that starts with `!` takes back what those before it matched.
"""

import fnmatch
import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from muscle_daemon.domain.text import one_line

_REGEX_PART = re.compile(r"(\\.)|\[\^?\]?(?:\\.|[^\]])*\]|\.", re.DOTALL)
"""This matches a regex's escapes (as group 1), and its sets and dots, which could match a `/`."""
_WILD = re.compile(r"[*?\[]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
MOST_ALTERNATIVES = 50

_DOUBTS = (
    (r"\\(?![!.])|^[A-Z]:", "folders are separated by `/`, from the project's root"),
    (r"^~|(^|/)\.\.(/|$)|^/(home|Users|root)/", "a glob starts at the project's root"),
    (r"^\^|\$$|\\\.|\w\|\w|(^|/)\.[*+][^/]", "it looks like a regular expression"),
    (r"[@+!]\(", "only `{a,b}` gives a choice"),
    (r"^[^{]*\}|\{[^}]*$|\[[^\]]*$", "a bracket is not closed"),
    (r"(?<!\{)\{[^{},]*\}(?!\})", "braces need a comma between their choices"),
    (r"^[^{]*[,;] *\S*[*/]|^\S*\* +\S", "each glob needs an item of its own"),
    (r"^\s|\s$|^[\"'“].*[\"'”]$", "its spaces or quotes count as part of a name"),
)


@functools.lru_cache(maxsize=4096)
def compiled(*globs: str) -> re.Pattern[str]:
    regex = "(?!)"
    for negated, group in itertools.groupby(globs, lambda glob: glob.startswith("!")):
        own = "|".join(each for glob in group for each in _regexes(glob.removeprefix("!")))
        if own:
            regex = rf"(?!(?:{own})\Z)(?:{regex})" if negated else f"{regex}|{own}"
    return _any_of([regex])


def _regexes(glob: str) -> Iterator[str]:
    # Frameworks have folders such as `[id]`, which a user means as written.
    as_written = re.sub(r"(?<![^/])\[(?=[\w.\[]+\]+(/|\.|$))", "[[]", glob)
    for form in dict.fromkeys([glob, *alternatives(glob), *alternatives(as_written)]):
        form = form.removeprefix("\\").removeprefix("./").rstrip("/")
        anywhere = "/" not in form or form.startswith("**/")
        form = form.removeprefix("**/").lstrip("/")
        for stem in {form, form.replace("/**/", "/")} - {""}:
            starts = (stem, f"*/{stem}") if anywhere else (stem,)
            yield from (_regex(start + end) for start in starts for end in ("", "/*"))


def alternatives(glob: str) -> list[str]:
    """Expand braces as a shell does, stopping one past `MOST_ALTERNATIVES`."""
    done, waiting = list[str](), [glob]
    while waiting and len(done) <= MOST_ALTERNATIVES:
        if braces := _BRACES.search(text := waiting.pop()):
            before, after = text[: braces.start()], text[braces.end() :]
            waiting += [before + each.strip() + after for each in reversed(braces[1].split(","))]
        else:
            done.append(text)
    return done


def split(text: str) -> list[str]:
    """Split a list at its commas, except those between braces."""
    return [part.strip() for part in re.split(r",(?![^{]*\})", text)]


def doubts(globs: Sequence[str]) -> Iterator[str]:
    """Describe each glob in a list that cannot mean what it seems to."""
    for glob in globs:
        causes = [cause for pattern, cause in _DOUBTS if re.search(pattern, glob[:300])]
        if len(alternatives(glob)) > MOST_ALTERNATIVES:
            causes.append(f"only the first {MOST_ALTERNATIVES} choices of its braces count")
        if causes:
            yield f"`{one_line(glob, 80)}` may not match what it is meant to: {causes[0]}"


def idle_negations(globs: Sequence[str]) -> Iterator[str]:
    """Describe each negation that has nothing before it to take back, or that is overruled."""
    for index, glob in enumerate(globs):
        if glob.startswith("!"):
            sample = re.sub(r"[*?]+", "x", alternatives(glob[1:])[0]).removeprefix("./")
            is_first = all(other.startswith("!") for other in globs[:index])
            if is_first or compiled(*globs[index:]).match(sample):
                yield f"`{one_line(glob, 80)}` does nothing: put it after the glob that it narrows"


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
    return select([glob], path)


def select(globs: Sequence[str], path: str) -> bool:
    """Tell whether a list of globs takes in a path. One that opens with `!` starts from all."""
    start = ("**",) if globs and globs[0].startswith("!") else ()
    return compiled(*start, *globs).match(path) is not None


def folder_of(glob: str) -> str:
    """Return a folder that holds every match of the glob. The root is the empty string."""
    fixed = re.split(r"[*?\[{]|^!", glob.removeprefix("./").lstrip("/").rstrip("/"))[0]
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
