"""For each kind of edit: the fix's check finds the sibling, and nothing else in the other file.

`[[before||after]]` marks the fix. In the other file, `<<<` marks the line that should be found.
"""

import re

import pytest

TWINS = re.compile(r"\[\[(.*?)\|\|\|?(.*?)\]\]", re.S)
FRAMES = {
    "py": "async def run(a, b, c):\n    {}\n",
    "js": "async function run(a, b, c) {{\n    {}\n}}\n",
    "ts": "async function run(a: A, b: B, c: C) {{\n    {}\n}}\n",
    "go": 'package main\nimport "path"\nfunc run() {{\n    {}\n}}\n',
    "rs": "async fn run() {{\n    {}\n}}\n",
    "java": "class A {{ void run() {{\n    {}\n}} }}\n",
}

LEARNED = [
    (
        "rs",
        "argument changed",
        "flag.store(true, Ordering::[[Relaxed||Release]]);",
        "done.store(true, Ordering::Relaxed); <<<",
    ),
    (
        "go",
        "guard added",
        "if [[||s.queue != nil && ]]s.queue.Full { a() }",
        "srv.queue.Put(k) <<<",
    ),
    (
        "js",
        "callee replaced",
        "a.[[innerHTML||textContent]] = b.name;",
        "c.innerHTML = a.body; <<<",
    ),
    (
        "py",
        "operator replaced",
        "if a [[is||==]] 'done': pass",
        "if b.kind is 'batch': pass <<<\nif b is c: pass",
    ),
    (
        "java",
        "operator replaced",
        'if ([[a == "x"||"x".equals(a)]]) { go(); }',
        'boolean g = b.kind() == "y"; <<<',
    ),
    (
        "go",
        "guard added",
        "if [[||s.pool != nil && ]]s.pool.Open { a() }",
        "if s.pool != nil {\ns.pool.Warm()\ndefer func() { s.pool.Drain() }() <<<\n}",
    ),
    (
        "js",
        "guard added",
        "const el = a.findNode(b);\n[[||if (!el) return;]]\nel.focus();",
        "const n = c.findNode(a);\nn.blur(); <<<",
    ),
    (
        "go",
        "guard added",
        "u := db.FindUser(a)\n[[||if u == nil { return }]]\nu.Touch()",
        "w := db.FindUser(b)\nw.Save() <<<",
    ),
    (
        "rs",
        "guard added",
        "let v = read_rows(a);\n[[||if v.is_empty() { return; }]]\nshow(v[0]);",
        "let w = read_rows(b);\nshow(w[0]); <<<",
    ),
    (
        "py",
        "argument added",
        "c.fetch_page(a[[||, retries=3]])",
        "b.fetch_page(c, 1) <<<\nb.fetch_page(c, retries=1)\nb.fetch_page(**c)",
    ),
    (
        "js",
        "argument added",
        "parseInt(a[[||, 10]]);",
        "x = parseInt(b); <<<\ny = parseInt(b, 16);",
    ),
    (
        "ts",
        "argument added",
        "setCookie(a, { path: b[[||, secure: true]] });",
        "setCookie(c, { path: '/' }); <<<\nsetCookie(c, { secure: false });",
    ),
    (
        "java",
        "argument added",
        "a.getBytes([[||UTF_8]]);",
        "send(b.getBytes()); <<<\nsend(b.getBytes(UTF_8));",
    ),
    (
        "py",
        "argument changed",
        "b.schedule(a, [[Mode.EAGER||Mode.LAZY]])",
        "c.schedule(b, Mode.EAGER) <<<\nc.schedule(b, Mode.LAZY)",
    ),
    (
        "py",
        "wrapper added",
        "print([[a.user_name()||escape(a.user_name())]])",
        "x = b.user_name() <<<\ny = escape(b.user_name())",
    ),
    (
        "py",
        "wrapper added",
        "b.render_cell([[a||escape(a)]])",
        "c.render_cell(b.title) <<<\nc.render_cell(escape(b))\nc.render_cell('fixed')",
    ),
    (
        "go",
        "wrapper added",
        "openAsset([[name||filepath.Clean(name)]])",
        "openAsset(other) <<<\nopenAsset(filepath.Clean(other))",
    ),
    (
        "rs",
        "wrapper added",
        "let m = parse_port([[raw||raw.trim()]]);",
        "let p = parse_port(line); <<<\nlet q = parse_port(line.trim());",
    ),
    (
        "py",
        "guard added",
        "if [[||a.session and ]]a.session.user: pass",
        "print(a.session.token) <<<\nif a.session: print(a.session.token)",
    ),
    (
        "py",
        "guard added",
        "m = c.find_user(a)\n[[||if m is None: return]]\nprint(m.name)",
        "u = b.find_user(c)\nprint(u.age) <<<\nv = b.find_user(a)\nif not v: return\nprint(v.age)",
    ),
    (
        "go",
        "guard added",
        "[[s.cache.Flush()||if s.cache != nil { s.cache.Flush() }]]",
        "s.cache.Reset() <<<\nif s.cache == nil { return }\ns.cache.Reset()",
    ),
    (
        "ts",
        "guard added",
        "use(a.profile[[.||?.]]name);",
        "use(a.profile.email); <<<\nuse(a.profile?.email);",
    ),
    (
        "java",
        "guard added",
        "User u = repo.lookup(a);\n[[||if (u == null) { return; }]]\nu.touch();",
        "User w = repo.lookup(b);\nw.save(); <<<\nif (w != null) { w.save(); }",
    ),
    ("py", "callee replaced", "t = c.[[utcnow||now_utc]]()", "u = b.utcnow() <<<\nv = b.now_utc()"),
    (
        "js",
        "callee replaced",
        "x = [[encodeURI||encodeURIComponent]](a);",
        "y = encodeURI(b.q); <<<\nz = encodeURIComponent(b);",
    ),
    (
        "rs",
        "callee replaced",
        "let n = a.[[wrapping_sub||saturating_sub]](b);",
        "let m = len.wrapping_sub(1); <<<",
    ),
    (
        "go",
        "callee replaced",
        "p := [[path||filepath]].Join(a, b)",
        "q := path.Join(c, d) <<<\nr := strings.Join(c, d)",
    ),
    (
        "py",
        "operator replaced",
        "if a.status [[is||==]] b: pass",
        "if c.status is a: pass <<<\nif c.status is None: pass",
    ),
    (
        "java",
        "operator replaced",
        "if ([[a.getRole() == b||a.getRole().equals(b)]]) { go(); }",
        "boolean same = c.getRole() == d; <<<",
    ),
    (
        "js",
        "operator replaced",
        "if (a [[>||>=]] b.maxSize) stop();",
        "if (c > a.maxSize) stop(); <<<\nif (c > a.other) stop();",
    ),
    (
        "go",
        "literal corrected",
        'h.SetHeader([["Content-type"||"Content-Type"]], a)',
        'w.SetHeader("Content-type", b) <<<\nw.SetHeader("Accept", b)',
    ),
    (
        "py",
        "await added",
        "[[||await ]]a.flush_all()",
        "b.flush_all(1) <<<\nawait b.flush_all()\nreturn b.flush_all()",
    ),
    (
        "ts",
        "await added",
        "const n = [[||await ]]a.loadUser(b);",
        "const m = c.loadUser(a); <<<\nconst k = await c.loadUser(a);",
    ),
    (
        "rs",
        "await added",
        "store.persist(a)[[||.await]];",
        "other.persist(b); <<<\nother.persist(b).await;",
    ),
    (
        "py",
        "handler widened",
        "try: b.parse_date(a)\nexcept [[ValueError||(ValueError, OverflowError)]]: pass",
        "try: c.parse_date(b) <<<\nexcept ValueError: pass\n"
        "try: c.parse_date(b)\nexcept (ValueError, OverflowError): pass",
    ),
    (
        "java",
        "handler widened",
        "try { a.decodeAll(b); } catch (IOException [[||| StateException ]]e) { log(e); }",
        "try { c.decodeAll(d); } catch (IOException e) { log(e); } <<<",
    ),
    (
        "js",
        "declaration added",
        "for ([[||const ]]key in a) use(key);",
        "for (i = 0; i < 3; i++) use(i); <<<\nfor (let j = 0; j < 3; j++) use(j);",
    ),
]

LOCAL = [
    ("py", "[[total||amount]] = a\nc.charge_card([[total||amount]])"),
    ("py", "def [[fetch_page||load_page]](): pass\n[[fetch_page||load_page]]()"),
    ("py", "def send_mail(x[[||, cc]]): pass\nsend_mail(a[[||, b]])"),
    ("py", "from [[os||posix]] import path"),
    ("py", "x[[||: int]] = c.count_rows(a)"),
    ("py", "c.count_rows([[a, b||\n  a,\n  b,\n]])"),
    ("py", "c.count_rows([['a'||\"a\"]])  # [[old||new]]"),
    ("py", "if a.ready [[and||or]] b.ready: [[pass||return]]"),
    ("py", "raise BadThing([['it is not there'||'it was not found']])"),
    ("js", "for (const x of a) { if (x.done) [[break||continue]]; }"),
    ("ts", "const n: [[string||number]] = countRows(a);"),
]


def framed(suffix, body):
    return FRAMES[suffix].format(body.replace("\n", "\n    "))


def learn(project, suffix, fix, other=""):
    text, name = framed(suffix, fix), f"fixed.{suffix}"
    pipe = "| " if "|||" in fix else ""
    project.commit(
        {
            name: TWINS.sub(r"\1", text),
            f"other.{suffix}": framed(suffix, other or "a()").replace(" <<<", ""),
        }
    )
    project.commit({name: TWINS.sub(lambda match: pipe + match[2], text)})
    with project.client() as client:
        result = client.call("learn", commit="HEAD")
        for rule in result["rules"]:
            client.call("rules.archive", id=rule["id"])
    project.git("rm", "-q", name, f"other.{suffix}")
    return result


@pytest.mark.long
@pytest.mark.parametrize("suffix", FRAMES)
def test_each_kind_of_edit_finds_its_sibling(project, suffix):
    found, expected = [], []
    for _, kind, fix, other in (case for case in LEARNED if case[0] == suffix):
        result, text = learn(project, suffix, fix, other), framed(suffix, other)
        expected.append(
            (fix, {kind}, [(f"other.{suffix}", text[: text.index("<<<")].count("\n") + 1)])
        )
        kinds = {rule["check"]["edit"] for rule in result["rules"]}
        found.append((fix, kinds, [(hit["file"], hit["line"]) for hit in result["siblings"]]))
    assert [row for row in found if row not in expected] == []


def test_edits_that_are_right_only_in_their_place_give_no_check(project):
    assert [fix for suffix, fix in LOCAL if learn(project, suffix, fix)["rules"]] == []
