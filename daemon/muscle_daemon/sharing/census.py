"""Read a project's files as text: its languages, its manifests and the names in its code."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from muscle_client.wire.decoding import decode
from muscle_client.wire.project import Project
from muscle_daemon.domain.text import vocabulary
from muscle_daemon.languages import language_of
from muscle_daemon.languages.definitions import defined_in
from muscle_daemon.sharing import manifests
from muscle_daemon.sharing.manifests import PackageManifest
from muscle_daemon.workspace import listing, skipping
from muscle_daemon.workspace.git import Git
from muscle_daemon.workspace.scope import Scope

_MAX_FILE_BYTES = 1024 * 1024
_COMMITS = "--max-count=20000"
_FIELD = re.compile(r"(?m)\b(?:self|this|cls)\.(\w+) *(?::[^=\n]+)?=(?!=)|^\t(\w+) +[\w*\[]\S*$")
_IMPORTS = (
    r"^[ \t]*from (?P<module>[\w.]+) import (?P<names>\([^)]*\)|.*)",
    r"^[ \t]*import (?P<names>[\w$*{}\s,]{1,2000}?) from ['\"](?P<module>[^'\"]+)",
    r"^[ \t]*(?:const|let|var) (?P<names>[^=\n]+)= *require\(['\"](?P<module>[^'\"]+)",
    r"^[ \t]*(?:import|use) (?:static )?(?P<module>\w+)(?P<names>[\w.:,{} *]*);?$",
    r"^(?:import |\t)(?P<names>\w+ )?\"(?P<module>[\w./-]+)\"$",
)


@dataclass(frozen=True)
class Census:
    """A project's files. All methods but `of` and `history` read files, so use a thread."""

    project: Project
    git: Git
    paths: list[str]

    @classmethod
    async def of(cls, project: Project, git: Git, scratch: str) -> "Census":
        entries = await listing.list_entries(project, git, Scope("folder", ""), scratch)
        return cls(project, git, [e.path for e in entries if not e.skip and not e.problem])

    async def history(self) -> tuple[set[str], set[str], set[str]]:
        """Return the project's authors, its commit subjects, and its remotes' owners and names."""
        if not self.project.git_dir:
            return set(), set(), set()
        form = "--format=%an%x00%cn%x00%al%x00%s"
        log = await self.git.run("log", "--all", "--no-show-signature", _COMMITS, form)
        rows = [line.split("\0") for line in log.decode(errors="replace").split("\n") if line]
        urls = await self.git.line("config", "--get-regexp", r"^remote\..*\.url$") or ""
        remotes = re.findall(r"(?m)(?://|@)\S*?([\w.-]+)/([\w.-]+?)(?:\.git)?/?$", urls)
        people = {name for row in rows for name in row[:3]}
        return people, {row[-1] for row in rows}, {part for pair in remotes for part in pair}

    def own_paths(self) -> list[str]:
        """List the project's paths, without vendored or generated files."""
        return [path for path in self.paths if not skipping.by_name(path, "", None)]

    def manifests(self) -> list[PackageManifest]:
        found = (path for path in self.paths if manifests.is_manifest(path) and path.count("/") < 3)
        return [manifests.parse(path, self._text(path)) for path in found]

    def code(self) -> Iterator[str]:
        return (self._text(path) for path in self.own_paths() if language_of(path).kind == "code")

    def words(self) -> frozenset[str]:
        return frozenset(word for text in self.code() for word in vocabulary(text).split())

    def names(self, wanted: set[str], own: set[str]) -> tuple[set[str], set[str]]:
        """Return the `wanted` words defined here, and those imported from outside `own`."""
        code = (path for path in self.own_paths() if language_of(path).kind == "code")
        modules = {part.partition(".")[0] for path in code for part in path.split("/")}
        local = (modules - {"com", "org", "java"}) | {"", "crate", "super", "self", "~", "@"}
        defined = set(modules)
        imported: set[str] = set()
        for text in self.code():
            if not (present := wanted.intersection(vocabulary(text).split())):
                continue
            # Looking for a definition in every line would be most of an import's time.
            mentions = re.compile("|".join(sorted(present))).search
            for line in filter(mentions, text.split("\n")):
                defined.update(filter(None, [defined_in(line), *chain(*_FIELD.findall(line))]))
            for match in (m for form in _IMPORTS for m in re.finditer(form, text, re.MULTILINE)):
                module, words = match["module"], re.findall(r"\w+", match[0])
                inside = re.split(r"[./]", module)[0] in local or any(n in match[0] for n in own)
                (defined if inside else imported).update(words)
        return (defined - imported) & wanted, imported & wanted

    def _text(self, path: str) -> str:
        full = os.path.join(self.project.checkout, path)
        try:
            plain = os.path.isfile(full) and not os.path.islink(full)
            if not plain or os.path.getsize(full) > _MAX_FILE_BYTES:
                return ""
            with open(full, "rb") as file:
                return decode(file.read()) or ""
        except OSError:
            return ""
