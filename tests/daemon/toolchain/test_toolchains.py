"""`muscle check` against each language's real tools."""

import shutil

import pytest

from tests.daemon.toolchain.test_check import named, states
from tests.support import samples
from tests.support.samples import give_node_modules, write_all


def found(result):
    return {(issue["source"], issue["file"], issue["line"]) for issue in result["issues"]}


def spoil(project, name, old, new):
    project.write(name, (project.root / name).read_text().replace(old, new))


def test_typescript(project, needs):
    needs("tsc", "eslint", "vitest")
    write_all(project, samples.TYPESCRIPT)
    give_node_modules(project, "vitest")
    project.write("eslint.config.js", 'export default [{ rules: { "no-var": "error" } }];\n')
    assert states(project.json("check")) == dict.fromkeys(["tsc", "eslint", "npm test"], "passed")
    spoil(project, "src/cart.ts", "a + b", '"sum"')
    project.write("old.js", "var x = 1;\nconsole.log(x);\n")
    assert found(project.json("check", status=1)) == {
        ("tsc", "src/cart.ts", 2),
        ("eslint", "old.js", 1),
        ("npm test", "src/cart.test.ts", 5),
    }


@pytest.mark.parametrize(
    ("script", "opening"),
    [
        ("jest", ""),
        ("mocha", ""),
        ("node --test", 'const { it } = require("node:test");'),
        ("node --test --test-reporter=spec", 'const { it } = require("node:test");'),
        ("jest && echo done", ""),
    ],
)
def test_javascript_runners(project, needs, script, opening):
    needs("jest", "mocha", "vitest")
    give_node_modules(project, script, module=False)
    cases = 'it("holds", () => {});\nit("breaks", () => { throw new Error("no"); });\n'
    project.write("test/a.test.js", f"{opening}\n{cases}")
    result = project.json("check", status=1)
    assert named(result, "npm test")["tests"] == {"passed": 1, "failed": 1, "skipped": 0}
    assert len(result["test_failures"]) == 1 and "breaks" in result["test_failures"][0]


def test_each_package_of_a_monorepo(project, needs):
    needs("npm")
    for name, status in (("a", 0), ("b", 1)):
        project.write(
            f"packages/{name}/package.json", f'{{"scripts": {{"test": "exit {status}"}}}}'
        )
        project.write(f"packages/{name}/index.js", "")
    runs = project.json("check", status=1)["checks"]
    assert [(r["folder"], r["status"]) for r in runs if r["kind"] == "test"] == [
        ("packages/a", "passed"),
        ("packages/b", "failed"),
    ]
    assert project.json("check", "packages/a")["passed"]


def test_go(project, needs):
    needs("go")
    write_all(project, samples.GO)
    assert set(states(project.json("check")).values()) == {"passed"}
    spoil(project, "cart/cart.go", "return a + b", "a = a\n\treturn a - b")
    assert found(project.json("check", status=1)) == {
        ("go vet", "cart/cart.go", 4),
        ("go test", "cart/cart_test.go", 7),
    }
    spoil(project, "cart/cart.go", "a - b", "c")
    result = project.json("check", "cart/cart.go", status=1)
    assert ("go build", "cart/cart.go", 5) in found(result)
    assert states(result)["go test"] == "failed"


def test_rust(project, needs):
    needs("cargo", "cargo-clippy")
    write_all(project, samples.RUST)
    result = project.json("check")
    assert set(states(result).values()) == {"passed"} and not (project.root / "target").exists()
    spoil(project, "src/lib.rs", "a + b", "return a - b;")
    assert found(project.json("check", status=1)) == {
        ("clippy", "src/lib.rs", 2),
        ("cargo test", "tests/cart.rs", 3),
    }
    spoil(project, "src/lib.rs", "a - b", "c")
    assert ("cargo check", "src/lib.rs", 2) in found(project.json("check", status=1))


@pytest.mark.long
@pytest.mark.parametrize(
    ("tool", "files"),
    [
        ("cc", {}),
        ("make", {"Makefile": "a.o: a.c\n\t$(CC) -c a.c\n"}),
        ("cmake", {"CMakeLists.txt": "project(a C)\nadd_library(a a.c)\n"}),
        ("javac", {}),
    ],
)
def test_other_compilers(project, tool, files):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    name, text = ("A.java", "class A {\n  int f() { return 1; }\n}\n")
    name, text = (name, text) if tool == "javac" else ("a.c", "\nint f(void) { return 1; }\n")
    write_all(project, files | {name: text})
    assert states(project.json("check"))[tool] == "passed"
    spoil(project, name, "return 1", "return nope")
    assert (tool, name, 2) in found(project.json("check", status=1))


def test_a_package_is_judged_by_its_own_tsconfig(project, needs):
    needs("tsc")
    strict = '{"compilerOptions": {"strict": %s, "lib": ["es5"], "types": []}}'
    project.write("node_modules/.keep", "")
    project.write("tsconfig.json", strict % "true")
    project.write("packages/a/tsconfig.json", strict % "false")
    project.write("packages/a/a.ts", "export const f = (x) => x\nexport const n: number = 'a'\n")
    project.write("b.ts", "export const g = (x) => x\n")
    found = {(each["file"], each["rule"]) for each in project.review()["issues"]}
    assert found == {("b.ts", "TS7006"), ("packages/a/a.ts", "TS2322")}
    assert {(f["file"], f["rule"]) for f in project.json("check", status=1)["issues"]} == found


def test_check_judges_every_package_and_names_the_samples_that_it_leaves_out(project, needs):
    needs("tsc")
    strict = '{"compilerOptions": {"strict": %s, "lib": ["es5"], "types": []}}'
    project.write("node_modules/.keep", "")
    project.write("tsconfig.json", strict % "true")
    packages = [f"packages/{name}" for name in "abcde"]
    for folder in (*packages, "examples/x"):
        project.write(f"{folder}/tsconfig.json", strict % "false")
        project.write(f"{folder}/a.ts", "export const f = (x) => x\n")

    def runs(status):
        checks = project.json("check", status=status)["checks"]
        return [(run["folder"], run["status"]) for run in checks if run["name"] == "tsc"]

    assert runs(0) == [*((folder, "passed") for folder in (".", *packages)), (".", "skipped")]
    # It hides this error of types, so the root has no verdict.
    project.write("b.ts", "export const n: number = 'a'\n")
    project.write("examples/x/a.ts", "export const f = (\n")
    assert runs(1) == [(".", "error"), ("examples/x", "failed")]
