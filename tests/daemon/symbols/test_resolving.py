"""Which definition a name means, as seen in the callees and callers that a model is shown."""

import pytest

# In each project, the last file uses the code marked WANTED, and never the code marked DECOY.
PROJECTS = {
    "python: a re-export in a src layout": {
        "src/shop/__init__.py": "from .fees import fee as charge\n",
        "src/shop/fees.py": "def fee(a):\n    return WANTED\n",
        "other/fees.py": "def charge(a):\n    return DECOY\n",
        "tools/run.py": "import shop\n\nshop.charge(41)\n",
    },
    "python: an attribute typed by the constructor's parameter, and a base class": {
        "app/base.py": "class Base:\n    def save(self):\n        return WANTED\n",
        "app/store.py": "from app.base import Base\n"
        "class Store(Base[int], metaclass=M):\n    pass\n",
        "app/file.py": "class File:\n    def save(self):\n        return DECOY\n",
        "app/use.py": "from . import file, store\nclass Use:\n"
        "    def __init__(self, kept: 'store.Store | None' = None):\n        self.kept = kept\n"
        "    def run(self, other):\n        other.save()\n        self.kept.save(41)\n",
    },
    "python: a result's type, with a parameter that shadows an import": {
        "db.py": "class Db:\n    def ask(self):\n        return WANTED\n"
        "def connect() -> Db:\n    pass\ndef close():\n    return DECOY\n",
        "use.py": "from db import close, connect\ndef run(close):\n    close()\n"
        "    db = connect(url='a')\n    db.ask(41)\n",
    },
    "python: a module named like a library's": {
        "lib/json.py": "def dumps(a):\n    return DECOY\n",
        "limits.py": "MOST_ITEMS = WANTED\n",
        "use.py": "import json\nimport limits\njson.dumps(limits.MOST_ITEMS + 41)\n",
    },
    "typescript: an alias from tsconfig, a barrel and a parameter's type": {
        "web/tsconfig.json": '{"compilerOptions": { // Paths.\n"paths": {"@core/*": ["./lib/*"]}}}',
        "web/lib/index.ts": "export * from './cart'\n",
        "web/lib/cart.ts": "export class Cart {\n  add = (n) => {\n    return WANTED\n  }\n}\n",
        "web/lib/set.ts": "export function add(n) {\n  return DECOY\n}\n",
        "web/use.tsx": "import type { Cart } from '@core/index'\n"
        "const A = (cart: Cart, seen: Set<string>) => { seen.add(1); return cart?.add(41) }\n",
    },
    "javascript: CommonJS": {
        "a.js": "exports.fee = function (n) {\n  return WANTED\n}\n",
        "b.js": "exports.fee = function (n) {\n  return DECOY\n}\n",
        "use.js": "const { fee: charge } = require('./a')\ncharge(41)\n",
    },
    "svelte: a component's script": {
        "src/lib/fees.ts": "export function fee(n) {\n  return WANTED\n}\n",
        "src/fees.ts": "export function fee(n) {\n  return DECOY\n}\n",
        "src/A.svelte": '<p>a</p>\n<script lang="ts">\n'
        "import { fee } from '$lib/fees'\nfee(41)\n</script>\n",
    },
    "go: a field's method, in another file of another package": {
        "go.mod": "module example.com/shop/v2\n",
        "db/db.go": "package db\ntype Store struct{}\n",
        "db/save.go": "package db\nfunc (s *Store) Save(n int) int {\n\treturn WANTED\n}\n",
        "web/file.go": "package web\nfunc (f File) Save(n int) int {\n\treturn DECOY\n}\n",
        "web/use.go": 'package web\nimport "example.com/shop/v2/db"\n'
        "type S struct {\n\tkept *db.Store\n}\nfunc (s *S) Run() { s.kept.Save(41) }\n",
    },
    "rust: a nested use, and a constructor's result": {
        "src/lib.rs": "mod db;\nmod web;\n",
        "src/db.rs": "pub struct Db;\nimpl Db {\n  pub fn open() -> Result<Self> { todo!() }\n"
        "  pub fn ask(&self) {\n    WANTED\n  }\n}\npub fn ask() {\n  DECOY\n}\n",
        "src/web/mod.rs": "use crate::{db::{self, Db}, x};\n"
        "fn run() { let db = Db::open()?; db.ask(41); }\n",
    },
    "java: a field of an imported type": {
        "src/a/db/Store.java": "package a.db;\nclass Store {\n  int save(int n) {\n"
        "    return WANTED;\n  }\n}\n",
        "src/a/old/Store.java": "package a.old;\nclass Store {\n  int save(int n) {\n"
        "    return DECOY;\n  }\n}\n",
        "src/a/web/Use.java": "package a.web;\nimport a.db.Store;\n"
        "class Use {\n  private final Store kept;\n  void run() { kept.save(41); }\n}\n",
    },
    "kotlin: a function of the same package": {
        "a/Fees.kt": "package a\n@Pure fun fee(n: Int): Int {\n  return WANTED\n}\n",
        "b/Fees.kt": "package b\nfun fee(n: Int): Int {\n  return DECOY\n}\n",
        "a/Use.kt": "package a\nfun run() { fee(41) }\n",
    },
    "scala: an imported object": {
        "a/Fees.scala": "package a\nobject Fees {\n  def fee(n: Int): Int = {\n"
        "    WANTED\n  }\n}\n",
        "b/Use.scala": "package b\nimport a.{Fees => F}\nobject Use { def run() = F.fee(41) }\n",
    },
    "c: a name that is defined once, and one that is defined twice": {
        "fees.c": "char *fee(int n) {\n  return WANTED;\n}\nstatic int twice() {\n"
        "  return DECOY;\n}\n",
        "other.c": "int twice() {\n  return DECOY;\n}\n",
        "use.c": "int run() { fee(41); twice(); }\n",
    },
    "c: of two namesakes, the one whose header is included": {
        "a/fees.h": "FEES_API int fee(int n);\n",
        "a/fees.c": '#include "fees.h"\nFEES_API int fee(int n) {\n  return WANTED;\n}\n',
        "b/tolls.c": "int fee(int n) {\n  return DECOY;\n}\n",
        "use.c": '#include "a/fees.h"\nint run() { return fee(41); }\n',
    },
    "c++: a method that its class only declares, through a smart pointer": {
        "store.h": "namespace db {\nclass DB_EXPORT Store {\n public:\n  int Save(int n);\n};\n}\n",
        "store.cc": "namespace db {\nint Store::Save(int n) {\n  return WANTED;\n}\n}\n",
        "file.cc": "int File::Save(int n) {\n  return DECOY;\n}\n",
        "use.cc": '#include "store.h"\n'
        "void Run(std::unique_ptr<db::Store> &kept) { kept->Save(41); }\n",
    },
    "c++: a local object, and a library's namesake": {
        "sort.h": "inline int sort(int n) {\n  return DECOY;\n}\n"
        "struct Store {\n  int Save(int n) {\n    return WANTED;\n  }\n};\n",
        "use.cc": "void Run() {\n  Store kept;\n  std::sort(1);\n  kept.Save(41);\n}\n",
    },
    "c#: of two namesakes, the one whose namespace is used": {
        "Shop.Data/Sql/Store.cs": "namespace Shop.Data.Sql;\n"
        "class Store {\n  int Save(int n) {\n    return WANTED;\n  }\n}\n",
        "Shop.Web/Store.cs": "class Store {\n  int Save(int n) {\n    return DECOY;\n  }\n}\n",
        "App/Use.cs": "using Shop.Data.Sql;\n"
        "class Use { void Run() {\n  var kept = new Store();\n  kept.Save(41);\n} }\n",
    },
    "c#: a parameter's type": {
        "Store.cs": "class Store {\n  int Save(int n) {\n    return WANTED;\n  }\n}\n"
        "class File {\n  int Save(int n) {\n    return DECOY;\n  }\n}\n",
        "Use.cs": "class Use { void Run(Store kept) { kept.Save(41); } }\n",
    },
    "ruby: a class's method": {
        "fees.rb": "class Fees\n  def self.fee(n)\n    WANTED\n  end\nend\n",
        "use.rb": "Fees.fee(41)\n",
    },
    "php: a parameter's type": {
        "Store.php": "<?php\nclass Store {\n  function save($n) {\n    return WANTED;\n  }\n}\n",
        "use.php": "<?php\nfunction run(Store $kept) { $kept->save(41); }\n",
    },
    "swift": {
        "a.swift": "func fee(n: Int) -> Int {\n  return WANTED\n}\n",
        "b.swift": "fee(n: 41)\n",
    },
    "dart": {
        "a.dart": "int fee(int n) {\n  return WANTED;\n}\n",
        "b.dart": "void run() { fee(41); }\n",
    },
    "lua": {"a.lua": "function fee(n)\n  return WANTED\nend\n", "b.lua": "fee(41)\n"},
    "shell": {"a.sh": "fee() {\n  echo WANTED\n}\n", "b.sh": ". ./a.sh\nfee 41\n"},
}


@pytest.mark.long
@pytest.mark.parametrize("files", PROJECTS.values(), ids=PROJECTS)
def test_a_name_means_its_own_definition_and_never_a_namesake(project, model, files):
    project.commit(files)
    *_, user = files
    project.review(user, "--no-linters")
    callees = model.requests[-1].section("CALLEES")
    assert "WANTED" in callees and "DECOY" not in callees

    for mark, is_called in (("WANTED", True), ("DECOY", False)):
        for path in (path for path, text in files.items() if mark in text):
            project.write(path, files[path].replace(mark, "EDITED"))
            project.review("--changed", "--no-linters")
            assert (f"In {user}:" in model.requests[-1].section("CALLERS")) == is_called
            project.write(path, files[path])


def test_circles_and_broken_files_end_without_a_callee(project, model):
    project.commit(
        {
            "a.py": "from b import *\nfrom b import f\nclass A(B):\n    x = x.next()\n",
            "b.py": "from a import *\nfrom a import f\nclass B(A):\n    def broken(self, (:\n",
            "use.py": "from a import *\nf()\ng()\nA.x.y()\nA().missing()\n",
        }
    )
    report = project.review("use.py")
    assert report["status"] == "complete" and not report["warnings"]
    assert "broken" not in model.requests[0].prompt


def test_facts_are_cached_by_content_and_hold_no_literal(project, model):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8"
    fees = f"def fee(a, key='{token}'):\n    return call('{token}').b('{token}')\n"
    project.commit({"fees.py": fees, "use.py": "from fees import fee\nfee(1)\n"})

    def cached():
        project.review("use.py")
        return [row[0] for row in project.query("SELECT value FROM cache WHERE kind = 'symbols'")]

    assert len(cached()) == 2 and token not in "".join(cached())
    project.write("use.py", "from fees import fee\nfee(2)\n")
    assert len(cached()) == 3


@pytest.mark.parametrize("scope", [("--staged",), ("--commit", "HEAD")])
def test_other_files_are_read_at_the_revision_under_review(project, model, scope):
    project.commit({"fees.py": "def fee(a):\n    return 'then'\n", "b.py": "import a\na.run(41)\n"})
    project.write("a.py", "from fees import fee\ndef run(n):\n    return fee(n)\n")
    project.git("add", "a.py") if scope == ("--staged",) else project.commit()
    project.write("fees.py", "def fee(a):\n    return 'now'\n")
    (project.root / "b.py").unlink()
    project.review(*scope)
    assert "'then'" in model.requests[0].section("CALLEES")
    assert "a.run(41)" in model.requests[0].section("CALLERS")
