"""Files that are encrypted, generated, oversized or in an old encoding."""

import json

import pytest

from tests.support.hooks import Agent
from tests.support.project import BUG, places, reasons

TOKEN = "ghp_" + "k3Zq8Lm1Xv7Rt2Wn9Bc4Yd6Hf0Js5Pa1Ue3G"
PRIVATE = f"def pin():\n    return 839201, '{TOKEN}'\n"
COMMENTS = {
    "gbk": "检查当前用户是否为系统管理员，如果不是则拒绝访问",  # noqa: RUF001
    "shift_jis": "ユーザーが管理者かどうかを確認し、違えば拒否する",
    "cp1251": "Проверить, является ли пользователь администратором",
    "cp1252": "Vérifier que l'utilisateur est déjà connecté",
}


@pytest.mark.long
@pytest.mark.parametrize("name", ["git-crypt", "crypt", "sops"])
def test_a_file_that_git_encrypts_is_never_sent(project, model, name):
    project.git("config", f"filter.{name}.clean", "base64")
    project.git("config", f"filter.{name}.smudge", "base64 -d")
    project.commit({"lib/.gitattributes": f"private.py filter={name}\n", "lib/private.py": ""})
    project.commit({"a.py": "from lib.private import pin\n"})
    project.run("daemon", "start")
    assert "private.py" not in Agent(project).write("lib/private.py", PRIVATE)
    project.write("a.py", "from lib.private import pin\n\nprint(pin())\n")
    project.git("add", "-A")
    for scope in ([], ["--changed"], ["--staged"], ["-t", "lib/private.py"], ["-t", "lib"]):
        report = project.review(*scope)
        assert reasons(report)["lib/private.py"] == "encrypted by git" and not report["issues"]
    sent = json.dumps([request.body for request in model.requests])
    assert "print(pin())" in sent and "839201" not in sent


def test_a_token_that_should_have_been_encrypted_stops_the_commit(project):
    project.write(".gitattributes", "private.py filter=git-crypt\n")
    project.write("private.py", PRIVATE)
    project.git("add", "-A")
    assert places(project.review("--staged")) == [("private.py", 2)]


def test_generated_and_oversized_files_are_scanned_for_tokens_alone(project, model):
    project.configure("review:\n  max_file_bytes: 2000\n  exclude: [old]\n")
    line = f"eval(a); password = 'Zk3Lq9Xw1Rt7Pa8U';\nb = '{TOKEN}';\n"
    leaky = {
        "dist/app.js": line,
        "dump.js": line + "c();\n" * 500,
        "made.js": line.replace("eval", "// @generated eval"),
        "yarn.lock": "a:\n  resolved https://ci:Zk3Lq9Xw1Rt7Pa8U@npm.shop.io/a.tgz\n",
    }
    project.commit(leaky | {"old/a.min.js": line})
    for scope in (["--commit", "HEAD"], []):
        report = project.review(*scope)
        assert (
            places(report) == [(name, 2) for name in leaky]
            and leaky.keys() <= reasons(report).keys()
        )
    assert TOKEN not in json.dumps(report) and not any(
        set(r.files) & set(leaky) for r in model.requests
    )
    project.write("dist/app.js", line + "d();\n")
    assert not project.review("--changed")["issues"]
    project.write("dump.js", leaky["dump.js"].replace(TOKEN, ""))
    assert project.review()["fixed"] == [
        f["id"] for f in report["issues"] if f["file"] == "dump.js"
    ]


@pytest.mark.parametrize("encoding", COMMENTS)
def test_an_old_encoding_is_read_and_named(project, model, encoding):
    project.write("a.py", f"# {COMMENTS[encoding]}\n{BUG}".encode(encoding))
    project.write("b.py", "# coding: latin-1\nbox = '┌─┬┐ é'\n")
    report = project.review()
    assert places(report) == [("a.py", 3)]
    assert COMMENTS[encoding] in model.requests[0].prompt and "┌─┬┐ é" in model.requests[0].prompt
    [warning] = report["warnings"]
    assert "a.py" in warning and "b.py" not in warning


def test_an_encoding_that_a_file_declares_is_used(project):
    project.write("a.py", "# coding: koi8-r\nprint(потеряно)\n".encode("koi8-r"))
    assert "потеряно" in project.review()["issues"][0]["title"]


def test_a_short_binary_file_without_a_zero_is_no_text(project):
    project.write("frame.dat", bytes(range(1, 256, 3)))
    assert reasons(project.review()) == {"frame.dat": "binary"}
