import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_daemon.publishing import escaping
from muscle_daemon.publishing.markers import END, START, MarkerError, find, with_block

PARTS = [
    b"\n",
    b"\r\n",
    b"\r",
    b"# Title",
    b"text \xe9",
    b"```",
    b"~~~",
    b"  ",
    b"\xef\xbb\xbf",
    b"<!--",
]
BLOCKS = st.lists(st.sampled_from(["## Heading\n", "- é\n", "\n"])).map("".join)


@given(
    st.lists(st.sampled_from([*PARTS, START, END, b"\n" + START + b"\n", b"\n" + END + b"\n"])).map(
        b"".join
    ),
    BLOCKS,
    BLOCKS,
)
def test_bytes_outside_the_markers_never_change(data, first, second):
    try:
        span, once = find(data), with_block(data, first)
    except MarkerError:
        return
    for edited in (once, with_block(once, second)):
        start, end = find(edited)
        if span:
            assert (edited[:start], edited[end:]) == (data[: span[0]], data[span[1] :])
        else:
            assert edited.startswith(data)
    assert with_block(once, first) == once


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (START + b"\n", "end marker is missing"),
        (END + b"\n", "start marker is missing"),
        (END + b"\n" + START, "comes before"),
        ((START + b"\n" + END + b"\n") * 2, "more than once"),
        (b"````\n```\n" + START + b"\n" + END + b"\n````\n", "line 3 is inside a code fence"),
        (b"Keep `" + START + b"` as it is.", "quoted"),
        (b"```sh\nmake\n", "ends inside"),
        ("text".encode("utf-16"), "UTF-8"),
    ],
)
def test_doubt_is_refused(data, words):
    with pytest.raises(MarkerError, match=words):
        with_block(data, "")


FRAGMENTS = [
    "\n",
    "\u2028",
    "<!-",
    "-",
    "<",
    "\\",
    "@a",
    "`",
    "MUSCLE_",
    "PUBLISHED_END",
    "\u200b",
    START.decode(),
    "x",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3)).map("".join))
def test_any_text_stays_on_its_line_inside_the_block(text):
    for line in (escaping.line(text), escaping.code(text)):
        assert len(f"- {line}".splitlines()) == 1
        assert with_block(once := with_block(b"", f"- x {line}\n"), "") == with_block(b"", ""), once
    assert "<" not in escaping.line(text).replace("\\<", "") and "@" not in escaping.line(
        text
    ).replace("\\@", "")
