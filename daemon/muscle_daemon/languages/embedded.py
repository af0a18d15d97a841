"""Find the code inside a notebook's script, or inside a Vue, Svelte or Astro component."""

import itertools
import re
from collections.abc import Iterator

from muscle_daemon.domain import cells
from muscle_daemon.domain.language import Language
from muscle_daemon.languages.python import magics

COMPONENTS = ("vue", "svelte", "astro")

_SCRIPT = re.compile(
    r"(?ms)<!--.*?(?:-->|\Z)|(?:^[ \t]*|(?<=>)[ \t]*)<script(?=[\s>])"
    r"(?P<attributes>(?:\"[^\"]*\"|'[^']*'|[^\"'>]){0,500})(?<!/)>(?P<code>.*?)(?:</script\s*>|\Z)"
)
_FRONT_MATTER = re.compile(r"(?ms)\A\s*---[ \t]*$(?P<code>.*?)^---[ \t]*$")
_DIALECT = re.compile(r"(?<![\w:-])(?:lang|type)=[\"']?(?:text/|application/)?([\w+/-]+)")
_DIALECTS = {
    "tsx": ("tsx", "typescript"),
    "ts typescript": ("ts", "typescript"),
    "js jsx javascript module babel": ("tsx", "javascript"),
}
_KNOWN = " ".join(_DIALECTS).split()


def of_component(language: Language, text: str) -> Language:
    """Add to a component's language that of its scripts. Astro's are always TypeScript."""
    named = {dialect for dialect, _ in _blocks(language, text)}
    rows = (row for names, row in _DIALECTS.items() if not named.isdisjoint(names.split()))
    suffix, inner = next(rows, ("tsx", "javascript"))
    return language._replace(suffix=suffix, inner=inner)


def code_in(language: Language, text: str) -> str:
    """Return what a parser should see of a file. Each line of code keeps its number."""
    if language.name in COMPONENTS:
        parts, position = [], 0
        for _, (start, end) in _blocks(language, text):
            parts += [_blank(text[position:start]), text[start:end]]
            position = end
        return "".join(parts) + _blank(text[position:])
    if language.name == "notebook" and language.inner == "python":
        groups = itertools.groupby(text.split("\n"), lambda line: line in cells.MARKERS)
        return "\n".join(line for _, cell in groups for line in magics.as_python([*cell]))
    return re.sub(r"(?m)^# (?:%%|Jupyter).*|^#(?: .*)?$", "", text) if language.inner else text


def _blocks(language: Language, text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    is_astro = language.name == "astro"
    if front := _FRONT_MATTER.match(text) if is_astro else None:
        yield "ts", front.span("code")
    for script in _SCRIPT.finditer(text, front.end() if front else 0):
        if script["code"]:
            named = _DIALECT.findall(script["attributes"])
            dialect = min(named, key="module".__eq__, default="ts" if is_astro else "js")
            if dialect in _KNOWN:
                yield dialect, script.span("code")


def _blank(markup: str) -> str:
    # The semicolon keeps two scripts on one line from running into each other.
    if markup and "\n" not in markup:
        return ";"
    return "\n" * markup.count("\n")
