"""Find skill folders and read them into memory, where they are mended. No source is written to."""

import os
import re
import stat
import unicodedata
from collections.abc import Iterator, Sequence

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import is_within
from muscle_daemon.domain.text import one_line, plain, shown_path, squeeze
from muscle_daemon.publishing.skills import pages
from muscle_daemon.publishing.skills.cautions import capabilities_of
from muscle_daemon.publishing.skills.pages import PAGE, InvalidSkillError, Page, parts_of
from muscle_daemon.publishing.skills.receipts import Skill, SkillFile

__all__ = ["PAGE", "capabilities_of", "parts_of"]

NAME_PATTERN = r"[a-z0-9]+(?:-[a-z0-9]+)*"
LONGEST_NAME = 64

_IGNORED = frozenset({".git", ".ds_store", "__pycache__", "__macosx", "node_modules", ".venv"})
_SAYS_NOTHING = ("skill", "skills", "src")
_MOST_FILES, _MOST_MIB, _DEEPEST = 500, 10, 8


def library() -> list[Skill]:
    return read_all(os.path.join(os.path.dirname(__file__), "library"))


def read_all(root: str, only: Sequence[str] = ()) -> list[Skill]:
    """Read the skill in `root`, or else the skills beneath it, and raise if one is not valid."""
    root, skills = os.path.realpath(root), dict[str, Skill]()
    found = list(search(root))
    for folder in (f for f in found if not any(f.startswith(f"{outer}/") for outer in found)):
        if only and folder != root and os.path.basename(folder) not in only:
            continue
        try:
            page = read_page(folder, root)
            skill = read(folder, root, page, name_for(folder, root, page))[0]
            if skills.setdefault(skill.name, skill) != skill:
                raise InvalidSkillError("a different skill has the same name", "Rename one.")
        except InvalidSkillError as error:
            message = one_line(shown_path(f"{folder} is not a valid skill: {error}."), 500)
            raise MuscleError("INVALID_SKILL", message, error.hint) from error
    if absent := [name for name in only if name not in skills]:
        message = f"It holds no skill named {one_line(absent[0], 80)}."
        raise MuscleError("SKILL_NOT_FOUND", message, "`muscle skills add --list` lists them.")
    if not skills:
        raise no_skills_error()
    return list(skills.values())


def no_skills_error() -> MuscleError:
    message = f"No folder there holds a {PAGE}."
    return MuscleError("INVALID_SKILL", message, "Name a skill's folder, or a folder of skills.")


def search(folder: str, depth: int = _DEEPEST) -> Iterator[str]:
    """Yield each skill's folder before those inside it. A linked folder is not searched further."""
    if not os.access(folder, os.R_OK | os.X_OK):
        return
    if _page_in(folder):
        yield folder
    if depth and not os.path.islink(folder):
        for entry in _entries(folder):
            if os.path.isdir(entry.path):
                yield from search(entry.path, depth - 1)


def original_of(folder: str) -> str:
    """Return the folder that this one stands for, if it is a link or holds only a linked page."""
    page = os.path.join(folder, PAGE)
    if len(_entries(folder)) == 1 and os.path.basename(real := os.path.realpath(page)) == PAGE:
        return os.path.dirname(real)
    return os.path.realpath(folder)


def read_page(folder: str, root: str) -> Page:
    _target(folder, "its folder", root)
    name = _page_in(folder) or PAGE
    path = _target(os.path.join(folder, name), name, root)
    if not os.path.isfile(path):
        kind = "not a file" if os.path.exists(path) else "a broken link"
        raise InvalidSkillError(f"{name} is {kind}", "Put the skill's text there.")
    page = pages.mended(_content(path, name, pages.MOST_KIB * 1024 + 1))
    return page if name == PAGE else page._replace(mends=(*page.mends, f"{name} renamed {PAGE}"))


def name_for(folder: str, root: str, page: Page) -> str:
    """Choose the name to install under: the skill's own if it is valid, or else its folder's."""
    declared, base = page.head.get("name"), os.path.basename(folder)
    own = slug(declared) if isinstance(declared, str) else ""
    # A source's top folder is named by whoever cloned or unpacked it.
    if own and (own == declared or folder == root or base.lower() in _SAYS_NOTHING):
        return own
    return slug(base) or own


def slug(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", letters))[:LONGEST_NAME].rstrip("-")


def read(folder: str, root: str, page: Page, name: str) -> tuple[Skill, list[str]]:
    """Read a skill's files to install them under `name`, and list what had to be mended."""
    if not name:
        cause = "neither its `name` nor its folder's has a Latin letter or a digit"
        raise InvalidSkillError(cause, "Add it alone, with --skill FOLDER --rename NAME.")
    declared, base = page.head.get("name"), os.path.basename(folder)
    if declared is None:
        page = pages.with_values(page, {"name": name}, "missing `name` filled in")
    elif declared != name and slug(str(declared)) == name:
        page = pages.with_values(page, {"name": name}, "`name` written in lower case with hyphens")
    elif declared != name:
        mend = f"`name` changed from {one_line(str(declared), 80)}"
        page = pages.with_values(page, {"name": name}, mend)
    files, mends = _files(folder, root)
    if declared == name != base and not os.path.lexists(os.path.join(folder, ".git")):
        mends.append(f"folder {one_line(shown_path(base), 80)} renamed to match `name`")
    files.pop(_page_in(folder) or PAGE, None)
    files[PAGE] = SkillFile(data=page.data)
    description = plain(squeeze(page.head["description"]), 2048)
    return Skill(name=name, description=description, files=files), [*page.mends, *mends]


def _page_in(folder: str) -> str | None:
    """Return the name of the folder's SKILL.md, which may be in another case."""
    names = sorted(name for name in os.listdir(folder) if name.lower() == PAGE.lower())
    if PAGE in names:
        return PAGE
    for name in names:
        # A command or a manual's page may be called skill.md too, but has no `name`.
        path = os.path.join(folder, name)
        if os.path.isfile(path) and os.access(path, os.R_OK):
            start = _content(path, name, 4096)
            if re.search(rb"(?m)^name:", start) and re.search(rb"(?m)^description:", start):
                return name
    return None


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if entry.name.lower() not in _IGNORED]
    return sorted(kept, key=lambda entry: entry.name)


def _files(top: str, root: str) -> tuple[dict[str, SkillFile], list[str]]:
    files: dict[str, SkillFile] = {}
    mends: list[str] = []
    pending, size, visited = [top], 0, 0
    while pending:
        folder, visited = pending.pop(), visited + 1
        if not os.access(folder, os.R_OK | os.X_OK):
            cause = f"{os.path.relpath(folder, top)} cannot be read"
            raise InvalidSkillError(cause, "Make it readable.")
        for entry in _entries(folder):
            name = os.path.relpath(entry.path, top)
            if not name.isprintable():
                raise InvalidSkillError(f"{name!a} is not a name for a file", "Rename it.")
            if entry.is_symlink():
                target = _target(entry.path, name, root)
                if not os.path.exists(target) or is_within(os.path.realpath(folder), target):
                    mends.append(f"link {name} left out, as it is broken or circular")
                    continue
                mends.append("links replaced by copies")
            status = entry.stat()
            size += status.st_size
            if size > _MOST_MIB * 2**20 or max(len(files), visited) >= _MOST_FILES:
                cause = f"it has more than {_MOST_FILES} files or {_MOST_MIB} MiB"
                raise InvalidSkillError(cause, "Add a copy without what an agent does not need.")
            if stat.S_ISDIR(status.st_mode):
                pending.append(entry.path)
            elif stat.S_ISREG(status.st_mode):
                data = _content(entry.path, name, status.st_size)
                files[name] = SkillFile(data=data, executable=bool(status.st_mode & 0o100))
            else:
                raise InvalidSkillError(f"{name} is not a file", "Take it out of the folder.")
    return files, list(dict.fromkeys(mends))


def _target(path: str, name: str, root: str) -> str:
    """Resolve a path, refusing a link that could copy the user's private files into a project."""
    target = os.path.realpath(path)
    if not os.path.islink(path):
        return target
    hint = "Put a copy in its place, or add the folder that holds what it links to."
    if not is_within(target, root):
        raise InvalidSkillError(f"{name} is a link that leads out of the source", hint)
    parts = os.path.relpath(target, root).lower().split("/")
    if _IGNORED.intersection(parts) or (parts[-1].startswith(".") and target != root):
        raise InvalidSkillError(f"{name} is a link to a hidden file", "Put a copy in its place.")
    return target


def _content(path: str, name: str, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except OSError as error:
        cause = f"{name} cannot be read ({error.strerror})"
        raise InvalidSkillError(cause, "Make it readable.") from error
