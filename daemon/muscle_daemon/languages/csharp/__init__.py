"""This package describes C#. `rules/` holds its bug rules, and `tools` finds its checks."""

from muscle_daemon.languages.modules import on_first_use
from muscle_daemon.languages.spec import Grammar, LanguageSpec, Probe, SymbolSyntax

CSHARP = LanguageSpec(
    "csharp",
    {"cs": "cs"},
    {"csharp": "cs"},
    aliases="c#",
    module=__name__,
    has_tools=True,
    has_rules=True,
    has_changes=True,
    definitions="class struct enum interface record",
    imports="using",
    folder_is_namespace=True,
    test_paths=r"[a-z\d]Tests?\.cs$|(?:^|/)(?:[\w.-]+\.)?(?:Unit|Integration)?Tests?(?:\.\w+)?/.*\.cs$",
    assertions=r"(?:Classic|Collection|String)?Assert(?=\.)|Should\w*(?=[(<])",
    skips=r"\bSkip\s*=\s*[\"$@]|[\[,] ?(?:Ignore|Explicit)\s*[\](]"
    r"|\bAssert\.(?:Ignore|Inconclusive|Skip\w*)\(",
    silencers=r"pragma warning disable|SuppressMessage\(|ReSharper disable",
    check_settings=r"[\w.-]*\.runsettings|xunit\.runner\.json",
    check_commands="dotnet (?:test|build|format)",
    generated_paths=r"\.(?:[Dd]esigner|g|g\.i|generated)\.cs",
    nodes={
        "functions": "method_declaration constructor_declaration local_function_statement "
        "accessor_declaration operator_declaration conversion_operator_declaration",
        "calls": "invocation_expression object_creation_expression",
        "blocks": "block",
        "binary": "binary_expression",
        "assignments": "assignment_expression",
    },
    members={"member_access_expression": ("expression", "name")},
    syntax=Grammar(
        ("member_access_expression", "element_access_expression"),
        "if_statement",
        "binary_expression",
        "try_statement",
        "class A {{ object F() {{ return {}; }} }}",
        nested="lambda_expression",
    ),
    probe=Probe(
        'global::System.IO.Directory.CreateDirectory("PATH")',
        'if ("".Length == 0) throw new global::System.Exception("muscle")',
        # A project may treat its warnings on style as errors.
        prepare=lambda text: f"#pragma warning disable\n#line 1\n{text}",
        lambdas="lambda_expression anonymous_method_expression",
        excuses=r"\bAssert\.(?:Ignore|Inconclusive|Skip\w*)\(|\bAssume\.That\(|\bSkip\.If",
    ),
    symbols=SymbolSyntax(
        functions="method_declaration constructor_declaration local_function_statement",
        types="class_declaration interface_declaration struct_declaration enum_declaration "
        "record_declaration",
        variables="variable_declarator property_declaration foreach_statement",
        calls="invocation_expression object_creation_expression",
        imports="using_directive namespace_declaration file_scoped_namespace_declaration",
        read_imports=on_first_use(f"{__name__}.imports", "read_imports"),
        locate=on_first_use(f"{__name__}.imports", "locate"),
        implicit_self=True,
    ),
)
