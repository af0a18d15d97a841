"""This package describes C and C++. `tools` finds the build and test commands for both."""

from muscle_daemon.languages.spec import LanguageSpec, Probe, SymbolSyntax

C = LanguageSpec(
    "c",
    {"c h": "c"},
    {"c": "c"},
    module=__name__,
    has_tools=True,
    definitions="struct enum class",
    imports="#include using",
    folder_is_namespace=True,
    assertions=r"ASSERT_\w+|EXPECT_\w+",
    silencers="NOLINT|cppcheck-suppress|diagnostic ignored",
    check_commands="ctest",
    generated_paths=r"\.pb\.(?:cc|h)",
    nodes={"functions": "function_definition", "blocks": "compound_statement"},
    probe=Probe(
        'mkdir("PATH", 0700)',
        "__builtin_abort()",
        prepare=lambda text: f"#include <sys/stat.h>\n{text}",
    ),
    # Both are read with C++'s grammar, since a `.h` file may hold either.
    symbols=SymbolSyntax(
        functions="function_definition preproc_function_def",
        types="struct_specifier class_specifier enum_specifier",
        variables="init_declarator preproc_def field_declaration",
        calls="call_expression",
        implicit_self=True,
    ),
)
CPP = C._replace(
    name="cpp",
    extensions={"cc cpp cxx hh hpp hxx": "cpp"},
    grammars={"cpp": "cpp"},
    aliases="c++",
    family="c",
    has_tools=False,
)
