"""This package describes Ruby. `rules/` holds its bug rules, and `tools` finds its checks."""

from muscle_daemon.languages.ruby import imports
from muscle_daemon.languages.spec import Grammar, LanguageSpec, Probe, SymbolSyntax

RUBY = LanguageSpec(
    "ruby",
    {"rb rake gemspec ru": "rb"},
    {"ruby": "rb"},
    interpreters="ruby",
    module=__name__,
    has_tools=True,
    has_rules=True,
    has_changes=True,
    comments="#",
    definitions="def class",
    imports="require require_relative",
    imports_only_itself=True,
    folder_is_namespace=True,
    assertions=r"refute\w*|is_expected|(?:must|wont)_(?:be\w*|equal|include|match|raise)",
    skips=r"""^\s*(?:x(?:it|specify|example|scenario|describe|context)|skip|pending) ["'A-Z]"""
    r"|^\s*(?:skip|pending)(?:\s*$| if | unless )",
    silencers=r"(?:rubocop|standard) ?: ?(?:disable|todo)|:nocov:|steep:ignore",
    check_settings=r"\.rspec|Rakefile|\.rubocop(?:_todo)?\.yml|\.standard\.yml|\.simplecov",
    check_commands=r"rspec|rubocop|standardrb|brakeman|(?:rake|rails) (?:test|spec)",
    runtime_paths=r"/lib/ruby/|/gems/[^/]+-\d",
    generated_paths=r"_pb\.rb",
    nodes={
        "functions": "method singleton_method",
        "blocks": "program body_statement block_body then else ensure begin do",
        "calls": "call",
        "binary": "binary",
        "assignments": "assignment",
        "named_arguments": "pair",
    },
    members={"call": ("receiver", "method")},
    syntax=Grammar(("call", "element_reference"), "if", "binary", nested="method"),
    probe=Probe(
        # It comes to nil, as an empty method does, and tries only once.
        "($muscle_ID ||= (::Dir.mkdir('PATH') rescue 0)) && nil",
        "::Kernel.raise(::Exception, 'muscle')",
        lambdas="method singleton_method block do_block",
        wrap=("(MARK; ", ")"),
        skips_late=True,
    ),
    symbols=SymbolSyntax(
        functions="method singleton_method",
        types="class module",
        variables="assignment operator_assignment block_parameters exception_variable",
        calls="call identifier",
        read_imports=imports.read_imports,
        locate=imports.locate,
        implicit_self=True,
    ),
)
