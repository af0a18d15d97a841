"""Valid code that a grammar cannot read as it is written is read whole, with its own lines."""

import pytest
from ast_grep_py import SgRoot

from muscle_daemon.languages import language_of
from muscle_daemon.languages.parsable import parsable, parsable_as

TEXTS = [
    ("php", "<h1>It's <?= $a ?></h1>\n<?php if ($a): ?>\n<b>#</b>\n<?php endif ?>\n<?= last() ?>"),
    ("php", "<?php switch ($a): ?>\n<?php case 1: // one ?>x<?php break; endswitch;\nlast();"),
    ("php", "#!/usr/bin/php\n<?php $a = '?>' . <<<X\n?>\nX; /* ?> */\nlast();"),
    ("php", '<?xml version="1.0"?>\r\n<?php foreach ($a as $b) { ?>\r\n<?php } last() ?>'),
    ("ruby", "def f(&)\n  g(\n    1,\n    &\n  )\nend\nlast()"),
    ("typescript", "type A = {\n  (): B<S>\n  // Picks.\n  <U>(pick: U): U\n}\nlast()"),
    ("typescript", "interface A {\n  (): void\n\n  <\n    T extends B,\n  >(a: T): T\n}\nlast()"),
    ("tsx", "const f =\n  <T,>(a: T) => a\nconst b = <i>\n  <B>(note)</B>\n</i>\nlast()"),
]


@pytest.mark.parametrize(("grammar", "text"), TEXTS)
def test_it_is_read_whole(grammar, text):
    root = SgRoot(parsable(grammar, text), grammar).root()
    assert not root.find(kind="ERROR")
    assert root.find_all(regex="^last$")[-1].range().start.line == text.count("\n")


def test_a_review_reads_templates_and_call_signatures_whole(project):
    page = "<h1>It's you</h1>\n<?php if ($a): ?>\n<p><?= $_GET['name'] ?></p>\n<?php endif ?>\n"
    safe = page.replace("$_GET['name']", "htmlspecialchars($_GET['name'])")
    types = "export type A<S> = {\n  (): B<S>\n  <U>(pick: (state: S) => U): U\n} & S\n"
    project.commit({"a.php": page, "b.phtml": page, "c.php": safe, "d.ts": types})
    report = project.review()
    found = {(each["file"], each["line"], each["rule"]) for each in report["issues"]}
    assert found == {(name, 3, "php-reflected-xss") for name in ("a.php", "b.phtml")}
    assert report["coverage"]["skipped"] == []


CPP_KEYWORDS = """and bitand bitor catch class co_await co_return co_yield compl concept const_cast
consteval constexpr constinit decltype delete dynamic_cast explicit export final friend import
module mutable namespace new noexcept not operator or override private protected public
reinterpret_cast requires static_cast template this throw try typeid typename using virtual xor"""
WITH_A_NAME = """\
#include <NAME.h>
/* Do not use a new class X { here. */
struct NAME { int NAME; };
int NAME(struct s *NAME, int n) {
    struct s NAME = {0};
    NAME->a = NAME.b;
    NAME[1] = p->NAME - 1;
    NAME(n + 1, &NAME.a, "new one");
    return !NAME;
}
"""


@pytest.mark.parametrize("word", CPP_KEYWORDS.split())
def test_a_keyword_of_cpp_is_a_name_in_c(word):
    def kinds(name):
        text = parsable_as(language_of("a.c"), "cpp", WITH_A_NAME.replace("NAME", name))
        return [node.kind() for node in SgRoot(text, "cpp").root().find_all(regex="")]

    assert kinds(word) == kinds("plain") and "ERROR" not in kinds(word)


@pytest.mark.parametrize(
    "text",
    [
        "template <class T> T f(T a);",
        "class A : B { A &f() { return *this; } };",
        "inline int *f() { return new int; }",
        "struct A { bool operator==(A a); };",
        "namespace a { }",
        "constexpr int a = not b;",
    ],
)
def test_a_header_keeps_its_keywords(text):
    assert parsable_as(language_of("a.h"), "cpp", text) == text


def test_rules_read_such_names_and_quote_them_as_written(project):
    code = "void f(struct s *new) {\n  %s(new);\n  use(new->a);\n}\n"
    project.commit({"a.c": code % "free", "b.c": code % "delete"})
    [issue] = project.review()["issues"]
    assert (issue["file"], issue["rule"]) == ("a.c", "c-use-after-free") and "`new`" in issue[
        "title"
    ]


def test_assigning_a_value_to_itself_is_how_svelte_learns_of_a_change(project):
    script = "<script>\nfunction add(x) { items.push(x); items = items; }\n</script>\n"
    project.commit({"A.svelte": script, "B.vue": script})
    assert [(f["file"], f["rule"]) for f in project.review()["issues"]] == [
        ("B.vue", "js-self-assignment")
    ]
