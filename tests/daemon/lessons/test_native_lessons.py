"""Lessons in C, C++ and C#."""

import json

import pytest

from tests.support.project import places

C = "int %s(char *url) {\n    %s\n}\n"
CSHARP = "class Page {\n  void %s(string url) {\n    %s\n  }\n}\n"


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_a_stated_lesson_covers_sources_and_headers(project, language):
    names = ["a.c", "b.cc", "c.h"]
    project.commit(dict.fromkeys(names, C % ("f", "return atoi(url);")))
    lesson = {"mistake": "`atoi` hides errors", "language": language}
    lesson |= {"trigger": {"pattern": "atoi($TEXT)"}, "bad": "int n = atoi(a);"}
    project.json("rules", "add", "--file", "-", stdin=json.dumps(lesson))
    assert sorted(places(project.review())) == [(name, 2) for name in names]


@pytest.mark.long
@pytest.mark.parametrize(
    ("suffix", "frame", "old", "new", "other"),
    [
        ("c", C, "fetch_page(url);", "fetch_page(url, 5);", "ping(url);"),
        ("c", C, "open_page(url, PAGE_LAZY);", "open_page(url, PAGE_EAGER);", "ping(PAGE_LAZY);"),
        ("cc", C, "api.ShowRow(url);", "api.ShowRow(Escape(url));", "api.ShowRow(Escape(url));"),
        ("cs", CSHARP, "api.FetchPage(url);", "api.FetchPage(url, token);", "api.Ping(url);"),
        ("cs", CSHARP, "ShowRow(url);", "ShowRow(Escape(url));", "ShowRow(Escape(url));"),
        (
            "cs",
            CSHARP,
            "_pageCache.Drop(url);",
            "if (_pageCache != null) { _pageCache.Drop(url); }",
            "if (_pageCache != null) { _pageCache.Drop(url); }",
        ),
    ],
)
def test_the_miner_learns_a_check_that_runs(project, suffix, frame, old, new, other):
    texts = {"a": old, "b": old, "c": other}
    project.commit({f"{name}.{suffix}": frame % (name, code) for name, code in texts.items()})
    project.write(f"a.{suffix}", frame % ("a", new))
    project.git("commit", "-qam", "Fix it")
    project.json("learn", "--commit", "HEAD")
    report = project.review()
    assert [lead["file"] for lead in report["leads"]] == [f"b.{suffix}"]
    assert report["coverage"]["failed"] == []
