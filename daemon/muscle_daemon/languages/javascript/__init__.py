"""This package describes JavaScript and TypeScript, which share one `rules/` and one `tools`."""

import re

from muscle_daemon.languages.javascript import imports
from muscle_daemon.languages.spec import Grammar, LanguageSpec, Probe, SymbolSyntax

JAVASCRIPT = LanguageSpec(
    "javascript",
    # The TSX grammar also reads JavaScript, with JSX and most Flow annotations.
    {"js jsx mjs cjs": "tsx"},
    {"javascript": "js"},
    aliases="jsx",
    interpreters="node",
    module=__name__,
    has_tools=True,
    has_rules=True,
    has_changes=True,
    definitions="class function* function type enum interface",
    imports="import require",
    index_files="index",
    assertions="expect",
    skips=r"\b(?:it|test|describe)\.(?:skip|only|todo|fails)\b|\bx(?:it|describe)\(",
    silencers="eslint-disable|@ts-(?:ignore|nocheck|expect-error)|biome-ignore",
    check_settings=r"package\.json|tsconfig[\w.]*\.json|\.eslint\w+(?:\.\w+)?|\.mocharc\.\w+"
    r"|(?:eslint|jest|vitest|vite)\.config\.\w+",
    check_commands="tsc|eslint|jest|vitest|mocha|node --test"
    "|(?:npm|pnpm|yarn|bun|deno)(?: run)? (?:test|lint|check|build|typecheck)",
    runtime_paths=r"^node:|^internal/.*\.js$",
    generated_paths=r"\.min\.[cm]?js|\.(?:js|ts)\.map"
    r"|(?:^|/)(?:package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml)",
    nodes={
        "functions": "function_declaration function_expression arrow_function "
        "generator_function generator_function_declaration method_definition",
        "calls": "call_expression new_expression",
        "blocks": "program statement_block switch_case switch_default",
        "binary": "binary_expression",
        "assignments": "assignment_expression",
        "declarations": "variable_declarator",
        "named_arguments": "pair",
    },
    members={"member_expression": ("object", "property")},
    syntax=Grammar(
        ("member_expression", "subscript_expression"),
        "if_statement",
        "binary_expression",
        nested="function_expression",
    ),
    probe=Probe(
        "eval(\"globalThis[Symbol.for('ID')] ??= [(process.getBuiltinModule ? "
        "process.getBuiltinModule('fs') : require('fs')).mkdirSync('PATH', {recursive: true})]\")",
        "/* eslint-disable */ eval(\"throw new Error('muscle')\")",
        interpreted=True,
        # A test script may lint first.
        prepare=lambda text: re.sub(r"\A(#!.*\n)?", r"\g<0>/* eslint-disable */ ", text),
        lambdas="arrow_function",
        wrap=("(MARK, ", ")"),
        excuses=r"\.(?:fails|failing)\b|\btodo\W*:|\.todo\(.*(?:=>|function)"
        r"|(?<!\bit)(?<!\btest)(?<!\bdescribe)(?<!\bsuite)[.\s](?:skip|todo)\(",
    ),
    symbols=SymbolSyntax(
        functions="function_declaration function_expression arrow_function generator_function "
        "generator_function_declaration method_definition method_signature "
        "abstract_method_signature",
        types="class_declaration abstract_class_declaration class interface_declaration "
        "type_alias_declaration enum_declaration",
        variables="variable_declarator public_field_definition assignment_expression "
        "for_in_statement",
        calls="call_expression new_expression jsx_opening_element jsx_self_closing_element",
        imports="import_statement export_statement",
        read_imports=imports.read_imports,
        locate=imports.locate,
    ),
)
TYPESCRIPT = JAVASCRIPT._replace(
    name="typescript",
    extensions={"ts mts cts": "ts", "tsx": "tsx"},
    grammars={"typescript": "ts", "tsx": "tsx"},
    aliases="",
    interpreters="",
    family="javascript",
    has_tools=False,
)
