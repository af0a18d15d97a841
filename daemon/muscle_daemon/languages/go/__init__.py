"""This package describes Go. `rules/` holds its bug rules, and `tools` finds its checks."""

import re

from muscle_daemon.languages.go import imports
from muscle_daemon.languages.spec import Grammar, LanguageSpec, Probe, SymbolSyntax


def _with_marks_declared(text: str) -> str:
    names = ", ".join(sorted(set(re.findall(r"\bmuscleOnce\w+", text))))
    imports = r'\g<0>; import muscleos "os"; import musclesync "sync"'
    text = re.sub(r"(?m)^package \w+", imports, text, count=1)
    return f"{text}\nvar {names} musclesync.Once\n"


GO = LanguageSpec(
    "go",
    {"go": "go"},
    {"go": "go"},
    aliases="golang",
    module=__name__,
    has_tools=True,
    has_rules=True,
    has_changes=True,
    definitions="func type struct interface",
    imports="import",
    imports_only_itself=True,
    folder_is_module=True,
    folder_is_namespace=True,
    assertions=r"require\.\w+|t\.(?:Error|Fatal|Fail)\w*",
    skips=r"\b(?:Skipf?|SkipNow)\(",
    silencers=r"\bnolint\b",
    check_settings=r"\.golangci\.\w+",
    check_commands="golangci-lint|go (?:test|vet|build)",
    runtime_paths=r"/pkg/mod/|^/usr/(?:local|lib)/go[\d.-]*/src/",
    generated_paths=r"\.pb(?:\.gw)?\.go|(?:^|/)go\.sum",
    nodes={
        "functions": "function_declaration method_declaration func_literal",
        "calls": "call_expression",
        "blocks": "block statement_list",
        "binary": "binary_expression",
        "assignments": "assignment_statement short_var_declaration",
        "named_arguments": "keyed_element",
    },
    members={"selector_expression": ("operand", "field")},
    syntax=Grammar(
        ("selector_expression", "index_expression"),
        "if_statement",
        "binary_expression",
        frame="func f() {{ {} }}",
        nested="func_literal",
    ),
    probe=Probe(
        'muscleOnceID.Do(func() { muscleos.Mkdir("PATH", 0700) })',
        'if true { panic("muscle") }',
        prepare=_with_marks_declared,
        skips_late=True,
    ),
    symbols=SymbolSyntax(
        functions="function_declaration method_declaration func_literal method_elem",
        types="type_spec type_alias",
        variables="var_spec const_spec short_var_declaration range_clause field_declaration",
        calls="call_expression composite_literal",
        imports="package_clause import_spec",
        read_imports=imports.read_imports,
        locate=imports.locate,
        type_follows_name=True,
    ),
)
