"""`optimize import`: every response of this project counts once, and no other's does."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_client.wire.project import Project
from muscle_daemon.cost import transcript_records
from muscle_daemon.hosts.activity import key_of
from muscle_daemon.hosts.worker import Import
from muscle_daemon.store.engine import make_engine
from muscle_daemon.store.tables import host_responses
from tests.support.project import tree
from tests.support.transcripts import HOSTS, Claude, folder, lines, write

SAMPLES = Path(__file__).with_name("transcripts")
TOKEN = "ghp_" + "Zq7Lm2Xv9Rt4Bn8Kc3Wd6Hs1Jf5Py0Ag7Ue2"
each_host = pytest.mark.parametrize("host", HOSTS)


def imported(project, *arguments, **options):
    return project.json("optimize", "import", *arguments, **options)


def hosts_own_totals(path):
    """From the running totals that each host keeps, which the importer does not read."""
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    if path.stem == "claude":
        [(model, sums)] = rows[-1]["modelUsage"].items()
        names = "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens"
        return ("claude", model), [sums[name] for name in names]
    model = next(row["payload"]["model"] for row in rows if row["type"] == "turn_context")
    counts = [row["payload"] for row in rows if row["payload"].get("type") == "token_count"]
    sums = counts[-1]["info"]["total_token_usage"]
    cached = sums["cached_input_tokens"]
    return ("codex", model), [sums["input_tokens"] - cached, cached, 0, sums["output_tokens"]]


def test_real_transcripts_add_up_to_the_hosts_own_totals(project):
    expected = dict(map(hosts_own_totals, SAMPLES.iterdir()))
    for path in SAMPLES.iterdir():
        data = path.read_bytes().replace(b"/home/dev/project", bytes(project.root))
        for name in (path.name, f"fork/{path.name}"):
            write(folder(project, path.stem.partition("-")[0]) / name, data)
    only = imported(project, "--since", "36500", "--provider", "claude")
    assert (only["files"], only["total_tokens"]) == (2, 2300)
    result = imported(project, "--since", "36500")
    names = "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"
    found = {(u["provider"], u["model"]): [u[name] for name in names] for u in result["usage"]}
    assert found == expected and len(found) == 3
    assert result["total_tokens"] == sum(map(sum, expected.values()))
    assert result["unreadable_rows"] == 0
    edits = project.json("discover", "--since", "36500")["opportunities"]
    assert sorted(each["evidence"][0]["text"] for each in edits) == ["b.py", "new.py", "new.py"]
    assert "claude-opus-5-6" in project.run("optimize", "import", "--since", "36500").stdout


@each_host
def test_worktrees_and_subfolders_count_and_other_projects_do_not(project, make_project, host):
    project.commit({"src/a.py": ""})
    beside = project.root.parent
    for name in ("tree", "gone"):
        project.git("worktree", "add", "-q", beside / name)
    shutil.rmtree(beside / "gone")
    (beside / "link").symlink_to(project.root)
    ours = [project.root / "src", project.root / "deleted/x"]
    ours += [beside / name for name in ("tree/src", "gone", "link")]
    others = [make_project(name, init=False).root for name in ("project-2", "project/vendor")]
    for n, cwd in enumerate([*ours, *others, beside]):
        session = HOSTS[host](cwd)
        rows = session.start() + session.response(str(n), 10**n) + session.run(f"pytest case{n}")
        write(folder(project, host) / f"{n}.jsonl", rows)
    moved = HOSTS[host](others[0])
    write(folder(project, host) / "0.jsonl", moved.start() + moved.response("away", 7), "ab")
    result = imported(project)
    assert (result["files"], result["total_tokens"]) == (5, 11111)
    assert sorted(project.query("SELECT text FROM host_actions")) == [
        (f"pytest case{n}",) for n in range(5)
    ]


@pytest.mark.long
@each_host
def test_a_file_may_grow_tear_shrink_or_be_rewritten(project, host):
    session, path = HOSTS[host](project.root), folder(project, host) / "a.jsonl"

    def totals():
        result = imported(project)
        return result["total_tokens"], result["bytes_read"]

    first, last = lines(session.start() + session.response("a", 1)), lines(session.response("a", 5))
    write(path, first + last[:-20])
    assert totals() == (1, len(first))
    assert totals() == (1, 0)
    write(path, last[-20:], "ab")
    assert totals() == (5, len(last))
    write(path.with_name("fork.jsonl"), first)  # It holds the response as it was at the start.
    assert totals() == (5, len(first))
    write(path, shorter := lines(session.start() + session.response("b", 20)))
    assert totals() == (25, len(shorter))
    write(path, shorter.replace(b'"b"', b'"c"'))
    assert totals() == (45, len(shorter))
    write(path, longer := shorter.replace(b'"b"', b'"d"') + lines(session.response("e", 100)))
    assert totals() == (165, len(longer))


def test_looking_further_back_finds_what_was_passed_over(project, tmp_path):
    old, new = Claude(project.root, days_ago=40), Claude(project.root)
    write(tmp_path / "c/projects/p/a.jsonl", old.response("a", 1) + new.response("b", 10))
    assert "No transcript" in project.run("optimize", "import").stdout
    env = {"CLAUDE_CONFIG_DIR": str(tmp_path / "c")}
    assert imported(project, env=env)["new_responses"] == 1
    assert imported(project, "--since", "60", env=env)["total_tokens"] == 11
    assert imported(project, env=env)["total_tokens"] == 10


def test_what_is_stored_is_masked_and_bounded(project):
    session, key = Claude(project.root), "an-ordinary-looking-value"
    line = f"DB_PASSWORD=hunter2x pytest --token {TOKEN} {key} \x1b[2J" + "x " * 5000
    document = "cat > a.py <<'EOF'\nprivate_code()\nEOF\npytest"
    call, result = session.run(line, 1)
    rows = session.run(line, 1, "private output") + session.run(document)
    path = write(folder(project, "claude") / "a.jsonl", [*rows, *session.run("ls private"), call])
    imported(project, env={"MY_KEY": key})
    write(path, [result], "ab")  # A command that was still running at the last import.
    imported(project, env={"MY_KEY": key})
    stored = project.query("SELECT text, outcome FROM host_actions ORDER BY position")
    assert [outcome for _, outcome in stored] == ["failed", "passed", "failed"]
    assert all(len(text) <= 300 and "\x1b" not in text for text, _ in stored)
    everything = b"".join(tree(project.root / ".muscle").values())
    for secret in (TOKEN, key, "hunter2x", "private"):
        assert secret.encode() not in everything


def test_the_oldest_records_make_room(project, monkeypatch):
    rows = [Claude(project.root, days_ago=n).response(str(n), 10**n)[0] for n in range(4)]
    write(folder(project, "claude") / "a.jsonl", rows)
    imported(project)
    monkeypatch.setitem(transcript_records.KEPT, host_responses, 2)
    with make_engine(str(project.database), "write").begin() as connection:
        assert transcript_records.trim(connection) == 2
    assert imported(project)["total_tokens"] == 11


def test_it_needs_init(uninitialised):
    assert uninitialised.error("optimize", "import")["code"] == "NOT_INITIALISED"


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


def damaged(value, draw):
    """With one part, at any depth, replaced by any other JSON."""
    if not isinstance(value, dict | list) or not value or not draw(st.integers(0, 5)):
        return draw(VALUES)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = damaged(value[key], draw)
    return copy


@each_host
@given(data=st.data())
def test_the_parser_counts_the_same_however_the_file_arrives(tmp_path_factory, host, data):
    root = tmp_path_factory.mktemp("project").resolve()
    (root / ".muscle").mkdir()
    (root / ".muscle/config.yaml").touch()
    session, draw = HOSTS[host](root), data.draw
    content, final, runs = lines(session.start()), {}, Counter()
    for step in draw(st.lists(st.sampled_from(["usage", "run", "junk", "damage"]), max_size=12)):
        if step == "usage":
            final[name := draw(st.sampled_from("abc"))] = 1000 * draw(st.integers(1, 9))
            content += lines(session.response(name, final[name]))
        elif step == "run":
            status = draw(st.integers(0, 2))
            runs["failed" if status else "passed"] += 1
            content += lines(session.run("pytest", status, draw(st.text(max_size=9))))
        elif step == "junk":
            content += b'"usage" "FileChange"' + draw(st.binary(max_size=9)) + b"\n"
        else:
            rows = session.run("mypy", 1) + session.edit(root / "a.py")
            content += lines(damaged(row, draw) for row in rows)

    cursors, responses, actions = {}, {}, {}
    ends = sorted(len(content) * n // 999 for n in draw(st.lists(st.integers(0, 999), max_size=4)))
    for start, end in zip([0, *ends], [*ends, len(content)], strict=True):
        write(root / "logs/a.jsonl", content[start:end], "ab")
        request = {
            "project": Project(str(root), str(root)),
            "folders": {host: str(root / "logs")},
            "since": 0,
            "checks": {},
            "secrets": [],
            "cursors": list(cursors.values()),
        }
        for batch in json.loads(json.dumps(list(Import(request).batches()))):
            cursors |= {cursor["id"]: cursor for cursor in batch["cursors"]}
            responses |= {row[0]: row for row in batch["responses"]}
            actions |= {row[0]: row for row in batch["actions"]}
    assert {name: responses[key_of(host, name)][-1] for name in final} == final
    assert Counter(row[7] for row in actions.values() if row[4] == "test") == runs
