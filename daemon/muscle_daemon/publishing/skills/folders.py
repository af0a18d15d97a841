"""Read skill folders, and validate them against the Agent Skills format."""

import codecs
import os
import re
import stat
from collections.abc import Iterator, Sequence
from typing import Any

from muscle_client.wire.decoding import decode, encoding_of
from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.text import one_line, plain, shown_path, squeeze
from muscle_daemon.publishing.skills.receipts import Skill, SkillFile
from muscle_daemon.system import yaml_text
from muscle_daemon.system.yaml_text import LIMIT_PROBLEMS, InvalidYamlError

PAGE = "SKILL.md"

_NAME = re.compile(r"(?=.{1,64}\Z)[a-z0-9]+(?:-[a-z0-9]+)*")
_FRONT_MATTER = re.compile(r"(?s)---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|\Z)(.*)")
_LONGEST = {"description": 1024, "compatibility": 500}
_IGNORED = frozenset({".git", ".ds_store", "__pycache__", "__macosx", "node_modules", ".venv"})
_MOST_FILES, _MOST_MIB, _MOST_PAGE_KIB, _MOST_SKILLS, _DEEPEST = 500, 10, 256, 200, 5


def library() -> list[Skill]:
    return read_all(os.path.join(os.path.dirname(__file__), "library"))


def read_all(root: str, only: Sequence[str] = ()) -> list[Skill]:
    """Read the skill in `root`, or else the skills in folders beneath it."""
    found = list(_search(root, _DEEPEST))
    if only and found != [root]:
        found = [folder for folder in found if os.path.basename(folder) in only]
    if len(found) > _MOST_SKILLS:
        message = f"It holds {len(found):,} skills, and the most is {_MOST_SKILLS}."
        raise MuscleError("TOO_LARGE", message, "Choose some with --skill NAME.")
    skills: dict[str, Skill] = {}
    for folder in found:
        label = os.path.relpath(folder, root) if folder != root else os.path.basename(root)
        try:
            skill = _read(folder)
            if skills.setdefault(skill.name, skill) != skill:
                raise ValueError("another folder holds a different skill of the same name")
        except (OSError, ValueError) as error:
            cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
            message = one_line(shown_path(f"{label} is not a valid skill: {cause}."), 500)
            others = ", or choose others with --skill NAME" if len(found) > 1 else ""
            raise MuscleError("INVALID_SKILL", message, f"Correct that{others}.") from error
    if absent := [name for name in only if name not in skills]:
        message = f"It holds no skill named {one_line(absent[0], 80)}."
        raise MuscleError("SKILL_NOT_FOUND", message, "--dry-run without --skill lists them.")
    if not skills:
        message = f"No folder there holds a {PAGE}."
        raise MuscleError("INVALID_SKILL", message, "Name a skill's folder, or a folder of skills.")
    return list(skills.values())


def parts_of(page: bytes) -> tuple[dict[str, Any], str]:
    """Split a SKILL.md into its parsed front matter and its instructions."""
    if (text := decode(page)) is None:
        raise ValueError(f"{PAGE} is not text")
    match = _FRONT_MATTER.fullmatch(text)
    if match is None:
        raise ValueError(f"{PAGE} does not start with front matter between two lines of ---")
    try:
        head = yaml_text.load(match[1] or "")
    except InvalidYamlError as error:
        where = f" at line {error.line + 1}" if error.line else ""
        cause = f" ({error.problem})" if error.problem in LIMIT_PROBLEMS else ""
        raise ValueError(f"its front matter is not valid YAML{where}{cause}") from error
    if not isinstance(head, dict):
        raise ValueError("its front matter has no `name` and `description`")
    return head, match[2]


def capabilities_of(skill: Skill) -> list[str]:
    """List what a skill can do besides instruct, such as run scripts, for the user to review."""
    head, body = parts_of(skill.files[PAGE].data)
    scripts = any(f.executable or name.startswith("scripts/") for name, f in skill.files.items())
    found = {
        "has scripts": scripts,
        "approves tools in advance": "allowed-tools" in head,
        "has hooks": "hooks" in head,
        "runs commands as it loads": bool(re.search(r"(?m)(?:^|\s)!`|^```!", body)),
    }
    return [power for power, present in found.items() if present]


def _search(folder: str, depth: int) -> Iterator[str]:
    if os.path.lexists(os.path.join(folder, PAGE)):
        yield folder
    elif depth and os.access(folder, os.R_OK | os.X_OK):
        for entry in _entries(folder):
            if entry.is_dir(follow_symlinks=False):
                yield from _search(entry.path, depth - 1)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if entry.name.lower() not in _IGNORED]
    return sorted(kept, key=lambda entry: entry.name)


def _read(folder: str) -> Skill:
    files = _files(folder)
    if PAGE not in files:
        raise ValueError(f"{PAGE} is not a file")
    page = files[PAGE]
    if len(page.data) > _MOST_PAGE_KIB * 1024:
        raise ValueError(f"{PAGE} is larger than {_MOST_PAGE_KIB} KiB")
    head, body = parts_of(page.data)
    if page.data.startswith(codecs.BOM_UTF8) or encoding_of(page.data) != "utf-8":
        page.data = (decode(page.data) or "").encode()  # Tools read nothing but plain UTF-8.
    name = head.get("name")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError("`name` must be 1 to 64 lower-case letters, digits and single hyphens")
    # A repository's folder is named by whoever clones it.
    if name != os.path.basename(folder) and not os.path.lexists(os.path.join(folder, ".git")):
        raise ValueError(f"its `name` is {name}, which must be its folder's name too")
    for key, longest in _LONGEST.items():
        value = head.get(key)
        fits = isinstance(value, str) and 0 < len(value.strip()) <= longest
        if not fits and (key == "description" or value is not None):
            raise ValueError(f"`{key}` must be text of 1 to {longest:,} characters")
    if not body.strip():
        raise ValueError(f"{PAGE} has no instructions after its front matter")
    return Skill(name=name, description=plain(squeeze(head["description"]), 2048), files=files)


def _files(root: str) -> dict[str, SkillFile]:
    files: dict[str, SkillFile] = {}
    folders, size = [root], 0
    while folders:
        for entry in _entries(folders.pop()):
            name, status = os.path.relpath(entry.path, root), entry.stat(follow_symlinks=False)
            if not name.isprintable():
                raise ValueError(f"{name!a} is not a name that a file may have")
            if stat.S_ISDIR(status.st_mode):
                folders.append(entry.path)
                continue
            if not stat.S_ISREG(status.st_mode):
                raise ValueError(f"{name} is {'a link' if entry.is_symlink() else 'not a file'}")
            size += status.st_size
            if size > _MOST_MIB * 2**20 or len(files) == _MOST_FILES:
                raise ValueError(f"it has more than {_MOST_FILES} files or {_MOST_MIB} MiB")
            with open(entry.path, "rb") as file:
                files[name] = SkillFile(data=file.read(), executable=bool(status.st_mode & 0o100))
    return files
