import contextlib
import re
import struct
import sys
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from muscle_client import MuscleError
from muscle_daemon.lanes import checkpoint
from tests.support.samples import give_environment

FRONT = (
    '---\nschema_version: 1\nrole_home: shop\nrole: strategy\nlane: "Plan-B"\n'
    'subject_projects: [shop, site]\nplatform: "codex"\nsession_id: "s1"\nhandoff_id: null\n'
    'updated_at: "2026-01-02T03:04:05Z"\n'
    'workspace: "/somewhere/shöp"\nbranch: "main"\nhead: null\n---\n'
)
BODY = "".join(
    f"\n## {name}\nOn {name}:\n\n* one  \n\t\x1b two 😀\n" for name in checkpoint.HEADINGS.values()
)
FILE = FRONT + "\n# A title\n" + BODY


@pytest.mark.parametrize("saved", [FILE.encode(), FILE.replace("\n", "\r\n").encode("utf-8-sig")])
def test_an_import_exports_byte_for_byte(project, saved):
    project.write("../old.md", saved)
    for _ in range(2):
        assert project.json("lane", "import", "../old.md")["state"] == "released"
    output = project.run("lane", "export", "strategy", "plan-b", "--output", "../new.md").stdout
    assert output.encode() == (project.root / "../new.md").read_bytes() == FILE.encode()
    assert not project.json("lane", "resume", "strategy", "Plan-B", "--claim")["drift"]["known"]
    project.run("lane", "save", "strategy", "Plan-B", "--decision", "Go on")
    assert (
        "two 😀\n- Go on\n\n## Open Issues"
        in project.run("lane", "export", "strategy", "Plan-B").stdout
    )
    assert project.error("lane", "import", "../old.md")["code"] == "LANE_EXISTS"


@pytest.mark.parametrize(("env", "platform"), [({}, "claude"), ({"CODEX_THREAD_ID": "t"}, "codex")])
def test_an_export_names_a_host_and_does_not_list_its_own_project(project, env, platform):
    project.run("lane", "create", "build", "A", "--objective", "Ship", env=env)
    text = project.run("lane", "export", "build", "A").stdout
    front = YAML().load(text.split("---\n")[1])
    assert front["role_home"] == "project"
    assert (front["subject_projects"], front["platform"]) == ([], platform)


def test_a_lane_of_the_first_release_is_mended_as_it_is_exported(project):
    old = FILE.replace(" [shop, site]", "\n  - shop").replace('"codex"', "null")
    project.run("lane", "import", "-", stdin=old)
    mended = FILE.replace("[shop, site]", "[]").replace('"codex"', '"claude"')
    assert project.run("lane", "export", "strategy", "Plan-B").stdout == mended


def test_our_own_export_moves_to_another_project(project, make_project, lane):
    lane("save", "--completed", "a\n## b")
    text, other = lane("export")["markdown"], make_project("other")
    other.run("lane", "import", "-", stdin=text)
    assert other.run("lane", "export", "build", "A").stdout == text
    assert other.json("lane", "show", "build", "A")["checkpoint"] == lane("show")["checkpoint"]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("---\nschema", "schema", 1),
        ("version: 1", "version: 2", 2),
        ('"Plan-B"', '"../x"', 5),
        ('"main"', '"main', 12),
        ("head: null", "role: qa", 13),
        ("head: null\n", "", 13),
        ("## Completed", "## Done", 24),
        ("On Completed:\n\n* one  \n\t\x1b two 😀\n", "", 24),
        ("On Verification:", "Words\n## More", 62),
    ],
)
def test_a_broken_file_is_refused_by_line(old, new, line):
    with pytest.raises(MuscleError, match=f"^Line {line} of"):
        checkpoint.parse(FILE.replace(old, new, 1))


@given(
    st.lists(
        st.tuples(
            st.integers(0, len(FILE)), st.sampled_from(["\n", " ", "## ", "-", ":", '"', ""])
        ),
        max_size=4,
    )
)
def test_whatever_parses_renders_the_same(changes):
    text = FILE
    for at, insertion in changes:
        text = text[:at] + insertion + text[at + (not insertion) :]
    with contextlib.suppress(MuscleError):
        usual = re.sub(r"(?m)^--- +$", "---", text)
        assert checkpoint.render(checkpoint.parse(text)) == usual


def test_spaces_at_line_ends_and_the_case_of_headings_change_nothing():
    blank = checkpoint.blank("shop", "build", "A")
    blank.change({"completed": ["one", "two"]})
    typed = checkpoint.render(blank).replace("\n", " \n").replace("Open Issues", "open issues")
    found = checkpoint.parse(typed)
    items = {key: found.items(key) for key in found.sections if found.items(key)}
    assert items == {"completed": ["one", "two"]} and found.value("lane") == "A"


def png(pixels):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", 2, 2, 8, 0, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


@pytest.mark.long
def test_the_runtime_preflight(project):
    def preflight(python, *image, status=0, env=None):
        checks = project.json("doctor", "--runtime", python, *image, status=status, env=env)[
            "checks"
        ]
        return [check["status"] for check in checks if check["key"].startswith("runtime")]

    give_environment(project)
    project.write("whole.png", png(zlib.compress(bytes(6))))
    project.write("hollow.png", png(b"Its checksums hold, and it does not decode."))
    assert preflight(".venv/bin/python") == ["ok", "ok"]
    assert preflight(".venv/bin/python", env={"PYTHONPATH": "/"}) == ["ok", "warn"]
    assert preflight(".venv/bin/python", "--image", "whole.png", status=3)[2] == "warn"
    assert preflight(sys.executable, "--image", "whole.png")[2] == "ok"
    assert preflight(sys.executable, "--image", "hollow.png", status=1)[2] == "fail"
    assert preflight("no-such-python", status=1) == ["fail"]
