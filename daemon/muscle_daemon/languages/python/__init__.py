"""This package describes Python. Most of its bug rules are ruff's, chosen in `ruff.json`."""

from muscle_daemon.languages.python import imports
from muscle_daemon.languages.spec import Grammar, LanguageSpec, Probe, SymbolSyntax

PYTHON = LanguageSpec(
    "python",
    {"py pyw": "py", "pyi": "pyi"},
    {"python": "py"},
    interpreters="python",
    module=__name__,
    has_tools=True,
    has_rules=True,
    has_changes=True,
    rule_marks=(
        "async def",
        "request.args",
        "request.form",
        "request.GET",
        "request.POST",
        "md5(",
        "sha1(",
        "random.choice",
        "random.randint",
        "CERT_NONE",
        "verify_signature",
        ".sort()",
    ),
    comments="#",
    definitions="def class",
    imports="import",
    imports_only_itself=True,
    index_files="__init__",
    build_scripts="setup.py noxfile.py",
    test_paths=r"(^|/)conftest\.py$",
    assertions=r"assert\w*|raises",
    skips=r"\b(?:skip|skipif|skipIf|skipTest|skipUnless|xfail|expectedFailure|importorskip)\("
    r"|mark\.(?:skip|xfail)|@\w*\.?expectedFailure|except AssertionError",
    silencers=r"(?i:\bnoqa\b)|type:\s*ignore|(?:pyright|mypy):\s*ignore|pylint:\s*disable"
    r"|\bnosec\b|ruff:\s*(?:disable|ignore)|no_type_check",
    check_settings=r"conftest\.py|pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|\.?ruff\.toml"
    r"|\.?mypy\.ini|pyrightconfig\.json|sitecustomize\.py",
    check_commands="pytest|unittest|tox|nox|ruff|mypy|pyright|flake8|pylint",
    runtime_paths=r"/lib/python[\d.]*/",
    generated_paths=r"_pb2(?:_grpc)?\.pyi?",
    nodes={
        "functions": "function_definition",
        "calls": "call",
        "blocks": "module block",
        "binary": "binary_operator boolean_operator comparison_operator",
        "assignments": "assignment",
        "named_arguments": "keyword_argument pair",
    },
    members={"attribute": ("object", "attribute")},
    syntax=Grammar(
        ("attribute", "subscript"),
        "if_statement",
        "boolean_operator",
        "try_statement",
        nested="function_definition",
        handler="except_clause",
    ),
    probe=Probe("__import__('os').makedirs('PATH', exist_ok=True)", "1 / 0", interpreted=True),
    symbols=SymbolSyntax(
        functions="function_definition",
        types="class_definition",
        variables="assignment for_statement",
        calls="call",
        imports="import_statement import_from_statement",
        read_imports=imports.read_imports,
        locate=imports.locate,
    ),
)
