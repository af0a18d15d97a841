"""Choose the packs that apply to a model, under the project's policy."""

import contextlib
from collections.abc import Sequence

from muscle_client.wire.errors import MuscleError
from muscle_daemon.jobs.job import Job
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.routes import Role
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing.model_packs import bundles, identity, installed
from muscle_daemon.sharing.model_packs.bundles import Bundle
from muscle_daemon.sharing.model_packs.identity import Identity
from muscle_daemon.system.settings import Settings


def for_model(
    model: Endpoint | None, settings: Settings, packs: Sequence[Bundle], *, is_default: bool
) -> tuple[Identity, list[Bundle]]:
    mode, aliases = settings.project.model_pack_mode, installed.aliases(packs)
    known = identity.resolve(model, settings.model.identities, aliases, is_default=is_default)
    offered = bundles.shipped() if mode == "auto" and known.canonical_model_key else {}
    by_id = offered | {pack.pack_id: pack for pack in packs if mode != "off"}
    return known, [pack for pack in by_id.values() if pack.key == known.canonical_model_key]


async def advice(request: Request, job: Job, model: Endpoint, role: Role, is_default: bool) -> str:
    """Return what the active packs tell this model in this role, and note that it was used."""
    database, settings = request.database, request.configuration().settings
    packs = await database.read(installed.every)
    known, active = for_model(model, settings, packs, is_default=is_default)
    if job.stored:
        with contextlib.suppress(MuscleError):
            await database.write(identity.note, known)
    return installed.advice(active, role)
