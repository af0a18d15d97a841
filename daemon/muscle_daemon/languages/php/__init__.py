"""This package describes PHP. `tools` finds its checks."""

from muscle_daemon.languages.spec import LanguageSpec, SymbolSyntax

PHP = LanguageSpec(
    "php",
    {"php": "php"},
    {"php": "php"},
    module=__name__,
    has_tools=True,
    index_files="index",
    check_settings=r"phpunit(?:\.dist)?\.xml(?:\.dist)?",
    check_commands="phpunit",
    symbols=SymbolSyntax(
        functions="function_definition method_declaration",
        types="class_declaration interface_declaration trait_declaration enum_declaration",
        variables="assignment_expression",
        calls="function_call_expression member_call_expression scoped_call_expression "
        "object_creation_expression",
    ),
)
