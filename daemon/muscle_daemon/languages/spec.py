"""The types in which each language describes itself."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from muscle_daemon.languages.modules import Import, ProjectFiles


class Grammar(NamedTuple):
    """Names the kinds of syntax node that triggers are built from in one language."""

    access: tuple[str, ...]
    """These kinds of node access a member or an index of their first child."""
    if_kind: str
    logical: str
    try_kind: str | None = None
    frame: str | None = None
    """This template wraps a lone expression in the code that it needs in order to parse."""
    nested: str = ""
    """This kind of node holds code that may run later than the code around it."""
    handler: str = "catch_clause"


class Probe(NamedTuple):
    """Holds the code that the verifier inserts to learn whether the tests run a statement."""

    mark: str
    """This statement creates the folder PATH without needing any name in scope.

    ID stands for a word that is unique to the mark.
    """
    crash: str
    interpreted: bool = False
    prepare: Callable[[str], str] = str
    """This function adds what a file needs once marks are inserted, such as an import."""
    lambdas: str = ""
    """Lists the kinds of function whose body may be one expression."""
    wrap: tuple[str, str] | None = None
    """These go around such a body, with a mark in place of MARK."""
    excuses: str = ""
    """This pattern matches tests that may run, and then be skipped or be allowed to fail."""
    skips_late: bool = False
    """This is true if any skipped test may have run some code first."""


class SymbolSyntax(NamedTuple):
    """Lists the kinds of syntax node that define, import and use names in one language."""

    functions: str
    types: str
    variables: str
    calls: str
    imports: str = ""
    extensions: str = ""
    """These nodes add members to a type that is defined elsewhere, as Rust's `impl` does."""
    read_imports: Callable[[str], Iterable[Import]] | None = None
    """This function is given the text of one import node."""
    locate: Callable[[ProjectFiles, str, str], list[str]] | None = None
    """Given an importing file and a module, this lists the module's files.

    A language without it has one namespace, in which a name resolves if it is defined once.
    """
    implicit_self: bool = False
    """This is true if a method can use its type's members by their bare names."""
    type_follows_name: bool = False
    """This is true if a parameter is written as in Go: its name, a space, and its type."""


class LanguageSpec(NamedTuple):
    """Describes one language. Fields that are lists hold words separated by spaces."""

    name: str
    extensions: Mapping[str, str]
    """Maps lists of file extensions to the suffix under which the analyzers parse such files."""
    grammars: Mapping[str, str] = {}
    """Maps each ast-grep grammar for the language to a file extension that selects it."""
    aliases: str = ""
    interpreters: str = ""
    """Lists the programs that a script's `#!` line may name."""
    family: str = ""
    """Names the language whose code this language can use, as Kotlin uses Java's."""
    module: str = ""
    """Names the language's Python package, which may hold `rules/` and `tools.py`."""
    has_tools: bool = False
    has_rules: bool = False
    has_changes: bool = False
    """This is true if the package has a `changes.py`, which reads tests and error handlers."""
    rule_marks: tuple[str, ...] = ()
    """If this is not empty, bug rules can match only files that contain one of these strings."""

    comments: str = "// /*"
    definitions: str = ""
    """Lists the keywords that start a definition."""
    imports: str = ""
    """Lists the keywords that start an import."""
    index_files: str = ""
    """Lists the stems of files that are imported by their folder's name, such as `__init__`."""
    folder_is_module: bool = False
    folder_is_namespace: bool = False
    """This is true if the files of one folder can use each other without an import."""
    imports_only_itself: bool = False
    """This is true if imports never name another language's file, as JavaScript's may name CSS."""
    build_scripts: str = ""

    # These are regular expressions. Each is joined with those of the other languages.
    test_paths: str = ""
    test_attributes: str = ""
    assertions: str = ""
    skips: str = ""
    silencers: str = ""
    check_settings: str = ""
    """Matches the names of files that configure the language's linters and tests."""
    check_commands: str = ""
    runtime_paths: str = ""
    """Matches paths in a stack trace that belong to the language's runtime or package cache."""
    generated_paths: str = ""
    inline_tests: str = ""
    """This literal text marks where the tests inside a source file begin."""

    nodes: Mapping[str, str] = {}
    """Maps a role, such as `functions` or `calls`, to the kinds of syntax node that have it."""
    members: Mapping[str, tuple[str, str]] = {}
    """Maps each kind of member-access node to its fields for the object and the member's name."""
    syntax: Grammar | None = None
    """Triggers are learned from fixes only in languages that set this field."""
    probe: Probe | None = None
    symbols: SymbolSyntax | None = None
