"""This package describes PHP. `rules/` holds its bug rules, and `tools` finds its checks."""

from muscle_daemon.languages.php import imports
from muscle_daemon.languages.spec import Grammar, LanguageSpec, Probe, SymbolSyntax

PHP = LanguageSpec(
    "php",
    {"php phtml": "php"},
    {"php": "php"},
    interpreters="php",
    module=__name__,
    has_tools=True,
    has_rules=True,
    has_changes=True,
    comments="// /* #",
    definitions="class function interface trait enum",
    imports="use",
    index_files="index",
    folder_is_namespace=True,
    test_paths=r"Test\.php$|(?:^|/)Tests/.*\.php$",
    assertions=r"expectException\w*",
    skips=r"\bmarkTest(?:Skipped|Incomplete)\(|\)->(?:todo|only)\(\)",
    silencers=r"@phpstan-ignore|@psalm-suppress|phpcs:(?:ignore|disable)|@codeCoverageIgnore",
    check_settings=r"phpunit(?:\.dist)?\.xml(?:\.dist)?|phpstan(?:\.dist)?\.neon(?:\.dist)?"
    r"|psalm\.xml(?:\.dist)?",
    check_commands=r"phpunit|pest|phpstan|psalm|artisan test|composer(?: run)? test",
    generated_paths=r"(?:^|/)_ide_helper\w*\.php",
    nodes={
        "functions": "function_definition method_declaration anonymous_function arrow_function",
        "blocks": "program compound_statement colon_block case_statement default_statement",
        "calls": "function_call_expression member_call_expression scoped_call_expression",
        "binary": "binary_expression",
        "assignments": "assignment_expression",
    },
    members={
        "member_call_expression": ("object", "name"),
        "member_access_expression": ("object", "name"),
        "scoped_call_expression": ("scope", "name"),
    },
    syntax=Grammar(
        ("member_call_expression", "member_access_expression", "subscript_expression"),
        "if_statement",
        "binary_expression",
        "try_statement",
        "{};",
        nested="anonymous_function",
    ),
    probe=Probe(
        r"(\is_dir('PATH') || @\mkdir('PATH'))",
        r"throw new \Error('muscle')",
        lambdas="arrow_function",
        wrap=("((MARK) && 0 ? 0 : (", "))"),
        skips_late=True,
    ),
    symbols=SymbolSyntax(
        functions="function_definition method_declaration anonymous_function arrow_function",
        types="class_declaration interface_declaration trait_declaration enum_declaration",
        variables="assignment_expression property_element property_promotion_parameter "
        "const_element use_declaration",
        calls="function_call_expression member_call_expression nullsafe_member_call_expression "
        "scoped_call_expression object_creation_expression",
        imports="namespace_use_declaration require_expression require_once_expression "
        "include_expression include_once_expression",
        read_imports=imports.read_imports,
        locate=imports.locate,
    ),
)
