"""Components and scripts are code, with their own line numbers."""

import json

import pytest

from tests.daemon.lessons.test_lessons import LESSON, learn
from tests.support.fixing import auto_fix, fixing, outcomes
from tests.support.hooks import Agent
from tests.support.project import places

NAN = "const isBad = (x) => x === NaN;"
COMPONENTS = {
    "a.vue": f"<template>\n<p>x === NaN</p></template>\n<script setup>\n{NAN}\n</script>\n",
    "b.vue": f'<script\n lang="ts" generic="T extends A<B>">\nconst n = <number>y;\n{NAN}</script>',
    "c.vue": f"<!--\n<script>eval(a)</script> -->\n<script lang='tsx'><p/>;\n{NAN}</script>",
    "d.svelte": f"<script module>let a</script><script>\n$: b = a;\n\n{NAN}</script>{{#if b}}",
    "e.astro": f"---\nconst a: number = await b();\nif (a) return c;\n{NAN}\n---\n<p>{{a}}</p>\n",
    "f.astro": f'<script type="application/ld+json">{{"a": 1, "b"}}</script>\n'
    f'<script src="a" />\n<script>\n{NAN}\n</script>',
}
LAUNCHERS = {
    "/usr/bin/env -S uv run --script": "py",
    "/usr/bin/env -S pipx run": "py",
    "/opt/node/bin/python3.12 -u": "py",
    "/usr/bin/env pypy3": "py",
    "/usr/bin/env nix-shell\n#! nix-shell -i python3 -p python3": "py",
    "/usr/bin/env -S deno run --allow-net": "js",
    "/usr/bin/env bun": "js",
    "/usr/bin/env -S npx tsx": "js",
    "/usr/bin/env -S poetry run node": "js",
}
RULE = "id: {}\nlanguage: {}\nseverity: error\nmessage: No\nrule:\n  {}\n"


def test_script_blocks_get_the_bundled_rules(project):
    project.commit(COMPONENTS)
    report = project.review()
    assert places(report) == [(name, 4) for name in COMPONENTS]
    assert not report["coverage"]["skipped"] and not report["coverage"]["without_rules"]


def test_a_script_is_known_whatever_launches_it(project):
    for number, (launcher, kind) in enumerate(LAUNCHERS.items()):
        code = "print(lost)" if kind == "py" else NAN
        gap = "\n" * (3 - launcher.count("\n"))
        project.write(f"bin/{number}.run", f"#!{launcher}{gap}{code}\n")
    project.write("bin/shell", "#!/usr/bin/env -S uv run bash\necho $(lost)\n")
    assert places(project.review()) == [(f"bin/{n}.run", 4) for n in range(len(LAUNCHERS))]


def test_a_typescript_rule_runs_wherever_there_is_typescript(project):
    project.write(".muscle/rules/a.yml", RULE.format("alert", "typescript", "pattern: alert($A)"))
    project.write(".muscle/rules/b.yml", RULE.format("cast", "typescript", "kind: type_assertion"))
    files = {
        "a.tsx": "const a = <p onClick={() => alert(1)} />;",
        "b.vue": '<script lang="ts">alert(1)</script>',
        "c.astro": "<script>alert(1)</script>",
        "d.ts": "const d = <number>e;",
    }
    project.commit(files | {"e.js": "alert(1)", "f.vue": "<p>alert(1)</p>"})
    assert places(project.review()) == [(name, 1) for name in files]


@pytest.mark.parametrize(
    ("name", "frame"),
    [
        ("{}.vue", "<template><p/></template>\n<script>\n{}\n</script>\n"),
        ("{}", "#!/bin/node\n\n{}\n"),
    ],
)
def test_a_fix_teaches_a_lesson_that_runs_there(project, name, frame):
    project.commit({name.format(n): frame.format(f"api.fetch_page({n}_url);") for n in "ab"})
    project.write(name.format("a"), frame.format("api.fetch_page(a_url, {timeout: 5});"))
    project.git("commit", "-qam", "Fix a hang")
    _, served = learn(project, lessons=[LESSON | {"language": "javascript"}])
    asked = [(place["file"], place["line"]) for place in served[1]["places"]]
    assert asked == [(name.format("b"), 3)], json.dumps(served)


def test_an_agent_hears_of_a_mistake_in_a_component(project):
    project.run("daemon", "start")
    assert "a.vue:4" in Agent(project).write("a.vue", COMPONENTS["a.vue"])


def test_a_fix_that_breaks_a_script_fails_and_one_to_the_markup_is_a_change(project, model):
    project.commit({"a.vue": "<template><p>one</p></template>\n<script>\nlet a = 1;\n</script>\n"})
    for old, new, outcome in (("let a = 1;", "let a = (;", "failed"), ("one", "two", "unverified")):
        model.script = [fixing(old, new, file="a.vue")]
        project.write("a.vue", (project.root / "a.vue").read_text() + "\n")
        assert outcomes(auto_fix(project, "-i", "minimal", "--max-fixes", "1")) == [
            (outcome, False)
        ]


def test_a_prompt_that_says_select_and_from_is_no_sql(project):
    texts = [
        "Read it, and select a team from {x}",
        "Select the best from {x}",
        "select id from {x}",
    ]
    project.write("a.py", "x = input()\n" + "".join(f'print(f"{text}")\n' for text in texts))
    assert places(project.review()) == [("a.py", 4)]
