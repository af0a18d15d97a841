"""What a file is, going by its name."""

import functools
import re
from typing import Literal, NamedTuple


class Language(NamedTuple):
    name: str
    kind: Literal["code", "config", "prose", "data"]
    suffix: str = ""
    """The suffix under which the bundled analyzers can parse it."""


def _table(*rows: tuple[Language, str]) -> dict[str, Language]:
    return {suffix: language for language, suffixes in rows for suffix in suffixes.split()}


_BY_SUFFIX = _table(
    (Language("python", "code", "py"), "py pyw"),
    (Language("python", "code", "pyi"), "pyi"),
    # The TSX grammar also reads JavaScript, with JSX and most Flow annotations.
    (Language("javascript", "code", "tsx"), "js jsx mjs cjs"),
    (Language("typescript", "code", "tsx"), "tsx"),
    (Language("typescript", "code", "ts"), "ts mts cts"),
    (Language("go", "code", "go"), "go"),
    (Language("rust", "code", "rs"), "rs"),
    (Language("java", "code", "java"), "java"),
    (Language("c", "code", "c"), "c h"),
    (Language("cpp", "code", "cpp"), "cc cpp cxx hh hpp hxx"),
    (Language("csharp", "code", "cs"), "cs"),
    (Language("kotlin", "code", "kt"), "kt kts"),
    (Language("php", "code", "php"), "php"),
    (Language("ruby", "code", "rb"), "rb rake"),
    (Language("scala", "code", "scala"), "scala"),
    (Language("swift", "code", "swift"), "swift"),
    (Language("lua", "code", "lua"), "lua"),
    (Language("elixir", "code", "ex"), "ex exs"),
    (Language("dart", "code", "dart"), "dart"),
    (Language("shell", "code"), "sh bash zsh fish"),
    (Language("sql", "code"), "sql"),
    (Language("vue", "code"), "vue"),
    (Language("svelte", "code"), "svelte"),
    (Language("html", "code"), "html htm"),
    (Language("css", "code"), "css scss less"),
    (Language("config", "config"), "yml yaml toml ini cfg conf properties env json jsonc xml tf"),
    (Language("prose", "prose"), "md mdx markdown rst txt adoc tex"),
    (Language("notebook", "data"), "ipynb"),
    (Language("data", "data"), "csv tsv svg po pot log jsonl ndjson geojson patch diff crt"),
)
_OTHER = Language("other", "config")
_INTERPRETERS = {"python": "py", "node": "js", "bash": "sh", "zsh": "sh", "sh": "sh", "ruby": "rb"}
_SHEBANG = re.compile(rf"#!.*?\b({'|'.join(_INTERPRETERS)})[\d.]*(?:\s|$)")
_PROSE_NAME = re.compile(r"(?i)(licen[sc]e|copying|authors|notice|changelog|changes|readme)[-\w]*")
_TEST_PATH = re.compile(
    r"(^|/)(tests?|__tests__|testdata|testing|specs?|e2e|fixtures?|__mocks__|[\w-]+[-_]tests?)/"
    r"|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$|[._-](test|spec)s?\.\w+$|Tests?\.java$"
)

NAMES = tuple(sorted({row.name for row in _BY_SUFFIX.values() if row.kind == "code"}))


def language_of(path: str, first_line: str = "") -> Language:
    name = path.rpartition("/")[2]
    if "." in name and (known := _BY_SUFFIX.get(name.rpartition(".")[2].lower())):
        return known
    if script := _SHEBANG.match(first_line):
        return _BY_SUFFIX[_INTERPRETERS[script[1]]]
    return _BY_SUFFIX["txt"] if _PROSE_NAME.fullmatch(name) else _OTHER


@functools.lru_cache(maxsize=1024)
def is_test(path: str) -> bool:
    return _TEST_PATH.search(path) is not None
