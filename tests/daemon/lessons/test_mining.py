import pytest

from muscle_daemon.lessons import mining
from muscle_daemon.lessons.mining import FixedFile, MinedFix, TreeFile


def fix(before, after):
    return MinedFix(None, "Fix it", [FixedFile("a.py", "python", before, after)])


@pytest.mark.parametrize(("kinds", "copies"), [(3, 2), (61, 2), (3, 101)])
async def test_a_survey_counts_the_same_however_the_workers_share_it(kinds, copies):
    wrong = [f"fetch_page{n}(url)\n" for n in range(kinds)]
    right = [line.replace("url", "url, timeout=5") for line in wrong]
    mined = await mining.mine([fix(*pair) for pair in zip(wrong, right, strict=True)])
    rungs = [lesson["ladder"][0] for (lesson,) in mined]
    files = [TreeFile(f"{n}.py", "python", "".join(right)) for n in range(copies)]
    found = await mining.survey(rungs, [*files, TreeFile("wrong.py", "python", "".join(wrong))])
    assert [found[rung["id"]] for rung in rungs] == [
        {"hits": [["wrong.py", line, line]], "conforming": copies} for line in range(1, kinds + 1)
    ]


@pytest.mark.parametrize("padding", [0, 40])
@pytest.mark.parametrize("parameters", [1, 13])
async def test_a_caller_that_follows_a_changed_signature_teaches_nothing(padding, parameters):
    filler, names = "pass\n" * padding, "".join(f"    p{n},\n" for n in range(parameters))

    def code(parameter, argument):
        definition = f"def fetch_page(\n{names}{parameter}):\n    pass\n"
        return f"{filler}{definition}{filler}fetch_page(url{argument})\n{filler}"

    changed, kept = await mining.mine(
        [fix(code("", ""), code(each, ", timeout=5")) for each in ("    timeout,\n", "")]
    )
    assert changed == [] and [lesson["kind"] for lesson in kept] == ["argument added"]
