"""Languages that muscle recognises, and for which it has no rules or tools of its own."""

from typing import Any

from muscle_daemon.languages.embedded import COMPONENTS
from muscle_daemon.languages.java import imports as jvm
from muscle_daemon.languages.javascript import JAVASCRIPT
from muscle_daemon.languages.spec import LanguageSpec, SymbolSyntax


def _parsed(name: str, extensions: str, **more: Any) -> LanguageSpec:
    """Describe a language for which ast-grep has a grammar of the same name."""
    first = extensions.split()[0]
    return LanguageSpec(name, {extensions: first}, {name: first}, **more)


_KOTLIN = SymbolSyntax(
    functions="function_declaration",
    types="class_declaration object_declaration",
    variables="property_declaration class_parameter",
    calls="call_expression",
    imports="package_header import_header",
    read_imports=jvm.read_imports,
    locate=jvm.locate,
    implicit_self=True,
)
_SCALA = _KOTLIN._replace(
    functions="function_definition function_declaration",
    types="class_definition object_definition trait_definition",
    variables="val_definition var_definition class_parameter",
    calls="call_expression instance_expression",
    imports="package_clause import_declaration",
)
_SWIFT = SymbolSyntax(
    functions="function_declaration protocol_function_declaration",
    types="class_declaration protocol_declaration",
    variables="property_declaration",
    calls="call_expression",
    implicit_self=True,
)
_LUA = SymbolSyntax(functions="function_declaration", types="", variables="", calls="function_call")
_DART = SymbolSyntax(
    functions="function_declaration method_declaration",
    types="class_declaration",
    variables="initialized_variable_definition",
    calls="call_expression",
    implicit_self=True,
)
_SHELL = SymbolSyntax(functions="function_definition", types="", variables="", calls="command")

OTHERS = (
    _parsed(
        "kotlin",
        "kt kts",
        family="java",
        definitions="fun",
        folder_is_namespace=True,
        symbols=_KOTLIN,
    ),
    _parsed("scala", "scala", family="java", symbols=_SCALA),
    _parsed("swift", "swift", folder_is_namespace=True, symbols=_SWIFT),
    _parsed("lua", "lua", comments="--", symbols=_LUA),
    _parsed("elixir", "ex exs", comments="#"),
    _parsed("dart", "dart", generated_paths=r"\.g\.dart", symbols=_DART),
    LanguageSpec(
        "shell", {"sh bash zsh fish": ""}, interpreters="bash zsh sh", comments="#", symbols=_SHELL
    ),
    LanguageSpec("sql", {"sql": ""}, comments="--"),
    *(
        LanguageSpec(
            name, {name: ""}, family="javascript", index_files="index", symbols=JAVASCRIPT.symbols
        )
        for name in COMPONENTS
    ),
    LanguageSpec("html", {"html htm": ""}, comments=""),
    LanguageSpec(
        "css", {"css scss less": ""}, index_files="index", generated_paths=r"\.min\.css|\.css\.map"
    ),
)
