"""Taking our part out of a file that has been edited since, when no copy can be put back."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_daemon.publishing.skills import blocks
from muscle_daemon.publishing.skills.formats import jsonc, reading_list, toml

ENTRY = jsonc.canonical({"command": "muscle", "args": ["mcp"]}).encode()
CASES = [
    (jsonc.FORMAT, "s", ENTRY, text)
    for text in (
        '{"a": "// }", "b": [1,],}',
        '{ // Mine\n\t"s": { /* "muscle": 1 */\n\t\t"db": {}, // Last\n\t},\n}\n',
        '{\n  "é": {"s": {"muscle": 1}},\n  "s": {\n  }\n}',
    )
]
CASES += [
    (toml.FORMAT, "s", ENTRY, text)
    for text in ("", "a = 1\n", '[s.db]\nx = [\n  "a",\n]\n\n# End\n', "[s]\n")
]
CASES += [
    (reading_list.FORMAT, "A.md\nB.md", b"A.md\nB.md", text)
    for text in (
        "# Only a comment\n",
        "---\nmodel: x\n",
        "read: [é.md] # Mine\n",
        "read: []\n",
        "read:\nmodel: x\n",
        "read:\n- A.md # Mine\n\nmodel: x\n",
    )
]
CASES += [(blocks.FORMAT, "", b"Lessons\n", text) for text in ("", "a", "a\n", "a\n\n")]


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_dropping_undoes_putting(mark, newline):
    for form, key, part, text in CASES:
        before = mark + text.replace("\n", newline).encode()
        after = form.put(before, key, part)
        assert form.read(after, key) == part
        assert form.drop(after, key, before) == before
        if b"\r" in before:
            assert after.count(b"\n") == after.count(b"\r\n")


@given(
    st.dictionaries(st.text(), st.text(), max_size=3),
    st.sampled_from([None, 0, 2, "\t"]),
    st.booleans(),
)
def test_other_servers_are_kept_wherever_ours_has_moved(others, indent, first):
    others.pop("muscle", None)
    ours = {"muscle": 1}
    text = json.dumps({"s": ours | others if first else others | ours}, indent=indent).encode()
    replaced = jsonc.FORMAT.put(text, "s", ENTRY)
    assert json.loads(replaced) == {"s": others | {"muscle": json.loads(ENTRY)}}
    assert json.loads(jsonc.FORMAT.drop(replaced, "s", b'{"s": {}}')) == {"s": others}
