"""Find the manifests whose dependencies changed while their lock file did not."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from muscle_daemon.changes import text
from muscle_daemon.changes.task import Hit
from muscle_daemon.changes.unfinished import manifests
from muscle_daemon.changes.versions import Change, Edit
from muscle_daemon.languages.modules import folders_up_from

_LOCKS = {
    "package.json": ("package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"),
    "pyproject.toml": ("uv.lock", "poetry.lock", "pdm.lock"),
    "Pipfile": ("Pipfile.lock",),
    "Cargo.toml": ("Cargo.lock",),
    "go.mod": ("go.sum",),
    "Gemfile": ("Gemfile.lock",),
    "composer.json": ("composer.lock",),
}
_NEARBY = 250
_REPLACED = re.compile(r"(?m)^(?:replace)?[ \t]+(\S+)(?: v\S+)? +=>")
_REQUIRED = re.compile(r"(?m)^(\w[\w.-]*)(?:\[.*\])? *(?:(==|>=|~=) *([\d.]+))?")


def stale(change: Change) -> Iterator[Hit]:
    for edit in (edit for edit in change.edits if not (edit.is_new or edit.is_deleted)):
        name = posixpath.basename(edit.path)
        if name.endswith(".in"):
            yield from _of_pip_tools(change, edit)
        if name not in _LOCKS or not (lock := _lock_of(change, edit, name)):
            continue
        old, new = (manifests.dependencies(name, file.text) for file in (edit.old, edit.new))
        if old is None or new is None:
            continue
        locked, kind = change.after.file(lock).text, posixpath.basename(lock)
        # Go takes a replaced module from elsewhere, whatever version is asked for.
        replaced = _REPLACED.findall(edit.new.text) if name == "go.mod" else []
        changed = [p for p in new if new[p] != old.get(p) and p not in replaced]
        packages = [
            p for p in changed if not _is_locked(kind, locked, p, new[p], is_new=p not in old)
        ]
        # What a lock file has too much of is harmless to Go, and may be another package's need.
        if kind in ("package-lock.json", "pnpm-lock.yaml", "uv.lock", "poetry.lock"):
            packages += [
                package
                for package in old
                if package not in new
                and _names(locked, package)
                and posixpath.dirname(lock) == posixpath.dirname(edit.path)
            ]
        if packages:
            yield _hit(edit, kind, packages)


def _of_pip_tools(change: Change, edit: Edit) -> Iterator[Hit]:
    lock = edit.path.removesuffix(".in") + ".txt"
    if "requirements" not in lock or lock not in change.after.paths or lock in change.task.touched:
        return
    rows = re.findall(r"(?m)^(\w[\w.-]*)(?:\[.*\])?(?:==| @)(\S*)", change.after.file(lock).text)
    pinned = {manifests.canonical(name): _numbers(version) for name, version in rows}
    packages = []
    for name, sign, version in _REQUIRED.findall(edit.added_code):
        pin, wanted = pinned.get(manifests.canonical(name)), _numbers(version)
        if pin is None or (pin[: len(wanted)] != wanted if sign == "==" else pin < wanted):
            packages.append(name)
    if packages:
        yield _hit(edit, posixpath.basename(lock), packages)


def _numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", version)[:3]]


def _hit(edit: Edit, lock: str, packages: Sequence[str]) -> Hit:
    name = manifests.canonical(packages[0])
    lines = (n for n in sorted(edit.added) if name in manifests.canonical(edit.new.lines[n - 1]))
    return Hit(
        "stale-lock",
        edit.path,
        next(lines, edit.hunks[0].new.start),
        f"{text.span(lock)} was not updated for {text.listed(map(text.span, packages))}",
        "An install from the lock file fails, or gives other versions than the manifest wants.",
    )


def _lock_of(change: Change, edit: Edit, name: str) -> str | None:
    """Find the lock file that covers a manifest, unless the change updates it."""
    own = posixpath.dirname(edit.path)
    above = [
        posixpath.join(folder, each)
        for folder in folders_up_from(edit.path)
        for each in _LOCKS[name]
    ]
    if not change.task.touched.isdisjoint(above):
        return None
    for folder in folders_up_from(edit.path):
        paths = [posixpath.join(folder, each) for each in _LOCKS[name]]
        for path in (path for path in paths if path in change.after.paths):
            locked, member = (
                change.after.file(path).text,
                posixpath.relpath(own or ".", folder or "."),
            )
            crate = re.search(r'(?m)^name = ".*"', edit.new.text) if name == "Cargo.toml" else None
            is_member = re.search(rf"""[ "':]{re.escape(member)}["':]""", locked) or (
                crate and crate[0] in locked
            )
            return path if folder == own or is_member else None
    return None


def _is_locked(kind: str, locked: str, package: str, wanted: str, *, is_new: bool) -> bool:
    if kind == "go.sum":
        return (
            f"{package} {wanted}" in locked
            or wanted.endswith("-000000000000")
            or wanted == "v0.0.0"
        )
    if kind == "Gemfile.lock":
        # Its list of dependencies repeats what the Gemfile asks for.
        row = re.search(rf"(?m)^  {re.escape(package)}(?: \((.*)\))?!?$", locked)
        return row is not None and set(re.findall(r"\d[\w.]*", row[1] or "")) == {*wanted.split()}
    if not _names(locked, package) or kind == "composer.lock":  # That holds the manifest's hash.
        return False
    if kind == "Cargo.lock":
        return _cargo_accepts(locked, package, wanted)
    if kind in ("poetry.lock", "pdm.lock", "Pipfile.lock"):  # These hold a hash of the manifest.
        return False
    version = re.sub(r"^\[.*?\]|;.*", "", wanted).split(",")
    places = re.finditer(rf"""(?<![\w/-]){re.escape(package)}["'@:]""", locked)
    rows = (locked[place.end() : place.end() + _NEARBY].split("\n") for place in places)
    if kind == "uv.lock" and not wanted:
        return not is_new or locked.count(f'{{ name = "{package}" }}') > 1
    return any(
        all(part in "".join(row[: 1 + (kind == "pnpm-lock.yaml")]) for part in version)
        for row in rows
    )


def _cargo_accepts(locked: str, package: str, wanted: str) -> bool:
    if not re.fullmatch(r"[\^=]?[\d.]+", wanted):
        return True
    least = _numbers(wanted)
    fixed = 1 if least[0] else 2
    versions = map(
        _numbers, re.findall(rf'name = "{re.escape(package)}"\nversion = "(.*)"', locked)
    )
    return any(each >= least and each[: len(least[:fixed])] == least[:fixed] for each in versions)


def _names(locked: str, package: str) -> bool:
    return re.search(rf"""(?i)["' /\n]{re.escape(package)}["'@:]""", locked) is not None
