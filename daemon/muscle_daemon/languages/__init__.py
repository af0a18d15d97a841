"""What muscle knows about each programming language.

A language is one folder. Its `__init__.py` holds a `LanguageSpec`: file names, grammar, and what
a definition, an import, a comment and a test look like. `rules/` holds its bug rules,
`tools.py` finds its compiler, linters and tests, and `changes.py` reads its tests and error
handlers. To add one, write the folder and list it in `ALL`. Other packages ask the
functions here, instead of naming languages themselves.
"""

import functools
import re

from muscle_daemon.domain import cells
from muscle_daemon.domain.language import Language
from muscle_daemon.languages import embedded
from muscle_daemon.languages.c import CPP, C
from muscle_daemon.languages.csharp import CSHARP
from muscle_daemon.languages.go import GO
from muscle_daemon.languages.java import JAVA
from muscle_daemon.languages.javascript import JAVASCRIPT, TYPESCRIPT
from muscle_daemon.languages.others import OTHERS
from muscle_daemon.languages.php import PHP
from muscle_daemon.languages.python import PYTHON
from muscle_daemon.languages.ruby import RUBY
from muscle_daemon.languages.rust import RUST
from muscle_daemon.languages.spec import LanguageSpec, SymbolSyntax

ALL = (PYTHON, JAVASCRIPT, TYPESCRIPT, GO, RUST, C, CPP, JAVA, PHP, RUBY, CSHARP, *OTHERS)
NAMES = tuple(sorted(spec.name for spec in ALL))
BY_GRAMMAR = {grammar: spec for spec in ALL for grammar in spec.grammars}


def words(field: str) -> tuple[str, ...]:
    """Collect the words in one list field of `LanguageSpec` from all languages."""
    return tuple(dict.fromkeys(word for spec in ALL for word in getattr(spec, field).split()))


def any_word(field: str) -> str:
    """Return a regular expression for any language's words in one field of `LanguageSpec`."""
    return "|".join(map(re.escape, words(field)))


def any_pattern(field: str) -> str:
    """Join all languages' regular expressions in one field of `LanguageSpec`."""
    return "|".join(dict.fromkeys(filter(None, (getattr(spec, field) for spec in ALL))))


def nodes(role: str) -> tuple[str, ...]:
    """Collect the kinds of syntax node that have this role in any language."""
    return tuple(dict.fromkeys(kind for spec in ALL for kind in spec.nodes.get(role, "").split()))


_BY_NAME = {spec.name: spec for spec in ALL}
_UNKNOWN = LanguageSpec("other", {})
_NOT_CODE = {
    "yml yaml toml ini cfg conf properties env json jsonc xml tf": Language("config", "config"),
    "md mdx markdown rst txt adoc tex": Language("prose", "prose"),
    "ipynb": Language("notebook", "data"),
    "csv tsv svg po pot log jsonl ndjson geojson patch diff crt": Language("data", "data"),
}
_CODE = {
    extensions: Language(spec.name, "code", suffix)
    for spec in ALL
    for extensions, suffix in spec.extensions.items()
}
_BY_EXTENSION = {each: row for group, row in (_CODE | _NOT_CODE).items() for each in group.split()}
_LAUNCHERS = {
    "py": "pypy pythonw ipython micropython uv uvx pipx pip-run hatch pdm poetry pipenv",
    "js": "nodejs zx",
    "ts": "deno bun tsx ts-node ts-node-esm vite-node",
    "rb": "jruby truffleruby rails",
    "sh": "dash ash ksh mksh",
    "php": "php php-cgi",
    "rs": "rust-script cargo",
    "cs": "dotnet dotnet-script",
}
_BY_INTERPRETER = {
    program: _CODE[next(iter(spec.extensions))]
    for spec in ALL
    for program in spec.interpreters.split()
}
_RUBY_FILES = ("Gemfile", "Rakefile", "Vagrantfile", "Guardfile", "Fastfile")
_OTHER = Language("other", "config")
_BY_INTERPRETER |= {
    program: _BY_EXTENSION[extension]
    for extension, programs in _LAUNCHERS.items()
    for program in programs.split()
}
_NIX_SHELL = re.compile(r"(?m)^#! *nix-shell .*?-i +(\S+)")
_PROSE_NAME = re.compile(r"(?i)(licen[sc]e|copying|authors|notice|changelog|changes|readme)[-\w]*")
_TEST_PATH = re.compile(
    r"(^|/)(tests?|__tests__|testdata|testing|specs?|e2e|fixtures?|__mocks__|[\w-]+[-_]tests?)/"
    rf"|(^|/)(test_[^/]*|tests?\.\w+)$|[._-](test|spec)s?\.\w+$|{any_pattern('test_paths')}"
)


def language_of(path: str, first_line: str = "") -> Language:
    """Tell what a file is by its name, or else by its `#!` line. See also `language_in`."""
    name = path.rpartition("/")[2]
    if "." in name and (known := _BY_EXTENSION.get(name.rpartition(".")[2].lower())):
        return known
    if name in _RUBY_FILES:
        return _BY_EXTENSION["rb"]
    if first_line.startswith("#!") and (script := _launched_by(first_line[2:])):
        return script
    return _BY_EXTENSION["txt"] if _PROSE_NAME.fullmatch(name) else _OTHER


def _launched_by(command: str) -> Language | None:
    """Return the language of the last program named, since `uv run bash` runs a shell."""
    programs = (word.rpartition("/")[2].rstrip("0123456789.") for word in command.split()[::-1])
    return next(filter(None, map(_BY_INTERPRETER.get, programs)), None)


def language_in(path: str, text: str) -> Language:
    """Tell what a file is by its name and its text, which also shows what code is inside it."""
    first_line = text[:200].partition("\n")[0]
    if "nix-shell" in first_line and (nix := _NIX_SHELL.search(text[:1000])):
        first_line = f"#!{nix[1]}"
    language = language_of(path, first_line)
    if language.name in embedded.COMPONENTS:
        return embedded.of_component(language, text)
    if language.name == "notebook" and first_line.startswith(cells.HEADER):
        kernel = named(first_line.removeprefix(cells.HEADER)) or ""
        # The cells of other kernels are not whole programs in their language.
        inner = kernel if kernel in ("python", "javascript", "typescript") else ""
        suffix = next(iter(_BY_NAME[inner].extensions.values())) if inner else ""
        return Language("notebook", "code", suffix, inner)
    return language


def spec_for(language: Language) -> LanguageSpec:
    """Return the spec of a language, or of the code inside it."""
    return _BY_NAME.get(language.inner or language.name, _UNKNOWN)


def spec_of(path: str) -> LanguageSpec:
    """Return the spec of a file's language, or an empty spec if the file is not code."""
    return _BY_NAME.get(language_of(path).name, _UNKNOWN)


def family_of(path: str) -> str:
    """Return a name that is the same for all files that can use each other's code."""
    return spec_of(path).family or language_of(path).name


def grammar_of(language: Language) -> str | None:
    """Return ast-grep's name for the language, if it can parse it."""
    grammars = spec_for(language).grammars
    exact = (name for name, suffix in grammars.items() if suffix == language.suffix)
    return next(exact, next(iter(grammars), None))


def symbol_syntax(language: Language) -> SymbolSyntax | None:
    return spec_for(language).symbols


def named(name: str) -> str | None:
    """Return the language that a user means by a name, an alias or a file extension."""
    name = name.lower()
    for spec in ALL:
        if name in (spec.name, *spec.aliases.split(), *" ".join(spec.extensions).split()):
            return spec.name
    return None


@functools.lru_cache(maxsize=1024)
def is_test(path: str) -> bool:
    return _TEST_PATH.search(path) is not None
