"""Describe the models in use and their packs, for the `model` commands."""

from typing import Literal

from pydantic import Field

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.models import routes
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing.model_packs import bundles, choosing, identity, installed
from muscle_daemon.sharing.model_packs.bundles import Bundle
from muscle_daemon.sharing.model_packs.identity import Identity
from muscle_daemon.sharing.model_packs.installed import InstalledPack, PackOrigin
from muscle_daemon.system.settings import PackMode, RelatedMode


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


class ModelPacksChanged(ModelPacks):
    outcomes: dict[str, Literal["installed", "updated", "unchanged", "removed"]]
    warnings: list[str]


async def model_status(request: Request) -> ModelStatus:
    loaded, packs = request.configuration(), await request.database.read(installed.every)
    settings, plan = loaded.settings, routes.plan(request.caller, loaded.settings.model)
    main = model if isinstance(model := plan.first("find"), Endpoint) else None
    is_default = main in (None, plan.default)
    known, active = choosing.for_model(main, settings, packs, is_default=is_default)
    key, mode = known.canonical_model_key, settings.project.model_pack_mode
    names = [pack.pack_id for pack in active]
    warnings = loaded.warnings + (plan.warnings if main else [])
    guess = identity.key_in(main.model) if main and known.source == "manual" else None
    if main and guess not in (None, key):
        warnings.append(f"{main.label} looks like {guess}, but you chose {key}.")
    others = []
    for other in dict.fromkeys(m for chain in plan.chains.values() for m in chain if m != main):
        found, given = choosing.for_model(other, settings, packs, is_default=other == plan.default)
        stages: list[str] = [role for role, chain in plan.chains.items() if other in chain]
        others.append(StageModel(**dict(found), stages=stages, packs=[p.pack_id for p in given]))
    fitting = [name for name, p in bundles.shipped().items() if p.key == key and mode != "off"]
    return ModelStatus(
        **dict(known),
        packs=names,
        suggested_packs=[name for name in fitting if name not in names],
        pack_mode=mode,
        related_mode=settings.project.related_project_mode,
        others=others,
        warnings=warnings,
    )


async def pack_views(request: Request, packs: list[Bundle]) -> list[PackView]:
    status = await model_status(request)
    active = {*status.packs, *(name for other in status.others for name in other.packs)}
    views = []
    for pack in packs:
        origin = pack.origin if isinstance(pack, InstalledPack) else PackOrigin(kind="shipped")
        place = origin.place and shown_path(origin.place)
        view = PackView(
            id=pack.pack_id,
            canonical_model_key=pack.key,
            version=pack.manifest.version,
            lessons=[each.lesson_text for each in pack.lessons],
            installed=isinstance(pack, InstalledPack),
            active=pack.pack_id in active,
            origin=origin.model_copy(update={"place": place}),
        )
        views.append(view)
    return views


async def changes(
    request: Request, packs: list[InstalledPack], before: dict[str, str]
) -> ModelPacksChanged:
    """Report on packs that were just saved. `before` holds the earlier digests by pack id."""
    views = await pack_views(request, list(packs))
    result = ModelPacksChanged(packs=views, outcomes={}, warnings=[])
    for pack, view in zip(packs, views, strict=True):
        if pack.id not in before:
            result.outcomes[pack.id] = "installed"
        else:
            result.outcomes[pack.id] = "unchanged" if before[pack.id] == pack.digest else "updated"
        if not view.active:
            warning = f"{pack.id} is not in use: it is for {pack.key}. See `muscle model status`."
            result.warnings.append(warning)
        if (
            sum(len(each.lesson_text.encode()) + 3 for each in pack.lessons)
            > installed.ADVICE_BYTES
        ):
            warning = f"Only the first {installed.ADVICE_BYTES:,} bytes of {pack.id} fit a request."
            result.warnings.append(warning)
    return result
