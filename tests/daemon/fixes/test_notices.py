"""A file that may still hold an untested fix, after the daemon was killed while testing it."""

from tests.support.fixing import leave_an_untested_fix


def test_every_caller_is_warned_until_the_file_is_saved_again(project):
    leave_an_untested_fix(project)
    with project.client() as deaf:
        deaf.call("status")
    assert "may still hold that fix" in project.run("status").stderr
    assert project.run("review").stderr.count("may still hold that fix") == 1
    project.write("a.py", "checked = True\n")
    assert "may still hold" not in project.run("status").stderr
