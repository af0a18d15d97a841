import pytest


@pytest.fixture
def lane(project):
    """Runs a `lane` command on `build A`, which `one` has created."""
    project.commit({"src/a.py": "a = 1\n", "docs/a.md": "A\n"})

    def run(command, *arguments, writer="one", status=0, **options):
        who = ["--writer", writer] * (command not in ("show", "history", "export"))
        result = project.json(
            "lane", command, "build", "A", *who, *arguments, status=status, **options
        )
        return result.get("error", result)

    run("create", "--objective", "Ship the cart", "--scope", "src/**")
    return run
