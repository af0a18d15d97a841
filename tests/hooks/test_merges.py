"""The Stop gate after a merge, a pull or a rebase, and around submodules."""

import re
import time

import pytest

from tests.daemon.workspace.test_merges import START, TEST, edit, resolve
from tests.daemon.workspace.test_nested import add_submodule
from tests.hooks.test_changes import at_stop
from tests.support.hooks import Agent
from tests.support.project import BUG, until

PULLS = ["--no-rebase --no-edit", "--rebase"]


@pytest.fixture
def colleague(project, make_project, agent):
    """The agent's session has started, and since then a colleague has committed bugs."""
    project.run("settings", "hooks", "--gate")
    project.commit({"a.py": START, "test_a.py": TEST})
    colleague = make_project("colleague", git=False, init=False)
    colleague.git("clone", "-q", project.root, ".")
    project.git("remote", "add", "origin", colleague.root)
    return colleague


def start(agent, colleague):
    agent.start()
    agent.project.json("status")  # This waits until the session's first commit is noted.
    edit(colleague, "a.py", "middle = 1", "middle = their_middle")
    edit(colleague, "a.py", "bottom = 1", "bottom = their_bottom")
    edit(colleague, "test_a.py", "    assert len('ab') == 2\n", "")
    colleague.commit({"theirs.py": "print(their_file)\n"})


def blamed(agent):
    """List the undefined names at the places that the agent is told of at Stop."""
    said = str(at_stop(agent))
    assert "test_a.py" not in said
    lines = [
        (agent.project.root / name).read_text().split("\n")[int(number) - 1]
        for name, number in re.findall(r"`(\w+\.py):(\d+)`", said)
    ]
    return [re.findall(r"\w+", line)[-1] for line in lines]


def test_a_fast_forward_is_not_the_agent_s(project, colleague, agent):
    start(agent, colleague)
    project.git("pull", "-q", "--ff-only", "origin", "main")
    edit(project, "a.py", "top = 1", "top = own_bug")
    project.commit()
    assert blamed(agent) == ["own_bug"]


@pytest.mark.parametrize("reflog", ["true", "false"])
def test_its_commits_count_with_or_without_a_reflog(project, colleague, agent, reflog):
    project.git("config", "core.logAllRefUpdates", reflog)
    if reflog == "false":
        project.git("reflog", "expire", "--expire=all", "--all")
        project.shell("rm -rf .git/logs")
    start(agent, colleague)
    edit(project, "a.py", "top = 1", "top = own_bug")
    project.commit()
    project.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "main")
    assert blamed(agent) == ["own_bug"]


@pytest.mark.parametrize("how", PULLS)
def test_a_pull_between_its_own_commits(project, colleague, agent, how):
    project.commit({"earlier.py": "print(earlier_bug)\n"})
    start(agent, colleague)
    edit(project, "a.py", "top = 1", "top = own_bug")
    project.commit()
    project.shell(f"git pull -q {how} origin main")
    project.commit({"b.py": "b = 1\n"})
    assert blamed(agent) == ["own_bug"]


@pytest.mark.long
@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("how", PULLS)
def test_what_it_wrote_in_a_conflict_is_its_own(project, colleague, agent, how, finished):
    edit(project, "a.py", "middle = 1", "middle = 2")
    project.commit({"earlier.py": "print(earlier_bug)\n"})
    start(agent, colleague)
    project.shell(f"! git pull -q {how} origin main")
    resolve(project, "middle = written_now\n")
    if finished:
        project.shell(
            f"GIT_EDITOR=true git {'rebase' if how == '--rebase' else 'merge'} --continue"
        )
    assert blamed(agent) == ["written_now"]


def test_an_edit_is_not_told_of_the_other_side_s_bugs(project, colleague, agent):
    edit(project, "a.py", "middle = 1", "middle = 2")
    project.commit()
    start(agent, colleague)
    project.shell("! git pull -q --no-rebase origin main")
    resolve(project, "middle = written_now\n")
    said = agent.edit("a.py", "n0 = 0\n", "")  # What a deletion replaced cannot be put back.
    assert re.findall(r"`a\.py:(\d+)`", said) == ["9"]


@pytest.mark.parametrize(
    "line",
    [
        "git fetch -q origin && git merge --squash origin/main && git commit --no-edit",
        "git fetch -q origin && git cherry-pick origin/main",
        "git fetch -q origin && git checkout -q -b topic origin/main",
        "git commit -q --amend --no-edit",
        "git reset -q --soft HEAD^ && git commit -qm again",
    ],
)
def test_other_ways_in_which_old_work_gets_a_new_commit(project, colleague, agent, line):
    project.commit({"earlier.py": "print(earlier_bug)\n"})
    start(agent, colleague)
    project.shell(line)
    project.commit({"own.py": "print(own_bug)\n"})
    assert blamed(agent) == ["own_bug"]


def test_merging_its_own_branch_does_not_pass_the_gate(project, colleague, agent):
    start(agent, colleague)
    time.sleep(1)  # The reflog cannot tell the session's first second from the time before it.
    project.git("checkout", "-qb", "topic")
    project.commit({"own.py": "print(own_bug)\n"})
    project.shell("git checkout -q main && git pull -q --ff-only origin main")
    project.git("merge", "--no-edit", "topic")
    assert blamed(agent) == ["own_bug"]


def test_a_signed_commit_does_not_pass_the_gate(project, colleague, agent):
    signer = project.write(
        "../sign",
        "#!/bin/sh\ncat >/dev/null\nprintf 'gpg: Good\\n[GNUPG:] SIG_CREATED \\n' >&2\n"
        "printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nAA\\n-----END PGP SIGNATURE-----\\n'\n",
    )
    signer.chmod(0o755)
    settings = {"gpg.program": signer, "commit.gpgSign": "true", "log.showSignature": "true"}
    for key, value in settings.items():
        project.git("config", key, value)
    start(agent, colleague)
    project.commit({"own.py": "print(own_bug)\n"})
    assert "gpg: Good" in project.git("log", "-1")
    assert blamed(agent) == ["own_bug"]


@pytest.mark.parametrize("pulled", [False, True])
def test_a_pulled_commit_is_not_the_fix_that_was_asked_for(project, make_project, agent, pulled):
    before = "import requests\n\n\ndef get(url):\n    return requests.get(url)\n"
    project.commit({"a.py": before})
    colleague = make_project("colleague", git=False, init=False)
    colleague.git("clone", "-q", project.root, ".")
    agent.start()
    agent.prompt("Fix the crash.")
    (colleague if pulled else project).commit(
        {"a.py": before.replace("get(url)\n", "get(url, timeout=5)\n")}
    )
    if pulled:
        project.git("pull", "-q", "--ff-only", colleague.root, "main")
    agent.stop()
    project.json("probe", "--wait")
    assert bool(project.query("SELECT * FROM lesson_queue")) != pulled


@pytest.mark.parametrize("committed", [False, True])
def test_a_shell_s_edit_in_a_submodule_is_named(project, make_project, agent, committed):
    add_submodule(project, make_project)
    agent.start()
    project.json("status")
    project.write("lib/helper.py", BUG)
    if committed:
        project.git("-C", "lib", "commit", "-qam", "change")
    way = "--base" if committed else "--changed"
    assert f"`muscle review --target lib {way}" in until(agent.stop)["systemMessage"]


def test_edits_from_before_the_session_are_not_named(project, make_project, agent):
    add_submodule(project, make_project)
    project.write("lib/helper.py", BUG)
    time.sleep(0.2)
    agent.start()
    assert agent.stop() is None


@pytest.mark.parametrize("folder", [".", "lib"])
def test_an_edit_in_a_submodule_is_reviewed(project, make_project, agent, folder):
    add_submodule(project, make_project)
    project.run("settings", "hooks", "--gate")
    agent = Agent(project, cwd=str(project.root / folder))
    agent.start()
    assert "lib/helper.py:2" in agent.write("lib/helper.py", BUG)
    assert "lib/helper.py:2" in agent.stop()["reason"]


def test_an_agent_inside_a_nested_repository_is_still_heard(project, agent):
    project.git("init", "-q", "inner")
    project.env["CLAUDE_PROJECT_DIR"] = str(project.root)
    agent = Agent(project, cwd=str(project.root / "inner"))
    assert "inner/a.py:2" in agent.write("inner/a.py", BUG)
