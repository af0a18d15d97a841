"""Declare the commands that identify the model in use and manage its packs."""

from pydantic import model_validator

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import resolve
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.models import routes
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing.model_packs import bundles, identity, installed, reports, sources
from muscle_daemon.sharing.model_packs.bundles import Key
from muscle_daemon.sharing.model_packs.identity import Identity, SeenModel
from muscle_daemon.sharing.model_packs.installed import InstalledPack, PackOrigin
from muscle_daemon.sharing.model_packs.reports import ModelPacks, ModelPacksChanged, ModelStatus
from muscle_daemon.system import configuration, settings_file
from muscle_daemon.system.settings import PackMode, RelatedMode

KEY = "As vendor/family@version, such as minimax/m3@1."


@operation("model.status", effect="read")
async def status(request: Request, params: Params) -> ModelStatus:
    """Show which model the provider's label stands for, and the packs that apply to it."""
    return await reports.model_status(request)


class ModelHistoryParams(Params):
    limit: int = option(10, "How many to list.", flags="-n", ge=1, le=200)


class ModelHistory(Record):
    identities: list[SeenModel]


@operation("model.history", effect="read")
async def history(request: Request, params: ModelHistoryParams) -> ModelHistory:
    """List what each label was taken for, whenever that changed. Newest first."""
    return ModelHistory(identities=await request.database.read(identity.latest, params.limit))


class SelectParams(Params):
    canonical_model: Key | None = option(None, f"What the model in use is. {KEY}", metavar="NAME")
    clear: bool = option(False, "Go by its label again.")
    label: str | None = option(
        None, "For this label instead, as `model status` shows it.", metavar="NAME", max_length=200
    )
    pack_mode: PackMode | None = option(
        None,
        "off applies no pack, suggest the installed ones, and auto also those that muscle ships.",
    )

    @model_validator(mode="after")
    def _compatible(self) -> "SelectParams":
        if self.clear and self.canonical_model:
            raise ValueError("--clear and --canonical-model cannot be used together.")
        if self.label and not (self.clear or self.canonical_model):
            raise ValueError("--label goes with --canonical-model or --clear.")
        return self


class PolicyParams(SelectParams):
    related_mode: RelatedMode | None = option(None, "Whether related projects may be suggested.")


@operation("model.select", effect="record")
async def select(request: Request, params: SelectParams) -> ModelStatus:
    """Say which model a label stands for. The choice holds for that label alone."""
    if not (params.clear or params.canonical_model or params.pack_mode):
        hint = "Give --canonical-model, --clear or --pack-mode."
        raise MuscleError("INVALID_PARAMS", "Nothing was chosen.", hint)
    return await policy(request, PolicyParams(**dict(params)))


@operation("settings.model", effect="record")
async def policy(request: Request, params: PolicyParams) -> ModelStatus:
    """Show or change the model's identity, and the policies for packs and related projects."""
    modes = {"model_pack_mode": params.pack_mode, "related_project_mode": params.related_mode}
    changes: dict[str, object] = {f"project.{name}": mode for name, mode in modes.items() if mode}
    if params.clear or params.canonical_model:
        changes["model.identities"] = identities_with(request, params.label, params.canonical_model)
    if changes:
        request.require_initialised("Choosing a model's identity or policies")
        settings_file.edit(configuration.project_file(request.project), changes)
    result = await reports.model_status(request)
    if params.related_mode == "off":
        from muscle_daemon.sharing import relating  # Most daemons never need it.

        result.warnings += (await relating.leave(request))[1]
    if "model.identities" in changes:
        for each in [result, *result.others]:
            seen = Identity(**each.model_dump(include=set(Identity.model_fields)))
            await request.memory().write(identity.note, seen)
    return result


def identities_with(request: Request, label: str | None, key: str | None) -> dict[str, str] | None:
    """Return `model.identities` with a label (by default the model's) set to `key` or removed."""
    settings = request.configuration().settings.model
    model = routes.resolve(request.caller, settings, "find")
    name = label or (model.label if isinstance(model, Endpoint) else identity.ANY_LABEL)
    gone = {name.lower(), name if label else identity.ANY_LABEL}
    kept = {known: v for known, v in settings.identities.items() if known.lower() not in gone}
    return (kept | {name: key} if key else kept) or None


@operation("model.packs.list", effect="read")
async def list_(request: Request, params: Params) -> ModelPacks:
    """List the packs that are installed in this project, and those that muscle ships."""
    own = {pack.id: pack for pack in await request.database.read(installed.every)}
    packs = [*(bundles.shipped() | own).values()]
    return ModelPacks(packs=await reports.pack_views(request, packs))


class ModelPackChoice(Params):
    pack_id: str | None = option(None, "The pack, such as minimax-m3-core.", metavar="ID")
    canonical_model: Key | None = option(None, f"The model that it is for. {KEY}", metavar="NAME")


class InstallModelPackParams(ModelPackChoice):
    bundle_path: str | None = option(
        None, "A folder with pack.json and lessons.json.", metavar="PATH"
    )
    repo: str | None = option(None, "A git repository: a URL, a path or owner/name.", metavar="URL")
    ref: str | None = option(
        None, "Its branch, tag or commit. By default, its HEAD.", metavar="REF"
    )

    @model_validator(mode="after")
    def _compatible(self) -> "InstallModelPackParams":
        if self.bundle_path is not None and (self.repo is not None or self.ref is not None):
            raise ValueError("--bundle-path cannot go with --repo or --ref.")
        return self

    def origin(self, request: Request, earlier: PackOrigin) -> PackOrigin:
        if self.bundle_path is not None:
            return PackOrigin(kind="folder", place=resolve(request.caller.cwd, self.bundle_path))
        if self.repo is not None:
            address = sources.address_of(request, self.repo)
            return PackOrigin(kind="git", place=address, ref=self.ref)
        if self.ref is not None and earlier.kind != "git":
            raise MuscleError("INVALID_PARAMS", "--ref needs a repository.", "Add --repo.")
        return earlier.model_copy(update={"ref": self.ref or earlier.ref})


@operation("model.packs.install", effect="act")
async def install(request: Request, params: InstallModelPackParams) -> ModelPacksChanged:
    """Install a pack of advice for one model, in this project alone.

    It comes from a folder, from a git repository, or else from those that muscle ships.
    """
    request.require_initialised("A model pack")
    origin = params.origin(request, PackOrigin(kind="shipped"))
    pack = await sources.get(request, origin, params.pack_id, params.canonical_model)
    return await _store(request, [pack])


@operation("model.packs.update", effect="act")
async def update(request: Request, params: InstallModelPackParams) -> ModelPacksChanged:
    """Get installed packs again, from where they came or from a new place. By default, all."""
    fresh = [
        await sources.get(request, params.origin(request, old.origin), old.id, old.key)
        for old in await _chosen(request, params)
    ]
    return await _store(request, fresh)


@operation("model.packs.remove", effect="record")
async def remove(request: Request, params: ModelPackChoice) -> ModelPacksChanged:
    """Take a pack, or all of a model's, out of this project."""
    if params.pack_id is None and params.canonical_model is None:
        hint = "Give --pack-id or --canonical-model."
        raise MuscleError("INVALID_PARAMS", "No pack is named.", hint)
    packs = await _chosen(request, params)
    for pack in packs:
        await request.memory().write(installed.remove, pack, request.actor)
    return ModelPacksChanged(packs=[], outcomes={pack.id: "removed" for pack in packs}, warnings=[])


async def _chosen(request: Request, choice: ModelPackChoice) -> list[InstalledPack]:
    packs = await request.memory().read(installed.every)
    wanted_id, key = choice.pack_id, choice.canonical_model
    packs = [pack for pack in packs if wanted_id in (None, pack.id) and key in (None, pack.key)]
    if not packs:
        which = one_line(wanted_id or key or "", 100)
        message = f"No pack for {which} is installed." if which else "No pack is installed."
        raise MuscleError("PACK_NOT_FOUND", message, "See `muscle model packs list`.")
    return packs


async def _store(request: Request, packs: list[InstalledPack]) -> ModelPacksChanged:
    before = {pack.id: pack.digest for pack in await request.memory().read(installed.every)}
    for pack in packs:
        await request.memory().write(installed.save, pack, request.actor)
    return await reports.changes(request, packs, before)
