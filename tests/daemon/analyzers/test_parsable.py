"""Valid code that a grammar cannot read as it is written is read whole, with its own lines."""

import pytest
from ast_grep_py import SgRoot

from muscle_daemon.languages.parsable import parsable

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
