"""A small package with a test suite and a planted bug, and a model that is scripted to fix it."""

import json

from muscle_daemon.workspace.journal import Journal
from tests.support.model import claim
from tests.support.project import tree
from tests.support.samples import give_environment, write_all

PRICES = "src/shop/prices.py"
WRONG, RIGHT = "return price * percent // 100", "return price * (100 - percent) // 100"
SHOP = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "src/shop/__init__.py": "",
    PRICES: (
        f"def discounted(price, percent):\n    {WRONG}\n\n\n"
        "def rounded(cents):\n    return cents // 100\n\n\n"
        "def refund(price):\n    return price\n"
    ),
    "src/shop/report.py": (
        "from shop.prices import rounded\n\n\ndef line(cents):\n    return f'${rounded(cents)}'\n"
    ),
    "tests/test_prices.py": (
        "from shop.prices import discounted\n\n\n"
        "def test_half():\n    assert discounted(200, 50) == 100\n"
    ),
    "tests/test_report.py": (
        "from shop.report import line\n\n\ndef test_line():\n    assert line(250) == '$2'\n"
    ),
}
TENTH = (
    "from shop.prices import discounted\n\n\n"
    "def test_tenth():\n    assert discounted(200, 10) == 180\n"
)


def make_shop(project):
    write_all(project, SHOP)
    packages = give_environment(project, editable="src")
    project.commit()
    return packages


def fixing(old, new, file=PRICES, line=1, **more):
    return claim(file, line, old.split("\n")[0], fix={"old": old, "new": new}, **more)


def script(model, findings, edits=(), tests=(), still_wrong="no"):
    def answer(request):
        if "### CHANGE\n" in request.prompt:
            return json.dumps({"verdicts": [{"reason": "It was read.", "verdict": still_wrong}]})
        if "### FINDING" not in request.prompt:
            return [finding for finding in findings if finding["file"] in request.files]
        wants_test = "### FIX\n" in request.prompt
        return json.dumps({"tests": list(tests)} if wants_test else {"edits": list(edits)})

    model.script = answer


def auto_fix(project, *arguments, **options):
    return project.review("--mode", "auto-fix", *arguments, **options)


def outcomes(report):
    return [(fix["verification"], fix["applied"]) for fix in report["fixes"]]


def user_files(project):
    ours = (".muscle/", ".git/", ".venv/")
    return {name: data for name, data in tree(project.root).items() if not name.startswith(ours)}


def text(project, name=PRICES):
    return (project.root / name).read_text()


def leave_an_untested_fix(project):
    """What a daemon leaves behind if it is killed during a trial, and the user then edits a.py."""
    project.write("a.py", "a = 1\n")
    trial = Journal(str(project.root / ".muscle/fixes/1"), str(project.root), {"a.py": b"a = 1\n"})
    trial.show({"a.py": b"a = 2\n"})
    project.write("a.py", "a = 2\nmine = 3\n")


def edit_file(project, name, old, new):
    project.write(name, text(project, name).replace(old, new) if old else new)
