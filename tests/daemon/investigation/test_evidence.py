"""What is gathered with no model."""

import pytest

from muscle_daemon.languages import definitions
from muscle_daemon.workspace import clues
from tests.daemon.investigation.scripting import CART, PRICES, SHOP, lifeline
from tests.support.project import BUG, tree

TRACE = """\
Traceback (most recent call last):
  File "/usr/lib/python3.11/runpy.py", line 88, in _run_code
  File "/home/runner/work/shop/shop/shop/cart.py", line 5, in checkout
  File "/home/runner/work/shop/shop/shop/prices.py", line 7, in tax_rate
KeyError: 'us'
"""


def places(report, why=None):
    found = report["evidence"]["places"]
    return [(place["file"], place["line"]) for place in found if why in (None, place["why"])]


def test_a_trace_gives_evidence_without_a_model_or_init(uninitialised):
    uninitialised.commit(SHOP | {"runpy.py": "pass\n" * 100})
    before = tree(uninitialised.root)
    report = lifeline(uninitialised, TRACE)
    assert places(report, "named") == [("shop/prices.py", 7), ("shop/cart.py", 5)]
    assert (report["status"], report["ranking"]["state"]) == ("complete", "off")
    assert report["causes"] == report["evidence"]["commits"] == []
    shown = uninitialised.run("lifeline", "-p", TRACE).stdout
    assert ">  7 |     return RATES[region]" in shown
    assert "No model ranked causes, as no model is set up." in shown
    assert tree(uninitialised.root) == before


FILES = [
    "app/db.py",
    "db.py",
    "lib/my app/run.js",
    "src/main.rs",
    "pkg/store/store.go",
    "src/main/java/com/acme/Cart.java",
    "src/main/java/com/other/Cart.java",
    "src/web/view.ts",
    "Makefile",
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('  File "/ci/app/db.py", line 3, in f', [("app/db.py", 3)]),
        ('  File "/here/db.py", line 3, in f', [("db.py", 3)]),
        ('  File "C:\\ci\\app\\db.py", line 3', [("app/db.py", 3)]),
        ('  File "/v/lib/python3.12/site-packages/app/db.py", line 3', [("app/db.py", 3)]),
        ('  File "/v/lib/python3.12/site-packages/other/db.py", line 3', []),
        ('  File "/usr/lib/python3.12/db.py", line 3', []),
        ("app/db.py:14: in connect", [("app/db.py", 14)]),
        ("FAILED app/db.py::test_it", [("app/db.py", 0)]),
        ("    at go (/srv/lib/my app/run.js:8:11)", [("lib/my app/run.js", 8)]),
        ("    at file:///srv/src/web/view.ts:8:11", [("src/web/view.ts", 8)]),
        ("    at run (node:internal/run.js:8:11)", []),
        ("src/web/view.ts(4,2): error TS2304", [("src/web/view.ts", 4)]),
        ("\t/go/src/x/pkg/store/store.go:41 +0x1d", [("pkg/store/store.go", 41)]),
        ("    store.go:9: got 1, want 2", [("pkg/store/store.go", 9)]),
        ("thread 'main' panicked at src/main.rs:2:5:", [("src/main.rs", 2)]),
        ("at /home/u/.cargo/registry/src/x/src/main.rs:2:5", []),
        ("\tat app//com.acme.Cart$Line.add(Cart.java:12)", [(FILES[5], 12)]),
        ("See db.py, line 5, and the Makefile.", [("db.py", 5), ("Makefile", 0)]),
    ],
)
def test_written_places_are_found_among_the_files(text, expected):
    locate = clues.Locator(FILES, "/here", "")
    assert [(path, m.line) for m in clues.mentions(text) for path in locate(m.path)] == expected


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("    async def load(self):", "load"),
        ("export default async function load(a) {", "load"),
        ("export const load = (a) => a", "load"),
        ("  async load(id) {", "load"),
        ("func (s *Store) Load(id int) error {", "Load"),
        ("pub(crate) fn load() {", "load"),
        ("    public List<String> load(int id) throws IOException {", "load"),
        ("    private static final int LIMIT = 3;", "LIMIT"),
        ("LIMIT: int = 3", "LIMIT"),
        ("    if (load(id)) {", None),
        ("    while (ready) {", None),
        ("    rows = load(id)", None),
    ],
)
def test_definitions_are_told_from_uses(line, name):
    assert definitions.defined_in(line) == name


def test_names_messages_and_words_lead_to_code(make_project):
    project = make_project(git=False, init=False)
    for name, text in (SHOP | {"build/x.py": PRICES, ".gitignore": "build/\n"}).items():
        project.write(name, text)
    report = lifeline(project, "`gross_price` is off, and so is netTotal")
    assert places(report) == [("shop/prices.py", 10), ("shop/cart.py", 5)]
    assert report["evidence"]["places"][0]["lines"] == PRICES.splitlines()[9:]
    assert report["evidence"]["not_found"] == ["netTotal"]
    report = lifeline(project, "ValueError: no region was given for order 'A-17'")
    assert places(report, "message") == [("shop/prices.py", 6)]
    assert places(lifeline(project, "Why are checkouts slow?")) == [("shop/cart.py", 4)]
    assert "led to no code" in project.run("lifeline", "-p", "It fails").stdout


def test_rare_names_come_first_and_cuts_are_marked(project):
    common = {f"m{n}.py": f"def helper_{n}():\n    return shared_thing()\n" for n in range(12)}
    project.commit(common | {"rare.py": "def odd_thing():\n    pass\n"})
    assert places(lifeline(project, "shared_thing and odd_thing"))[0] == ("rare.py", 1)
    everything = " ".join(f"helper_{n}" for n in range(12))
    few = lifeline(project, everything, "-i", "minimal")
    assert len(places(few)) == 8
    assert "4 more places were left out." in few["evidence"]["gaps"]
    assert len(places(lifeline(project, everything))) == 12


def test_noise_is_kept_out(project):
    again = "def tax_rate(region):\n    pass\n\n\ndef __init__():\n    pass\n"
    project.commit(SHOP | {"examples/demo.py": again, "tests/test_it.py": again})
    report = lifeline(project, "OverflowError in __init__ of tax_rate")
    assert places(report, "definition") == [("shop/prices.py", 4)]
    assert report["evidence"]["not_found"] == []
    trace = '  File "a.py", line 1, in f\n    some_call()\nshop.errors.Refused: no such region'
    found = [term for term in clues.terms(trace) if term.kind != "word"]
    assert found == [("no such region", "message")]


def test_the_target_narrows_the_search(project):
    project.commit(SHOP | {"old/prices.py": PRICES, ".github/workflows/t.yml": "env: {TZ: UTC}\n"})
    assert {f for f, _ in places(lifeline(project, "tax_rate", "-t", "old"))} == {"old/prices.py"}
    assert places(lifeline(project, "Why?", "-t", "shop/cart.py")) == [("shop/cart.py", 0)]
    report = lifeline(project, "The region is lost in CI", "-t", "shop")
    assert places(report, "use") == [("shop/cart.py", 4)]
    assert places(report, "ci") == [(".github/workflows/t.yml", 0)]


def test_history_adds_commits_blame_and_uncommitted_work(project):
    first = project.commit(SHOP)
    second = project.commit({"shop/prices.py": PRICES.replace("not region", "region is None")})
    project.commit({"other.py": "x = 1\n"})
    project.write("shop/cart.py", CART.replace("sum(", "max("))
    evidence = lifeline(project, TRACE, "--history")["evidence"]
    assert [commit["commit"] for commit in evidence["commits"]] == [second, first]
    prices, cart = evidence["places"][:2]
    assert (prices["last_change"]["commit"], prices["uncommitted"]) == (second, False)
    assert cart["uncommitted"]
    [diff] = evidence["uncommitted"]
    assert [row[:18] for row in diff["rows"][-2:]] == ["-|    return sum(g", "5+|    return max("]
    assert second[:12] in project.run("lifeline", "-p", TRACE, "--history").stdout
    assert lifeline(project, TRACE, "--no-history")["evidence"]["commits"] == []


def test_open_findings_and_lessons_are_recalled(project):
    project.commit({"a.py": BUG, "b.py": BUG.replace("total", "other")})
    project.review()
    project.run("notes", "add", "-c", "gotcha", "-t", "Prices are cents", "-m", "Never floats.")
    evidence = lifeline(project, "a.py:2 blows up")["evidence"]
    assert [(f["file"], f["line"]) for f in evidence["findings"]] == [("a.py", 2)]
    assert any("Prices are cents" in lesson for lesson in evidence["lessons"])


def test_a_stale_line_number_is_said_to_be_stale(project):
    project.commit(SHOP)
    report = lifeline(project, "shop/cart.py:900")
    assert places(report) == [("shop/cart.py", 0)]
    assert "has no line 900" in report["evidence"]["gaps"][0]


def test_bad_requests_are_refused(project, make_project):
    for options, code in [
        (["-p", " "], "INVALID_PARAMS"),
        (["-p", "x", "-t", "nowhere"], "TARGET_NOT_FOUND"),
        (["-p", "x", "--good", "HEAD"], "INVALID_PARAMS"),
        (["-p", "x", "--bisect-timeout", "5"], "INVALID_PARAMS"),
        (["-p", "x", "--history"], "BAD_REVISION"),
    ]:
        assert project.error("lifeline", *options)["code"] == code
    assert "--prompt" in project.error("lifeline")["message"]
    bare = make_project("bare", git=False, init=False)
    assert bare.error("lifeline", "-p", "x", "--history")["code"] == "NOT_A_REPOSITORY"
    assert bare.error("lifeline", "-p", "x", "--shadow")["code"] == "NOT_INITIALISED"


def test_a_shadow_job_is_shown_by_diagnosis(project):
    project.commit(SHOP)
    job = lifeline(project, TRACE, "--shadow")["job_id"]
    assert project.json("probe", "-j", job, "--wait")["jobs"][0]["state"] == "succeeded"
    assert "shop/prices.py:7" in project.run("diagnosis", "-j", job).stdout
    project.run("disable")
    assert project.error("lifeline", "-p", "x", "--shadow", status=4)["code"] == "PROJECT_DISABLED"
    assert "not stored" in lifeline(project, TRACE)["warnings"][0]
    assert project.query("select count(*) from jobs") == [(1,)]
