"""This package describes Rust. `rules/` holds its bug rules, and `tools` finds its checks."""

from muscle_daemon.languages.rust import imports
from muscle_daemon.languages.spec import Grammar, LanguageSpec, Probe, SymbolSyntax

RUST = LanguageSpec(
    "rust",
    {"rs": "rs"},
    {"rust": "rs"},
    module=__name__,
    has_tools=True,
    has_rules=True,
    has_changes=True,
    definitions="fn type struct enum trait macro_rules!",
    imports="use mod",
    imports_only_itself=True,
    index_files="mod lib",
    build_scripts="build.rs",
    test_attributes=r"#\[(?:cfg\(test\)|(?:\w+::)*test\b)",
    assertions=r"assert\w*",
    skips=r"#\[(?:ignore|should_panic)",
    silencers=r"#!?\[(?:allow|expect)\(",
    check_settings=r"\.?clippy\.toml",
    check_commands="cargo (?:test|check|clippy|build|nextest)",
    runtime_paths=r"^/rustc/|/\.(?:cargo|rustup)/",
    inline_tests="#[cfg(test)]",
    nodes={
        "functions": "function_item",
        "calls": "call_expression",
        "blocks": "block",
        "binary": "binary_expression",
        "assignments": "assignment_expression",
        "declarations": "let_declaration",
        "named_arguments": "field_initializer",
    },
    members={"field_expression": ("value", "field")},
    syntax=Grammar(
        ("field_expression", "index_expression"),
        "if_expression",
        "binary_expression",
        nested="async_block",
    ),
    probe=Probe(
        'let _ = ::std::fs::create_dir("PATH")',
        'if true { ::std::panic!("muscle"); }',
        lambdas="closure_expression",
        wrap=("{ MARK; ", " }"),
    ),
    symbols=SymbolSyntax(
        functions="function_item function_signature_item closure_expression",
        types="struct_item enum_item trait_item type_item union_item",
        variables="let_declaration const_item static_item field_declaration for_expression",
        calls="call_expression struct_expression",
        imports="use_declaration",
        extensions="impl_item",
        read_imports=imports.read_imports,
        locate=imports.locate,
    ),
)
