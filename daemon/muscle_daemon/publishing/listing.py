"""Describe the project's skills and agents, and what is installed for each tool."""

from pydantic import Field
from sqlalchemy import Connection

from muscle_daemon.domain.record import Record
from muscle_daemon.publishing import host_files, specialists
from muscle_daemon.publishing.skills import folders, installing
from muscle_daemon.publishing.skills.receipts import InstallReceipt, Skill
from muscle_daemon.publishing.skills.tools import TOOLS
from muscle_daemon.publishing.specialists import Kind, Specialist


class SpecialistView(Specialist):
    files: list[str] = Field(description="Where each host looks for it.")


class LibrarySkill(Record):
    name: str
    description: str


class AddedSkill(LibrarySkill):
    origin: str
    commit: str | None
    tools: list[str]


class InstalledTool(Record):
    tool: str
    skills_folder: str
    files: list[str] = Field(description="Its rules and settings.")


class Skills(Record):
    skills: list[SpecialistView] = Field(description="Those made from this project's mistakes.")
    library: list[LibrarySkill] = Field(default=[])
    added: list[AddedSkill] = Field(default=[])
    installed: list[InstalledTool] = Field(default=[])
    changed: list[str] = Field(default=[], description="Installed files that were edited since.")
    missing: list[str] = Field(default=[])


def all_skills(
    made: list[SpecialistView], receipt: InstallReceipt, faults: dict[str, str]
) -> Skills:
    added, installed = [], []
    for name, source in sorted(receipt.added.items()):
        fields = source.model_dump(include={"origin", "commit", "tools"})
        added.append(AddedSkill(name=name, description=source.skill.description, **fields))
    for name in receipt.tools:
        files = [f for f in installing.files_of(receipt, name) if receipt.files[f].kind != "file"]
        installed.append(InstalledTool(tool=name, skills_folder=TOOLS[name].skills, files=files))
    return Skills(
        skills=made,
        library=[LibrarySkill(name=s.name, description=s.description) for s in folders.library()],
        added=added,
        installed=installed,
        changed=[name for name, fault in faults.items() if fault == "changed"],
        missing=[name for name, fault in faults.items() if fault == "missing"],
    )


def active(connection: Connection, kind: Kind) -> list[SpecialistView]:
    return [view(each) for each in specialists.listed(connection, kind) if each.status == "active"]


def view(specialist: Specialist) -> SpecialistView:
    return SpecialistView(**dict(specialist), files=list(host_files.files_of(specialist)))


def folder_view(skill: Skill, receipt: InstallReceipt) -> SpecialistView:
    return SpecialistView(
        name=skill.name,
        kind="skill",
        rule_id="",
        status="active",
        description=skill.description,
        body=folders.parts_of(skill.files[folders.PAGE].data)[1].strip() + "\n",
        files=[name for name in receipt.files if name.endswith(f"/{skill.name}/{folders.PAGE}")],
    )
