"""A fix finds the copies of its code that still have the bug, and no others.

`[[before||after]]` marks the fix, and `<<<` marks each line that should be found.
"""

import json
import re

import pytest

from muscle_daemon.lessons.copies import near_copies

EDIT = re.compile(r"\[\[(.*?)\|\|(.*?)\]\]", re.S)

UPLOAD = """\
def upload(self, bucket, payload):
    session = self.pool.acquire(bucket.region)
    reply = session.put(bucket.url, payload[[||, timeout=self.deadline]])
    self.metrics.record("upload", reply.elapsed)
    return reply.headers["etag"]
"""

# Each case has a file name, a fix, and a copy in which the same marks give its clean twin.
CASES = {
    "async twin": (
        "py",
        UPLOAD,
        """\
async def upload(self, bucket, payload):
    session = await self.pool.acquire(bucket.region)
    reply = await session.put(bucket.url, payload[[||, timeout=self.deadline]]) <<<
    await self.metrics.record("upload", reply.elapsed)
    return reply.headers["etag"]
""",
    ),
    "layout and comments": (
        "py",
        UPLOAD,
        """\
def upload(self, bucket, payload):
    \"""Send it.\"""
    session = self.pool.acquire(
        bucket.region,  # The nearest one.
    )
    reply = session.put(
        bucket.url, payload[[||, timeout=self.deadline]]) <<<
    self.metrics.record('upload', reply.elapsed)
    return reply.headers['etag']
""",
    ),
    "every name changed": (
        "js",
        """\
function total(items, rate) {
  let sum = 0;
  for (let i = 0; i [[<=||<]] items.length; i++) {
    sum += items[i].price * rate;
  }
  return sum;
}
""",
        """\
function weigh(boxes, factor) {
  let mass = 0;
  for (let k = 0; k [[<=||<]] boxes.length; k++) { <<<
    mass += boxes[k].kilos * factor;
  }
  return mass;
}
""",
    ),
    "guard inserted": (
        "go",
        """\
func (s *Store) Rename(id string, title string) error {
	entry := s.entries.Lookup(id)
[[||	if entry == nil {
		return ErrMissing
	}
]]	entry.Title = strings.TrimSpace(title)
	return s.journal.Append(entry)
}
""",
        """\
func (s *Store) Relabel(key string, label string) error {
	record := s.entries.Lookup(key)
[[||	if record == nil {
		return ErrMissing
	}
]]	record.Title = strings.TrimSpace(label) <<<
	return s.journal.Append(record)
}
""",
    ),
    "line deleted": (
        "rs",
        """\
fn flush(&mut self) -> Result<()> {
    let batch = self.queue.drain_ready();
[[    self.cursor.rewind();
||]]    self.sink.write_batch(&batch)?;
    self.sink.sync_all()
}
""",
        """\
fn close(&mut self) -> Result<()> {
    let rest = self.queue.drain_ready();
[[    self.cursor.rewind(); <<<
||]]    self.sink.write_batch(&rest)?;
    self.sink.sync_all()
}
""",
    ),
    "await added": (
        "ts",
        """\
async function save(order: Order) {
  const lock = await mutex.acquire(order.id)
  [[||await ]]ledger.commit(order, lock.token)
  lock.release()
}
""",
        """\
async function refund(order: Order) {
  const lock = await mutex.acquire(order.id)
  [[||await ]]ledger.commit(order, lock.token) <<<
  lock.release()
}
""",
    ),
    "name replaced, in a language that muscle does not know": (
        "zig",
        """\
const size = header.count * stride;
const buffer = try arena.[[alloc||allocZeroed]](u8, size);
reader.fill(buffer, header.offset);
""",
        """\
const bytes = header.count * stride;
const block = try arena.[[alloc||allocZeroed]](u8, bytes); <<<
reader.fill(block, header.offset);
""",
    ),
}
each_case = pytest.mark.parametrize(("suffix", "fix", "copy"), CASES.values(), ids=CASES)


def before(text):
    return EDIT.sub(r"\1", text).replace(" <<<", "")


def after(text):
    return EDIT.sub(r"\2", text).replace(" <<<", "")


def change(path, text):
    return {"path": path, "before": before(text), "after": after(text)}


def search(path, fix, others, most=5):
    return near_copies([[change(path, fix)]], {path: after(fix)} | others, most)[0]


def marked(text):
    return next(n for n, line in enumerate(EDIT.sub(r"\1", text).split("\n"), 1) if "<<<" in line)


@each_case
def test_a_copy_in_another_file_is_found(suffix, fix, copy):
    (row,) = search(f"a.{suffix}", fix, {f"b.{suffix}": before(copy)})
    assert (row["file"], row["like_file"]) == (f"b.{suffix}", f"a.{suffix}")
    assert row["line"] <= marked(copy) <= row["end_line"] <= row["line"] + 2
    assert row["like_line"] == fix[: fix.index("[[")].count("\n") + 1


@each_case
def test_a_twin_in_the_same_file_is_found(suffix, fix, copy):
    (row,) = search(f"a.{suffix}", fix + before(copy), {})
    assert row["line"] <= after(fix).count("\n") + marked(copy) <= row["end_line"]


@each_case
def test_a_copy_that_has_the_fix_is_not_found(suffix, fix, copy):
    assert search(f"a.{suffix}", fix, {f"b.{suffix}": after(copy)}) == []


@each_case
def test_the_fixed_place_is_not_found_after_it_moves_or_is_undone(suffix, fix, copy):
    path, padding = f"a.{suffix}", "".join(f"limit_{n} = {n}\n" for n in range(20))
    for files in (
        {path: padding + after(fix)},
        {path: padding + before(fix)},
        {f"moved.{suffix}": after(fix)},
    ):
        assert near_copies([[change(path, fix)]], files, 5) == [[]]


@each_case
def test_unrelated_code_is_not_found(suffix, fix, copy):
    others = {f"{n}.{suffix}": before(c[2]) for n, c in enumerate(CASES.values()) if c[1] != fix}
    assert search(f"a.{suffix}", fix, others) == []


@pytest.mark.parametrize(
    ("suffix", "head"),
    [
        ("py", "import [[json||orjson]]\n"),
        ("py", "from storage import (\n    Bucket,\n[[||    Region,\n]])\n"),
        ("py", "# Retries [[twice||three times]].\n"),
        ("py", '"""Retries\n[[twice||three times]]."""\n'),
        ("py", "limits = dict([[a=1, b='x'||\n    a=1,\n    b=\"x\",\n]])\n"),
        ("go", 'import (\n\t"fmt"\n[[||\t"os"\n]])\n'),
        ("ts", "import {\n  a,\n[[||  b,\n]]} from './names'\n"),
        ("ts", "/* Retries\n [[twice||three times]]. */\n"),
        ("js", "const parse = require('[[qs||querystring]]')\n"),
        ("rs", "use std::{fs[[||, io]]};\n"),
        ("c", "#include <[[stdio||stdlib]].h>\n"),
    ],
)
def test_imports_comments_and_layout_are_ignored(suffix, head):
    text = head + before(UPLOAD)
    assert search(f"a.{suffix}", text, {f"b.{suffix}": before(text)}) == []


def test_a_new_function_is_not_a_fix_to_its_neighbour():
    text = before(UPLOAD) + "[[||def ping(self):\n    return self.pool.alive()\n]]"
    assert search("a.py", text, {"b.py": before(text)}) == []


def test_rows_are_limited_and_the_closest_copy_is_first():
    looser = before(UPLOAD).replace("metrics.record", "log.note").replace("bucket", "target")
    others = {"b.py": looser, "c.py": before(UPLOAD), "d.py": looser}
    assert [row["file"] for row in search("a.py", UPLOAD, others, most=2)] == ["c.py", "b.py"]


def test_each_fix_has_its_own_rows_as_plain_values():
    _, loop, copy = CASES["every name changed"]
    fixes = [[change("a.js", loop)], [], [change("a.py", UPLOAD)]]
    results = near_copies(fixes, {"b.py": before(UPLOAD), "b.js": before(copy)}, 5)
    assert [[row["file"] for row in rows] for rows in results] == [["b.js"], [], ["b.py"]]
    assert json.loads(json.dumps(results)) == results


def test_a_byte_order_mark_and_crlf_change_nothing():
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    fix = "import [[json||orjson]]\n" + UPLOAD
    (row,) = search("a.py", fix, {"b.py": before(fix)})
    assert search("a.py", saved(fix), {"b.py": saved(before(fix))}) == [row]


def test_new_deleted_and_empty_files_give_no_rows():
    fix = [change("new.py", "[[||size = 1\n]]"), change("old.py", "[[count = 2\n||]]")]
    assert near_copies([fix], {"new.py": "size = 1\n", "empty.py": ""}, 5) == [[]]


def test_minified_code_is_left_out():
    bundle = before(UPLOAD).replace("\n", ";") * 10
    rows = search("a.py", UPLOAD, {"bundle.py": bundle + "\n" + before(UPLOAD)})
    assert [row["line"] for row in rows] == [4]
