"""This package describes C#."""

from muscle_daemon.languages.spec import LanguageSpec, SymbolSyntax

CSHARP = LanguageSpec(
    "csharp",
    {"cs": "cs"},
    {"csharp": "cs"},
    aliases="c#",
    module=__name__,
    imports="using",
    folder_is_namespace=True,
    symbols=SymbolSyntax(
        functions="method_declaration constructor_declaration local_function_statement",
        types="class_declaration interface_declaration struct_declaration enum_declaration "
        "record_declaration",
        variables="variable_declarator property_declaration",
        calls="invocation_expression object_creation_expression",
        implicit_self=True,
    ),
)
