"""Small programs, and the replies in which a scripted model sends them."""

import json

GOOD = "def add(a, b):\n    return a + b\n"
WRONG = "def add(a, b):\n    return a - b\n"
UNDEFINED = "def add(a, b):\n    return a + c\n"
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"
SECRET = "ghp_" + "Zq8xW3vT7mK2pL9nR4sB6dF1hJ5cG0yA8eUi"


def reply(files, **more):
    """A file whose content is None is to be deleted."""
    items = [
        {"path": path, "content": text or "", **({"delete": True} if text is None else {}), **more}
        for path, text in files.items()
    ]
    return json.dumps({"files": items})


PASSING = reply({"calc.py": GOOD, "test_calc.py": TEST})
FAILING = reply({"calc.py": WRONG, "test_calc.py": TEST})
MENDED = reply({"calc.py": GOOD})
RUN = ("run", "--task", "Add two numbers", "--output", "out")


def strategies(report):
    return [step["strategy"] for step in report["iterations"]]


def statuses(report):
    return {run["name"]: run["status"] for run in report["checks"]}


def section(request, title):
    return request.prompt.partition(f"### {title}\n")[2].partition("\n\n### ")[0]
