"""This package describes Java. `rules/` holds its bug rules, and `tools` also builds Kotlin."""

from muscle_daemon.languages.java import imports
from muscle_daemon.languages.spec import Grammar, LanguageSpec, Probe, SymbolSyntax

JAVA = LanguageSpec(
    "java",
    {"java": "java"},
    {"java": "java"},
    module=__name__,
    has_tools=True,
    has_rules=True,
    has_changes=True,
    definitions="class enum interface record",
    imports="import",
    folder_is_namespace=True,
    test_paths=r"Tests?\.java$",
    assertions=r"assert\w*",
    skips=r"@(?:Disabled|Ignore)\b",
    silencers="NOPMD|@SuppressWarnings",
    nodes={
        "functions": "method_declaration constructor_declaration",
        "calls": "method_invocation object_creation_expression",
        "blocks": "block constructor_body switch_block_statement_group",
        "binary": "binary_expression",
        "assignments": "assignment_expression",
        "declarations": "variable_declarator",
    },
    members={"field_access": ("object", "field"), "method_invocation": ("object", "name")},
    syntax=Grammar(
        ("method_invocation", "field_access", "array_access"),
        "if_statement",
        "binary_expression",
        "try_statement",
        "class A {{ void f() {{ {}; }} }}",
        nested="class_body",
    ),
    probe=Probe(
        'new java.io.File("PATH").mkdir()',
        'if (true) throw new Error("muscle")',
        lambdas="lambda_expression",
        excuses=r"\bassum(?:e[A-Z]\w+|ingThat)\(",
    ),
    symbols=SymbolSyntax(
        functions="method_declaration constructor_declaration",
        types="class_declaration interface_declaration enum_declaration record_declaration",
        variables="variable_declarator enhanced_for_statement",
        calls="method_invocation object_creation_expression",
        imports="package_declaration import_declaration",
        read_imports=imports.read_imports,
        locate=imports.locate,
        implicit_self=True,
    ),
)
