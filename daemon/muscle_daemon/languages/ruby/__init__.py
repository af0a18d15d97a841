"""This package describes Ruby. `tools` finds its checks."""

from muscle_daemon.languages.spec import LanguageSpec, SymbolSyntax

RUBY = LanguageSpec(
    "ruby",
    {"rb rake": "rb"},
    {"ruby": "rb"},
    interpreters="ruby",
    module=__name__,
    has_tools=True,
    comments="#",
    imports="require require_relative",
    imports_only_itself=True,
    folder_is_namespace=True,
    check_settings=r"\.rspec|Rakefile",
    check_commands="rspec",
    symbols=SymbolSyntax(
        functions="method singleton_method",
        types="class module",
        variables="assignment",
        calls="call",
        implicit_self=True,
    ),
)
