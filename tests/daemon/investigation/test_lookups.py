"""What the model is told when it looks things up."""

import base64
import hashlib
import json

import pytest

from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.workspace import searching
from muscle_daemon.workspace import tree as trees
from muscle_daemon.workspace.content import FileCache
from muscle_daemon.workspace.git import Git
from tests.daemon.investigation.scripting import PRICES, SHOP, call, results

HISTORY = ["--history"]
BODY = [base64.b64encode(hashlib.sha384(bytes([n])).digest()).decode() for n in range(14)]
PASSWORD = "Zq7" + "vN2xLw9Rt4"


def key_file(body):
    mark = "-----{} RSA PRIVATE " + "KEY-----"
    return "\n".join(['PEM = """', mark.format("BEGIN"), *body, mark.format("END"), '"""\n'])


def test_reading_searching_and_listing(project, model):
    project.commit(SHOP | {"kept.log": "tax_rate\n"})
    project.commit({".gitignore": "*.log\n"})
    project.write("new.py", "tax_rate('-x')\n")
    project.write("ignored.log", "tax_rate\n")
    read, literal, regex, dashed, folded, listed, globbed = results(
        project,
        model,
        call("read", path="./shop/prices.py", start=4, end=4),
        call("search", pattern="tax_rate"),
        call("search", pattern=r"def \w+_(rate|price)\(", regex=True, path="shop"),
        call("search", pattern="-x"),
        call("search", pattern="CHECKOUT", ignore_case=True),
        call("list"),
        call("list", glob="c*.py"),
    )
    assert read == "FILE shop/prices.py\n4|def tax_rate(region):\n[the file has 11 lines]"

    def where(result):
        return [row.partition("|")[0] for row in result.split("\n")]

    assert where(literal) == ["kept.log:1", "new.py:1", "shop/prices.py:4", "shop/prices.py:11"]
    assert where(regex) == ["shop/prices.py:4", "shop/prices.py:10"]
    assert (where(dashed), where(folded)) == (["new.py:1"], ["shop/cart.py:4"])
    assert listed.split() == [".gitignore", "kept.log", "new.py", "shop/cart.py", "shop/prices.py"]
    assert globbed == "shop/cart.py"


def test_a_folder_without_git_is_searched(make_project, make_model):
    project, model = make_project(git=False, init=False), make_model()
    project.env |= model.env
    for name in ("a.py", "out/b.py"):
        project.write(name, "needle = 1\n")
    project.write(".gitignore", "out/\n")
    made = [call("search", pattern="needle"), call("search", pattern="ne+dle", regex=True)]
    assert results(project, model, *made) == ["a.py:1|needle = 1"] * 2


def test_every_cut_is_marked(project, model):
    files = {f"many/f{n}.txt": "x\n" for n in range(200)}
    project.commit(files | {"long.txt": "row\n" * 500, "wide.txt": ("w " * 500 + "\n") * 100})
    long, wide, found, listed, folders = results(
        project,
        model,
        call("read", path="long.txt"),
        call("read", path="wide.txt"),
        call("search", pattern="row"),
        call("list", path="many"),
        call("list"),
    )
    assert long.endswith("200|row\n[cut: go on from line 201; the file has 500 lines]")
    assert "[cut: 600 more characters]" in wide and wide.endswith("more lines; ask for less]")
    assert len(wide) <= 12_000
    assert found.count("long.txt") == 50 and "[cut: there are more" in found
    assert listed.endswith("[cut: 50 more]")
    assert "many/ (200 files)" in folders


def test_nothing_outside_ignored_or_secret_is_read(project, model, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/a.txt").write_text("planted\n")
    project.commit({"was/a.txt": "fine\n", ".env": "A=planted\n", ".gitignore": "local.py\n"})
    project.write("local.py", "planted\n")
    project.write(".muscle/note.txt", "planted\n")
    project.write(".git/note.txt", "planted\n")
    (project.root / "link.txt").symlink_to(tmp_path / "outside/a.txt")
    (project.root / "alias.txt").symlink_to(".env")
    (project.root / "was/a.txt").unlink()
    (project.root / "was").rmdir()
    (project.root / "was").symlink_to(tmp_path / "outside")
    paths = ["../outside/a.txt", str(tmp_path / "outside/a.txt"), "link.txt", "alias.txt"]
    paths += ["was/a.txt", ".env", "x/../.env", "local.py", ".git/note.txt", ".muscle/note.txt"]
    made = [call(tool, path=path) for tool in ("read", "blame") for path in paths]
    searches = [call("search", pattern="plant", regex=regex) for regex in (False, True)]
    told = results(project, model, *made, *searches, options=HISTORY)
    assert all(result.startswith("Refused: ") for result in told[:-2])
    assert told[-2:] == ["No match."] * 2
    assert "planted" not in model.requests[-1].prompt


def test_secrets_stay_masked_in_ranges_searches_and_history(project, model):
    first = project.commit(
        {
            "keys.py": key_file(BODY[:13]),
            "db.py": f'password = "{PASSWORD}"\n',
            ".env": "A=planted\n",
            "local.py": "planted = 1\n",
        }
    )
    project.git("rm", "-q", "--cached", "local.py")
    project.git("mv", ".env", "moved.env")
    rotated = key_file([*BODY[:6], BODY[13], BODY[5][::-1], *BODY[7:13]])
    second = project.commit({"keys.py": rotated, ".gitignore": "local.py\n"})
    project.write("keys.py", key_file(BODY[:13]))
    middle, *told = results(
        project,
        model,
        call("read", path="keys.py", start=7, end=8),
        call("blame", path="keys.py", start=7, end=8),
        call("show", commit=first),
        call("show", commit=second),
        call("show", commit=f"{first}:.env"),
        call("search", pattern="password"),
        call("search", pattern=PASSWORD[:4]),
        call("search", pattern=f"MASKED|{PASSWORD[:4]}", regex=True),
        call("log", text=PASSWORD[:4]),
        call("log", text="plant"),
        options=HISTORY,
    )
    assert "7|[MASKED]\n8|[MASKED]" in middle
    assert "FILE local.py\n[not shown: git ignores it]" in told[1]
    assert told[4] == 'db.py:1|password = "[MASKED]"'
    assert told[5:] == ["No match.", "No match.", "No commit.", "No commit."]
    sent = json.dumps([request.body for request in model.requests])
    assert not [secret for secret in [*BODY, PASSWORD, "planted"] if secret in sent]


def test_log_blame_and_show(project, model):
    first = project.commit(SHOP)
    second = project.commit({"shop/prices.py": PRICES.replace("0.2", "0.25")})
    project.git("mv", "shop/cart.py", "shop/basket.py")
    third = project.commit()
    project.write("shop/prices.py", PRICES.replace("0.2", "0.25") + "# new\n")
    log, pickaxe, blame, shown, moved = results(
        project,
        model,
        call("log", path="shop/prices.py"),
        call("log", text="0.25"),
        call("blame", path="shop/prices.py"),
        call("show", commit=second[:8]),
        call("show", commit=third),
        options=HISTORY,
    )
    assert [row[:12] for row in log.split("\n")] == [second[:12], first[:12]]
    assert [row[:12] for row in pickaxe.split("\n")] == [second[:12]]
    labels = [row[:19] for row in blame.split("\n") if "COMMIT" in row]
    assert labels == [f"COMMIT {second[:12]}", f"COMMIT {first[:12]}", "NOT COMMITTED"]
    assert '-|RATES = {"eu": 0.2}\n1+|RATES = {"eu": 0.25}\n2|' in shown
    assert "FILE shop/basket.py\n[was shop/cart.py]" in moved


def test_history_tools_need_the_flag(project, model):
    project.commit(SHOP)
    [told] = results(project, model, call("show", commit="HEAD"))
    assert told == 'Refused: "tool" must be one of: read, search, list.'
    assert "blame(" not in json.dumps(model.requests[0].body)


def test_arguments_are_never_options_and_no_diff_driver_runs(project, model, tmp_path):
    project.commit(SHOP | {".gitattributes": "*.py diff=mine\n"})
    project.commit({"shop/prices.py": PRICES + "# more\n"})
    project.write("shop/prices.py", PRICES)
    mark = tmp_path / "mark"
    for setting in ("diff.mine.textconv", "diff.mine.command", "diff.external"):
        project.git("config", setting, f"touch {mark}; cat")
    option = f"--output={mark}"
    *_, shown = results(
        project,
        model,
        call("show", commit=option),
        call("log", path=option),
        call("log", text=option),
        call("search", pattern=f"--open-files-in-pager=touch {mark}"),
        call("log", text="more"),
        call("blame", path="shop/prices.py"),
        call("show", commit="HEAD"),
        options=HISTORY,
    )
    assert "12+|# more" in shown
    assert not mark.exists()


def test_malformed_calls_are_explained(project, model):
    project.commit(SHOP)
    cases = [
        ("read it", '"tool" must be one of'),
        ({"tool": ["read"]}, '"tool" must be one of'),
        (call("read"), "path: Field required. Use read(path: string, start?: integer"),
        ({"tool": "read", "arguments": "shop/cart.py"}, "Use read("),
        (call("read", path="shop/cart.py", start="top"), "start: "),
        (call("read", path="shop/cart.py", start=99), "has 5 lines"),
        (call("read", path="cart.py"), "Did you mean shop/cart.py?"),
        (call("read", path="shop"), "is a folder"),
        (call("search", pattern="a\0"), "holds a character"),
        (call("search", pattern="\ud800"), "Refused"),
        (call("search", pattern="(", regex=True), "git failed"),
        (call("search", pattern="a\nb"), "line break"),
        ({"tool": "read", "path": "shop/cart.py", "end": None}, "4|def checkout"),
    ]
    told = results(project, model, *(made for made, _ in cases))
    assert [(r, words) for r, (_, words) in zip(told, cases, strict=True) if words not in r] == []


async def test_a_search_that_runs_away_is_stopped(uninitialised, monkeypatch):
    slow = uninitialised.write("bin/git", "#!/bin/sh\nsleep 60\n")
    slow.chmod(0o755)
    monkeypatch.setattr(trees, "_GIT_SECONDS", 0.1)
    git = Git(str(uninitialised.root), {"PATH": f"{slow.parent}:{uninitialised.env['PATH']}"})
    tree = trees.Tree(git, [], FileCache(), 1000, frozenset())
    with pytest.raises(RefusedError, match="stopped after"):
        await searching.candidates(tree, searching.Query("(a+)+$", regex=True), "")
