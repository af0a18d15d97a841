import re

from hypothesis import given
from hypothesis import strategies as st

from muscle_daemon.domain.source import Source
from muscle_daemon.languages import language_of
from muscle_daemon.stages import bundles, pieces
from tests.support.model import claim
from tests.support.project import CLEAN, places, reasons


def functions(count, name="f"):
    body = "".join(f"    {name}_{{0}} += {step}\n\n" for step in range(6))
    template = f"@staticmethod\ndef {name}{{0}}({name}_{{0}}):\n{body}    return {name}_{{0}}\n\n\n"
    return "".join(template.format(number) for number in range(count))


def sent_lines(requests):
    """(file, number, text) for every numbered line in the prompts."""
    for request in requests:
        for section in request.prompt.split("### FILE ")[1:]:
            file = section.partition("\n")[0]
            yield from (
                (file, int(n), text) for n, text in re.findall(r"(?m)^(\d+)\+?\|(.*)", section)
            )


def test_a_finding_is_placed_by_its_quote_and_then_its_line(project, model):
    project.write("src/a.py", "x = 1\ntotal = x + 1\n\n\ntotal = x + 1\nprint(\n    total,\n)\n")
    fix = {"old": "x = 1", "new": "x = 2"}
    model.script = [
        claim("src/a.py", 99, "x = 1", title="wrong line", fix=fix, unknown_key=1),
        claim("./src/a.py", "4", "5|total = x+1", title="nearest twin", severity="Major"),
        claim("a.py", None, "print(total,)", title="rewrapped", fix={"old": "absent", "new": "y"}),
    ]
    found = {f["title"]: f for f in project.review()["issues"]}
    spans = {title: (f["line"], f["end_line"]) for title, f in found.items()}
    assert spans == {"wrong line": (1, 1), "nearest twin": (5, 5), "rewrapped": (6, 8)}
    assert (found["wrong line"]["fix"], found["wrong line"]["auto_fixable"]) == (fix, True)
    assert (found["rewrapped"]["fix"], found["rewrapped"]["source"]) == (None, "model")


def test_invented_findings_are_dropped_counted_and_not_stored(project, model):
    project.write("a.py", CLEAN)
    project.write("README.md", "Some prose here\n")
    model.script = [
        claim("ghost.py", 2, "sum(prices)"),
        claim("../project/a.py", 2, "sum(prices)"),
        claim("README.md", 1, "Some prose here"),
        claim("a.py", 2, "sum(invented)"),
        claim("a.py", 2, ""),
        claim("a.py", 40, "s"),
        {"file": "a.py", "line": 2},
        "nonsense",
    ]
    for _ in ("asked", "cached"):
        report = project.review()
        assert (report["issues"], report["coverage"]["dropped_findings"]) == ([], 8)
    assert project.query("SELECT * FROM findings") == []


def test_every_line_is_sent_once_and_functions_stay_whole(project, model):
    project.configure("review: {bundle_bytes: 2000}")
    files = {
        "big.py": functions(60),
        "flat.sql": "SELECT 1;\n" * 700,
        "long.js": f"a('{'x' * 5000}');\n" + "b();\n" * 30,
    }
    files |= {f"small/{number}.py": CLEAN for number in range(30)}
    project.commit(files | {"notes.md": "Prose\n", "empty.py": ""})
    report = project.review()
    expected = [
        (name, n, line)
        for name, text in files.items()
        for n, line in enumerate(text.splitlines(), 1)
    ]
    assert sorted(sent_lines(model.requests)) == sorted(expected)
    assert reasons(report).keys() == {"notes.md", "empty.py"}
    starts = [
        s for r in model.requests for s in re.findall(r"FILE big.py\n.*\n\d+\|(.*)", r.prompt)
    ]
    assert len(starts) > 3 and set(starts) == {"@staticmethod"}
    assert sum(any(name.startswith("small/") for name in r.files) for r in model.requests) <= 6


def test_replies_are_cached_by_content_and_follow_their_code(project, model):
    project.configure("review: {bundle_bytes: 2000}")
    project.commit(
        {"big.py": functions(60)} | {f"m{n}.py": functions(3, f"m{n}") for n in range(20)}
    )
    model.script = lambda r: (
        [claim("big.py", 1, "return f_55")] if "return f_55" in r.prompt else []
    )
    [(_, line)] = places(project.review())
    cost = len(model.requests)
    again = project.review()
    assert (
        again["coverage"]["model_requests"],
        again["coverage"]["analyzer_runs"],
        again["tokens_used"],
    ) == (0, 0, 0)
    project.write("m7.py", functions(3, "m7") + "x = 1\n")
    assert project.review()["coverage"]["model_requests"] == 1
    project.write("big.py", "import os\n" + functions(60))
    moved = project.review()
    assert places(moved) == [("big.py", line + 1)] and moved["coverage"]["model_requests"] <= 2
    assert project.review(env={"MUSCLE_MODEL": "another"})["coverage"]["model_requests"] >= cost - 2


def test_projects_do_not_share_replies(project, model, make_project):
    other = make_project("other")
    for each in (project, other):
        each.write("a.py", CLEAN)
        assert each.review(env=model.env)["coverage"]["model_requests"] == 1


def test_a_change_is_shown_as_a_diff_and_old_debt_is_left_out(project, model):
    before = functions(40)
    project.commit({"a.py": before})
    after = before.replace("    f_20 += 1\n", "    f_20 -= 1\n").replace("    f_30 += 2\n", "")
    project.write("a.py", after)
    line = after.splitlines().index("    f_20 -= 1") + 1
    model.script = [
        claim("a.py", line, "f_20 -= 1"),
        claim("a.py", line, "return f_20"),
        claim("a.py", 1, "f_30 += 2"),
    ]
    report = project.review("--changed")
    [request] = model.requests
    assert (
        f"-|    f_20 += 1\n{line}+|    f_20 -= 1\n" in request.prompt
        and "def f2(" not in request.prompt
    )
    assert places(report) == [
        ("a.py", line),
        ("a.py", before.splitlines().index("    f_30 += 2") + 1),
    ]
    assert report["coverage"]["outside_change"] == 1


def test_deleting_the_end_or_all_of_a_file_is_still_reviewed(project, model):
    project.commit({"a.py": CLEAN + "guard = 1\n", "b.py": CLEAN})
    project.write("a.py", CLEAN)
    project.write("b.py", "")
    model.script = [claim("a.py", 3, "guard = 1"), claim("b.py", 1, "sum(prices)")]
    for _ in ("asked", "cached"):
        assert places(project.review("--changed")) == [("a.py", 2), ("b.py", 1)]
    project.run("review", "--changed")


def test_our_comment_silences_the_model_too(project, model):
    project.write("a.py", "total = 1 + 1  # muscle: ignore\n")
    model.script = [claim("a.py", 1, "total = 1 + 1")]
    report = project.review()
    assert (report["issues"], report["coverage"]["suppressed"]) == ([], 1)


def source(path, text="", size=None):
    return Source(path, language_of(path), path, size or len(text), text.count("\n"), lambda: text)


@given(st.lists(st.integers(1, 1500), min_size=2, max_size=80), st.data())
def test_growing_a_file_regroups_only_its_own_bundle(sizes, data):
    def grouped(sizes):
        parts = [
            pieces.whole(source(f"d{n // 9}/{n:02}.py", size=size)) for n, size in enumerate(sizes)
        ]
        groups = bundles.group(parts, 2000)
        assert [piece for group in groups for piece in group] == parts
        assert all(len(g) == 1 or sum(piece.size for piece in g) <= 2000 for g in groups)
        return {tuple(piece.source.path for piece in group) for group in groups}

    index = data.draw(st.integers(0, len(sizes) - 1))
    grown = [size + 900 * (n == index) for n, size in enumerate(sizes)]
    assert all(f"d{index // 9}/{index:02}.py" in group for group in grouped(sizes) - grouped(grown))


@given(
    st.lists(
        st.sampled_from(["", "x", "  y = 1", "}", "# note", "def f():", "z" * 90]),
        min_size=1,
        max_size=200,
    ),
    st.integers(20, 400),
)
def test_pieces_tile_the_file(lines, limit):
    parts = pieces.cut(source("a.py", "\n".join(lines) + "\n"), [], limit)
    assert [n for piece in parts for n in range(piece.first, piece.last + 1)] == list(
        range(1, len(lines) + 1)
    )
    assert all(piece.size <= limit or piece.first == piece.last for piece in parts)
