"""Work out the edits to the files that coding agents read, and make them."""

import contextlib
import difflib
import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from muscle_client.wire.project import is_within
from muscle_daemon.domain.host_files import HOST_FILES
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.publishing import markers
from muscle_daemon.publishing.specialists import Specialist
from muscle_daemon.system import user_files

CLAUDE, AGENTS = NAMES = HOST_FILES
IMPORT = b"@AGENTS.md\n"

_CODEX_READS = 32 * 1024
_IMPORTS_AGENTS = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?@(?:\./)?AGENTS\.md\s*$")
_SEAL = re.compile(rb"(?s)(.*\n)(?:<!--|#) Written by muscle \((\w+)\)\.[^\n]*\n")


@dataclass(frozen=True)
class HostFileEdit:
    name: str
    path: str
    old: bytes | None
    new: bytes | None
    """`old` is None for a file that is created, and `new` is None for one that is deleted."""

    def diff(self) -> str:
        old, new = ((d or b"").decode(errors="replace").splitlines() for d in (self.old, self.new))
        return "\n".join(difflib.unified_diff(old, new, self.name, self.name, n=0, lineterm=""))


@dataclass
class PublishPlan:
    edits: list[HostFileEdit] = field(default_factory=list)
    carriers: list[str] = field(default_factory=list)
    """These are the host files that will hold the block once the edits are made."""
    refusals: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _Refusal(Exception):
    pass


def present(checkout: str) -> list[str]:
    return [name for name in NAMES if os.path.lexists(os.path.join(checkout, name))]


def claude_reads_agents(checkout: str) -> bool:
    """Tell whether Claude Code reads AGENTS.md's block, now or once CLAUDE.md imports that file."""
    if AGENTS not in present(checkout):
        return False
    try:
        _, data = _open(checkout, CLAUDE)
    except _Refusal:
        return False
    if data is None:
        return CLAUDE not in present(checkout)
    return bool(_IMPORTS_AGENTS.search(data)) and markers.START not in data


def unread_by_codex(checkout: str) -> list[str]:
    try:
        return _unread_by_codex(checkout, _open(checkout, AGENTS)[1] or b"")
    except _Refusal:
        return []


def plan_block(
    plan: PublishPlan, checkout: str, names: Sequence[str], block: str, *, insert: bool
) -> None:
    """Plan to write the block to these files. Without `insert`, only existing blocks change."""
    done, shares = set(), AGENTS in names or AGENTS in present(checkout)
    for name in names:
        try:
            path, old = _open(checkout, name)
            if path in done or (not insert and markers.START not in (old or b"")):
                continue
            done.add(path)
            imports_agents = shares and old and _IMPORTS_AGENTS.search(old)
            if name == CLAUDE and old is None and AGENTS in present(checkout):
                # A CLAUDE.md makes Claude Code stop reading AGENTS.md, unless it imports it.
                new = IMPORT
            elif name == CLAUDE and imports_agents and not markers.find(old or b""):
                continue
            else:
                new = markers.with_block(old or b"", block)
                plan.carriers.append(name)
        except (_Refusal, markers.MarkerError) as error:
            message = f"{name} was left as it is: {error}. Correct that, then try again."
            plan.refusals.append(message)
            continue
        if new != old:
            plan.edits.append(HostFileEdit(name, path, old, new))
        if path == os.path.realpath(os.path.join(checkout, AGENTS)):
            plan.warnings += _unread_by_codex(checkout, new)


def plan_removal(plan: PublishPlan, checkout: str, spared: Collection[str]) -> None:
    """Plan to remove the block from host files not in `spared`, deleting any that become empty."""
    for name in NAMES:
        with contextlib.suppress(_Refusal, markers.MarkerError):
            path, old = _open(checkout, name)
            planned = any(edit.path == path for edit in plan.edits)
            wanted = not planned and os.path.relpath(path, checkout) not in spared
            if wanted and old and markers.find(old):
                plan.edits.append(HostFileEdit(name, path, old, markers.without_block(old) or None))


def plan_specialist(plan: PublishPlan, checkout: str, specialist: Specialist) -> None:
    for name, text in files_of(specialist).items():
        try:
            path, old = _open(checkout, name)
        except _Refusal as error:
            if specialist.status == "active":
                plan.refusals.append(f"{name} was not written: {error}.")
            continue
        new = sealed(name, text) if specialist.status == "active" else None
        edited = old is not None and not is_untouched(old)
        same = new == (old and old.replace(b"\r\n", b"\n"))
        if not edited and not same and all(edit.path != path for edit in plan.edits):
            plan.edits.append(HostFileEdit(name, path, old, new))


def files_of(specialist: Specialist) -> dict[str, str]:
    """Return the text of a skill's or an agent's file for each host, by the file's path."""
    name = specialist.name
    # A JSON string is also a valid string in YAML and TOML.
    description = json.dumps(specialist.description, ensure_ascii=False)
    body = json.dumps(specialist.body, ensure_ascii=False)
    tools = "tools: Read, Grep, Glob\n" if specialist.kind == "agent" else ""
    page = f"---\nname: {name}\ndescription: {description}\n{tools}---\n\n{specialist.body}"
    if specialist.kind == "skill":
        return {f"{host}/skills/{name}/SKILL.md": page for host in (".claude", ".agents")}
    table = f'name = "{name}"\ndescription = {description}\ndeveloper_instructions = {body}\n'
    return {f".claude/agents/{name}.md": page, f".codex/agents/{name}.toml": table}


def apply(plan: PublishPlan) -> Iterator[HostFileEdit]:
    """Make a plan's edits, yielding each that succeeds and adding the rest to its refusals."""
    for edit in plan.edits:
        try:
            if _read(edit.path) != edit.old:
                raise _Refusal("it changed in the meantime")
            user_files.write(edit.path, edit.new)
            if edit.path.endswith("SKILL.md") and not os.listdir(os.path.dirname(edit.path)):
                os.rmdir(os.path.dirname(edit.path))
        except (OSError, _Refusal) as error:
            cause = getattr(error, "strerror", error)
            plan.refusals.append(f"{edit.name} was not written: {cause}.")
            plan.carriers = [name for name in plan.carriers if name != edit.name]
        else:
            yield edit


def _open(checkout: str, name: str) -> tuple[str, bytes | None]:
    # Links are resolved, since writing would otherwise replace the link with a file.
    path = os.path.realpath(os.path.join(checkout, name))
    inside = is_within(path, checkout) and ".git" not in path[len(checkout) :].lower().split("/")
    suffixes = (".md", ".mdc", ".toml") if name.endswith("toml") else (".md", ".mdc")
    if not inside or not path.lower().endswith(suffixes):
        raise _Refusal(f"it leads to {shown_path(path)}, which is not a document in this checkout")
    return path, _read(path)


def _read(path: str) -> bytes | None:
    if not os.path.lexists(path):
        return None
    try:
        if not os.path.isfile(path) or not os.stat(path).st_mode & 0o200:
            raise _Refusal("it is not a writable file")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise _Refusal(str(error.strerror)) from error


def sealed(name: str, text: str) -> bytes:
    """Append a comment with the text's digest, by which `is_untouched` detects a user's edits."""
    seal = digest(text + "\n")[:12]
    note = f"Written by muscle ({seal}). Once you edit it, muscle leaves it alone."
    comment = f"# {note}" if name.endswith(".toml") else f"<!-- {note} -->"
    return f"{text}\n{comment}\n".encode()


def is_untouched(data: bytes) -> bool:
    match = _SEAL.fullmatch(data.replace(b"\r\n", b"\n"))
    return match is not None and digest(match[1].decode(errors="replace"))[:12] == match[2].decode()


def _unread_by_codex(checkout: str, data: bytes) -> list[str]:
    if os.path.exists(os.path.join(checkout, "AGENTS.override.md")):
        return [
            "Codex reads AGENTS.override.md in place of AGENTS.md, so it will not see the lessons."
        ]
    if data.find(markers.END) + len(markers.END) > _CODEX_READS:
        return ["Codex reads only the first 32 KiB of AGENTS.md. Move muscle's block further up."]
    return []
