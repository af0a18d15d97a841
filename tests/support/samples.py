"""Small projects in each language, and the means to give one its dependencies."""

import json
import shutil
import site
import subprocess
import sys
from importlib import metadata
from pathlib import Path


def write_all(project, files):
    for name, content in files.items():
        project.write(name, content)


def give_environment(project, editable=None, folder=None):
    """A `.venv` that has pytest. With `editable`, that folder is installed as `pip -e` does."""
    folder = folder or project.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (folder / ".gitignore").write_text("*\n")
    packages = next(folder.glob("lib/python*/site-packages"))
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py.py"):
        _borrow(packages, name)
    for name in ("exceptiongroup", "tomli", "typing_extensions.py"):  # For Python 3.10.
        _borrow(packages, name)
    for name in ("pluggy", "pytest"):
        _borrow(packages, f"{name}-{metadata.version(name)}.dist-info")
    if editable:
        (packages / "editable.pth").write_text(f"{project.root / editable}\n")
    return packages


def _borrow(packages, name):
    if (ours := Path(site.getsitepackages()[0], name)).exists():
        (packages / name).symlink_to(ours)


def give_node_modules(project, script, module=True):
    packages = Path(shutil.which("vitest")).parents[1]
    project.write(".gitignore", "node_modules\n")
    (project.root / "node_modules").symlink_to(packages)
    kind = {"type": "module"} if module else {}
    project.write("package.json", json.dumps({"name": "p", **kind, "scripts": {"test": script}}))


def count_test_runs(project):
    """Returns a function that says how often pytest has started."""
    log = project.home / "runs"
    project.write("conftest.py", f"with open({str(log)!r}, 'a') as file:\n    file.write('x')\n")
    return lambda: len(log.read_text()) if log.exists() else 0


PYTHON = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "shop/__init__.py": "",
    "shop/cart.py": "def total(prices):\n    return sum(prices)\n",
    "tests/test_cart.py": (
        "from shop.cart import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
    ),
}
TYPESCRIPT = {
    "tsconfig.json": '{"compilerOptions": {"strict": true}, "include": ["src/cart.ts"]}',
    "src/cart.ts": "export function add(a: number, b: number): number {\n  return a + b;\n}\n",
    "src/cart.test.ts": (
        'import { expect, test } from "vitest";\nimport { add } from "./cart";\n\n'
        'test("adds", () => {\n  expect(add(1, 2)).toBe(3);\n});\n'
    ),
}
GO = {
    "go.mod": "module example.invalid/shop\n\ngo 1.21\n",
    "cart/cart.go": "package cart\n\nfunc Add(a, b int) int {\n\treturn a + b\n}\n",
    "cart/cart_test.go": (
        'package cart\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n'
        '\tif Add(1, 2) != 3 {\n\t\tt.Fatal("wrong sum")\n\t}\n}\n'
    ),
}
RUST = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "Cargo.lock": 'version = 3\n\n[[package]]\nname = "shop"\nversion = "0.1.0"\n',
    "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n",
    "tests/cart.rs": "#[test]\nfn adds() {\n    assert_eq!(shop::add(1, 2), 3);\n}\n",
}
