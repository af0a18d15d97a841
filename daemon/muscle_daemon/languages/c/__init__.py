"""This package describes C and C++, which share their bug rules, tools and checks on a change."""

import re

from muscle_daemon.languages.modules import on_first_use
from muscle_daemon.languages.spec import Grammar, LanguageSpec, Probe, SymbolSyntax

# A header would come before the file's own `_GNU_SOURCE`, so `mkdir` is declared by its symbol.
_MKDIR = """\
#define MUSCLE_QUOTE(text) #text
#define MUSCLE_PREFIX(text) MUSCLE_QUOTE(text)
extern int muscle_mkdirFILE(const char *, unsigned)
    __asm__(MUSCLE_PREFIX(__USER_LABEL_PREFIX__) "mkdir");
"""


# Marks stand before declarations and beside other statements, and a project may forbid warnings.
_WARNINGS = (
    "pragmas unknown-warning-option pedantic declaration-after-statement misleading-indentation "
    "implicit-fallthrough"
)


def _with_marks_declared(text: str) -> str:
    names = sorted(set(re.findall(r"\bmuscle_once\w+", text)))
    flags = "".join(f"extern char {n}; __attribute__((weak)) char {n};\n" for n in names)
    guard = f"MUSCLE_HAS_{names[0]}"
    quiet = "".join(f'#pragma GCC diagnostic ignored "-W{each}"\n' for each in _WARNINGS.split())
    # The second test uses the guard, as an unused macro can be an error too.
    declared = f"#ifndef {guard}\n#define {guard}\n{quiet}{_MKDIR}{flags}#endif\n"
    declared += f"#ifdef {guard}\n#endif\n#line 1\n"
    return (declared + text).replace("muscle_mkdirFILE", f"{names[0]}_mkdir")


# Both are analyzed with C++'s grammar, since a `.h` file may hold either.
C = LanguageSpec(
    "c",
    {"c h": "cpp"},
    {"c": "c"},
    module=__name__,
    has_tools=True,
    has_rules=True,
    has_changes=True,
    definitions="struct enum class",
    imports="#include using",
    folder_is_namespace=True,
    test_paths=r"(?:(?:^|/)test-[^/]*|_unittests?|[a-z\d]Tests?)\.(?:c|cc|cpp|cxx)$",
    assertions=r"(?:ASSERT|EXPECT|REQUIRE|CHECK|TEST_ASSERT|BOOST_(?:CHECK|REQUIRE))(?:_\w+)?(?=\()",
    skips=r"\bDISABLED_\w+ ?[,)]|\b(?:GTEST_SKIP|SKIP|TEST_IGNORE(?:_MESSAGE)?|doctest::skip)\(",
    silencers="NOLINT|cppcheck-suppress|diagnostic ignored",
    check_settings=r"\.clang-tidy",
    check_commands="ctest|meson test|clang-tidy|cppcheck",
    generated_paths=r"\.pb\.(?:cc|h)",
    nodes={
        "functions": "function_definition",
        "calls": "call_expression",
        "blocks": "compound_statement case_statement",
        "binary": "binary_expression",
        "assignments": "assignment_expression",
    },
    syntax=Grammar(
        ("field_expression", "subscript_expression"),
        "if_statement",
        "binary_expression",
        frame="void f() {{ return {}; }}",
    ),
    probe=Probe(
        # A system call in each round of a hot loop would make the tests time out.
        'if (!muscle_onceID) { muscle_onceID = 1; muscle_mkdirFILE("PATH", 0700); }',
        "__builtin_abort()",
        prepare=_with_marks_declared,
        lambdas="lambda_expression",
        excuses=r"\b(?:GTEST_SKIP|SKIP|TEST_IGNORE\w*|may_fail|should_fail)\(|\[!(?:may|should)fail",
    ),
    symbols=SymbolSyntax(
        functions="function_definition preproc_function_def",
        types="struct_specifier class_specifier enum_specifier",
        variables="init_declarator preproc_def field_declaration declaration for_range_loop",
        calls="call_expression new_expression",
        imports="preproc_include namespace_definition",
        read_imports=on_first_use(f"{__name__}.imports", "read_imports"),
        locate=on_first_use(f"{__name__}.imports", "locate"),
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
