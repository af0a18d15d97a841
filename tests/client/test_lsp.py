"""The language server, in a real Neovim that is set up as the manual says."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.fixing import leave_an_untested_fix
from tests.support.model import claim
from tests.support.project import BUG, MUSCLE

DOCS = Path(__file__).parents[2] / "docs"
PRELUDE = """
local function lines()
  return vim.tbl_map(function(d) return d.lnum + 1 end, vim.diagnostic.get(0))
end
local function await(wanted)
  local function settled()
    local now = lines()
    table.sort(now)
    return vim.deep_equal(now, wanted)
  end
  assert(vim.wait(60000, settled, 20), "diagnostics are on " .. vim.inspect(lines()))
end
local function ask(method, line)
  local at = { line = line - 1, character = 0 }
  local params = { textDocument = vim.lsp.util.make_text_document_params(0), position = at }
  params.range, params.context = { start = at, ["end"] = at }, { diagnostics = {} }
  return vim.lsp.get_clients()[1]:request_sync("textDocument/" .. method, params, 60000, 0).result
end
local function act(line, title)
  local function offered(action) return action.title:find(title, 1, true) end
  local function is_offered() return vim.iter(ask("codeAction", line)):any(offered) end
  assert(vim.wait(60000, is_offered, 200), "no action " .. title)
  vim.api.nvim_win_set_cursor(0, { line, 0 })
  vim.lsp.buf.code_action({ apply = true, filter = offered })
end
local seen = {}
"""
ENDING = """
vim.lsp.get_clients()[1]:stop()
assert(vim.wait(60000, function() return #vim.lsp.get_clients() == 0 end), "it did not stop")
io.stdout:write(vim.json.encode(seen))
"""


@pytest.fixture
def neovim(needs, tmp_path):
    needs("nvim")
    setup = re.search(r"(?s)```lua\n(.*?)```", (DOCS / "reference/interfaces.md").read_text())[1]

    def run(project, file, steps):
        script = tmp_path / "steps.lua"
        opening = f"vim.cmd('edit ' .. vim.fn.fnameescape([[{file}]]))\n"
        script.write_text(setup + PRELUDE + opening + steps + ENDING)
        env = project.env | {"PATH": f"{os.path.dirname(MUSCLE)}:{project.env['PATH']}"}
        command = ["nvim", "--clean", "--headless", "-n", "--cmd", "filetype on", "-l", script]
        done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, timeout=200)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    return run


def test_a_learned_check_is_shown_explained_and_fixed(project, neovim):
    code = "import requests\n\n\ndef get(url):\n    return requests.get(url{})\n"
    project.commit({"a.py": code.format("")})
    project.write("a.py", code.format(", timeout=5"))
    project.git("commit", "-qam", "Fix a hang in [downloads](http://x)")
    project.configure("review: {disabled_rules: [S113]}")
    project.run("rules", "confirm", project.json("learn", "--commit", "HEAD")["rules"][0]["id"])
    line = "    return ['😀😀', requests.get(url), 'é😀']"
    text = f"import requests\r\n\r\n\x0c\r\ndef again(url):\r\n{line}\r\n"
    path = project.write("b é.py", text)
    seen = neovim(
        project,
        "b é.py",
        """
        await({ 5 })
        seen.diagnostic, seen.hover = vim.diagnostic.get(0)[1], ask("hover", 5).contents.value
        act(5, "Fix")
        await({})
        vim.cmd.write()
        """,
    )
    shown = seen["diagnostic"]
    assert shown["code"].startswith("check-") and "timeout=5" in seen["hover"]
    assert "Fix a hang" in seen["hover"] and " [downloads](" not in seen["hover"]
    assert (shown["col"], shown["end_col"]) == (4, len(line.encode()))
    assert path.read_bytes() == text.replace("get(url)", "get(url, timeout=5)").encode()


def test_findings_follow_edits_and_can_be_dismissed(project, model, neovim):
    project.commit({"a.py": "def half(x):\n    return x / 3\n"})
    model.script = [claim("a.py", 2, "x / 3")]
    project.review()
    neovim(
        project,
        "a.py",
        """
        await({ 2 })
        vim.api.nvim_buf_set_lines(0, 0, 0, true, { "def broken(", "" })
        await({ 4 })
        vim.api.nvim_buf_set_lines(0, 0, 1, true, { "def total(xs):", "    return sum(sx)" })
        await({ 2, 5 })
        assert(#ask("codeAction", 2) == 0, "what is not saved cannot be dismissed")
        vim.cmd.write()
        act(2, "as intended")
        await({ 5 })
        local id = vim.system({ "muscle", "findings", "list", "--json" }):wait().stdout
        id = vim.json.decode(id).findings[1].id
        vim.system({ "muscle", "findings", "dismiss", id, "-r", "From a shell." }):wait()
        await({})
        """,
    )
    states = project.query("SELECT source, state, reason FROM findings ORDER BY source")
    assert states == [
        ("model", "dismissed", "From a shell."),
        ("ruff", "dismissed", "It is intended."),
    ]
    assert len(model.requests) == 1


def test_news_from_a_daemon_that_has_stopped_starts_no_other(project, neovim):
    project.commit({"a.py": BUG})
    steps = """
    local function muscle(...) return vim.system({ "muscle", ... }):wait().stdout end
    await({ 2 })
    vim.wait(1500)
    local server = vim.api.nvim_get_proc_children(vim.fn.getpid())[1]
    vim.uv.kill(server, "sigstop")
    muscle("review")
    muscle("daemon", "stop")
    vim.uv.kill(server, "sigcont")
    vim.wait(2000)
    seen.lines = lines()
    """
    assert neovim(project, "a.py", steps) == {"lines": [2]}
    assert not project.daemon()["running"]


def test_without_init_nothing_is_written_and_ignored_files_are_left_alone(make_project, neovim):
    uninitialised = make_project("other", init=False)
    uninitialised.commit({".gitignore": "scratch.py\n", "scratch.py": BUG, "a.py": BUG})
    steps = """
        await({ 2 })
        vim.cmd.write()
        vim.cmd.edit("scratch.py")
        assert(vim.wait(60000, function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end))
        seen.hover = ask("hover", 2) or "nothing"
    """
    assert neovim(uninitialised, "a.py", steps) == {"hover": "nothing"}
    assert not (uninitialised.root / ".muscle").exists()


def test_the_example_in_another_language(project, needs):
    needs("node")
    project.write("a.py", BUG)
    env = project.env | {"PATH": f"{os.path.dirname(MUSCLE)}:{project.env['PATH']}"}
    command = ["node", DOCS / "examples/review.mjs"]
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout.startswith("a.py:2 HIGH "), done.stderr


def test_it_warns_of_a_file_that_may_hold_an_untested_fix(project, neovim):
    leave_an_untested_fix(project)
    seen = neovim(
        project,
        "a.py",
        """
        vim.lsp.handlers["window/showMessage"] = function(_, shown) seen.said = shown.message end
        assert(vim.wait(60000, function() return seen.said end, 20), "nothing was said")
        """,
    )
    assert "may still hold that fix" in seen["said"]
