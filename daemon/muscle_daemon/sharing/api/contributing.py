"""Declare the commands that export this project's rules as a model pack and submit it."""

import os
import shutil

from muscle_client.wire.errors import MuscleError, write_error
from muscle_client.wire.project import REPORTS_NAME, resolve
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.memory import rules
from muscle_daemon.runtime.operation import Confirmable, Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing.api import models
from muscle_daemon.sharing.model_packs import bundles, contributing, reports, sources
from muscle_daemon.sharing.model_packs.bundles import Key
from muscle_daemon.sharing.model_packs.contributing import ContributedRule, Rejected, Submitted
from muscle_daemon.store import audit


class ExportModelPackParams(Params):
    canonical_model: Key | None = option(
        None, f"By default, the one in use. {models.KEY}", metavar="NAME"
    )
    output: str | None = option(
        None, "The folder to write. By default, one under .muscle/reports/.", metavar="PATH"
    )
    rule_id: list[str] = option(
        [], "Only this rule. By default, all that are published.", metavar="ID"
    )


class ModelPackExported(Record):
    bundle_path: str
    canonical_model_key: str
    lessons: list[ContributedRule]
    rejected: list[Rejected]


@operation("model.packs.export-candidate", effect="record")
async def export(request: Request, params: ExportModelPackParams) -> ModelPackExported:
    """Write this project's lessons as a pack, without paths, names or secrets, and show them.

    Nothing is sent. Scrubbing works by pattern, so read the result before you submit it.
    """
    chosen = await request.memory().read(
        lambda c: [rules.find(c, name) for name in params.rule_id] or rules.publishable(c)
    )
    key = params.canonical_model or (await reports.model_status(request)).canonical_model_key
    if key is None:
        message = "The model in use is not known."
        raise MuscleError("INVALID_PARAMS", message, "Give --canonical-model.")
    exported, rejected = await contributing.scrubbed(request, chosen)
    if not exported:
        reasons = "; ".join(f"{each.rule}: {each.reason}" for each in rejected[:5])
        message = f"No lesson can leave ({reasons or 'none is confirmed, fixed or recurring'})."
        hint = "Write a general one with `muscle rules add`."
        raise MuscleError("NOTHING_TO_EXPORT", message, hint)
    bundle = contributing.candidate(key, exported)
    folder = os.path.join(request.project.state, REPORTS_NAME, "model-packs", bundle.pack_id)
    if params.output is not None:
        folder = resolve(request.caller.cwd, params.output)
        if any(os.path.lexists(f"{folder}/{name}") for name in bundle.files()):
            message = f"{shown_path(folder)} holds a pack already, which may have your edits."
            raise MuscleError("WRITE_FAILED", message, "Delete it, or name another folder.")
    bundles.write(folder, bundle)
    return ModelPackExported(
        bundle_path=shown_path(folder), canonical_model_key=key, lessons=exported, rejected=rejected
    )


class ScaffoldParams(Params):
    output_dir: str = option(..., "A new or empty folder.", metavar="PATH", pattern=r"\S")


class Scaffolded(Record):
    repository_path: str
    packs: list[str]


@operation("model.packs.scaffold-repo", effect="act")
async def scaffold(request: Request, params: ScaffoldParams) -> Scaffolded:
    """Start a repository of packs, with a README and the packs that muscle ships.

    Commit and push it, and `install` and `submit` take it as --repo.
    """
    folder = resolve(request.caller.cwd, params.output_dir)
    try:
        if os.path.lexists(folder) and set(os.listdir(folder)) - {".git"}:
            message = f"{shown_path(folder)} is not empty."
            raise MuscleError("WRITE_FAILED", message, "Name a new folder.")
        for bundle in bundles.shipped().values():
            bundles.write(os.path.join(folder, bundles.folder_for(bundle.key)), bundle)
        readme = os.path.join(os.path.dirname(bundles.__file__), "repository.md")
        shutil.copyfile(readme, os.path.join(folder, "README.md"))
    except OSError as error:
        raise write_error(error, shown_path(folder)) from error
    return Scaffolded(repository_path=shown_path(folder), packs=list(bundles.shipped()))


class SubmitParams(Confirmable):
    bundle_path: str = option(..., "The folder that export-candidate wrote.", metavar="PATH")
    repo: str = option(
        ..., "A repository of packs that you may push to: a URL or owner/name.", metavar="URL"
    )
    base_branch: str = option("main", "The branch to propose it for.", metavar="REF")
    draft: bool | None = option(
        None, "Whether the pull request is a draft. By default, yes.", negatable=True
    )


@operation("model.packs.submit", effect="act")
async def submit(request: Request, params: SubmitParams) -> Submitted:
    """Push a pack to a new branch, and open a draft pull request with `gh`. It asks first."""
    bundle = bundles.load(resolve(request.caller.cwd, params.bundle_path))
    address = sources.address_of(request, params.repo)
    contributing.require_public(request, bundle)
    lines = (f"\n- {each.lesson_text} {each.rationale or ''}".rstrip() for each in bundle.lessons)
    texts = "".join(lines)
    params.confirm(f"This sends to {shown_path(address)}, with your git name and email:{texts}\n")
    draft = params.draft is not False
    done = await contributing.submit(request, bundle, address, params.base_branch, draft=draft)
    summary = f"{done.branch} of {done.repository}"
    event = audit.event("overlay_submitted", bundle.pack_id, summary, request.actor)
    await request.database.write(audit.record, [event])
    return done
