"""Which model is in use, and the packs that advise it."""

from functools import partial
from typing import Literal

from pydantic import Field, model_validator

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import resolve
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.models import endpoint, routes
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing.model_packs import bundles, choosing, identity, installed, sources
from muscle_daemon.sharing.model_packs.bundles import Bundle, Key
from muscle_daemon.sharing.model_packs.identity import Identity, SeenModel
from muscle_daemon.sharing.model_packs.installed import InstalledPack, PackOrigin
from muscle_daemon.system import configuration, settings_file
from muscle_daemon.system.settings import PackMode, RelatedMode

KEY = "As vendor/family@version, such as minimax/m3@1."


class StageModel(Identity):
    stages: list[str]
    packs: list[str]


class ModelStatus(Identity):
    packs: list[str] = Field(description="Those that its requests are given.")
    suggested_packs: list[str]
    pack_mode: PackMode
    related_mode: RelatedMode
    others: list[StageModel] = Field(description="The other models that settings name.")
    warnings: list[str]


@operation("model.status", effect="read")
async def status(request: Request, params: Params) -> ModelStatus:
    """Show which model the provider's label stands for, and the packs that apply to it."""
    loaded, packs = request.configuration(), await request.database.read(installed.every)
    settings, available = loaded.settings, routes.plan(request.caller, loaded.settings.model)
    main = model if isinstance(model := available.first("find"), Endpoint) else None
    known, active = choosing.for_model(
        main, settings, packs, is_default=main in (None, available.default)
    )
    key, mode, names = (
        known.canonical_model_key,
        settings.project.model_pack_mode,
        [p.pack_id for p in active],
    )
    warnings = loaded.warnings + (available.warnings if main else [])
    if main and known.source == "manual" and identity.key_in(main.model) not in (None, key):
        warnings.append(
            f"{main.label} looks like {identity.key_in(main.model)}, but you chose {key}."
        )
    others = []
    for other in dict.fromkeys(
        m for chain in available.chains.values() for m in chain if m != main
    ):
        who, its = choosing.for_model(other, settings, packs, is_default=other == available.default)
        stages: list[str] = [role for role, chain in available.chains.items() if other in chain]
        others.append(StageModel(**dict(who), stages=stages, packs=[p.pack_id for p in its]))
    fitting = [
        name for name, pack in bundles.shipped().items() if pack.key == key and mode != "off"
    ]
    return ModelStatus(
        **dict(known),
        packs=names,
        suggested_packs=[name for name in fitting if name not in names],
        pack_mode=mode,
        related_mode=settings.project.related_project_mode,
        others=others,
        warnings=warnings,
    )


class ModelHistoryParams(Params):
    limit: int = option(10, "How many to list.", flags="-n", ge=1, le=200)


class ModelHistory(Record):
    identities: list[SeenModel]


@operation("model.history", effect="read")
async def history(request: Request, params: ModelHistoryParams) -> ModelHistory:
    """List what each label was taken for, whenever that changed. Newest first."""
    found = await request.database.read(identity.latest, params.limit)
    return ModelHistory(identities=found)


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
    result = await status(request, Params())
    if params.related_mode == "off":
        from muscle_daemon.sharing import relating  # Most daemons never need it.

        result.warnings += (await relating.leave(request))[1]
    for each in [result, *result.others] if "model.identities" in changes else []:
        seen = Identity(**each.model_dump(include=set(Identity.model_fields)))
        await request.memory().write(partial(identity.note, identity=seen))
    return result


def identities_with(request: Request, label: str | None, key: str | None) -> dict[str, str] | None:
    """The setting's value once this label, or else the model in use, has this key or none."""
    settings = request.configuration().settings.model
    model = routes.resolve(request.caller, settings, "find")
    name = label or (model.label if isinstance(model, endpoint.Endpoint) else identity.ANY_LABEL)
    gone = {name.lower(), name if label else identity.ANY_LABEL}
    kept = {
        known: value for known, value in settings.identities.items() if known.lower() not in gone
    }
    return (kept | {name: key} if key else kept) or None


class PackView(Record):
    id: str
    canonical_model_key: str
    version: str
    lessons: list[str]
    installed: bool
    active: bool = Field(description="Whether a model in use is given it.")
    origin: PackOrigin


class ModelPacks(Record):
    packs: list[PackView]


@operation("model.packs.list", effect="read")
async def list_(request: Request, params: Params) -> ModelPacks:
    """List the packs that are installed in this project, and those that muscle ships."""
    own = {pack.id: pack for pack in await request.database.read(installed.every)}
    return ModelPacks(packs=await _views(request, [*(bundles.shipped() | own).values()]))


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
            return PackOrigin(
                kind="git", place=sources.address_of(request, self.repo), ref=self.ref
            )
        if self.ref is not None and earlier.kind != "git":
            raise MuscleError("INVALID_PARAMS", "--ref needs a repository.", "Add --repo.")
        return earlier.model_copy(update={"ref": self.ref or earlier.ref})


class ModelPacksChanged(ModelPacks):
    outcomes: dict[str, Literal["installed", "updated", "unchanged", "removed"]]
    warnings: list[str]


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
        raise MuscleError(
            "INVALID_PARAMS", "No pack is named.", "Give --pack-id or --canonical-model."
        )
    doomed = await _chosen(request, params)
    for pack in doomed:
        await request.memory().write(partial(installed.remove, pack=pack, actor=request.actor))
    return ModelPacksChanged(
        packs=[], outcomes={pack.id: "removed" for pack in doomed}, warnings=[]
    )


async def _chosen(request: Request, choice: ModelPackChoice) -> list[InstalledPack]:
    packs = await request.memory().read(installed.every)
    packs = [
        p
        for p in packs
        if choice.pack_id in (None, p.id) and choice.canonical_model in (None, p.key)
    ]
    if not packs:
        which = one_line(choice.pack_id or choice.canonical_model or "", 100)
        message = f"No pack {f'for {which} ' * bool(which)}is installed."
        raise MuscleError("PACK_NOT_FOUND", message, "See `muscle model packs list`.")
    return packs


async def _store(request: Request, packs: list[InstalledPack]) -> ModelPacksChanged:
    before = {pack.id: pack.digest for pack in await request.memory().read(installed.every)}
    for pack in packs:
        await request.memory().write(partial(installed.save, pack=pack, actor=request.actor))
    result = ModelPacksChanged(packs=await _views(request, list(packs)), outcomes={}, warnings=[])
    for pack, view in zip(packs, result.packs, strict=True):
        same = before.get(pack.id) == pack.digest
        result.outcomes[pack.id] = (
            "unchanged" if same else "updated" if pack.id in before else "installed"
        )
        if not view.active:
            result.warnings.append(
                f"{pack.id} is not in use: it is for {pack.key}. See `muscle model status`."
            )
        if sum(len(each.lesson_text.encode()) + 3 for each in pack.lessons) > installed.ROOM:
            result.warnings.append(
                f"Only the first {installed.ROOM:,} bytes of {pack.id} fit a request."
            )
    return result


async def _views(request: Request, packs: list[Bundle]) -> list[PackView]:
    now = await status(request, Params())
    active = {*now.packs, *(name for other in now.others for name in other.packs)}
    views = []
    for pack in packs:
        origin = pack.origin if isinstance(pack, InstalledPack) else PackOrigin(kind="shipped")
        views.append(
            PackView(
                id=pack.pack_id,
                canonical_model_key=pack.key,
                version=pack.manifest.version,
                lessons=[each.lesson_text for each in pack.lessons],
                installed=isinstance(pack, InstalledPack),
                active=pack.pack_id in active,
                origin=origin.model_copy(
                    update={"place": origin.place and shown_path(origin.place)}
                ),
            )
        )
    return views
