"""The types in which each language describes itself."""

from collections.abc import Callable, Mapping
from typing import NamedTuple


class Grammar(NamedTuple):
    """The kinds of syntax node that triggers are built from."""

    access: tuple[str, ...]
    """Nodes that reach into a value, which is their first child."""
    if_kind: str
    logical: str
    try_kind: str | None = None
    frame: str | None = None
    """What a lone expression needs around it to parse as one."""
    nested: str = ""
    """The node whose code may run later than the code around it."""
    handler: str = "catch_clause"


class Probe(NamedTuple):
    """Code that the verifier inserts to learn whether the tests run a statement."""

    mark: str
    """A statement that creates the folder PATH, and needs nothing in scope."""
    crash: str
    interpreted: bool = False
    prepare: Callable[[str], str] = str
    """Adds what a file needs once it has marks, such as an import."""


class LanguageSpec(NamedTuple):
    """All that muscle knows about one language. Lists are words separated by spaces."""

    name: str
    extensions: Mapping[str, str]
    """Maps a list of file extensions to the one under which the bundled analyzers parse them."""
    grammars: Mapping[str, str] = {}
    """Maps ast-grep's names for the language to an extension that selects each."""
    aliases: str = ""
    interpreters: str = ""
    """The list of programs that a script's `#!` line may name."""
    family: str = ""
    """The language with which it shares code, as Kotlin does with Java."""
    module: str = ""
    """Its package here, which may hold `rules/` and `tools.py`."""
    has_tools: bool = False
    has_rules: bool = False
    rule_marks: tuple[str, ...] = ()
    """If there are any, a file needs one of these texts for a bug rule to match it."""

    comments: str = "// /*"
    definitions: str = ""
    """The list of keywords that start a definition."""
    imports: str = ""
    """The list of keywords that start an import."""
    index_files: str = ""
    """The list of file stems that are imported by their folder's name."""
    folder_is_module: bool = False
    folder_is_namespace: bool = False
    """Whether the files of one folder use each other without an import."""
    imports_only_itself: bool = False
    """Whether its imports never name a file of another language, as JavaScript's may name CSS."""
    build_scripts: str = ""

    # These are regular expressions. Each is joined with those of the other languages.
    test_paths: str = ""
    test_attributes: str = ""
    assertions: str = ""
    skips: str = ""
    silencers: str = ""
    check_settings: str = ""
    """The names of files that configure its checks."""
    check_commands: str = ""
    runtime_paths: str = ""
    """Paths in a stack trace that belong to the language itself or to its package cache."""
    generated_paths: str = ""
    inline_tests: str = ""
    """Plain text after which a source file holds its own tests."""

    nodes: Mapping[str, str] = {}
    """Lists of syntax nodes by role: functions, calls, blocks, assignments and so on."""
    members: Mapping[str, tuple[str, str]] = {}
    """Maps a node that reads a member to its fields for the owner and for the name."""
    syntax: Grammar | None = None
    """Without it, nothing is learned from fixes in this language."""
    probe: Probe | None = None
